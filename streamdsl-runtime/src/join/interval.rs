//! Pairs records whose timestamps are near each other.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::Either;
use crate::checkpoint::Encoder;
use crate::data::{Data, Key};
use crate::error::Error;
use crate::flow::{Flow, Held};
use crate::operator::{Description, Emit, Keyed, Now, Operator};
use crate::state::{KeyHint, Lookups, OrderedMap, Slot, TimedState};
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

    /// Where the partners of a record at `time` are, unless all would be beyond the ends of time.
    #[inline(always)]
    fn partners(self, time: Timestamp) -> Option<RangeInclusive<Place>> {
        let (from, to) = (time.wide() + self.lower, time.wide() + self.upper);
        let exists = from <= Timestamp::MAX.wide() && to >= Timestamp::MIN.wide();
        exists.then(|| (Timestamp::saturating(from), 0)..=(Timestamp::saturating(to), u64::MAX))
    }

    /// When to drop records that emit nothing as they expire. Waiting for the last of them saves a
    /// wake-up for each, but none is kept for more than twice as long as it is needed.
    #[inline(always)]
    fn lazy_expiry<T>(self, side: &Side<T>) -> Option<Timestamp> {
        let ((&(first, _), _), (&(last, _), _)) = side.first().zip(side.last())?;
        Some(self.expiry(last.min(self.expiry(first))))
    }
}

/// Makes the rows of a join.
pub(crate) trait Pairing<L, R>: Send + Sync {
    type Out: Data;

    /// Whether a left record with no partner gives a row.
    const IS_OUTER: bool;

    fn pair(&self, left: &L, right: &R) -> Self::Out;

    fn alone(&self, left: &L) -> Option<Self::Out>;
}

pub(crate) struct Inner<F>(pub(crate) F);

impl<L, R, U: Data, F: Fn(&L, &R) -> U + Send + Sync> Pairing<L, R> for Inner<F> {
    type Out = U;
    const IS_OUTER: bool = false;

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
    const IS_OUTER: bool = true;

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

/// A record's timestamp, and its number in the order of arrival.
type Place = (Timestamp, u64);

type Side<T> = OrderedMap<Place, T>;

/// One key's records, of which it has at least one.
#[derive(Serialize, Deserialize)]
struct Sides<L, R> {
    /// Each with whether it has had a partner.
    left: Side<(L, bool)>,
    right: Side<R>,
}

/// What a checkpoint has of a key's `Sides`.
#[derive(Serialize, Deserialize)]
pub struct Waiting<L, R> {
    left: Vec<(Timestamp, (L, bool))>,
    right: Vec<(Timestamp, R)>,
}

pub struct JoinState<K, L, R> {
    keys: TimedState<K, Sides<L, R>, 1>,
    arrivals: u64,
}

impl<F> IntervalJoin<F> {
    /// When a key next has to drop records.
    #[inline(always)]
    fn next_timer<L, R>(&self, sides: &Sides<L, R>) -> Option<Timestamp>
    where
        F: Pairing<L, R>,
    {
        let left = if F::IS_OUTER {
            sides.left.first().map(|(&(time, _), _)| self.interval.expiry(time))
        } else {
            self.interval.lazy_expiry(&sides.left)
        };
        let right = self.interval.mirrored().lazy_expiry(&sides.right);
        left.into_iter().chain(right).min()
    }

    /// Drops what has expired by `time`.
    #[inline(always)]
    fn expire<K, L, R>(
        &self,
        Sides { left, right }: &mut Sides<L, R>,
        time: Timestamp,
        out: &mut impl Emit<K, F::Out, Either<L, R>>,
    ) -> Flow
    where
        F: Pairing<L, R>,
    {
        let has_expired = |interval: Interval, &(own, _): &Place| interval.expiry(own) <= time;
        while let Some((_, (record, has_met))) =
            left.pop_first_if(|place, _| has_expired(self.interval, place))
        {
            if !has_met && let Some(row) = self.pairing.alone(&record) {
                out.emit(time, row)?;
            }
        }
        let mirrored = self.interval.mirrored();
        while right.pop_first_if(|place, _| has_expired(mirrored, place)).is_some() {}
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
        JoinState { keys: TimedState::default(), arrivals: 0 }
    }

