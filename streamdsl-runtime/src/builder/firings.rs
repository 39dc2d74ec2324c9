//! The two ways to go on from a window that fires more than once.

use super::lineage::Lineage;
use super::plan::Fuse;
use super::{Plan, Stream};
use crate::base::{Error, Result, Site};
use crate::dataflow::{Consumer, Meta, Outline, Setup, StageMetrics, StepContext};
use crate::report::Report;
use crate::time::{Grid, Marker, Repeated, Span, TimeMarker, Timestamp};

impl<'a, T: 'static, M: Marker, P: Plan<'a, T>> Stream<'a, T, M, P> {
    /// Takes the rows of every firing of the window before it as separate records, as Flink does. A sum
    /// over them counts an input record once for each firing that covers it, and a firing within the
    /// allowed lateness can be late for the next operator. This call changes only the stream's type.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([1, 2, 3, 4])
    ///         .event_time(|s| Timestamp::from_secs(*s), ascending())
    ///         .window_all(tumbling(10s))
    ///         .trigger(count(2))
    ///         .reduce(|a, b| a + b)
    ///         .every_firing()
    ///         .window_all(tumbling(1h))
    ///         .apply(|_, _, sums| sums.to_vec())
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [[3, 10]]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn every_firing(self) -> Stream<'a, T, M::Time, P> {
        self.graph.note_fact("choice of firings", "every_firing");
        let lineage = Lineage { timestamps: self.lineage.timestamps, ..Lineage::default() };
        Stream::new(self.graph, self.plan).with_lineage(lineage)
    }
}

impl<'a, T: 'static, M: TimeMarker, P: Plan<'a, T>> Stream<'a, T, Repeated<M>, P> {
    /// Makes the window before it emit only the rows of its last firing. They come when the window is
    /// freed: at its end plus its allowed lateness, or for a global window when the input ends. The
    /// watermark from here on is held back by that lateness, so the rows are never late.
    ///
    /// The job refuses to run if the trigger purges, or if another branch takes every firing.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([1, 12, 3])
    ///         .event_time(|s| Timestamp::from_secs(*s), ascending())
    ///         .window_all(tumbling(10s))
    ///         .allowed_lateness(5s)
    ///         .reduce(|a, b| a + b)
    ///         .last_firing()
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [1 + 3, 12]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn last_firing(mut self) -> Stream<'a, T, M, impl Plan<'a, T>> {
        let site = Site::here("last_firing");
        if self.lineage.is_purged {
            let why = "the window before it is purged at each firing, so its last firing would lack \
                       the earlier records; use `.every_firing()`, or remove `purging`";
            self.graph.borrow_mut().check(site, Err(Error::invalid(why)));
        }
        self.lineage.repeating.drain(..).for_each(|window| window.take_last());
        self.graph.note_fact("choice of firings", "last_firing");
        let lag = std::mem::take(&mut self.lineage.lateness);
        self.then(site, Lag(lag))
    }
}

/// Adds a [`LagWatermarks`] to a chain.
struct Lag(Span);

impl<T> Fuse<T> for Lag {
    type Out = T;

    fn before<C: Consumer<T>>(self, site: Site, next: C) -> impl Consumer<T> {
        LagWatermarks { site, lag: self.0, next }
    }
}

/// Sets each watermark back by `lag`, except the one that ends the input. Without this, a window's last
/// firing would come behind the watermark, and be late for the next operator.
struct LagWatermarks<C> {
    site: Site,
    lag: Span,
    next: C,
}

impl<T, C: Consumer<T>> Consumer<T> for LagWatermarks<C> {
    type State = C::State;
    const ORDERED: bool = C::ORDERED;

    fn state(&self, setup: &Setup<'_>) -> C::State {
        self.next.state(setup)
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        if self.next.grid(stages) == Grid::Never { Grid::Never } else { Grid::EXACT }
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut C::State,
        meta: Meta,
        value: T,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.next.record(state, meta, value, cx)
    }

    fn watermark(&self, state: &mut C::State, meta: Meta, cx: &mut StepContext<'_>) -> Result<()> {
        let time = if meta.time == Timestamp::MAX { meta.time } else { meta.time - self.lag };
        self.next.watermark(state, Meta { time, ..meta }, cx)
    }

    fn end_step(&self, state: &mut C::State, cx: &mut StepContext<'_>) -> Result<()> {
        self.next.end_step(state, cx)
    }

    fn outline(&self) -> Outline {
        Outline::operator(self.site, "", self.next.outline())
    }

    fn add_metrics(&self, state: &C::State, metrics: &mut StageMetrics) -> u64 {
        let taken = self.next.add_metrics(state, metrics);
        metrics.took(taken)
    }

    fn finish(&self, state: C::State, report: &mut Report) {
        self.next.finish(state, report);
    }
}
