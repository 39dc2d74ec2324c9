//! Where workers post their figures, for any thread to read.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::JobGraph;
use super::checkpoints::Checkpoints;
use super::pace::Paces;
use crate::dataflow::{StageId, StageMetrics};
use crate::report::Ledger;

const IDLE: StageId = StageId::MAX;

pub(crate) struct JobMetrics {
    pub(super) graph: JobGraph,
    pub(crate) ledger: Ledger,
    pub(crate) checkpoints: Checkpoints,
    /// For each stage that is a sink. One worker writes each.
    pub(crate) taken_rows: Vec<Arc<AtomicU64>>,
    pub(super) paces: Mutex<Paces>,
    started: Instant,
    workers: Vec<CachePadded<WorkerMetrics>>,
    /// For each stage, whether it is a source that waits for another.
    held: Vec<AtomicBool>,
}

/// One worker's part of the board. Times are in nanoseconds from the job's start.
pub(crate) struct WorkerMetrics {
    stage: AtomicUsize,
    since: AtomicU64,
    stages: Vec<PublishedStage>,
}

#[derive(Default)]
struct PublishedStage {
    metrics: Mutex<StageMetrics>,
    busy: AtomicU64,
    last_busy: AtomicU64,
}

/// One stage on one worker, as it was read.
pub(super) struct StageReading {
    pub(super) metrics: StageMetrics,
    pub(super) busy: Duration,
    /// How long it has been at its present batch.
    pub(super) at_work: Duration,
    pub(super) idle: Duration,
}

impl JobMetrics {
    pub(crate) fn new(
        graph: JobGraph,
        workers: usize,
        checkpoint_interval: Option<Duration>,
    ) -> Self {
        let own = |_| {
            let stages = (0..graph.stages).map(|_| PublishedStage::default()).collect();
            CachePadded::new(WorkerMetrics { stage: IDLE.into(), since: 0.into(), stages })
        };
        let held = (0..graph.stages).map(|_| false.into()).collect();
        Self {
            workers: (0..workers).map(own).collect(),
            held,
            taken_rows: (0..graph.stages).map(|_| Arc::default()).collect(),
            graph,
            ledger: Ledger::default(),
            checkpoints: Checkpoints::new(checkpoint_interval),
            paces: Mutex::default(),
            started: Instant::now(),
        }
    }

    pub(crate) fn hold(&self, source: StageId, is_held: bool) {
        self.held[source].store(is_held, Relaxed);
    }

    pub(super) fn is_held(&self, source: StageId) -> bool {
        self.held[source].load(Relaxed)
    }

    /// Whether a sink that may be slow has yet to get a row.
    pub(crate) fn has_untried_sink(&self) -> bool {
        self.graph
            .doubtful_sinks
            .iter()
            .any(|&sink| self.taken_rows[sink].load(Relaxed) == 0)
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Says which stage a worker is in, if any. It does not read the clock.
    pub(crate) fn enter(&self, worker: usize, stage: Option<StageId>) {
        self.workers[worker].stage.store(stage.unwrap_or(IDLE), Relaxed);
    }

    /// Books the time since the worker's last booking, and gives the present time.
    pub(crate) fn book(&self, worker: usize, stage: Option<StageId>) -> Duration {
        let (own, now) = (&self.workers[worker], self.elapsed());
        let nanos = now.as_nanos() as u64;
        if let Some(published) = stage.map(|stage| &own.stages[stage]) {
            published
                .busy
                .store(published.busy.load(Relaxed) + nanos - own.since.load(Relaxed), Relaxed);
            published.last_busy.store(nanos, Relaxed);
        }
        own.since.store(nanos, Relaxed);
        now
    }

    pub(crate) fn publish(
        &self,
        worker: usize,
        stage: StageId,
        fill: impl FnOnce(&mut StageMetrics),
    ) {
        let metrics = &self.workers[worker].stages[stage].metrics;
        let metrics = &mut *metrics.lock().unwrap_or_else(PoisonError::into_inner);
        *metrics =
            StageMetrics { taken: std::mem::take(&mut metrics.taken), ..StageMetrics::default() };
        metrics.taken.clear();
        fill(metrics);
    }

    /// The stage furthest downstream that any worker is in. `None` if all workers are idle.
    pub(super) fn last_stage_at_work(&self) -> Option<StageId> {
        let stages = self.workers.iter().map(|own| own.stage.load(Relaxed));
        stages.filter(|&stage| stage != IDLE).max()
    }

    /// The stage on each worker.
    pub(super) fn read(&self, stage: StageId) -> Vec<StageReading> {
        let ago = |time: &AtomicU64| {
            self.elapsed()
                .saturating_sub(Duration::from_nanos(time.load(Relaxed)))
        };
        let read = |own: &CachePadded<WorkerMetrics>| {
            let PublishedStage { metrics, busy, last_busy } = &own.stages[stage];
            let at_work =
                if own.stage.load(Relaxed) == stage { ago(&own.since) } else { Duration::ZERO };
            StageReading {
                metrics: metrics.lock().unwrap_or_else(PoisonError::into_inner).clone(),
                busy: Duration::from_nanos(busy.load(Relaxed)) + at_work,
                at_work,
                idle: ago(last_busy),
            }
        };
        self.workers.iter().map(read).collect()
    }
}
