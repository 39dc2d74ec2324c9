//! Sources and sinks. The manual's `docs/connectors.md` describes the formats.

mod channel;
mod csv;
mod feed;
mod file;
#[cfg(feature = "json")]
mod json;
#[cfg(feature = "json")]
mod jsonl;
#[cfg(feature = "kafka")]
pub mod kafka;
mod lines;
mod memory;
mod names;
mod print;
mod pull;
mod sink;
mod source;
mod time_options;
mod transactional;
mod weight;

pub use self::csv::{Csv, csv, tsv};
pub(crate) use file::LineWriter;
pub use file::Location;
#[cfg(feature = "glob")]
pub use file::glob;
#[cfg(feature = "json")]
pub use jsonl::{JsonLines, jsonl};
pub use lines::{Lines, lines};
pub(crate) use memory::{Collect, ForEach, Rows, ViewWriter};
pub(crate) use print::Print;
pub use sink::{IntoSink, Sink};
pub use source::{IntoSource, Replayable, Source, replayable};
pub use transactional::TransactionalSink;

/// Tells apart the impls of [`IntoSource`] and [`IntoSink`], which could otherwise overlap.
mod kind {
    pub enum BuiltIn {}
    pub enum Custom {}
    pub enum Transactional {}
}
