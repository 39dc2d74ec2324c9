//! What the source makes of each kind of change, and what it does to the server's log.

use streamdsl::prelude::*;
use tempfile::TempDir;

use crate::support::*;

#[test]
fn a_snapshot_and_then_each_change_give_a_full_changelog() {
    let server = notes("INSERT INTO notes VALUES (1, 10, 'a'), (2, 20, NULL)");
    let (log, state, db) = (Log::default(), TempDir::new().unwrap(), postgres(server.url()));
    catch_up(log.job(&db), &state);
    server.run(
        "UPDATE notes SET n = 11 WHERE id = 1; UPDATE notes SET n = n; DELETE FROM notes WHERE id = 2;
        INSERT INTO notes VALUES (3, 30, E'\\\\N\\t\\n'); UPDATE notes SET id = 4 WHERE id = 1",
    );
    server.run("BEGIN; INSERT INTO notes VALUES (9); ROLLBACK");
    catch_up(log.job(&db).threads(3), &state);
    log.assert_makes_notes(&server);
    server.run("TRUNCATE notes; INSERT INTO notes VALUES (3, 31)");
    catch_up(log.job(&db), &state);
    let snapshot = ["+I 1 10 1", "+I 2 20 0"];
    let changes = ["-U 1 10 1", "+U 1 11 1", "-D 2 20 0", "+I 3 30 4", "-D 1 11 1", "+I 4 11 1"];
    let truncation = ["-D 3 30 4", "-D 4 11 1", "+I 3 31 0"];
    assert_eq!(log.lines(), [&snapshot[..], &changes, &truncation].concat());
}

#[test]
fn long_values_survive_any_updates_under_any_replica_identity() {
    for identity in ["DEFAULT", "FULL", "USING INDEX notes_pkey"] {
        let server = notes(&format!("ALTER TABLE notes REPLICA IDENTITY {identity}"));
        let (log, state, db) = (Log::default(), TempDir::new().unwrap(), postgres(server.url()));
        let (mut random, mut client) = (fastrand::Rng::with_seed(7), server.client());
        for threads in [1, 3, 2] {
            for _ in 0..150 {
                let (id, other, n) = (random.u8(..12), random.u8(..12), random.u16(..));
                let body = format!("repeat('{n}\t', {})", random.choice([1, 2000]).unwrap());
                let statement = match random.u8(..10) {
                    0..3 => format!(
                        "INSERT INTO notes VALUES ({id}, {n}, {body}) ON CONFLICT DO NOTHING"
                    ),
                    3..5 => format!("UPDATE notes SET n = {n} WHERE id = {id}"),
                    5..8 => format!(
                        "UPDATE notes SET id = {other} WHERE id = {id} AND {other} NOT IN (SELECT id FROM notes)"
                    ),
                    8 => format!("UPDATE notes SET body = {body} WHERE id = {id}"),
                    _ => format!("DELETE FROM notes WHERE id = {id}"),
                };
                client.batch_execute(&statement).unwrap();
            }
            catch_up(log.job(&db).threads(threads), &state);
            log.assert_makes_notes(&server);
        }
    }
}

#[test]
fn a_key_can_be_long_and_have_several_columns() {
    let server = Server::with(
        "CREATE TABLE notes (id bigint, n bigint, body text, PRIMARY KEY (body, id));
        ALTER TABLE notes ALTER body SET STORAGE EXTERNAL;
        INSERT INTO notes VALUES (1, 0, repeat('k', 2500)), (2, 0, E'a\\tb')",
    );
    let (log, state, db) = (Log::default(), TempDir::new().unwrap(), postgres(server.url()));
    catch_up(log.job(&db), &state);
    server.run(
        "UPDATE notes SET n = 1; UPDATE notes SET id = id + 10; DELETE FROM notes WHERE id = 12",
    );
    catch_up(log.job(&db), &state);
    log.assert_makes_notes(&server);
}

#[test]
fn columns_can_come_go_and_change_their_type_while_the_job_runs() {
    let server = Server::with(
        "CREATE TABLE notes (old int, id bigint PRIMARY KEY, n int, body text);
        INSERT INTO notes VALUES (0, 1, 10, 'a'), (0, 2, 20, 'b')",
    );
    let (log, state) = (Log::default(), TempDir::new().unwrap());
    let job = log
        .job(&postgres(server.url()))
        .checkpoint_dir(state.path())
        .spawn()
        .unwrap();
    eventually(|| log.len(), 2);
    server.run("ALTER TABLE notes ADD new text DEFAULT 'x', DROP old; UPDATE notes SET n = 11 WHERE id = 1");
    eventually(|| log.len(), 4);
    // The log has nothing of these new values.
    server.run("ALTER TABLE notes ALTER n TYPE bigint USING n * 100");
    eventually(|| log.len(), 8);
    log.assert_makes_notes(&server);

    server.run("ALTER TABLE notes DROP body; UPDATE notes SET n = 0");
    assert_says(&await_failure(job), &["body", "public.notes"]);
}

