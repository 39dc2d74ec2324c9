//! What a job did, and above all which records reached no result.

mod ledger;
mod losses;
mod warnings;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

pub(crate) use self::ledger::Ledger;
#[cfg(feature = "metrics")]
pub(crate) use self::losses::COUNTERS;
pub(crate) use self::losses::{ReportedLosses, SavedLosses, SourceYield};
use crate::base::{BadRecord, Error, Position};
use crate::time::{Span, Timestamp};

/// The counts of one run of a job. See [`with_earlier_runs`](Self::with_earlier_runs) for a job
/// that has gone on from a checkpoint.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Records that the sources produced.
    pub records_in: u64,
    /// Records that the sinks took, added over all sinks.
    pub records_out: u64,
    /// Records that came after all their windows had closed, whether or not they were routed on.
    pub late: u64,
    /// Those of the late records that no `with_late()` routed on.
    pub late_dropped: u64,
    /// Records that came after some of their windows had closed, and are only in the others. Also those whose
    /// `last_span` frame may have been freed.
    pub partly_late: u64,
    /// The late record that was furthest behind the watermark.
    pub worst_late: Option<LateRecord>,
    /// Records that fell in the gap between two sliding windows, of time or of count.
    pub between_windows: u64,
    /// Records in a window that did not fire again after they arrived, such as an unfinished count
    /// window. A record counts once for each such window.
    pub unfired: u64,
    /// Timers that were still set when the job ended, and that no checkpoint keeps for a later run.
    pub unfired_timers: u64,
    /// Matches of a pattern that its skip strategy still held back when the job ended, and that no checkpoint
    /// keeps for a later run.
    pub held_matches: u64,
    /// Windows that were still open when a job without checkpoints was stopped. Each key counts,
    /// and where windows share panes, the panes do.
    pub abandoned_windows: u64,
    /// Records that could not be decoded, and were skipped or routed on. They are not in `records_in`.
    pub bad_records: u64,
    /// The first of those.
    pub first_bad: Option<BadRecord>,
    /// The place of its file among the source's.
    pub(crate) first_bad_file: usize,
    /// Times that their zone's clocks show twice, and that `earlier_if_ambiguous` has guessed.
    pub guessed_times: u64,
    /// Kafka messages and Debezium's tombstones that were skipped because their value was null. They are not in `records_in`.
    pub null_values: u64,
    /// Records that found nothing in a lookup's table or in a temporal join, whether or not they were routed on.
    pub misses: u64,
    /// Retractions that were ignored, since they found no group, or their row in a join had expired.
    pub ignored_retractions: u64,
    /// Debezium's updates that were skipped, since they left out a large value of a row that was not stored.
    pub incomplete_updates: u64,
    /// Changes of a broadcast state that came behind the watermark, and so took effect after their time.
    pub late_changes: u64,
    /// Records that were further ahead of the clock than `max_skew`, and were routed aside.
    pub too_early: u64,
    /// Records whose async calls had failed, and that `with_failures()` routed aside.
    pub failed_calls: u64,
    /// The bytes that this process has sent to the job's others, apart from checkpoints.
    pub bytes_sent: u64,
    /// The time from opening the input to the last output.
    pub elapsed: Duration,
    /// Whether the job was stopped before its input had ended.
    pub stopped: bool,
    /// Whether it went on from a checkpoint. The counts are those of this run alone.
    pub resumed: bool,
    /// What the runs before this one had lost by that checkpoint.
    pub(crate) earlier: Option<Box<Report>>,
    /// What the job's other processes have lost, once it is over.
    pub(crate) elsewhere: Option<Box<Report>>,
    /// What has happened to the job's checkpoints and outputs, in sentences.
    pub(crate) notes: Vec<String>,
    /// For each source, by its place among the sources.
    pub(crate) yields: BTreeMap<usize, SourceYield>,
    /// The least and the greatest event time.
    times: Option<(Timestamp, Timestamp)>,
    /// The longest `max_delay` in the job.
    pub(crate) delay: Span,
}

/// A late record, and the record that had moved the watermark past it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LateRecord {
    /// Its timestamp.
    pub timestamp: Timestamp,
    /// Where it came from.
    pub position: Option<Position>,
    /// The watermark when it arrived.
    pub watermark: Timestamp,
    /// The record that set that watermark.
    pub watermark_position: Option<Position>,
}

impl LateRecord {
    pub(crate) fn behind(&self) -> Span {
        self.watermark - self.timestamp
    }

    /// The earlier of two that are equally late ranks higher, on whichever workers they were.
    fn rank(&self) -> impl Ord + use<> {
        (self.behind(), std::cmp::Reverse(self.position.as_ref().map(Position::line)))
    }
}

impl Report {
    /// This report, with the late, bad and otherwise lost records of the runs before the checkpoint
    /// added in. [`warnings`](Self::warnings) and the metrics go by these totals.
    pub fn with_earlier_runs(&self) -> Self {
        let mut total = self.clone();
        if let Some(earlier) = total.earlier.take() {
            let first_bad = earlier.first_bad.clone().or(total.first_bad.take());
            total.absorb(*earlier);
            total.first_bad = first_bad;
        }
        total
    }

    /// Adds the counts of another part of the job.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.records_in += other.records_in;
        self.records_out += other.records_out;
        self.add_losses(&other);
        self.delay = self.delay.max(other.delay);
        if let Some((least, greatest)) = other.times {
            self.saw_times(least, greatest);
        }
        let both = self.worst_late.take().into_iter().chain(other.worst_late);
        self.worst_late = both.max_by_key(LateRecord::rank);
        let both =
            [(self.first_bad_file, self.first_bad.take()), (other.first_bad_file, other.first_bad)];
        let found = both.into_iter().filter_map(|(file, bad)| Some((file, bad?)));
        if let Some((file, bad)) = found.min_by_key(|(file, bad)| (*file, bad.position.line())) {
            (self.first_bad_file, self.first_bad) = (file, Some(bad));
        }
        self.notes.extend(other.notes);
        self.earlier = self.earlier.take().or(other.earlier);
        self.elsewhere = self.elsewhere.take().or(other.elsewhere);
    }

    /// Takes note of the event times that an `event_time` has given, if it has given any.
    pub(crate) fn saw_times(&mut self, least: Timestamp, greatest: Timestamp) {
        if least <= greatest {
            let (was_least, was_greatest) = self.times.unwrap_or((least, greatest));
            self.times = Some((least.min(was_least), greatest.max(was_greatest)));
        }
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A one-line summary.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { records_in, records_out, late, elapsed, .. } = self;
        let seconds = elapsed.as_secs_f64();
        write!(
            f,
            "{} in, {records_out} out, {late} late, in {seconds:.3} s",
            counted(*records_in, "record")
        )?;
        if self.bytes_sent > 0 {
            write!(f, "; {} bytes sent", self.bytes_sent)?;
        }
        Ok(())
    }
}

impl Error {
    /// What the job had done and lost when it failed, if it had started.
    pub fn report(&self) -> Option<&Report> {
        self.attached_report()?.downcast_ref()
    }
}
