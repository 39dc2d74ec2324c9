//! Starts a job from its checkpoint directory, and writes its checkpoints off the workers' threads.

use std::time::Instant;

use crossbeam_channel::RecvTimeoutError;

use super::SharedJob;
use super::coordinator::Notice;
use super::savepoints::Savepoints;
use crate::base::Result;
use crate::checkpoint::{Checkpoint, JobHistory, Label, RequestWatch, Snapshot, Store};
use crate::dataflow::StageId;
use crate::engine::core::restore::{Restored, Restorer};

/// Where a process's checkpoints go.
pub(in crate::engine) trait CheckpointWriter {
    /// Writes a checkpoint, and returns whether it is on disk. It may not be if another process has failed.
    fn keep(&mut self, checkpoint: Checkpoint) -> Result<bool>;
}

impl CheckpointWriter for Store {
    fn keep(&mut self, checkpoint: Checkpoint) -> Result<bool> {
        self.add(&checkpoint).map(|()| true)
    }
}

/// Asks for snapshots at the job's interval, and writes each as a checkpoint.
pub(in crate::engine) struct Checkpointer<K = Store> {
    pub(in crate::engine) writer: K,
    /// For each stage that has state, the label to store with that state.
    pub(in crate::engine) labels: Vec<Option<Label>>,
    /// The checkpoint from before the first record, kept for `await_repair` until a newer one is written.
    pub(in crate::engine) initial: Option<Checkpoint>,
    /// What each checkpoint is to say of the job.
    pub(in crate::engine) history: JobHistory,
}

impl Checkpointer {
    /// Locks the checkpoint directory, if the job has one, and loads the state that the job starts from.
    pub(in crate::engine) fn open(shared: &SharedJob<'_>) -> Result<(Option<Self>, Restored)> {
        let Some(directory) = &shared.settings.checkpoint_dir else {
            return Ok((None, Restored::default()));
        };
        let mut restorer = Restorer::new(&shared.built, &shared.settings)?;
        let mut store = Store::hold(directory, &shared.settings.access)?;
        let restored = restorer.load(&mut store)?;
        let Restorer { labels, history, .. } = restorer;
        Ok((Some(Self { writer: store, labels, initial: None, history }), restored))
    }

    /// Called after a failure on a bad record. If the only checkpoint is the initial one, this marks it so
    /// that the next run accepts a changed input: that run starts from the beginning anyway.
    pub(crate) fn await_repair(&mut self) -> Result<()> {
        let initial = self
            .initial
            .take()
            .map(|initial| Checkpoint { awaits_repair: true, ..initial });
        initial.map_or(Ok(()), |initial| self.writer.add(&initial))
    }
}

impl<K: CheckpointWriter> Checkpointer<K> {
    /// Writes the initial checkpoint, before any row is written. It records which files the job reads, and
    /// that the sinks' outputs belong to this job.
    pub(super) fn begin(&mut self, shared: &SharedJob<'_>) -> Result<()> {
        let snapshot = Snapshot::new(shared.settings.clock.now());
        let is_saved_here = |id: StageId| {
            shared.share.process == 0 && shared.built.stages[id].partitions().is_none()
        };
        shared.save(&snapshot, |id| !shared.is_source(id) || is_saved_here(id))?;
        self.write(shared, &snapshot, true)?;
        // A source that starts at a topic's end must find that same position again after a crash.
        if shared.built.stages.iter().any(|stage| stage.partitions().is_some()) {
            shared.coordinator.force_snapshot();
        }
        Ok(())
    }

    /// Takes checkpoints until the job is over. The interval counts from the start of one checkpoint. At
    /// least half an interval lies between any two, so a job with slow checkpoints still makes progress.
    pub(super) fn run(&mut self, shared: &SharedJob<'_>) -> Result<()> {
        let interval = shared.settings.checkpoint_every.span.as_duration();
        let mut savepoints = Savepoints::new(shared);
        // In a bucket, the start and the checkpoint both take longer. A job that is killed again and again must still get on.
        let is_in_bucket = shared
            .settings
            .checkpoint_dir
            .as_deref()
            .is_some_and(crate::objects::is_url);
        // It is `None` while a snapshot that has been asked for has yet to come.
        let mut due =
            Instant::now().checked_add(if is_in_bucket { interval / 8 } else { interval });
        loop {
            let next_look = Instant::now() + RequestWatch::LOOK_EVERY;
            match shared
                .notices
                .recv_deadline(due.map_or(next_look, |due| due.min(next_look)))
            {
                Err(RecvTimeoutError::Timeout) => {
                    if due.take_if(|due| *due <= Instant::now()).is_some() {
                        shared.coordinator.ask_for_snapshot();
                    }
                }
                Ok(Notice::Savepoint(request)) => savepoints.add(request),
                Ok(Notice::Whole(snapshot, step)) => {
                    let (waited, start) = (shared.metrics.checkpoints.pending(), Instant::now());
                    if !self.write(shared, &snapshot, false)? {
                        return Ok(());
                    }
                    let pause = interval.saturating_sub(waited + start.elapsed()).max(interval / 2);
                    due = Instant::now().checked_add(pause);
                    savepoints.checkpointed(step);
                }
                Ok(Notice::Over) | Err(RecvTimeoutError::Disconnected) => {
                    savepoints.finish();
                    return Ok(());
                }
            }
            savepoints.attend()?;
        }
    }

    /// Writes a finished snapshot as a checkpoint, and has the stages commit. Returns whether it is on
    /// disk.
    fn write(
        &mut self,
        shared: &SharedJob<'_>,
        snapshot: &Snapshot,
        is_initial: bool,
    ) -> Result<bool> {
        let mut checkpoint = snapshot.complete(&self.labels, is_initial)?;
        checkpoint.history = self.history.advance();
        if is_initial {
            // Not every source has its position in this checkpoint, so a restore must move them again.
            checkpoint.history.moves.clear();
        }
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
