//! One input of a junction: its pieces, and how far the first has been read.

use std::collections::VecDeque;
use std::sync::Arc;

use super::lead::Lead;
use crate::data::{Data, Key};
use crate::flow::{Host, Step};
use crate::stage::exchange::{Advance, Routed, RoutedRecord};
use crate::stage::in_order::InOrder;

pub(super) struct Input<K, T> {
    pub(super) order: InOrder,
    /// We return these batches' leases early. Their sender may also owe us the other input, so keeping
    /// the leases could deadlock.
    pub(super) pieces: VecDeque<Piece<K, T>>,
    spare: Vec<Routed<K, T>>,
    /// The records of all workers, in the pieces that have been read.
    pub(super) records: u64,
    pub(super) lead: Lead,
}

/// So many empty buffers are kept for each input.
const SPARES: usize = 8;

impl<K: Key, T: Data> Input<K, T> {
    pub(super) fn new() -> Self {
        let (order, pieces, spare, records, lead) = Default::default();
        Self { order, pieces, spare, records, lead }
    }

    /// Takes the next piece out of its envelope, if that has come.
    pub(super) fn take(&mut self, host: &dyn Host) -> bool {
        let Some(mut envelope) = self.order.pop(host) else { return false };
        let mut part =
            std::mem::replace(envelope.lease.batch(), self.spare.pop().unwrap_or_default());
        let records = std::mem::take(&mut part.records).into();
        let (step, last) = (envelope.step, envelope.last);
        self.pieces.push_back(Piece {
            step,
            last,
            part,
            records,
            read: 0,
            advances_read: 0,
            cut: 0,
        });
        true
    }

    /// Drops the first piece, which has been read.
    pub(super) fn retire(&mut self) {
        let Some(Piece { part, records, .. }) = self.pieces.pop_front() else { return };
        self.records += u64::from(part.piece.records);
        if self.spare.len() < SPARES {
            self.spare.push(Routed { records: records.into(), ..part });
        }
    }
}

/// This worker's part of a piece.
pub(super) struct Piece<K, T> {
    pub(super) step: Arc<Step>,
    pub(super) last: bool,
    /// Without its records.
    pub(super) part: Routed<K, T>,
    /// Those that have not been read.
    records: VecDeque<RoutedRecord<K, T>>,
    read: usize,
    advances_read: usize,
    /// The first cut that has an unread advance.
    cut: usize,
}

impl<K, T> Piece<K, T> {
    /// The row of the next record, unless an advance comes first.
    #[inline(always)]
    pub(super) fn next_row(&self) -> Option<u32> {
        let is_blocked = self
            .part
            .cuts
            .get(self.cut)
            .is_some_and(|cut| cut.records == self.read);
        self.records.front().filter(|_| !is_blocked).map(|record| record.row)
    }

    /// The next record, with its place if the part has places.
    #[inline(always)]
    pub(super) fn pop_record(&mut self) -> (u32, RoutedRecord<K, T>) {
        let place = self.part.places.get(self.read).copied().unwrap_or(0);
        self.read += 1;
        (place, self.records.pop_front().expect("its row was just seen"))
    }

    #[inline(always)]
    pub(super) fn next_advance(&self) -> Option<Advance> {
        self.part.advances.as_slice().get(self.advances_read).copied()
    }

    #[inline(always)]
    pub(super) fn pop_advance(&mut self) {
        self.advances_read += 1;
        self.cut += usize::from(self.part.cuts[self.cut].advances == self.advances_read);
    }
}
