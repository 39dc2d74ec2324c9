//! The operators and engine behind `streamdsl`. Depend on that crate, which is the stable face of
//! this one.
//!
//! Imports run one way: `builder`, `engine`, `io` and `stage`, the operators (`window`, `process`,
//! `join`, `rank`, `table`, `aggregate`), `flow`, then `state` and `time`.

#[cfg(all(feature = "kafka", not(unix)))]
compile_error!("streamdsl's `kafka` feature needs Linux or macOS; on Windows, build under WSL");

pub mod aggregate;
mod bad_record;
mod blame;
pub mod builder;
mod cells;
mod checkpoint;
mod claim;
#[cfg(feature = "cli")]
mod cli;
mod collector;
mod data;
mod debug;
pub mod delta;
mod engine;
mod error;
mod escape;
mod flow;
pub mod io;
mod join;
#[doc(hidden)]
pub mod laws;
pub mod monitor;
mod operator;
pub mod process;
mod rank;
mod report;
mod stage;
mod state;
pub mod table;
pub mod testing;
mod text;
pub mod time;
mod values;
pub mod window;

pub use bad_record::BadRecord;
pub use checkpoint::{transient, with_transient_fields};
#[cfg(feature = "cli")]
pub use cli::RunArgs;
pub use collector::{Collector, Output};
pub use data::{Data, Key};
#[cfg(feature = "cluster")]
pub use engine::Cluster;
pub use engine::{Job, JobHandle, RestoreCheck, on_all_cores};
pub use error::{BoxError, Error, ErrorKind, Position};
pub use join::Either;
pub use operator::NoSide;
pub use report::{LateRecord, Report};
pub use text::Text;
