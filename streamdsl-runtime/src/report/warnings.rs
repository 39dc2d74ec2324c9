//! A report's losses in words, and the losses for which a job fails.

use std::ops::Range;

use super::{LateRecord, Report, counted};
use crate::base::{Error, ErrorKind, Position, Unit, escaped};
use crate::time::{Span, Timestamp};

/// The years from 1995 to 2100, in seconds.
const USUAL_SECONDS: Range<i64> = 800_000_000..4_100_000_000;

impl Report {
    /// One sentence for each kind of record that reached no result, in this run or one before its
    /// checkpoint, and one if timestamps seem to be in the wrong unit.
    pub fn warnings(&self) -> Vec<String> {
        let total = self.with_earlier_runs();
        let mut warnings =
            Vec::from_iter(total.notes.iter().map(|note| escaped(note).into_owned()));
        warnings.extend(total.times.and_then(wrong_unit));
        if let Some(first) = &total.first_bad {
            let count = counted(total.bad_records, "record");
            warnings.push(format!("{count} could not be decoded. The first was {first}"));
        }
        warnings.extend(total.lateness());
        let plain = [
            (
                total.partly_late,
                "record",
                "{} came too late for some of their windows or for part of their frame, so results may lack records; a longer `max_delay` would keep them",
            ),
            (total.null_values, "record", "skipped {} whose value was null"),
            (total.misses, "record", "{} found nothing in a lookup's table"),
            (
                total.incomplete_updates,
                "update",
                "skipped {} that lacked a value, and whose row was not there to take it from",
            ),
            (
                total.ignored_retractions,
                "retraction",
                "ignored {} of rows that had expired or were never added, so results may be wrong",
            ),
            (
                total.late_changes,
                "change",
                "{} of a broadcast state came behind the watermark, and took effect late",
            ),
            (total.too_early, "record", "set aside {} from too far in the future"),
            (total.between_windows, "record", "{} fell between windows"),
            (total.unfired, "record", "{} waited in windows that ended unfired"),
            (total.unfired_timers, "timer", "the job's end dropped {} before they were due"),
            (
                total.held_matches,
                "held-back result",
                "the job's end dropped {} of a pattern, behind a partial match that had not ended",
            ),
            (
                total.abandoned_windows,
                "open window",
                "the stop dropped {}, which checkpoints would have kept",
            ),
            (
                total.guessed_times,
                "time",
                "guessed the earlier of two instants for {} that the zone's clocks show twice",
            ),
        ];
        for (count, noun, sentence) in plain.into_iter().filter(|(count, ..)| *count > 0) {
            warnings.push(sentence.replace("{}", &counted(count, noun)));
        }
        warnings
    }

    /// The warning for late records that were dropped. Those that were routed aside are not lost, and get
    /// none.
    fn lateness(&self) -> Option<String> {
        let worst = self.worst_late.as_ref().filter(|_| self.late_dropped > 0)?;
        let from = |position: &Option<Position>| {
            position
                .as_ref()
                .map(|position| format!(" ({position})"))
                .unwrap_or_default()
        };
        let delay = rounded_up(worst.behind() + Span::from_millis(1));
        Some(format!(
            "{} came too late to count. The furthest behind, {}{}, came when the \
             watermark had been moved to {}{}. {}",
            counted(self.late_dropped, "record"),
            worst.timestamp,
            from(&worst.position),
            worst.watermark,
            from(&worst.watermark_position),
            other_cause(worst).unwrap_or(format!("At most {delay} more delay would keep them all")),
        ))
    }

