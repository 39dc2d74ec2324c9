//! Runs a request in the background, and waits for it.

use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use crate::attempt::{TROUBLE, Trouble};

/// How long a request is tried.
const PATIENCE: Duration = Duration::from_secs(300);
/// How long it is tried if the server has never answered, since its address is then probably wrong.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
/// A request that has taken so long is an obstacle, and is given up if its caller wants that.
const SLOW: Duration = Duration::from_secs(1);
/// Takes the place of `SLOW` once a request has been given up, since a job that fails makes several more as it cleans up.
const SLOW_AGAIN: Duration = Duration::from_millis(100);
/// After so long, it is logged, and is an obstacle even if no attempt has failed.
const VERY_SLOW: Duration = Duration::from_secs(5);

/// On whose behalf requests are made.
#[derive(Clone)]
pub struct Caller {
    /// Whether to stop waiting for a request that is slow.
    pub gives_up: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Has the cause while the caller waits for a request that is failing.
    pub obstacle: Arc<Mutex<Option<String>>>,
}

impl Caller {
    fn note(&self, obstacle: Option<String>) {
        *self.obstacle.lock().unwrap_or_else(PoisonError::into_inner) = obstacle;
    }
}

/// How a server has treated this process.
#[derive(Default)]
pub(crate) struct Contact {
    has_answered: AtomicBool,
    /// Whether a request has been given up since the last answer.
    is_lost: AtomicBool,
}

/// A request that is under way. Dropping this ends it.
#[must_use]
pub struct Pending<T> {
    outcome: Receiver<object_store::Result<T>>,
    task: AbortHandle,
    trouble: Trouble,
    caller: Caller,
    contact: Arc<Contact>,
}

impl<T: Send + 'static> Pending<T> {
    pub(crate) fn start(
        runtime: &Handle,
        caller: Caller,
        contact: Arc<Contact>,
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Self {
        let ((sender, outcome), trouble) = (sync_channel(1), Trouble::default());
        let run = TROUBLE.scope(trouble.clone(), async move { drop(sender.send(request.await)) });
        Self { outcome, task: runtime.spawn(run).abort_handle(), trouble, caller, contact }
    }

    /// Blocks until the request has succeeded or failed for good.
    ///
    /// # Errors
    ///
    /// The kind is `NotFound` for a missing object or upload, and `AlreadyExists` for a condition that is not met.
    pub fn wait(self) -> io::Result<T> {
        let (start, mut is_noted, mut is_logged) = (Instant::now(), false, false);
        let Contact { has_answered, is_lost } = &*self.contact;
        let slow = if is_lost.load(Relaxed) { SLOW_AGAIN } else { SLOW };
        let outcome = loop {
            match self.outcome.recv_timeout(Duration::from_millis(50)) {
                Ok(outcome) => {
                    has_answered.store(true, Relaxed);
                    is_lost.store(false, Relaxed);
                    break outcome
                        .map_err(|error| self.trouble.latest().unwrap_or_else(|| error.into()));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break Err(io::Error::other("the client for S3 has panicked"));
                }
                Err(RecvTimeoutError::Timeout) if start.elapsed() < slow => continue,
                Err(RecvTimeoutError::Timeout) => {}
            }
            let (waited, trouble) = (start.elapsed(), self.trouble.latest());
            let why = trouble
                .as_ref()
                .map_or("S3 has not answered".into(), ToString::to_string);
            let patience = if has_answered.load(Relaxed) { PATIENCE } else { FIRST_PATIENCE };
            if waited > patience || (self.caller.gives_up)() {
                is_lost.store(true, Relaxed);
                let why = format!("{why}; gave up after {} s", waited.as_secs());
                break Err(io::Error::new(ErrorKind::TimedOut, why));
            }
            if waited > VERY_SLOW && !std::mem::replace(&mut is_logged, true) {
                tracing::warn!("{}; still trying", why.escape_debug());
            }
            if trouble.is_some() || waited > VERY_SLOW {
                self.caller.note(Some(why));
                is_noted = true;
            }
        };
        if is_noted {
            self.caller.note(None);
        }
        outcome
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
