//! The sending side of a junction.

use crate::base::{Data, Key, Result};
use crate::dataflow::{Consumer, Meta, Outline, Setup, StageMetrics, StepContext};
use crate::stage::exchange::{Router, Routing};
use crate::time::{Grid, Timestamp};

/// The end of a chain that feeds one input of a junction. It is a [`Router`] that also keeps rows from
/// decreasing, and lets no watermark be held back.
pub(crate) struct Inlet<'a, K, T> {
    pub(crate) router: Router<'a, K, T>,
    /// Whether the junction's watermark depends on this input's.
    pub(crate) affects_watermark: bool,
}

pub struct InletState<K, T> {
    /// The greatest row of the step so far. A junction orders its inputs by row, so rows must not decrease.
    /// An event without a row of its own, such as a partition's watermark, gets this row.
    row: u32,
    /// The earliest watermark that is worth sending. Earlier ones are dropped here. The router would hold
    /// them back and send them later, which would move them relative to the other input's records.
    due: Timestamp,
    routing: Routing<K, T>,
}

impl<K: Key, T: Data> Consumer<(K, T)> for Inlet<'_, K, T> {
    type State = InletState<K, T>;
    const ORDERED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        let due = self.grid(setup.grids).after(Timestamp::MIN);
        InletState { row: 0, due, routing: self.router.state(setup) }
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        if self.affects_watermark { self.router.grid(stages) } else { Grid::Never }
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        keyed: (K, T),
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        state.row = state.row.max(meta.row);
        self.router
            .record(&mut state.routing, Meta { row: state.row, ..meta }, keyed, cx)
    }

    #[inline(always)]
    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if meta.time < state.due {
            return Ok(());
        }
        (state.row, state.due) = (state.row.max(meta.row), Grid::EXACT.after(meta.time));
        self.router
            .watermark(&mut state.routing, Meta { row: state.row, ..meta }, cx)
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        state.row = 0;
        self.router.end_step(&mut state.routing, cx)
    }

    fn outline(&self) -> Outline {
        self.router.outline()
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        self.router.add_metrics(&state.routing, metrics)
    }
}
