//! Takes batches from the partitions' queues in turn. It runs on the source's own thread.
//!
//! A partition is paused by leaving its queue alone: librdkafka stops fetching once that is full.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam_utils::sync::Parker;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Offset, Statistics};
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::{OpenContext, Partitions, Result, Share};
use streamdsl_runtime::time::{Span, Timestamp};

use crate::KafkaTopics;
use crate::batch::{MessageBatch, MessageEntry};
use crate::client::{ClientEvents, duration, end_reached, failure, is_lasting, partitions};
use crate::plan::{PartitionOffset, list};
use crate::topic_id::{TopicId, topic_id};

/// The most messages in a batch. Messages can be large, and many batches are under way at once.
const LARGEST_BATCH: usize = 8192;

/// The longest that the fetcher sleeps, and so how quickly it notices an idle partition.
const TICK: Duration = Duration::from_millis(20);

/// The sleep while a partition is paused. It is short because the workers' progress ends the pause, and
/// they do not wake this thread.
const PAUSED_TICK: Duration = Duration::from_micros(500);

/// A batch takes no further message once it has this many bytes.
const MOST_BATCH_BYTES: usize = 1 << 20;

/// How long a running job waits for a topic's metadata.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

/// What the fetcher sends to the reader, in order. An index counts this process's partitions, as in the
/// engine's table.
pub(crate) enum FetchEvent {
    /// A batch of one partition. `next` is the offset after the messages and any transaction markers. The
    /// batch is empty if only markers or aborted messages were passed.
    Messages { index: usize, batch: MessageBatch, offsets: Vec<i64>, next: i64 },
    /// A new partition has been found. It gets the next index.
    Added(PartitionOffset),
    /// The partition with this index is idle or has ended, so the watermark must not wait for it.
    Idle(usize),
    /// All partitions are idle, and no message has come for this long. Only for `advance_when_idle`.
    Quiet(Span),
    /// Only has the reader polled. One comes each second, so that a job with nothing to read still
    /// commits its offsets.
    Tick,
}

/// Reads this process's partitions, and watches for idle, new and replaced ones.
pub(crate) struct Fetcher {
    /// This process's partitions. The field comes first, as their queues must be dropped before the
    /// consumer.
    assigned: Vec<FetchedPartition>,
    consumer: Arc<BaseConsumer<ClientEvents>>,
    source: KafkaTopics,
    table: Arc<Partitions>,
    /// Dangles once the reader has been dropped, which tells the fetcher to end.
    reader: Weak<()>,
    batch_size: usize,
    share: Share,
    topics: BTreeMap<String, KnownTopic>,
    idle_after: Option<Duration>,
    discover_every: Duration,
    /// The events that `next` has yet to give.
    events: VecDeque<FetchEvent>,
    parker: Parker,
    /// The index of the partition that was last tried.
    turn: usize,
    /// When the fetcher last looked for new partitions and replaced topics.
    discovered: Instant,
    last_message: Instant,
    /// Whether the brokers of all unfinished partitions are up. No partition becomes idle during an
    /// outage.
    is_connected: bool,
}

#[derive(Default)]
struct KnownTopic {
    id: Option<TopicId>,
    /// How many partitions the topic has, counting those that other processes read.
    partitions: i32,
}

/// A partition that this process reads.
struct FetchedPartition {
    /// The position after the last fetched message, which can be ahead of the reader's.
    position: PartitionOffset,
    /// The partition's end offset when the job started, as its leader gave it. A follower replica can
    /// report an earlier end, which must not count as drained.
    leader_end: i64,
    queue: PartitionQueue<ClientEvents>,
    /// Since when the fetcher has been at the partition's end, with the broker in reach. `None` while
    /// messages may be waiting.
    drained_since: Option<Instant>,
    is_idle: bool,
}

impl FetchedPartition {
    fn has_ended(&self) -> bool {
        self.position.has_ended()
    }
}

