//! Parquet files as a source. Each row group is a part of an `immutable` file, which the `cutter` decodes to arrays in a
//! lane of its own. The `reader` hands those to the workers, whose `decoder` makes the rows.

mod cutter;
mod decoder;
mod reader;

pub(crate) use decoder::ParquetDecoder;
pub(crate) use reader::ParquetReader;
