//! A partition that this process reads, with the messages that have been fetched and not passed on.

use std::collections::VecDeque;
use std::time::Instant;

use crate::batch::{MessageBatch, MessageEntry};
use crate::plan::PartitionOffset;
use crate::queue::FetchedMessage;

/// A batch takes no further message once it has this many bytes.
pub(crate) const MOST_BATCH_BYTES: usize = 1 << 20;

pub(crate) struct FetchedPartition {
    /// The position after the last fetched message, which can be ahead of the reader's.
    pub(crate) position: PartitionOffset,
    /// An end offset that the partition's leader has given. A follower replica can report an earlier
    /// end, which must not count as drained.
    leader_end: i64,
    /// Since when all that the brokers have has been fetched. `None` while messages may be waiting there.
    pub(crate) drained_since: Option<Instant>,
    /// Whether the reader has been told not to wait for it.
    pub(crate) is_idle: bool,
    /// Whether librdkafka has been told not to fetch it.
    pub(crate) is_halted: bool,
    /// The batches that have yet to be passed on, oldest first.
    held: VecDeque<HeldBatch>,
    pub(crate) held_bytes: usize,
}

/// Consecutive messages. There are none if only transaction markers or aborted messages were passed.
#[derive(Default)]
pub(crate) struct HeldBatch {
    pub(crate) batch: MessageBatch,
    pub(crate) offsets: Vec<i64>,
    /// The offset after the messages, and after any transaction markers that follow them.
    pub(crate) next: i64,
}

impl HeldBatch {
    /// The memory that its messages take.
    #[inline]
    fn bytes(&self) -> usize {
        let MessageBatch { buffer, entries, headers } = &self.batch;
        buffer.capacity()
            + entries.capacity() * size_of::<MessageEntry>()
            + size_of_val(&headers[..])
            + self.offsets.capacity() * size_of::<i64>()
    }

    #[inline]
    fn has_room_for(&self, offset: i64, batch_size: usize) -> bool {
        self.offsets.len() < batch_size
            && self.batch.buffer.len() < MOST_BATCH_BYTES
            // A row number has 32 bits, and compaction can leave a wider gap in the offsets.
            && self.offsets.first().is_none_or(|first| u32::try_from(offset - first).is_ok())
    }

    #[inline]
    fn push(&mut self, message: &FetchedMessage<'_>) {
        let (first, batch) = (self.batch.headers.len(), &mut self.batch);
        let (key, value) = (batch.keep(message.key()), batch.keep(message.value()));
        for (name, value) in message.headers() {
            let pair = (batch.keep(Some(name)), batch.keep(value));
            batch.headers.push(pair);
        }
        let headers = first..batch.headers.len();
        batch
            .entries
            .push(MessageEntry(key, value, headers, message.timestamp()));
        self.offsets.push(message.offset());
        self.next = message.offset() + 1;
    }
}

impl FetchedPartition {
    pub(crate) fn new(position: PartitionOffset, leader_end: i64) -> Self {
        let has_ended = position.has_ended();
        Self {
            position,
            leader_end,
            drained_since: None,
            is_idle: has_ended,
            is_halted: has_ended,
            held: VecDeque::new(),
            held_bytes: 0,
        }
    }

    #[inline]
    pub(crate) fn is(&self, (topic, partition): (&[u8], i32)) -> bool {
        self.position.partition == partition && self.position.topic.as_bytes() == topic
    }

    pub(crate) fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    /// Whether a bounded read has passed on its last message.
    pub(crate) fn is_finished(&self) -> bool {
        self.position.has_ended() && self.held.is_empty()
    }

    /// Whether messages are waiting, here or at the brokers.
    pub(crate) fn has_backlog(&self) -> bool {
        self.holds_any() || (self.drained_since.is_none() && !self.position.has_ended())
    }

    /// Copies a message into the last batch, or into a new one. Gives the bytes that it has copied.
    #[inline]
    pub(crate) fn hold(&mut self, message: &FetchedMessage<'_>, batch_size: usize) -> usize {
        let offset = message.offset();
        self.drained_since = None;
        if offset < self.position.next || self.position.end.is_some_and(|end| offset >= end) {
            self.skip_to(offset);
            return 0;
        }
        if !self
            .held
            .back()
            .is_some_and(|last| last.has_room_for(offset, batch_size))
        {
            self.held.push_back(HeldBatch::default());
        }
        let last = self.held.back_mut().expect("there is a batch with room");
        let (before, start) = (last.bytes(), last.batch.buffer.len());
        last.push(message);
        self.held_bytes += last.bytes() - before;
        self.position.next = offset + 1;
        last.batch.buffer.len() - start
    }

    /// The replica that is read has nothing from `offset` on.
    pub(crate) fn reach_end(&mut self, offset: i64) {
        self.skip_to(offset);
        self.drained_since = (self.position.next >= self.leader_end).then(Instant::now);
    }

    /// A broker has said that the partition goes up to `end`, which has not been fetched yet.
    pub(crate) fn expect_up_to(&mut self, end: i64) {
        (self.leader_end, self.drained_since) = (end.max(self.leader_end), None);
    }

    /// Passes offsets that give no message, such as those of transaction markers and aborted messages.
    fn skip_to(&mut self, offset: i64) {
        let next = offset.min(self.position.end.unwrap_or(i64::MAX));
        if next > self.position.next {
            self.position.next = next;
            match self.held.back_mut() {
                Some(last) => last.next = next,
                None => self.held.push_back(HeldBatch { next, ..HeldBatch::default() }),
            }
        }
    }

    /// Takes the oldest batch.
    pub(crate) fn release(&mut self) -> Option<HeldBatch> {
        self.held
            .pop_front()
            .inspect(|first| self.held_bytes -= first.bytes())
    }
}
