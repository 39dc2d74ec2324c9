//! The operator of a join in which the rows of one side or both have a time to live.
//!
//! As in Flink, a row expires without a change to the result. Each input first removes its own key's expired
//! rows, so the results do not depend on when the others are swept away.

use serde::{Deserialize, Serialize};

use super::bag::{Bag, Kept};
use super::kinds::JoinKind;
use super::sides::{Keeper, Sides, pass_unmatched};
use super::{EitherChange, Lives};
use crate::base::{Data, Key, Result};
use crate::checkpoint::Due;
use crate::dataflow::Held;
use crate::dataflow::operator::{Description, Emit, Keyed, NoSide, Now, Operator};
use crate::operators::process::TimeToLive;
use crate::operators::table::Change;
use crate::report::Report;
use crate::state::{KeyHint, Lookups, Slot, StateWriter, TimedState};
use crate::time::{Grid, Span, TimeDomain, Timestamp};
use crate::values::is_null;

/// Runs the [`JoinKind`] `J`.
pub struct ExpiringJoin<J> {
    pub(super) kind: J,
    pub(super) lives: Lives,
}

/// A row, and when it came.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stamped<R> {
    row: R,
    /// By the time that its side's life is measured in.
    added: Timestamp,
    /// Its number of arrival among its key's rows.
    number: u64,
}

impl<R: Data + PartialEq> Kept for Stamped<R> {
    type Row = R;

    #[inline(always)]
    fn row(&self) -> &R {
        &self.row
    }
}

/// One key's rows.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct ExpiringSides<L: Data + PartialEq, R: Data + PartialEq> {
    rows: Sides<Stamped<L>, Stamped<R>>,
    next_number: u64,
    /// The rows with lesser numbers are [stranded](Keeper::is_stranded). It is 0 while both sides have rows.
    stranded: u64,
}

/// What a key's numbers and the time are, for one change.
struct Arrival {
    time: Timestamp,
    number: u64,
    stranded: u64,
}

impl<R: Data + PartialEq> Keeper<R> for Arrival {
    type Kept = Stamped<R>;

    #[inline(always)]
    fn keep(&self, row: R) -> Stamped<R> {
        Stamped { row, added: self.time, number: self.number }
    }

    #[inline(always)]
    fn is_stranded(&self, kept: &Stamped<R>) -> bool {
        kept.number < self.stranded
    }
}

/// The timer that ends the life of a row. One on the clock fires once its millisecond is over.
#[inline(always)]
fn timer<R>(life: TimeToLive, row: &Stamped<R>) -> Timestamp {
    match life.domain {
        TimeDomain::Event => row.added + life.span.span,
        TimeDomain::Processing => row.added + life.span.span - Span::from_millis(1),
    }
}

/// A side's rows expire in their order of arrival.
#[inline(always)]
fn expire<R: Data + PartialEq>(side: &mut Bag<Stamped<R>>, life: Option<TimeToLive>, now: Now) {
    let Some(life) = life else { return };
    let has_expired = |row: &Stamped<R>| match life.domain {
        TimeDomain::Event => timer(life, row) <= now.watermark,
        TimeDomain::Processing => timer(life, row) < now.clock,
    };
    if side.oldest().is_some_and(has_expired) {
        side.remove_oldest_while(has_expired);
    }
}

impl<L: Data + PartialEq, R: Data + PartialEq> ExpiringSides<L, R> {
    fn new() -> Self {
        Self { rows: Sides::default(), next_number: 0, stranded: 0 }
    }

    #[inline(always)]
    fn are_matched(&self) -> bool {
        !self.rows.left.is_empty() && !self.rows.right.is_empty()
    }

    #[inline(always)]
    fn expire(&mut self, [left, right]: Lives, now: Now) {
        let were_matched = self.are_matched();
        expire(&mut self.rows.left, left, now);
        expire(&mut self.rows.right, right, now);
        if were_matched && !self.are_matched() {
            self.stranded = self.next_number;
        }
    }

    #[inline(always)]
    fn next_timer(&self, lives: Lives, domain: TimeDomain) -> Option<Timestamp> {
        let [left, right] = lives.map(|life| life.filter(|life| life.domain == domain));
        let left = left.and_then(|life| Some(timer(life, self.rows.left.oldest()?)));
        let right = right.and_then(|life| Some(timer(life, self.rows.right.oldest()?)));
        left.into_iter().chain(right).min()
    }
}

type Keys<K, L, R> = TimedState<K, ExpiringSides<L, R>>;

pub struct ExpiringState<K, L: Data + PartialEq, R: Data + PartialEq> {
    keys: Keys<K, L, R>,
    /// How many retractions have found no row.
    ignored: u64,
}

impl<J> ExpiringJoin<J> {
    /// Removes a key that has no rows, and has any other wake when its next row expires.
    #[inline(always)]
    fn settle<K: Key, L: Data + PartialEq, R: Data + PartialEq>(
        &self,
        keys: &mut Keys<K, L, R>,
        slot: Slot,
    ) {
        if keys.at(slot).1.rows.is_empty() {
            keys.remove(slot);
            return;
        }
        for domain in Due::DOMAINS {
            if let Some(time) = keys.at(slot).1.next_timer(self.lives, domain) {
                keys.wake_at(slot, domain, time);
            }
        }
    }

