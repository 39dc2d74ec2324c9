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
