//! The engine for one machine: one pinned thread a core, each of which runs every stage.

mod admission;
pub(super) mod checkpoints;
pub(super) mod control;
pub(super) mod network;
pub(super) mod pin;
mod pool;
mod processing_time;
mod shared;
mod signals;
mod stepper;
mod throttle;
pub(super) mod worker;

use std::sync::Arc;
use std::thread;

use self::checkpoints::{Checkpointer, Keeper};
use self::network::{Channels, Network};
pub(super) use self::shared::Shared;
use self::signals::Signals;
pub(crate) use self::stepper::Stepper;
use self::worker::Worker;
use super::job::Settings;
use super::pacing::Pacing;
use super::restore::Restored;
use crate::blame::catch;
use crate::error::{Error, ErrorKind};
use crate::monitor::{Board, Status};
use crate::report::Report;
use crate::stage::{Built, Opening};
use crate::time::Span;

/// As large as a main thread's: stages nest, and an unoptimised fused chain has deep frames.
const STACK: usize = 8 << 20;

/// A job that is about to run.
pub(crate) struct Launch<'a>(Shared<'a>);

/// Watches and stops a job from any thread.
#[derive(Clone)]
pub(crate) struct Remote {
    signals: Arc<Signals>,
    board: Arc<Board>,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) stop_timeout: Span,
}

impl Remote {
    pub(crate) fn stop(&self) {
        self.signals.stop(self.board.elapsed());
    }

    /// For a signal handler to set, so that no more is read. [`stop`](Self::stop) must follow.
    #[cfg(feature = "cli")]
    pub(crate) fn stopping(&self) -> Arc<std::sync::atomic::AtomicBool> {
        self.signals.stopping.clone()
    }

    /// What to say of a stop that has passed its deadline.
    #[cfg(feature = "cli")]
    pub(crate) fn why_overdue(&self) -> String {
        self.board.why_overdue(self.stop_timeout)
    }

    pub(crate) fn status(&self) -> Status {
        let mut status = self.board.status();
        status.report.stopped = self.signals.is_stopping();
        status
    }
}

impl<'a> Launch<'a> {
    pub(super) fn new(built: Built<'a>, pacing: Pacing, settings: Settings<'a>) -> Self {
        Self(Shared::new(built, pacing, settings))
    }

    pub(crate) fn remote(&self) -> Remote {
        Remote {
            signals: self.0.control.signals.clone(),
            board: self.0.board.clone(),
            stop_timeout: self.0.settings.stop_timeout.span,
        }
    }

    pub(crate) fn run(self) -> Result<Report, Error> {
        let shared = &self.0;
        #[cfg(feature = "cluster")]
        if let Some(cluster) = &shared.settings.cluster {
            return super::cluster::run(shared, cluster);
        }
        let (mut checkpointer, mut restored) = Checkpointer::open(shared)?;
        if restored.is_finished {
            return shared.conclude(shared.revisit(&restored)?);
        }
        let mut opening = Opening { forgoes_input: restored.forgoes_input, ..shared.opening() };
        let opened = shared.open_all(&mut opening);
        restored.take_in(opening);
        opened.map_err(|error| restored.warnings.iter().fold(error, Error::with_line))?;
        let cores = pin::choose_cores(&shared.settings, None);
        let seats = || Ok(Channels::all(shared).into_iter().map(|channels| move || channels));
        let mut report = work(shared, restored, checkpointer.as_mut(), cores, seats)?;
        report.stopped = shared.control.has_open_sources();
        shared.close();
        let outcome = shared.conclude(report);
        if let Some(checkpointer) = &mut checkpointer
            && outcome.as_ref().is_err_and(|error| {
                matches!(error.kind(), ErrorKind::Record | ErrorKind::Function | ErrorKind::Panic)
            })
        {
            // If this fails too, the next start merely asks whether the input's change is meant.
            let _ = checkpointer.await_repair();
        }
        match outcome {
            // A stop has cut the restore short, and so lost nothing.
            Err(error) if error.kind() == ErrorKind::Stopped && !shared.control.has_started() => {
                Ok(error.report().cloned().unwrap_or_default())
            }
            outcome => outcome,
        }
    }
}

/// Runs a worker for each seat until the job is over. This thread writes the checkpoints.
pub(super) fn work<'j, N: Network + 'j, Seats: Iterator<Item: FnOnce() -> N + Send>>(
    shared: &'j Shared<'j>,
    restored: Restored,
    mut checkpointer: Option<&mut Checkpointer<impl Keeper>>,
    cores: Option<Vec<usize>>,
    seats: impl FnOnce() -> Result<Seats, Error>,
) -> Result<Report, Error> {
    if let Some(checkpointer) = checkpointer.as_mut().filter(|_| !restored.resumes) {
        checkpointer.begin(shared)?;
    } else if checkpointer.is_some() && restored.has_changed && shared.share.process == 0 {
        shared.control.hold_for_snapshot();
    }
    // A cluster's seats must all be taken, so they are made once nothing else can fail.
    let seats = seats()?;
    shared.board.ledger.carry_in(restored.report());
    restored.taken_at.inspect(|&time| shared.control.resume_at(time));
    let (mut report, restored) = (Report::default(), Arc::new(restored));
    report.resumed = restored.resumes;
    tracing::debug!(threads = shared.settings.threads, "the job has started");

    thread::scope(|scope| {
        let mut handles = Vec::new();
        for (index, seat) in seats.enumerate() {
            let (core, restored) = (cores.as_ref().map(|cores| cores[index]), restored.clone());
            let builder = thread::Builder::new()
                .name(format!("worker-{index}"))
                .stack_size(STACK);
            let run = move || {
                core.inspect(|&core| pin::pin_to(core));
                Worker::new(index, shared, Box::new(seat())).run(restored)
            };
            match builder.spawn_scoped(scope, run) {
                Ok(handle) => handles.push(handle),
                Err(cause) => {
                    shared.control.abort(Error::io("cannot start a worker thread", cause));
                }
            }
        }
        drop(restored);
        if let Some(checkpointer) = &mut checkpointer {
            catch(|| checkpointer.run(shared)).unwrap_or_else(|error| shared.control.abort(error));
        }
        for handle in handles {
            report.absorb(handle.join().expect("a worker catches its panics"));
        }
    });
    Ok(report)
}