impl Fetcher {
    /// `positions` has every partition of the source, each with its present end offset.
    pub(crate) fn new(
        consumer: Arc<BaseConsumer<ClientEvents>>,
        source: &KafkaTopics,
        positions: Vec<(PartitionOffset, i64)>,
        (table, reader): (Arc<Partitions>, Weak<()>),
        context: &OpenContext,
    ) -> Result<Self> {
        source.max_drift.not_negative("maximum drift")?;
        if source.advances_when_idle && source.idle_after.is_none() {
            return Err(Error::invalid("`advance_when_idle` needs `idle_after`"));
        }
        let mut fetcher = Self {
            assigned: Vec::new(),
            consumer,
            source: source.clone(),
            table,
            reader,
            batch_size: context.batch_size.min(LARGEST_BATCH),
            share: context.share,
            topics: BTreeMap::new(),
            idle_after: source
                .idle_after
                .map(|after| duration(after, "time until idle"))
                .transpose()?,
            discover_every: duration(source.discover_every, "discovery interval")?,
            events: VecDeque::new(),
            parker: Parker::new(),
            turn: 0,
            discovered: Instant::now(),
            last_message: Instant::now(),
            is_connected: true,
        };
        fetcher.assign(positions)?;
        Ok(fetcher)
    }

    /// Starts to read those of `positions` that belong to this process.
    ///
    /// A partition gets its own queue before it is assigned. Otherwise its first messages could arrive on
    /// the consumer's main queue.
    fn assign(&mut self, positions: Vec<(PartitionOffset, i64)>) -> Result<()> {
        let first = self.assigned.len();
        for (position, leader_end) in positions {
            let topic = self.topics.entry(position.topic.clone()).or_default();
            (topic.id, topic.partitions) = (position.topic_id, topic.partitions + 1);
            if !self.source.is_in_share(self.share, &position) {
                continue;
            }
            let queue = self
                .consumer
                .split_partition_queue(&position.topic, position.partition);
            let mut queue = queue.ok_or_else(|| failure(position.name(), "it has no queue"))?;
            let unparker = self.parker.unparker().clone();
            queue.set_nonempty_callback(move || unparker.unpark());
            self.assigned.push(FetchedPartition {
                position,
                leader_end,
                queue,
                drained_since: None,
                is_idle: false,
            });
        }
        let open = self.assigned[first..]
            .iter()
            .filter(|partition| !partition.has_ended())
            .map(|partition| &partition.position);
        let outcome = self
            .consumer
            .incremental_assign(&list(open, |position| Offset::Offset(position.next)));
        outcome.map_err(|why| failure("cannot read the partitions", why))
    }

