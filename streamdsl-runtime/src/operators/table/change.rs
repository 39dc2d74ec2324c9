//! The entries of a table's changelog.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a [`Change`] does. Flink's `RowKind`, and written as Flink writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ChangeKind {
    /// `+I`: a new row.
    #[serde(rename = "+I")]
    Insert,
    /// `-U`: the old form of a row that is being updated.
    #[serde(rename = "-U")]
    UpdateBefore,
    /// `+U`: the new form of an updated row.
    #[serde(rename = "+U")]
    UpdateAfter,
    /// `-D`: a row that is gone.
    #[serde(rename = "-D")]
    Delete,
}

impl ChangeKind {
    /// Whether the change adds its row (`+I` or `+U`), as opposed to retracting it.
    #[inline(always)]
    pub fn is_add(self) -> bool {
        matches!(self, Self::Insert | Self::UpdateAfter)
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One entry of a table's changelog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change<R> {
    /// What happens to the row.
    pub kind: ChangeKind,
    /// The row.
    pub row: R,
}
