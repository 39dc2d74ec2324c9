//! Hands a source's batches to the workers, and keeps its offsets.

use std::collections::VecDeque;
use std::sync::Arc;

use super::batch::{Formats, MessageBatch, MessageEntry};
use super::commits::OffsetCommitter;
use super::fetch::{FetchEvent, Fetcher};
use super::plan::{PartitionOffset, ReadPlan};
use super::resume::{RestoredOffsets, check_nothing_new};
use super::source::Nulls;
use super::{KafkaTopics, Message, Start};
use crate::base::{BadRecord, BoxError, Error, ErrorKind, Position, Result, Unit};
use crate::checkpoint::{RestoreContext, Section, StateEncoder};
use crate::connector::feed::{Fed, Feed};
use crate::connector::{Boundedness, Division, OpenContext, Poll, Reader, Share};
use crate::dataflow::{ChunkKeys, MessageKey, Partitions, StepLoad, TableUse};
use crate::operators::join::TOMBSTONE_REMEDY;
use crate::report::Report;
use crate::time::Span;

pub struct KafkaReader<F> {
    decoder: Arc<F>,
    topics: Topics,
}

/// The part of a reader that is compiled once.
struct Topics {
    source: Arc<KafkaTopics>,
    /// From a restore, until the source is opened.
    plan: Option<ReadPlan>,
    feed: Option<Feed<FetchEvent>>,
    /// The portions of a batch that was too large for a step.
    waiting: VecDeque<FetchEvent>,
    partitions: Arc<Partitions>,
    /// The source's thread runs for as long as this is there.
    alive: Arc<()>,
    /// After the last batch that was given to a worker.
    places: Vec<PartitionOffset>,
    /// For each partition, the offset that it must reach for the source to have caught up.
    backlog: Vec<i64>,
    /// If there is a group.
    committer: Option<OffsetCommitter>,
}

pub struct Chunk<F> {
    decoder: Option<Arc<F>>,
    common: Common,
}

impl<F> Default for Chunk<F> {
    fn default() -> Self {
        Self { decoder: None, common: Common::default() }
    }
}

#[derive(Default)]
struct Common {
    formats: Option<(Arc<KafkaTopics>, Formats)>,
    place: Option<(PartitionOffset, Position)>,
    lane: usize,
    batch: MessageBatch,
    offsets: Vec<i64>,
    bad: Vec<(u32, BadRecord)>,
    /// The worker's bad and null records so far.
    report: Report,
}

impl<F> KafkaReader<F> {
    pub(super) fn new(source: KafkaTopics, decoder: Arc<F>) -> Self {
        let (partitions, alive, places) = Default::default();
        let topics = Topics {
            source: source.into(),
            plan: None,
            feed: None,
            waiting: VecDeque::new(),
            partitions,
            alive,
            places,
            backlog: Vec::new(),
            committer: None,
        };
        Self { decoder, topics }
    }
}

impl Topics {
    fn plan(&mut self, restored: Option<&RestoredOffsets<'_>>) -> Result<ReadPlan> {
        Arc::make_mut(&mut self.source).table_use = self.partitions.lock().table_use;
        ReadPlan::new(&self.source, restored)
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        if self.source.start == Start::Committed && context.has_state && !context.has_checkpoints {
            return Err(Error::invalid(
                "`Start::Committed` would go on without the state of the last run, such as its open \
                 windows: give the job a checkpoint directory, or start at `Start::Earliest`",
            ));
        }
        let ReadPlan { consumer, places, ends, commits } =
            self.plan.take().map_or_else(|| self.plan(None), Ok)?;
        let (Share { process, processes }, all) = (context.share, places);
        let own = all
            .iter()
            .zip(ends.iter().copied())
            .filter(|(place, _)| self.source.is_in(context.share, place));
        for (place, end) in Vec::from_iter(own) {
            self.add(place.clone());
            self.backlog.push(end);
        }
        let others = (0..processes).filter(|&other| other != process);
        self.partitions.lock().elsewhere =
            others.map(|other| (other, Default::default())).collect();
        let consumer = Arc::new(consumer);
        self.committer =
            commits.then(|| OffsetCommitter::new(consumer.clone(), &self.source, context));
        let mut fetcher = Fetcher::new(
            consumer,
            &self.source,
            all.into_iter().zip(ends).collect(),
            (self.partitions.clone(), Arc::downgrade(&self.alive)),
            context,
        )?;
        self.feed = Some(Feed::of_chunks(context, move || fetcher.next())?);
        Ok(())
    }

    fn add(&mut self, place: PartitionOffset) {
        let mut lanes = self.partitions.lock();
        let lane = lanes.add(place.name(), place.next);
        (lane.end, lane.status.is_idle) = (place.end, place.has_ended());
        self.places.push(place);
    }

