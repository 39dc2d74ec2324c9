//! The thread beside a job that shows progress, status and warnings.

use std::io::{IsTerminal, stdout};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::ProgressBar;

use super::log;
use crate::base::{Error, Result};
use crate::engine::core::Remote;
use crate::monitor::Holdup;

const TICK: Duration = Duration::from_millis(100);

/// How long a job runs before its first warnings are logged.
const FIRST_WARNINGS_DELAY: Duration = Duration::from_secs(2);

/// The least time between two rounds of warnings.
const WARNINGS_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Watcher {
    running: Sender<()>,
    thread: JoinHandle<Vec<String>>,
}

struct WatchState {
    remote: Remote,
    bar: ProgressBar,
    status_every: Option<Duration>,
    last_status: Duration,
    warnings: Vec<String>,
    next_warnings: Duration,
}

impl Watcher {
    pub(super) fn start(
        remote: Remote,
        status_every: Option<Duration>,
        bar: ProgressBar,
    ) -> Result<Self> {
        let (last_status, warnings, next_warnings) =
            (Duration::ZERO, Vec::new(), FIRST_WARNINGS_DELAY);
        let watch = WatchState { remote, bar, status_every, last_status, warnings, next_warnings };
        let (running, ended) = mpsc::channel();
        let thread = thread::Builder::new()
            .name("watcher".into())
            .spawn(|| watch.run(ended));
        Ok(Self {
            running,
            thread: thread.map_err(|cause| Error::io("cannot start a thread", cause))?,
        })
    }

    /// Ends the watcher's thread, and returns the warnings that it has logged and that still apply.
    pub(super) fn end(self) -> Vec<String> {
        drop(self.running);
        self.thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl WatchState {
    fn run(mut self, ended: Receiver<()>) -> Vec<String> {
        let tick = self.status_every.map_or(TICK, |every| every.min(TICK));
        while ended.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
            self.show();
        }
        self.bar.finish_and_clear();
        self.warnings
    }

    fn show(&mut self) {
        let status = self.remote.status();
        let now = status.report.elapsed;
        // A job that prints rows to the terminal gets no progress bar, since the two would mix.
        if let Some((read, all)) = status.progress
            && !(status.prints && stdout().is_terminal())
        {
            let records = indicatif::HumanCount(status.report.records_in);
            self.bar.set_message(format!("{records} records"));
            self.bar.update(|bar| {
                bar.set_len(all);
                bar.set_pos(read);
            });
        }
        if self.status_every.is_some_and(|every| now >= self.last_status + every) {
            self.bar.suspend(|| log::say(&status));
            self.last_status = now;
        }
        for note in status.report.notes.iter() {
            if !self.warnings.contains(note) {
                tracing::warn!("{note}");
                self.warnings.push(note.clone());
            }
        }
        if now >= self.next_warnings {
            let mut warnings = status.report.warnings();
            let holdups = status.operators.iter().flat_map(|operator| &operator.holdups);
            let obstacles = holdups.filter(|holdup| matches!(holdup, Holdup::Obstacle(_)));
            let overdue = status.checkpoints.iter().filter(|its| its.is_overdue);
            warnings.extend(
                obstacles
                    .map(Holdup::to_string)
                    .chain(overdue.map(|its| its.to_string())),
            );
            for warning in warnings.iter().filter(|warning| !self.warnings.contains(warning)) {
                tracing::warn!("{warning}");
                self.next_warnings = now + WARNINGS_INTERVAL;
            }
            self.warnings = warnings;
        }
    }
}
