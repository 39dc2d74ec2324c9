//! The keyed operators that take two streams, which a junction has interleaved into one stream of
//! [`Either`].
//!
//! - `interval` pairs the records of a key whose timestamps are near each other.
//! - `lookup` keeps the right stream as a table, in which left records find their key's row.
//! - `tables` keeps the rows of two updating tables, and gives the changes of their join.
//! - `tombstones` turns a Kafka topic's tombstones into deletions from such a table.
//! - `temporal` pairs each left record with the right one that was in force at its time.
//! - `waiting` holds the records of `interval` and `temporal` in the order of time.

mod interval;
mod lookup;
mod tables;
mod temporal;
mod tombstones;
mod waiting;

pub(crate) use interval::{
    FullOuter, Inner, Interval, IntervalJoin, LeftOuter, Pairing, RightOuter,
};
pub(crate) use lookup::{LOOKUP_LAYOUT, Lookup};
use serde::{Deserialize, Serialize};
pub use tables::JoinKey;
pub(crate) use tables::{
    AntiJoin, FullJoin, InnerJoin, JOIN_LAYOUT, JoinKind, LeftJoin, RightJoin, RowLife, SemiJoin,
};
pub(crate) use temporal::{TemporalJoin, Version};
pub use tombstones::TOMBSTONE_REMEDY;
pub(crate) use tombstones::{AttachKeys, LookupInput, ResolveTombstones};

/// A record of one of two streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Either<L, R> {
    /// From the stream that the operator was called on.
    Left(L),
    /// From the operator's argument.
    Right(R),
}

impl<L, R> Either<L, R> {
    /// The record, if it is from the left.
    pub fn left(&self) -> Option<&L> {
        if let Self::Left(left) = self { Some(left) } else { None }
    }

    /// The record, if it is from the right.
    pub fn right(&self) -> Option<&R> {
        if let Self::Right(right) = self { Some(right) } else { None }
    }
}