    /// Removes the rows that have expired by `until`.
    fn sweep<K: Key, L: Data + PartialEq, R: Data + PartialEq>(
        &self,
        keys: &mut Keys<K, L, R>,
        until: (TimeDomain, Timestamp),
        now: Now,
    ) {
        let next_timer = |sides: &ExpiringSides<L, R>| sides.next_timer(self.lives, until.0);
        while let Some((_, slot)) = keys.pop_due(until, false, next_timer) {
            keys.at(slot).1.expire(self.lives, now);
            self.settle(keys, slot);
        }
    }

    /// A clause for each side that has a time to live.
    fn in_words(&self, clause: impl Fn(&str, TimeToLive) -> String) -> String {
        let sides = ["left", "right"].into_iter().zip(self.lives);
        Vec::from_iter(sides.filter_map(|(side, life)| Some(clause(side, life?)))).join(", ")
    }
}

impl<K, L, R, J> Operator<K, EitherChange<L, R>> for ExpiringJoin<J>
where
    K: Key,
    L: Data + PartialEq,
    R: Data + PartialEq,
    J: JoinKind<L, R>,
{
    type Out = Change<J::Row>;
    type Side = NoSide;
    type State = ExpiringState<K, L, R>;
    type Saved = ExpiringSides<L, R>;

    const KEEPS_RECORDS: bool = true;

    fn describe(&self) -> Description {
        let parameters = self.in_words(|side, life| match life.domain {
            TimeDomain::Event => format!("{side} rows that expire by event time"),
            TimeDomain::Processing => format!("{side} rows that expire by the clock"),
        });
        let lives = self.in_words(|side, life| format!("the {side} for {}", life.span.span));
        Description {
            parameters,
            function: String::new(),
            strategy: format!("the rows of both sides, {lives}"),
            layout: "the expiring rows of a join",
        }
    }

    fn state(&self) -> Self::State {
        ExpiringState { keys: TimedState::default(), ignored: 0 }
    }

    fn held(&self, ExpiringState { keys, .. }: &Self::State) -> Held {
        let next_firing = keys.next_firing(|sides| sides.next_timer(self.lives, TimeDomain::Event));
        Held { keys: Some(keys.len()), windows: None, next_firing }
    }

    fn save(&self, state: &Self::State, out: &mut StateWriter) -> Result<()> {
        state.keys.iter().try_for_each(|(key, sides)| {
            out.timed_entry(key, sides, Due::of(|domain| sides.next_timer(self.lives, domain)))
        })
    }

    fn restore(
        &self,
        ExpiringState { keys, .. }: &mut Self::State,
        (hash, key): (KeyHint, K),
        sides: Self::Saved,
        _watermark: Timestamp,
    ) {
        let (slot, ..) = keys
            .get_or_insert(hash, &key, || ExpiringSides { rows: sides.rows.restored(), ..sides });
        self.settle(keys, slot);
    }

    fn grid(&self) -> Grid {
        let mut lives = self.lives.iter().flatten();
        if lives.any(|life| life.domain == TimeDomain::Event) { Grid::EXACT } else { Grid::Never }
    }

    #[inline(always)]
    fn lookups<'s>(&self, state: &'s Self::State) -> Option<Lookups<'s>> {
        Some(state.keys.lookups())
    }

    #[inline(always)]
    fn prefetch(&self, state: &Self::State, guess: Slot) {
        if let Some(sides) = state.keys.get(guess) {
            sides.rows.prefetch();
        }
    }

    #[inline(always)]
    fn record(
        &self,
        ExpiringState { keys, ignored }: &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, EitherChange<L, R>>,
        now: Now,
        out: &mut impl Emit<K, Self::Out, NoSide>,
    ) -> Result<()> {
        let emit = |change| out.emit(time, change);
        if is_null(key) {
            return pass_unmatched(&self.kind, &value, emit);
        }
        let (slot, _, sides) = keys.get_or_insert(hash, key, ExpiringSides::new);
        sides.expire(self.lives, now);

        let life = self.lives[usize::from(value.right().is_some())];
        let is_by_clock = life.is_some_and(|life| life.domain == TimeDomain::Processing);
        let arrival = Arrival {
            time: if is_by_clock { now.clock } else { time },
            number: sides.next_number,
            stranded: sides.stranded,
        };
        let change = value.into_owned();
        let is_applied = sides
            .rows
            .apply((&self.kind, &arrival), change, life.is_some(), emit)?;
        *ignored += u64::from(!is_applied);
        sides.next_number += 1;
        if sides.are_matched() {
            sides.stranded = 0;
        }
        self.settle(keys, slot);
        Ok(())
    }

    fn watermark<E: Emit<K, Self::Out, NoSide>>(
        &self,
        state: &mut Self::State,
        now: Now,
        _out: &mut E,
    ) -> Result<()> {
        self.sweep(&mut state.keys, (TimeDomain::Event, now.watermark), now);
        Ok(())
    }

    fn alarm(
        &self,
        state: &mut Self::State,
        now: Now,
        _out: &mut impl Emit<K, Self::Out, NoSide>,
    ) -> Result<()> {
        self.sweep(&mut state.keys, (TimeDomain::Processing, now.clock), now);
        Ok(())
    }

    fn next_alarm(&self, state: &Self::State) -> Option<Timestamp> {
        state.keys.next_wake_up(TimeDomain::Processing)
    }

    fn count_losses(&self, state: &Self::State, report: &mut Report) {
        report.ignored_retractions += state.ignored;
    }
}
