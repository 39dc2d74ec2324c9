//! Partitions: a folder for each value of a field or each hour, named as Hive names them.
//!
//! - `builder` has the methods that users call, each of which adds a `level` of folders.
//! - `rows` finds each row's folder on the worker that encodes the row, and carries it to the writer.
//! - `value` spells a value as text, and `hive` makes a folder's name of that.
//!
//! None of this knows a format or a file system.

mod builder;
mod hive;
mod level;
mod rows;
mod value;

pub use builder::Partitioned;
#[cfg(feature = "parquet")]
pub(super) use hive::partitions_in;
pub use level::PartitionLevels;
