//! The `fold` sink, which needs no exchange and no merge.

use std::sync::{Mutex, PoisonError};

use super::{Consumer, Meta, Outline, OutlinePart, Setup, StageMetrics, StepContext};
use crate::base::{Result, Site, on_behalf_of};
use crate::report::Report;
use crate::time::Grid;

/// A sink that ignores order. Each worker folds its own rows with `add`. At the job's end, `merge` joins
/// the workers' values into `total`.
pub(crate) struct Fold<'a, A, F, G> {
    pub(crate) site: Site,
    pub(crate) total: Mutex<&'a mut A>,
    pub(crate) add: F,
    pub(crate) merge: G,
}

/// One worker's folded value, and the number of rows in it.
#[derive(Default)]
#[repr(C)]
pub struct FoldState<A> {
    value: A,
    /// Keeps `rows` apart from `value`. Next to the user's own counters, the compiler would update them all
    /// with one vector addition, which takes three times as long.
    _gap: [u64; 4],
    rows: u64,
}

impl<T, A, F, G> Consumer<T> for Fold<'_, A, F, G>
where
    A: Default + Send + 'static,
    F: Fn(&mut A, T) + Send + Sync,
    G: Fn(&mut A, A) + Send + Sync,
{
    type State = FoldState<A>;
    const ORDERED: bool = false;

    fn state(&self, _setup: &Setup<'_>) -> FoldState<A> {
        FoldState::default()
    }

    fn grid(&self, _stages: &[Grid]) -> Grid {
        Grid::Never
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut FoldState<A>,
        meta: Meta,
        value: T,
        _cx: &mut StepContext<'_>,
    ) -> Result<()> {
        state.rows += 1;
        on_behalf_of(&self.site, meta.row, || (self.add)(&mut state.value, value));
        Ok(())
    }

    #[inline(always)]
    fn watermark(
        &self,
        _state: &mut FoldState<A>,
        _meta: Meta,
        _cx: &mut StepContext<'_>,
    ) -> Result<()> {
        Ok(())
    }

    fn end_step(&self, _state: &mut FoldState<A>, _cx: &mut StepContext<'_>) -> Result<()> {
        Ok(())
    }

    fn outline(&self) -> Outline {
        Outline::end(OutlinePart::Operator(self.site, "on each worker, in no order".into()))
    }

    fn add_metrics(&self, state: &FoldState<A>, metrics: &mut StageMetrics) -> u64 {
        metrics.report.records_out += state.rows;
        metrics.took(state.rows)
    }

    fn finish(&self, state: FoldState<A>, report: &mut Report) {
        if state.rows > 0 {
            report.records_out += state.rows;
            let mut total = self.total.lock().unwrap_or_else(PoisonError::into_inner);
            on_behalf_of(&self.site, 0, || (self.merge)(&mut total, state.value));
        }
    }
}
