//! Sources and sinks. The manual's `docs/connectors.md` describes the formats.

mod channel;
mod csv;
mod file;
#[cfg(feature = "json")]
mod jsonl;
mod lines;
mod memory;
mod pull;
mod sink;
mod source;
mod time_options;
mod transactional;

pub(crate) use file::FileWriter;
#[doc(hidden)]
pub use file::FormattedFile;
pub use file::Location;
#[cfg(feature = "glob")]
pub use file::glob;
#[cfg(feature = "json")]
pub use jsonl::{JsonLines, jsonl};
pub use lines::{Lines, lines};
pub(crate) use memory::{Collect, ForEach, ViewWriter};
pub use sink::Sink;
pub use source::{Replayable, Source, replayable};
pub use transactional::TransactionalSink;

pub use self::csv::{Csv, csv, tsv};
pub use crate::connector::{IntoSink, IntoSource};
