//! Sources and sinks. The manual's `docs/connectors.md` describes the formats.

mod channel;
pub(crate) mod file;
#[cfg(feature = "json")]
mod jsonl;
#[cfg(feature = "kafka")]
pub mod kafka;
mod lines;
mod memory;
mod pull;
mod sink;
mod source;
mod time_options;
mod transactional;

pub(crate) use file::LineWriter;
pub use file::Location;
#[cfg(feature = "glob")]
pub use file::glob;
#[cfg(feature = "json")]
pub use jsonl::{JsonLines, jsonl};
pub use lines::{Lines, lines};
pub(crate) use memory::{Collect, ForEach, Rows, ViewWriter};
pub use sink::{IntoSink, Sink};
pub use source::{IntoSource, Replayable, Source, replayable};
pub use transactional::TransactionalSink;

pub use crate::formats::csv::{Csv, csv, tsv};
pub(crate) use crate::formats::print::Print;

/// Tells apart the impls of [`IntoSource`] and [`IntoSink`], which could otherwise overlap.
mod kind {
    pub enum BuiltIn {}
    pub enum Custom {}
    pub enum Transactional {}
}
