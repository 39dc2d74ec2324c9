//! The interval join, which pairs the records of a key whose timestamps are near each other.
//!
//! Records wait for their partners in one of two containers. A key's [`Sides`] are ordered maps, which
//! serve any input. An inner join first puts records in a [`Log`] for each side, which is several times as
//! fast. It moves a key to `Sides` of its own if the key's chain gets slow to search, or keeps the log from
//! dropping expired records. An outer join uses no log, since it must emit unmatched records in the order
//! of their times.
//!
//! [`Interval`] says which times are near enough, and [`Pairing`] makes the rows.

mod log;
mod pairing;
mod range;
mod ring;
mod sides;

use log::{KeyChain, Log};
pub(crate) use pairing::{FullOuter, Inner, LeftOuter, Pairing, RightOuter};
pub(crate) use range::Interval;
use serde::{Deserialize, Serialize};
use sides::{KeptRight, Left, Sides, next_expiry};

use super::Either;
use super::waiting::{LongSide, SavedSide, Side};
use crate::base::{Data, Key, Result};
use crate::checkpoint::Due;
use crate::dataflow::Held;
use crate::dataflow::operator::{Description, Emit, Keyed, Now, Operator};
use crate::state::{KeyHint, Lookups, Slot, StateWriter, TimedState, will_read_one};
use crate::time::{Grid, TimeDomain, Timestamp};

/// The operator of an inner or an outer interval join.
pub(crate) struct IntervalJoin<F> {
    pub(crate) interval: Interval,
    pub(crate) pairing: F,
}

/// One worker's waiting records. `R` is the form in which right records are kept.
pub struct JoinState<K, L, R> {
    keys: TimedState<K, KeyRecords<L, R>, 1>,
    left: Log<Left<L>>,
    right: Log<R>,
    /// How many records have left the logs since the last sweep for keys that have no records.
    dropped: usize,
}

/// Where one key's records are: in its chain of each log, or else in `sides`, and then the chains are
/// empty.
struct KeyRecords<L, R> {
    chains: [KeyChain; 2],
    sides: Option<Box<Sides<L, R>>>,
}

impl<L, R> KeyRecords<L, R> {
    #[inline(always)]
    fn is_empty(&self, left: &Log<Left<L>>, right: &Log<R>) -> bool {
        self.sides.is_none() & !left.has(self.chains[LEFT]) & !right.has(self.chains[RIGHT])
    }
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

/// What a checkpoint has for a key: its records by time, and then by arrival. A side that has been written
/// as pages is in `long_left` or `long_right` instead.
#[derive(Serialize, Deserialize)]
pub struct Waiting<L, R, LongLeft, LongRight> {
    left: Vec<(Timestamp, L)>,
    right: Vec<(Timestamp, R)>,
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    long_left: Option<LongLeft>,
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    long_right: Option<LongRight>,
}

impl<F> IntervalJoin<F> {
    #[inline(always)]
    fn next_timer<L: Data, R: Data>(&self, records: &KeyRecords<L, F::Right>) -> Option<Timestamp>
    where
        F: Pairing<L, R>,
    {
        let Sides { left, right } = records.sides.as_deref()?;
        next_expiry::<L, R, F>(self.interval, [left.times(), right.times()])
    }

    /// Gives the key in `slot` its own `Sides`, with the records that it has in the logs.
    #[inline(never)]
    fn move_out_of_logs<K: Key, L: Data, R: Data>(
        &self,
        state: &mut JoinState<K, L, F::Right>,
        slot: Slot,
    ) where
        F: Pairing<L, R>,
    {
        let records = state.keys.at(slot).1;
        let left = state.left.take(&mut records.chains[LEFT]).collect();
        let right = state.right.take(&mut records.chains[RIGHT]).collect();
        records.sides = Some(Box::new(Sides { left, right }));
        if let Some(time) = self.next_timer(records) {
            state.keys.wake_at(slot, TimeDomain::Event, time);
        }
    }

