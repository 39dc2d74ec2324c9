//! The operators that make an updating table of a stream.

use super::{Plan, Stream, Table};
use crate::operators::table::Change;
use crate::time::TimeMarker;

impl<'a, R: 'static, M: TimeMarker, P: Plan<'a, Change<R>>> Stream<'a, Change<R>, M, P> {
    /// Takes the stream as the changelog of a table. Each `-U` and `-D` must have the whole row that it takes
    /// back. Flink's `fromChangelogStream`.
    pub fn to_table(self) -> Table<'a, R, M, P> {
        Table(self)
    }
}
