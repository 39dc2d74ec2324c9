//! What is known of the steps, under the lock that starts them.

use std::collections::VecDeque;
use std::sync::Arc;

use super::processing_time::StepClock;
use super::throttle::Throttle;
use crate::base::Position;
use crate::checkpoint::Snapshot;
use crate::dataflow::{StageId, StepLoad};
use crate::engine::core::pacing::Sources;
use crate::stage::Fetched;
use crate::time::Timestamp;

/// When the next snapshot is to be taken.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SnapshotDue {
    Later,
    /// With the next step, or in a step of its own if there has been one since the last.
    Soon,
    Now,
}

pub(super) struct Admission {
    pub(super) next: u64,
    pub(super) oldest: u64,
    pub(super) time: StepClock,
    pub(super) throttle: Throttle,
    /// The sources that have not ended, in the order of their turns.
    pub(super) open: VecDeque<StageId>,
    /// For the next step to force.
    pub(super) watermark: Option<Timestamp>,
    pub(super) due: SnapshotDue,
    /// Whether the job has yet to take the snapshot that it ends with.
    pub(super) owes_snapshot: bool,
    /// Whether another process has been told to stop.
    pub(super) winds_down: bool,
    /// Whether no source may be read until a checkpoint is on disk.
    pub(super) is_held: bool,
    /// Whether a step has started since the last snapshot.
    pub(super) has_changed: bool,
    /// With their steps, until those and all earlier ones are done.
    pub(super) snapshots: VecDeque<(u64, Arc<Snapshot>)>,
}

/// What a source has given for a step.
#[derive(Default)]
pub(super) struct StepInput {
    pub(super) source: Option<StageId>,
    pub(super) origin: Option<Position>,
    pub(super) load: StepLoad,
}

impl Admission {
    pub(super) fn new(sources: &[StageId], throttle: Throttle, has_checkpoints: bool) -> Self {
        Self {
            next: 0,
            oldest: 0,
            time: StepClock::new(Timestamp::MIN),
            throttle,
            open: sources.iter().copied().collect(),
            watermark: None,
            due: SnapshotDue::Later,
            owes_snapshot: has_checkpoints,
            winds_down: false,
            is_held: false,
            has_changed: false,
            snapshots: VecDeque::new(),
        }
    }

    /// Gives each source that need not wait its turn, until one has something for a step. One that is
    /// throttled keeps its turn, so that timing does not change the order of the sources' records.
    pub(super) fn fetch(
        &mut self,
        held: impl Fn(&VecDeque<StageId>) -> Sources,
        mut fetch: impl FnMut(StageId, usize) -> Fetched,
    ) -> Option<StepInput> {
        let mut waiting = held(&self.open);
        loop {
            for _ in 0..self.open.len() {
                let source = self.open[0];
                let fetched = if waiting.contains(&source) {
                    Fetched::Nothing
                } else {
                    fetch(source, self.throttle.offer(source)?)
                };
                self.open.rotate_left(1);
                let (origin, load) = match fetched {
                    Fetched::Nothing => continue,
                    Fetched::Chunk(origin, load) => (Some(origin), load),
                    Fetched::Elsewhere(_, load) => (None, load),
                    Fetched::Time => (None, StepLoad::default()),
                    Fetched::Last => return self.open.pop_back().map(|_| StepInput::default()),
                };
                return Some(StepInput { source: Some(source), origin, load });
            }
            // A source that had nothing may thereby have caught up, and nothing else would say so.
            if waiting.is_empty() || std::mem::replace(&mut waiting, held(&self.open)) == waiting {
                return None;
            }
        }
    }
}
