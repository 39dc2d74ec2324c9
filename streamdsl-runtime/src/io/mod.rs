//! The built-in sources and sinks, and the traits for a user's own. The manual's `docs/connectors.md`
//! describes them.

// `avro`, `csv`, `jsonl`, `parquet` and `lines` are the builders of files. Each pairs a format from `formats` with the
// transport in `file`, and the first four share `time_options`. `debezium` has those of change events.
//
// `source`, `sink` and `transactional` have the traits that users implement, and adapt them to the traits
// in `connector`. `pull` is that adapter for a `Source`.
//
// `channel`, `memory` and `view` hand rows to the program that runs the job, and `async_ends` does so for async code.

#[cfg(feature = "tokio")]
mod async_ends;
#[cfg(feature = "avro")]
mod avro;
mod channel;
mod csv;
#[cfg(feature = "json")]
mod debezium;
mod file;
#[cfg(feature = "json")]
mod json;
#[cfg(feature = "json")]
mod jsonl;
mod lines;
mod logs;
mod memory;
#[cfg(feature = "parquet")]
mod parquet;
mod pull;
mod sink;
mod source;
mod time_options;
mod transactional;
mod view;

#[cfg(all(feature = "avro", feature = "json"))]
pub use debezium::{DebeziumAvro, debezium_avro};
#[cfg(feature = "json")]
pub use debezium::{DebeziumJson, DebeziumMessages, debezium_json};
pub(crate) use file::FileWriter;
pub use file::FormattedFile;
pub use file::Location;
#[cfg(feature = "glob")]
pub use file::glob;
pub use file::{PartitionLevels, Partitioned};
#[cfg(feature = "json")]
pub use json::{Json, json};
#[cfg(feature = "json")]
pub use jsonl::{JsonLines, jsonl};
pub use lines::{Lines, lines};
#[cfg(feature = "regex")]
pub use logs::log_pattern;
pub use logs::{Log, access_log, logfmt, syslog};
pub(crate) use memory::{Collect, ForEach};
pub use sink::Sink;
pub use source::{Replayable, Source, replayable};
pub use transactional::TransactionalSink;
pub(crate) use view::ViewWriter;

#[cfg(feature = "avro")]
pub use self::avro::{Avro, avro};
pub use self::csv::{Csv, csv, tsv};
#[cfg(feature = "parquet")]
pub use self::parquet::{Parquet, parquet};
pub use crate::connector::{IntoSink, IntoSource};
#[cfg(feature = "avro")]
pub use crate::formats::avro::{AvroCodec, avro_schema};
#[cfg(feature = "json")]
pub use crate::formats::debezium::{DebeziumEvent, DebeziumOp, DebeziumType};
#[cfg(feature = "regex")]
pub use crate::formats::logs::LogPattern;
pub use crate::formats::logs::{AccessLog, Logfmt, Syslog};
#[cfg(feature = "parquet")]
pub use crate::formats::parquet::ParquetCodec;
