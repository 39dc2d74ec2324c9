//! How far the source has read, and the events that move that on.
//!
//! One thing always holds: the job's rows are those that the tables had at `lsn`, with the first `taken` changes after
//! it applied. In a table that has `unread` blocks, rows from those blocks may be missing.

use serde::{Deserialize, Serialize};
use streamdsl_runtime::Text;
use streamdsl_runtime::connector::{CommitPoint, Transactions};

use crate::catalog::ColumnVersion;

/// A position in the server's log.
pub(super) type Lsn = u64;

/// Reads the form `16/B374D848`.
pub(super) fn parse_lsn(text: &str) -> Option<Lsn> {
    let (high, low) = text.split_once('/')?;
    Some(u64::from_str_radix(high, 16).ok()? << 32 | u64::from_str_radix(low, 16).ok()?)
}

pub(super) fn spell_lsn(lsn: Lsn) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn & 0xffff_ffff)
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Place {
    pub(super) slot: String,
    /// The publication that the slot is read with.
    pub(super) publication: String,
    /// The server's system identifier, from when the slot was made.
    pub(super) system: String,
    /// Random, and new with each slot.
    pub(super) series: u64,
    /// All transactions before this have been read. It is `None` until the slot has been made.
    pub(super) lsn: Option<Lsn>,
    /// Whether the job has rows from an earlier slot, which must be deleted first.
    pub(super) has_stale_rows: bool,
    pub(super) tables: Vec<TablePlace>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TablePlace {
    /// As the user wrote it.
    pub(super) name: String,
    pub(super) oid: u32,
    /// The columns of a stored line. The first `key_len` are the key.
    pub(super) columns: Vec<String>,
    pub(super) key_len: usize,
    /// The version of each column that is read, by name, and the table's `relfilenode` at that time.
    pub(super) versions: Vec<(String, ColumnVersion)>,
    pub(super) file: u32,
    /// Changes if the publication is altered, or the table leaves it and comes back. It is empty for a new table.
    pub(super) membership: String,
    /// `None` once the snapshot has read all of the table.
    pub(super) unread: Option<Unread>,
    /// How many of the table's changes after `lsn` have been read.
    pub(super) taken: u64,
}

/// The blocks of a table that its snapshot has yet to read. The default is all.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Unread {
    /// The table's `relfilenode`. Rows move to other blocks only when they change, or when that does.
    pub(super) file: u32,
    pub(super) first_block: u32,
}

/// What the session has read. A `u32` is the index of a table, and a row is a stored line.
pub(super) enum Event {
    /// A row of the snapshot, after its key.
    Row(u32, Text, Text),
    /// A change from the log.
    Change(u32, Change),
    /// All transactions before this position have been read.
    Commit(Lsn),
    /// Deletes a table's rows from an earlier slot.
    Forget(u32),
    /// Any other news is given as the whole new place.
    Place(Box<Place>),
}

pub(super) enum Change {
    /// An insertion, or an update that keeps the key.
    Put {
        key: Text,
        row: Text,
    },
    /// An update from the key `from`. `is_whole` says that the row has all of its values.
    Move {
        from: Text,
        row: Text,
        is_whole: bool,
    },
    Delete {
        key: Text,
    },
    Truncate,
}

impl Event {
    /// About the bytes of its row, if it is a record.
    pub(super) fn weight(&self) -> Option<usize> {
        match self {
            Self::Row(_, _, row)
            | Self::Change(_, Change::Put { row, .. } | Change::Move { row, .. }) => {
                Some(size_of::<Self>() + row.len())
            }
            Self::Change(..) | Self::Forget(_) => Some(size_of::<Self>()),
            Self::Commit(_) | Self::Place(_) => None,
        }
    }
}

impl Place {
    #[inline]
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Row(..) | Event::Forget(_) => {}
            Event::Change(table, _) => self.tables[*table as usize].taken += 1,
            Event::Commit(lsn) => {
                self.lsn = Some(*lsn);
                self.tables.iter_mut().for_each(|table| table.taken = 0);
            }
            Event::Place(place) => self.clone_from(place),
        }
    }

    /// Gives up the slot, so that all rows are deleted and read again.
    pub(super) fn start_over(&mut self) {
        self.has_stale_rows |= self.lsn.take().is_some();
    }

    pub(super) fn has_unread_rows(&self) -> bool {
        self.tables.iter().any(|table| table.unread.is_some())
    }

    /// A snapshot counts as one transaction.
    pub(super) fn transactions(&self) -> Transactions {
        let is_whole = self
            .tables
            .iter()
            .all(|table| table.unread.is_none() && table.taken == 0);
        match self.lsn {
            Some(position) if is_whole => {
                Transactions::Ended(CommitPoint { series: self.series, position })
            }
            _ => Transactions::Open,
        }
    }
}
