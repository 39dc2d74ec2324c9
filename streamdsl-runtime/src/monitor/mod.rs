//! Looking at a job: its plan before it runs, and its figures while it does.

mod checkpoints;
mod explain;
mod graph;
mod mermaid;
mod metrics;
mod overdue_stop;
mod pace;
mod status;

pub use checkpoints::CheckpointStatus;
pub use explain::Explanation;
pub(crate) use graph::JobGraph;
pub(crate) use metrics::JobMetrics;
pub use status::{Holdup, OperatorStatus, Status};

pub use crate::dataflow::partitions::PartitionStatus;
