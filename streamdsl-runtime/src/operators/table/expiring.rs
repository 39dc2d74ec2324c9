//! The operator for `group_by` with a time to live: Flink's `table.exec.state.ttl`.
//!
//! As in Flink, a group expires without a change to the table. Each input checks its own group's expiry,
//! so the results do not depend on when the expired groups are swept away.

use super::Change;
use super::group::{Groups, SavedGroup};
use super::group_function::{GroupFunction, GroupState};
use crate::base::{Key, Result};
use crate::checkpoint::Due;
use crate::dataflow::Held;
use crate::dataflow::operator::{Description, Emit, Keyed, NoSide, Now, Operator};
use crate::operators::process::{NOT_BEGUN, StateExpiry, TimeToLive};
use crate::report::Report;
use crate::state::{KeyHint, Lookups, StateWriter, TimedState};
use crate::time::{Grid, Span, TimeDomain, Timestamp};

/// How long a table's groups live: [`Lasting`], or a [`TimeToLive`]. It is a type so that each table
/// compiles only the operator that it runs.
pub trait GroupLife: 'static {
    #[doc(hidden)]
    const EXPIRES: bool;

    #[doc(hidden)]
    type Operator<K: Key, T: Clone, G: GroupFunction<K, T>>: Operator<K, T, Out = Change<G::Row>, Side = NoSide>;

    #[doc(hidden)]
    fn operator<K: Key, T: Clone, G: GroupFunction<K, T>>(
        self,
        function: G,
    ) -> Self::Operator<K, T, G>;
}

/// Marks groups that have no time to live.
#[derive(Clone, Copy, Debug)]
pub struct Lasting;

impl GroupLife for Lasting {
    const EXPIRES: bool = false;
    type Operator<K: Key, T: Clone, G: GroupFunction<K, T>> = Groups<G>;

    fn operator<K: Key, T: Clone, G: GroupFunction<K, T>>(self, function: G) -> Groups<G> {
        Groups(function)
    }
}

impl GroupLife for TimeToLive {
    const EXPIRES: bool = true;
    type Operator<K: Key, T: Clone, G: GroupFunction<K, T>> = ExpiringGroups<G>;

    fn operator<K: Key, T: Clone, G: GroupFunction<K, T>>(self, function: G) -> ExpiringGroups<G> {
        ExpiringGroups { function, life: self }
    }
}

/// Runs the [`GroupFunction`] `G` on each key's group, and forgets a group that has had no input for `life`.
pub struct ExpiringGroups<G> {
    function: G,
    life: TimeToLive,
}

/// A group, and when it expires.
pub struct ExpiringGroup<S> {
    group: GroupState<S>,
    expires: Timestamp,
}

impl<G> ExpiringGroups<G> {
    /// Whether a group that `expires` then is gone for an input with this timestamp.
    #[inline(always)]
    fn has_expired(&self, expires: Timestamp, time: Timestamp, now: Now) -> bool {
        expires != NOT_BEGUN
            && match self.life.domain {
                TimeDomain::Event => expires < time || expires <= now.watermark,
                TimeDomain::Processing => expires < now.clock,
            }
    }

    /// Removes the groups that have expired by `until`, and starts the life of those that had none.
    fn sweep<K: Key, S>(
        &self,
        groups: &mut TimedState<K, ExpiringGroup<S>>,
        until: (TimeDomain, Timestamp),
        now: Now,
    ) {
        while let Some((time, slot)) = groups.pop_due(until, false, |own| Some(own.expires)) {
            if time == NOT_BEGUN {
                let first_time = now.watermark + Span::from_millis(1);
                // Even a watermark at the start of time must begin the life, or this round would not end.
                let expires = self.life.expiry(first_time, now).max(time + Span::from_millis(1));
                groups.at(slot).1.expires = expires;
                groups.wake_at(slot, self.life.domain, expires);
            } else {
                groups.remove(slot);
            }
        }
    }
}

impl<K: Key, T: Clone, G: GroupFunction<K, T>> Operator<K, T> for ExpiringGroups<G> {
    type Out = Change<G::Row>;
    type Side = NoSide;
    /// The last part counts the retractions that have found no group.
    type State = (TimedState<K, ExpiringGroup<G::Acc>>, G::Scratch, u64);
    type Saved = SavedGroup<G::Acc>;

