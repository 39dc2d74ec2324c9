//! What a database says of a table that has a key, and how that reaches the table's stored rows.

use crate::base::Result;
use crate::dataflow::{Consumer, Meta, Outline, Setup, StageMetrics, StepContext};
use crate::report::Report;
use crate::time::{Grid, Span, Timestamp};

/// One change to a table whose keys are `K`, and whose rows are stored as `V`.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit<K, V> {
    /// Gives the key this row, whether or not it has one.
    Put(K, V),
    /// Deletes the key's row, if it has one.
    Delete(K),
    /// Deletes all rows.
    Truncate,
}

/// The part of a chain that passes edits on to an exchange.
///
/// A truncation must reach every worker at its place among the records, which is just what an advance of the
/// watermark does. Edits have no event time, so each truncation is sent as one. Its time means nothing, and
/// grows only because the exchange drops a watermark that does not.
pub(crate) struct SplitEdits<C>(pub(crate) C);

impl<K, V, C: Consumer<(K, Option<V>)>> Consumer<Edit<K, V>> for SplitEdits<C> {
    /// The time of this worker's last truncation, and the rest of the chain.
    type State = (Timestamp, C::State);
    const ORDERED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        (Timestamp::from_millis(0), self.0.state(setup))
    }

    fn grid(&self, _stages: &[Grid]) -> Grid {
        Grid::Never
    }

    #[inline(always)]
    fn record(
        &self,
        (truncated, next): &mut Self::State,
        meta: Meta,
        edit: Edit<K, V>,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let upsert = match edit {
            Edit::Put(key, value) => (key, Some(value)),
            Edit::Delete(key) => (key, None),
            Edit::Truncate => {
                *truncated = *truncated + Span::from_millis(1);
                return self.0.watermark(next, Meta { time: *truncated, ..meta }, cx);
            }
        };
        self.0.record(next, meta, upsert, cx)
    }

    /// Passes on only the end of the input.
    fn watermark(
        &self,
        (_, next): &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if meta.time == Timestamp::MAX { self.0.watermark(next, meta, cx) } else { Ok(()) }
    }

    fn end_step(&self, (_, next): &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        self.0.end_step(next, cx)
    }

    fn outline(&self) -> Outline {
        self.0.outline()
    }

    fn add_metrics(&self, (_, next): &Self::State, metrics: &mut StageMetrics) -> u64 {
        self.0.add_metrics(next, metrics)
    }

    fn finish(&self, (_, next): Self::State, report: &mut Report) {
        self.0.finish(next, report);
    }
}
