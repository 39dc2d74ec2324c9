//! Jobs behind a slow sink or function: their checkpoints, their stops and their status.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use streamdsl::ErrorKind;
use streamdsl::io::{IntoSource, Sink, TransactionalSink};
use streamdsl::monitor::{Holdup, Status};
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;

use crate::support::{assert_has, spawn, status_when};

const PAUSE: Duration = Duration::from_millis(5);

/// At that pace, a batch of the default size would take over a minute.
const ROWS: u32 = 30_000;

type Row = (u32, String);

/// Some have line ends in quotes, which no portion of a block may end at.
fn row(n: u32) -> Row {
    (n, if n.is_multiple_of(3) { "a\n\"\nb".into() } else { "c".into() })
}

/// Its last line has no end.
fn text() -> String {
    let line = |(n, text): Row| format!("{n},\"{}\"", text.replace('"', "\"\""));
    Vec::from_iter((0..ROWS).map(row).map(line)).join("\r\n")
}

fn checkpoints(status: &Status) -> u64 {
    status.checkpoints.as_ref().unwrap().written
}

/// Stops a slow job after some checkpoints, and lets a quick one finish it.
fn gives_each_row_once<S: IntoSource<Item = Row> + 'static>(input: impl Fn() -> S) {
    for (threads, is_in_sink) in [(1, true), (2, true), (2, false)] {
        let (state, (sender, rows)) = (tempfile::tempdir().unwrap(), std::sync::mpsc::channel());
        let job = |pause: Duration| {
            let (in_sink, in_map) =
                if is_in_sink { (pause, Duration::ZERO) } else { (Duration::ZERO, pause) };
            let sender = sender.clone();
            let job = stream!({
                source(input())
                    .inspect(move |_| sleep(in_map))
                    .key_by(|row| row.0 % 7)
                    .reduce(|_, row| row)
                    .for_each(move |row| {
                        sleep(in_sink);
                        sender.send(row).unwrap();
                    });
            });
            job.checkpoint_dir(state.path())
                .checkpoint_every(Span::from_millis(100))
        };
        let slow = spawn(job(PAUSE), threads);
        let status = status_when(&slow, |status| checkpoints(status) >= 3);
        assert!(status.report.records_in < 8000, "{status}");
        slow.stop();
        let report = slow.wait().unwrap();
        assert!(report.stopped && report.records_in == report.records_out, "{report}");
        spawn(job(Duration::ZERO), threads).wait().unwrap();
        assert!(rows.try_iter().eq((0..ROWS).map(row)));
    }
}

#[test]
fn a_slow_job_keeps_its_checkpoints_and_stops_at_one_with_a_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text()).unwrap();
    gives_each_row_once(|| csv(file.path()));
}

#[test]
#[cfg(feature = "gzip")]
fn and_with_a_compressed_file() {
    let file = tempfile::NamedTempFile::with_suffix(".gz").unwrap();
    let mut encoder = flate2::write::GzEncoder::new(&file, flate2::Compression::fast());
    encoder.write_all(text().as_bytes()).unwrap();
    encoder.finish().unwrap();
    gives_each_row_once(|| csv(file.path()));
}

#[test]
fn and_with_an_iterator() {
    gives_each_row_once(|| replayable((0..ROWS).map(row)));
}

#[test]
fn records_that_each_take_long_are_read_one_at_a_time() {
    let job = stream!({
        source(0u32..).flat_map(|_| 0..250).for_each(|_| sleep(PAUSE));
    });
    let job = spawn(job, 2);
    status_when(&job, |status| status.report.records_out > 2 * 250);
    job.stop();
    let report = job.wait().unwrap();
    assert!(report.records_in <= 3, "{report}");
}

#[test]
fn little_is_in_flight_when_a_slow_sink_gets_its_first_row() {
    let job = stream!({
        source(0i64..)
            .event_time(|n| Timestamp::from_millis(*n), max_delay(10s))
            .key_by(|n| n % 7)
            .in_time_order()
            .reduce(|_, n| n)
            .for_each(|_| sleep(PAUSE / 5));
    });
    let job = spawn(job, 2);
    status_when(&job, |status| status.report.records_out > 0);
    job.stop();
    let report = job.wait().unwrap();
    assert!(report.records_out < 1000, "{report}");
}

/// It counts its calls.
#[derive(Clone, Default)]
struct Database {
    flushes: Arc<AtomicU64>,
    commits: Arc<AtomicU64>,
}

impl Sink<u32> for Database {
    fn write(&mut self, _row: u32) -> Result<(), BoxError> {
        Ok(())
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        sleep(Duration::from_millis(250));
        self.flushes.fetch_add(1, SeqCst);
        Ok(())
    }
}

struct Staging(Database);

impl TransactionalSink<u32> for Staging {
    type Transaction = ();

    fn recover(&mut self, _restored: Option<()>) -> Result<(), BoxError> {
        Ok(())
    }

    fn write(&mut self, _row: u32) -> Result<(), BoxError> {
        sleep(PAUSE);
        Ok(())
    }

