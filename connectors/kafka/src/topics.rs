//! Watches a running source's topics, which can grow, vanish, or be replaced.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use streamdsl_runtime::connector::Result;

use crate::KafkaTopics;
use crate::client::{TIMEOUTS_UNKNOWN, failure, is_unknown_topic, keep_asking, partitions};
use crate::plan::PartitionOffset;
use crate::service::KafkaConsumer;
use crate::topic_id::{TopicId, topic_id};

/// How long a running job waits for a topic's metadata.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct TopicWatch {
    consumer: Arc<KafkaConsumer>,
    connect_timeout: Duration,
    topics: BTreeMap<String, KnownTopic>,
    /// The thread that is asking for each topic's id and number of partitions, in the order of `topics`.
    survey: Option<JoinHandle<Vec<(Option<TopicId>, i32)>>>,
    surveyed: Instant,
}

#[derive(Default)]
struct KnownTopic {
    id: Option<TopicId>,
    /// For each of its partitions, the index among this process's, unless another process reads it.
    indexes: Vec<Option<usize>>,
    /// Since when the brokers have said that the topic, or a partition of it, does not exist.
    unknown_since: Option<Instant>,
}

impl TopicWatch {
    pub(crate) fn new(consumer: Arc<KafkaConsumer>, connect_timeout: Duration) -> Self {
        Self {
            consumer,
            connect_timeout,
            topics: BTreeMap::new(),
            survey: None,
            surveyed: Instant::now(),
        }
    }

    /// Adds a topic's next partition.
    pub(crate) fn add(&mut self, position: &PartitionOffset, index: Option<usize>) {
        let topic = self.topics.entry(position.topic.clone()).or_default();
        topic.id = position.topic_id;
        topic.indexes.push(index);
    }

    pub(crate) fn index_of(&self, (topic, partition): (&[u8], i32)) -> Option<usize> {
        let topic = self.topics.get(str::from_utf8(topic).ok()?)?;
        *topic.indexes.get(usize::try_from(partition).ok()?)?
    }

    pub(crate) fn is_unknown(&self, name: &str) -> bool {
        self.topics[name].unknown_since.is_some()
    }

    /// The brokers have said that the topic does not exist. That fails at once if it has no id, since
    /// another of the same name would then pass for it.
    pub(crate) fn mark_unknown(&mut self, name: &str) -> Result<()> {
        let topic = self.topics.get_mut(name).expect("it has been added");
        topic.unknown_since.get_or_insert_with(Instant::now);
        topic
            .id
            .map(drop)
            .ok_or_else(|| cannot_read(name, "the brokers no longer know it"))
    }

    /// Call it before anything fetched from the topic is used. If the topic has been unknown, this fails
    /// unless it is still the same one.
    pub(crate) fn confirm(&mut self, name: &str) -> Result<()> {
        if self.is_unknown(name) {
            let ask = |timeout| topic_id(self.consumer.client(), name, timeout);
            let id =
                keep_asking(self.connect_timeout, ask).map_err(|why| cannot_read(name, why))?;
            self.compare_id(name, id)?;
            self.topics.get_mut(name).expect("it has been added").unknown_since = None;
        }
        Ok(())
    }

    /// Asks whether the unknown topics are back. Fails if one has been gone for too long.
    pub(crate) fn check_unknown(&mut self) -> Result<()> {
        let unknown = self.topics.iter().filter_map(|(name, topic)| {
            Some((name.clone(), topic.indexes.len(), topic.unknown_since?.elapsed()))
        });
        for (name, count, time) in Vec::from_iter(unknown) {
            match partitions(self.consumer.client(), &name, METADATA_TIMEOUT) {
                Ok(found) if found as usize >= count => self.confirm(&name)?,
                Err(error) if !is_unknown_topic(error) => {}
                _ if time < TIMEOUTS_UNKNOWN * self.connect_timeout => {}
                _ => {
                    let why = format!(
                        "for {} s, the brokers have known no topic of that name with {count} or more \
                         partitions",
                        time.as_secs()
                    );
                    return Err(cannot_read(&name, why));
                }
            }
        }
        Ok(())
    }

    /// Fails if a topic has been replaced. librdkafka would keep its offsets, and skip the new topic's
    /// first messages. If the brokers do not answer, the next restore will notice.
    pub(crate) fn check_ids(&self) -> Result<()> {
        for (name, _) in self.topics.iter().filter(|(_, topic)| topic.id.is_some()) {
            let id = topic_id(self.consumer.client(), name, METADATA_TIMEOUT);
            self.compare_id(name, id.unwrap_or_default())?;
        }
        Ok(())
    }

    fn compare_id(&self, name: &str, now: Option<TopicId>) -> Result<()> {
        if now.zip(self.topics[name].id).is_some_and(|(now, was)| now != was) {
            let why = "it has been replaced by another of the same name, whose first messages would \
                be missed";
            return Err(cannot_read(name, why));
        }
        Ok(())
    }

    /// Asks the brokers about the topics so often, and gives the new partitions that an answer shows. Fails
    /// if it shows a replaced topic. What the brokers do not answer, a later survey will find.
    ///
    /// The questions have a thread of their own, since each can wait behind a fetch of quiet partitions.
    pub(crate) fn survey(
        &mut self,
        source: &KafkaTopics,
        every: Duration,
    ) -> Result<Vec<PartitionOffset>> {
        if self.survey.is_none() && self.surveyed.elapsed() >= every {
            let (consumer, names) =
                (self.consumer.clone(), Vec::from_iter(self.topics.keys().cloned()));
            let ask = move |name: String| {
                let id = topic_id(consumer.client(), &name, METADATA_TIMEOUT).unwrap_or_default();
                (id, partitions(consumer.client(), &name, METADATA_TIMEOUT).unwrap_or(0))
            };
            self.survey = std::thread::Builder::new()
                .spawn(|| names.into_iter().map(ask).collect())
                .ok();
        }
        let mut added = Vec::new();
        let Some(survey) = self.survey.take_if(|survey| survey.is_finished()) else {
            return Ok(added);
        };
        self.surveyed = Instant::now();
        for ((name, known), (id, count)) in
            self.topics.iter().zip(survey.join().unwrap_or_default())
        {
            self.compare_id(name, id)?;
            let numbers = (known.indexes.len() as i32..count).filter(|_| !source.is_bounded);
            added.extend(
                numbers.map(|at| PartitionOffset::new(name, known.id, at, source.gives_keys())),
            );
        }
        Ok(added)
    }
}

fn cannot_read(topic: &str, why: impl std::fmt::Display) -> streamdsl_runtime::Error {
    failure(format_args!("cannot read the topic {topic:?}"), why)
}
