//! Every kind of window, as one list of open windows that is searched at each event.

use std::collections::BTreeSet;

use streamdsl::Either::{Left, Right};
use streamdsl::window::Timing;

use super::functions::{rank, rows};
use super::joins::Sided;
use super::{Events, Model, Now, Operator, flat_map, timed};
use crate::case::{Assigner, Basic, Evictor, Function, Geometry, Ranking, Trigger, Windowing};
use crate::functions::{distance, in_window, listed, own_gap, paired, ranked, reading};
use crate::record::{Name, Rec};

impl Model {
    pub(super) fn window(&mut self, input: Events, windowing: Windowing) -> Events {
        match windowing {
            Windowing::Plain(assigner, function) => {
                self.windows(input, Rules::plain(assigner), function)
            }
            Windowing::Triggered { assigner, lateness, trigger, function, takes_last } => self
                .windows(
                    input,
                    Rules { lateness, takes_last, ..Rules::new(assigner, trigger) },
                    function,
                ),
            Windowing::Evicted { assigner, count, evictor, function } => {
                let trigger = count
                    .map_or(Trigger::AtEnd, |records| Trigger::Count { records, purges: false });
                self.windows(input, Rules::new(assigner, trigger).evicting(evictor), function)
            }
            Windowing::Global { threshold, keep_last, function } => {
                let rules = Rules::new(Assigner::Global, Trigger::Delta { threshold });
                timed(self.windows(input, rules.evicting(Evictor::Last(keep_last)), function), 0)
            }
        }
    }

    pub(super) fn count_window(
        &mut self,
        input: Events,
        size: u64,
        every: Option<u64>,
        function: Basic,
    ) -> Events {
        let trigger = Trigger::Count { records: every.unwrap_or(size), purges: every.is_none() };
        let rules = Rules::new(Assigner::Global, trigger).evicting(Evictor::Count(size));
        timed(self.windows(input, rules, function), 0)
    }

    pub(super) fn top_n(&mut self, input: Events, ranking: Ranking) -> Events {
        let Ranking { geometry, lateness, places, least, .. } = ranking;
        let plain = Rules::plain(Assigner::Aligned(geometry));
        let with = |lateness| Rules { lateness, takes_last: true, is_plain: false, ..plain };
        let rows = self.windows(input, lateness.map_or(plain, with), Function::Totals);
        self.drive(rows, TopN { places, least, waiting: Vec::new() }, false)
    }

    pub(super) fn window_join(&mut self, both: Events<Sided>, geometry: Geometry) -> Events {
        // A record's side rides through the window in a field that a pair does not read.
        let marked = flat_map(both, |record| match record {
            Left(left) => [Rec { whole: 0, ..left }],
            Right(right) => [Rec { whole: 1, ..right }],
        });
        let pairs = |_: &Window, _, records: &[Rec]| {
            let side = |mark| records.iter().filter(move |record| record.whole == mark);
            side(0)
                .flat_map(|left| side(1).map(|right| paired(left, Some(right))))
                .collect()
        };
        let rules = Rules::plain(Assigner::Aligned(geometry));
        self.drive(marked, Windows { rules, function: pairs, open: Vec::new() }, false)
    }

    fn windows(&mut self, input: Events, rules: Rules, function: impl Into<Function>) -> Events {
        let function = function.into();
        let is_listing = matches!(function, Function::Listing);
        let function = |window: &Window, firing, records: &[Rec]| match function {
            Function::Listing => vec![listed(&window.key, window.bounds(), firing, records)],
            _ => rows(function, records, |result| in_window(&window.key, window.bounds(), result)),
        };
        let rows = self.drive(input, Windows { rules, function, open: Vec::new() }, is_listing);
        if rules.takes_last { held_back(rows, rules.lateness) } else { rows }
    }
}

/// Sets each watermark back by `lag`, except the one that ends the input.
fn held_back(mut events: Events, lag: i64) -> Events {
    events.retain_mut(|event| {
        if event.record.is_none() && event.time < i64::MAX {
            event.time = event.time.saturating_sub(lag);
        }
        event.record.is_some() || event.time > i64::MIN
    });
    events
}

#[derive(Clone, Copy)]
struct Rules {
    assigner: Assigner,
    trigger: Trigger,
    evictor: Option<Evictor>,
    lateness: i64,
    takes_last: bool,
    is_plain: bool,
}

impl Rules {
    fn new(assigner: Assigner, trigger: Trigger) -> Self {
        Self { assigner, trigger, evictor: None, lateness: 0, takes_last: false, is_plain: false }
    }

    fn plain(assigner: Assigner) -> Self {
        Self { is_plain: true, ..Self::new(assigner, Trigger::AtEnd) }
    }

    fn evicting(self, evictor: Evictor) -> Self {
        Self { evictor: Some(evictor), ..self }
    }

