//! Starts a job from its checkpoint directory, and writes its checkpoints off the workers' threads.

use std::time::Instant;

use crossbeam_channel::RecvTimeoutError;

use super::SharedJob;
use super::coordinator::Notice;
use crate::base::Result;
use crate::checkpoint::{Checkpoint, Label, Snapshot, Store};
use crate::dataflow::StageId;
use crate::engine::core::restore::{Restored, Restorer};

/// Where a process's checkpoints go.
pub(in crate::engine) trait CheckpointWriter {
    /// Gives whether it is on disk, which it may not be if another process has failed.
    fn keep(&mut self, checkpoint: Checkpoint) -> Result<bool>;
}

impl CheckpointWriter for Store {
    fn keep(&mut self, checkpoint: Checkpoint) -> Result<bool> {
        self.add(&checkpoint).map(|()| true)
    }
}

pub(in crate::engine) struct Checkpointer<K = Store> {
    pub(in crate::engine) writer: K,
    pub(in crate::engine) labels: Vec<Option<Label>>,
    /// The checkpoint from before the first record, for as long as it is the newest.
    pub(in crate::engine) initial: Option<Checkpoint>,
}

impl Checkpointer {
    /// Takes the directory, if the job has one, and finds what the job starts from.
    pub(in crate::engine) fn open(shared: &SharedJob<'_>) -> Result<(Option<Self>, Restored)> {
        let Some(directory) = &shared.settings.checkpoint_dir else {
            return Ok((None, Restored::default()));
        };
        let restorer = Restorer::new(&shared.built, &shared.settings)?;
        let mut store = Store::hold(directory)?;
        let restored = restorer.load(&mut store)?;
        Ok((Some(Self { writer: store, labels: restorer.labels, initial: None }), restored))
    }

    /// The job has failed on a bad record. If it will start from the beginning, its user may mend
    /// the input anywhere.
    pub(crate) fn await_repair(&mut self) -> Result<()> {
        let initial = self
            .initial
            .take()
            .map(|initial| Checkpoint { awaits_repair: true, ..initial });
        initial.map_or(Ok(()), |initial| self.writer.add(&initial))
    }
}

impl<K: CheckpointWriter> Checkpointer<K> {
    /// Records, before any row is written, which files the job reads, and that the sinks' outputs
    /// are its own.
    pub(super) fn begin(&mut self, shared: &SharedJob<'_>) -> Result<()> {
        let snapshot = Snapshot::new(shared.settings.clock.now());
        let is_saved_here = |id: StageId| {
            shared.share.process == 0 && shared.built.stages[id].partitions().is_none()
        };
        shared.save(&snapshot, |id| !shared.is_source(id) || is_saved_here(id))?;
        self.write(shared, &snapshot, true)?;
        // A source that starts at a topic's end must find that same place again after a crash.
        if shared.built.stages.iter().any(|stage| stage.partitions().is_some()) {
            shared.coordinator.force_snapshot();
        }
        Ok(())
    }

    /// Runs until the job is over. The interval counts from the start of one checkpoint. Half of it
    /// lies between any two, so a job whose checkpoints take long still gets on.
    pub(super) fn run(&mut self, shared: &SharedJob<'_>) -> Result<()> {
        let interval = shared.settings.checkpoint_every.span.as_duration();
        let mut pause = interval;
        loop {
            let notice = match shared.notices.recv_timeout(pause) {
                Err(RecvTimeoutError::Timeout) => {
                    shared.coordinator.ask_for_snapshot();
                    shared.notices.recv().ok()
                }
                notice => notice.ok(),
            };
            let Some(Notice::Whole(snapshot)) = notice else { return Ok(()) };
            let (waited, start) = (shared.metrics.checkpoints.pending(), Instant::now());
            if !self.write(shared, &snapshot, false)? {
                return Ok(());
            }
            pause = interval.saturating_sub(waited + start.elapsed()).max(interval / 2);
        }
    }

    fn write(
        &mut self,
        shared: &SharedJob<'_>,
        snapshot: &Snapshot,
        is_initial: bool,
    ) -> Result<bool> {
        let checkpoint = snapshot.complete(&self.labels, is_initial)?;
        self.initial = is_initial.then(|| checkpoint.clone());
        let is_kept = self.writer.keep(checkpoint)?;
        if is_kept {
            shared.metrics.checkpoints.end(is_initial);
            shared.commit()?;
            shared.coordinator.release();
        }
        Ok(is_kept)
    }
}
