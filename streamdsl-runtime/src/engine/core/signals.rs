//! The flags and wake-ups that a job's workers share with its steps, sources and handles. Unlike the rest
//! of the shared job they borrow nothing, so anything can keep them in an `Arc`.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::Duration;

/// How many steps may be under way at once, for each worker.
const STEPS_PER_WORKER: usize = 8;

/// Wakes one worker. Before the worker's thread has started this does nothing, which is safe: a worker
/// looks for work before it first sleeps.
#[derive(Clone, Default)]
pub(in crate::engine) struct Unparker(Arc<OnceLock<Thread>>);

impl Unparker {
    /// Makes the current thread the one that is woken.
    pub(super) fn attach(&self) {
        self.0.get_or_init(std::thread::current);
    }

    pub(in crate::engine) fn unpark(&self) {
        self.0.get().inspect(|thread| thread.unpark());
    }
}

#[cfg(feature = "tokio")]
impl std::task::Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }
}

/// Wakes a process's workers, and tells them which steps are done and whether to stop.
pub(in crate::engine) struct WorkerSignals {
    unparkers: Vec<Unparker>,
    /// Whether each step under way is done. It is indexed by the step's number modulo the length.
    done: Vec<AtomicBool>,
    /// The bytes that each step under way has made junctions buffer. It is indexed as `done` is.
    held: Vec<AtomicUsize>,
    /// When the job was told to stop, as a time since its start.
    stopped: OnceLock<Duration>,
    /// Keeps further steps from starting. A signal handler may set it ahead of `stop`.
    pub(super) stopping: Arc<AtomicBool>,
    pub(super) has_failed: AtomicBool,
}

impl WorkerSignals {
    /// `threads` is the number of this process's workers, and `workers` that of all processes together.
    /// `extra_steps` may be under way beyond the workers' own.
    pub(super) fn new(threads: usize, workers: usize, extra_steps: usize) -> Self {
        let unparkers = (0..threads).map(|_| Unparker::default()).collect();
        let steps = 0..workers * STEPS_PER_WORKER + extra_steps;
        let (done, held) = steps
            .map(|_| (false.into(), 0.into()))
            .unzip::<AtomicBool, AtomicUsize, _, _>();
        Self {
            unparkers,
            done,
            held,
            stopped: OnceLock::new(),
            stopping: Arc::default(),
            has_failed: false.into(),
        }
    }

    pub(super) fn threads(&self) -> usize {
        self.unparkers.len()
    }

    pub(crate) fn unparker(&self, thread: usize) -> &Unparker {
        &self.unparkers[thread]
    }

    pub(in crate::engine) fn wake_all(&self) {
        self.unparkers.iter().for_each(Unparker::unpark);
    }

    pub(super) fn most_steps(&self) -> usize {
        self.done.len()
    }

    pub(super) fn done(&self, step: u64) -> &AtomicBool {
        &self.done[step as usize % self.done.len()]
    }

    pub(super) fn held(&self, step: u64) -> &AtomicUsize {
        &self.held[step as usize % self.held.len()]
    }

    pub(super) fn stop(&self, now: Duration) {
        self.stopped.get_or_init(|| now);
        self.stopping.store(true, SeqCst);
        self.wake_all();
    }

    pub(in crate::engine) fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    /// How long ago the job was told to stop, if it was.
    pub(super) fn since_stop(&self, now: Duration) -> Option<Duration> {
        self.stopped.get().map(|&stopped| now.saturating_sub(stopped))
    }
}

/// Marks a step as done, and wakes the workers, when it is dropped with the step.
pub(super) struct Ticket {
    pub(super) step: u64,
    pub(super) signals: Arc<WorkerSignals>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.signals.done(self.step).store(true, SeqCst);
        self.signals.wake_all();
    }
}
