//! Lets a source learn that its records have left the job, where no checkpoint would tell it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use crate::base::Result;

type Flush = Box<dyn Fn() -> Result<()> + Send>;

/// The job's counts of steps, and the sinks that deliver rows in the background.
///
/// The engine updates the counts before it polls the sources, under the same lock, and polls none
/// once a step has failed. So the steps that a source sees as finished have succeeded.
#[derive(Default)]
pub struct Deliveries {
    started_steps: AtomicU64,
    finished_steps: AtomicU64,
    sinks: Mutex<Vec<Flush>>,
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
        self.sinks
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(Box::new(flush));
    }

    /// Waits until those sinks have delivered all that they have been given.
    pub fn flush_sinks(&self) -> Result<()> {
        self.sinks
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .try_for_each(|flush| flush())
    }
}
