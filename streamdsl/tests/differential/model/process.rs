//! Operators with a state for each key, and no windows.

use std::collections::{BTreeMap, BTreeSet};

use super::{Now, Operator};
use crate::functions::{Call, Command, distance, on_record, on_timer, reading};
use crate::record::{Name, Rec};

#[derive(Default)]
pub struct InTimeOrder(Vec<(i64, Rec)>);

impl Operator for InTimeOrder {
    fn record(&mut self, time: i64, record: Rec, now: &mut Now) {
        if time <= now.watermark { now.late.push(record) } else { self.0.push((time, record)) }
    }

    fn advance(&mut self, now: &mut Now) {
        self.0.sort_by_key(|(time, record)| (*time, record.key()));
        now.rows
            .extend(self.0.extract_if(.., |(time, _)| *time <= now.watermark));
    }
}

pub struct Distinct {
    limit: i64,
    passed: Vec<(Name, i64)>,
}

impl Distinct {
    pub fn new(limit: i64) -> Self {
        Self { limit, passed: Vec::new() }
    }
}

impl Operator for Distinct {
    fn record(&mut self, time: i64, record: Rec, now: &mut Now) {
        let is_near = |other: i64| other.abs_diff(time) < self.limit as u64;
        if self
            .passed
            .iter()
            .any(|(key, other)| *key == record.key && is_near(*other))
        {
            return;
        }
        if time <= now.watermark {
            return now.late.push(record);
        }
        self.passed.push((record.key(), time));
        now.rows.push((time, record));
    }

    fn advance(&mut self, now: &mut Now) {
        self.passed
            .retain(|(_, time)| time.saturating_add(self.limit - 1) > now.watermark);
    }
}

/// Each key's state, under a time to live or none.
struct States<S> {
    time_to_live: Option<i64>,
    /// With its expiry. A life that has begun before there was any time has none yet.
    live: BTreeMap<Name, (S, Option<i64>)>,
    /// By key and expiry, the states that a record has outlived. Their own timers still find them.
    outlived: BTreeMap<(Name, i64), Option<S>>,
}

impl<S> States<S> {
    fn new(time_to_live: Option<i64>) -> Self {
        Self { time_to_live, live: BTreeMap::new(), outlived: BTreeMap::new() }
    }

    fn for_record<R>(&mut self, key: &Name, time: i64, f: impl FnOnce(&mut Option<S>) -> R) -> R {
        if let Some(&(_, Some(expiry))) = self.live.get(key)
            && expiry < time
        {
            let state = self.live.remove(key).map(|(state, _)| state);
            self.outlived.insert((key.clone(), expiry), state);
        }
        let span = self.time_to_live.filter(|_| time > i64::MIN + 1);
        self.lend(key, span.map(|span| time.saturating_add(span)), f)
    }

    fn for_timer<R>(&mut self, key: &Name, time: i64, f: impl FnOnce(&mut Option<S>) -> R) -> R {
        // A timer at the very time of expiry still finds the state.
        self.expire(|other, expiry| (expiry, other) < (time, key));
        let lives_then = |(other, expiry): &(Name, i64)| other == key && time <= *expiry;
        match self.outlived.iter_mut().find(|(life, _)| lives_then(life)) {
            Some((_, state)) => f(state),
            None => self.lend(key, None, f),
        }
    }

    fn lend<R>(
        &mut self,
        key: &Name,
        until: Option<i64>,
        f: impl FnOnce(&mut Option<S>) -> R,
    ) -> R {
        let (mut state, expiry) = self.live.remove(key).unzip();
        let result = f(&mut state);
        if let Some(state) = state {
            self.live.insert(key.clone(), (state, expiry.flatten().max(until)));
        }
        result
    }

    fn begin_lives(&mut self, watermark: i64) {
        let from_now = self.time_to_live.map(|span| watermark.saturating_add(span + 1));
        self.live
            .values_mut()
            .for_each(|(_, expiry)| *expiry = expiry.or(from_now));
    }

    fn expire(&mut self, is_over: impl Fn(&Name, i64) -> bool) {
        self.live
            .retain(|key, (_, expiry)| !expiry.is_some_and(|expiry| is_over(key, expiry)));
        self.outlived.retain(|(key, expiry), _| !is_over(key, *expiry));
    }
}

pub struct Deadband {
    threshold: f64,
    passed: States<Rec>,
}

impl Deadband {
    pub fn new(threshold: f64, time_to_live: Option<i64>) -> Self {
        Self { threshold, passed: States::new(time_to_live) }
    }
}

impl Operator for Deadband {
    fn record(&mut self, time: i64, record: Rec, now: &mut Now) {
        self.passed.for_record(&record.key(), time, |passed| {
            let passes = passed.as_ref().is_none_or(|last| {
                distance(last, &record) > self.threshold
                    || (reading(last).is_nan() && reading(&record).is_finite())
            });
            if passes {
                now.rows.push((time, passed.insert(record).clone()));
            }
        });
    }

    fn advance(&mut self, now: &mut Now) {
        self.passed.begin_lives(now.watermark);
        self.passed.expire(|_, expiry| expiry <= now.watermark);
    }
}

/// The process function.
pub struct Timers {
    counts: States<u32>,
    timers: BTreeSet<(i64, Name)>,
}

impl Timers {
    pub fn new(time_to_live: Option<i64>) -> Self {
        Self { counts: States::new(time_to_live), timers: BTreeSet::new() }
    }

    fn obey(&mut self, call: Call<'_>, commands: Vec<Command>, now: &mut Now) {
        for command in commands {
            match command {
                Command::Emit(row) => now.rows.push((call.time, row)),
                Command::SetTimer(time) => _ = self.timers.insert((time, call.key.clone())),
                Command::DeleteTimer(time) => _ = self.timers.remove(&(time, call.key.clone())),
            }
        }
    }
}

impl Operator for Timers {
    fn record(&mut self, time: i64, record: Rec, now: &mut Now) {
        let call = Call { key: &record.key, time, watermark: now.watermark };
        let commands = self
            .counts
            .for_record(call.key, time, |n| on_record(call, &record, n));
        self.obey(call, commands, now);
    }

    fn advance(&mut self, now: &mut Now) {
        self.counts.begin_lives(now.watermark);
        while self.timers.first().is_some_and(|(time, _)| *time <= now.watermark) {
            let (time, key) = self.timers.pop_first().expect("it was just seen");

            let call = Call { key: &key, time, watermark: now.watermark };
            let commands = self.counts.for_timer(&key, time, |count| on_timer(call, count));
            self.obey(call, commands, now);
        }
        self.counts.expire(|_, expiry| expiry <= now.watermark);
    }
}
