//! Where workers post their figures, for any thread to read.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::JobGraph;
use super::checkpoints::Checkpoints;
use super::graph::{NodeKind, Placed};
use super::pace::Paces;
use super::status::LONG;
use crate::dataflow::{StageId, StageMetrics};
use crate::report::Ledger;
use crate::time::Span;

const IDLE: StageId = StageId::MAX;

pub(crate) struct JobMetrics {
    pub(super) layout: JobGraph,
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
        layout: JobGraph,
        workers: usize,
        checkpoint_interval: Option<Duration>,
    ) -> Self {
        let own = |_| {
            let stages = (0..layout.stages).map(|_| PublishedStage::default()).collect();
            CachePadded::new(WorkerMetrics { stage: IDLE.into(), since: 0.into(), stages })
        };
        let held = (0..layout.stages).map(|_| false.into()).collect();
        Self {
            workers: (0..workers).map(own).collect(),
            held,
            taken_rows: (0..layout.stages).map(|_| Arc::default()).collect(),
            layout,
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
        self.layout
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

    /// Says why a stop has not ended within its `timeout`, what that costs, and what would help.
    pub(crate) fn why_overdue(&self, timeout: Span) -> String {
        let stages = self.workers.iter().map(|own| own.stage.load(Relaxed));
        let last = stages.filter(|&stage| stage != IDLE).max();
        // A merge has no operator of its own, and runs those of the stage before it.
        let stage_of = |placed: &&Placed| match placed.kind {
            NodeKind::Sink(stage) => Some(stage),
            NodeKind::Fused => None,
            _ => Some(placed.stage),
        };
        let started = self.layout.operators.iter().filter(|placed| stage_of(placed) <= last);
        let at_work = started.max_by_key(stage_of).filter(|_| last.is_some());
        let doing = at_work.map_or("it was not done".into(), |placed| {
            let fused =
                if let NodeKind::Sink(_) = placed.kind { "" } else { ", or a function after it," };
            format!("`{}` at {}{fused} was not done", placed.site.name, placed.location())
        });
        let cost = match self.checkpoints.interval {
            Some(_) => {
                "This stop has no checkpoint, so the job will go on from the one before, or from its \
                 start, and repeat the work since"
            }
            None => "The last rows may be missing",
        };
        let readings = last.map(|stage| self.read(stage)).unwrap_or_default();
        let silence = readings.iter().map(|reading| reading.at_work).max();
        let remedy = match silence.filter(|&time| time >= LONG) {
            Some(time) => format!(
                "It has shown no progress for {} s, so look for what blocks it. If nothing does",
                time.as_secs()
            ),
            None => "It was still getting on. If it has turned slow all at once, a small \
                     `batch_size` leaves it less to finish. If not"
                .into(),
        };
        format!(
            "stopped in the middle of its work: {doing} after {timeout}. {cost}. {remedy}, raise \
             `--stop-timeout` (`Job::stop_timeout`)"
        )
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
