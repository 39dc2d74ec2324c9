//! Reduces the changes that one input record causes to their net effect.
//!
//! One record's changes are consecutive in the stream and lie within one step. So they are only buffered
//! until the next record's begin or the step ends, and a checkpoint has nothing to save.

use serde::Serialize;

use super::{Change, ChangeKind};
use crate::base::{Result, Site, blame};
use crate::dataflow::{Consumer, Meta, Outline, Setup, StageMetrics, StepContext};
use crate::report::Report;
use crate::time::{Grid, Timestamp};
use crate::values::{fingerprint, same};

/// Up to this many changes are compared pair by pair. More are sorted by a fingerprint first.
const FEW: usize = 16;

/// Rewrites one record's net changes before they are passed on. They come as deletions, and then
/// insertions.
pub(crate) trait Shaping<R>: Send + Sync {
    /// Memory that `shape` reuses from one call to the next.
    type Scratch: Default + 'static;

    fn shape(&self, changes: &mut Vec<(Timestamp, Change<R>)>, scratch: &mut Self::Scratch);
}

/// The [`Shaping`] of `net()`, which leaves the net changes as they are.
pub(crate) struct Netted;

impl<R> Shaping<R> for Netted {
    type Scratch = ();

    fn shape(&self, _changes: &mut Vec<(Timestamp, Change<R>)>, (): &mut ()) {}
}

/// The [`Shaping`] that makes upserts: a deletion and an insertion with the same key become one `+U`. A
/// second insertion with that key stays an insertion, so that the next operator finds the key taken and
/// fails the job.
pub(crate) struct AsUpserts<F>(pub(crate) F);

impl<R, K: Ord + 'static, F: Fn(&R) -> K + Send + Sync> Shaping<R> for AsUpserts<F> {
    type Scratch = Vec<(K, usize)>;

    fn shape(&self, changes: &mut Vec<(Timestamp, Change<R>)>, keys: &mut Vec<(K, usize)>) {
        keys.clear();
        keys.extend(changes.iter().map(|(_, change)| self.0(&change.row)).zip(0..));
        keys.sort_unstable();
        for of_key in keys.chunk_by(|a, b| a.0 == b.0) {
            let first_add = of_key.partition_point(|&(_, at)| !changes[at].1.kind.is_add());
            if (1..of_key.len()).contains(&first_add) {
                changes[of_key[first_add - 1].1].1.kind = ChangeKind::UpdateBefore;
                changes[of_key[first_add].1].1.kind = ChangeKind::UpdateAfter;
            }
        }
        changes.retain(|(_, change)| change.kind != ChangeKind::UpdateBefore);
    }
}

/// The part of a chain that buffers each input record's changes, cancels opposite ones, applies `shaping`
/// and passes the rest to `next`.
pub(crate) struct Net<S, C> {
    pub(crate) site: Site,
    pub(crate) shaping: S,
    pub(crate) next: C,
}

/// One worker's state of a [`Net`].
pub struct PendingChanges<R, X, S> {
    /// The source record that caused the buffered changes, as in `Meta::row`.
    row: u32,
    /// How many changes have come in, for the metrics.
    taken: u64,
    changes: Vec<(Timestamp, Change<R>)>,
    /// The latest watermark, held back so that it does not overtake the buffered changes.
    watermark: Option<Timestamp>,
    /// For each change: its row's fingerprint (0 if the changes are few), its index in `changes`, and how
    /// often its row is added on balance.
    balances: Vec<(u64, usize, i64)>,
    /// The changes that are left after cancelling.
    net: Vec<(Timestamp, Change<R>)>,
    scratch: X,
    next: S,
}

