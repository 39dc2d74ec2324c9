//! The buffers that one worker may have in flight to one stage of one worker.
//! Their number is the backpressure.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};

use super::signals::Unparker;
use crate::dataflow::{BufferOwner, Payload, Permit};

/// The size of a pool. There is one for each pair of workers, so many workers get smaller ones.
pub(crate) fn permits(workers: usize) -> usize {
    (32 / workers).clamp(2, 8)
}

pub(super) struct Pool {
    unused: usize,
    returned: Receiver<Payload>,
    owner: Arc<dyn BufferOwner>,
}

struct PoolOwner {
    sender: Sender<Payload>,
    unparker: Unparker,
}

impl BufferOwner for PoolOwner {
    fn take_back(&self, payload: Payload) {
        // There is always room, and a pool that has gone needs nothing back.
        let _ = self.sender.try_send(payload);
        self.unparker.unpark();
    }
}

impl Pool {
    pub(super) fn new(workers: usize, unparker: Unparker) -> Self {
        let (sender, returned) = crossbeam_channel::bounded(permits(workers));
        Self { unused: permits(workers), returned, owner: Arc::new(PoolOwner { sender, unparker }) }
    }

    /// Prefers a used buffer, so that no more exist than the job needs.
    pub(super) fn try_permit(&mut self) -> Option<Permit> {
        let payload = self.returned.try_recv().ok().or_else(|| {
            self.unused = self.unused.checked_sub(1)?;
            Some(None)
        })?;
        Some(Permit { payload, owner: self.owner.clone() })
    }
}
