//! Tries again after a passing failure, with longer and longer pauses.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use streamdsl_runtime::connector::Obstacle;

use crate::client::{Failure, GiveUp, Outcome};

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How long a job that has never run waits for its server. The address may be mistyped.
pub(crate) const FIRST_START: Duration = Duration::from_secs(10);

/// How a source or a sink waits for its server.
#[derive(Clone)]
pub(crate) struct Retry {
    /// Names the source or the sink.
    pub(crate) subject: String,
    pub(crate) obstacle: Arc<Obstacle>,
    pub(crate) give_up: GiveUp,
}

impl Retry {
    /// Calls `attempt` until it succeeds or fails for good, or `patience` has run out.
    pub(crate) fn run<T>(
        &self,
        patience: Option<Duration>,
        mut attempt: impl FnMut() -> Outcome<T>,
    ) -> Outcome<T> {
        let (began, mut pause) = (Instant::now(), SHORTEST_PAUSE);
        loop {
            let tried = Instant::now();
            let why = match attempt() {
                Err(Failure::Passing(why)) if patience.is_none_or(|it| began.elapsed() < it) => why,
                outcome => {
                    self.show(None);
                    return outcome;
                }
            };
            if tried.elapsed() > 4 * LONGEST_PAUSE {
                pause = SHORTEST_PAUSE;
            }
            let note = format!("{}: {why}; trying again", self.subject);
            if self.show(Some(note.clone())).is_none() {
                tracing::warn!("{}", note.replace(char::is_control, " "));
            }
            self.sleep(pause)?;
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }

    /// Sets what the status shows, and gives what it has shown.
    pub(crate) fn show(&self, obstacle: Option<String>) -> Option<String> {
        std::mem::replace(
            &mut self.obstacle.lock().unwrap_or_else(PoisonError::into_inner),
            obstacle,
        )
    }

    fn sleep(&self, pause: Duration) -> Outcome<()> {
        let until = Instant::now() + pause;
        while Instant::now() < until {
            if (self.give_up)() {
                return Err(Failure::GivenUp);
            }
            std::thread::sleep(SHORTEST_PAUSE);
        }
        Ok(())
    }
}
