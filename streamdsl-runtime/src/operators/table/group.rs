//! The operator for `group_by` with no window, whose groups live until their last input is retracted.

use serde::{Deserialize, Serialize};

use super::Change;
use super::group_function::{GroupFunction, GroupState};
use crate::base::{Key, Result};
use crate::dataflow::Held;
use crate::dataflow::operator::{Description, Emit, Keyed, NoSide, Now, Operator};
use crate::operators::process::StateExpiry;
use crate::report::Report;
use crate::state::{KeyHint, KeyedState, Lookups, StateWriter};
use crate::time::{Grid, Timestamp};

/// What a checkpoint has for a group. Tables with and without a time to live both read it, so a job can
/// gain or lose one.
#[derive(Serialize, Deserialize)]
pub struct SavedGroup<S> {
    pub(super) state: S,
    pub(super) inputs: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) expiry: Option<StateExpiry>,
}

/// Runs the [`GroupFunction`] `G` on each key's group.
pub struct Groups<G>(pub(super) G);

impl<K: Key, T: Clone, G: GroupFunction<K, T>> Operator<K, T> for Groups<G> {
    type Out = Change<G::Row>;
    type Side = NoSide;
    /// The last part counts the retractions that have found no group.
    type State = (KeyedState<K, GroupState<G::Acc>>, G::Scratch, u64);
    type Saved = SavedGroup<G::Acc>;

    const KEEPS_RECORDS: bool = false;
    const HAS_TIMERS: bool = false;

    fn describe(&self) -> Description {
        self.0.describe()
    }

    fn held(&self, (groups, ..): &Self::State) -> Held {
        Held { keys: Some(groups.len()), ..Held::default() }
    }

    fn save(&self, (groups, ..): &Self::State, out: &mut StateWriter) -> Result<()> {
        groups.iter().try_for_each(|(key, GroupState { state, inputs })| {
            out.entry(key, &SavedGroup { state, inputs: *inputs, expiry: None })
        })
    }

    fn restore(
        &self,
        (groups, ..): &mut Self::State,
        (hash, key): (KeyHint, K),
        SavedGroup { state, inputs, .. }: Self::Saved,
        _watermark: Timestamp,
    ) {
        groups.slot(hash, key, || GroupState { state, inputs });
    }

    fn state(&self) -> Self::State {
        Default::default()
    }

    fn grid(&self) -> Grid {
        Grid::Never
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
        _now: Now,
        out: &mut impl Emit<K, Self::Out, NoSide>,
    ) -> Result<()> {
        let is_add = G::is_add(&value);
        if !is_add && groups.find(hash, key).is_none() {
            *ignored += 1;
            return Ok(());
        }
        let (slot, key, group) = groups.get_or_insert(hash, key, || self.0.start());
        self.0.apply::<false>((key, group), (time, &value), scratch, out)?;
        if !is_add && group.inputs == 0 {
            groups.remove(slot);
        }
        Ok(())
    }

    fn count_losses(&self, (.., ignored): &Self::State, report: &mut Report) {
        report.ignored_retractions += ignored;
    }
}