    /// The bounds of a record's windows, earliest first. They can reach beyond the ends of time.
    fn assign(&self, time: i64, record: &Rec) -> Vec<(i128, i128)> {
        const DAY: i128 = 86_400_000;
        let session = |gap| vec![(time.into(), time.saturating_add(gap).into())];
        let time = i128::from(time);
        match self.assigner {
            Assigner::Aligned(Geometry { size, slide, offset }) => {
                let [size, slide, offset] = [size, slide, offset].map(i128::from);
                let starts = (time - size + 1..=time).filter(|start| (start - offset) % slide == 0);
                starts.map(|start| (start, start + size)).collect()
            }
            Assigner::Session { gap } => session(gap),
            Assigner::SessionBy => session(own_gap(record)),
            Assigner::CalendarDay => {
                vec![(time.div_euclid(DAY) * DAY, (time.div_euclid(DAY) + 1) * DAY)]
            }
            Assigner::Global => vec![(i128::MIN, i128::MAX)],
        }
    }

    fn expiry(&self, window: &Window) -> i64 {
        window.last_time().saturating_add(self.lateness)
    }
}

#[derive(Default)]
struct TriggerState {
    count: u64,
    next_firing: Option<i64>,
    baseline: Option<Rec>,
    timers: BTreeSet<i64>,
}

struct Window {
    key: Name,
    start: i128,
    end: i128,
    records: Vec<(i64, Rec)>,
    state: TriggerState,
    /// The rows that wait for the window to be freed, if only its last firing goes on.
    last_rows: Vec<Rec>,
}

