//! The jobs that the tests share, and ways to wait for them.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use streamdsl::io::postgres::{Postgres, PostgresTable};
use streamdsl::prelude::*;
use streamdsl::{Data, JobHandle};
pub use streamdsl_test_postgres::Server;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub id: i64,
    pub n: i64,
    pub body: Option<String>,
}

/// A server with a table `notes`, whose long texts are stored out of line, and an empty `copy` of it. It then runs
/// `sql`.
pub fn notes(sql: &str) -> Server {
    Server::with(&format!(
        "CREATE TABLE notes (id bigint PRIMARY KEY, n bigint NOT NULL DEFAULT 0, body text);
        ALTER TABLE notes ALTER body SET STORAGE EXTERNAL;
        CREATE TABLE copy (LIKE notes INCLUDING ALL); {sql}"
    ))
}

/// Keeps `to` equal to the table `from`.
pub fn mirror<R: Data + PartialEq>(db: &Postgres, from: &str, to: PostgresTable) -> Job<'static> {
    stream!({
        table_source(db.changes::<R>(from)).sink(to);
    })
    .threads(2)
}

/// Keeps `copy` equal to `notes`.
pub fn copy_notes(url: &str) -> Job<'static> {
    let db = postgres(url);
    mirror::<Note>(&db, "notes", db.table("copy"))
}

/// The changes that one or more runs of a job have seen.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<Change<Note>>>>);

impl Log {
    pub fn job(&self, db: &Postgres) -> Job<'static> {
        self.slow_job(db, usize::MAX)
    }

    /// It slows down once the log has `fast_until` changes.
    pub fn slow_job(&self, db: &Postgres, fast_until: usize) -> Job<'static> {
        let log = self.clone();
        let add = move |change| {
            log.0.lock().unwrap().push(change);
            if log.len() > fast_until {
                std::thread::sleep(Duration::from_micros(200));
            }
        };
        stream!({
            table_source(db.changes::<Note>("notes"))
                .to_changelog_stream()
                .for_each(add);
        })
        .threads(2)
        .batch_size(64)
        .stop_timeout(PATIENCE)
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    /// Each change's kind, id, `n` and the length of its body.
    pub fn lines(&self) -> Vec<String> {
        let line = |Change { kind, row }: &Change<Note>| {
            format!("{kind} {} {} {}", row.id, row.n, row.body.as_ref().map_or(0, String::len))
        };
        self.0.lock().unwrap().iter().map(line).collect()
    }

    /// Checks that the log adds up to `notes`. No row may come twice, or be retracted unless it is there.
    #[track_caller]
    pub fn assert_makes_notes(&self, server: &Server) {
        let (changes, mut table) = (self.0.lock().unwrap(), BTreeMap::new());
        for Change { kind, row } in &*changes {
            if kind.is_add() {
                assert_eq!(table.insert(row.id, row), None, "{row:?} comes twice");
            } else {
                assert_eq!(table.remove(&row.id), Some(row));
            }
        }
        let line =
            |row: &Note| format!("{}|{}|{}", row.id, row.n, row.body.as_deref().unwrap_or("null"));
        let ours = Vec::from_iter(table.into_values().map(line));
        let theirs = server.rows("SELECT id, n, body FROM notes ORDER BY id");
        assert_eq!(ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs), None);
        assert_eq!(ours.len(), theirs.len());
    }
}

/// Waits until `look` gives `wanted`.
#[track_caller]
pub fn eventually<T: PartialEq<W> + Debug, W: Debug>(mut look: impl FnMut() -> T, wanted: W) {
    let began = Instant::now();
    while look() != wanted {
        assert!(began.elapsed() < PATIENCE, "{:?} has not become {wanted:?}", look());
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// How many rows only one of two tables has, compared as text.
pub fn differences(server: &Server, one: &str, other: &str) -> String {
    let only = |a, b| format!("(SELECT t::text FROM {a} t EXCEPT ALL SELECT t::text FROM {b} t)");
    server
        .rows(&format!(
            "SELECT count(*) FROM ({} UNION ALL {}) d",
            only(one, other),
            only(other, one)
        ))
        .concat()
}

/// Waits until `copy` is equal to `notes`. Fails at once if the job does.
#[track_caller]
pub fn await_copy<'j>(server: &Server, job: JobHandle<'j>) -> JobHandle<'j> {
    eventually(|| job.is_finished() || differences(server, "notes", "copy") == "0", true);
    assert!(!job.is_finished(), "{:?}", job.wait());
    job
}

/// Waits until so many jobs, and no others, read the log.
#[track_caller]
pub fn await_readers(server: &Server, count: usize) {
    eventually(|| server.rows("SELECT state FROM pg_stat_replication"), vec!["streaming"; count]);
}

/// Runs the job up to the present end of its input.
#[track_caller]
pub fn catch_up(job: Job<'_>, state: impl AsRef<std::path::Path>) {
    job.checkpoint_dir(state.as_ref()).stop_at_end().run().unwrap();
}

/// Runs a new job, with a checkpoint directory of its own, up to the present end of its input.
pub fn run_anew(job: Job<'_>) -> Result<(), String> {
    let state = tempfile::TempDir::new().unwrap();
    job.checkpoint_dir(state.path())
        .stop_at_end()
        .run()
        .map(drop)
        .map_err(|error| error.to_string())
}

#[track_caller]
pub fn stop(job: JobHandle<'_>) {
    job.stop();
    job.wait().unwrap();
}

/// The message of the failure that the job must end in.
#[track_caller]
pub fn failure(job: Job<'static>) -> String {
    await_failure(job.spawn().unwrap())
}

#[track_caller]
pub fn await_failure(job: JobHandle<'_>) -> String {
    eventually(|| job.is_finished(), true);
    job.wait().unwrap_err().to_string()
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{message:?} lacks {part:?}");
    }
}

/// Runs the SQL that a message gives as its remedy.
#[track_caller]
pub fn apply_remedy(server: &Server, message: &str) {
    let sql = message.split('`').find(|part| part.ends_with(';'));
    server.run(sql.unwrap_or_else(|| panic!("{message:?} has no SQL")));
}
