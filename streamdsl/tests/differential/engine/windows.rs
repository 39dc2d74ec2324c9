//! Each pairing of an assigner, rules and a function is a type of its own, hence the macros.

use std::cmp::Reverse;

use streamdsl::Output;
use streamdsl::aggregate::Aggregator;
use streamdsl::builder::Stream;
use streamdsl::prelude::*;
use streamdsl::time::{Repeated, Timed};
use streamdsl::window::{Firing, GlobalWindow, Sliding};

use super::{Builder, Keyed, Records, ms, timed};
use crate::case::{Assigner, Basic, Evictor, Function, Geometry, Ranking, Trigger, Windowing};
use crate::functions::*;
use crate::record::{Name, Rec};

trait Bounds {
    fn millis(&self) -> [i64; 2];
}

impl Bounds for TimeWindow {
    fn millis(&self) -> [i64; 2] {
        [self.start(), self.end()].map(Timestamp::as_millis)
    }
}

impl Bounds for GlobalWindow {
    fn millis(&self) -> [i64; 2] {
        [i64::MIN, i64::MAX]
    }
}

fn row(key: &Name, window: TimeWindow, result: impl std::fmt::Debug) -> Rec {
    in_window(key, window.millis(), result)
}

fn list<W: Bounds + Copy>(key: &Name, at: Firing<W>, records: &[Rec], out: &mut Output<'_, Rec>) {
    out.collect(listed(key, at.millis(), (at.timing(), at.watermark().as_millis()), records));
}

pub fn slides(Geometry { size, slide, offset }: Geometry) -> Sliding {
    sliding(ms(size), ms(slide)).offset(ms(offset))
}

macro_rules! basic {
    ($builder:ident, $windows:expr, $function:expr) => {
        match Function::from($function) {
            Function::Listing => $builder.main($windows.process(list).with_late()),
            _ => $windows.max_by_last(|record| record.real).map(Rec::renewed).boxed(),
        }
    };
}

macro_rules! any_function {
    ($builder:ident, $windows:expr, $function:expr) => {
        match $function {
            Function::Totals => $windows.aggregate_apply(Aggregator::<Totals>::new(), row).boxed(),
            Function::Extremes => {
                $windows.aggregate_apply(Aggregator::<Extremes>::new(), row).boxed()
            }
            Function::Ends => $windows.aggregate_apply(Aggregator::<Ends>::new(), row).boxed(),
            Function::Podium => $windows.flat_aggregate(Aggregator::<Podium>::new(), row).boxed(),
            Function::Sum => $windows.sum(|record| &mut record.amount).map(Rec::renewed).boxed(),
            Function::Min => $windows.min(|record| &mut record.real).map(Rec::renewed).boxed(),
            Function::Listing => $builder.main($windows.process(list).with_late()),
            Function::MaxByLast => unreachable!("it is tried with rules"),
        }
    };
}

/// Binds `$windows` to sliding or session windows. With rules, sliding ones stand for tumbling too.
macro_rules! in_windows {
    ($keyed:ident, $assigner:ident, |$windows:ident| $body:expr) => {
        match $assigner {
            Assigner::Aligned(geometry) => {
                let $windows = $keyed.window(slides(geometry));
                $body
            }
            Assigner::Session { gap } => {
                let $windows = $keyed.window(session(ms(gap)));
                $body
            }
            other => unreachable!("{other:?} is not tried here"),
        }
    };
}

macro_rules! evicted {
    ($builder:ident, $windows:expr, $evictor:ident, $function:ident) => {
        match $evictor {
            Evictor::Count(n) => basic!($builder, $windows.evictor(keep_count(n)), $function),
            Evictor::CountAfter(n) => {
                basic!($builder, $windows.evictor(keep_count(n).after()), $function)
            }
            Evictor::Last(span) => {
                basic!($builder, $windows.evictor(keep_last(ms(span))), $function)
            }
            Evictor::Within(threshold) => {
                basic!($builder, $windows.evictor(keep_within(threshold, distance)), $function)
            }
        }
    };
}

