//! Testing a pipeline with no threads, sleeps or files.

mod ends;
mod harness;
#[doc(hidden)]
pub mod laws;

pub use ends::{TestSink, TestSource};
pub use harness::{Harness, Snapshot};