    /// Joins a record whose key has its own `Sides`.
    #[inline(always)]
    fn join_in_sides<K: Key, L: Data, R: Data>(
        &self,
        state: &mut JoinState<K, L, F::Right>,
        (slot, time): (Slot, Timestamp),
        record: Either<L, R>,
        out: &mut impl Emit<K, F::Out, Either<L, R>>,
    ) -> Result<()>
    where
        F: Pairing<L, R>,
    {
        let sides = state
            .keys
            .at(slot)
            .1
            .sides
            .as_mut()
            .expect("the key has left the logs");
        let interval = self.interval_for(&record);
        match record {
            Either::Left(left) => {
                let mut left = (left, false);
                if let Some(times) = interval.partners(time) {
                    sides.right.for_each_in(times, F::Right::is_alone, |other, right| {
                        self.pair(&mut left, right, time.max(other), out)
                    })?;
                }
                sides.left.insert(time, left);
            }
            Either::Right(right) => {
                let mut right = F::Right::new(right);
                if let Some(times) = interval.partners(time) {
                    let is_news = |(_, has_had_partner): &Left<L>| F::IS_OUTER && !has_had_partner;
                    sides.left.for_each_in(times, is_news, |other, left| {
                        self.pair(left, &mut right, time.max(other), out)
                    })?;
                }
                sides.right.insert(time, right);
            }
        }
        state.keys.wake_at(slot, TimeDomain::Event, interval.expiry(time));
        Ok(())
    }

    /// The interval from this record's time to its partners' times, which depends on the record's side.
    #[inline(always)]
    fn interval_for<L, R>(&self, record: &Either<L, R>) -> Interval {
        match record {
            Either::Left(_) => self.interval,
            Either::Right(_) => self.interval.mirrored(),
        }
    }

    #[inline(always)]
    fn pair<K, L, R>(
        &self,
        (left, has_had_partner): &mut Left<L>,
        right: &mut F::Right,
        time: Timestamp,
        out: &mut impl Emit<K, F::Out, Either<L, R>>,
    ) -> Result<()>
    where
        F: Pairing<L, R>,
    {
        *has_had_partner = true;
        right.note_partner();
        out.emit(time, self.pairing.pair(left, right.record()))
    }

    /// Drops the expired records of both logs.
    ///
    /// Keys that are left with no records are removed in one sweep, once more records have been dropped
    /// than the logs still have. So a key that soon comes back keeps its entry.
    #[inline(always)]
    fn expire_logs<K: Key, L: Data, R: Data>(
        &self,
        state: &mut JoinState<K, L, F::Right>,
        watermark: Timestamp,
    ) where
        F: Pairing<L, R>,
    {
        let before = state.left.len() + state.right.len();
        for (side, interval) in [(LEFT, self.interval), (RIGHT, self.interval.mirrored())] {
            let time = interval.first_unexpired(watermark);
            while let Some(in_the_way) = match side {
                LEFT => state.left.expire(time),
                _ => state.right.expire(time),
            } {
                self.move_out_of_logs(state, in_the_way);
            }
        }
        let JoinState { keys, left, right, dropped } = state;
        let kept = left.len() + right.len();
        *dropped += before - kept;
        if *dropped > kept && 2 * *dropped >= keys.cost_of_sweep() {
            keys.retain(|records| !records.is_empty(left, right));
            *dropped = 0;
        }
    }
}

impl<K: Key, L: Data, R: Data, F: Pairing<L, R>> Operator<K, Either<L, R>> for IntervalJoin<F> {
    type Out = F::Out;
    type Side = Either<L, R>;
    type State = JoinState<K, L, F::Right>;
    type Saved = Waiting<Left<L>, F::Right, LongSide<Left<L>>, LongSide<F::Right>>;

    const KEEPS_RECORDS: bool = true;

    fn describe(&self) -> Description {
        let strategy = if F::IS_OUTER {
            "each key's records of both sides in the order of time, and one timer"
        } else {
            "each side's records in the order of arrival, chained by key"
        };
        Description {
            parameters: self.interval.describe(),
            function: String::new(),
            strategy: strategy.into(),
            layout: if F::EMITS_LONE_RIGHT {
                "the records of a right or full join"
            } else {
                "the records of a join"
            },
        }
    }

    fn state(&self) -> Self::State {
        let (keys, left, right, dropped) = Default::default();
        JoinState { keys, left, right, dropped }
    }

    fn held(&self, state: &Self::State) -> Held {
        let expiries = [
            state.keys.next_firing(|records| self.next_timer(records)),
            state.left.oldest_time().map(|time| self.interval.expiry(time)),
            state
                .right
                .oldest_time()
                .map(|time| self.interval.mirrored().expiry(time)),
        ];
        let next_firing = expiries.into_iter().flatten().min();
        Held { keys: Some(state.keys.len()), windows: None, next_firing }
    }

