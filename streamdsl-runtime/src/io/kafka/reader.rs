//! Hands a source's batches to the workers, and keeps its offsets.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};

use super::batch::{Batch, Formats};
use super::client::Context;
use super::fetch::{Event, Fetcher};
use super::plan::{Place, Plan, list};
use super::{KafkaTopics, Message};
use crate::bad_record::BadRecord;
use crate::checkpoint::{Encoder, Section};
use crate::error::{BoxError, Error, ErrorKind, Position, Unit};
use crate::flow::Flow;
use crate::io::feed::{Fed, Feed};
use crate::report::Report;
use crate::stage::{Division, Opening, Poll, Reader, Share};
use crate::time::{Partitions, Span};

/// How often a job without checkpoints commits, while it has messages.
const COMMIT_EVERY: Duration = Duration::from_secs(1);

/// How long a job that ends waits for its last commit.
const LAST_COMMIT: Duration = Duration::from_secs(2);

pub struct KafkaReader<F> {
    decoder: Arc<F>,
    topics: Topics,
}

/// The part of a reader that is compiled once.
struct Topics {
    source: Arc<KafkaTopics>,
    /// From a restore, until the source is opened.
    plan: Option<Plan>,
    feed: Option<Feed<Event>>,
    partitions: Arc<Partitions>,
    /// The source's thread runs for as long as this is there.
    alive: Arc<()>,
    /// After the last batch that was given to a worker.
    places: Vec<Place>,
    /// For each partition, the offset that it must reach for the source to have caught up.
    backlog: Vec<i64>,
    /// Those of the checkpoints that are not on disk yet.
    saved: VecDeque<Vec<Place>>,
    /// If there is a group.
    committer: Option<Arc<BaseConsumer<Context>>>,
    /// In a job without checkpoints, when it last committed.
    committed: Option<Instant>,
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
    place: Option<(Place, Position)>,
    lane: usize,
    batch: Batch,
    offsets: Vec<i64>,
    bad: Vec<(u32, BadRecord)>,
    /// The worker's bad and null records so far.
    report: Report,
}

impl<F> KafkaReader<F> {
    pub(super) fn new(source: KafkaTopics, decoder: Arc<F>) -> Self {
        let (partitions, alive, places, saved) = Default::default();
        let topics = Topics {
            source: source.into(),
            plan: None,
            feed: None,
            partitions,
            alive,
            places,
            backlog: Vec::new(),
            saved,
            committer: None,
            committed: None,
        };
        Self { decoder, topics }
    }
}

impl Topics {
    fn open(&mut self, opening: &mut Opening) -> Flow {
        let Plan { consumer, places, ends, commits } =
            self.plan.take().map_or_else(|| Plan::new(&self.source, &[]), Ok)?;
        let (Share { process, processes }, all) = (opening.share, places);
        let own = all
            .iter()
            .zip(ends)
            .filter(|(place, _)| self.source.is_in(opening.share, place));
        for (place, end) in Vec::from_iter(own) {
            self.add(place.clone());
            self.backlog.push(end);
        }
        let others = (0..processes).filter(|&other| other != process);
        self.partitions.lock().elsewhere =
            others.map(|other| (other, Default::default())).collect();
        let consumer = Arc::new(consumer);
        self.committer = commits.then(|| consumer.clone());
        self.committed = (!opening.has_checkpoints).then(Instant::now);
        let mut fetcher = Fetcher::new(
            consumer,
            &self.source,
            all,
            (self.partitions.clone(), Arc::downgrade(&self.alive)),
            opening,
        )?;
        self.feed = Some(Feed::spawn(4, opening, move || fetcher.next())?);
        Ok(())
    }

    fn add(&mut self, place: Place) {
        let mut lanes = self.partitions.lock();
        let lane = lanes.add(place.name(), place.next);
        (lane.end, lane.status.is_idle) =
            (place.end, place.end.is_some_and(|end| place.next >= end));
        self.places.push(place);
    }

    /// The source ends only once it has in every process.
    fn poll(&mut self, chunk: &mut Common) -> Result<Poll, Error> {
        let polled = self.take(chunk)?;
        let mut lanes = self.partitions.lock();
        let mut backlog = self.places.iter().zip(&self.backlog);
        lanes.has_caught_up = backlog.all(|(place, &end)| place.next >= end);
        lanes.has_ended = matches!(polled, Poll::Done);
        let waits = lanes.has_ended && lanes.elsewhere.values().any(|other| !other.has_ended);
        Ok(if waits { Poll::Pending } else { polled })
    }