    /// The source ends only once it has in every process.
    fn poll(&mut self, chunk: &mut Common, most: usize) -> Result<Poll> {
        let polled = self.take(chunk, most)?;
        let mut lanes = self.partitions.lock();
        let mut backlog = self.places.iter().zip(&self.backlog);
        lanes.has_caught_up = backlog.all(|(place, &end)| place.next >= end);
        lanes.has_ended = matches!(polled, Poll::Done);
        let waits = lanes.has_ended && lanes.elsewhere.values().any(|other| !other.has_ended);
        Ok(if waits { Poll::Pending } else { polled })
    }

    fn take(&mut self, chunk: &mut Common, most: usize) -> Result<Poll> {
        if let Some(committer) = &mut self.committer {
            committer.commit_if_due(&self.places)?;
        }
        let mut events = Vec::new();
        loop {
            let feed = self.feed.as_ref().expect("a source is opened first");
            let event = match self.waiting.pop_front() {
                Some(portion) => portion,
                None => match feed.poll(&mut events, 1)? {
                    Fed::Items => events.pop().expect("the feed's batches have one event each"),
                    Fed::Pending => return Ok(Poll::Pending),
                    Fed::Done => return Ok(Poll::Done),
                },
            };
            match event {
                FetchEvent::Added(place) => self.add(place),
                FetchEvent::Idle(lane) => self.partitions.lock().all[lane].status.is_idle = true,
                FetchEvent::Quiet(span) => self.partitions.lock().quiet = span,
                FetchEvent::Tick => {}
                // Halving copies each message only a few times, however small the steps are.
                FetchEvent::Messages { lane, batch, offsets, next } if offsets.len() > most => {
                    let half = most.max(offsets.len() / 2);
                    for (range, next) in [(half..offsets.len(), next), (0..half, offsets[half])] {
                        let (batch, offsets) = (batch.copy(range.clone()), offsets[range].into());
                        self.waiting.push_front(FetchEvent::Messages {
                            lane,
                            batch,
                            offsets,
                            next,
                        });
                    }
                }
                FetchEvent::Messages { lane, batch, offsets, next } => {
                    let mut lanes = self.partitions.lock();
                    (self.places[lane].next, lanes.all[lane].status.offset) = (next, next);
                    let Some(&first) = offsets.first() else { continue };
                    (lanes.all[lane].status.is_idle, lanes.quiet) = (false, Span::ZERO);
                    let origin = Position::new(
                        &lanes.all[lane].status.name,
                        Unit::Offset,
                        first.cast_unsigned(),
                    );
                    chunk.formats.get_or_insert_with(|| {
                        (self.source.clone(), Formats::new(&self.source.settings.times))
                    });
                    if self.source.gives_keys() {
                        lanes.polled_keys =
                            Some(keys_of(&self.places[lane].topic, &batch, &offsets));
                    }
                    chunk.place = Some((self.places[lane].clone(), origin.clone()));
                    let load = StepLoad { records: offsets.len(), bytes: batch.buffer.len() };
                    (chunk.lane, chunk.batch, chunk.offsets) = (lane, batch, offsets);
                    return Ok(Poll::Ready(origin, load));
                }
            }
        }
    }
}

