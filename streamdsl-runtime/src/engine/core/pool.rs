//! The buffers that one worker may have in flight to one stage of one worker.
//! Their number is the backpressure.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};

use super::signals::Bell;
use crate::dataflow::{Home, Lease, Payload};

/// The size of a pool. There is one for each pair of workers, so many workers get smaller ones.
pub(crate) fn leases(workers: usize) -> usize {
    (32 / workers).clamp(2, 8)
}

pub(super) struct Pool {
    unused: usize,
    returned: Receiver<Payload>,
    home: Arc<dyn Home>,
}

struct Returns {
    sender: Sender<Payload>,
    owner: Bell,
}

impl Home for Returns {
    fn take_back(&self, payload: Payload) {
        // There is always room, and a pool that has gone needs nothing back.
        let _ = self.sender.try_send(payload);
        self.owner.ring();
    }
}

impl Pool {
    pub(super) fn new(workers: usize, owner: Bell) -> Self {
        let (sender, returned) = crossbeam_channel::bounded(leases(workers));
        Self { unused: leases(workers), returned, home: Arc::new(Returns { sender, owner }) }
    }

    /// Prefers a used buffer, so that no more exist than the job needs.
    pub(super) fn try_lease(&mut self) -> Option<Lease> {
        let payload = self.returned.try_recv().ok().or_else(|| {
            self.unused = self.unused.checked_sub(1)?;
            Some(None)
        })?;
        Some(Lease { payload, home: self.home.clone() })
    }
}
