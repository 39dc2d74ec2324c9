//! What a writer is told of a batch, and how it reports its progress.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::Result;
use crate::dataflow::{StepContext, Stride, Transactions};
use crate::time::{Span, Timestamp};

/// A sink that turns slow all at once takes so many rows before that is noticed.
pub(crate) const LONGEST_STRIDE: usize = 64;

/// What a [`Writer`](super::Writer) is told with each batch.
pub struct WriteContext<'p> {
    /// Whether the batch is the last of its step. All rows that one input record causes are in one step.
    pub ends_step: bool,
    /// The step's processing time.
    pub now: Timestamp,
    pub(crate) cx: StepContext<'p>,
    /// The sink's rows so far.
    pub(crate) taken: &'p AtomicU64,
    pub(crate) stride: &'p mut Stride,
}

impl WriteContext<'_> {
    /// Whether the rows up to this batch's last are those of whole transactions of the job's sources.
    pub fn transactions(&self) -> Transactions {
        if self.ends_step { self.cx.step.transactions } else { Transactions::Open }
    }

    /// Asks for a step once the clock has reached `time`, even if no row comes. Any timer's step cancels
    /// this, so ask again at the end of each step.
    pub fn wake_at(&mut self, time: Timestamp) {
        self.cx.host.wake_after(time - Span::from_millis(1));
    }

    /// Gives rows to code of the user's, which may be slow. The status counts each at once, and a
    /// stop that has passed its deadline ends the loop.
    #[inline]
    pub fn each_row<T>(
        &mut self,
        batch: &mut Vec<(u32, T)>,
        mut take: impl FnMut(u32, T) -> Result<()>,
    ) -> Result<()> {
        let mut left = self.stride.rows;
        for ((row, value), count) in batch.drain(..).zip(self.taken.load(Relaxed) + 1..) {
            take(row, value)?;
            self.taken.store(count, Relaxed);
            left -= 1;
            if left == 0 {
                self.stride.end(&mut self.cx)?;
                left = self.stride.rows;
            }
        }
        Ok(())
    }
}
