//! Carries what a sink's writer has prepared to its committer, so that neither waits for the other.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::Result;
use crate::connector::Committer;

/// One sink's commits, of the writer's type `P`.
pub(super) struct Commits<'a, P> {
    /// An entry for each checkpoint that is not on disk yet, oldest first.
    pending: Mutex<VecDeque<Option<P>>>,
    /// It is locked for as long as a commit takes.
    committer: Mutex<Option<Box<dyn Committer<P> + 'a>>>,
}

impl<P> Default for Commits<'_, P> {
    fn default() -> Self {
        Self { pending: Mutex::default(), committer: Mutex::default() }
    }
}

impl<'a, P> Commits<'a, P> {
    pub(super) fn start(&self, committer: Option<Box<dyn Committer<P> + 'a>>) {
        *lock(&self.committer) = committer;
    }

    /// Called once for each checkpoint, even if that has nothing to commit.
    pub(super) fn queue(&self, pending: Option<P>) {
        lock(&self.pending).push_back(pending);
    }

    /// The oldest of the checkpoints is on disk.
    pub(super) fn commit_oldest(&self) -> Result<()> {
        let Some(pending) = lock(&self.pending).pop_front().flatten() else { return Ok(()) };
        let mut committer = lock(&self.committer);
        committer
            .as_mut()
            .expect("a writer that prepares commits has a committer")
            .commit(pending)
    }

    /// Whether a checkpoint has been prepared whose commit has not begun.
    pub(super) fn has_queued(&self) -> bool {
        !lock(&self.pending).is_empty()
    }

    /// Returns once no commit is under way.
    pub(super) fn wait_for_committer(&self) {
        drop(lock(&self.committer));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
