//! Finds a source's partitions, and the offsets at which the source starts and ends in each.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use streamdsl_runtime::connector::{Result, Share, TableUse};
use streamdsl_runtime::{Error, ErrorKind};

use crate::client::{ClientEvents, ClientRole, failure};
use crate::resume::{LivePartition, RestoredOffsets};
use crate::topic_id::{TopicId, topic_id};
use crate::{KafkaTopics, Start};

/// A source's position in one partition. Checkpoints store it, so its field names must not change.
#[derive(Clone, Serialize, Deserialize)]
pub struct PartitionOffset {
    pub(crate) topic: String,
    pub(crate) partition: i32,
    /// The offset of the next message to read.
    pub(crate) next: i64,
    /// The offset before which a bounded read ends.
    pub(crate) end: Option<i64>,
    /// Shows whether the topic has been replaced. Old brokers and version 1 checkpoints have no id.
    #[serde(default)]
    pub(crate) topic_id: Option<TopicId>,
    /// Whether a lookup has been told the keys of the messages before `next`.
    #[serde(default)]
    pub(crate) has_given_keys: bool,
}

impl PartitionOffset {
    pub(crate) fn new(
        topic: &str,
        topic_id: Option<TopicId>,
        partition: i32,
        gives_keys: bool,
    ) -> Self {
        Self {
            topic: topic.into(),
            partition,
            next: 0,
            end: None,
            topic_id,
            has_given_keys: gives_keys,
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.end.is_some_and(|end| self.next >= end)
    }

    pub(crate) fn name(&self) -> Arc<str> {
        format!("topic {}, partition {}", self.topic, self.partition).into()
    }
}

impl KafkaTopics {
    /// Whether the process with this `share` reads the partition. Partitions are dealt in turn, and each
    /// topic starts at the next process, so that small topics do not all go to process 0.
    pub(crate) fn is_in(&self, share: Share, place: &PartitionOffset) -> bool {
        let topic = self
            .topics
            .iter()
            .position(|topic| *topic == place.topic)
            .unwrap_or(0);
        (topic + place.partition as usize) % share.processes == share.process
    }
}

/// Where a source is to start, with a consumer that has reached the brokers but has no partitions yet.
pub(crate) struct ReadPlan {
    pub(crate) consumer: BaseConsumer<ClientEvents>,
    /// The starting position in every partition, including those that other processes read.
    pub(crate) places: Vec<PartitionOffset>,
    /// The present end offset of each partition in `positions`.
    pub(crate) ends: Vec<i64>,
    /// Whether there is a group to commit to.
    pub(crate) commits: bool,
}

impl ReadPlan {
    /// Connects to the brokers. A topic starts at its `restored` offsets if it has any, and otherwise at
    /// the source's `Start`.
    pub(crate) fn new(
        source: &KafkaTopics,
        restored: Option<&RestoredOffsets<'_>>,
    ) -> Result<Self> {
        let KafkaTopics { settings, topics, start, is_bounded, .. } = source;
        if topics.is_empty() {
            return Err(Error::invalid("a Kafka source needs a topic"));
        }
        let group = source.group.clone().or(settings.properties()?.remove("group.id"));
        if *start == Start::Committed && group.is_none() {
            return Err(Error::invalid("`Start::Committed` needs a `group`"));
        }
        let consumer: BaseConsumer<ClientEvents> = settings.client(ClientRole {
            // Each partition has a queue of its own, so a small one keeps memory low.
            defaults: &[
                ("queued.max.messages.kbytes", "2048"),
                ("queued.min.messages", "20000"),
                ("fetch.queue.backoff.ms", "2"),
                ("fetch.wait.max.ms", "100"),
                ("statistics.interval.ms", "1000"),
                ("check.crcs", "true"),
                ("isolation.level", "read_committed"),
            ],
            // librdkafka assigns nothing without a group, even one that is never used.
            fixed: &[
                ("group.id", group.as_deref().unwrap_or("streamdsl")),
                ("enable.auto.commit", "false"),
                ("enable.auto.offset.store", "false"),
                ("enable.partition.eof", "true"),
                ("auto.offset.reset", "error"),
            ],
        })?;

        restored
            .iter()
            .try_for_each(|restored| restored.check_topics(topics))?;
        let found = find_partitions(source, &consumer)?;
        let mut places = Vec::new();
        for topic in found.chunk_by(|a, b| a.place.topic == b.place.topic) {
            let resumed = restored
                .map(|restored| restored.resume(topic, *is_bounded))
                .transpose()?
                .flatten();
            places.extend(resumed.map_or_else(|| first_places(source, &consumer, topic), Ok)?);
        }
        // A tombstone can only delete rows whose keys the lookup knows. If it was not told them, the
        // table is read again from its beginning, which changes none of its rows.
        let may_reread = source.table_use == TableUse::Exclusive && *start == Start::Earliest;
        for (place, found) in places.iter_mut().zip(&found) {
            if may_reread && source.gives_keys() && !place.has_given_keys && !place.has_ended() {
                (place.next, place.has_given_keys) = (found.first, true);
            }
            place.has_given_keys &= source.gives_keys();
            place.end = is_bounded.then(|| place.end.unwrap_or(found.last));
        }
        restored.iter().try_for_each(|restored| restored.check_end(&places))?;
        let ends = found.iter().map(|found| found.last).collect();
        Ok(Self { consumer, places, ends, commits: group.is_some() })
    }
}

/// Asks the brokers for all partitions and their ranges of offsets. The result is grouped by topic.
fn find_partitions(
    source: &KafkaTopics,
    consumer: &BaseConsumer<ClientEvents>,
) -> Result<Vec<LivePartition>> {
    let KafkaTopics { settings, topics, .. } = source;
    let (timeout, mut places) = (settings.timeout()?, Vec::new());
    for (_, topic) in topics
        .iter()
        .enumerate()
        .filter(|(at, topic)| !topics[..*at].contains(topic))
    {
        // With no time to wait, a poll would end at the first event, which may be a log line.
        let poll = || while consumer.poll(Duration::from_millis(20)).is_some() {};
        let count = settings.require_topic(consumer.client(), topic, poll)?;
        let id = topic_id(consumer.client(), topic, timeout).map_err(|why| {
            failure(format_args!("cannot get the id of the topic {topic:?}"), why)
        })?;
        places
            .extend((0..count).map(|at| PartitionOffset::new(topic, id, at, source.gives_keys())));
    }
    let ask = |what| offsets(consumer, &places, what, timeout);
    let ranges = ask(Offset::Beginning)?.into_iter().zip(ask(Offset::End)?);
    let found = |(place, (first, last)): (PartitionOffset, (Option<i64>, Option<i64>))| match first
        .zip(last)
    {
        Some((first, last)) => Ok(LivePartition { place, first, last }),
        None => Err(failure(place.name(), "it has no offsets")),
    };
    places.into_iter().zip(ranges).map(found).collect()
}

/// The positions that the source's `Start` chooses in one topic, for which no checkpoint has offsets.
fn first_places(
    source: &KafkaTopics,
    consumer: &BaseConsumer<ClientEvents>,
    partitions: &[LivePartition],
) -> Result<Vec<PartitionOffset>> {
    let mut places = Vec::from_iter(partitions.iter().map(|found| found.place.clone()));
    let ask = |what| offsets(consumer, &places, what, source.settings.timeout()?);
    let chosen = match source.start {
        Start::Earliest | Start::Latest => vec![None; places.len()],
        Start::At(time) => ask(Offset::Offset(time.as_millis().max(0)))?,
        Start::Committed => ask(Offset::Stored)?,
    };
    for ((place, chosen), &LivePartition { first, last, .. }) in
        places.iter_mut().zip(chosen).zip(partitions)
    {
        place.next = match (source.start, chosen) {
            (Start::Committed, Some(next)) if !(first..=last).contains(&next) => {
                let why = if next < first {
                    "the messages between have expired"
                } else {
                    "the topic has been replaced or has lost messages"
                };
                return Err(Error::new(
                    ErrorKind::Io,
                    format!(
                        "{} is to go on at offset {next}, and runs from {first} to {last}: {why}. To \
                         read what it has, set the group's offset in it to {first}",
                        place.name()
                    ),
                ));
            }
            // A message can have come since the range was asked for.
            (_, Some(next)) => next.min(last),
            (Start::Earliest | Start::Committed, None) => first,
            (Start::Latest | Start::At(_), None) => last,
        };
    }
    Ok(places)
}

/// Makes librdkafka's list of these partitions, each with the offset that `offset` gives it.
pub(crate) fn list<'p>(
    places: impl IntoIterator<Item = &'p PartitionOffset>,
    offset: impl Fn(&PartitionOffset) -> Offset,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for place in places {
        list.add_partition(&place.topic, place.partition)
            .set_offset(offset(place))
            .expect("no offset is negative");
    }
    list
}

/// Asks the brokers for one offset of each partition. `what` chooses it: `Beginning`, `End`, `Stored` for
/// the group's offset, or `Offset(millis)` for the first message at or after that time.
fn offsets(
    consumer: &BaseConsumer<ClientEvents>,
    places: &[PartitionOffset],
    what: Offset,
    timeout: Duration,
) -> Result<Vec<Option<i64>>> {
    let failed = |why| failure("cannot get the partitions' offsets", why);
    let answer = match what {
        Offset::Stored => consumer.committed_offsets(list(places, |_| Offset::Invalid), timeout),
        _ => consumer.offsets_for_times(list(places, |_| what), timeout),
    };
    let answer = answer.map_err(failed)?;
    let offset = |place: &PartitionOffset| {
        let Some(found) = answer.find_partition(&place.topic, place.partition) else {
            return Ok(None);
        };
        found.error().map_err(failed)?;
        Ok(found.offset().to_raw().filter(|&offset| offset >= 0))
    };
    places.iter().map(offset).collect()
}
