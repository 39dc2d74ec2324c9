//! Files as a transport, for any format. `formatted` pairs it with a format, `location` says which files
//! (with `glob` and `order`), and `options` has the user's settings.
//!
//! On the way in:
//!
//! - `bytes` opens and decompresses a file (with `gzip`), and `text` makes it UTF-8. `open_file` notices
//!   if the file changes.
//! - `split` cuts the text into blocks of whole records, whose ends `scan` finds. `holding` keeps back what
//!   may be a footer or an unfinished record. `block_cutter` goes from file to file.
//! - `reader` hands the blocks to the workers, whose `decoder` gives them to the format. With `portions`,
//!   a slow job takes less than a block in a step.
//! - With `read_ahead`, the workers read a plain file side by side. With `cluster`, several processes do.
//! - `inputs` lists the files and keeps the position. `resume` finds a checkpoint's position again, by what
//!   `known` has stored of each file.
//! - `live` takes the place of `inputs` for files that come, grow and are rotated while they are read.
//! - `container` takes the place of the cutter, the reader and the decoder for Avro, which has no lines. `parquet` does
//!   so for Parquet.
//! - `immutable` takes the place of `inputs` and `live` for objects and for Parquet.
//!
//! On the way out, `writer` gives a format's bytes to `output`, which does all the writing as
//! `write_options` say. `partition` finds each row's folder.
//!
//! Both ways use `identity` to tell whether two paths are one file.

mod block_cutter;
mod bytes;
mod cluster;
#[cfg(feature = "avro")]
mod container;
mod decoder;
mod formatted;
#[cfg(feature = "glob")]
mod glob;
#[cfg(feature = "gzip")]
mod gzip;
mod holding;
mod identity;
#[cfg(any(feature = "parquet", feature = "s3"))]
mod immutable;
mod inputs;
mod known;
mod live;
mod location;
mod open_file;
mod options;
mod order;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod partition;
mod portions;
mod read_ahead;
mod reader;
mod resume;
mod scan;
mod side_by_side;
mod split;
mod text;
mod write_options;
mod writer;

#[cfg(feature = "avro")]
pub(crate) use container::{ContainerDecoder, ContainerReader};
#[cfg(all(feature = "avro", feature = "json"))]
pub(crate) use container::{RawDecoder, RawFormat};
pub(crate) use decoder::FileDecoder;
pub use formatted::FormattedFile;
pub use location::Location;
#[cfg(feature = "glob")]
pub use location::glob;
pub(crate) use options::{FileOptions, multiline_option, source_options};
#[cfg(feature = "parquet")]
pub(crate) use parquet::{ParquetDecoder, ParquetReader};
pub use partition::{PartitionLevels, Partitioned};
pub(crate) use reader::FileSplitReader;
pub(crate) use write_options::{roll_options, sink_options};
pub(crate) use writer::FileWriter;

pub(crate) use super::time_options::time_options;

/// Says that a part of the library was left out of this build.
fn needs_feature(what: &str, feature: &str) -> String {
    format!("{what} needs streamdsl's `{feature}` feature")
}
