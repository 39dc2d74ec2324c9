//! Sorts what librdkafka has fetched into batches of one partition. It runs on the source's own thread.
//!
//! A partition that is too far ahead in event time is *paused*: its batches are held here. Once it has
//! spent its part of the budget it is also *halted*: librdkafka stops fetching it. That comes second
//! because librdkafka then drops what it has queued of the partition, and must fetch it again.

mod turns;

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError, Weak};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::{Obstacle, OpenContext, Partitions, Result, Share};
use streamdsl_runtime::time::Span;

use self::turns::Turns;
use crate::KafkaTopics;
use crate::batch::MessageBatch;
use crate::budget::{self, HeldBytes};
use crate::client::{duration, failure, is_lasting, is_unknown_topic};
use crate::partition::{FetchedPartition, HeldBatch, MOST_BATCH_BYTES};
use crate::plan::{PartitionOffset, list};
use crate::queue::{Fetched, MessageQueue, Notice};
use crate::registry::Patience;
use crate::service::KafkaConsumer;
use crate::silence::{PartitionEnd, SilenceCheck};
use crate::stalls::{Cause, Stalls, diagnose};
use crate::topics::TopicWatch;

/// The most messages in a batch. Messages can be large, and many batches are under way at once.
const LARGEST_BATCH: usize = 8192;

/// The sleep while a paused partition has messages. It is short because the workers' progress ends the
/// pause, and they do not wake this thread.
const PAUSED_WAIT: Duration = Duration::from_micros(500);

/// How often the fetcher reports stalls, and sends a `Tick`.
const TICK: Duration = Duration::from_secs(1);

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
    /// The idle partition with this index cannot be fetched. It may have messages, so the watermark waits.
    Stalled(usize),
    /// All partitions are idle, and no message has come for this long. Only for `advance_when_idle`.
    Quiet(Span),
    /// Only has the reader polled. One comes each second, so that a job with nothing to read still
    /// commits its offsets.
    Tick,
}

/// What the reader shares with its fetcher.
pub(crate) struct ReaderLink {
    pub(crate) table: Arc<Partitions>,
    pub(crate) obstacle: Arc<Obstacle>,
    /// Dangles once the reader has been dropped, which tells the fetcher to end.
    pub(crate) alive: Weak<()>,
}

/// Reads this process's partitions.
pub(crate) struct Fetcher {
    consumer: Arc<KafkaConsumer>,
    queue: MessageQueue,
    source: KafkaTopics,
    reader: ReaderLink,
    assigned: Vec<FetchedPartition>,
    held: HeldBytes,
    turns: Turns,
    topics: TopicWatch,
    stalls: Stalls,
    silence: SilenceCheck,
    batch_size: usize,
    share: Share,
    idle_after: Option<Duration>,
    discover_every: Duration,
    longest_fetch: Duration,
    /// The events that `next` has yet to give.
    events: VecDeque<FetchEvent>,
    /// The index of the partition whose held batch was last passed on.
    last_released: usize,
    ticked: Instant,
    /// When there was last a message, or a failure that could have hidden one.
    quiet_since: Instant,
    /// Since when librdkafka's queue has been found empty.
    empty_since: Option<Instant>,
}

impl Fetcher {
    /// `positions` has every partition of the source, each with its present end offset.
    pub(crate) fn new(
        consumer: Arc<KafkaConsumer>,
        source: &KafkaTopics,
        positions: Vec<(PartitionOffset, i64)>,
        reader: ReaderLink,
        context: &OpenContext,
    ) -> Result<Self> {
        source.max_drift.not_negative("maximum drift")?;
        if source.advances_when_idle && source.idle_after.is_none() {
            return Err(Error::invalid("`advance_when_idle` needs `idle_after`"));
        }
        let mut fetcher = Self {
            queue: MessageQueue::new(consumer.clone()),
            source: source.clone(),
            assigned: Vec::new(),
            held: HeldBytes::default(),
            turns: Turns::default(),
            topics: TopicWatch::new(consumer.clone(), source.settings.timeout()?),
            stalls: Stalls::new(reader.obstacle.clone()),
            silence: SilenceCheck::new(consumer.clone()),
            consumer,
            reader,
            batch_size: context.batch_size.min(LARGEST_BATCH),
            share: context.share,
            idle_after: source
                .idle_after
                .map(|after| duration(after, "time until idle"))
                .transpose()?,
            discover_every: duration(source.discover_every, "discovery interval")?,
            longest_fetch: budget::longest_fetch(&source.settings.properties()?),
            events: VecDeque::new(),
            last_released: 0,
            ticked: Instant::now(),
            quiet_since: Instant::now(),
            empty_since: None,
        };
        fetcher.assign(positions)?;
        Ok(fetcher)
    }

