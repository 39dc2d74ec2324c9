//! Pairs records whose timestamps are near each other.

use std::collections::VecDeque;
use std::ops::{Bound, Range, RangeBounds};

use serde::{Deserialize, Serialize};

use super::Either;
use crate::checkpoint::Encoder;
use crate::data::{Data, Key};
use crate::error::Error;
use crate::flow::{Flow, Held};
use crate::operator::{Description, Emit, Keyed, Now, Operator};
use crate::state::{KeyHasher, KeyHint, KeyedState, Lookups, Slot, Timers};
use crate::time::{Grid, Span, TimeDomain, Timestamp};

/// The least and the greatest that a right timestamp may be past a left one, in milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Interval {
    lower: i128,
    upper: i128,
}

/// Further than any two timestamps are apart.
const ENDLESS: i128 = 1 << 65;

impl Interval {
    pub(crate) fn new(range: &impl RangeBounds<Span>) -> Self {
        let end = |bound: Bound<&Span>, outward: i128| match bound {
            Bound::Included(span) => span.as_millis().into(),
            Bound::Excluded(span) => i128::from(span.as_millis()) - outward,
            Bound::Unbounded => outward * ENDLESS,
        };
        Self { lower: end(range.start_bound(), -1), upper: end(range.end_bound(), 1) }
    }

    pub(crate) fn validate(self) -> Flow {
        if self.lower <= self.upper {
            return Ok(());
        }
        Err(Error::invalid(format!("its range, {}, is empty", self.describe())))
    }

    fn describe(self) -> String {
        let show = |end| i64::try_from(end).map(|end| Span::from_millis(end).to_string());
        let upper = match self.upper.rem_euclid(1000) {
            999 => show(self.upper + 1),
            _ => show(self.upper).map(|upper| format!("={upper}")),
        };
        format!("{}..{}", show(self.lower).unwrap_or_default(), upper.unwrap_or_default())
    }

    /// The same, as the right side sees it.
    #[inline(always)]
    fn mirrored(self) -> Self {
        Self { lower: -self.upper, upper: -self.lower }
    }

    /// The first watermark that makes every partner of a record late.
    #[inline(always)]
    fn expiry(self, time: Timestamp) -> Timestamp {
        Timestamp::saturating(time.wide() + self.upper.max(0) + 1)
    }

    /// The places of the partners of a record at `time`.
    #[inline(always)]
    fn partners<T>(self, time: Timestamp, others: &Side<T>) -> Range<usize> {
        let before = |end: i128| others.partition_point(|other| other.0.wide() < time.wide() + end);
        before(self.lower)..before(self.upper + 1)
    }
}

/// Makes the rows of a join.
pub(crate) trait Pairing<L, R>: Send + Sync {
    type Out: Data;

    fn pair(&self, left: &L, right: &R) -> Self::Out;

    fn alone(&self, left: &L) -> Option<Self::Out>;
}

pub(crate) struct Inner<F>(pub(crate) F);

impl<L, R, U: Data, F: Fn(&L, &R) -> U + Send + Sync> Pairing<L, R> for Inner<F> {
    type Out = U;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> U {
        self.0(left, right)
    }

    #[inline(always)]
    fn alone(&self, _left: &L) -> Option<U> {
        None
    }
}

pub(crate) struct LeftOuter<F>(pub(crate) F);

impl<L, R, U: Data, F: Fn(&L, Option<&R>) -> U + Send + Sync> Pairing<L, R> for LeftOuter<F> {
    type Out = U;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> U {
        self.0(left, Some(right))
    }

    fn alone(&self, left: &L) -> Option<U> {
        Some(self.0(left, None))
    }
}

pub(crate) struct IntervalJoin<F> {
    pub(crate) interval: Interval,
    pub(crate) pairing: F,
}

/// Records by timestamp, and then by arrival.
type Side<T> = VecDeque<(Timestamp, T)>;

#[inline(always)]
fn insert<T>(side: &mut Side<T>, time: Timestamp, record: T) {
    if side.back().is_none_or(|last| last.0 <= time) {
        side.push_back((time, record));
    } else {
        side.insert(side.partition_point(|other| other.0 <= time), (time, record));
    }
}

/// One key's records, of which it has at least one.
#[derive(Serialize, Deserialize)]
pub struct Waiting<L, R> {
    /// Each with whether it has had a partner.
    left: Side<(L, bool)>,
    right: Side<R>,
}

impl<L, R> Waiting<L, R> {
    /// The time of the key's one timer.
    #[inline(always)]
    fn due(&self, interval: Interval) -> Option<Timestamp> {
        let left = self.left.front().map(|first| interval.expiry(first.0));
        let right = self.right.front().map(|first| interval.mirrored().expiry(first.0));
        left.into_iter().chain(right).min()
    }
}

