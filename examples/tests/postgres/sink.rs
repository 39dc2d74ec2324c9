//! What the sink writes, and when.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use streamdsl::io::postgres::{Commit, PostgresTable};
use streamdsl::prelude::*;
use tempfile::TempDir;

use crate::support::*;

const NEVER: Span = Span::from_secs(3600);

/// Slowly appends the notes with the ids up to `count`. While `fails` is set, it fails at the middle one.
pub fn append(to: PostgresTable, count: i64, fails: &Arc<AtomicBool>) -> Job<'static> {
    let fails = fails.clone();
    let note = move |id: i64| {
        if id % 100 == 0 {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        let is_bad = id == count / 2 && fails.load(SeqCst);
        if is_bad { Err("bad luck") } else { Ok(Note { id, n: 0, body: None }) }
    };
    stream!({
        source(replayable(1..=count)).try_map(note).sink(to);
    })
    .threads(2)
    .batch_size(50)
}

pub const EVENTS: &str = "CREATE TABLE events (at serial, id bigint, n bigint, body text);";

/// The count of events, and whether each has come once and in order.
pub fn events(server: &Server) -> String {
    server.rows("SELECT count(*), bool_and(id = rank) FROM (SELECT id, rank() OVER (ORDER BY at) FROM events) e").concat()
}

/// Copies `notes`, with `step` added to each id from 10 on. With a step of 100, it fails at a negative `n`.
fn shifted(url: &str, step: i64) -> Job<'static> {
    let shift = move |note: Note| {
        assert!(note.n >= 0 || step != 100, "a negative n");
        Note { id: note.id + if note.id < 10 { 0 } else { step }, ..note }
    };
    let db = postgres(url);
    stream!({
        table_source(db.changes::<Note>("notes"))
            .map(shift)
            .sink(db.table("copy"));
    })
}

#[test]
fn rows_are_appended_once_across_a_failure() {
    let server = Server::with(EVENTS);
    let (state, fails) = (TempDir::new().unwrap(), Arc::new(AtomicBool::new(true)));
    let job = || {
        let job = append(postgres(server.url()).table("events"), 8_000, &fails);
        job.checkpoint_dir(state.path())
            .checkpoint_every(Span::from_millis(20))
    };
    assert_says(&failure(job()), &["bad luck"]);
    fails.store(false, SeqCst);
    for _ in 0..2 {
        job().run().unwrap();
        assert_eq!(events(&server), "8000|t");
    }
    assert_eq!(server.rows("TABLE streamdsl_batches").len(), 0);
}

#[test]
fn a_job_without_checkpoints_appends_and_leaves_no_record() {
    let server = Server::with(&format!("{EVENTS} INSERT INTO events (id) VALUES (-1)"));
    let (table, fails) = (postgres(server.url()).table("events"), Arc::default());
    append(table.clone(), 300, &fails).run().unwrap();
    assert_eq!(events(&server), "301|f");
    append(table.replace_rows(), 200, &fails).run().unwrap();
    assert_eq!((events(&server), server.rows("TABLE streamdsl_sinks").len()), ("200|t".into(), 0));
}

#[test]
fn rows_from_after_the_checkpoint_are_taken_back_even_if_the_job_gives_others() {
    let server = notes("INSERT INTO notes VALUES (1, 1), (2, 2)");
    let state = TempDir::new().unwrap();
    let job = |step| shifted(&server.url(), step).checkpoint_dir(state.path());
    catch_up(job(100), &state);
    let running = job(100).checkpoint_every(NEVER).spawn().unwrap();
    server.run("INSERT INTO notes VALUES (10, 10); UPDATE notes SET n = 5 WHERE id = 1; DELETE FROM notes WHERE id = 2");
    eventually(|| server.rows("SELECT id, n FROM copy ORDER BY id"), ["1|5", "110|10"]);
    server.run("INSERT INTO notes VALUES (3, -1)");
    assert_says(&await_failure(running), &["a negative n"]);

    catch_up(job(200), &state);
    assert_eq!(server.rows("SELECT id, n FROM copy ORDER BY id"), ["1|5", "3|-1", "210|10"]);
    assert_eq!(server.rows("TABLE streamdsl_batches").len(), 0);
}

