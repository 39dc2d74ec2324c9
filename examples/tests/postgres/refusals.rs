//! What is wrong with a database is refused at the start, and the SQL in the message mends it.

use streamdsl::prelude::*;
use tempfile::TempDir;

use crate::support::*;

/// Runs the job and each remedy that it names in turn, until it works.
#[track_caller]
fn mend(server: &Server, url: &str, faults: &[&str]) {
    for fault in faults {
        let message = run_anew(copy_notes(url)).unwrap_err();
        assert_says(&message, &[fault]);
        apply_remedy(server, &message);
    }
    run_anew(copy_notes(url)).unwrap();
    assert_eq!(server.rows("SELECT id FROM copy"), ["1"]);
}

#[test]
fn the_wrong_wal_level() {
    let server = notes("INSERT INTO notes VALUES (1)");
    server.configure(&["wal_level = replica"]);
    let message = failure(copy_notes(&server.url()));
    assert_says(&message, &["wal_level is replica", "restart"]);
    apply_remedy(&server, &message);
    server.configure(&[]);
    mend(&server, &server.url(), &[]);
}

#[test]
fn each_missing_right() {
    let server = notes(
        "INSERT INTO notes VALUES (1); CREATE ROLE app LOGIN; ALTER TABLE notes ENABLE ROW LEVEL SECURITY",
    );
    let faults = [
        "REPLICATION",
        "BYPASSRLS",
        "GRANT SELECT ON",
        "CREATE PUBLICATION",
        "GRANT SELECT, INSERT",
        "GRANT CREATE",
    ];
    mend(&server, &server.url().replacen("postgres@", "app@", 1), &faults);
}

#[test]
fn tables_that_do_not_fit() {
    let server = Server::with(
        "CREATE UNLOGGED TABLE notes (id bigint, n text); INSERT INTO notes VALUES (1, '5');
        ALTER TABLE notes REPLICA IDENTITY NOTHING;
        CREATE TABLE copy (id bigint, n text, extra int NOT NULL)",
    );
    let source = [
        "not logged",
        "n of public.notes is text",
        "field `body`",
        "primary key",
        "REPLICA IDENTITY",
    ];
    let sink = ["n of public.copy is text", "field `body`", "primary key", "extra"];
    mend(&server, &server.url(), &[&source[..], &sink].concat());
}

#[test]
fn a_table_without_a_key_is_never_published_since_that_would_stop_its_updates() {
    let server =
        notes("ALTER TABLE notes DROP CONSTRAINT notes_pkey, ADD PRIMARY KEY (id) DEFERRABLE");
    assert_says(&failure(copy_notes(&server.url())), &["not deferrable"]);
    assert_eq!(
        server.rows("TABLE pg_publication").len() + server.rows("TABLE pg_replication_slots").len(),
        0
    );
}

#[test]
fn what_cannot_be_followed() {
    let server = notes(
        r#"CREATE VIEW seen AS TABLE notes; CREATE TABLE parts (LIKE notes INCLUDING ALL) PARTITION BY HASH (id);
        CREATE TABLE "Made" (id bigint PRIMARY KEY, n bigint GENERATED ALWAYS AS (id + 1) STORED, body text);
        CREATE TABLE wide (id numeric PRIMARY KEY, n bigint, body text)"#,
    );
    let db = postgres(server.url());
    for (table, fault) in [
        ("nothing", "there is no table nothing"),
        ("Made", "double quotes"),
        ("\"Made\"", "is generated"),
        ("seen", "is not a table"),
        ("parts", "has partitions"),
        ("wide", "is numeric"),
    ] {
        assert_says(&failure(mirror::<Note>(&db, table, db.table("copy"))), &[fault]);
    }
    assert_says(
        &failure(mirror::<Note>(&db, "notes", db.table("nothing"))),
        &["there is no table nothing"],
    );
    assert_says(
        &failure(mirror::<(i64, i64)>(&db, "notes", db.table("copy"))),
        &["must be a struct"],
    );
    assert_eq!(server.rows("TABLE pg_replication_slots").len(), 0);
}

#[test]
fn a_publication_of_the_users_own_must_send_everything() {
    let server = notes(
        "INSERT INTO notes VALUES (1); CREATE TABLE more (LIKE notes INCLUDING ALL);
        CREATE PUBLICATION \"it's\" FOR TABLE notes (id, n) WITH (publish = 'insert')",
    );
    let db = postgres(server.url()).publication("it's");
    for (table, fault) in
        [("notes", "some changes"), ("notes", "rows or columns"), ("more", "lacks public.more")]
    {
        let message = failure(mirror::<Note>(&db, table, db.table("copy")));
        assert_says(&message, &[fault]);
        apply_remedy(&server, &message);
    }
    let job = await_copy(&server, mirror::<Note>(&db, "notes", db.table("copy")).spawn().unwrap());
    server.run("INSERT INTO notes VALUES (2)");
    stop(await_copy(&server, job));
}

#[test]
fn a_slot_belongs_to_one_job() {
    let server = notes("");
    let (db, states) =
        (postgres(server.url()).slot("mine"), [(); 2].map(|()| TempDir::new().unwrap()));
    let job = |at: usize| Log::default().job(&db).checkpoint_dir(states[at].path());
    catch_up(job(0), &states[0]);
    assert_says(&failure(job(1)), &["the slot mine exists"]);
    assert_says(&failure(job(1).start_from(states[0].path())), &["replication slot"]);
    assert_says(&failure(Log::default().job(&db.slot("No good"))), &["cannot name a slot"]);
}
