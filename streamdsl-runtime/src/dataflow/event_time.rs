//! The `event_time` operator, which gives records their timestamps and makes watermarks from them.

use std::rc::Rc;

use super::{Consumer, Meta, Outline, Setup, StageMetrics, StepContext};
use crate::base::{Result, Site, on_behalf_of};
use crate::dataflow::PartitionTurn;
use crate::report::Report;
use crate::time::{Grid, Span, Timestamp};

/// How a plan shows the `end_of_input()` strategy, which gives no watermark before the input ends.
pub(crate) const END_OF_INPUT: &str = "end_of_input()";

/// Gives each record its timestamp, and follows the record with a watermark if it is the newest so far.
///
/// A worker knows only the steps that it has run itself, so its watermarks may be stale. The next keyed
/// stage sees all steps in order, and ignores a watermark that does not advance.
pub(crate) struct AssignTime<F, C> {
    pub(crate) site: Site,
    pub(crate) timestamp: F,
    /// How far out of order records may be. With `None`, there is no watermark before the end of the input.
    pub(crate) delay: Option<Span>,
    pub(crate) next: C,
}

/// One worker's state for an [`AssignTime`].
pub struct AssignTimeState<S> {
    /// The newest timestamp seen. After a source with partitions, it covers the present step alone.
    time: Timestamp,
    /// The newest timestamp of earlier steps, if `time` leaves them out. It is kept for the report.
    earlier: Timestamp,
    /// The oldest timestamp seen, for the report.
    oldest: Timestamp,
    /// How far the watermark trails the newest timestamp. It is `None` if no watermarks are to be made.
    lag: Option<Span>,
    /// The delay, until it has been entered in the job's ledger. The advice on late records is based on it.
    unnoted_delay: Option<Span>,
    /// After a source with partitions: the handle through which this operator learns how far it may move
    /// time, and the operator's index among that source's `event_time`s.
    turn: Option<(Rc<PartitionTurn>, usize)>,
    next: S,
}

impl<T, F: Fn(&T) -> Timestamp + Send + Sync, C: Consumer<T>> Consumer<T> for AssignTime<F, C> {
    type State = AssignTimeState<C::State>;
    const ORDERED: bool = C::ORDERED;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        let delay = self.delay.filter(|_| self.next.grid(setup.grids) != Grid::Never);
        let turn = setup.turn.clone().filter(|_| delay.is_some()).map(|turn| {
            let clock = turn.join();
            (turn, clock)
        });
        AssignTimeState {
            time: Timestamp::MIN,
            earlier: Timestamp::MIN,
            oldest: Timestamp::MAX,
            lag: delay.map(|delay| delay + Span::from_millis(1)),
            unnoted_delay: self.delay,
            turn,
            next: self.next.state(setup),
        }
    }

    fn grid(&self, _stages: &[Grid]) -> Grid {
        Grid::Never
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        value: T,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let row = meta.row;
        let time = on_behalf_of(&self.site, row, || (self.timestamp)(&value));
        self.next.record(&mut state.next, Meta { time, row }, value, cx)?;
        if time < state.oldest {
            std::hint::cold_path();
            state.oldest = time;
        }
        if time <= state.time {
            return Ok(());
        }
        state.time = time;
        let Some(lag) = state.lag else { return Ok(()) };
        let time = state
            .turn
            .as_ref()
            .map_or(time, |(turn, clock)| time.min(turn.limit(*clock)));
        self.next
            .watermark(&mut state.next, Meta { time: time - lag, row }, cx)
    }

    /// Drops the watermarks from upstream, since this operator makes its own. The end of the input passes.
    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if meta.time < Timestamp::MAX {
            return Ok(());
        }
        self.next.watermark(&mut state.next, meta, cx)
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        if let Some(delay) = state.unnoted_delay.take() {
            let mut report = Report::default();
            report.delay = delay;
            cx.host.count_losses(cx.step, report);
        }
        let reached = state.turn.as_ref().and_then(|(turn, clock)| {
            state.earlier = state.earlier.max(state.time);
            turn.report(*clock, std::mem::replace(&mut state.time, Timestamp::MIN))
        });
        if let Some(time) = cx
            .step
            .watermark
            .or(reached.zip(state.lag).map(|(time, lag)| time - lag))
        {
            self.next.watermark(&mut state.next, Meta { time, row: 0 }, cx)?;
        }
        self.next.end_step(&mut state.next, cx)
    }

    fn outline(&self) -> Outline {
        let detail = match self.delay {
            None => END_OF_INPUT.into(),
            Some(Span::ZERO) => "ascending()".into(),
            Some(delay) => format!("max_delay({delay})"),
        };
        Outline::operator(self.site, detail, self.next.outline())
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        metrics.report.saw_times(state.oldest, state.time.max(state.earlier));
        let taken = self.next.add_metrics(&state.next, metrics);
        metrics.took(taken)
    }

    fn finish(&self, state: Self::State, report: &mut Report) {
        report.saw_times(state.oldest, state.time.max(state.earlier));
        self.next.finish(state.next, report);
    }
}
