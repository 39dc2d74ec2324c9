//! The part of a report that counts records which reached no result, and how it is saved.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{LateRecord, Report};
use crate::base::{BadRecord, Position, Unit};
use crate::time::{Span, Timestamp};

/// One of a report's counts of losses. Each is added up, saved and served as a metric through
/// [`COUNTERS`].
pub(crate) struct Counter {
    /// The counter's name in checkpoints. Its metric has the same name, followed by `_total`.
    pub(crate) name: &'static str,
    #[cfg_attr(not(feature = "metrics"), expect(dead_code))]
    pub(crate) help: &'static str,
    pub(crate) get: fn(&Report) -> u64,
    field: fn(&mut Report) -> &mut u64,
}

macro_rules! counters {
    ($($field:ident as $name:literal: $help:literal,)*) => {
        &[$(Counter {
            name: $name,
            help: $help,
            get: |report| report.$field,
            field: |report| &mut report.$field,
        }),*]
    };
}

pub(crate) const COUNTERS: &[Counter] = counters![
    late as "late_records": "Records that came too late to count.",
    late_dropped as "late_dropped_records": "Late records that nothing routed on.",
    partly_late as "partly_late_records": "Records that missed some of their windows.",
    bad_records as "bad_records": "Records that could not be decoded.",
    between_windows as "between_windows_records": "Records that fell between windows.",
    unfired as "unfired_records": "Records in windows that ended unfired.",
    unfired_timers as "unfired_timers": "Timers that were dropped at the job's end.",
    held_matches as "held_matches": "Matches that were still held back at the job's end.",
    abandoned_windows as "abandoned_windows": "Windows that a stop dropped.",
    misses as "lookup_misses": "Records that found nothing in a lookup's table.",
    ignored_retractions as "ignored_retractions": "Retractions that found nothing to take back.",
    incomplete_updates as "incomplete_updates": "Updates that were skipped as they lacked a value.",
    late_changes as "late_broadcast_changes": "Changes of a broadcast state that took effect late.",
    too_early as "too_early_records": "Records from too far in the future.",
    failed_calls as "failed_calls": "Records that were set aside as their calls had failed.",
    null_values as "null_values": "Messages that were skipped as their value was null.",
    guessed_times as "guessed_times": "Times that their zone's clocks show twice.",
];

/// Whether a source has given any record, and whether it has skipped a bad one. A source that has skipped
/// all of its records fails the job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceYield {
    pub(crate) has_given: bool,
    pub(crate) has_skipped: bool,
}

impl Report {
    pub(super) fn add_losses(&mut self, other: &Self) {
        for counter in COUNTERS {
            *(counter.field)(self) += (counter.get)(other);
        }
        for (&source, other) in &other.yields {
            let own = self.yields.entry(source).or_default();
            own.has_given |= other.has_given;
            own.has_skipped |= other.has_skipped;
        }
    }
}

/// The running totals of one stage on one worker, as far as they have been entered in the ledger.
#[derive(Default)]
pub(crate) struct ReportedLosses([u64; COUNTERS.len()]);

impl ReportedLosses {
    /// Takes the stage's running totals, and gives what they have gained since the last call, if anything.
    pub(crate) fn take_increase(&mut self, mut totals: Report) -> Option<Report> {
        let mut is_new = !totals.yields.is_empty();
        for (counter, reported) in COUNTERS.iter().zip(&mut self.0) {
            let total = (counter.field)(&mut totals);
            *total -= std::mem::replace(reported, *total);
            is_new |= *total > 0;
        }
        is_new.then_some(totals)
    }
}

/// A job's losses over all its runs, as a checkpoint has them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SavedLosses {
    counts: BTreeMap<String, u64>,
    /// The worst late record's timestamp and position, and then the watermark and the position of the record
    /// that set it.
    worst_late: Option<[(Timestamp, Option<SavedPosition>); 2]>,
    first_bad: Option<BadRecord>,
    yields: BTreeMap<usize, SourceYield>,
    delay: Span,
}

/// A [`Position`] as it is stored: the input's name, the unit and the number.
type SavedPosition = (String, Unit, u64);

impl From<&Report> for SavedLosses {
    fn from(report: &Report) -> Self {
        let total = report.with_earlier_runs();
        let counts = COUNTERS
            .iter()
            .map(|counter| (counter.name.into(), (counter.get)(&total)))
            .filter(|(_, count)| *count > 0);
        let save = |position: Option<Position>| {
            position.map(|position| (position.input().into(), position.unit, position.number))
        };
        Self {
            counts: counts.collect(),
            worst_late: total.worst_late.map(|late| {
                [
                    (late.timestamp, save(late.position)),
                    (late.watermark, save(late.watermark_position)),
                ]
            }),
            first_bad: total.first_bad,
            yields: total.yields,
            delay: total.delay,
        }
    }
}

impl From<SavedLosses> for Report {
    fn from(SavedLosses { counts, worst_late, first_bad, yields, delay }: SavedLosses) -> Self {
        let restore = |position: Option<SavedPosition>| {
            position.map(|(input, unit, number)| Position::new(&input.into(), unit, number))
        };
        let worst_late =
            worst_late.map(|[(timestamp, position), (watermark, watermark_position)]| LateRecord {
                timestamp,
                position: restore(position),
                watermark,
                watermark_position: restore(watermark_position),
            });
        let mut report = Self { worst_late, first_bad, yields, delay, ..Self::default() };
        for counter in COUNTERS {
            *(counter.field)(&mut report) = counts.get(counter.name).copied().unwrap_or(0);
        }
        report
    }
}
