//! A running job, as other threads see it.

use std::sync::Arc;

use super::SharedJob;
use super::signals::WorkerSignals;
use crate::monitor::{JobMetrics, Status};
use crate::time::Span;

/// Watches and stops a job from any thread.
#[derive(Clone)]
pub(crate) struct Remote {
    signals: Arc<WorkerSignals>,
    metrics: Arc<JobMetrics>,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) stop_timeout: Span,
}

impl Remote {
    pub(crate) fn of(shared: &SharedJob<'_>) -> Self {
        Self {
            signals: shared.coordinator.signals.clone(),
            metrics: shared.metrics.clone(),
            stop_timeout: shared.settings.stop_timeout.span,
        }
    }

    pub(crate) fn stop(&self) {
        self.signals.stop(self.metrics.elapsed());
    }

    /// For a signal handler to set, so that no more is read. [`stop`](Self::stop) must follow.
    #[cfg(feature = "cli")]
    pub(crate) fn stopping(&self) -> Arc<std::sync::atomic::AtomicBool> {
        self.signals.stopping.clone()
    }

    /// What to say of a stop that has passed its deadline.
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
