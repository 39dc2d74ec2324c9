//! One input of a junction: its pieces, and how far the first has been read.

use std::collections::VecDeque;
use std::sync::Arc;

use super::skew::InputSkew;
use super::unread::Unread;
use crate::base::{Data, Key};
use crate::dataflow::{Host, Step};
use crate::stage::exchange::{Advance, Routed, RoutedRecord};
use crate::stage::in_order::InOrder;

/// One worker's side of one input of a junction.
pub(super) struct JunctionInput<K, T> {
    pub(super) order: InOrder,
    /// The pieces taken out of their envelopes. We return their permits early: their sender may also owe us
    /// the other input, so keeping the permits could deadlock.
    pub(super) pieces: VecDeque<JunctionPiece<K, T>>,
    /// Buffers of pieces that have been read. One goes back with each permit.
    spare: Vec<Routed<K, T>>,
    /// The number of records, for all workers together, in the pieces that have been read.
    pub(super) records: u64,
    pub(super) skew: InputSkew,
}

/// How many spare buffers an input keeps. It is also how many pieces of one step may wait before further
/// ones are reported to the throttle.
const SPARES: usize = 8;

impl<K: Key, T: Data> JunctionInput<K, T> {
    pub(super) fn new() -> Self {
        let (order, pieces, spare, records, skew) = Default::default();
        Self { order, pieces, spare, records, skew }
    }

    /// Moves the next piece from its envelope to `pieces`, and returns whether it had arrived.
    pub(super) fn take(&mut self, host: &dyn Host) -> bool {
        let Some(mut envelope) = self.order.pop(host) else { return false };
        let mut part =
            std::mem::replace(envelope.permit.batch(), self.spare.pop().unwrap_or_default());
        let (step, last) = (envelope.step, envelope.last);
        let earlier = self.pieces.iter().nth_back(SPARES - 1);
        if earlier.is_some_and(|earlier| earlier.step.number == step.number) {
            host.note_held(&step, size_of_val(&part.records[..]));
        }
        let records = Unread::new(std::mem::take(&mut part.records));
        self.pieces.push_back(JunctionPiece {
            step,
            last,
            part,
            records,
            advances_read: 0,
            cut: 0,
        });
        true
    }

    /// Drops the first piece, which has been read.
    pub(super) fn retire(&mut self) {
        let Some(JunctionPiece { part, records, .. }) = self.pieces.pop_front() else { return };
        self.records += u64::from(part.piece.records);
        if self.spare.len() < SPARES {
            self.spare.push(Routed { records: records.into_buffer(), ..part });
        }
    }
}

/// This worker's part of a piece, and how far it has been read.
pub(super) struct JunctionPiece<K, T> {
    pub(super) step: Arc<Step>,
    pub(super) last: bool,
    /// The part without its records, which have moved to `records`.
    pub(super) part: Routed<K, T>,
    pub(super) records: Unread<RoutedRecord<K, T>>,
    advances_read: usize,
    /// The index of the first cut that has an unread advance.
    cut: usize,
}

impl<K: Key, T: Data> JunctionPiece<K, T> {
    /// An empty piece, which stands in for an input that has sent nothing of `step` yet.
    pub(super) fn empty(step: Arc<Step>) -> Self {
        let (part, records) = (Routed::default(), Unread::new(Vec::new()));
        Self { step, last: false, part, records, advances_read: 0, cut: 0 }
    }
}

impl<K, T> JunctionPiece<K, T> {
    /// The unread records that come before the next advance.
    #[inline(always)]
    pub(super) fn before_advance(&self) -> &[RoutedRecord<K, T>] {
        let unread = self.records.as_slice();
        self.part
            .cuts
            .get(self.cut)
            .map_or(unread, |cut| &unread[..cut.records - self.records.taken()])
    }

    /// The places of the unread records, if the part has places.
    #[inline(always)]
    pub(super) fn places(&self) -> &[u32] {
        self.part.places.get(self.records.taken()..).unwrap_or_default()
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