    fn held(&self, state: &Self::State) -> Held {
        let next_firing = state.keys.next_firing(|sides| self.next_timer(sides));
        Held { keys: Some(state.keys.len()), windows: None, next_firing }
    }

    fn save(&self, state: &Self::State, out: &mut Encoder) -> Flow {
        state.keys.iter().try_for_each(|(key, Sides { left, right })| {
            let left = left
                .iter()
                .map(|(&(time, _), (record, has_met))| (time, (record, *has_met)));
            let right = right.iter().map(|(&(time, _), record)| (time, record));
            out.entry(key, &Waiting { left: left.collect(), right: right.collect() })
        })
    }

    fn restore(
        &self,
        state: &mut Self::State,
        (hash, key): (KeyHint, K),
        waiting: Waiting<L, R>,
        _watermark: Timestamp,
    ) {
        fn numbered<T>(records: Vec<(Timestamp, T)>) -> Side<T> {
            records
                .into_iter()
                .zip(0..)
                .map(|((time, record), n)| ((time, n), record))
                .collect()
        }
        let sides = Sides { left: numbered(waiting.left), right: numbered(waiting.right) };
        state.arrivals = state.arrivals.max((sides.left.len() + sides.right.len()) as u64);
        if let Some(time) = self.next_timer(&sides) {
            let slot = state.keys.get_or_insert(hash, &key, || sides).0;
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

    /// A record is added at the end of its own side, and meets the other.
    #[inline(always)]
    fn prefetch(&self, state: &Self::State, guess: Slot, record: &Either<L, R>) {
        let Some(Sides { left, right }) = state.keys.get(guess) else { return };
        match record {
            Either::Left(_) => (left.prefetch_end(), right.prefetch_first(right.len())),
            Either::Right(_) => (right.prefetch_end(), left.prefetch_first(left.len())),
        };
    }

    #[inline(always)]
    fn record(
        &self,
        JoinState { keys, arrivals }: &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, Either<L, R>>,
        now: Now,
        out: &mut impl Emit<K, F::Out, Either<L, R>>,
    ) -> Flow {
        if time < now.watermark {
            return out.late(time, value.into_owned());
        }
        let empty = || Sides { left: Side::default(), right: Side::default() };
        let (slot, _, sides) = keys.get_or_insert(hash, key, empty);
        let (Self { interval, pairing }, place) = (self, (time, *arrivals));
        *arrivals += 1;
        let expiry = match value.into_owned() {
            Either::Left(left) => {
                let mut has_met = false;
                if !sides.right.is_empty()
                    && let Some(partners) = interval.partners(time)
                {
                    for (&(other, _), right) in sides.right.range(partners) {
                        has_met = true;
                        out.emit(time.max(other), pairing.pair(&left, right))?;
                    }
                }
                sides.left.insert(place, (left, has_met));
                interval.expiry(time)
            }
            Either::Right(right) => {
                if let Some(partners) = interval.mirrored().partners(time) {
                    for (&(other, _), (left, has_met)) in sides.left.range_mut(partners) {
                        *has_met = true;
                        out.emit(time.max(other), pairing.pair(left, &right))?;
                    }
                }
                sides.right.insert(place, right);
                interval.mirrored().expiry(time)
            }
        };
        keys.wake_at(slot, TimeDomain::Event, expiry);
        Ok(())
    }

    #[inline(always)]
    fn watermark<E: Emit<K, F::Out, Either<L, R>>>(
        &self,
        JoinState { keys, .. }: &mut Self::State,
        now: Now,
        out: &mut E,
    ) -> Flow {
        let (until, is_ordered) = ((TimeDomain::Event, now.watermark), F::IS_OUTER && E::ORDERED);
        while let Some((time, slot)) =
            keys.pop_due(until, is_ordered, |sides| self.next_timer(sides))
        {
            if let Some(Sides { left, .. }) = keys.soon_due() {
                left.prefetch_first(left.len());
            }
            let (key, sides) = keys.at(slot);
            if F::IS_OUTER {
                out.firing(time.wide(), key);
            }
            self.expire(sides, if F::IS_OUTER { time } else { now.watermark }, out)?;
            match self.next_timer(sides) {
                Some(next) => keys.wake_at(slot, TimeDomain::Event, next),
                None => _ = keys.remove(slot),
            }
        }
        Ok(())
    }
}
