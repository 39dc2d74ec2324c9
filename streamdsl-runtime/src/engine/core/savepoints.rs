//! Takes the savepoints that a job is asked for, one at a time, on the thread that writes its checkpoints.
//!
//! A savepoint is a copy of a checkpoint that was begun after the request, and has been committed. If the
//! job is to stop there, it starts no step after that checkpoint's. So no row follows the savepoint, and the
//! job can still go on if the savepoint cannot be written.

use std::collections::VecDeque;
use std::path::Path;

use super::SharedJob;
use crate::base::{Error, Result, catch, escaped};
use crate::checkpoint::{
    RequestWatch, SavepointWish, check_savepoint_target, refusal, write_savepoint,
};

/// Logs what has become of a request, and answers it.
fn conclude(request: SavepointWish, outcome: Result<()>) {
    let action = format!("cannot take the savepoint {}", request.target.display());
    let outcome = outcome.map_err(|error| error.during(action));
    match &outcome {
        Ok(()) => tracing::info!(
            "the savepoint {} is written",
            escaped(&request.target.to_string_lossy())
        ),
        Err(error) => tracing::warn!("{error}"),
    }
    (request.answer)(outcome);
}

/// The requests that a running job has yet to answer.
pub(super) struct Savepoints<'j> {
    shared: &'j SharedJob<'j>,
    /// The checkpoint directory, unless another process writes the checkpoints.
    directory: Option<&'j Path>,
    waiting: VecDeque<SavepointWish>,
    /// The request in hand, and the number of the step whose checkpoint it waits for.
    begun: Option<(SavepointWish, u64)>,
    watch: RequestWatch,
}

impl<'j> Savepoints<'j> {
    pub(super) fn new(shared: &'j SharedJob<'j>) -> Self {
        let leads = shared.share.process == 0;
        Self {
            shared,
            directory: shared.settings.checkpoint_dir.as_deref().filter(|_| leads),
            waiting: VecDeque::new(),
            begun: None,
            watch: RequestWatch::new(),
        }
    }

    pub(super) fn add(&mut self, request: SavepointWish) {
        self.waiting.push_back(request);
    }

    /// Looks for new requests if that is due, and begins the next unless one is in hand.
    pub(super) fn attend(&mut self) -> Result<()> {
        let Some(directory) = self.directory else { return Ok(()) };
        let access = &self.shared.settings.access;
        self.waiting.extend(self.watch.look(directory, access)?);
        while self.begun.is_none()
            && let Some(request) = self.waiting.pop_front()
        {
            match check_savepoint_target(&request.target, directory, access) {
                Ok(()) => {
                    let step = self.shared.coordinator.snapshot_next_step(request.stops);
                    self.begun = Some((request, step));
                }
                refused => conclude(request, refused.map_err(job_goes_on)),
            }
        }
        Ok(())
    }

    /// Called once the checkpoint of `step` is on disk and committed.
    pub(super) fn checkpointed(&mut self, step: u64) {
        let Some((request, _)) = self.begun.take_if(|(_, wanted)| *wanted <= step) else { return };
        let outcome = self.write(&request.target, request.stops);
        let coordinator = &self.shared.coordinator;
        if request.stops && outcome.is_ok() {
            coordinator.signals.stop(self.shared.metrics.elapsed());
        } else {
            coordinator.end_halt();
        }
        conclude(request, outcome.map_err(job_goes_on));
    }

    /// Called once the job is over. Unless it has failed, its last checkpoint serves the requests that are
    /// left.
    pub(super) fn finish(mut self) {
        let begun = self.begun.take().map(|(request, _)| request);
        for request in begun.into_iter().chain(std::mem::take(&mut self.waiting)) {
            let outcome = if self.shared.coordinator.has_failed() {
                Err(refusal("the job has failed"))
            } else {
                self.write(&request.target, true)
            };
            conclude(request, outcome);
        }
    }

    fn write(&self, target: &Path, is_last: bool) -> Result<()> {
        let directory = self
            .directory
            .expect("only the process with the checkpoints is asked");
        catch(|| write_savepoint(directory, target, is_last, &self.shared.settings.access))
    }
}

fn job_goes_on(error: Error) -> Error {
    error.and("The job goes on")
}
