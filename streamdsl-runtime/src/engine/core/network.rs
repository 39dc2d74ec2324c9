//! How a worker reaches the others, and where its steps come from.

use std::sync::Arc;
use std::time::Duration;

use super::coordinator::FailureRank;
use super::worker::StageSlot;
use crate::base::Error;
use crate::dataflow::{Envelope, StageId, Step};
use crate::stage::Fetched;
use crate::time::Timestamp;

/// A step that a worker is to run, and the source that has fetched input for it, if any.
pub(in crate::engine) type AdmittedWork = (Arc<Step>, Option<StageId>);

/// One worker's connection to the others. The local engine uses channels, and the cluster uses timely.
pub(in crate::engine) trait Network {
    /// Passes each envelope that has arrived to `deliver`. Those from one worker come in the order sent.
    fn receive(&mut self, deliver: &mut dyn FnMut(StageId, Envelope));

    /// Sends an envelope to `stage` on `worker`. This never blocks.
    fn send(&mut self, stage: StageId, worker: usize, envelope: Envelope);

    /// Starts a step and fetches its input, if this worker can start one now.
    fn admit(&mut self, stages: &mut [StageSlot<'_>]) -> Option<AdmittedWork>;

    /// Sleeps until the worker is unparked, or `timeout` has passed.
    fn park(&mut self, timeout: Option<Duration>);

    /// Asks for a step once the clock has passed `time`.
    fn wake_after(&mut self, time: Timestamp);

    fn ask_for_snapshot(&mut self);

    /// Tells the job's other processes of a failure in this one.
    fn broadcast_failure(&mut self, _rank: FailureRank, _failure: &Error) {}
}

/// Has this worker's copy of `source` fetch a chunk of at most `most` records.
pub(in crate::engine) fn fetch(
    stages: &mut [StageSlot<'_>],
    source: StageId,
    most: usize,
) -> Fetched {
    stages[source]
        .as_mut()
        .map_or(Fetched::Nothing, |stage| stage.fetch(most))
}
