//! Looking at a job: its plan before it runs, and its figures while it does.

mod board;
mod checkpoints;
mod explain;
mod layout;
mod mermaid;
mod pace;
mod status;

pub(crate) use board::Board;
pub use checkpoints::CheckpointStatus;
pub use explain::Explanation;
pub(crate) use layout::Layout;
pub use status::{Holdup, OperatorStatus, Status};

pub use crate::dataflow::partitions::PartitionStatus;
