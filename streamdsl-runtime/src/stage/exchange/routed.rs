//! The batch that travels to a keyed stage or a junction.

use std::borrow::Cow;

use super::{Partials, SharedBuffer, StringKeys};
use crate::base::{Data, Key, Result};
use crate::dataflow::operator::Keyed;
use crate::dataflow::{Batch, Meta};
use crate::state::{KeyHash, KeyHint, Slot};
use crate::time::Timestamp;

/// One worker's part of a piece.
pub struct Routed<K, T> {
    pub(crate) records: Vec<RoutedRecord<K, T>>,
    /// Each record's *place*: its number among all the records and advances of the whole piece, from 1. The
    /// merge sorts output by place, so this is empty unless the stage's output is merged.
    pub(crate) places: Vec<u32>,
    /// The records' keys, if they are `String`s that travel beside the records.
    pub(crate) keys: StringKeys,
    pub(crate) partials: Partials,
    /// All the piece's advances of the watermark. Every part has the same list.
    pub(crate) advances: SharedBuffer<Vec<Advance>>,
    /// How the records, the partials and the advances interleave. Only records follow the last cut.
    pub(crate) cuts: Vec<Cut>,
    pub(crate) piece: PieceSummary,
    /// With `keeps_spent`, the records from this buffer's last trip, not yet dropped. The sender drops one
    /// for each new record, so the allocator serves the next record from its smallest and quickest cache.
    /// With several parts that would shuffle the records' memory, which costs more than it saves.
    pub(crate) spent: Vec<RoutedRecord<K, T>>,
    pub(crate) keeps_spent: bool,
}

/// A point in a part, as counts from the part's start. To reach it, a receiver takes the records up to
/// `records`, then the partials up to `partials`, and then the advances up to `advances`.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Cut {
    pub(crate) records: usize,
    pub(crate) partials: usize,
    pub(crate) advances: usize,
}

/// What each part knows of the whole piece.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct PieceSummary {
    pub(crate) records: u32,
    /// The number of records and advances.
    pub(crate) places: u32,
    /// The greatest `Meta::row` in this piece and in the step's earlier pieces.
    pub(crate) last_row: u32,
}

/// A record in a part, with its key, the key's hash, and the two fields of its `Meta`.
#[derive(Clone)]
pub(crate) struct RoutedRecord<K, T> {
    pub(crate) time: Timestamp,
    pub(crate) row: u32,
    pub(crate) hash: KeyHash,
    pub(crate) key: K,
    pub(crate) value: T,
}

/// A cursor over a part's records, which either lends them in place or moves them out.
pub(crate) trait RoutedRecords<K, T: Clone> {
    /// The records that have not been taken.
    fn rest(&self) -> &[RoutedRecord<K, T>];

    /// Passes the next record and its row to `take`. `guess` is the likely slot of its key. A `lent` key
    /// replaces the record's own, which is empty if the key has travelled beside it.
    fn with_next(
        &mut self,
        guess: Slot,
        lent: Option<&K>,
        take: impl FnOnce(u32, Keyed<'_, K, T>) -> Result<()>,
    ) -> Result<()>;
}

impl<K, T: Clone> RoutedRecords<K, T> for std::slice::Iter<'_, RoutedRecord<K, T>> {
    #[inline(always)]
    fn rest(&self) -> &[RoutedRecord<K, T>] {
        self.as_slice()
    }

    #[inline(always)]
    fn with_next(
        &mut self,
        guess: Slot,
        lent: Option<&K>,
        take: impl FnOnce(u32, Keyed<'_, K, T>) -> Result<()>,
    ) -> Result<()> {
        let Some(&RoutedRecord { time, row, hash, ref key, ref value }) = self.next() else {
            return Ok(());
        };
        let key = lent.unwrap_or(key);
        take(row, Keyed { time, hash: KeyHint { hash, guess }, key, value: Cow::Borrowed(value) })
    }
}

impl<K, T: Clone> RoutedRecords<K, T> for std::vec::Drain<'_, RoutedRecord<K, T>> {
    #[inline(always)]
    fn rest(&self) -> &[RoutedRecord<K, T>] {
        self.as_slice()
    }

    #[inline(always)]
    fn with_next(
        &mut self,
        guess: Slot,
        lent: Option<&K>,
        take: impl FnOnce(u32, Keyed<'_, K, T>) -> Result<()>,
    ) -> Result<()> {
        let Some(RoutedRecord { time, row, hash, key, value }) = self.next() else {
            return Ok(());
        };
        let key = lent.unwrap_or(&key);
        take(row, Keyed { time, hash: KeyHint { hash, guess }, key, value: Cow::Owned(value) })
    }
}

/// An advance of the watermark.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Advance {
    /// The advance's number among all the records and advances of the piece, from 1.
    pub(crate) place: u32,
    pub(crate) meta: Meta,
}

impl<K, T> Routed<K, T> {
    #[inline(always)]
    pub(crate) fn last_cut(&self) -> Cut {
        self.cuts.last().copied().unwrap_or_default()
    }

    /// Records that the piece's first `advances` advances come before this part's record at index
    /// `records`.
    #[inline(always)]
    pub(crate) fn cut(&mut self, records: usize, advances: usize) {
        let last = self.last_cut();
        if last.advances < advances {
            self.cuts.push(Cut { records, advances, ..last });
        }
    }
}

impl<K, T> Default for Routed<K, T> {
    fn default() -> Self {
        let (records, places, keys, partials, advances, cuts, piece, spent) = Default::default();
        Self { records, places, keys, partials, advances, cuts, piece, spent, keeps_spent: false }
    }
}

impl<K: Key, T: Data> Batch for Routed<K, T> {
    fn clear(&mut self) {
        if self.keeps_spent {
            std::mem::swap(&mut self.records, &mut self.spent);
        }
        self.records.clear();
        self.places.clear();
        self.keys.keys.clear();
        self.cuts.clear();
        self.partials.clear();
        (self.keys.text, self.advances, self.piece) = Default::default();
    }
}
