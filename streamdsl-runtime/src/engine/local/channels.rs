//! The network of a job that is one process.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use crate::dataflow::{Envelope, PORTS, StageId};
use crate::engine::core::network::{AdmittedWork, Network, fetch};
use crate::engine::core::worker::StageSlot;
use crate::engine::core::{SharedJob, pool};
use crate::stage::Fetched;
use crate::time::Timestamp;

type Mail = (StageId, Envelope);

/// One worker's [`Network`]: its own inbox, and a sender to every worker's inbox.
pub(super) struct Channels<'j> {
    shared: &'j SharedJob<'j>,
    inbox: Receiver<Mail>,
    outboxes: Arc<[Sender<Mail>]>,
}

impl<'j> Channels<'j> {
    /// Makes the connected channels of all workers.
    pub(super) fn all(shared: &'j SharedJob<'j>) -> Vec<Self> {
        let workers = shared.settings.threads;
        // An inbox has room for every permit that could be addressed to it, so a send never blocks.
        let capacity = shared.built.stages.len() * PORTS * workers * pool::permits(workers);
        let (outboxes, inboxes): (Vec<_>, Vec<_>) =
            (0..workers).map(|_| crossbeam_channel::bounded(capacity)).unzip();
        let outboxes = Arc::<[_]>::from(outboxes);
        let with_inbox = |inbox| Self { shared, inbox, outboxes: outboxes.clone() };
        inboxes.into_iter().map(with_inbox).collect()
    }
}

impl Network for Channels<'_> {
    fn receive(&mut self, deliver: &mut dyn FnMut(StageId, Envelope)) {
        self.inbox
            .try_iter()
            .for_each(|(stage, envelope)| deliver(stage, envelope));
    }

    fn send(&mut self, stage: StageId, worker: usize, envelope: Envelope) {
        // This fails only if the other worker has left, when the job is over.
        let _ = self.outboxes[worker].send((stage, envelope));
        self.shared.coordinator.signals.unparker(worker).unpark();
    }

    fn admit(&mut self, stages: &mut [StageSlot<'_>]) -> Option<AdmittedWork> {
        let mut source = None;
        let step = self.shared.admit(|id, most| {
            let fetched = fetch(stages, id, most);
            source = (!matches!(fetched, Fetched::Nothing)).then_some(id);
            fetched
        })?;
        Some((step, source))
    }

    fn park(&mut self, timeout: Option<Duration>) {
        timeout.map_or_else(std::thread::park, std::thread::park_timeout);
    }

    fn wake_after(&mut self, time: Timestamp) {
        self.shared.coordinator.wake_after(time);
    }

    fn ask_for_snapshot(&mut self) {
        self.shared.coordinator.ask_for_snapshot();
    }
}
