//! A snapshot that is cut short goes on from a newer one, with no gap or repeat.

use streamdsl::prelude::*;
use tempfile::TempDir;

use crate::support::*;

const ROWS: usize = 12_000;

/// Stops a job in the middle of its snapshot, which has about 1,700 blocks, runs `meanwhile`, and lets it finish. Gives
/// how many records the second run has read.
fn interrupted(meanwhile: &[&str]) -> u64 {
    let server = notes(&format!(
        "INSERT INTO notes SELECT i, 0, repeat('x', CASE i % 1000 WHEN 0 THEN 5000 ELSE 1000 END)
        FROM generate_series(1, {ROWS}) i"
    ));
    let (log, state, db) = (Log::default(), TempDir::new().unwrap(), postgres(server.url()));
    let job = log
        .slow_job(&db, ROWS / 3)
        .checkpoint_dir(state.path())
        .spawn()
        .unwrap();
    eventually(|| log.len() > ROWS / 3, true);
    stop(job);
    assert!(log.len() < ROWS - 2_000);

    meanwhile.iter().for_each(|sql| server.run(sql));
    let report = log
        .job(&db)
        .threads(3)
        .checkpoint_dir(state.path())
        .stop_at_end()
        .run()
        .unwrap();
    log.assert_makes_notes(&server);
    eventually(|| server.rows("TABLE pg_replication_slots").len(), 1);
    report.records_in
}

#[test]
fn it_goes_on_where_it_was_whatever_has_changed_on_either_side_of_that() {
    let read = interrupted(&[
        "DELETE FROM notes WHERE id % 100 = 1",
        "VACUUM notes",
        "UPDATE notes SET n = 1 WHERE id % 100 = 2",
        "UPDATE notes SET id = -id WHERE id % 100 = 3",
        "INSERT INTO notes VALUES (0)",
    ]);
    assert!(read < ROWS as u64 - 2_000, "{read}");
}

#[test]
fn a_row_with_a_long_value_may_move_to_a_block_that_has_been_read() {
    interrupted(&[
        "DELETE FROM notes WHERE id < 500",
        "VACUUM notes",
        // The updates fill the rows' own blocks, and must then go elsewhere.
        "DO $$ BEGIN FOR i IN 1..200 LOOP UPDATE notes SET n = i WHERE id IN (11000, 12000); END LOOP; END $$",
        "UPDATE notes SET id = 1 WHERE id = 12000",
        "DO $$ BEGIN ASSERT (SELECT ctid < '(512,0)' FROM notes WHERE id = 11000); END $$",
    ]);
}

#[test]
fn the_table_may_be_rewritten() {
    interrupted(&["CREATE INDEX backwards ON notes (id DESC); CLUSTER notes USING backwards"]);
}

#[test]
fn the_table_may_be_truncated() {
    interrupted(&["TRUNCATE notes; INSERT INTO notes VALUES (1), (20000)"]);
}