    /// The error with which a job that has read all of its input must still fail, if any: a source has
    /// skipped all of its records, or late records were dropped though `drops_late` is false.
    pub(crate) fn failure_at_end(&self, drops_late: bool) -> Option<Error> {
        let mut total = self.with_earlier_runs();
        if let Some(elsewhere) = total.elsewhere.take() {
            total.absorb(*elsewhere);
        }
        if total.yields.values().any(|its| its.has_skipped && !its.has_given) {
            let first = total.first_bad.map(|first| format!(". The first was {first}"));
            let why = format!(
                "a source has skipped all of its records as bad, so its format or its record type \
                 must be wrong{}",
                first.unwrap_or_default()
            );
            return Some(Error::new(ErrorKind::Record, why));
        }
        let worst = total.worst_late.filter(|_| total.late_dropped > 0 && !drops_late)?;
        let delay = if worst.behind() < WRONG_DATE {
            let delay = rounded_up(total.delay + worst.behind() + Span::from_millis(1));
            format!("`max_delay({delay})`, or ")
        } else {
            String::new()
        };
        let why = format!(
            "the results lack {} that came too late, the furthest behind being from {}. {}To keep \
             them all, give `event_time` the watermark {delay}`end_of_input()` if the \
             input is in no order. `with_late()` routes late records aside, and `--drop-late` \
             (`Job::drop_late`) accepts their loss",
            counted(total.late_dropped, "record"),
            worst.timestamp,
            other_cause(&worst).map(|cause| cause + ". ").unwrap_or_default(),
        );
        Some(Error::new(ErrorKind::Late, why).at(worst.position))
    }
}

/// A record that is this far behind the watermark is not merely out of order: some date is wrong.
const WRONG_DATE: Span = Span::from_days(3 * 365);

/// Rounds `span` up to whole days, hours, minutes or seconds, to suggest as a delay.
fn rounded_up(span: Span) -> Span {
    let units = [Span::from_days(1), Span::from_hours(1), Span::from_mins(1), Span::from_secs(1)];
    let unit = units.into_iter().find(|&unit| span >= unit * 10);
    unit.map_or(span, |unit| unit * ((span.as_millis() - 1) / unit.as_millis() + 1))
}

/// Advice for a late record that a longer delay is unlikely to help: a date is wrong, or files were read
/// out of order.
fn other_cause(late: &LateRecord) -> Option<String> {
    let mover = late.watermark_position.as_ref();
    let files = late
        .position
        .as_ref()
        .zip(mover)
        .filter(|(own, mover)| own.unit == Unit::Line && own.input != mover.input);
    if late.behind() >= WRONG_DATE {
        let mover = mover.map_or("an earlier record".into(), Position::to_string);
        return Some(format!(
            "That is years before the time of {mover}, so one of the two likely has a wrong date: \
             `filter` it out before `event_time`, or set future dates aside with `max_skew`"
        ));
    }
    let (own, mover) = files?;
    Some(format!(
        "{} was read after {}, but has earlier times. A glob's files are read in the order of their \
         names: name them so that they sort by time, or add `.oldest_first()`. Files that overlap in time \
         need `.watermark_per_file()`, and a `max_delay` that covers any which arrive late",
        escaped(&own.input),
        escaped(&mover.input),
    ))
}

/// A warning if the least or the greatest event time seems to be in the wrong unit. Such a time is too
/// early or too late by a factor of a thousand or more, or is near 1970 while others are of our own day.
fn wrong_unit((least, greatest): (Timestamp, Timestamp)) -> Option<String> {
    let is_usual =
        |time: Timestamp, per_second: i64| USUAL_SECONDS.contains(&(time.as_millis() / per_second));
    let is_near_epoch = |time: Timestamp| time.as_millis().unsigned_abs() < 800_000_000;
    [(greatest, "has reached"), (least, "goes back to")]
        .into_iter()
        .find_map(|(time, verb)| {
            let mistake = if is_usual(time, 1) {
                "seconds read as milliseconds: if the source has `.epoch(..)`, make it `Epoch::Seconds`; \
                 if a closure makes the time, try `Timestamp::from_secs`"
            } else if is_usual(time, 1_000_000) {
                "milliseconds read as seconds, or microseconds as milliseconds: try the smaller unit"
            } else if is_usual(time, 1_000_000_000) {
                "microseconds read as seconds, or nanoseconds as milliseconds: try the smaller unit"
            } else if is_near_epoch(time) && is_usual(greatest, 1000) {
                "a missing time, or one in another unit than the rest"
            } else {
                return None;
            };
            Some(format!("event time {verb} {time}, which looks like {mistake}"))
        })
}
