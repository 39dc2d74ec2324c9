//! The fused push chain: everything that happens to a record between two exchanges.
//!
//! A chain is built once and shared by all workers. What a worker changes is in its own `State`.

mod call_board;
mod event_time;
mod fold;
mod fork;
mod host;
mod link;
mod message_keys;
pub(crate) mod operator;
mod outlet;
mod outline;
pub(crate) mod partitions;
mod skew;
mod splice;
mod spread;
mod stride;
mod transactions;

pub(crate) use call_board::CallBoard;
pub use call_board::CallStatus;
pub(crate) use event_time::{AssignTime, END_OF_INPUT};
pub(crate) use fold::Fold;
pub use fork::MainOrSide;
pub(crate) use fork::{Branch, CopyEvents, Fork, SideSplitter, copy_events};
#[cfg(feature = "tokio")]
pub(crate) use host::NO_ROW;
pub use host::StepLoad;
pub(crate) use host::{
    BufferOwner, Envelope, Host, IdleInputs, PORTS, Payload, Permit, Setup, StageId, Step,
    StepContext,
};
pub(crate) use link::{
    Filter, FilterMap, FlatMap, Inspect, KeyByField, Link, Map, MapValues, Then, TryMap, Unlisted,
};
pub use message_keys::{ChunkKeys, MessageKey, TableUse};
pub use outlet::Batch;
pub(crate) use outlet::Outlet;
pub(crate) use outline::{Held, Outline, OutlinePart, StageMetrics};
pub(crate) use partitions::PartitionTurn;
pub use partitions::{PartitionTable, Partitions};
pub(crate) use skew::LimitSkew;
pub(crate) use splice::{EncodedPart, Pick, Splice, SplicedSink};
pub(crate) use spread::{Spread, SpreadKey};
pub(crate) use stride::Stride;
pub use transactions::{CommitPoint, Transactions};

use crate::base::Result;
use crate::checkpoint::Section;
use crate::report::Report;
use crate::time::{Grid, Timestamp};

/// What travels beside a record or a watermark.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct Meta {
    /// The timestamp, which is `Timestamp::MIN` until one is assigned, or the watermark.
    pub(crate) time: Timestamp,
    /// The source record that caused this one, as its offset from the step's origin.
    pub(crate) row: u32,
}

/// The earliest watermark that a chain with this grid can tell from none. The end of the input
/// reaches every chain.
pub(crate) fn first_relevant_watermark(grid: Grid) -> Timestamp {
    if grid == Grid::Never { Timestamp::MAX } else { Timestamp::MIN }
}

/// The rest of a chain, as seen from upstream.
pub trait Consumer<T>: Send + Sync {
    type State: 'static;

    /// Whether the order of the records can be told from here on.
    const ORDERED: bool;

    /// Whether changes that cancel each other are dropped before anything can see them.
    const NETTED: bool = false;

    fn state(&self, setup: &Setup<'_>) -> Self::State;

    /// For the first part of a junction's chain: takes back the sections that it has saved.
    fn restore(&self, _state: &mut Self::State, _sections: &[Section]) -> Result<()> {
        Ok(())
    }

    /// The watermarks that matter from here on, given those of each later stage.
    fn grid(&self, stages: &[Grid]) -> Grid;

    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        value: T,
        cx: &mut StepContext<'_>,
    ) -> Result<()>;

    /// The first half of `record`, for a caller that would have to copy the record: whether a filter
    /// at the start of the chain lets it through.
    #[inline(always)]
    fn admits(&self, _state: &mut Self::State, _meta: Meta, _value: &T) -> bool {
        true
    }

    /// The second half of `record`, for a record that has been admitted.
    #[inline(always)]
    fn record_admitted(
        &self,
        state: &mut Self::State,
        meta: Meta,
        value: T,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.record(state, meta, value, cx)
    }

    /// Offers the text of the next record's `String` key. If it is taken, that record must come with
    /// an empty key.
    #[inline(always)]
    fn take_next_key(&self, _state: &mut Self::State, _key: &str) -> bool {
        false
    }

    /// A step can start with watermarks that earlier steps, on other workers, have passed.
    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()>;

    /// Hands on everything that is buffered. This is also called after a failure.
    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()>;

    /// Whether the chain, after a keyed operator, can run on the key's worker. Its operators must be
    /// pure and give at most one record for each, and its sinks must all be [`SplicedSink`]s.
    fn encodes_before_merge(&self) -> bool {
        false
    }

    /// For a chain that encodes before the merge: takes all buffered records as far as the sinks.
    fn flush(&self, _state: &mut Self::State, _cx: &mut StepContext<'_>) -> Result<()> {
        Ok(())
    }

    /// For a chain that encodes before the merge: visits its sinks, always in the same order.
    fn each_sink(&self, _state: &mut Self::State, _visit: &mut dyn FnMut(&mut dyn SplicedSink)) {}

    fn outline(&self) -> Outline;

    /// Adds the figures of each part of the outline, and gives the records that this one has taken.
    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64;

    /// Called once on each worker, if the job has succeeded.
    fn finish(&self, _state: Self::State, _report: &mut Report) {}
}
