//! Lets a source learn that its records have left the job, where no checkpoint would tell it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};

use crate::base::{Error, Result};

type Flush = Box<dyn Fn() -> Result<bool> + Send>;

/// The job's counts of steps, and the sinks that deliver rows in the background.
///
/// The engine updates the counts before it polls the sources, under the same lock, and polls none
/// once a step has failed. So the steps that a source sees as finished have succeeded.
#[derive(Default)]
pub struct Deliveries {
    started_steps: AtomicU64,
    finished_steps: AtomicU64,
    sinks: Mutex<Vec<Flush>>,
    /// A sink's failure, until the engine takes it. The flag spares each step the lock.
    failure: Mutex<Option<Error>>,
    has_failed: AtomicBool,
}

impl Deliveries {
    pub(crate) fn count_steps(&self, started: u64, finished: u64) {
        self.started_steps.store(started, Relaxed);
        self.finished_steps.store(finished, Relaxed);
    }

    /// How many steps have been started. All records that have been polled are in those.
    pub fn started_steps(&self) -> u64 {
        self.started_steps.load(Relaxed)
    }

    /// How many steps have succeeded, from the first on.
    pub fn finished_steps(&self) -> u64 {
        self.finished_steps.load(Relaxed)
    }

    /// Registers a sink whose rows can still be on their way when their step has finished.
    pub fn add_sink(&self, flush: impl Fn() -> Result<()> + Send + 'static) {
        self.add_batching_sink(move || flush().map(|()| true));
    }

    /// The same for a sink that may keep its rows for now. `flush` then gives `false`.
    pub(crate) fn add_batching_sink(&self, flush: impl Fn() -> Result<bool> + Send + 'static) {
        self.sinks
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(Box::new(flush));
    }

    /// Fails the job, for a row that was lost after its step. Call `OpenContext::wake` next, since the
    /// workers may have nothing else to wake them.
    pub fn fail(&self, error: Error) {
        self.failure
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert(error);
        self.has_failed.store(true, SeqCst);
    }

    pub(crate) fn take_failure(&self) -> Option<Error> {
        let take = || self.failure.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.has_failed.load(SeqCst).then(take)?
    }

    /// Waits until those sinks have delivered all that they have been given. Gives `false` if one keeps some rows for
    /// now, so that the source is to ask again later.
    pub fn flush_sinks(&self) -> Result<bool> {
        let sinks = self.sinks.lock().unwrap_or_else(PoisonError::into_inner);
        sinks.iter().try_fold(true, |all, flush| Ok(flush()? && all))
    }
}
