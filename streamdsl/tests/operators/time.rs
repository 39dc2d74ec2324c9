//! Where windows begin and end, which records are late, and that state goes when its window does.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use streamdsl::Report;
use streamdsl::prelude::*;
use streamdsl::window::Sliding;

use crate::support::*;

type Counts = Vec<((i64, i64), u64)>;

fn tumbling_counts(times: &[i64], size: Span, offset: Span) -> (Counts, Report) {
    let mut rows = Vec::new();
    let report = run(stream!({
        source(events(times.to_vec()))
            .event_time(|e| at(e.time), ascending())
            .key_by(|e| e.key)
            .window(tumbling(size, offset = offset))
            .apply(|_, window, all| (bounds(window), all.len() as u64))
            .collect(&mut rows);
    })
    .drop_late());
    (rows, report)
}

fn lenient_counts(times: &[i64], windows: Sliding, lateness: i64) -> (Counts, Report) {
    let mut rows = Vec::new();
    let report = run(stream!({
        source(events(times.to_vec()))
            .event_time(|e| at(e.time), ascending())
            .key_by(|e| e.key)
            .window(windows)
            .allowed_lateness(ms(lateness))
            .apply(|_, window, all| (bounds(window), all.len() as u64))
            .collect(&mut rows);
    }));
    (rows, report)
}

#[test]
fn a_day_with_an_offset_turns_at_local_midnight() {
    // 2024-01-01T16:00:00Z.
    let (midnight, day) = (1_704_124_800_000, 86_400_000);
    let (rows, _) = tumbling_counts(&[midnight - 1, midnight], ms(day), Span::from_hours(-8));
    assert_eq!(rows, [((midnight - day, midnight), 1), ((midnight, midnight + day), 1)]);
}

#[test]
fn equal_timestamps_at_the_end_of_a_window_are_not_late() {
    let (rows, report) = tumbling_counts(&[9, 9, 10], ms(10), ms(0));
    assert_eq!((rows, report.late), (vec![((0, 10), 2), ((10, 20), 1)], 0));
}

#[test]
fn negative_times_round_down() {
    let (rows, _) = tumbling_counts(&[-11, -10, -1, 0], ms(10), ms(0));
    assert_eq!(rows, [((-20, -10), 1), ((-10, 0), 2), ((0, 10), 1)]);
}

#[test]
fn late_records_are_reported_with_the_one_that_moved_time() {
    let far = 9_000_000_000_000;
    let (rows, report) = tumbling_counts(&[1, far, 2, 3], ms(10), ms(0));
    assert_eq!((rows, report.late), (vec![((0, 10), 1), ((far, far + 10), 1)], 2));
    assert!(report.warnings()[0].starts_with("2 records came too late"));
    let worst = report.worst_late.unwrap();
    assert_eq!((worst.timestamp, worst.watermark), (at(2), at(far - 1)));
    let lines = [worst.position, worst.watermark_position].map(|p| p.unwrap().line());
    assert_eq!(lines, [3, 2]);
}

#[test]
fn windows_are_cut_off_at_the_ends_of_time() {
    let (rows, report) = tumbling_counts(&[i64::MIN, i64::MAX, i64::MAX], ms(10), ms(0));
    assert_eq!(rows, [((i64::MIN, i64::MIN + 8), 1), ((i64::MAX - 7, i64::MAX), 2)]);
    assert_eq!(report.late, 0);
}

#[test]
fn the_greatest_lateness_keeps_a_window_to_the_end() {
    let (rows, report) = lenient_counts(&[1, i64::MAX, 2], sliding(ms(10), ms(10)), i64::MAX);
    assert_eq!(rows, [((0, 10), 1), ((0, 10), 2), ((i64::MAX - 7, i64::MAX), 1)]);
    assert_eq!(report.late, 0);
}

#[test]
fn a_partly_late_record_counts_in_its_open_windows() {
    let (rows, report) = lenient_counts(&[7, 10, 8], sliding(ms(10), ms(5)), 0);
    assert_eq!((rows, report.late), (vec![((0, 10), 1), ((5, 15), 3), ((10, 20), 1)], 0));
}

#[test]
fn records_between_windows_are_counted() {
    let (rows, report) = lenient_counts(&[1, 2, 9, 10], sliding(ms(2), ms(10)), 0);
    assert_eq!(rows, [((0, 2), 1), ((10, 12), 1)]);
    assert_eq!((report.between_windows, report.late), (2, 0));
    assert_eq!(report.warnings(), ["2 records fell between windows"]);
}

#[aggregate(input = (i64, f64))]
struct Average {
    #[mean(1)]
    mean: f64,
}

fn sliding_means(text: &str) -> (Vec<String>, Report) {
    let (file, mut rows) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    std::fs::write(&file, text).unwrap();
    let report = run(stream!({
        source(csv::<(i64, f64)>(file.path()))
            .event_time(|r| at(r.0), ascending())
            .window_all(sliding(2ms, every = 1ms))
            .aggregate(Average, |_, window, a| format!("{:?}={}", bounds(window), a.mean))
            .collect(&mut rows);
    }));
    (rows, report)
}

#[test]
fn a_nan_does_not_outlive_its_windows() {
    let (rows, _) = sliding_means("0,1\n1,NaN\n2,3\n3,5\n");
    assert_eq!(rows, ["(-1, 1)=1", "(0, 2)=NaN", "(1, 3)=NaN", "(2, 4)=4", "(3, 5)=5"]);
}

#[test]
fn an_empty_file_gives_no_rows() {
    let (rows, report) = sliding_means("");
    assert_eq!((rows.len(), report.records_in, report.warnings().len()), (0, 0, 0));
}

static KEYS: AtomicI64 = AtomicI64::new(0);
static MOST_KEYS: AtomicI64 = AtomicI64::new(0);

/// A key that counts its copies. Every piece of state and every timer is found by one.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Counted(i64);

impl Counted {
    fn new(key: i64) -> Self {
        MOST_KEYS.fetch_max(KEYS.fetch_add(1, SeqCst), SeqCst);
        Self(key)
    }
}

impl Clone for Counted {
    fn clone(&self) -> Self {
        Self::new(self.0)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        KEYS.fetch_sub(1, SeqCst);
    }
}

#[test]
fn keys_that_are_used_once_do_not_pile_up() {
    let records = 30_000;
    let job = stream!({
        let keyed = source((0..records).map(|n| event(0, n * 1000, n)))
            .event_time(|e| at(e.time), ascending())
            .key_by(|e| Counted::new(e.value));
        keyed.window(session(10ms)).aggregate(Totals).for_each(drop);
        keyed
            .window(session(10ms))
            .allowed_lateness(5s)
            .aggregate(Totals)
            .for_each(drop);
        keyed
            .window(sliding(10ms, every = 5ms))
            .aggregate(Totals, |_, _, _, _: &mut streamdsl::Output<'_, ()>| {})
            .for_each(drop);
    });
    let report = job.threads(1).batch_size(16).pin(false).run().unwrap();
    assert_eq!(report.records_out, 2 * records as u64);
    assert!(MOST_KEYS.load(SeqCst) < 2000, "{MOST_KEYS:?} keys were held at once");
    assert_eq!(KEYS.load(SeqCst), 0);
}
