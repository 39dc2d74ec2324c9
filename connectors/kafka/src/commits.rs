//! Commits a source's offsets to its consumer group.
//!
//! `Start::Committed` reads them back, so none may pass a record whose rows are not safe yet.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use streamdsl_runtime::connector::{Deliveries, OpenContext, Result};

use crate::client::ClientEvents;
use crate::plan::{PartitionOffset, list};
use crate::{KafkaTopics, Start};

/// How often a job without checkpoints commits.
const COMMIT_EVERY: Duration = Duration::from_secs(1);

/// How long a job that ends waits for its last commit.
const LAST_COMMIT: Duration = Duration::from_secs(2);

pub(crate) struct OffsetCommitter {
    /// It is there until this is dropped.
    consumer: Option<Arc<BaseConsumer<ClientEvents>>>,
    /// The places of the checkpoints that are not on disk yet.
    saved: VecDeque<Vec<PartitionOffset>>,
    timer: Option<CommitTimer>,
}

/// Stands in for checkpoints, in a job that has none.
struct CommitTimer {
    deliveries: Arc<Deliveries>,
    last: Instant,
    /// The places to commit once so many steps have succeeded.
    waiting: Option<(Vec<PartitionOffset>, u64)>,
}

impl OffsetCommitter {
    pub(crate) fn new(
        consumer: Arc<BaseConsumer<ClientEvents>>,
        source: &KafkaTopics,
        context: &OpenContext,
    ) -> Self {
        // A bounded job's files take their places only when it ends, and one process of several
        // cannot see the others' deliveries.
        let waits_for_end =
            source.start == Start::Committed && (source.is_bounded || context.share.processes > 1);
        let timer = (!context.has_checkpoints && !waits_for_end).then(|| CommitTimer {
            deliveries: context.deliveries.clone(),
            last: Instant::now(),
            waiting: None,
        });
        Self { consumer: Some(consumer), saved: VecDeque::new(), timer }
    }

    pub(crate) fn save(&mut self, places: &[PartitionOffset]) {
        self.saved.push_back(places.into());
    }

    /// The oldest of the saved places is on disk.
    pub(crate) fn commit_saved(&mut self) {
        if let Some((places, consumer)) = self.saved.pop_front().zip(self.consumer.as_ref()) {
            commit(consumer, &places, CommitMode::Async);
        }
    }

    /// Called before each chunk, with the places after the last one. It fails if a sink has lost a row.
    pub(crate) fn commit_if_due(&mut self, places: &[PartitionOffset]) -> Result<()> {
        let (Some(timer), Some(consumer)) = (&mut self.timer, &self.consumer) else {
            return Ok(());
        };
        let CommitTimer { deliveries, last, waiting } = timer;
        if waiting.is_none() && last.elapsed() >= COMMIT_EVERY {
            *waiting = Some((places.into(), deliveries.started_steps()));
        }
        if let Some((places, _)) =
            waiting.take_if(|(_, steps)| deliveries.finished_steps() >= *steps)
        {
            deliveries.flush_sinks()?;
            commit(consumer, &places, CommitMode::Async);
            *last = Instant::now();
        }
        Ok(())
    }

    /// All that was read has reached the sinks by now.
    pub(crate) fn commit_last(&self, places: &[PartitionOffset]) {
        let Some(consumer) = self.consumer.clone() else { return };
        let (places, (done, wait)) = (places.to_vec(), std::sync::mpsc::channel());
        let _ = std::thread::Builder::new().spawn(move || {
            commit(&consumer, &places, CommitMode::Sync);
            done.send(())
        });
        if wait.recv_timeout(LAST_COMMIT).is_err() {
            tracing::warn!("the consumer group has not confirmed the last offsets");
        }
    }
}

/// Closing a consumer waits for its coordinator, which may be gone.
impl Drop for OffsetCommitter {
    fn drop(&mut self) {
        let consumer = self.consumer.take();
        let _ = std::thread::Builder::new().spawn(|| drop(consumer));
    }
}

/// An offset that stays behind loses nothing, so a failure does not stop the job.
fn commit(consumer: &BaseConsumer<ClientEvents>, places: &[PartitionOffset], mode: CommitMode) {
    if !places.is_empty()
        && let Err(why) = consumer.commit(&list(places, |place| Offset::Offset(place.next)), mode)
    {
        tracing::warn!("cannot commit the offsets to the consumer group: {why}");
    }
}