#[test]
fn a_row_type_can_gain_a_field_and_a_job_a_table() {
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Short {
        id: i64,
        n: i64,
    }
    let server = Server::with(
        "CREATE TABLE notes (id bigint PRIMARY KEY, n bigint); INSERT INTO notes VALUES (1, 10), (2, 20), (3, 30);
        CREATE TABLE copy (id bigint PRIMARY KEY, n bigint, body text);
        CREATE TABLE more (LIKE notes INCLUDING ALL); INSERT INTO more VALUES (7, 70);
        CREATE TABLE more_copy (LIKE notes INCLUDING ALL)",
    );
    let (state, db) = (TempDir::new().unwrap(), postgres(server.url()));
    let first = stream!({
        table_source(db.changes::<Short>("notes"))
            .sink(db.table("copy"))
            .id("copy");
    });
    catch_up(first, &state);
    server.run("UPDATE notes SET n = 11 WHERE id = 1; DELETE FROM notes WHERE id = 2");
    server
        .run("ALTER TABLE notes ADD body text DEFAULT 'x'; INSERT INTO notes VALUES (4, 40, 'y')");
    let second = stream!({
        table_source(db.changes::<Short>("more"))
            .sink(db.table("more_copy"))
            .id("more");
        table_source(db.changes::<Note>("notes"))
            .sink(db.table("copy"))
            .id("copy");
    });
    catch_up(second, &state);
    assert_eq!(server.rows("TABLE copy ORDER BY id"), ["1|11|x", "3|30|x", "4|40|y"]);
    assert_eq!(server.rows("TABLE more_copy"), ["7|70"]);
}

#[test]
fn a_job_can_stop_within_a_transaction_that_is_larger_than_its_memory() {
    let server = notes("");
    let (log, state, db) = (Log::default(), TempDir::new().unwrap(), postgres(server.url()));
    catch_up(log.job(&db), &state);
    server.run(
        "INSERT INTO notes SELECT i, 0, repeat('x', 300) FROM generate_series(1, 20000) i;
        UPDATE notes SET n = 1 WHERE id % 4 = 0; TRUNCATE notes; INSERT INTO notes VALUES (1)",
    );
    let job = log
        .slow_job(&db, 5_000)
        .state_memory(1 << 20)
        .checkpoint_dir(state.path())
        .spawn()
        .unwrap();
    eventually(|| log.len() > 5_000, true);
    stop(job);
    assert!(log.len() < 20_000);
    catch_up(log.job(&db).threads(3).state_memory(1 << 20), &state);
    log.assert_makes_notes(&server);
    assert_eq!(log.len(), 20_000 + 2 * 5_000 + 20_000 + 1);
}

#[test]
fn the_slot_moves_only_with_checkpoints_and_also_while_the_tables_are_quiet() {
    let server = notes("CREATE TABLE other (n int)");
    let (log, state, db) = (Log::default(), TempDir::new().unwrap(), postgres(server.url()));
    let write = |sql: &str| {
        server.run(sql);
        server.rows("SELECT pg_current_wal_flush_lsn()").concat()
    };
    let has_passed = |lsn: &str| {
        server.rows(&format!("SELECT confirmed_flush_lsn >= '{lsn}' FROM pg_replication_slots"))
            == ["t"]
    };
    let job = log
        .job(&db)
        .checkpoint_dir(state.path())
        .checkpoint_every(Span::from_secs(3600))
        .spawn()
        .unwrap();
    await_readers(&server, 1);
    let lsn = write("INSERT INTO notes VALUES (1)");
    let is_received = format!("SELECT write_lsn >= '{lsn}' FROM pg_stat_replication");
    eventually(|| (log.len(), server.rows(&is_received) == ["t"]), (1, true));
    assert!(!has_passed(&lsn));
    stop(job);

    let job = log
        .job(&db)
        .checkpoint_dir(state.path())
        .checkpoint_every(Span::from_millis(50))
        .spawn()
        .unwrap();
    let lsn = write("INSERT INTO other SELECT generate_series(1, 10000)");
    eventually(|| has_passed(&lsn), true);
    stop(job);
    assert_eq!(log.len(), 1);
}

#[test]
fn a_job_without_checkpoints_leaves_no_slot_and_one_with_them_is_warned_of() {
    let server = notes("INSERT INTO notes VALUES (1)");
    let (log, state, db) = (Log::default(), TempDir::new().unwrap(), postgres(server.url()));
    catch_up(log.job(&db.clone().slot("streamdsl_old")), &state);
    eventually(|| server.rows("SELECT active FROM pg_replication_slots"), ["f"]);
    let job = log.job(&db).spawn().unwrap();
    eventually(|| log.len(), 2);
    job.stop();
    let warnings = job.wait().unwrap().warnings().join("\n");
    assert_says(&warnings, &["no job reads the replication slot streamdsl_old"]);
    apply_remedy(&server, &warnings);
    eventually(|| server.rows("TABLE pg_replication_slots").len(), 0);
    assert_eq!((log.len(), server.rows("TABLE pg_publication").len()), (2, 1));
}

