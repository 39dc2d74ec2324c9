//! Parquet, to and from serde types. The manual's `docs/parquet.md` has the mapping.
//!
//! The `parquet` crate reads and writes footers, pages and encodings. The bridge to serde is our own, and needs no Arrow.
//!
//! ```text
//! read:   file --chunks--> pages --columns--> values and levels --arrays--> Array --value--> a row
//!                        a thread for each row group                                 any worker
//!
//! write:  a row --row_bytes--> bytes --shred--> columns --draft--> a block of a draft --draft--> a file
//!             any worker                     the sink's threads                       as it is published
//! ```
//!
//! For reading, `plan` matches a file's columns with the row type, `leaf` says what each one's values mean, `dictionary` reads
//! text without copying it for each row, `access` goes through structs, lists and maps, and `quick` is the usual way to a row.
//! For writing, `derive` makes a
//! `schema` of the row type.

mod access;
mod arrays;
mod chunks;
mod columns;
mod compound;
mod derive;
mod dictionary;
mod draft;
mod file;
mod leaf;
mod plan;
mod quick;
mod row_bytes;
mod scalars;
mod schema;
mod shred;
mod value;

pub(crate) use arrays::Array;
pub(crate) use chunks::RangeSource;
pub(crate) use derive::{ColumnType, derive_schema};
pub use draft::{DraftAssembler, ParquetCodec};
pub(crate) use file::{MAGIC, ParquetFile, RowGroup};
pub(crate) use plan::RowType;
pub(crate) use schema::Column;

/// The `parquet` crate's error as one of ours, without that crate's prefix.
fn io_error(error: parquet::errors::ParquetError) -> std::io::Error {
    use parquet::errors::ParquetError::{EOF, External, General, NYI};
    match error {
        External(cause) => cause.downcast().map_or_else(std::io::Error::other, |own| *own),
        NYI(what) => {
            std::io::Error::other(format!("it uses a part of Parquet that cannot be read: {what}"))
        }
        General(why) | EOF(why) => damaged(why),
        other => damaged(other),
    }
}

fn damaged(why: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::other(format!("the file is damaged: {why}"))
}