impl Window {
    fn bounds(&self) -> [i64; 2] {
        [self.start, self.end].map(|time| time.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// A window that is cut off by the end of time holds that time too.
    fn last_time(&self) -> i64 {
        let [_, end] = self.bounds();
        if end == i64::MAX { end } else { end - 1 }
    }

    fn emit(&self, rows: Vec<Rec>, now: &mut Now) {
        now.rows.extend(rows.into_iter().map(|row| (self.last_time(), row)));
    }

    /// Takes in a later session. The triggers' timers are set anew.
    fn absorb(&mut self, later: Self) {
        (self.start, self.end) = (self.start.min(later.start), self.end.max(later.end));
        self.records.extend(later.records);
        self.last_rows.extend(later.last_rows);
        let state = &mut self.state;
        state.count += later.state.count;
        state.next_firing = state.next_firing.into_iter().chain(later.state.next_firing).min();
        state.timers = state.next_firing.into_iter().collect();
    }

    /// Whether the trigger fires at this record.
    fn on_record(&mut self, trigger: Trigger, time: i64, record: &Rec, watermark: i64) -> bool {
        let (last_time, state) = (self.last_time(), &mut self.state);
        match trigger {
            Trigger::AtEnd | Trigger::Continuous { .. } if last_time <= watermark => return true,
            Trigger::AtEnd => _ = state.timers.insert(last_time),
            Trigger::Continuous { interval, .. } => {
                state.timers.insert(last_time);
                if state.next_firing.is_none() {
                    self.schedule(time - time % interval, interval);
                }
            }
            Trigger::Count { records, .. } => {
                state.count = if state.count + 1 >= records { 0 } else { state.count + 1 };
                return state.count == 0;
            }
            Trigger::Delta { threshold } => {
                let baseline = state.baseline.get_or_insert_with(|| record.clone());
                let has_moved = distance(baseline, record) > threshold;
                if has_moved || (reading(baseline).is_nan() && reading(record).is_finite()) {
                    *baseline = record.clone();
                }
                return has_moved;
            }
        }
        false
    }

    fn schedule(&mut self, after: i64, interval: i64) {
        let next = after.saturating_add(interval).min(self.last_time());
        self.state.next_firing = Some(next);
        self.state.timers.insert(next);
    }

    fn evict(&mut self, evictor: Evictor) {
        let records = &mut self.records;
        match evictor {
            Evictor::Count(n) | Evictor::CountAfter(n) => {
                records.drain(..records.len().saturating_sub(n as usize));
            }
            Evictor::Last(span) => {
                let newest = records.iter().map(|(time, _)| *time).max().unwrap_or(0);
                records.retain(|(time, _)| newest.abs_diff(*time) < span as u64);
            }
            Evictor::Within(threshold) => {
                let Some((_, last)) = records.last().cloned() else { return };
                let is_missing = |record| reading(record).is_nan() && reading(&last).is_finite();
                let is_far = |record| distance(record, &last) >= threshold || is_missing(record);
                *records = records
                    .iter()
                    .filter(|(_, record)| !is_far(record))
                    .cloned()
                    .collect();
            }
        }
    }
}

struct Windows<F> {
    rules: Rules,
    function: F,
    open: Vec<Window>,
}

impl<F: Fn(&Window, (Timing, i64), &[Rec]) -> Vec<Rec>> Windows<F> {
    /// The place in `open` of the window for these bounds, unless it has expired.
    fn find_or_open(&mut self, key: &Name, bounds: (i128, i128), watermark: i64) -> Option<usize> {
        let merges = matches!(self.rules.assigner, Assigner::Session { .. } | Assigner::SessionBy);
        let joins = |other: &Window| match merges {
            true => other.key == *key && other.start <= bounds.1 && bounds.0 <= other.end,
            false => other.key == *key && (other.start, other.end) == bounds,
        };
        let joined = || self.open.iter().filter(|other| joins(other));
        let mut window = Window {
            key: key.clone(),
            start: joined().map(|other| other.start).fold(bounds.0, i128::min),
            end: joined().map(|other| other.end).fold(bounds.1, i128::max),
            records: Vec::new(),
            state: TriggerState::default(),
            last_rows: Vec::new(),
        };
        if self.rules.expiry(&window) <= watermark {
            return None;
        }
        let is_it =
            |other: &Window| joins(other) && (other.start, other.end) == (window.start, window.end);
        if let Some(at) = self.open.iter().position(is_it) {
            return Some(at);
        }
        let mut sessions = Vec::from_iter(self.open.extract_if(.., |other| joins(other)));
        sessions.sort_by_key(|session| session.start);
        sessions.into_iter().for_each(|session| window.absorb(session));
        self.open.push(window);
        Some(self.open.len() - 1)
    }

    fn fire(&mut self, at: usize, timing: Timing, now: &mut Now) {
        let (Rules { trigger, evictor, takes_last, .. }, window) = (self.rules, &mut self.open[at]);
        if window.records.is_empty() {
            return;
        }
        let (after, before): (Vec<_>, Vec<_>) = evictor
            .into_iter()
            .partition(|evictor| matches!(evictor, Evictor::CountAfter(_)));
        before.into_iter().for_each(|evictor| window.evict(evictor));
        let records = Vec::from_iter(window.records.iter().map(|(_, record)| record.clone()));
        let rows = (self.function)(window, (timing, now.watermark), &records);
        if takes_last {
            window.last_rows = rows;
        } else {
            window.emit(rows, now);
        }
        after.into_iter().for_each(|evictor| window.evict(evictor));
        if trigger.purges() {
            window.records.clear();
        }
    }

    /// The time and the window of the next timer or expiry.
    fn next_due(&self, watermark: i64) -> Option<(i64, usize)> {
        let timers = self.open.iter().enumerate().map(|(at, window)| {
            let timers = window.state.timers.iter().copied();
            (timers.fold(self.rules.expiry(window), i64::min), at)
        });
        timers
            .filter(|&(time, _)| time <= watermark)
            .min_by_key(|&(time, at)| {
                let window = &self.open[at];
                // Plain windows that the end of time cuts off still fire in the order of their full ends.
                let end = if self.rules.is_plain { window.end } else { 0 };
                (time, end, &window.key, window.bounds())
            })
    }
}

impl<F: Fn(&Window, (Timing, i64), &[Rec]) -> Vec<Rec>> Operator for Windows<F> {
    fn record(&mut self, time: i64, record: Rec, now: &mut Now) {
        let mut is_taken = false;
        for bounds in self.rules.assign(time, &record) {
            let Some(at) = self.find_or_open(&record.key, bounds, now.watermark) else { continue };
            is_taken = true;
            let window = &mut self.open[at];
            window.records.push((time, record.clone()));
            if window.on_record(self.rules.trigger, time, &record, now.watermark) {
                let has_ended = window.last_time() <= now.watermark;
                self.fire(at, if has_ended { Timing::Late } else { Timing::Early }, now);
            }
        }
        if !is_taken && time.saturating_add(self.rules.lateness) <= now.watermark {
            now.late.push(record);
        }
    }

    fn advance(&mut self, now: &mut Now) {
        while let Some((time, at)) = self.next_due(now.watermark) {
            let window = &mut self.open[at];
            let is_early = time < window.last_time();
            // At the end of the input, a window that has no end does not catch up on early firings.
            let is_skipped =
                is_early && window.last_time() == i64::MAX && now.watermark == i64::MAX;
            if window.state.timers.remove(&time) && !is_skipped {
                if is_early && let Trigger::Continuous { interval, .. } = self.rules.trigger {
                    window.schedule(time, interval);
                }
                self.fire(at, if is_early { Timing::Early } else { Timing::OnTime }, now);
            }
            if time == self.rules.expiry(&self.open[at]) {
                let mut window = self.open.remove(at);
                let rows = std::mem::take(&mut window.last_rows);
                window.emit(rows, now);
            }
        }
    }
}

struct TopN {
    places: usize,
    least: bool,
    waiting: Vec<(i64, Rec)>,
}

impl Operator for TopN {
    fn record(&mut self, time: i64, row: Rec, now: &mut Now) {
        if time <= now.watermark { now.late.push(row) } else { self.waiting.push((time, row)) }
    }

    fn advance(&mut self, now: &mut Now) {
        let mut due = Vec::from_iter(self.waiting.extract_if(.., |row| row.0 <= now.watermark));
        due.sort_by(|(a_time, a), (b_time, b)| {
            a_time
                .cmp(b_time)
                .then(rank(a.real, b.real, self.least))
                .then(a.trace.cmp(&b.trace))
        });
        for window in due.chunk_by(|a, b| a.0 == b.0) {
            let best = (1..).zip(window).take(self.places);
            now.rows
                .extend(best.map(|(rank, (time, row))| (*time, ranked((rank, row.clone())))));
        }
    }
}
