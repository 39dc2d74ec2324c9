//! One of Debezium's events, as a record of a stream.

use serde::{Deserialize, Serialize};

use crate::base::Text;
use crate::operators::table::{Change, ChangeKind};
use crate::time::Timestamp;

/// What a [`DebeziumEvent`] says of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DebeziumOp {
    /// `r`: a snapshot has read it.
    #[serde(rename = "r")]
    Read,
    /// `c`: it was inserted.
    #[serde(rename = "c")]
    Create,
    /// `u`: it was updated.
    #[serde(rename = "u")]
    Update,
    /// `d`: it was deleted.
    #[serde(rename = "d")]
    Delete,
}

/// The change of one row `R`, with what Debezium says of it. This is what `source(..)` gives, where
/// `table_source(..)` gives a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DebeziumEvent<R> {
    /// What has happened.
    pub op: DebeziumOp,
    /// The row that an update or a delete takes back. If the source has a `key`, an update has none, unless it
    /// changes that key.
    pub before: Option<R>,
    /// The new row, for all but a delete.
    pub after: Option<R>,
    /// When the database made the change: `source.ts_ms`.
    pub changed_at: Option<Timestamp>,
    /// When Debezium saw it: `ts_ms`.
    pub captured_at: Option<Timestamp>,
    /// `source.db`.
    pub database: Option<Text>,
    /// `source.schema`.
    pub schema: Option<Text>,
    /// `source.table`.
    pub table: Option<Text>,
}

impl<R> DebeziumEvent<R> {
    /// The event as entries of a changelog: `+I`, `-D`, or `-U` and `+U`. An update that has no `before` is only
    /// a `+U`.
    #[inline]
    pub fn changes(self) -> impl Iterator<Item = Change<R>> {
        let (retraction, addition) = match self.op {
            DebeziumOp::Update => (ChangeKind::UpdateBefore, ChangeKind::UpdateAfter),
            _ => (ChangeKind::Delete, ChangeKind::Insert),
        };
        let before = self.before.map(|row| Change { kind: retraction, row });
        before
            .into_iter()
            .chain(self.after.map(|row| Change { kind: addition, row }))
    }
}