impl<'a> Builder<'a> {
    pub(super) fn window(&mut self, keyed: Keyed<'a>, windowing: Windowing) -> Records<'a> {
        match windowing {
            Windowing::Plain(assigner, function) => self.plain(keyed, assigner, function),
            Windowing::Triggered { assigner, lateness, trigger, function, takes_last } => {
                let rows = self.triggered(keyed, assigner, ms(lateness), trigger, function);
                if takes_last { rows.last_firing().boxed() } else { rows.every_firing() }
            }
            Windowing::Evicted { assigner, count: records, evictor, function } => {
                in_windows!(keyed, assigner, |windows| match records {
                    Some(n) =>
                        evicted!(self, windows.trigger(count(n)), evictor, function).every_firing(),
                    None => evicted!(self, windows, evictor, function),
                })
            }
            Windowing::Global { threshold, keep_last: span, function } => {
                let windows = keyed.window(global()).trigger(delta(threshold, distance));
                timed(basic!(self, windows.evictor(keep_last(ms(span))), function), 0)
            }
        }
    }

    fn plain(&mut self, keyed: Keyed<'a>, assigner: Assigner, function: Function) -> Records<'a> {
        match assigner {
            Assigner::Aligned(Geometry { size, slide, offset }) if size == slide => {
                any_function!(self, keyed.window(tumbling(ms(size)).offset(ms(offset))), function)
            }
            Assigner::SessionBy => {
                basic!(self, keyed.window(session_by(|r: &Rec| ms(own_gap(r)))), function)
            }
            Assigner::CalendarDay => basic!(self, keyed.window(calendar_day("+00:00")), function),
            _ => in_windows!(keyed, assigner, |windows| any_function!(self, windows, function)),
        }
    }

    fn triggered(
        &mut self,
        keyed: Keyed<'a>,
        assigner: Assigner,
        lateness: Span,
        trigger: Trigger,
        function: Basic,
    ) -> Stream<'a, Rec, Repeated<Timed>> {
        if let (Assigner::Aligned(geometry), Trigger::Delta { threshold }) = (assigner, trigger) {
            let windows = keyed.window(slides(geometry)).allowed_lateness(lateness);
            return basic!(self, windows.trigger(delta(threshold, distance)), function);
        }
        in_windows!(keyed, assigner, |windows| {
            let windows = windows.allowed_lateness(lateness);
            match trigger {
                Trigger::AtEnd => basic!(self, windows, function),
                Trigger::Count { records, purges: false } => {
                    basic!(self, windows.trigger(count(records)), function)
                }
                Trigger::Count { records, purges: true } => {
                    basic!(self, windows.trigger(purging(count(records))), function)
                }
                Trigger::Continuous { interval, purges: false } => {
                    basic!(self, windows.trigger(continuous(ms(interval))), function)
                }
                Trigger::Continuous { interval, purges: true } => {
                    basic!(self, windows.trigger(purging(continuous(ms(interval)))), function)
                }
                Trigger::Delta { .. } => unreachable!("a delta trigger cannot merge"),
            }
        })
    }

    /// The rows of a count window have no time, so they are given one.
    pub(super) fn count_window(
        &mut self,
        keyed: Keyed<'a>,
        size: u64,
        every: Option<u64>,
        function: Basic,
    ) -> Records<'a> {
        match every {
            Some(every) => {
                timed(basic!(self, keyed.sliding_count_window(size, every), function), 0)
            }
            None => timed(basic!(self, keyed.count_window(size), function), 0),
        }
    }
}

pub fn top_n(keyed: Keyed<'_>, ranking: Ranking) -> Records<'_> {
    let Ranking { geometry, lateness, places, least, is_fused } = ranking;
    macro_rules! best {
        ($rows:expr) => {
            match least {
                true => $rows.top_n(places, |row| Reverse(row.real)).map(ranked).boxed(),
                false => $rows.top_n(places, |row| row.real).map(ranked).boxed(),
            }
        };
    }
    macro_rules! best_totals {
        ($windows:expr) => {{
            let rows = $windows.aggregate_apply(Aggregator::<Totals>::new(), row);
            if is_fused { best!(rows) } else { best!(rows.boxed()) }
        }};
    }
    let windows = keyed.window(slides(geometry));
    match lateness {
        Some(lateness) => best_totals!(windows.allowed_lateness(ms(lateness))),
        None => best_totals!(windows),
    }
}
