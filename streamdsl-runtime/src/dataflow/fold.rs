use std::sync::{Mutex, PoisonError};

use super::{Consumer, Cx, Gauge, Meta, Outline, Part, Setup};
use crate::base::{Flow, Site, on_behalf_of};
use crate::report::Report;
use crate::time::Grid;

/// The sink for those who do not care about order: each worker folds its own rows.
pub(crate) struct Fold<'a, A, F, G> {
    pub(crate) site: Site,
    pub(crate) total: Mutex<&'a mut A>,
    pub(crate) add: F,
    pub(crate) merge: G,
}

#[derive(Default)]
#[repr(C)]
pub struct Partial<A> {
    value: A,
    /// Next to the user's own counters, `rows` would be added with them as a vector, which takes
    /// three times as long.
    _gap: [u64; 4],
    rows: u64,
}

impl<T, A, F, G> Consumer<T> for Fold<'_, A, F, G>
where
    A: Default + Send + 'static,
    F: Fn(&mut A, T) + Send + Sync,
    G: Fn(&mut A, A) + Send + Sync,
{
    type State = Partial<A>;
    const ORDERED: bool = false;

    fn state(&self, _setup: &Setup<'_>) -> Partial<A> {
        Partial::default()
    }

    fn grid(&self, _stages: &[Grid]) -> Grid {
        Grid::Never
    }

    #[inline(always)]
    fn record(&self, state: &mut Partial<A>, meta: Meta, value: T, _cx: &mut Cx<'_>) -> Flow {
        state.rows += 1;
        on_behalf_of(&self.site, meta.row, || (self.add)(&mut state.value, value));
        Ok(())
    }

    #[inline(always)]
    fn watermark(&self, _state: &mut Partial<A>, _meta: Meta, _cx: &mut Cx<'_>) -> Flow {
        Ok(())
    }

    fn end_step(&self, _state: &mut Partial<A>, _cx: &mut Cx<'_>) -> Flow {
        Ok(())
    }

    fn outline(&self) -> Outline {
        Outline::end(Part::Operator(self.site, "on each worker, in no order".into()))
    }

    fn gauge(&self, state: &Partial<A>, gauge: &mut Gauge) -> u64 {
        gauge.report.records_out += state.rows;
        gauge.took(state.rows)
    }

    fn finish(&self, state: Partial<A>, report: &mut Report) {
        if state.rows > 0 {
            report.records_out += state.rows;
            let mut total = self.total.lock().unwrap_or_else(PoisonError::into_inner);
            on_behalf_of(&self.site, 0, || (self.merge)(&mut total, state.value));
        }
    }
}
