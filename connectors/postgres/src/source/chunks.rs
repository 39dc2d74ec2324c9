//! Cuts the session's events into chunks of edits, and keeps the place after the last chunk.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};
use serde::{Deserialize, Serialize};
use streamdsl_runtime::builder::NumberedEdit;
use streamdsl_runtime::connector::{
    DecodeLog, Decoder, OpenContext, Poll, Position, Result, StepLoad, Transactions, Unit,
};
use streamdsl_runtime::table::Edit;
use streamdsl_runtime::{Error, Text};

use super::homes::Homes;
use super::outbox::Outbox;
use super::place::{Change, Event, Lsn, Place};
use super::session::{Confirmation, Session};
use crate::values::line;

/// How many batches of events the session may be ahead.
const QUEUE: usize = 8;

/// A chunk ends once it has this many bytes.
const CHUNK_BYTES: usize = 2 << 20;

/// How long a job that ends waits for the server to hear of its last checkpoint.
const LAST_CONFIRMATION: Duration = Duration::from_millis(300);

/// A source that is open.
pub(super) struct Chunks {
    saved: Saved,
    input: Arc<str>,
    batch_size: usize,
    has_checkpoints: bool,
    /// The session, until the first poll starts it. A checkpoint has the slot's name by then, so no crash can leave
    /// a slot that nothing knows of.
    unstarted: Option<(Session, Outbox)>,
    queue: Receiver<Result<Vec<Event>>>,
    /// What has been taken from the queue, and its weight.
    events: VecDeque<Event>,
    bytes: usize,
    /// It is given once the events before it have been.
    failure: Option<Error>,
    /// The end of the log when the source was opened.
    log_end: Lsn,
    /// The position of each checkpoint that is not on disk yet.
    unconfirmed: VecDeque<Option<Lsn>>,
    confirmation: Arc<Confirmation>,
    is_dropped: Arc<AtomicBool>,
}

/// Edits, each with the number of its record in the chunk.
pub(super) type Chunk = Vec<(u32, NumberedEdit)>;

impl Chunks {
    pub(super) fn new(
        mut session: Session,
        saved: Saved,
        log_end: Lsn,
        context: &OpenContext,
    ) -> Self {
        // The session outlasts a stop, so as to confirm the last checkpoint.
        let is_dropped = Arc::<AtomicBool>::default();
        let flag = is_dropped.clone();
        session.retry.give_up = Arc::new(move || flag.load(SeqCst));
        let (sender, queue) = crossbeam_channel::bounded(QUEUE);
        let outbox = Outbox::new(saved.place.clone(), sender, context.wake.clone());
        Self {
            saved,
            input: session.retry.subject.as_str().into(),
            batch_size: context.batch_size,
            has_checkpoints: context.has_checkpoints,
            confirmation: session.confirmation.clone(),
            unstarted: Some((session, outbox)),
            queue,
            events: VecDeque::new(),
            bytes: 0,
            failure: None,
            log_end,
            unconfirmed: VecDeque::new(),
            is_dropped,
        }
    }

    pub(super) fn transactions(&self) -> Transactions {
        self.saved.place.transactions()
    }

    pub(super) fn has_caught_up(&self) -> bool {
        matches!(self.transactions(), Transactions::Ended(point) if point.position >= self.log_end)
    }

    pub(super) fn save(&mut self) -> Saved {
        self.unconfirmed.push_back(self.saved.place.lsn);
        self.saved.clone()
    }

    /// The oldest of what `save` has given is on disk.
    pub(super) fn confirm(&mut self) {
        if let Some(Some(lsn)) = self.unconfirmed.pop_front() {
            self.confirmation.allowed.store(lsn, SeqCst);
        }
    }

