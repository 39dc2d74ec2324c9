//! How a job's checkpoints are getting on.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::base::escaped;
use crate::connector::Obstacle;

/// A checkpoint is overdue once it has been under way for both this many intervals and this long.
const OVERDUE: (u32, Duration) = (3, Duration::from_secs(10));

/// The checkpoints of one run of a job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckpointStatus {
    /// How many checkpoints the job has written since it began to read.
    pub written: u64,
    /// The time since the last checkpoint was written, or else since the start. An idle job takes none.
    pub age: Duration,
    /// How long the next checkpoint has been under way. It is zero if none is.
    pub pending: Duration,
    /// Whether `pending` is over three checkpoint intervals, and over 10 s.
    pub is_overdue: bool,
    /// Why the object store that has the checkpoints cannot be used for now, if it cannot.
    pub obstacle: Option<String>,
}

impl fmt::Display for CheckpointStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.written {
            0 => f.write_str("no checkpoint yet")?,
            count => write!(f, "checkpoint {count} is {:.1} s old", self.age.as_secs_f64())?,
        }
        if self.pending.as_secs() > 0 {
            let verb = if self.is_overdue { "is overdue, and has" } else { "has" };
            write!(f, "; the next {verb} been under way for {} s", self.pending.as_secs())?;
        }
        self.obstacle
            .iter()
            .try_for_each(|why| write!(f, "; {}", escaped(why)))
    }
}

/// Counts and times a job's checkpoints, for its [`CheckpointStatus`].
pub(crate) struct Checkpoints {
    /// The time between checkpoints. `None` if the job takes none.
    pub(super) interval: Option<Duration>,
    pub(crate) obstacle: Arc<Obstacle>,
    times: Mutex<Times>,
}

struct Times {
    written: u64,
    /// When the last checkpoint was written, or else when the job started.
    last: Instant,
    /// When the checkpoint that is under way began.
    begun: Option<Instant>,
}

impl Checkpoints {
    pub(super) fn new(interval: Option<Duration>) -> Self {
        Self {
            interval,
            obstacle: Arc::default(),
            times: Mutex::new(Times { written: 0, last: Instant::now(), begun: None }),
        }
    }

    fn times(&self) -> MutexGuard<'_, Times> {
        self.times.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that a checkpoint is due and has something to save, unless one is under way already.
    pub(crate) fn begin(&self) {
        self.times().begun.get_or_insert_with(Instant::now);
    }

    pub(crate) fn pending(&self) -> Duration {
        self.times().begun.map(|begun| begun.elapsed()).unwrap_or_default()
    }

    /// Notes that a checkpoint has been written. The initial one, from before the first record, is not
    /// counted.
    pub(crate) fn end(&self, is_initial: bool) {
        let times = &mut *self.times();
        (times.last, times.begun) = (Instant::now(), None);
        times.written += u64::from(!is_initial);
    }

    pub(super) fn status(&self) -> Option<CheckpointStatus> {
        let (limit, pending) =
            (self.interval?.saturating_mul(OVERDUE.0).max(OVERDUE.1), self.pending());
        let Times { written, last, .. } = *self.times();
        Some(CheckpointStatus {
            written,
            age: last.elapsed(),
            pending,
            is_overdue: pending > limit,
            obstacle: self.obstacle.lock().unwrap_or_else(PoisonError::into_inner).clone(),
        })
    }
}
