//! The operators and engine behind `streamdsl`. Depend on that crate, which is the stable face of
//! this one.
//!
//! Each folder imports only from those before it in the map of `docs/architecture.md`, which also follows
//! one record through them. [`connector`] and [`formats`] are for streamdsl's connector crates.

mod base;
pub mod builder;
mod cells;
mod checkpoint;
#[cfg(feature = "cli")]
mod cli;
pub mod connector;
mod dataflow;
mod disk;
mod engine;
pub mod formats;
pub mod io;
mod job;
pub mod monitor;
mod objects;
mod operators;
mod report;
mod stage;
mod state;
pub mod testing;
pub mod time;
mod values;

pub use base::{
    BadRecord, BoxError, Collector, Data, Error, ErrorKind, Key, Output, Position, Text,
};
pub use checkpoint::{transient, with_transient_fields};
#[cfg(feature = "cli")]
pub use cli::{FormatArgs, RunArgs};
pub use dataflow::operator::NoSide;
#[cfg(feature = "cluster")]
pub use engine::cluster::Cluster;
pub use engine::core::pin::on_all_cores;
pub use engine::core::restore::RestoreCheck;
pub use job::{Job, JobHandle};
pub use operators::join::Either;
pub use operators::{aggregate, delta, over, pattern, process, table, window};
pub use report::{LateRecord, Report};
#[cfg(feature = "tokio")]
pub use {job::JobStream, stage::calls::FailedCall};
