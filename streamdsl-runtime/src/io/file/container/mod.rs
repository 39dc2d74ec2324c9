//! Avro container files as a source. They are cut at their own blocks, where other files are cut at lines.
//!
//! `cutter` reads the blocks on a thread of its own. `reader` hands them from its `queue` to the workers, whose `decoder`
//! decompresses them and makes the records. `raw` leaves that to a format. `objects` reads such files from a bucket.

mod cutter;
mod decoder;
#[cfg(feature = "s3")]
mod objects;
mod queue;
#[cfg(feature = "json")]
mod raw;
mod reader;

pub(crate) use decoder::ContainerDecoder;
#[cfg(feature = "json")]
pub(crate) use raw::{RawDecoder, RawFormat};
pub(crate) use reader::ContainerReader;
