//! Batches, and the sending end of an edge between stages.

use super::{Envelope, Permit, Setup, Splice, StageId, StepContext};
use crate::base::Result;

/// A reusable buffer that is sent between stages.
pub trait Batch: Default + Send + 'static {
    /// A sink's batch has this if it holds its rows as bytes. They are then encoded before the merge.
    const SPLICE: Option<Splice<Self>> = None;

    /// Empties the buffer, and keeps its memory.
    fn clear(&mut self);

    /// It is asked only of a sink's batch.
    fn rows(&self) -> usize {
        0
    }
}

impl<T: Send + 'static> Batch for Vec<T> {
    fn clear(&mut self) {
        Vec::clear(self);
    }

    fn rows(&self) -> usize {
        self.len()
    }
}

/// The sending end of an edge between stages. It numbers the pieces of each step.
pub struct Outlet {
    stage: StageId,
    port: usize,
    worker: usize,
    piece: u32,
    /// After a failure, a step can be ended twice.
    ended: Option<u64>,
    permits: Vec<Permit>,
}

impl Outlet {
    pub(crate) fn new(stage: StageId, setup: &Setup<'_>) -> Self {
        Self { stage, port: 0, worker: setup.worker, piece: 0, ended: None, permits: Vec::new() }
    }

    pub(crate) fn at_port(self, port: usize) -> Self {
        Self { port, ..self }
    }

    /// Sends one piece, as `batches[i]` to worker `first + i`, and leaves empty batches behind.
    ///
    /// All waiting is done before anything is sent. A piece that had reached only some workers
    /// could deadlock the merge that follows them.
    #[inline(never)]
    pub(crate) fn send<B: Batch>(
        &mut self,
        first: usize,
        batches: &mut [B],
        last: bool,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if self.ended == Some(cx.step.number) {
            return Ok(());
        }
        for worker in first + self.permits.len()..first + batches.len() {
            self.permits
                .push(cx.host.permit((self.stage, self.port), worker, cx.step)?);
        }
        for ((worker, batch), mut permit) in (first..).zip(batches).zip(self.permits.drain(..)) {
            std::mem::swap(batch, permit.batch());
            batch.clear();
            let (step, from, port, piece) = (cx.step.clone(), self.worker, self.port, self.piece);
            cx.host
                .send(self.stage, worker, Envelope { step, from, port, piece, last, permit });
        }
        self.ended = last.then_some(cx.step.number);
        self.piece = if last { 0 } else { self.piece.wrapping_add(1) };
        Ok(())
    }
}
