//! Keeps partitions with a backlog from starving the others.
//!
//! A broker fills a fetch from the first partition that it lists. librdkafka rotates the list, but starts
//! over whenever its queue has been full. So behind a slow job, the same few partitions would get every
//! fetch. Those sit out from time to time, until the others have had a turn.

/// The bytes of messages in a turn. It is long because sitting out wastes what has been queued.
const TURN_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Default, PartialEq)]
enum Turn {
    /// Nothing of the partition has come in this round.
    #[default]
    Waiting,
    Served,
    SittingOut,
}

/// Where each partition, by its index, stands in the present round.
#[derive(Default)]
pub(super) struct Turns {
    all: Vec<Turn>,
    /// The bytes that have come in the present turn.
    bytes: usize,
    is_any_out: bool,
}

impl Turns {
    pub(super) fn grow_to(&mut self, partitions: usize) {
        self.all.resize(partitions, Turn::default());
    }

    #[inline]
    pub(super) fn count(&mut self, index: usize, bytes: usize) {
        self.bytes += bytes;
        if self.all[index] == Turn::Waiting {
            self.all[index] = Turn::Served;
        }
    }

    pub(super) fn sits_out(&self, index: usize) -> bool {
        self.all[index] == Turn::SittingOut
    }

    /// Ends the turn or the round, if that is due. `is_owed` says whether a partition should be getting messages.
    pub(super) fn advance(&mut self, is_owed: impl Fn(usize) -> bool) {
        let is_turn_over = self.bytes >= TURN_BYTES;
        if !is_turn_over && !self.is_any_out {
            return;
        }
        let is_served = |index: usize| self.all[index] == Turn::Served && is_owed(index);
        let is_starved = |index: usize| self.all[index] == Turn::Waiting && is_owed(index);
        let mut indexes = 0..self.all.len();
        if !indexes.clone().any(is_starved) && (is_turn_over || !indexes.any(is_served)) {
            self.all.fill(Turn::Waiting);
            (self.bytes, self.is_any_out) = (0, false);
        } else if is_turn_over {
            // One that has caught up takes little room, and must not be kept waiting.
            for (index, turn) in self.all.iter_mut().enumerate() {
                if *turn == Turn::Served && is_owed(index) {
                    *turn = Turn::SittingOut;
                }
            }
            (self.bytes, self.is_any_out) = (0, true);
        }
    }
}
