//! What a release has stored, in a checkpoint and in the sink's tables, still opens.
//!
//! The fixture is never written again. It is of `job`, which had a checkpoint of the notes 1 and 2, and then wrote note 3
//! and failed. `database.sql` is a dump of its server.

use std::fs;
use std::path::Path;

use streamdsl::prelude::*;
use tempfile::TempDir;

use crate::support::*;

fn job(server: &Server) -> Job<'static> {
    let db = postgres(server.url());
    stream!({
        let notes = table_source(db.changes::<Note>("notes"));
        notes.sink(db.table("copy")).id("copy");
        notes.to_changelog_stream().sink(db.table("history")).id("history");
    })
}

#[test]
fn the_rows_and_the_bookkeeping_of_version_2_are_read() {
    let fixture = Path::new("tests/postgres/fixtures/v2");
    let server = Server::with(&fs::read_to_string(fixture.join("database.sql")).unwrap());
    let state = TempDir::new().unwrap();
    fs::copy(fixture.join("checkpoint-0000000001"), state.path().join("checkpoint-0000000001"))
        .unwrap();
    assert_says(&failure(job(&server).checkpoint_dir(state.path())), &["not the server"]);

    catch_up(job(&server).move_source("source-1", "beginning"), &state);
    assert_eq!(server.rows("TABLE copy"), ["1|10|a\tb"]);
    assert_eq!(
        server.rows("SELECT kind, id, n, body FROM history ORDER BY at"),
        ["+I|1|10|a\tb", "+I|2|20|null", "-D|1|10|a\tb", "-D|2|20|null", "+I|1|10|a\tb"]
    );
}
