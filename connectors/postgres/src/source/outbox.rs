//! The session's end of the queue to the workers.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{SendTimeoutError, Sender};
use streamdsl_runtime::connector::Result;

use super::place::{Event, Place};
use crate::client::{Failure, Outcome};

/// A batch of events is sent once it has about this many bytes.
const BATCH_BYTES: usize = 1 << 20;

/// While the queue is full, the session attends to its connections this often.
const WHILE_FULL: Duration = Duration::from_millis(200);

pub(super) struct Outbox {
    /// What all events so far add up to, sent or not.
    place: Place,
    batch: Vec<Event>,
    bytes: usize,
    queue: Sender<Result<Vec<Event>>>,
    wake: Arc<dyn Fn() + Send + Sync>,
}

impl Outbox {
    pub(super) fn new(
        place: Place,
        queue: Sender<Result<Vec<Event>>>,
        wake: Arc<dyn Fn() + Send + Sync>,
    ) -> Self {
        Self { place, batch: Vec::new(), bytes: 0, queue, wake }
    }

    pub(super) fn place(&self) -> &Place {
        &self.place
    }

    #[inline]
    pub(super) fn push(&mut self, event: Event) {
        self.place.apply(&event);
        self.bytes += event.weight().unwrap_or(size_of::<Event>());
        self.batch.push(event);
    }

    /// Pushes the place as `edit` leaves it.
    pub(super) fn amend(&mut self, edit: impl FnOnce(&mut Place)) {
        let mut place = self.place.clone();
        edit(&mut place);
        self.push(Event::Place(place.into()));
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES
    }

    /// Sends the events so far, and calls `meanwhile` now and then while it waits for room. If that fails, the events
    /// are kept for the next call.
    pub(super) fn send(&mut self, mut meanwhile: impl FnMut() -> Outcome<()>) -> Outcome<()> {
        while !self.batch.is_empty() {
            let next = Vec::with_capacity(self.batch.len());
            match self
                .queue
                .send_timeout(Ok(std::mem::replace(&mut self.batch, next)), WHILE_FULL)
            {
                Ok(()) => (self.wake)(),
                Err(SendTimeoutError::Timeout(unsent)) => {
                    self.batch = unsent.unwrap_or_default();
                    meanwhile()?;
                }
                Err(SendTimeoutError::Disconnected(_)) => return Err(Failure::GivenUp),
            }
        }
        self.bytes = 0;
        Ok(())
    }

    /// Stops the job, once it has had the events so far.
    pub(super) fn fail(mut self, error: streamdsl_runtime::Error) {
        if self.send(|| Ok(())).is_ok() && self.queue.send(Err(error)).is_ok() {
            (self.wake)();
        }
    }
}
