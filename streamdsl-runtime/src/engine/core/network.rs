//! How a worker reaches the others, and where its steps come from.

use std::sync::Arc;
use std::time::Duration;

use super::coordinator::FailureRank;
use super::worker::StageSlot;
use crate::base::Error;
use crate::dataflow::{Envelope, StageId, Step};
use crate::stage::Fetched;
use crate::time::Timestamp;

/// A step that a worker is to run, and the source whose step it is.
pub(in crate::engine) type AdmittedWork = (Arc<Step>, Option<StageId>);

/// One worker's side of the job's exchanges.
pub(in crate::engine) trait Network {
    /// Hands over all that has come. What one worker has sent comes in that order.
    fn receive(&mut self, deliver: &mut dyn FnMut(StageId, Envelope));

    /// Never blocks.
    fn send(&mut self, stage: StageId, worker: usize, envelope: Envelope);

    /// Fetches for a step, if this worker can start one.
    fn admit(&mut self, stages: &mut [StageSlot<'_>]) -> Option<AdmittedWork>;

    /// Sleeps until something may have changed.
    fn park(&mut self, timeout: Option<Duration>);

    /// Asks for a step once the clock has passed `time`.
    fn wake_after(&mut self, time: Timestamp);

    fn ask_for_snapshot(&mut self);

    /// Tells the job's other processes.
    fn spread(&mut self, _rank: FailureRank, _failure: &Error) {}
}

pub(in crate::engine) fn fetch(
    stages: &mut [StageSlot<'_>],
    source: StageId,
    most: usize,
) -> Fetched {
    stages[source]
        .as_mut()
        .map_or(Fetched::Nothing, |stage| stage.fetch(most))
}
