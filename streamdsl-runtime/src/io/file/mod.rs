//! Files as a transport, for any format.
//!
//! On the way in, `bytes` opens and decompresses a file, `text` makes it UTF-8, `split` cuts it into
//! blocks of whole records, and `block_cutter` goes from file to file. The `reader` hands the blocks to
//! the workers, whose `decoder` gives them to the format. With `read_ahead`, the workers read a plain
//! file side by side, and with `cluster` several processes do. With `portions`, a slow job takes less
//! than a block in a step. `resume` finds a checkpoint's position again.
//!
//! On the way out, the `writer` gives a format's bytes to `output`, which does all the writing.

mod block_cutter;
mod bytes;
mod cluster;
mod decoder;
mod follow;
mod formatted;
#[cfg(feature = "glob")]
mod glob;
#[cfg(feature = "gzip")]
mod gzip;
mod identity;
mod known;
mod location;
mod open_file;
mod options;
mod output;
mod portions;
mod read_ahead;
mod reader;
mod resume;
mod scan;
mod split;
mod text;
mod writer;

pub(crate) use decoder::FileDecoder;
pub use formatted::FormattedFile;
pub use location::Location;
#[cfg(feature = "glob")]
pub use location::glob;
pub(crate) use options::{FileOptions, sink_options, source_options};
use output::FileOutput;
pub(crate) use reader::FileSplitReader;
pub(crate) use writer::FileWriter;

pub(crate) use super::time_options::time_options;

/// Says that a part of the library was left out of this build.
fn needs_feature(what: &str, feature: &str) -> String {
    format!("{what} needs streamdsl's `{feature}` feature")
}
