//! SIGINT, SIGTERM and SIGHUP: the first stops the job, and a second, or a deadline, ends the process.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock, Once};
use std::time::{Duration, Instant};
use std::{io, thread};

use indicatif::ProgressBar;
use signal_hook::consts::signal::*;
use signal_hook::{SigId, flag, low_level};

use super::log;
use crate::base::{Error, Result};
use crate::engine::core::Remote;

/// The signals that stop a job. SIGHUP is left out if the process ignores it, as under `nohup`.
static SIGNALS: LazyLock<Vec<i32>> = LazyLock::new(|| {
    #[cfg(unix)]
    if !is_ignored(SIGHUP) {
        return vec![SIGINT, SIGTERM, SIGHUP];
    }
    vec![SIGINT, SIGTERM]
});

/// How often the signal thread looks for a signal. Signals within one tick count as one, because the
/// `timeout` command signals a process and then its group.
const TICK: Duration = Duration::from_millis(100);

/// How long a stop may take before the user is told that it is under way.
const STOP_NOTICE_DELAY: Duration = Duration::from_secs(1);

/// How long a forced exit waits for its error message to be written.
const LAST_MESSAGE_TIMEOUT: Duration = Duration::from_secs(1);

/// How long after the stop timeout the process is forced to exit. A job that runs past it is blocked in
/// a sink or in a user's function. With the default timeout, the exit comes before Docker's kill at 10 s.
const OVERTIME: Duration = Duration::from_secs(3);

/// Set while no job runs. A signal handler cannot be removed, so ours then takes the default action.
static BETWEEN_JOBS: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Catches the signals that stop a job, for as long as this value lives.
pub(super) struct SignalCatcher {
    /// The number of the last signal caught, or 0.
    caught: Arc<AtomicUsize>,
    actions: Vec<SigId>,
    _running: Sender<()>,
}

/// The state of the signal thread, which stops the job or ends the process. That thread never writes
/// to standard error, since a blocked write would keep it from ending the process.
struct Guard {
    remote: Remote,
    bar: ProgressBar,
    caught: Arc<AtomicUsize>,
    is_new: Arc<AtomicBool>,
}

impl SignalCatcher {
    pub(super) fn catch(remote: Remote, bar: ProgressBar) -> Result<Self> {
        let guard = Guard { remote, bar, caught: Arc::default(), is_new: Arc::default() };
        let (_running, ended) = mpsc::channel();
        let mut signals = Self { caught: guard.caught.clone(), actions: Vec::new(), _running };
        signals
            .register(&guard)
            .and_then(|()| {
                thread::Builder::new()
                    .name("signals".into())
                    .spawn(|| guard.run(ended))
            })
            .map_err(|cause| Error::io("cannot handle signals", cause))?;
        Ok(signals)
    }

    fn register(&mut self, guard: &Guard) -> io::Result<()> {
        static FIRST_JOB: Once = Once::new();
        BETWEEN_JOBS.store(false, SeqCst);
        for &signal in &*SIGNALS {
            self.actions.extend([
                flag::register_usize(signal, guard.caught.clone(), signal as usize)?,
                flag::register(signal, guard.remote.stopping())?,
                flag::register(signal, guard.is_new.clone())?,
            ]);
        }
        // By default, SIGXFSZ kills a process whose file reaches the size limit. With a handler, the
        // write fails with an error instead.
        #[cfg(unix)]
        self.actions.push(flag::register(SIGXFSZ, Arc::default())?);
        let mut outcome = Ok(());
        FIRST_JOB.call_once(|| {
            outcome = SIGNALS.iter().try_for_each(|&signal| {
                flag::register_conditional_default(signal, BETWEEN_JOBS.clone()).map(drop)
            });
        });
        outcome
    }

    pub(super) fn caught(&self) -> Option<u8> {
        Some(self.caught.load(SeqCst) as u8).filter(|&signal| signal > 0)
    }
}

impl Drop for SignalCatcher {
    fn drop(&mut self) {
        BETWEEN_JOBS.store(true, SeqCst);
        for &action in &self.actions {
            low_level::unregister(action);
        }
    }
}

impl Guard {
    fn run(self, ended: Receiver<()>) {
        let (mut stopped, mut has_remarked) = (None::<Instant>, false);
        let deadline = self.remote.stop_timeout.as_duration() + OVERTIME;
        while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            match (self.is_new.swap(false, SeqCst), stopped.map(|time| time.elapsed())) {
                (true, None) => {
                    self.remote.stop();
                    stopped = Some(Instant::now());
                }
                (true, Some(_)) => {
                    self.exit("ended by a second signal; the last rows may be missing".into())
                }
                (false, Some(time)) if time >= deadline => self.exit(self.remote.why_overdue()),
                (false, Some(time)) if time >= STOP_NOTICE_DELAY && !has_remarked => {
                    has_remarked = true;
                    aside(|| tracing::info!("stopping; a second signal ends the job at once"));
                }
                (false, _) => {}
            }
        }
    }

    fn exit(&self, why: String) -> ! {
        let (bar, (said, heard)) = (self.bar.clone(), mpsc::channel());
        aside(move || {
            bar.finish_and_clear();
            log::say(format_args!("error: {why}"));
            let _ = said.send(());
        });
        let _ = heard.recv_timeout(LAST_MESSAGE_TIMEOUT);
        // An ordinary exit would try to flush standard output, which may be what is blocked.
        low_level::exit(128 + self.caught.load(SeqCst) as i32)
    }
}

/// Runs `say` on a new thread, where it may block. If no thread can be started, nothing is said.
fn aside(say: impl FnOnce() + Send + 'static) {
    let _ = thread::Builder::new().spawn(say);
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "nothing safe reads a signal's action without changing it")]
fn is_ignored(signal: i32) -> bool {
    use nix::libc::{SIG_IGN, sigaction};
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only writes to it.
    unsafe {
        let mut action: sigaction = std::mem::zeroed();
        sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == SIG_IGN
    }
}
