//! Avro container files as a source. They are cut at their own blocks, where other files are cut at lines.
//!
//! `cutter` reads the blocks on a thread of its own. `reader` hands them to the workers, whose `decoder`
//! decompresses them and makes the records.

mod cutter;
mod decoder;
mod reader;

pub(crate) use decoder::ContainerDecoder;
pub(crate) use reader::ContainerReader;
