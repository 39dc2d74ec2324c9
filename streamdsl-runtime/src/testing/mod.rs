//! Testing a pipeline with no threads, sleeps or files.
//!
//! Build the job with [`TestSource`]s and [`TestSink`]s, and give it to a [`Harness`]. The test then
//! pushes records, moves time, and looks at what has reached the sinks.

mod ends;
mod harness;
#[doc(hidden)]
pub mod laws;

pub use ends::{TestSink, TestSource};
pub use harness::{Harness, Snapshot};
