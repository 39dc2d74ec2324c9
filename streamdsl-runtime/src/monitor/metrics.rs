//! Where workers publish their metrics, for any thread to read.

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

/// The stage of a worker that is in none.
const IDLE: StageId = StageId::MAX;

/// All that one process measures of a running job. Each worker writes its own part, and a reader adds the
/// parts up on its own thread, so a status needs no help from a worker that is stuck.
pub(crate) struct JobMetrics {
    pub(super) graph: JobGraph,
    pub(crate) ledger: Ledger,
    pub(crate) checkpoints: Checkpoints,
    /// By stage, the rows that a sink has written. Only one worker writes each count.
    pub(crate) taken_rows: Vec<Arc<AtomicU64>>,
    pub(super) paces: Mutex<Paces>,
    started: Instant,
    workers: Vec<CachePadded<WorkerMetrics>>,
    /// By stage, whether it is a source that is paused until another source catches up.
    held: Vec<AtomicBool>,
}

/// One worker's part of the job's metrics. Times are in nanoseconds from the job's start.
pub(crate) struct WorkerMetrics {
    /// The stage that the worker is in, or [`IDLE`].
    stage: AtomicUsize,
    /// When the worker last booked its time.
    since: AtomicU64,
    stages: Vec<PublishedStage>,
}

/// What one worker has published of one stage.
#[derive(Default)]
struct PublishedStage {
    metrics: Mutex<StageMetrics>,
    /// The nanoseconds that the worker has booked to the stage.
    busy: AtomicU64,
    /// When the worker last booked time to the stage.
    last_busy: AtomicU64,
}

/// A reader's copy of the metrics of one stage on one worker.
pub(super) struct StageReading {
    pub(super) metrics: StageMetrics,
    pub(super) busy: Duration,
    /// How long the worker has been in the stage without a sign of progress. Zero if it is not in the
    /// stage.
    pub(super) at_work: Duration,
    /// The time since the worker last booked work to the stage.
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

    /// Notes whether a source is paused until another source catches up.
    pub(crate) fn hold(&self, source: StageId, is_held: bool) {
        self.held[source].store(is_held, Relaxed);
    }

    pub(super) fn is_held(&self, source: StageId) -> bool {
        self.held[source].load(Relaxed)
    }

    /// Whether a sink that may be slow has yet to get a row. The throttle keeps steps small until it has.
    pub(crate) fn has_untried_sink(&self) -> bool {
        self.graph
            .unproven_sinks
            .iter()
            .any(|&sink| self.taken_rows[sink].load(Relaxed) == 0)
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Notes which stage a worker is in, if any. This is cheap, since it does not read the clock.
    pub(crate) fn enter(&self, worker: usize, stage: Option<StageId>) {
        self.workers[worker].stage.store(stage.unwrap_or(IDLE), Relaxed);
    }

    /// Adds the time since the worker's last booking to the busy time of `stage`, or to none if the worker
    /// was idle. Gives the time since the job's start.
    pub(crate) fn charge_time(&self, worker: usize, stage: Option<StageId>) -> Duration {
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

    /// Replaces a worker's metrics for a stage with those that `fill` writes into an empty
    /// [`StageMetrics`].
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

    /// Reads the metrics of one stage, for each worker.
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
