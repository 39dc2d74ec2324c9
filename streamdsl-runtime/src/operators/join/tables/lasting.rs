//! The operator of a join whose rows live until they are retracted.

use serde::{Deserialize, Serialize};

use super::bag::Kept;
use super::kinds::JoinKind;
use super::sides::{Keeper, Sides, pass_unmatched};
use super::{EitherChange, JOIN_LAYOUT};
use crate::base::{Data, Key, Result};
use crate::dataflow::Held;
use crate::dataflow::operator::{Description, Emit, Keyed, NoSide, Now, Operator};
use crate::operators::table::Change;
use crate::state::{KeyHint, KeyedState, Lookups, Slot, StateWriter};
use crate::time::{Grid, Timestamp};
use crate::values::is_null;

/// Runs the [`JoinKind`] `J`.
pub struct LastingJoin<J>(pub(super) J);

/// A row that is kept with nothing beside it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bare<R>(R);

impl<R: Data + PartialEq> Kept for Bare<R> {
    type Row = R;

    #[inline(always)]
    fn row(&self) -> &R {
        &self.0
    }
}

impl<R: Data + PartialEq, J> Keeper<R> for LastingJoin<J> {
    type Kept = Bare<R>;

    #[inline(always)]
    fn keep(&self, row: R) -> Bare<R> {
        Bare(row)
    }

    #[inline(always)]
    fn is_stranded(&self, _kept: &Bare<R>) -> bool {
        false
    }
}

impl<K, L, R, J> Operator<K, EitherChange<L, R>> for LastingJoin<J>
where
    K: Key,
    L: Data + PartialEq,
    R: Data + PartialEq,
    J: JoinKind<L, R>,
{
    type Out = Change<J::Row>;
    type Side = NoSide;
    type State = KeyedState<K, Self::Saved>;
    type Saved = Sides<Bare<L>, Bare<R>>;

    const KEEPS_RECORDS: bool = true;
    const HAS_TIMERS: bool = false;

    fn describe(&self) -> Description {
        Description {
            parameters: String::new(),
            function: String::new(),
            strategy: "the rows of both sides, until they are retracted".into(),
            layout: JOIN_LAYOUT,
        }
    }

    fn state(&self) -> Self::State {
        KeyedState::default()
    }

    fn held(&self, keys: &Self::State) -> Held {
        Held { keys: Some(keys.len()), ..Held::default() }
    }

    fn save(&self, keys: &Self::State, out: &mut StateWriter) -> Result<()> {
        keys.iter().try_for_each(|(key, sides)| out.entry(key, sides))
    }

    fn restore(
        &self,
        keys: &mut Self::State,
        (hash, key): (KeyHint, K),
        sides: Self::Saved,
        _watermark: Timestamp,
    ) {
        keys.slot(hash, key, || sides.restored());
    }

    fn grid(&self) -> Grid {
        Grid::Never
    }

    #[inline(always)]
    fn lookups<'s>(&self, keys: &'s Self::State) -> Option<Lookups<'s>> {
        Some(keys.lookups())
    }

    #[inline(always)]
    fn prefetch(&self, keys: &Self::State, guess: Slot) {
        if let Some(sides) = keys.get(guess) {
            sides.prefetch();
        }
    }

    #[inline(always)]
    fn record(
        &self,
        keys: &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, EitherChange<L, R>>,
        _now: Now,
        out: &mut impl Emit<K, Self::Out, NoSide>,
    ) -> Result<()> {
        let emit = |change| out.emit(time, change);
        if is_null(key) {
            return pass_unmatched(&self.0, &value, emit);
        }
        let (slot, _, sides) = keys.get_or_insert(hash, key, Sides::default);
        sides.apply((&self.0, self), value.into_owned(), false, emit)?;
        if sides.is_empty() {
            keys.remove(slot);
        }
        Ok(())
    }
}
