use crate::dataflow::{Envelope, Host};

/// Puts the pieces that any worker may send back into the order of the input.
#[derive(Default)]
pub(super) struct InOrder {
    step: u64,
    piece: u32,
    early: Vec<Envelope>,
}

impl InOrder {
    pub(super) fn next(&mut self, host: &mut dyn Host) -> Option<Envelope> {
        self.early.extend(std::iter::from_fn(|| host.receive()));
        self.pop(host)
    }

    pub(super) fn hold(&mut self, envelope: Envelope) {
        self.early.push(envelope);
    }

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
