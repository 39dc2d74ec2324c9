//! A running job, as other threads see it.

use std::path::Path;
use std::sync::Arc;

use crossbeam_channel::Sender;

use super::SharedJob;
use super::coordinator::Notice;
use super::signals::WorkerSignals;
use crate::base::{Error, Result};
use crate::checkpoint::{SavepointWish, refusal};
use crate::monitor::{JobMetrics, Status};
use crate::objects::{absolute, check_url};
use crate::time::Span;

/// Watches and stops a job from any thread.
#[derive(Clone)]
pub(crate) struct Remote {
    signals: Arc<WorkerSignals>,
    metrics: Arc<JobMetrics>,
    /// The way to the thread that takes savepoints, or why this process takes none.
    savepoints: Result<Sender<Notice>, &'static str>,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) stop_timeout: Span,
}

impl Remote {
    pub(crate) fn of(shared: &SharedJob<'_>) -> Self {
        let savepoints = match (&shared.settings.checkpoint_dir, shared.share.process) {
            (None, _) => Err("a savepoint needs a job with a checkpoint directory"),
            (_, 0) => Ok(shared.coordinator.notices.clone()),
            _ => Err("only process 0 of a cluster takes savepoints"),
        };
        Self {
            savepoints,
            signals: shared.coordinator.signals.clone(),
            metrics: shared.metrics.clone(),
            stop_timeout: shared.settings.stop_timeout.span,
        }
    }

    pub(crate) fn stop(&self) {
        self.signals.stop(self.metrics.elapsed());
    }

    /// Has the job write a savepoint, and waits for that.
    pub(crate) fn savepoint(&self, target: &Path, stops: bool) -> Result<()> {
        let notices = self.savepoints.as_ref().map_err(|&why| Error::invalid(why))?;
        check_url(target)?;
        let target = absolute(target)
            .map_err(|cause| Error::io("cannot take a savepoint at that path", cause))?;
        let (sender, answered) = crossbeam_channel::bounded(1);
        let answer = Box::new(move |outcome| drop(sender.send(outcome)));
        // A job that ends drops the requests that it has not answered.
        drop(notices.send(Notice::Savepoint(SavepointWish { target, stops, answer })));
        answered
            .recv()
            .unwrap_or_else(|_| Err(refusal("cannot take a savepoint: the job has ended")))
    }

    /// The flag that keeps further steps from starting, for a signal handler to set. A call of
    /// [`stop`](Self::stop) must follow, to wake the workers and start the timeout.
    #[cfg(feature = "cli")]
    pub(crate) fn stopping(&self) -> Arc<std::sync::atomic::AtomicBool> {
        self.signals.stopping.clone()
    }

    /// The message for a stop that has passed its timeout.
    #[cfg(feature = "cli")]
    pub(crate) fn why_overdue(&self) -> String {
        self.metrics.why_overdue(self.stop_timeout)
    }

    pub(crate) fn status(&self) -> Status {
        let mut status = self.metrics.status();
        status.report.stopped = self.signals.is_stopping();
        status
    }
}