impl<R: Clone + PartialEq + Serialize, X, S> PendingChanges<R, X, S> {
    /// Fills `net` with the changes that do not cancel out: deletions first, and then insertions.
    fn cancel_opposites(&mut self) {
        let Self { changes, balances, net, .. } = self;
        // The commonest changes by far, an update and a single one, are net already.
        let is_net = match &changes[..] {
            [(_, old), (_, new)] => {
                !old.kind.is_add() && new.kind.is_add() && !same(&old.row, &new.row)
            }
            other => other.len() < 2,
        };
        if is_net {
            for (_, Change { kind, .. }) in &mut *changes {
                *kind = if kind.is_add() { ChangeKind::Insert } else { ChangeKind::Delete };
            }
            return net.append(changes);
        }
        let are_many = changes.len() > FEW;
        balances.clear();
        balances.extend(changes.iter().zip(0..).map(|((_, Change { kind, row }), at)| {
            (if are_many { fingerprint(row) } else { 0 }, at, if kind.is_add() { 1 } else { -1 })
        }));
        balances.sort_unstable();
        // The first of equal rows takes over the balance of the others.
        for alike in balances.chunk_by_mut(|a, b| a.0 == b.0) {
            for later in 1..alike.len() {
                let row = |at: usize| &changes[alike[at].1].1.row;
                if let Some(first) = (0..later).find(|&first| same(row(first), row(later))) {
                    alike[first].2 += std::mem::take(&mut alike[later].2);
                }
            }
        }
        balances.sort_unstable_by_key(|&(_, at, balance)| (balance > 0, at));
        for &(_, at, balance) in &*balances {
            let (time, Change { row, .. }) = &changes[at];
            let kind = if balance > 0 { ChangeKind::Insert } else { ChangeKind::Delete };
            net.extend((0..balance.abs()).map(|_| (*time, Change { kind, row: row.clone() })));
        }
    }
}

impl<S, C> Net<S, C> {
    /// Passes on the net effect of the buffered changes, and then the watermark that was held back.
    #[inline(never)]
    fn flush<R>(
        &self,
        state: &mut PendingChanges<R, S::Scratch, C::State>,
        cx: &mut StepContext<'_>,
    ) -> Result<()>
    where
        R: Clone + PartialEq + Serialize,
        S: Shaping<R>,
        C: Consumer<Change<R>>,
    {
        let row = state.row;
        state.taken += state.changes.len() as u64;
        // Catch a panic in user code, so that the buffers are still cleared. Otherwise the end of the
        // step would flush the same changes again.
        let shaped = crate::base::catch(|| {
            blame(&self.site, row, || {
                state.cancel_opposites();
                self.shaping.shape(&mut state.net, &mut state.scratch);
                Ok(())
            })
        });
        state.changes.clear();
        let (mut net, watermark) = (state.net.drain(..), state.watermark.take());
        shaped?;
        net.try_for_each(|(time, change)| {
            self.next.record(&mut state.next, Meta { time, row }, change, cx)
        })?;
        watermark
            .map_or(Ok(()), |time| self.next.watermark(&mut state.next, Meta { time, row }, cx))
    }
}

impl<R, S, C> Consumer<Change<R>> for Net<S, C>
where
    R: Clone + PartialEq + Serialize + 'static,
    S: Shaping<R>,
    C: Consumer<Change<R>>,
{
    type State = PendingChanges<R, S::Scratch, C::State>;
    const ORDERED: bool = true;
    const NETTED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        let (changes, balances, net, scratch) = Default::default();
        PendingChanges {
            row: 0,
            taken: 0,
            changes,
            watermark: None,
            balances,
            net,
            scratch,
            next: self.next.state(setup),
        }
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        self.next.grid(stages)
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        change: Change<R>,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if meta.row != state.row {
            self.flush(state, cx)?;
            state.row = meta.row;
        }
        state.changes.push((meta.time, change));
        Ok(())
    }

    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if meta.row > state.row {
            self.flush(state, cx)?;
            state.row = meta.row;
        }
        state.watermark = Some(meta.time);
        Ok(())
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        self.flush(state, cx)?;
        state.row = 0;
        self.next.end_step(&mut state.next, cx)
    }

    fn outline(&self) -> Outline {
        Outline::operator(self.site, "", self.next.outline())
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        self.next.add_metrics(&state.next, metrics);
        metrics.took(state.taken)
    }

    fn finish(&self, state: Self::State, report: &mut Report) {
        self.next.finish(state.next, report);
    }
}
