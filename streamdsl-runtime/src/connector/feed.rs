//! Runs a producer that may block on a thread of its own.
//!
//! The producer adds each item to a batch as soon as it has it, since it may never get another. A
//! worker takes a whole batch at once if it can, however full that is, in exchange for an empty one.
//!
//! The thread is not joined, since it may be blocked for good. It ends at its next item once the
//! job has gone.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::weight::Scale;
use crate::base::{Error, Result, catch};
use crate::connector::OpenContext;

/// The producer waits once so many batches are full, until half of them have been taken.
const MOST_BATCHES: usize = 4;

/// The most bytes of a batch.
const BATCH_BYTES: usize = 8 << 20;

/// The workers' end of a producer's thread. Dropping it ends the thread at its next item.
pub struct Feed<T>(Arc<FeedState<T>>);

/// What [`Feed::poll`] has found.
pub enum Fed {
    /// The batch has at least one item.
    Items,
    /// Nothing is there yet, and the feed will wake the workers.
    Pending,
    /// The producer has ended.
    Done,
}

struct FeedState<T> {
    queue: Mutex<FeedQueue<T>>,
    has_room: Condvar,
    largest_batch: usize,
    most_batches: usize,
}

struct FeedQueue<T> {
    full: VecDeque<Vec<T>>,
    filling: Vec<T>,
    empty: Vec<Vec<T>>,
    /// When `filling` is full. It follows the two below.
    batch_size: usize,
    /// The most items that a worker has last asked for, and about the bytes of each.
    asked: usize,
    item_bytes: usize,
    /// How the producer has ended. An error is given once, after all the items.
    end: Option<Result<()>>,
    /// Set when the workers have found nothing, so that the producer wakes them only then.
    is_wanted: bool,
    is_producer_waiting: bool,
    is_abandoned: bool,
}

impl<T> FeedState<T> {
    #[inline]
    fn queue(&self) -> MutexGuard<'_, FeedQueue<T>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `false` if the job has gone.
    #[inline]
    fn push(&self, item: T, scale: &mut Scale<T>, wake: &dyn Fn()) -> bool {
        scale.count();
        let mut queue = self.queue();
        queue.filling.push(item);
        if queue.filling.len() < queue.batch_size && !queue.is_wanted && !queue.is_abandoned {
            return true;
        }
        queue.item_bytes = scale.item_bytes();
        let goes_on = self.hand_over(queue, wake);
        scale.reset();
        goes_on
    }

    /// Queues the batch if it is full, wakes the workers if they wait, and waits for room.
    #[cold]
    fn hand_over(&self, mut queue: MutexGuard<'_, FeedQueue<T>>, wake: &dyn Fn()) -> bool {
        if queue.filling.len() >= queue.batch_size {
            let empty = queue.empty.pop().unwrap_or_default();
            let full = std::mem::replace(&mut queue.filling, empty);
            queue.full.push_back(full);
        }
        let most = queue.asked.min(BATCH_BYTES / queue.item_bytes);
        queue.batch_size = most.clamp(1, self.largest_batch);
        queue.is_producer_waiting = queue.full.len() == self.most_batches;
        if std::mem::take(&mut queue.is_wanted) {
            drop(queue);
            wake();
            return self.wait_for_room(self.queue());
        }
        self.wait_for_room(queue)
    }

    fn wait_for_room(&self, queue: MutexGuard<'_, FeedQueue<T>>) -> bool {
        let waits = |queue: &mut FeedQueue<T>| queue.is_producer_waiting && !queue.is_abandoned;
        let queue = self.has_room.wait_while(queue, waits);
        !queue.unwrap_or_else(PoisonError::into_inner).is_abandoned
    }
}

impl<T: Send + 'static> Feed<T> {
    /// Starts a thread that calls `next` until it gives `None` or fails. Each item holds many records,
    /// so only a few are read ahead.
    pub fn of_chunks(
        context: &OpenContext,
        next: impl FnMut() -> Result<Option<T>> + Send + 'static,
    ) -> Result<Self> {
        Self::spawn(1, MOST_BATCHES, context, next)
    }

    /// Like [`of_chunks`](Self::of_chunks), for items that are single records. They are gathered in batches.
    pub fn of_records(
        context: &OpenContext,
        next: impl FnMut() -> Result<Option<T>> + Send + 'static,
    ) -> Result<Self> {
        /// With a small batch size, there are enough batches for so many records.
        const LEAST_AHEAD: usize = 64;
        /// This bounds what a large batch size lets it run ahead.
        const LARGEST_BATCH: usize = 8192;
        let batch_size = context.batch_size.min(LARGEST_BATCH);
        Self::spawn(batch_size, LEAST_AHEAD.div_ceil(batch_size).max(MOST_BATCHES), context, next)
    }

    fn spawn(
        largest_batch: usize,
        most_batches: usize,
        context: &OpenContext,
        mut next: impl FnMut() -> Result<Option<T>> + Send + 'static,
    ) -> Result<Self> {
        let queue = Mutex::new(FeedQueue {
            full: VecDeque::new(),
            filling: Vec::new(),
            empty: Vec::new(),
            batch_size: 1,
            asked: 1,
            item_bytes: 1,
            end: None,
            is_wanted: false,
            is_producer_waiting: false,
            is_abandoned: false,
        });
        let has_room = Condvar::new();
        let shared = Arc::new(FeedState { queue, has_room, largest_batch, most_batches });
        let (feed, wake) = (Self(shared.clone()), context.wake.clone());
        let produce = move || {
            let scale = &mut Scale::new();
            let end = catch(|| {
                while let Some(item) = next()?
                    && shared.push(item, scale, &*wake)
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

    /// About the bytes of one of the latest items.
    pub fn item_bytes(&self) -> usize {
        self.0.queue().item_bytes
    }

    /// Moves at `most` so many items to `batch`, which must be empty. If this gives `Pending`, the
    /// workers will be woken.
    pub fn poll(&self, batch: &mut Vec<T>, most: usize) -> Result<Fed> {
        debug_assert!(batch.is_empty());
        let mut guard = self.0.queue();
        let queue = &mut *guard;
        queue.asked = most;
        let next = queue.full.front_mut().unwrap_or(&mut queue.filling);
        if next.is_empty() {
            queue.is_wanted = queue.end.is_none();
            let end = queue.end.as_mut().map(|end| std::mem::replace(end, Ok(())));
            return end.map_or(Ok(Fed::Pending), |end| end.map(|()| Fed::Done));
        }
        if next.len() > most {
            batch.extend(next.drain(..most));
            return Ok(Fed::Items);
        }
        std::mem::swap(batch, next);
        queue.empty.extend(queue.full.pop_front());
        if queue.is_producer_waiting && queue.full.len() <= self.0.most_batches / 2 {
            queue.is_producer_waiting = false;
            drop(guard);
            self.0.has_room.notify_one();
        }
        Ok(Fed::Items)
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
