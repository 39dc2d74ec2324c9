//! Formats: how records are spelled as bytes, whatever carries those bytes.
//!
//! A format knows nothing of files or Kafka, and a transport knows nothing of CSV or JSON. They meet
//! in [`ReadFormat`] and [`WriteFormat`], each of which has one required method, for one record. That
//! is all that a transport of messages needs. A transport of byte streams, such as a file, takes
//! whole blocks of lines instead, and a format can override those methods to be faster.
//!
//! This module is for the connector crates of streamdsl, and may change in any release.

mod assembler;
#[cfg(feature = "avro")]
pub mod avro;
pub(crate) mod bits;
mod block;
#[cfg(any(feature = "avro", feature = "json", feature = "parquet"))]
#[cfg_attr(
    not(all(feature = "avro", feature = "json", feature = "parquet")),
    allow(dead_code, reason = "each format uses a part of it")
)]
mod counted_time;
pub(crate) mod csv;
#[cfg(feature = "json")]
pub mod debezium;
#[cfg(any(feature = "avro", feature = "parquet"))]
#[cfg_attr(not(feature = "avro"), allow(dead_code, reason = "each format uses a part of it"))]
mod decimal;
#[cfg(any(feature = "avro", feature = "json", feature = "parquet"))]
mod decimal_fit;
mod encoded_rows;
mod format;
#[cfg(any(feature = "avro", feature = "parquet"))]
mod forwarding;
mod framing;
#[cfg(feature = "json")]
pub(crate) mod json;
mod line_syntax;
mod lines;
pub mod logs;
#[cfg(any(feature = "avro", feature = "json", feature = "parquet"))]
mod misfit;
mod multiline;
mod names;
mod not_text;
mod packing;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
mod print;
#[cfg(any(feature = "avro", feature = "json", feature = "parquet"))]
#[cfg_attr(
    not(all(feature = "avro", feature = "json", feature = "parquet")),
    allow(dead_code, reason = "each format uses a part of it")
)]
mod probe;
mod rejects;
mod sample;
mod spellings;

pub(crate) use assembler::{Assembler, LineAssembler, SavedColumns};
pub use block::SourceBlock;
pub(crate) use block::{Block, Header, PAD, without_line_end};
pub use csv::{CsvFormat, CsvRecordReader};
pub(crate) use encoded_rows::{EncodedRows, LineEncoder, RowRun};
pub use format::{Format, ReadFormat, WriteFormat};
pub use framing::Framing;
#[cfg(feature = "json")]
pub use json::{JsonFormat, read_json};
pub(crate) use line_syntax::{LineSyntax, Mark, QuoteState, Separator};
pub(crate) use lines::LineFormat;
pub(crate) use multiline::RecordStart;
pub(crate) use not_text::{NOT_UTF8, stray_start};
pub(crate) use packing::{Packing, PackingScope, RowBlock, Sealing};
pub(crate) use print::Print;
pub(crate) use print::printed;
pub use rejects::Rejects;
pub(crate) use rejects::bad_record;
pub(crate) use sample::Sampled;