    const KEEPS_RECORDS: bool = false;

    fn describe(&self) -> Description {
        let by = match self.life.domain {
            TimeDomain::Event => "event time",
            TimeDomain::Processing => "the clock",
        };
        let lasting = self.function.describe();
        let strategy =
            format!("{}, with expiry after {} by {by}", lasting.strategy, self.life.span.span);
        Description { strategy, ..lasting }
    }

    fn state(&self) -> Self::State {
        Default::default()
    }

    fn held(&self, (groups, ..): &Self::State) -> Held {
        let next_firing = groups.next_firing(|own| Some(own.expires));
        Held { keys: Some(groups.len()), windows: None, next_firing }
    }

    fn save(&self, (groups, ..): &Self::State, out: &mut StateWriter) -> Result<()> {
        groups.iter().try_for_each(|(key, ExpiringGroup { group, expires })| {
            let expiry = StateExpiry::of(self.life, *expires);
            let saved = SavedGroup { state: &group.state, inputs: group.inputs, expiry };
            let due = Due::of(|domain| (domain == self.life.domain).then_some(*expires));
            out.timed_entry(key, &saved, due)
        })
    }

    fn restore(
        &self,
        (groups, ..): &mut Self::State,
        (hash, key): (KeyHint, K),
        SavedGroup { state, inputs, expiry }: Self::Saved,
        _watermark: Timestamp,
    ) {
        let expires = expiry.and_then(|was| was.adjusted_to(self.life)).unwrap_or(NOT_BEGUN);
        let restored = || ExpiringGroup { group: GroupState { state, inputs }, expires };
        let (slot, ..) = groups.get_or_insert(hash, &key, restored);
        groups.wake_at(slot, self.life.domain, expires);
    }

    fn grid(&self) -> Grid {
        match self.life.domain {
            TimeDomain::Event => Grid::EXACT,
            TimeDomain::Processing => Grid::Never,
        }
    }

    #[inline(always)]
    fn lookups<'s>(&self, (groups, ..): &'s Self::State) -> Option<Lookups<'s>> {
        Some(groups.lookups())
    }

    #[inline(always)]
    fn record(
        &self,
        (groups, scratch, ignored): &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, T>,
        now: Now,
        out: &mut impl Emit<K, Self::Out, NoSide>,
    ) -> Result<()> {
        let is_add = G::is_add(&value);
        let is_alive = |own: &ExpiringGroup<_>| !self.has_expired(own.expires, time, now);
        if !is_add
            && !groups
                .find(hash, key)
                .and_then(|slot| groups.get(slot))
                .is_some_and(is_alive)
        {
            *ignored += 1;
            return Ok(());
        }
        let start = || ExpiringGroup { group: self.function.start(), expires: NOT_BEGUN };
        let (slot, key, own) = groups.get_or_insert(hash, key, start);
        if !is_alive(own) {
            *own = start();
        }
        self.function
            .apply::<true>((key, &mut own.group), (time, &value), scratch, out)?;
        own.expires = own.expires.max(self.life.expiry(time, now));
        match (own.group.inputs, own.expires) {
            (0, _) => _ = groups.remove(slot),
            (_, expires) => groups.wake_at(slot, self.life.domain, expires),
        }
        Ok(())
    }

    fn watermark<E: Emit<K, Self::Out, NoSide>>(
        &self,
        (groups, ..): &mut Self::State,
        now: Now,
        _out: &mut E,
    ) -> Result<()> {
        self.sweep(groups, (TimeDomain::Event, now.watermark), now);
        Ok(())
    }

    fn alarm(
        &self,
        (groups, ..): &mut Self::State,
        now: Now,
        _out: &mut impl Emit<K, Self::Out, NoSide>,
    ) -> Result<()> {
        self.sweep(groups, (TimeDomain::Processing, now.clock), now);
        Ok(())
    }

    fn next_alarm(&self, (groups, ..): &Self::State) -> Option<Timestamp> {
        groups.next_wake_up(TimeDomain::Processing)
    }

    fn count_losses(&self, (.., ignored): &Self::State, report: &mut Report) {
        report.ignored_retractions += ignored;
    }
}
