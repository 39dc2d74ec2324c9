//! The temporal join, in which each record meets the version that its key had at the record's time.
//!
//! Records and versions both wait for the watermark, and then take effect in the order of time. So a key needs
//! only one version from before the watermark. Each key's [`History`] holds all of this.

mod history;

use std::marker::PhantomData;

use history::{History, Restored};

use super::{Either, Pairing};
use crate::base::{Data, Key, Result};
use crate::dataflow::operator::{Description, Emit, Keyed, Now, Operator};
use crate::dataflow::{Held, MainOrSide};
use crate::operators::table::{Change, ChangeKind};
use crate::report::Report;
use crate::state::{KeyHint, Lookups, StateWriter, TimedState};
use crate::time::{Grid, TimeDomain, Timestamp};

/// A record of a temporal join's second input, whose rows are `R`: a bare row, or a table's [`Change`].
pub trait Version<R>: Data {
    fn kind(&self) -> ChangeKind;

    fn row(&self) -> &R;

    fn into_row(self) -> R;
}

#[diagnostic::do_not_recommend]
impl<R: Data> Version<R> for R {
    fn kind(&self) -> ChangeKind {
        ChangeKind::Insert
    }

    fn row(&self) -> &R {
        self
    }

    fn into_row(self) -> R {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<R: Data> Version<R> for Change<R> {
    fn kind(&self) -> ChangeKind {
        self.kind
    }

    fn row(&self) -> &R {
        &self.row
    }

    fn into_row(self) -> R {
        self.row
    }
}

/// The operator of an inner or a left temporal join with versions of `R`.
///
/// Its side output is taken by what is late. So a *miss*, which is a record that gives no row, goes to the main
/// output as a [`MainOrSide::Side`].
pub(crate) struct TemporalJoin<F, R> {
    pub(crate) pairing: F,
    pub(crate) rows: PhantomData<fn(R)>,
}

pub struct TemporalState<K, L, R> {
    keys: TimedState<K, History<L, R>, 1>,
    misses: u64,
}

impl<K, L, R, V, F> Operator<K, Either<L, V>> for TemporalJoin<F, R>
where
    K: Key,
    L: Data,
    R: Data,
    V: Version<R>,
    F: Pairing<L, R>,
{
    type Out = MainOrSide<F::Out, L>;
    type Side = Either<L, V>;
    type State = TemporalState<K, L, R>;
    type Saved = Restored<L, R>;

    const KEEPS_RECORDS: bool = true;

    fn describe(&self) -> Description {
        Description {
            parameters: String::new(),
            function: String::new(),
            strategy: "each key's version at the watermark, and its later records and versions"
                .into(),
            layout: "versions and waiting records",
        }
    }

    fn state(&self) -> Self::State {
        TemporalState { keys: TimedState::default(), misses: 0 }
    }

    fn held(&self, TemporalState { keys, .. }: &Self::State) -> Held {
        let next_firing = keys.next_firing(History::next_timer);
        Held { keys: Some(keys.len()), windows: None, next_firing }
    }

    fn save(&self, state: &Self::State, out: &mut StateWriter) -> Result<()> {
        state.keys.iter().try_for_each(|(key, history)| {
            let (saved, due) = history.saved();
            out.timed_entry(key, &saved, due)
        })
    }

    fn restore(
        &self,
        TemporalState { keys, .. }: &mut Self::State,
        (hash, key): (KeyHint, K),
        saved: Self::Saved,
        _watermark: Timestamp,
    ) {
        let (slot, _, history) = keys.get_or_insert(hash, &key, || History::restored(saved));
        if let Some(time) = history.next_timer() {
            keys.wake_at(slot, TimeDomain::Event, time);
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
        TemporalState { keys, .. }: &mut Self::State,
        Keyed { time, hash, key, value }: Keyed<'_, K, Either<L, V>>,
        now: Now,
        out: &mut impl Emit<K, Self::Out, Self::Side>,
    ) -> Result<()> {
        // Before the first watermark nothing is late, not even a version that holds from the start of time.
        let is_late = time <= now.watermark && now.watermark != Timestamp::MIN;
        if is_late && value.left().is_some() {
            return out.late(time, value.into_owned());
        }
        let (slot, _, history) = keys.get_or_insert(hash, key, History::default);
        match value.into_owned() {
            Either::Left(record) => history.add_record(time, record),
            Either::Right(change) if !is_late => {
                history.add_change(time, change.kind(), change.into_row());
            }
            // Its time says nothing of when the update was made, so only the `+U` can be late.
            Either::Right(change) if history.has_time_of_its_row(change.kind(), time) => {
                return Ok(());
            }
            // Without a late version, all of its key's later records would meet a stale one.
            Either::Right(change) => {
                history.add_late_change(time, change.kind(), change.row());
                if history.is_empty() {
                    keys.remove(slot);
                }
                return out.late(time, Either::Right(change));
            }
        }
        keys.wake_at(slot, TimeDomain::Event, time);
        Ok(())
    }

    #[inline(always)]
    fn watermark<E: Emit<K, Self::Out, Self::Side>>(
        &self,
        TemporalState { keys, misses }: &mut Self::State,
        now: Now,
        out: &mut E,
    ) -> Result<()> {
        let until = (TimeDomain::Event, now.watermark);
        while let Some((time, slot)) = keys.pop_due(until, E::ORDERED, History::next_timer) {
            let (key, history) = keys.at(slot);
            out.firing(time.wide(), key);
            history.advance_to(time, |record, version| {
                let row = match version {
                    Some(version) => Some(self.pairing.pair(&record, version)),
                    None => self.pairing.lone_left(&record),
                };
                *misses += u64::from(row.is_none());
                out.emit(time, row.map_or(MainOrSide::Side(record), MainOrSide::Main))
            })?;
            match history.next_timer() {
                Some(next) => keys.wake_at(slot, TimeDomain::Event, next),
                None if history.is_empty() => _ = keys.remove(slot),
                None => {}
            }
        }
        Ok(())
    }

    fn count_losses(&self, state: &Self::State, report: &mut Report) {
        report.misses += state.misses;
    }
}