#[test]
fn a_lost_slot_or_a_replaced_table_is_named_and_read_anew_on_request() {
    let server = notes("INSERT INTO notes VALUES (1), (2)");
    let (log, state, db) = (Log::default(), TempDir::new().unwrap(), postgres(server.url()));
    let job = || log.job(&db).checkpoint_dir(state.path());
    catch_up(job(), &state);
    eventually(|| server.rows("SELECT active FROM pg_replication_slots"), ["f"]);
    server.run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    server.run("DELETE FROM notes WHERE id = 1");
    assert_says(&failure(job()), &["has been dropped", "--move-source"]);

    catch_up(job().move_source("source-1", "beginning"), &state);
    log.assert_makes_notes(&server);
    let running = job().spawn().unwrap();
    await_readers(&server, 1);
    server.run("INSERT INTO copy VALUES (5); ALTER TABLE notes RENAME TO old; ALTER TABLE copy RENAME TO notes");
    assert_says(&await_failure(running), &["has been replaced", "--move-source"]);

    catch_up(job().move_source("source-1", "beginning#2"), &state);
    log.assert_makes_notes(&server);
}

#[test]
fn a_view_shows_a_transaction_whole_also_after_a_restore_within_it() {
    let server = notes("INSERT INTO notes VALUES (0)");
    let (state, view, db) = (TempDir::new().unwrap(), View::new(), postgres(server.url()));
    let job = || {
        let slowly = |note| {
            std::thread::sleep(std::time::Duration::from_micros(200));
            note
        };
        let job = stream!({
            table_source(db.changes::<Note>("notes"))
                .map(slowly)
                .materialize(&view, id);
        });
        job.batch_size(16).checkpoint_dir(state.path())
    };
    catch_up(job(), &state);
    server.run("DELETE FROM notes; INSERT INTO notes SELECT generate_series(1, 4000)");
    for rows_before in [1, 0] {
        std::thread::scope(|scope| {
            let running = job().spawn_scoped(scope).unwrap();
            eventually(|| running.status().report.records_out > 100, true);
            stop(running);
        });
        assert_eq!(view.snapshot().len(), rows_before);
    }
    catch_up(job(), &state);
    assert!(view.snapshot().into_keys().eq(1..=4000));
}

#[test]
fn values_that_change_without_an_update_are_read_again() {
    let server = Server::with(
        "CREATE TYPE word AS ENUM ('old');
        CREATE TABLE notes (id bigint PRIMARY KEY, n bigint, body word); INSERT INTO notes VALUES (1, 1, 'old'), (2, 2, NULL)",
    );
    let (log, state, db) = (Log::default(), TempDir::new().unwrap(), postgres(server.url()));
    catch_up(log.job(&db), &state);
    for (sql, records) in [
        ("ALTER TABLE notes ALTER n TYPE bigint USING n * 100", 2),
        ("ALTER TYPE word RENAME VALUE 'old' TO 'new'", 2),
        ("ALTER TABLE notes ALTER id TYPE bigint USING id + 10", 3),
        (
            "ALTER TYPE word ADD VALUE 'first' BEFORE 'new'; ALTER TABLE notes ALTER n SET NOT NULL",
            0,
        ),
        ("VACUUM FULL notes", 0),
    ] {
        server.run(sql);
        let report = log.job(&db).checkpoint_dir(state.path()).stop_at_end().run().unwrap();
        log.assert_makes_notes(&server);
        assert_eq!(report.records_in, records, "{sql}");
    }
}

#[test]
fn a_publication_that_has_left_changes_out_for_a_while_is_noticed() {
    let server = notes("CREATE PUBLICATION p FOR TABLE notes");
    let (state, db) = (TempDir::new().unwrap(), postgres(server.url()).publication("p"));
    let job = || Log::default().job(&db).checkpoint_dir(state.path());
    for (round, [leave, come_back]) in [
        ["DROP TABLE notes", "ADD TABLE notes"],
        ["SET (publish = 'insert')", "SET (publish = 'insert, update, delete, truncate')"],
    ]
    .into_iter()
    .enumerate()
    {
        catch_up(job().move_source("source-1", format!("beginning#{round}")), &state);
        server.run(&format!("ALTER PUBLICATION p {leave}; ALTER PUBLICATION p {come_back}"));
        assert_says(&failure(job()), &["changes may have been missed", "--move-source"]);
    }
}