#[test]
fn at_checkpoints_nothing_shows_before_one() {
    let server = notes("INSERT INTO notes VALUES (1)");
    let (state, db) = (TempDir::new().unwrap(), postgres(server.url()));
    let job = mirror::<Note>(&db, "notes", db.table("copy").commit(Commit::AtCheckpoints));
    let job = job
        .checkpoint_dir(state.path())
        .checkpoint_every(NEVER)
        .spawn()
        .unwrap();
    await_readers(&server, 1);
    server.run("INSERT INTO notes VALUES (2)");
    eventually(|| job.status().report.records_out, 2);
    assert_eq!(server.rows("TABLE copy").len(), 0);
    stop(job);
    assert_eq!(differences(&server, "notes", "copy"), "0");
}

#[test]
fn a_large_transaction_is_staged_and_shows_whole() {
    let server = notes("");
    let state = TempDir::new().unwrap();
    let job = || {
        copy_notes(&server.url())
            .checkpoint_dir(state.path())
            .stop_timeout(NEVER)
    };
    catch_up(job(), &state);
    server.run("INSERT INTO notes SELECT i, 0, repeat('x', 1000) FROM generate_series(1, 25000) i");
    let running = job().checkpoint_every(NEVER).batch_size(16).spawn().unwrap();
    eventually(|| server.rows("SELECT count(*) > 0 FROM streamdsl_batches"), ["t"]);
    stop(running);
    assert_eq!(server.rows("SELECT count(*) FROM copy"), ["0"]);

    let running = job().spawn().unwrap();
    eventually(|| server.rows("SELECT count(*) > 0 FROM copy"), ["t"]);
    assert_eq!(differences(&server, "notes", "copy"), "0");
    stop(running);
}

#[test]
fn rows_that_the_table_has_are_refused_kept_or_replaced() {
    let server = notes("INSERT INTO notes VALUES (1, 1); INSERT INTO copy VALUES (1, 9), (2, 9)");
    let db = postgres(server.url());
    let (job, table) = (|to| mirror::<Note>(&db, "notes", to), db.table("copy"));
    let rows = || server.rows("SELECT id, n FROM copy ORDER BY id");
    assert_says(
        &failure(job(table.clone())),
        &["has rows", "--overwrite", "replace_rows", "keep_other_rows"],
    );
    assert_eq!(rows(), ["1|9", "2|9"]);
    run_anew(job(table.clone().keep_other_rows())).unwrap();
    assert_eq!(rows(), ["1|1", "2|9"]);
    run_anew(job(table.clone().replace_rows())).unwrap();
    assert_eq!(rows(), ["1|1"]);
    server.run("DELETE FROM notes");
    run_anew(job(table).overwrite()).unwrap();
    assert_eq!(rows().len(), 0);
}

#[test]
fn a_newer_job_takes_the_table_over() {
    let server = notes("INSERT INTO notes VALUES (1)");
    let older = await_copy(&server, copy_notes(&server.url()).spawn().unwrap());
    let newer = copy_notes(&server.url()).overwrite().spawn().unwrap();
    await_readers(&server, 2);
    server.run("INSERT INTO notes VALUES (2)");
    assert_says(&await_failure(older), &["has taken the table over"]);
    stop(await_copy(&server, newer));
}

#[test]
fn two_rows_with_one_key_stop_the_job() {
    let server = notes("INSERT INTO notes VALUES (1, 1), (11, 2)");
    let job = || shifted(&server.url(), -10);
    assert_says(&failure(job()), &["the same primary key", "(1)"]);

    server.run("DELETE FROM notes WHERE id = 11");
    let running = await_copy(&server, job().spawn().unwrap());
    server.run("INSERT INTO notes VALUES (11, 2)");
    assert_says(&await_failure(running), &["the same primary key", "(id)=(1)"]);
    assert_eq!(server.rows("SELECT id, n FROM copy"), ["1|1"]);
}

#[test]
fn a_key_may_have_two_rows_in_the_middle_of_a_large_transaction() {
    let fill = |from: i64, n: i64| {
        format!(
            "INSERT INTO notes SELECT {from} + i, {n}, repeat('x', 1000) FROM generate_series(0, 5999) i;"
        )
    };
    for keeps_other_rows in [false, true] {
        let server = notes(&fill(0, 1));
        let (state, db) = (TempDir::new().unwrap(), postgres(server.url()));
        let job = || {
            let table = db.table("copy");
            let table = if keeps_other_rows { table.keep_other_rows() } else { table };
            stream!({
                table_source(db.changes::<Note>("notes"))
                    .map(|note| Note { id: note.id % 10_000, ..note })
                    .sink(table);
            })
        };
        catch_up(job(), &state);
        let (second, third) = (fill(10_000, 2), fill(20_000, 3));
        server.run(&format!("{second} {third} DELETE FROM notes WHERE n < 3 OR id >= 25000"));
        catch_up(job(), &state);
        assert_eq!(
            server.rows("SELECT n, count(*), max(id) FROM copy GROUP BY n"),
            ["3|5000|4999"]
        );
        assert_eq!(server.rows("TABLE streamdsl_batches").len(), 0);
    }
}