    /// Starts to read those of `positions` that belong to this process.
    fn assign(&mut self, positions: Vec<(PartitionOffset, i64)>) -> Result<()> {
        let first = self.assigned.len();
        for (position, leader_end) in positions {
            let is_own = self.source.is_in_share(self.share, &position);
            self.topics.add(&position, is_own.then_some(self.assigned.len()));
            if is_own {
                let attached = self.queue.attach(&position.topic, position.partition);
                attached.ok_or_else(|| failure(position.name(), "it has no queue"))?;
                self.assigned.push(FetchedPartition::new(position, leader_end));
            }
        }
        self.held.partitions = self.assigned.len();
        self.turns.grow_to(self.assigned.len());
        let added = self.assigned[first..].iter().map(|partition| &partition.position);
        let open = added.filter(|position| !position.has_ended());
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
            if self.has_ended() {
                return Ok(None);
            }
            if self.source.is_bounded && self.assigned.iter().all(FetchedPartition::is_finished) {
                return self.topics.check_ids().map(|()| None);
            }
            self.watch_brokers()?;
            self.discover()?;
            self.find_idle();
            if self.events.is_empty() {
                self.fetch()?;
            }
        }
    }

    /// Passes on a batch that has been held, or else what librdkafka has ready. Waits briefly if there
    /// is neither.
    fn fetch(&mut self) -> Result<()> {
        let paused = self.choose_paused();
        self.choose_halted(&paused)?;
        let count = self.assigned.len();
        let mut order = (1..=count).map(|step| (self.last_released + step) % count);
        if let Some(at) = order.find(|&at| !paused[at] && self.assigned[at].holds_any()) {
            self.last_released = at;
            self.release(at);
            return Ok(());
        }

        let is_waited_for = |its: &FetchedPartition| {
            its.holds_any() || (its.is_halted && !its.position.has_ended())
        };
        let has_pause = self.assigned.iter().any(is_waited_for);
        let wait = if has_pause || !self.events.is_empty() {
            Duration::ZERO
        } else {
            budget::longest_wait(count)
        };
        let touched = self.take(&paused, wait)?;
        self.empty_since = touched
            .is_empty()
            .then(|| self.empty_since.unwrap_or_else(Instant::now));
        // A partition that was not paused keeps nothing. So all that is held has passed `choose_halted`.
        for &at in touched.iter().filter(|&&at| !paused[at]) {
            while self.assigned[at].holds_any() {
                self.release(at);
            }
        }
        if !touched.is_empty() || !self.events.is_empty() {
            return Ok(());
        }
        if has_pause {
            std::thread::sleep(PAUSED_WAIT);
        } else if self.source.advances_when_idle
            && !self.stalls.is_any_failing()
            && self.assigned.iter().all(|partition| partition.is_idle)
        {
            let quiet = Span::from_millis(self.quiet_since.elapsed().as_millis() as i64);
            self.events.push_back(FetchEvent::Quiet(quiet));
        }
        Ok(())
    }

    /// For each partition, whether to pause it for being too far ahead of one that has messages waiting.
    fn choose_paused(&mut self) -> Vec<bool> {
        let has_backlog = Vec::from_iter(self.assigned.iter().map(FetchedPartition::has_backlog));
        let mut table = self.reader.table.lock();
        let had_backlog = table.has_backlog();
        let paused = table.align(&has_backlog, self.source.max_drift.span);
        // Other processes may be waiting to hear that this one no longer has a backlog.
        if had_backlog && !table.has_backlog() && self.share.processes > 1 {
            self.events.push_back(FetchEvent::Tick);
        }
        paused
    }

    /// Halts the partitions that have ended, have spent their budget or have had their turn. Resumes those
    /// that are needed again. librdkafka goes on after the last message that was taken from its queue.
    fn choose_halted(&mut self, paused: &[bool]) -> Result<()> {
        // A partition that gives nothing, though there is room, must not keep the others waiting.
        let is_flowing = self.empty_since.is_none_or(|since| since.elapsed() < TICK);
        self.turns.advance(|at| {
            is_flowing
                && self.assigned[at].has_backlog()
                && !paused[at]
                && !self.stalls.is_failing(at)
        });
        let (mut to_halt, mut to_resume) = (Vec::new(), Vec::new());
        for (at, partition) in self.assigned.iter_mut().enumerate() {
            let halts = partition.position.has_ended()
                || self.turns.sits_out(at)
                || match partition.is_halted {
                    true => paused[at] || partition.held_bytes > self.held.share(),
                    false => paused[at] && self.held.is_spent(partition.held_bytes),
                };
            if halts != partition.is_halted {
                self.empty_since = None;
                (partition.is_halted, partition.drained_since) = (halts, None);
                if halts { &mut to_halt } else { &mut to_resume }.push(&partition.position);
            }
        }
        let failed = |why| failure("cannot pause or resume the partitions", why);
        if !to_halt.is_empty() {
            self.consumer
                .pause(&list(to_halt, |_| Offset::Invalid))
                .map_err(failed)?;
        }
        if !to_resume.is_empty() {
            self.consumer
                .resume(&list(to_resume, |_| Offset::Invalid))
                .map_err(failed)?;
        }
        Ok(())
    }

    /// Moves up to a batch's worth from librdkafka's queue to the partitions, and gives their indexes.
    fn take(&mut self, paused: &[bool], mut wait: Duration) -> Result<Vec<usize>> {
        let (mut touched, held_before) = (Vec::<usize>::new(), self.held.total);
        for _ in 0..self.batch_size {
            let Some(fetched) = self.queue.next(std::mem::take(&mut wait)) else { break };
            let origin = fetched.origin();
            let last = touched.last().copied().filter(|&last| self.assigned[last].is(origin));
            let Some(at) = last.or_else(|| self.topics.index_of(origin)) else { continue };
            let partition = &mut self.assigned[at];
            if let Fetched::Notice(Notice { code, .. }) = fetched
                && code != RDKafkaErrorCode::PartitionEOF
            {
                drop(fetched);
                self.note_error(at, code)?;
                break;
            }
            if last.is_none() {
                self.topics.confirm(&partition.position.topic)?;
                self.stalls.clear(at);
                touched.push(at);
            }
            self.held.total -= partition.held_bytes;
            let bytes = match &fetched {
                Fetched::Message(message) => partition.hold(message, self.batch_size),
                Fetched::Notice(end) => {
                    partition.reach_end(end.offset);
                    0
                }
            };
            self.turns.count(at, bytes);
            self.held.total += partition.held_bytes;
            // A buffer is up to twice as large as its contents.
            if self.held.total - held_before >= 2 * MOST_BATCH_BYTES
                || (paused[at] && self.held.is_spent(partition.held_bytes))
            {
                break;
            }
        }
        Ok(touched)
    }

    fn note_error(&mut self, at: usize, code: RDKafkaErrorCode) -> Result<()> {
        let position = &self.assigned[at].position;
        if position.has_ended() {
            return Ok(());
        }
        if is_unknown_topic(code) {
            self.stalls.note(at, Cause::UnknownTopic);
            return self.topics.mark_unknown(&position.topic);
        }
        if !is_lasting(code) {
            self.stalls.note(at, Cause::Error(code));
            return Ok(());
        }
        let action = format!("cannot read {} at offset {}", position.name(), position.next);
        Err(match code {
            RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::OffsetOutOfRange => {
                failure(action, "the brokers no longer have it")
            }
            _ => failure(action, code),
        })
    }

    /// Passes on the oldest batch of partition `at`.
    fn release(&mut self, at: usize) {
        let partition = &mut self.assigned[at];
        self.held.total -= partition.held_bytes;
        if let Some(HeldBatch { batch, offsets, next }) = partition.release() {
            if !offsets.is_empty() {
                (partition.is_idle, self.quiet_since) = (false, Instant::now());
            }
            self.events
                .push_back(FetchEvent::Messages { index: at, batch, offsets, next });
        }
        self.held.total += partition.held_bytes;
        if partition.is_finished() && !std::mem::replace(&mut partition.is_idle, true) {
            self.events.push_back(FetchEvent::Idle(at));
        }
    }

    /// Marks a partition idle once it has been silent for long enough, and its leader confirms that.
    fn find_idle(&mut self) {
        let Some(idle_after) = self.idle_after else { return };
        let now = Instant::now();
        let is_silent = |at: usize, partition: &FetchedPartition| {
            !partition.is_idle
                && partition.drained_since.is_some_and(|since| now - since >= idle_after)
                && !partition.holds_any()
                && !self.stalls.is_failing(at)
        };
        for PartitionEnd { index, fetched, end } in self.silence.answer() {
            let partition = &mut self.assigned[index];
            if !is_silent(index, partition) || fetched != partition.position.next {
                continue;
            }
            if end > fetched {
                partition.expect_up_to(end);
            } else {
                partition.is_idle = true;
                self.events.push_back(FetchEvent::Idle(index));
            }
        }
        let silent = self
            .assigned
            .iter()
            .enumerate()
            .filter(|&(at, its)| is_silent(at, its));
        self.silence
            .ask(silent.map(|(at, partition)| (at, &partition.position)));
    }

    /// Takes the consumer's news. Its statistics give each partition's end, and show which are failing.
    fn watch_brokers(&mut self) -> Result<()> {
        let mut latest = self.consumer.context().latest();
        if let Some(why) = &latest.fatal_error {
            return Err(failure("cannot read from Kafka", why));
        }
        let refusal = latest
            .auth_error
            .take()
            .map(|why| format!("it refuses the credentials: {why}"));
        let other = latest.certificate_error.take().or(latest.connection_error.take());
        self.stalls.connection_error = refusal.or(other).or(self.stalls.connection_error.take());
        let (statistics, has_lost_all) =
            (latest.statistics.take(), std::mem::take(&mut latest.has_lost_all_brokers));
        drop(latest);

        if statistics.is_some() || has_lost_all {
            let is_starved = self
                .empty_since
                .is_some_and(|since| since.elapsed() > self.longest_fetch);
            for (at, partition) in self.assigned.iter_mut().enumerate() {
                let FetchedPartition { position, is_halted, drained_since, .. } = &*partition;
                let end = match &statistics {
                    _ if *is_halted => Ok(None),
                    _ if self.topics.is_unknown(&position.topic) => Err(Cause::UnknownTopic),
                    Some(statistics) => diagnose(statistics, position, self.longest_fetch),
                    None => Err(Cause::BrokerDown),
                };
                let is_owed = is_starved && drained_since.is_none() && !is_halted;
                self.stalls
                    .update(at, end.err().or(is_owed.then_some(Cause::NoProgress)));
                if let Ok(Some(end)) = end {
                    self.reader.table.lock().set_end(at, position.end.unwrap_or(end));
                    // The fetches may have had no room for its new messages.
                    if end > position.next {
                        partition.expect_up_to(end);
                    }
                }
            }
        }
        if self.ticked.elapsed() >= TICK {
            self.topics.check_unknown()?;
            self.report_stalls();
            self.events.push_back(FetchEvent::Tick);
            self.ticked = Instant::now();
        }
        if self.stalls.is_any_failing() {
            self.quiet_since = Instant::now();
        }
        Ok(())
    }

    /// Tells the user, and has time wait for the stalled partitions. Their silence starts anew.
    fn report_stalls(&mut self) {
        self.stalls.report(&self.assigned);
        for at in self.stalls.stalled() {
            let partition = &mut self.assigned[at];
            partition.drained_since = partition.drained_since.map(|_| Instant::now());
            if !partition.position.has_ended() && std::mem::take(&mut partition.is_idle) {
                self.events.push_back(FetchEvent::Stalled(at));
            }
        }
    }

    /// Starts to read any partitions that the topics have gained.
    fn discover(&mut self) -> Result<()> {
        let added = self.topics.survey(&self.source, self.discover_every)?;
        if added.is_empty() {
            return Ok(());
        }
        let own = added
            .iter()
            .filter(|position| self.source.is_in_share(self.share, position));
        self.events.extend(own.cloned().map(FetchEvent::Added));
        self.assign(added.into_iter().map(|position| (position, 0)).collect())
    }
}

/// The fetcher's thread also waits for the schemas of each batch.
impl Patience for Fetcher {
    fn has_ended(&self) -> bool {
        self.reader.alive.strong_count() == 0
    }

    /// It keeps the partitions' ends up to date too, so that the lag shows the wait.
    fn show(&mut self, why: Option<String>) {
        *self.reader.obstacle.lock().unwrap_or_else(PoisonError::into_inner) = why;
        let Some(statistics) = self.consumer.context().latest().statistics.take() else { return };
        for (at, FetchedPartition { position, .. }) in self.assigned.iter().enumerate() {
            if let Ok(Some(end)) = diagnose(&statistics, position, self.longest_fetch) {
                self.reader.table.lock().set_end(at, position.end.unwrap_or(end));
            }
        }
    }
}