    /// Waits for the next event. There is none once all partitions have ended, or the job has.
    pub(crate) fn next(&mut self) -> Result<Option<FetchEvent>> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(Some(event));
            }
            if self.reader.strong_count() == 0 {
                return Ok(None);
            }
            if self.source.is_bounded && self.assigned.iter().all(FetchedPartition::has_ended) {
                return self.check_ids().map(|()| None);
            }
            self.serve_client()?;
            if self.is_connected && self.discovered.elapsed() >= self.discover_every {
                self.check_ids()?;
                if !self.source.is_bounded {
                    self.discover()?;
                }
                self.discovered = Instant::now();
                if !self.events.is_empty() {
                    continue;
                }
            }
            let paused = self.choose_paused();

            for _ in 0..self.assigned.len() {
                self.turn = (self.turn + 1) % self.assigned.len();
                if !paused[self.turn] && !self.assigned[self.turn].has_ended() {
                    self.drain(self.turn)?;
                }
                if !self.events.is_empty() {
                    break;
                }
            }
            if self.events.is_empty() {
                self.parker
                    .park_timeout(if paused.contains(&true) { PAUSED_TICK } else { TICK });
                if self.source.advances_when_idle
                    && self.is_connected
                    && self.assigned.iter().all(|partition| partition.is_idle)
                {
                    let quiet = Span::from_millis(self.last_message.elapsed().as_millis() as i64);
                    // A message that has just come goes first.
                    (0..self.assigned.len()).try_for_each(|at| self.drain(at))?;
                    if self.events.is_empty() {
                        self.events.push_back(FetchEvent::Quiet(quiet));
                    }
                }
            }
        }
    }

    /// For each partition, whether to pause it for being too far ahead of one that has messages waiting.
    fn choose_paused(&mut self) -> Vec<bool> {
        let has_backlog = Vec::from_iter(
            self.assigned
                .iter()
                .map(|partition| partition.drained_since.is_none() && !partition.has_ended()),
        );
        let mut table = self.table.lock();
        let had_backlog = table.has_backlog();
        let paused = table.align(&has_backlog, self.source.max_drift.span);
        // Other processes may be waiting to hear that this one no longer has a backlog.
        if had_backlog && !table.has_backlog() && self.share.processes > 1 {
            self.events.extend([FetchEvent::Tick]);
        }
        paused
    }

    /// Queues a batch of the messages that partition `at` has ready.
    ///
    /// A partition is marked idle only here, just after it was found empty. So a slow job never makes a
    /// partition with waiting messages look idle.
    fn drain(&mut self, at: usize) -> Result<()> {
        let (partition, mut batch, mut offsets) =
            (&mut self.assigned[at], MessageBatch::default(), Vec::new());
        let (start, mut failed) = (partition.position.next, None);
        while offsets.len() < self.batch_size
            && batch.buffer.len() < MOST_BATCH_BYTES
            && !partition.has_ended()
        {
            let end = partition.position.end.unwrap_or(i64::MAX);
            match partition.queue.poll(Duration::ZERO) {
                None => break,
                Some(Ok(message)) => {
                    (partition.position.next, partition.drained_since) =
                        ((message.offset() + 1).min(end), None);
                    if message.offset() < end {
                        // A row number has 32 bits, and compaction can leave a wider gap in the offsets.
                        if let Some((first, last)) = offsets.first().zip(offsets.last())
                            && u32::try_from(message.offset() - first).is_err()
                        {
                            let (next, batch) = (last + 1, std::mem::take(&mut batch));
                            let offsets = std::mem::take(&mut offsets);
                            self.events.push_back(FetchEvent::Messages {
                                index: at,
                                batch,
                                offsets,
                                next,
                            });
                        }
                        offsets.push(message.offset());
                        copy(&message, &mut batch);
                    }
                }
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    // Transaction markers and aborted messages take offsets too, and are never given.
                    let PartitionOffset { topic, partition: number, next, .. } =
                        &mut partition.position;
                    let reached = end_reached(&self.consumer, topic, *number).unwrap_or(0);
                    *next = reached.min(end).max(*next);
                    partition.drained_since = (*next >= partition.leader_end).then(Instant::now);
                }
                Some(Err(error)) => {
                    failed = Some(error);
                    break;
                }
            }
        }
        if !offsets.is_empty() {
            (partition.is_idle, self.last_message) = (false, Instant::now());
        }
        let next = partition.position.next;
        if next > start {
            self.events
                .push_back(FetchEvent::Messages { index: at, batch, offsets, next });
        }
        let is_silent = self.is_connected
            && partition
                .drained_since
                .zip(self.idle_after)
                .is_some_and(|(since, after)| since.elapsed() >= after);
        if (is_silent || partition.has_ended()) && !std::mem::replace(&mut partition.is_idle, true)
        {
            self.events.push_back(FetchEvent::Idle(at));
        }
        if partition.has_ended() {
            // librdkafka would go on fetching until the queue is full. A failed pause does no harm.
            let _ = self.consumer.pause(&list([&partition.position], |_| Offset::Invalid));
        }
        match failed {
            Some(error) if is_lasting(&error) => Err(explain(&error, &partition.position)),
            _ => Ok(()),
        }
    }

    /// Polls the consumer's main queue for errors and statistics. The statistics give each partition's
    /// end, and show whether its broker is up.
    fn serve_client(&mut self) -> Result<()> {
        while let Some(event) = self.consumer.poll(Duration::ZERO) {
            match event {
                Ok(_) => {
                    return Err(failure(
                        "cannot read from Kafka",
                        "a message has bypassed its partition's queue",
                    ));
                }
                Err(error) if is_lasting(&error) => {
                    return Err(failure("cannot read from Kafka", error));
                }
                Err(error)
                    if error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown) =>
                {
                    self.is_connected = false
                }
                Err(_) => {}
            }
        }
        let mut latest = self.consumer.context().latest();
        if let Some(why) = &latest.auth_error {
            return Err(failure("Kafka has refused the credentials", why));
        }
        let Some(statistics) = latest.statistics.take() else { return Ok(()) };
        let mut table = self.table.lock();
        let mut is_connected = true;
        for (at, partition) in self
            .assigned
            .iter_mut()
            .enumerate()
            .filter(|(_, partition)| !partition.has_ended())
        {
            let (end, is_up) = partition_status(&statistics, &partition.position);
            partition.position.end.or(end).inspect(|&end| table.set_end(at, end));
            if !is_up || !self.is_connected {
                partition.drained_since = partition.drained_since.map(|_| Instant::now());
            }
            is_connected &= is_up;
        }
        match (latest.connection_error.take(), is_connected) {
            (Some(why), false) => tracing::warn!("cannot reach Kafka, and will keep trying: {why}"),
            (_, true) if !self.is_connected => self.last_message = Instant::now(),
            _ => {}
        }
        self.is_connected = is_connected;
        self.events.push_back(FetchEvent::Tick);
        Ok(())
    }

    /// Fails if a topic has been replaced. librdkafka would keep its offsets, and skip the new topic's
    /// first messages. If the brokers do not answer, the next check or restore will notice.
    fn check_ids(&self) -> Result<()> {
        for (name, KnownTopic { id, .. }) in self.topics.iter().filter(|(_, own)| own.id.is_some())
        {
            if let Ok(now @ Some(_)) = topic_id(self.consumer.client(), name, METADATA_TIMEOUT)
                && now != *id
            {
                return Err(failure(
                    format_args!("cannot read the topic {name:?}"),
                    "it has been replaced by another of the same name, whose first messages would \
                     be missed",
                ));
            }
        }
        Ok(())
    }

    /// Starts to read any partitions that have been added. If the brokers do not answer, a later call
    /// will find them.
    fn discover(&mut self) -> Result<()> {
        let mut added = Vec::new();
        for (name, known) in &self.topics {
            let count = partitions(self.consumer.client(), name, METADATA_TIMEOUT).unwrap_or(0);
            added.extend(
                (known.partitions..count).map(|at| {
                    (PartitionOffset::new(name, known.id, at, self.source.gives_keys()), 0)
                }),
            );
        }
        if added.is_empty() {
            return Ok(());
        }
        let positions = added.iter().map(|(position, _)| position);
        let own = positions.filter(|position| self.source.is_in_share(self.share, position));
        self.events.extend(own.cloned().map(FetchEvent::Added));
        self.assign(added)
    }
}

