//! What all formats of file share.
//!
//! On the way in, `bytes` opens and decompresses a file, `text` makes it UTF-8, `split` cuts it
//! into blocks of whole records, `block_cutter` goes from file to file, and `reader` hands the blocks to
//! a [`Format`] on any worker. With `read_ahead`, the workers read a plain file side by side, and
//! with `portions` a slow job takes less than a block. On the way out, `output` does all the writing.

mod block;
mod block_cutter;
mod bytes;
mod follow;
#[cfg(feature = "glob")]
mod glob;
#[cfg(feature = "gzip")]
mod gzip;
mod identity;
mod known;
mod line_writer;
mod location;
mod open_file;
mod options;
mod output;
mod portions;
mod read_ahead;
mod reader;
mod rejects;
mod resume;
mod scan;
mod split;
mod text;

pub(crate) use block_cutter::{FileBlock, Framing, Header};
pub use line_writer::LineWriter;
pub use location::Location;
#[cfg(feature = "glob")]
pub use location::glob;
pub(crate) use options::{FileOptions, sink_options, source_options};
pub(crate) use output::{EncodedRows, FileOutput};
pub(crate) use reader::{FileReader, Format};
pub(crate) use rejects::{Rejects, bad_record};
pub(crate) use text::{NOT_UTF8, stray_start};

pub(crate) use super::time_options::time_options;

/// Says that a part of the library was left out of this build.
fn needs_feature(what: &str, feature: &str) -> String {
    format!("{what} needs streamdsl's `{feature}` feature")
}