    fn prepare(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    fn commit(&mut self, (): ()) -> Result<(), BoxError> {
        self.0.commits.fetch_add(1, SeqCst);
        Ok(())
    }
}

#[test]
fn a_sink_whose_flush_is_slow_gets_large_batches() {
    let (file, database) = (tempfile::NamedTempFile::new().unwrap(), Database::default());
    std::fs::write(&file, "1\n".repeat(5000)).unwrap();
    let job = stream!({
        source(csv::<u32>(file.path())).sink(database.clone());
    });
    assert_eq!(job.threads(2).pin(false).run().unwrap().records_out, 5000);
    assert!(database.flushes.load(SeqCst) < 40, "{:?}", database.flushes);
}

#[test]
fn a_slow_transactional_sink_is_committed() {
    let (state, database) = (tempfile::tempdir().unwrap(), Database::default());
    let job = stream!({
        source(replayable(0u32..)).sink(Staging(database.clone()));
    });
    let job = spawn(
        job.checkpoint_dir(state.path())
            .checkpoint_every(Span::from_millis(50)),
        2,
    );
    status_when(&job, |_| database.commits.load(SeqCst) >= 4);
}

/// The end of the input fires a row for each record.
fn one_firing(
    state: &Path,
    [in_map, in_sink]: [Duration; 2],
    rows: &TestSink<u32>,
) -> Job<'static> {
    let job = stream!({
        let fired = source(replayable(0..ROWS))
            .event_time(|_| Timestamp::from_secs(0), ascending())
            .key_by(|n| *n)
            .window(tumbling(1h))
            .reduce(|a, _| a)
            .inspect(move |_| sleep(in_map));
        fired.for_each(move |_| sleep(in_sink));
        fired.sink(rows.clone());
    });
    job.checkpoint_dir(state).stop_timeout(Span::from_millis(200))
}

#[test]
fn a_stop_within_a_long_firing_gives_up_says_why_and_loses_nothing() {
    let cases = [
        ([Duration::ZERO, PAUSE], "`for_each` at"),
        ([PAUSE, Duration::ZERO], "or a function after it"),
    ];
    for (threads, (pauses, culprit)) in [1, 2].into_iter().zip(cases) {
        let (state, rows) = (tempfile::tempdir().unwrap(), TestSink::new());
        let job = spawn(one_firing(state.path(), pauses, &rows), threads);
        status_when(&job, |status| status.report.records_out > 0);
        job.stop();
        let error = job.wait().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Stopped);
        for part in [culprit, "after 200ms", "will go on from the one before", "--stop-timeout"] {
            assert_has(&error, part);
        }
        assert!(rows.take().len() < ROWS as usize);
        spawn(one_firing(state.path(), [Duration::ZERO; 2], &rows), 2)
            .wait()
            .unwrap();
        assert!(rows.take().into_iter().eq(0..ROWS));
    }
}

#[test]
fn a_steady_sink_is_slow_and_not_stuck_even_within_one_firing() {
    let (state, rows) = (tempfile::tempdir().unwrap(), TestSink::new());
    let job = one_firing(state.path(), [Duration::ZERO, PAUSE], &rows);
    let job = spawn(job.checkpoint_every(Span::from_millis(100)), 2);
    let sink = |status: &Status| {
        status
            .operators
            .iter()
            .position(|its| its.name == "for_each")
            .unwrap()
    };
    let status = status_when(&job, |status| {
        let its = &status.operators[sink(status)];
        its.records_out > 400
            && matches!(its.holdups[..], [Holdup::Slow(each)] if each >= PAUSE / 2)
    });
    assert_eq!(status.operators[0].holdups, [Holdup::Behind(sink(&status))]);
    assert_has(&status, "! slow: ");
    assert_has(&status, "has been under way for");
    assert!(!status.checkpoints.unwrap().is_overdue);
}

#[test]
fn only_the_rows_that_a_sink_has_taken_are_out() {
    for threads in [1, 2] {
        let (sender, rows) = std::sync::mpsc::sync_channel(1000);
        let job = stream!({
            source(0..100_000).sink(sender);
        });
        let job = spawn(job, threads);
        let status = status_when(&job, |status| {
            matches!(status.operators[1].holdups[..], [Holdup::Stuck(_)])
        });
        assert_eq!((status.report.records_out, status.operators[1].records_out), (1000, 1000));
        assert!(status.report.records_in > 0);
        drop(rows);
    }
}

#[test]
fn a_stop_cuts_a_long_restore_short_and_leaves_the_checkpoint() {
    static DECODED: AtomicU64 = AtomicU64::new(0);
    static PAUSE_MILLIS: AtomicU64 = AtomicU64::new(0);

    #[derive(Clone, Serialize, Deserialize)]
    #[serde(from = "u32")]
    struct Heavy(u32);

    impl From<u32> for Heavy {
        fn from(n: u32) -> Self {
            DECODED.fetch_add(1, SeqCst);
            sleep(Duration::from_millis(PAUSE_MILLIS.load(SeqCst)));
            Self(n)
        }
    }

    let (state, input) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let job = || {
        let job = stream!({
            source(csv::<u32>(input.path()).follow())
                .map(|n| (n, Heavy(1)))
                .key_by(0)
                .reduce(|a, b| (a.0, Heavy(a.1.0 + b.1.0)))
                .filter(|row| row.1.0 == 2)
                .for_each(drop);
        });
        spawn(job.checkpoint_dir(state.path()), 3)
    };
    let add_keys = || (0..5000).for_each(|n| writeln!(&input, "{n}").unwrap());
    add_keys();
    let first = job();
    status_when(&first, |status| status.report.records_in == 5000);
    first.stop();
    first.wait().unwrap();

    DECODED.store(0, SeqCst);
    PAUSE_MILLIS.store(10, SeqCst);
    let second = job();
    status_when(&second, |_| DECODED.load(SeqCst) > 0);
    second.stop();
    assert!(second.wait().unwrap().stopped);
    assert!(DECODED.swap(0, SeqCst) < 2500);

    PAUSE_MILLIS.store(0, SeqCst);
    add_keys();
    let third = job();
    status_when(&third, |status| status.report.records_out == 5000);
    assert_eq!(DECODED.load(SeqCst), 5000, "one worker decodes each");
}
