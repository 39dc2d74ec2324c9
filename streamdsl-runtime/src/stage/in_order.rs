//! Restores the order of a stage's input, whose steps come from different workers at different times.

use crate::dataflow::{Envelope, Host};

/// Holds envelopes back, and releases them by step number and then by piece number.
#[derive(Default)]
pub(super) struct InOrder {
    /// The step of the envelope that is due next. `piece` is that envelope's piece.
    step: u64,
    piece: u32,
    /// The envelopes that have arrived and have not been released.
    early: Vec<Envelope>,
}

impl InOrder {
    /// Receives all that has arrived, and releases the next envelope if it is there.
    pub(super) fn next(&mut self, host: &mut dyn Host) -> Option<Envelope> {
        self.early.extend(std::iter::from_fn(|| host.receive()));
        self.pop(host)
    }

    pub(super) fn hold(&mut self, envelope: Envelope) {
        self.early.push(envelope);
    }

    /// Releases the next envelope, unless it has not come, its step is cancelled, or the stage must yield.
    pub(super) fn pop(&mut self, host: &dyn Host) -> Option<Envelope> {
        let is_next = |e: &Envelope| (e.step.number, e.piece) == (self.step, self.piece);
        let at = self.early.iter().position(is_next)?;
        if host.is_cancelled(&self.early[at].step) || host.must_yield(&self.early[at]) {
            return None;
        }
        let envelope = self.early.swap_remove(at);
        if envelope.last {
            (self.step, self.piece) = (self.step + 1, 0);
        } else {
            self.piece = self.piece.wrapping_add(1);
        }
        Some(envelope)
    }
}
