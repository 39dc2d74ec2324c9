//! How a worker reaches the others, and where its steps come from.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::control::Rank;
use super::worker::Slot;
use super::{Shared, pool};
use crate::error::Error;
use crate::flow::{Envelope, PORTS, StageId, Step};
use crate::stage::Fetched;
use crate::time::Timestamp;

/// A step that a worker is to run, and the source whose step it is.
pub(in crate::engine) type Turn = (Arc<Step>, Option<StageId>);

/// One worker's side of the job's exchanges.
pub(in crate::engine) trait Network {
    /// Hands over all that has come. What one worker has sent comes in that order.
    fn receive(&mut self, deliver: &mut dyn FnMut(StageId, Envelope));

    /// Never blocks.
    fn send(&mut self, stage: StageId, worker: usize, envelope: Envelope);

    /// Fetches for a step, if this worker can start one.
    fn admit(&mut self, stages: &mut [Slot<'_>]) -> Option<Turn>;

    /// Sleeps until something may have changed.
    fn park(&mut self, timeout: Option<Duration>);

    /// Asks for a step once the clock has passed `time`.
    fn wake_after(&mut self, time: Timestamp);

    fn ask_for_snapshot(&mut self);

    /// Tells the job's other processes.
    fn spread(&mut self, _rank: Rank, _failure: &Error) {}
}

pub(in crate::engine) fn fetch(stages: &mut [Slot<'_>], source: StageId, most: usize) -> Fetched {
    stages[source]
        .as_mut()
        .map_or(Fetched::Nothing, |stage| stage.fetch(most))
}

type Mail = (StageId, Envelope);

/// The network of a job that is one process.
pub(super) struct Channels<'j> {
    shared: &'j Shared<'j>,
    inbox: Receiver<Mail>,
    outboxes: Arc<[Sender<Mail>]>,
}

impl<'j> Channels<'j> {
    /// One for each worker.
    pub(super) fn all(shared: &'j Shared<'j>) -> Vec<Self> {
        let workers = shared.settings.threads;
        // An inbox has room for every lease that could be addressed to it, so a send never blocks.
        let capacity = shared.built.stages.len() * PORTS * workers * pool::leases(workers);
        let (outboxes, inboxes): (Vec<_>, Vec<_>) =
            (0..workers).map(|_| crossbeam_channel::bounded(capacity)).unzip();
        let outboxes = Arc::<[_]>::from(outboxes);
        let seat = |inbox| Self { shared, inbox, outboxes: outboxes.clone() };
        inboxes.into_iter().map(seat).collect()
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
        self.shared.control.signals.bell(worker).ring();
    }

    fn admit(&mut self, stages: &mut [Slot<'_>]) -> Option<Turn> {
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
        self.shared.control.wake_after(time);
    }

    fn ask_for_snapshot(&mut self) {
        self.shared.control.ask_for_snapshot();
    }
}
