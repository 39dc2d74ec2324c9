//! Joins the two halves of each update, for a sink that writes them as one event.
//!
//! Both halves come of one input record, and so lie within one step. A checkpoint has nothing to save.

use std::collections::BTreeMap;

use super::ChangeKind::{Delete, Insert, UpdateAfter, UpdateBefore};
use super::{Change, Shaping};
use crate::base::{Result, Text};
use crate::dataflow::{Consumer, Meta, Outline, Setup, StageMetrics, StepContext};
use crate::report::Report;
use crate::time::{Grid, Timestamp};

/// All that has happened to one row.
#[derive(Clone)]
pub enum RowChange<R> {
    /// It is new.
    Create(R),
    /// It was the first, and is now the second.
    Update(R, R),
    /// It is gone.
    Delete(R),
}

impl<R> RowChange<R> {
    /// The row as it is now, or as it was last.
    pub fn row(&self) -> &R {
        let (Self::Create(row) | Self::Update(_, row) | Self::Delete(row)) = self;
        row
    }
}

/// The [`Shaping`] that makes a `-U` and a `+U`, one right after the other, of a deletion and an insertion with
/// the same key. The other deletions come first.
pub(crate) struct UpdatesByKey<F>(pub(crate) F);

impl<R: 'static, F: Fn(&R) -> Option<Text> + Send + Sync> Shaping<R> for UpdatesByKey<F> {
    type Scratch = ();

    fn shape(&self, changes: &mut Vec<(Timestamp, Change<R>)>, (): &mut ()) {
        let deletions = changes.partition_point(|(_, change)| !change.kind.is_add());
        let key = |(_, change): &(Timestamp, Change<R>)| self.0(&change.row);
        match &mut changes[..] {
            all if deletions == 0 || deletions == all.len() => {}
            [old, new] if key(old) != key(new) => {}
            [old, new] => (old.1.kind, new.1.kind) = (UpdateBefore, UpdateAfter),
            all => {
                let mut deleted = BTreeMap::from_iter(all[..deletions].iter().map(key).zip(0..));
                let mut places = Vec::from_iter(0..all.len());
                for new in deletions..all.len() {
                    if let Some(old) = deleted.remove(&key(&all[new])) {
                        (all[old].1.kind, all[new].1.kind) = (UpdateBefore, UpdateAfter);
                        places[old] = new;
                    }
                }
                let mut placed = Vec::from_iter(places.into_iter().zip(changes.drain(..)));
                placed.sort_by_key(|&(place, _)| place);
                changes.extend(placed.into_iter().map(|(_, change)| change));
            }
        }
    }
}

/// The part of a chain that makes an update of a `-U` and the `+U` right after it. A half that is alone, as
/// after a filter, is a deletion or an insertion.
pub(crate) struct JoinUpdates<C>(pub(crate) C);

/// One worker's state of a [`JoinUpdates`].
pub struct Waiting<R, S> {
    /// The last change, if it was a `-U`.
    old: Option<(Meta, R)>,
    next: S,
}

impl<C> JoinUpdates<C> {
    #[inline]
    fn flush<R>(&self, state: &mut Waiting<R, C::State>, cx: &mut StepContext<'_>) -> Result<()>
    where
        C: Consumer<RowChange<R>>,
    {
        let Some((meta, old)) = state.old.take() else { return Ok(()) };
        self.0.record(&mut state.next, meta, RowChange::Delete(old), cx)
    }
}

impl<R: 'static, C: Consumer<RowChange<R>>> Consumer<Change<R>> for JoinUpdates<C> {
    type State = Waiting<R, C::State>;
    const ORDERED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        Waiting { old: None, next: self.0.state(setup) }
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        self.0.grid(stages)
    }

    #[inline]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        Change { kind, row }: Change<R>,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let old = state
            .old
            .take_if(|(of_old, _)| kind == UpdateAfter && of_old.row == meta.row);
        self.flush(state, cx)?;
        let change = match (old, kind) {
            (Some((_, old)), _) => RowChange::Update(old, row),
            (None, Insert | UpdateAfter) => RowChange::Create(row),
            (None, Delete) => RowChange::Delete(row),
            (None, UpdateBefore) => {
                state.old = Some((meta, row));
                return Ok(());
            }
        };
        self.0.record(&mut state.next, meta, change, cx)
    }

    /// A watermark of the record that is being updated does not part the halves.
    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if meta.time == Timestamp::MAX
            || state.old.as_ref().is_some_and(|(old, _)| old.row != meta.row)
        {
            self.flush(state, cx)?;
        }
        self.0.watermark(&mut state.next, meta, cx)
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        let flushed = self.flush(state, cx);
        flushed.and(self.0.end_step(&mut state.next, cx))
    }

    fn outline(&self) -> Outline {
        self.0.outline()
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        self.0.add_metrics(&state.next, metrics)
    }

    fn finish(&self, state: Self::State, report: &mut Report) {
        self.0.finish(state.next, report);
    }
}
