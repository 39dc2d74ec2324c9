//! Runs a producer that may block on a thread of its own.
//!
//! The producer adds each item to a batch as soon as it has it, since it may never get another. A
//! worker takes a whole batch at once, however full that is, in exchange for an empty one.
//!
//! The thread is not joined, since it may be blocked for good. It ends at its next item once the
//! job has gone.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::blame::catch;
use crate::error::Error;
use crate::flow::Flow;
use crate::stage::Opening;

pub(super) struct Feed<T>(Arc<Shared<T>>);

pub(super) enum Fed {
    Items,
    Pending,
    Done,
}

struct Shared<T> {
    queue: Mutex<Queue<T>>,
    has_room: Condvar,
    batch_size: usize,
    /// The producer waits once so many batches are full, until half of them have been taken.
    most_batches: usize,
}

struct Queue<T> {
    full: VecDeque<Vec<T>>,
    filling: Vec<T>,
    empty: Vec<Vec<T>>,
    /// How the producer has ended. An error is given once, after all the items.
    end: Option<Flow>,
    /// Set when the workers have found nothing, so that the producer wakes them only then.
    is_wanted: bool,
    is_producer_waiting: bool,
    is_abandoned: bool,
}

impl<T> Shared<T> {
    #[inline]
    fn queue(&self) -> MutexGuard<'_, Queue<T>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `false` if the job has gone.
    #[inline]
    fn push(&self, item: T, wake: &dyn Fn()) -> bool {
        let mut queue = self.queue();
        queue.filling.push(item);
        if queue.filling.len() < self.batch_size && !queue.is_wanted && !queue.is_abandoned {
            return true;
        }
        self.hand_over(queue, wake)
    }

    /// Queues the batch if it is full, wakes the workers if they wait, and waits for room.
    #[cold]
    fn hand_over(&self, mut queue: MutexGuard<'_, Queue<T>>, wake: &dyn Fn()) -> bool {
        if queue.filling.len() == self.batch_size {
            let empty = queue.empty.pop().unwrap_or_default();
            let full = std::mem::replace(&mut queue.filling, empty);
            queue.full.push_back(full);
        }
        queue.is_producer_waiting = queue.full.len() == self.most_batches;
        if std::mem::take(&mut queue.is_wanted) {
            drop(queue);
            wake();
            return self.wait_for_room(self.queue());
        }
        self.wait_for_room(queue)
    }

    fn wait_for_room(&self, queue: MutexGuard<'_, Queue<T>>) -> bool {
        let waits = |queue: &mut Queue<T>| queue.is_producer_waiting && !queue.is_abandoned;
        let queue = self.has_room.wait_while(queue, waits);
        !queue.unwrap_or_else(PoisonError::into_inner).is_abandoned
    }
}

impl<T: Send + 'static> Feed<T> {
    pub(super) fn spawn(
        batch_size: usize,
        most_batches: usize,
        opening: &Opening,
        mut next: impl FnMut() -> Result<Option<T>, Error> + Send + 'static,
    ) -> Result<Self, Error> {
        let queue = Mutex::new(Queue {
            full: VecDeque::new(),
            filling: Vec::new(),
            empty: Vec::new(),
            end: None,
            is_wanted: false,
            is_producer_waiting: false,
            is_abandoned: false,
        });
        let shared = Arc::new(Shared { queue, has_room: Condvar::new(), batch_size, most_batches });
        let (feed, wake) = (Self(shared.clone()), opening.wake.clone());
        let produce = move || {
            let end = catch(|| {
                while let Some(item) = next()?
                    && shared.push(item, &*wake)
                {}
                Ok(())
            });
            shared.queue().end = Some(end);
            wake();
        };
        let thread = std::thread::Builder::new().name("source".into()).spawn(produce);
        thread.map_err(|cause| Error::io("cannot start a source's thread", cause))?;
        Ok(feed)
    }

    /// Moves the next items to `batch`, which must be empty. If this gives `Pending`, the workers
    /// will be woken.
    pub(super) fn poll(&self, batch: &mut Vec<T>) -> Result<Fed, Error> {
        debug_assert!(batch.is_empty());
        let mut queue = self.0.queue();
        if let Some(full) = queue.full.pop_front() {
            queue.empty.push(std::mem::replace(batch, full));
            if queue.is_producer_waiting && queue.full.len() <= self.0.most_batches / 2 {
                queue.is_producer_waiting = false;
                drop(queue);
                self.0.has_room.notify_one();
            }
            return Ok(Fed::Items);
        }
        if !queue.filling.is_empty() {
            std::mem::swap(batch, &mut queue.filling);
            return Ok(Fed::Items);
        }
        match &mut queue.end {
            Some(end) => std::mem::replace(end, Ok(())).map(|()| Fed::Done),
            None => {
                queue.is_wanted = true;
                Ok(Fed::Pending)
            }
        }
    }
}

impl<T> Drop for Feed<T> {
    fn drop(&mut self) {
        let mut queue = self.0.queue();
        queue.is_abandoned = true;
        // The producer may never come back to free these. They are dropped without the lock.
        let _untaken = (std::mem::take(&mut queue.full), std::mem::take(&mut queue.filling));
        drop(queue);
        self.0.has_room.notify_one();
    }
}