impl<T, F: Fn(Message<'_>) -> Result<T, BoxError> + Send + Sync> Reader for KafkaReader<F> {
    type Item = T;
    type Chunk = Chunk<F>;

    fn describe(&self) -> String {
        let KafkaTopics { settings, topics, .. } = &*self.topics.source;
        format!("kafka {:?} {topics:?}", settings.brokers)
    }

    fn keep_bad_records(&mut self) {
        Arc::make_mut(&mut self.topics.source).skips_bad_records = true;
    }

    fn partitions(&self) -> Option<Arc<Partitions>> {
        Some(self.topics.partitions.clone())
    }

    fn partition(chunk: &Chunk<F>) -> usize {
        chunk.common.lane
    }

    fn boundedness(&self) -> Boundedness {
        if self.topics.source.is_bounded { Boundedness::Bounded } else { Boundedness::Endless }
    }

    fn has_caught_up(&self) -> bool {
        let lanes = self.topics.partitions.lock();
        lanes.has_caught_up && lanes.elsewhere.values().all(|other| other.has_caught_up)
    }

    fn division(&self) -> Division {
        Division::Partitions
    }

    #[cfg(feature = "cluster")]
    fn options(&self) -> Vec<(&'static str, String)> {
        let source = &*self.topics.source;
        let watermarks = (source.idle_after, source.advances_when_idle, source.max_drift);
        vec![
            ("group", format!("{:?}", source.group)),
            ("start", format!("{:?}", source.start)),
            ("until_end", source.is_bounded.to_string()),
            ("idleness or drift", format!("{watermarks:?}")),
            ("handling of nulls", format!("{:?}", std::mem::discriminant(&source.nulls))),
            ("time options", format!("{:?}", source.settings.times)),
            ("skip_bad_records", source.skips_bad_records.to_string()),
        ]
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        Ok("Kafka offsets")
    }

    fn save(&mut self, out: &mut StateEncoder) -> Result<()> {
        if let Some(committer) = &mut self.topics.committer {
            committer.save(&self.topics.places);
        }
        out.value(&self.topics.places)
    }

    fn restore(
        &mut self,
        sections: &[Section],
        restore_context: &RestoreContext<'_>,
    ) -> Result<()> {
        let places: Vec<Vec<PartitionOffset>> =
            sections.iter().map(Section::only).collect::<Result<_, _>>()?;
        let restored = RestoredOffsets { places: places.concat(), restore_context };
        self.topics.plan = Some(self.topics.plan(Some(&restored))?);
        Ok(())
    }

    fn commit(&mut self) {
        self.topics
            .committer
            .iter_mut()
            .for_each(OffsetCommitter::commit_saved);
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        self.topics.open(context)
    }

    fn poll(&mut self, chunk: &mut Chunk<F>, most: usize) -> Result<Poll> {
        chunk.decoder.get_or_insert_with(|| self.decoder.clone());
        self.topics.poll(&mut chunk.common, most)
    }

    #[inline(always)]
    fn decode(chunk: &mut Chunk<F>, mut emit: impl FnMut(u32, T) -> Result<()>) -> Result<()> {
        let Common { formats, place, batch, offsets, bad, report, .. } = &mut chunk.common;
        let polled = chunk.decoder.as_ref().zip(formats.as_ref()).zip(place.as_ref());
        let ((decoder, (source, formats)), (PartitionOffset { topic, partition, .. }, origin)) =
            polled.expect("a chunk is polled before it is decoded");
        bad.clear();
        for (entry, &offset) in batch.entries.iter().zip(&*offsets) {
            let message = Message { batch, entry, topic, partition: *partition, offset, formats };
            let row = row_of(offset, offsets);
            if message.value().is_none() && source.nulls != Nulls::Decode {
                let is_tombstone = source.nulls == Nulls::Delete && message.key().is_some();
                match source.table_use {
                    TableUse::Exclusive if is_tombstone => {}
                    TableUse::Indirect if is_tombstone => return Err(stranded_tombstone(row)),
                    _ => report.null_values += 1,
                }
                continue;
            }
            match decoder(message) {
                Ok(record) => emit(row, record)?,
                Err(why) => {
                    let record = reject(message, origin, &why);
                    if !source.skips_bad_records {
                        return Err(Error::new(ErrorKind::Record, record.reason)
                            .at_row(row)
                            .at(Some(record.position)));
                    }
                    report.bad_records += 1;
                    report.first_bad.get_or_insert_with(|| record.clone());
                    bad.push((row, record));
                }
            }
        }
        report.guessed_times += crate::time::take_guesses();
        Ok(())
    }

    fn take_bad_records(chunk: &mut Chunk<F>) -> Vec<(u32, BadRecord)> {
        std::mem::take(&mut chunk.common.bad)
    }

    fn report(chunk: &Chunk<F>, report: &mut Report) {
        report.absorb(chunk.common.report.clone());
    }

    fn close(&mut self) -> Result<()> {
        if let Some(committer) = &self.topics.committer {
            committer.commit_last(&self.topics.places);
        }
        // Only a job that had finished leaves its plan unopened. Refusing it any earlier would keep
        // its sinks from publishing their last rows.
        self.topics.plan.as_ref().map_or(Ok(()), check_nothing_new)
    }
}

/// A message's place in its chunk. The fetcher sees to it that this fits.
#[inline]
fn row_of(offset: i64, offsets: &[i64]) -> u32 {
    (offset - offsets[0]) as u32
}

fn keys_of(topic: &str, batch: &MessageBatch, offsets: &[i64]) -> ChunkKeys {
    let mut keys = ChunkKeys::default();
    for (MessageEntry(key, value, ..), &offset) in batch.entries.iter().zip(offsets) {
        let list = if value.is_some() { &mut keys.of_values } else { &mut keys.of_tombstones };
        list.extend(
            batch
                .get(key)
                .map(|key| (row_of(offset, offsets), MessageKey::new(topic, key))),
        );
    }
    keys
}

#[cold]
fn stranded_tombstone(row: u32) -> Error {
    let why = "this tombstone cannot delete its row from a lookup's table, since a keyed operator or \
        another stream comes between";
    Error::new(ErrorKind::Record, format!("{why}. {TOMBSTONE_REMEDY}")).at_row(row)
}

#[cold]
fn reject(message: Message<'_>, origin: &Position, why: &BoxError) -> BadRecord {
    let position = Position { number: message.offset.cast_unsigned(), ..origin.clone() };
    BadRecord { position, reason: why.to_string(), raw: message.value().unwrap_or_default().into() }
}