    fn save(&self, state: &Self::State, out: &mut StateWriter) -> Result<()> {
        let mut keys = state
            .keys
            .iter()
            .filter(|(_, records)| !records.is_empty(&state.left, &state.right));
        keys.try_for_each(|(key, KeyRecords { chains, sides })| {
            let (left, right) = sides.as_ref().map(|sides| (&sides.left, &sides.right)).unzip();
            let left = SavedSide::of(left, state.left.records(chains[LEFT]));
            let right = SavedSide::of(right, state.right.records(chains[RIGHT]));
            let due = next_expiry::<L, R, F>(self.interval, [left.times, right.times]);
            let (long_left, long_right) = (left.long, right.long);
            let waiting =
                Waiting { left: left.records, right: right.records, long_left, long_right };
            out.timed_entry(key, &waiting, Due::at_watermark(due))
        })
    }

    fn restore(
        &self,
        state: &mut Self::State,
        (hash, key): (KeyHint, K),
        Waiting { left, right, long_left, long_right }: Self::Saved,
        _watermark: Timestamp,
    ) {
        let sides = Sides {
            left: Side::restored(left, long_left),
            right: Side::restored(right, long_right),
        };
        let records = KeyRecords { chains: [KeyChain::EMPTY; 2], sides: Some(Box::new(sides)) };
        if let Some(time) = self.next_timer(&records) {
            let slot = state.keys.get_or_insert(hash, &key, || records).0;
            state.keys.wake_at(slot, TimeDomain::Event, time);
        }
    }

    fn grid(&self) -> Grid {
        Grid::EXACT
    }

    #[inline(always)]
    fn lookups<'s>(&self, state: &'s Self::State) -> Option<Lookups<'s>> {
        Some(state.keys.lookups())
    }

    #[inline(always)]
    fn prefetch(&self, state: &Self::State, guess: Slot) {
        let Some(KeyRecords { chains, sides }) = state.keys.get(guess) else { return };
        match sides {
            Some(sides) => will_read_one(&**sides),
            None => {
                state.left.prefetch(chains[LEFT]);
                state.right.prefetch(chains[RIGHT]);
            }
        }
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, Either<L, R>>,
        now: Now,
        out: &mut impl Emit<K, F::Out, Either<L, R>>,
    ) -> Result<()> {
        if time < now.watermark {
            return out.late(time, value.into_owned());
        }
        let JoinState { keys, left: lefts, right: rights, .. } = state;
        let empty = || KeyRecords { chains: [KeyChain::EMPTY; 2], sides: None };
        let (slot, _, KeyRecords { chains, sides }) = keys.get_or_insert(hash, key, empty);
        let times = self.interval_for(&value).partners(time);
        let times = times.filter(|_| !F::IS_OUTER && sides.is_none());
        match (value.into_owned(), times) {
            (Either::Left(left), Some(times)) if rights.search(chains[RIGHT], &times) => {
                let mut left = (left, false);
                rights.for_each_found(|other, right| {
                    self.pair(&mut left, right, time.max(other), out)
                })?;
                lefts.push(&mut chains[LEFT], slot, time, left);
            }
            (Either::Right(right), Some(times)) if lefts.search(chains[LEFT], &times) => {
                let mut right = F::Right::new(right);
                lefts.for_each_found(|other, left| {
                    self.pair(left, &mut right, time.max(other), out)
                })?;
                rights.push(&mut chains[RIGHT], slot, time, right);
            }
            (record, _) => {
                if sides.is_none() {
                    self.move_out_of_logs(state, slot);
                }
                self.join_in_sides(state, (slot, time), record, out)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn watermark<E: Emit<K, F::Out, Either<L, R>>>(
        &self,
        state: &mut Self::State,
        now: Now,
        out: &mut E,
    ) -> Result<()> {
        if !F::IS_OUTER {
            self.expire_logs(state, now.watermark);
        }
        let (keys, until) = (&mut state.keys, (TimeDomain::Event, now.watermark));
        let is_ordered = F::IS_OUTER && E::ORDERED;
        while let Some((time, slot)) =
            keys.pop_due(until, is_ordered, |records| self.next_timer(records))
        {
            let (key, records) = keys.at(slot);
            let sides = records.sides.as_mut().expect("only `Sides` have timers");
            if F::IS_OUTER {
                out.firing(time.wide(), key);
            }
            let until = if F::IS_OUTER { time } else { now.watermark };
            while let Some((left, has_had_partner)) = sides.pop_left(self.interval, until) {
                if !has_had_partner && let Some(row) = self.pairing.lone_left(&left) {
                    out.emit(time, row)?;
                }
            }
            while let Some(right) = sides.pop_right(self.interval, until) {
                if right.is_alone()
                    && let Some(row) = self.pairing.lone_right(right.record())
                {
                    out.emit(time, row)?;
                }
            }
            match self.next_timer(records) {
                Some(next) => keys.wake_at(slot, TimeDomain::Event, next),
                None => _ = keys.remove(slot),
            }
        }
        Ok(())
    }
}