#[test]
fn a_row_with_a_hash_map_or_set_is_retracted_whatever_their_order() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Tagged {
        id: i64,
        tags: Vec<HashMap<i64, f32>>,
        marks: HashSet<i64>,
    }
    let server = notes("CREATE TABLE tagged (id bigint PRIMARY KEY, tags json, marks bigint[])");
    let (state, db) = (TempDir::new().unwrap(), postgres(server.url()));
    let tag = |Note { id, n, .. }| Tagged {
        id,
        tags: vec![(0..n).map(|key| (key, 0.1)).collect(), HashMap::new()],
        marks: (0..n).collect(),
    };
    let job = || {
        stream!({
            table_source(db.changes::<Note>("notes"))
                .map(tag)
                .sink(db.table("tagged"));
        })
    };
    catch_up(job(), &state);
    server.run("INSERT INTO notes VALUES (1, 20), (2, 20); DELETE FROM notes WHERE id = 1; UPDATE notes SET n = 3");
    catch_up(job(), &state);
    assert_eq!(server.rows("TABLE tagged"), [r#"2|[{"0":0.1,"1":0.1,"2":0.1},{}]|{0,1,2}"#]);
}

#[test]
fn names_and_values_stay_text() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Odd {
        #[serde(rename = "a \"b\"; --")]
        key: String,
        #[serde(rename = "select\t$1")]
        value: Option<String>,
    }
    let (from, to) = (r#""it's"."A;b""#, r#""it's"."c\d""#);
    let server = Server::with(&format!(
        "CREATE SCHEMA \"it's\";
        CREATE TABLE {from} (\"a \"\"b\"\"; --\" text PRIMARY KEY, \"select\t$1\" varchar(9));
        CREATE TABLE {to} (LIKE {from} INCLUDING ALL)"
    ));
    let (state, db) = (TempDir::new().unwrap(), postgres(server.url()));
    let values = r#"('''); DROP TABLE x; --', 'NULL'), ('\N', '"{,}\'), (E'\t\n\r', ''), ('', NULL), ('\=', 'é')"#;
    for end in ["", "."] {
        server.run(&format!(
            "DELETE FROM {from}; INSERT INTO {from} SELECT column1 || '{end}', column2 FROM (VALUES {values}) v"
        ));
        catch_up(mirror::<Odd>(&db, from, db.table(to)), &state);
        assert_eq!(differences(&server, from, to), "0");
    }
}

#[test]
fn a_value_that_does_not_fit_is_an_error_and_is_not_cut() {
    let server = notes(
        "INSERT INTO notes VALUES (1, 40000, 'abc'); ALTER TABLE copy ALTER body TYPE varchar(2)",
    );
    assert_says(&failure(copy_notes(&server.url())), &["too long"]);
    server.run("ALTER TABLE copy ALTER body TYPE text, ALTER n TYPE smallint");
    assert_says(&failure(copy_notes(&server.url())), &["record 1", "the column n", "40000"]);
    server.run(
        "ALTER TABLE copy ALTER body SET NOT NULL, ALTER n TYPE int; UPDATE notes SET body = NULL",
    );
    assert_says(&failure(copy_notes(&server.url())), &["the column body takes no null"]);
}

#[test]
fn starting_over_writes_all_rows_again() {
    let server = notes("INSERT INTO notes VALUES (1, 1), (2, 2)");
    let state = TempDir::new().unwrap();
    catch_up(copy_notes(&server.url()), &state);
    server.run("DELETE FROM copy WHERE id = 1; UPDATE copy SET n = 9");
    catch_up(copy_notes(&server.url()).move_source("source-1", "beginning"), &state);
    assert_eq!(differences(&server, "notes", "copy"), "0");
}

#[test]
fn a_lock_on_the_table_shows_in_the_status_and_is_waited_through() {
    let server = notes("INSERT INTO notes VALUES (1)");
    let (job, mut holder) =
        (await_copy(&server, copy_notes(&server.url()).spawn().unwrap()), server.client());
    holder.batch_execute("BEGIN; LOCK copy").unwrap();
    server.run("INSERT INTO notes VALUES (2)");
    eventually(|| job.status().to_string().contains("lock timeout"), true);
    drop(holder);
    stop(await_copy(&server, job));
}