    fn take(&mut self, chunk: &mut Common) -> Result<Poll, Error> {
        if self.committed.is_some_and(|last| last.elapsed() >= COMMIT_EVERY) {
            self.committed = Some(Instant::now());
            self.commit(&self.places);
        }
        loop {
            let event = match self.feed.as_ref().expect("a source is opened first").poll()? {
                Fed::Item(event) => event,
                Fed::Pending => return Ok(Poll::Pending),
                Fed::Done => return Ok(Poll::Done),
            };
            match event {
                Event::Added(place) => self.add(place),
                Event::Idle(lane) => self.partitions.lock().all[lane].status.is_idle = true,
                Event::Quiet(span) => self.partitions.lock().quiet = span,
                // Its last offset may be a transaction's marker, which is never given.
                Event::Drained(lane) => {
                    self.backlog.get_mut(lane).into_iter().for_each(|end| *end = 0)
                }
                Event::Tick => {}
                Event::Messages { lane, batch, offsets, next } => {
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
                    chunk.place = Some((self.places[lane].clone(), origin.clone()));
                    (chunk.lane, chunk.batch, chunk.offsets) = (lane, batch, offsets);
                    return Ok(Poll::Ready(origin));
                }
            }
        }
    }

    /// The group's offsets are only for others to see, so a failure does not stop the job.
    fn commit(&self, places: &[Place]) {
        if let Some(consumer) = &self.committer {
            commit(consumer, places, CommitMode::Async);
        }
    }
}

fn commit(consumer: &BaseConsumer<Context>, places: &[Place], mode: CommitMode) {
    if !places.is_empty()
        && let Err(why) = consumer.commit(&list(places, |place| Offset::Offset(place.next)), mode)
    {
        tracing::warn!("cannot commit the offsets to the consumer group: {why}");
    }
}

/// Closing a consumer waits for its coordinator, which may be gone.
impl Drop for Topics {
    fn drop(&mut self) {
        if let Some(consumer) = self.committer.take() {
            let _ = std::thread::Builder::new().spawn(|| drop(consumer));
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

    fn has_caught_up(&self) -> bool {
        let lanes = self.topics.partitions.lock();
        lanes.has_caught_up && lanes.elsewhere.values().all(|other| other.has_caught_up)
    }

    fn division(&self) -> Division {
        Division::Partitions
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        Ok("Kafka offsets")
    }

    fn save(&mut self, out: &mut Encoder) -> Flow {
        self.topics.saved.push_back(self.topics.places.clone());
        out.value(&self.topics.places)
    }

    fn restore(&mut self, sections: &[Section]) -> Flow {
        let places: Vec<Vec<Place>> =
            sections.iter().map(Section::only).collect::<Result<_, _>>()?;
        self.topics.plan = Some(Plan::new(&self.topics.source, &places.concat())?);
        Ok(())
    }

    fn commit(&mut self) {
        if let Some(places) = self.topics.saved.pop_front() {
            self.topics.commit(&places);
        }
    }

    fn open(&mut self, opening: &mut Opening) -> Flow {
        self.topics.open(opening)
    }

    fn poll(&mut self, chunk: &mut Chunk<F>) -> Result<Poll, Error> {
        chunk.decoder.get_or_insert_with(|| self.decoder.clone());
        self.topics.poll(&mut chunk.common)
    }

    #[inline(always)]
    fn decode(chunk: &mut Chunk<F>, mut emit: impl FnMut(u32, T) -> Flow) -> Flow {
        let Common { formats, place, batch, offsets, bad, report, .. } = &mut chunk.common;
        let polled = chunk.decoder.as_ref().zip(formats.as_ref()).zip(place.as_ref());
        let ((decoder, (source, formats)), (Place { topic, partition, .. }, origin)) =
            polled.expect("a chunk is polled before it is decoded");
        bad.clear();
        for (entry, &offset) in batch.entries.iter().zip(&*offsets) {
            let message = Message { batch, entry, topic, partition: *partition, offset, formats };
            if message.value().is_none() && !source.keeps_nulls {
                report.null_values += 1;
                continue;
            }
            let row = u32::try_from(offset - offsets[0]).unwrap_or(u32::MAX);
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

    /// All that was read has reached the sinks by now.
    fn close(&mut self) {
        let Some(consumer) = self.topics.committer.clone() else { return };
        let (places, (done, wait)) = (self.topics.places.clone(), std::sync::mpsc::channel());
        let _ = std::thread::Builder::new().spawn(move || {
            commit(&consumer, &places, CommitMode::Sync);
            done.send(())
        });
        if wait.recv_timeout(LAST_COMMIT).is_err() {
            tracing::warn!("the consumer group has not confirmed the last offsets");
        }
    }
}

#[cold]
fn reject(message: Message<'_>, origin: &Position, why: &BoxError) -> BadRecord {
    let position = Position { number: message.offset.cast_unsigned(), ..origin.clone() };
    BadRecord { position, reason: why.to_string(), raw: message.value().unwrap_or_default().into() }
}
