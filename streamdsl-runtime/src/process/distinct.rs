//! The operator behind `distinct_by`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::checkpoint::Encoder;
use crate::data::{Data, Key};
use crate::flow::{Flow, Held};
use crate::operator::{Description, Emit, Keyed, Now, Operator};
use crate::state::{KeyHasher, KeyHint, KeyedState, Lookups, Timers};
use crate::time::{Grid, Span, TimeDomain, Timestamp};

/// Drops a record that is less than `limit` before or after one of its key that has passed.
pub(crate) struct Distinct {
    pub(crate) limit: Span,
}

pub struct DistinctState<K> {
    keys: KeyedState<K, PassedTimes>,
    /// One for each remembered time, at which it is forgotten.
    timers: Timers<K>,
    hasher: KeyHasher,
}

/// The timestamps of a key's passed records. Most keys have one, and so allocate nothing.
struct PassedTimes {
    newest: Timestamp,
    earlier: BTreeSet<Timestamp>,
}

impl PassedTimes {
    fn has_any_within(&self, reach: Span, of: Timestamp) -> bool {
        let near = of - reach..=of + reach;
        near.contains(&self.newest) || self.earlier.range(near).next().is_some()
    }
}

/// What a checkpoint has for each passed record.
#[derive(Serialize, Deserialize)]
pub enum Saved {
    Passed(Timestamp),
    /// The last time of its duplicates, which is what the first release kept.
    Until(Timestamp),
}

impl Distinct {
    /// The furthest that a duplicate can be from its original.
    fn reach(&self) -> Span {
        self.limit - Span::from_millis(1)
    }

    fn remember<K: Key>(
        &self,
        state: &mut DistinctState<K>,
        hash: KeyHint,
        key: &K,
        time: Timestamp,
    ) {
        let alone = || PassedTimes { newest: time, earlier: BTreeSet::new() };
        let passed = state.keys.get_or_insert(hash, key, alone).2;
        if time != passed.newest {
            passed.earlier.insert(time.min(passed.newest));
            passed.newest = time.max(passed.newest);
        }
        state.timers.set(TimeDomain::Event, time + self.reach(), key.clone());
    }
}

impl<K: Key, T: Data> Operator<K, T> for Distinct {
    type Out = T;
    type Side = T;
    type State = DistinctState<K>;
    type Saved = Saved;

    const KEEPS_RECORDS: bool = true;

    fn describe(&self) -> Description {
        Description {
            parameters: String::new(),
            function: format!("within {}", self.limit),
            strategy: "the times of each key's passed records".into(),
            layout: "the times of passed records",
        }
    }

    fn state(&self) -> Self::State {
        let (keys, timers, hasher) = Default::default();
        DistinctState { keys, timers, hasher }
    }

    fn held(&self, state: &Self::State) -> Held {
        Held { keys: Some(state.keys.len()), windows: None, next_firing: state.timers.next_event() }
    }

    fn save(&self, state: &Self::State, out: &mut Encoder) -> Flow {
        state.keys.iter().try_for_each(|(key, passed)| {
            let mut times = passed.earlier.iter().chain([&passed.newest]);
            times.try_for_each(|&time| out.entry(key, &Saved::Passed(time)))
        })
    }

    fn restore(
        &self,
        state: &mut Self::State,
        (hash, key): (KeyHint, K),
        saved: Saved,
        _: Timestamp,
    ) {
        let time = match saved {
            Saved::Passed(time) => time,
            Saved::Until(until) => until - self.reach(),
        };
        self.remember(state, hash, &key, time);
    }

    fn grid(&self) -> Grid {
        Grid::EXACT
    }

    #[inline(always)]
    fn lookups<'s>(&self, state: &'s Self::State) -> Option<Lookups<'s>> {
        Some(state.keys.lookups())
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, T>,
        now: Now,
        out: &mut impl Emit<K, T, T>,
    ) -> Flow {
        let passed = state.keys.find(hash, key).map(|slot| &state.keys.entry(slot).value);
        if passed.is_some_and(|passed| passed.has_any_within(self.reach(), time)) {
            return Ok(());
        }
        // Its original, if it has one, may have been forgotten.
        if time <= now.watermark {
            return out.late(time, value.into_owned());
        }
        self.remember(state, hash, key, time);
        out.emit(time, value.into_owned())
    }

    fn watermark<E: Emit<K, T, T>>(&self, state: &mut Self::State, now: Now, _: &mut E) -> Flow {
        while let Some((due, key)) = state.timers.pop_due(TimeDomain::Event, now.watermark) {
            let slot = state.keys.find(state.hasher.hash(&key), &key);
            let slot = slot.expect("a key outlives its timers");
            let passed = state.keys.at(slot).1;
            if passed.newest + self.reach() <= due {
                state.keys.remove(slot);
            } else {
                passed.earlier.pop_first();
            }
        }
        Ok(())
    }
}
