//! Commits a source's offsets to its consumer group.
//!
//! `Start::Committed` starts from these offsets, so none may pass a record whose rows could still be
//! lost.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};
use streamdsl_runtime::connector::{Deliveries, OpenContext, Result};

use crate::plan::{PartitionOffset, list};
use crate::service::KafkaConsumer;
use crate::{KafkaTopics, Start};

/// How often a job without checkpoints commits.
const COMMIT_EVERY: Duration = Duration::from_secs(1);

/// How long a job that ends waits for its last commit.
const LAST_COMMIT: Duration = Duration::from_secs(2);

/// Commits after each checkpoint, or by a timer in a job without checkpoints, and once more at the end.
pub(crate) struct OffsetCommitter {
    consumer: Arc<KafkaConsumer>,
    /// The positions of the checkpoints that are not on disk yet, oldest first.
    saved: VecDeque<Vec<PartitionOffset>>,
    timer: Option<CommitTimer>,
}

/// Decides when to commit in a job that has no checkpoints.
struct CommitTimer {
    deliveries: Arc<Deliveries>,
    /// When the last commit was made.
    last: Instant,
    /// The positions to commit next, and how many steps must have succeeded first.
    waiting: Option<(Vec<PartitionOffset>, u64)>,
}

impl OffsetCommitter {
    pub(crate) fn new(
        consumer: Arc<KafkaConsumer>,
        source: &KafkaTopics,
        context: &OpenContext,
    ) -> Self {
        // `Start::Committed` would skip the records of a commit that came too early. So two kinds of job
        // commit only at their end: a bounded one, whose output files replace the old ones only then, and
        // one of several processes, which cannot see each other's deliveries.
        let waits_for_end =
            source.start == Start::Committed && (source.is_bounded || context.share.processes > 1);
        let timer = (!context.has_checkpoints && !waits_for_end).then(|| CommitTimer {
            deliveries: context.deliveries.clone(),
            last: Instant::now(),
            waiting: None,
        });
        Self { consumer, saved: VecDeque::new(), timer }
    }

    /// Keeps the positions of a checkpoint that is being taken, for `commit_saved`.
    pub(crate) fn save(&mut self, positions: &[PartitionOffset]) {
        self.saved.push_back(positions.into());
    }

    /// Commits the oldest saved positions. Call it when their checkpoint is on disk.
    pub(crate) fn commit_saved(&mut self) {
        if let Some(positions) = self.saved.pop_front() {
            commit(&self.consumer, &positions, CommitMode::Async);
        }
    }

    /// The timer's commit. Call it before each chunk, with the positions after the last one. It flushes
    /// the sinks first, and fails if one has lost a row.
    pub(crate) fn commit_if_due(&mut self, positions: &[PartitionOffset]) -> Result<()> {
        let Some(CommitTimer { deliveries, last, waiting }) = &mut self.timer else {
            return Ok(());
        };
        if waiting.is_none() && last.elapsed() >= COMMIT_EVERY {
            *waiting = Some((positions.into(), deliveries.started_steps()));
        }
        if let Some((positions, _)) =
            waiting.take_if(|(_, steps)| deliveries.finished_steps() >= *steps)
        {
            if deliveries.flush_sinks()? {
                commit(&self.consumer, &positions, CommitMode::Async);
            }
            *last = Instant::now();
        }
        Ok(())
    }

    /// Commits at the job's end, when all that was read has reached the sinks. The commit can block, so
    /// it runs on a thread that is waited for only briefly.
    pub(crate) fn commit_last(&self, positions: &[PartitionOffset]) {
        let consumer = self.consumer.clone();
        let (positions, (done, wait)) = (positions.to_vec(), std::sync::mpsc::channel());
        let _ = std::thread::Builder::new().spawn(move || {
            commit(&consumer, &positions, CommitMode::Sync);
            done.send(())
        });
        if wait.recv_timeout(LAST_COMMIT).is_err() {
            tracing::warn!("the consumer group has not confirmed the last offsets");
        }
    }
}

/// A failed commit is only a warning, since an offset that lags behind loses no messages. librdkafka
/// logs the failure of one that is not waited for, and `ClientEvents` warns of that.
fn commit(consumer: &KafkaConsumer, positions: &[PartitionOffset], mode: CommitMode) {
    if !positions.is_empty()
        && let Err(why) =
            consumer.commit(&list(positions, |position| Offset::Offset(position.next)), mode)
    {
        tracing::warn!("cannot commit the offsets to the consumer group: {why}");
    }
}
