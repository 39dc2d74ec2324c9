//! Where workers post their figures, for any thread to read.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::Layout;
use crate::flow::{Gauge, StageId};
use crate::report::Ledger;

const IDLE: StageId = StageId::MAX;

pub(crate) struct Board {
    pub(super) layout: Layout,
    pub(crate) ledger: Arc<Ledger>,
    started: Instant,
    workers: Vec<CachePadded<Corner>>,
    /// For each stage, whether it is a source that waits for another.
    held: Vec<AtomicBool>,
}

/// One worker's part of the board. Times are in nanoseconds from the job's start.
pub(crate) struct Corner {
    stage: AtomicUsize,
    since: AtomicU64,
    posts: Vec<Post>,
}

#[derive(Default)]
struct Post {
    gauge: Mutex<Gauge>,
    busy: AtomicU64,
    last_busy: AtomicU64,
}

/// One stage on one worker, as it was read.
pub(super) struct Reading {
    pub(super) gauge: Gauge,
    pub(super) busy: Duration,
    /// How long it has been at its present batch.
    pub(super) at_work: Duration,
    pub(super) idle: Duration,
}

impl Board {
    pub(crate) fn new(layout: Layout, workers: usize) -> Self {
        let corner = |_| {
            let posts = (0..layout.stages).map(|_| Post::default()).collect();
            CachePadded::new(Corner { stage: IDLE.into(), since: 0.into(), posts })
        };
        let held = (0..layout.stages).map(|_| false.into()).collect();
        Self {
            workers: (0..workers).map(corner).collect(),
            held,
            layout,
            ledger: Arc::default(),
            started: Instant::now(),
        }
    }

    pub(crate) fn hold(&self, source: StageId, is_held: bool) {
        self.held[source].store(is_held, Relaxed);
    }

    pub(super) fn is_held(&self, source: StageId) -> bool {
        self.held[source].load(Relaxed)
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
        let (corner, now) = (&self.workers[worker], self.elapsed());
        let nanos = now.as_nanos() as u64;
        if let Some(post) = stage.map(|stage| &corner.posts[stage]) {
            post.busy
                .store(post.busy.load(Relaxed) + nanos - corner.since.load(Relaxed), Relaxed);
            post.last_busy.store(nanos, Relaxed);
        }
        corner.since.store(nanos, Relaxed);
        now
    }

    pub(crate) fn post(&self, worker: usize, stage: StageId, fill: impl FnOnce(&mut Gauge)) {
        let gauge = &self.workers[worker].posts[stage].gauge;
        let gauge = &mut *gauge.lock().unwrap_or_else(PoisonError::into_inner);
        *gauge = Gauge { taken: std::mem::take(&mut gauge.taken), ..Gauge::default() };
        gauge.taken.clear();
        fill(gauge);
    }

    /// The stage on each worker.
    pub(super) fn read(&self, stage: StageId) -> Vec<Reading> {
        let ago = |time: &AtomicU64| {
            self.elapsed()
                .saturating_sub(Duration::from_nanos(time.load(Relaxed)))
        };
        let read = |corner: &CachePadded<Corner>| {
            let Post { gauge, busy, last_busy } = &corner.posts[stage];
            let at_work = if corner.stage.load(Relaxed) == stage {
                ago(&corner.since)
            } else {
                Duration::ZERO
            };
            Reading {
                gauge: gauge.lock().unwrap_or_else(PoisonError::into_inner).clone(),
                busy: Duration::from_nanos(busy.load(Relaxed)) + at_work,
                at_work,
                idle: ago(last_busy),
            }
        };
        self.workers.iter().map(read).collect()
    }
}
