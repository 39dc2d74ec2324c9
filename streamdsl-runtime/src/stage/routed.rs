//! The batch that travels to a keyed stage.

use std::borrow::Cow;

use crate::data::{Data, Key};
use crate::flow::{Batch, Flow, Meta};
use crate::operator::Keyed;
use crate::state::{KeyHash, KeyHint, Slot};
use crate::time::Timestamp;

/// One worker's part of a piece.
pub struct Routed<K, T> {
    pub(super) records: Vec<RoutedRecord<K, T>>,
    /// Each record's place among all the records and advances of the piece, from 1. It is empty
    /// unless the stage's output is merged.
    pub(super) places: Vec<u32>,
    pub(super) advances: Vec<Advance>,
}

pub(super) struct RoutedRecord<K, T> {
    pub(super) time: Timestamp,
    pub(super) row: u32,
    pub(super) hash: KeyHash,
    pub(super) key: K,
    pub(super) value: T,
}

/// The records of a part, as they are read: in place, or moved out.
pub(super) trait Records<K, T: Clone> {
    fn rest(&self) -> &[RoutedRecord<K, T>];

    /// Hands over the next record, with its row.
    fn with_next(&mut self, guess: Slot, take: impl FnOnce(u32, Keyed<'_, K, T>) -> Flow) -> Flow;
}

impl<K, T: Clone> Records<K, T> for std::slice::Iter<'_, RoutedRecord<K, T>> {
    #[inline(always)]
    fn rest(&self) -> &[RoutedRecord<K, T>] {
        self.as_slice()
    }

    #[inline(always)]
    fn with_next(&mut self, guess: Slot, take: impl FnOnce(u32, Keyed<'_, K, T>) -> Flow) -> Flow {
        let Some(&RoutedRecord { time, row, hash, ref key, ref value }) = self.next() else {
            return Ok(());
        };
        take(row, Keyed { time, hash: KeyHint { hash, guess }, key, value: Cow::Borrowed(value) })
    }
}

impl<K, T: Clone> Records<K, T> for std::vec::Drain<'_, RoutedRecord<K, T>> {
    #[inline(always)]
    fn rest(&self) -> &[RoutedRecord<K, T>] {
        self.as_slice()
    }

    #[inline(always)]
    fn with_next(&mut self, guess: Slot, take: impl FnOnce(u32, Keyed<'_, K, T>) -> Flow) -> Flow {
        let Some(RoutedRecord { time, row, hash, key, value }) = self.next() else {
            return Ok(());
        };
        take(
            row,
            Keyed { time, hash: KeyHint { hash, guess }, key: &key, value: Cow::Owned(value) },
        )
    }
}

/// An advance of the watermark.
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Advance {
    /// How many of this part's records come before it.
    pub(super) after: usize,
    pub(super) place: u32,
    pub(super) meta: Meta,
}

impl<K, T> Default for Routed<K, T> {
    fn default() -> Self {
        Self { records: Vec::new(), places: Vec::new(), advances: Vec::new() }
    }
}

impl<K: Key, T: Data> Batch for Routed<K, T> {
    fn clear(&mut self) {
        self.records.clear();
        self.places.clear();
        self.advances.clear();
    }
}
