//! Where a step ends among the transactions of a job's sources, so that a sink need not show half of one.

use serde::{Deserialize, Serialize};

/// Whether the records so far make whole transactions of their sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transactions {
    /// The sources have none, so each record stands alone.
    #[default]
    Absent,
    /// More records of a transaction are to come.
    Open,
    /// All transactions so far are whole.
    Ended(CommitPoint),
}

/// How far a source's transactions have come. It means the same after a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitPoint {
    /// Only the positions of one series can be compared.
    pub series: u64,
    /// It grows with each transaction.
    pub position: u64,
}

impl CommitPoint {
    /// Whether this is known to be an earlier point than `other`.
    pub fn is_before(self, other: Self) -> bool {
        self.series == other.series && self.position < other.position
    }
}

impl Transactions {
    /// The state of two sources together.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Absent, either) | (either, Self::Absent) => either,
            (Self::Ended(one), Self::Ended(other)) => Self::Ended(CommitPoint {
                series: one.series.wrapping_add(other.series),
                position: one.position.saturating_add(other.position),
            }),
            _ => Self::Open,
        }
    }
}
