//! The permits that one worker has for sending to one port of one stage on one worker. A sender waits when
//! all of them are in use, which is the job's backpressure.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};

use super::signals::Unparker;
use crate::dataflow::{BufferOwner, Payload, Permit};

/// The number of permits in a pool. Each pair of workers has its own pools, so with many workers they are
/// smaller.
pub(crate) fn permits(workers: usize) -> usize {
    (32 / workers).clamp(2, 8)
}

pub(super) struct Pool {
    /// How many permits have never been handed out, and so have no buffer yet.
    unused: usize,
    /// The buffers of the permits that have come back.
    returned: Receiver<Payload>,
    owner: Arc<dyn BufferOwner>,
}

/// Returns a dropped permit's buffer to its pool, and unparks the pool's worker, which may be waiting for
/// it.
struct PoolOwner {
    sender: Sender<Payload>,
    unparker: Unparker,
}

impl BufferOwner for PoolOwner {
    fn take_back(&self, payload: Payload) {
        // The channel has room for every permit, so this fails only if the pool has gone.
        let _ = self.sender.try_send(payload);
        self.unparker.unpark();
    }
}

impl Pool {
    pub(super) fn new(workers: usize, unparker: Unparker) -> Self {
        let (sender, returned) = crossbeam_channel::bounded(permits(workers));
        Self { unused: permits(workers), returned, owner: Arc::new(PoolOwner { sender, unparker }) }
    }

    /// A permit, unless all are in use. A returned one is preferred, so that no more buffers exist than the
    /// job needs.
    pub(super) fn try_permit(&mut self) -> Option<Permit> {
        let payload = self.returned.try_recv().ok().or_else(|| {
            self.unused = self.unused.checked_sub(1)?;
            Some(None)
        })?;
        Some(Permit { payload, owner: self.owner.clone() })
    }
}
