//! The `max_skew` check, which sets aside records whose timestamps lie too far in the future.

use super::{Consumer, MainOrSide, Meta, Outline, Setup, StageMetrics, StepContext};
use crate::base::{Result, Site, on_behalf_of};
use crate::report::Report;
use crate::time::{Grid, Span, Timestamp};

/// Pairs each record with its timestamp. A record that is more than `limit` ahead of processing time goes
/// to the side output instead, so that it cannot drag the watermark along.
pub(crate) struct LimitSkew<F, C> {
    pub(crate) site: Site,
    pub(crate) timestamp: F,
    pub(crate) limit: Span,
    pub(crate) next: C,
}

impl<T, F, C> Consumer<T> for LimitSkew<F, C>
where
    F: Fn(&T) -> Timestamp + Send + Sync,
    C: Consumer<MainOrSide<(Timestamp, T), T>>,
{
    /// The number of records set aside in this step, and the state of the rest of the chain.
    type State = (u64, C::State);
    const ORDERED: bool = C::ORDERED;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        (0, self.next.state(setup))
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        self.next.grid(stages)
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        value: T,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let time = on_behalf_of(&self.site, meta.row, || (self.timestamp)(&value));
        let record = if time <= cx.step.now + self.limit {
            MainOrSide::Main((time, value))
        } else {
            state.0 += 1;
            MainOrSide::Side(value)
        };
        self.next.record(&mut state.1, meta, record, cx)
    }

    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.next.watermark(&mut state.1, meta, cx)
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        if state.0 > 0 {
            let mut losses = Report::default();
            losses.too_early = std::mem::take(&mut state.0);
            cx.host.count_losses(cx.step, losses);
        }
        self.next.end_step(&mut state.1, cx)
    }

    fn outline(&self) -> Outline {
        Outline::operator(self.site, self.limit.to_string(), self.next.outline())
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        let taken = self.next.add_metrics(&state.1, metrics);
        metrics.took(taken)
    }

    fn finish(&self, state: Self::State, report: &mut Report) {
        self.next.finish(state.1, report);
    }
}