    pub(super) fn await_confirmation(&self) {
        let (Confirmation { allowed, sent }, began) = (&*self.confirmation, Instant::now());
        let is_owed = || self.has_checkpoints && sent.load(SeqCst) < allowed.load(SeqCst);
        while is_owed() && began.elapsed() < LAST_CONFIRMATION {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub(super) fn poll(&mut self, chunk: &mut Chunk, most: usize) -> Result<Poll> {
        if let Some((session, outbox)) = self.unstarted.take() {
            let thread = std::thread::Builder::new()
                .name("postgres".into())
                .spawn(|| session.run(outbox));
            thread.map_err(|cause| Error::io("cannot start a source's thread", cause))?;
        }
        let most = most.min(self.batch_size);
        self.receive(most.div_ceil(2));
        if self.events.is_empty() {
            return self.failure.take().map_or(Ok(Poll::Pending), Err);
        }
        let (count, load) = self.cut(most);
        let origin = Position::new(&self.input, Unit::Record, self.saved.records + 1);
        chunk.clear();
        let mut row = 0;
        for event in self.events.drain(..count) {
            let is_record = event.weight().is_some();
            self.saved.take(event, |edit| chunk.push((row, edit)));
            row += u32::from(is_record);
        }
        self.saved.records += u64::from(row);
        self.bytes -= load.bytes;
        if !self.has_checkpoints {
            self.confirmation
                .allowed
                .store(self.saved.place.lsn.unwrap_or(0), SeqCst);
        }
        Ok(Poll::Ready(origin, load))
    }

    /// Takes batches from the queue until there are so many events, or enough bytes for a chunk.
    fn receive(&mut self, wanted: usize) {
        while self.failure.is_none() && self.events.len() < wanted && self.bytes < CHUNK_BYTES {
            match self.queue.try_recv() {
                Ok(Ok(events)) => {
                    self.bytes += events.iter().filter_map(Event::weight).sum::<usize>();
                    if self.events.is_empty() {
                        self.events = events.into();
                    } else {
                        self.events.extend(events);
                    }
                }
                Ok(Err(failure)) => self.failure = Some(failure),
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Disconnected) => {
                    self.failure =
                        Some(Error::invalid(format!("{}: its thread has panicked", self.input)));
                }
            }
        }
    }

    /// How many events the next chunk takes, and their load. It ends with a transaction if one is within reach.
    fn cut(&self, most: usize) -> (usize, StepLoad) {
        let (mut all, mut whole) = ((0, StepLoad::default()), None);
        for event in &self.events {
            let (count, load) = &mut all;
            match event.weight() {
                Some(_) if load.records == most || load.bytes >= CHUNK_BYTES => break,
                Some(bytes) => (load.records, load.bytes) = (load.records + 1, load.bytes + bytes),
                None => whole = Some((*count + 1, *load)),
            }
            *count += 1;
        }
        whole.unwrap_or(all)
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        self.is_dropped.store(true, SeqCst);
    }
}

/// What a checkpoint stores.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) place: Place,
    /// For each of the place's tables.
    pub(super) homes: Vec<Homes>,
    /// How many records the source has given.
    pub(super) records: u64,
}

impl Saved {
    /// Moves past an event, and gives its edits.
    #[inline]
    fn take(&mut self, event: Event, mut give: impl FnMut(NumberedEdit)) {
        self.place.apply(&event);
        let (table, change) = match event {
            Event::Row(table, key, row) => (table, Change::Put { key, row }),
            Event::Change(table, change) => (table, change),
            Event::Forget(table) => (table, Change::Truncate),
            Event::Commit(_) | Event::Place(_) => return,
        };
        let homes = &mut self.homes[table as usize];
        let edit = match change {
            Change::Put { key, row } => Edit::Put(homes.find(key), row),
            Change::Delete { key } => Edit::Delete(homes.leave(key)),
            Change::Move { from, row, is_whole } => {
                let key =
                    Text::new(line::first_cells(&row, self.place.tables[table as usize].key_len));
                let home = homes.leave(from);
                if is_whole {
                    give((table, Edit::Delete(home)));
                    Edit::Put(homes.find(key), row)
                } else {
                    homes.settle(key, home.clone());
                    Edit::Put(home, row)
                }
            }
            Change::Truncate => {
                *homes = Homes::default();
                Edit::Truncate
            }
        };
        give((table, edit));
    }
}

/// The decoder, for which the reader has left nothing to do.
pub(super) struct Edits;

impl Decoder<Chunk> for Edits {
    type Item = NumberedEdit;
    type Scratch = ();

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut Chunk,
        (): &mut (),
        _: &mut DecodeLog,
        mut emit: impl FnMut(u32, NumberedEdit) -> Result<()>,
    ) -> Result<()> {
        chunk.drain(..).try_for_each(|(row, edit)| emit(row, edit))
    }
}