#[inline]
fn copy(message: &BorrowedMessage<'_>, batch: &mut MessageBatch) {
    let first = batch.headers.len();
    for header in message.headers().iter().flat_map(|headers| headers.iter()) {
        let pair = (batch.keep(Some(header.key.as_bytes())), batch.keep(header.value));
        batch.headers.push(pair);
    }
    let (key, value) = (batch.keep(message.key()), batch.keep(message.payload()));
    let time = message.timestamp().to_millis().map(Timestamp::from_millis);
    batch
        .entries
        .push(MessageEntry(key, value, first..batch.headers.len(), time));
}

/// A partition's last stable offset, and whether the broker that it is read from is connected.
fn partition_status(statistics: &Statistics, position: &PartitionOffset) -> (Option<i64>, bool) {
    let Some(partition) = statistics
        .topics
        .get(&position.topic)
        .and_then(|topic| topic.partitions.get(&position.partition))
    else {
        return (None, false);
    };
    let is_up = statistics
        .brokers
        .values()
        .any(|broker| broker.nodeid == partition.broker && broker.state == "UP");
    (Some(partition.ls_offset).filter(|&end| end >= 0), is_up)
}

fn explain(error: &KafkaError, position: &PartitionOffset) -> Error {
    let action = format!("cannot read {} at offset {}", position.name(), position.next);
    match error.rdkafka_error_code() {
        Some(RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::OffsetOutOfRange) => {
            failure(action, "the brokers no longer have it")
        }
        _ => failure(action, error),
    }
}
