//! The sending side of a junction.

use crate::base::{Data, Flow, Key};
use crate::dataflow::{Consumer, Cx, Gauge, Meta, Outline, Setup};
use crate::stage::exchange::{Router, Routing};
use crate::time::{Grid, Timestamp};

/// The end of a chain that feeds one input of a junction.
pub(crate) struct Inlet<'a, K, T> {
    pub(crate) router: Router<'a, K, T>,
    /// Whether the junction's time depends on this input's.
    pub(crate) is_heard: bool,
}

pub struct Sending<K, T> {
    /// The greatest row of the step so far. A junction orders its inputs by row, so rows must not
    /// decrease: what has no row of its own, such as a partition's watermark, gets this one.
    row: u32,
    /// The earliest watermark that is worth sending. The router never gets one to hold back, which
    /// would meet the other input's records in another place.
    due: Timestamp,
    routing: Routing<K, T>,
}

impl<K: Key, T: Data> Consumer<(K, T)> for Inlet<'_, K, T> {
    type State = Sending<K, T>;
    const ORDERED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        let due = self.grid(setup.grids).after(Timestamp::MIN);
        Sending { row: 0, due, routing: self.router.state(setup) }
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        if self.is_heard { self.router.grid(stages) } else { Grid::Never }
    }

    #[inline(always)]
    fn record(&self, state: &mut Self::State, meta: Meta, keyed: (K, T), cx: &mut Cx<'_>) -> Flow {
        state.row = state.row.max(meta.row);
        self.router
            .record(&mut state.routing, Meta { row: state.row, ..meta }, keyed, cx)
    }

    #[inline(always)]
    fn watermark(&self, state: &mut Self::State, meta: Meta, cx: &mut Cx<'_>) -> Flow {
        if meta.time < state.due {
            return Ok(());
        }
        (state.row, state.due) = (state.row.max(meta.row), Grid::EXACT.after(meta.time));
        self.router
            .watermark(&mut state.routing, Meta { row: state.row, ..meta }, cx)
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut Cx<'_>) -> Flow {
        state.row = 0;
        self.router.end_step(&mut state.routing, cx)
    }

    fn outline(&self) -> Outline {
        self.router.outline()
    }

    fn gauge(&self, state: &Self::State, gauge: &mut Gauge) -> u64 {
        self.router.gauge(&state.routing, gauge)
    }
}