pub struct JoinState<K, L, R> {
    keys: KeyedState<K, Waiting<L, R>>,
    timers: Timers<K>,
    hasher: KeyHasher,
}

impl<F> IntervalJoin<F> {
    /// Drops what has expired by `time`.
    fn expire<K: Key, L, R>(
        &self,
        state: &mut JoinState<K, L, R>,
        (slot, time): (Slot, Timestamp),
        out: &mut impl Emit<K, F::Out, Either<L, R>>,
    ) -> Flow
    where
        F: Pairing<L, R>,
    {
        let (interval, (key, waiting)) = (self.interval, state.keys.at(slot));
        while let Some((_, (left, has_met))) =
            waiting.left.pop_front_if(|first| interval.expiry(first.0) <= time)
        {
            if !has_met && let Some(row) = self.pairing.alone(&left) {
                out.emit(time, row)?;
            }
        }
        let is_over = |first: &mut (Timestamp, R)| interval.mirrored().expiry(first.0) <= time;
        while waiting.right.pop_front_if(is_over).is_some() {}
        match waiting.due(interval) {
            Some(due) => state.timers.set(TimeDomain::Event, due, key.clone()),
            None => _ = state.keys.remove(slot),
        }
        Ok(())
    }
}

impl<K: Key, L: Data, R: Data, F: Pairing<L, R>> Operator<K, Either<L, R>> for IntervalJoin<F> {
    type Out = F::Out;
    type Side = Either<L, R>;
    type State = JoinState<K, L, R>;
    type Saved = Waiting<L, R>;

    const KEEPS_RECORDS: bool = true;

    fn describe(&self) -> Description {
        Description {
            parameters: self.interval.describe(),
            function: String::new(),
            strategy: "each key's records of both sides in the order of time, and one timer".into(),
            layout: "the records of a join",
        }
    }

    fn state(&self) -> Self::State {
        let (keys, timers, hasher) = Default::default();
        JoinState { keys, timers, hasher }
    }

    fn held(&self, state: &Self::State) -> Held {
        Held { keys: Some(state.keys.len()), windows: None, next_firing: state.timers.next_event() }
    }

    fn save(&self, state: &Self::State, out: &mut Encoder) -> Flow {
        state.keys.iter().try_for_each(|(key, sides)| out.entry(key, sides))
    }

    fn restore(
        &self,
        state: &mut Self::State,
        (hash, key): (KeyHint, K),
        waiting: Waiting<L, R>,
        _watermark: Timestamp,
    ) {
        if let Some(due) = waiting.due(self.interval) {
            state.timers.set(TimeDomain::Event, due, key.clone());
            state.keys.slot(hash, key, || waiting);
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
    fn record(
        &self,
        JoinState { keys, timers, .. }: &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, Either<L, R>>,
        now: Now,
        out: &mut impl Emit<K, F::Out, Either<L, R>>,
    ) -> Flow {
        if time < now.watermark {
            return out.late(time, value.into_owned());
        }
        let empty = || Waiting { left: Side::new(), right: Side::new() };
        let (Self { interval, pairing }, waiting) = (self, keys.get_or_insert(hash, key, empty).2);
        let was_due = waiting.due(*interval);
        let expiry = match value.into_owned() {
            Either::Left(left) => {
                let partners = interval.partners(time, &waiting.right);
                for (other, right) in waiting.right.range(partners.clone()) {
                    out.emit(time.max(*other), pairing.pair(&left, right))?;
                }
                insert(&mut waiting.left, time, (left, !partners.is_empty()));
                interval.expiry(time)
            }
            Either::Right(right) => {
                let partners = interval.mirrored().partners(time, &waiting.left);
                for (other, (left, has_met)) in waiting.left.range_mut(partners) {
                    *has_met = true;
                    out.emit(time.max(*other), pairing.pair(left, &right))?;
                }
                insert(&mut waiting.right, time, right);
                interval.mirrored().expiry(time)
            }
        };
        if was_due.is_none_or(|due| expiry < due) {
            was_due.inspect(|&due| timers.delete(TimeDomain::Event, due, key.clone()));
            timers.set(TimeDomain::Event, expiry, key.clone());
        }
        Ok(())
    }

    fn watermark<E: Emit<K, F::Out, Either<L, R>>>(
        &self,
        state: &mut Self::State,
        now: Now,
        out: &mut E,
    ) -> Flow {
        while let Some((time, key)) = state.timers.pop_due(TimeDomain::Event, now.watermark) {
            out.firing(time.wide(), &key);
            let slot = state.keys.find(state.hasher.hash(&key), &key);
            self.expire(state, (slot.expect("a key outlives its timer"), time), out)?;
        }
        Ok(())
    }
}
