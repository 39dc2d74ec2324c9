//! Finds the rows that a topic would reject. An exactly-once sink must keep those out of its checkpoints,
//! or each restart would try to publish them again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::admin::{AdminOptions, ResourceSpecifier};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use streamdsl_runtime::connector::Result;
use streamdsl_runtime::{Error, ErrorKind};

use crate::KafkaTopic;
use crate::batch::{BufferRange, MessageBatch, MessageEntry};
use crate::client::{ClientRole, keep_asking};
use crate::properties::number;
use crate::service::KafkaAdmin;

/// librdkafka's default for both `message.max.bytes` and `batch.size`.
const DEFAULT_BYTES: usize = 1_000_000;

/// What librdkafka allows for a message's own fields, when it checks `message.max.bytes`.
const MESSAGE_OVERHEAD: usize = 36;

/// The header of a batch, which a broker counts against `max.message.bytes`.
const BATCH_HEADER: usize = 61;

/// What the producer and the topic take. The topic's part is left out if the job may not see it.
pub(crate) struct TopicLimits {
    topic: String,
    /// The producer's `message.max.bytes`.
    client_bytes: usize,
    /// The topic's `max.message.bytes`, unless compression hides what a message will take.
    topic_bytes: Option<usize>,
    is_compacted: bool,
    /// A `batch.size` that fits the topic, if the producer's does not.
    pub(crate) batch_bytes: Option<usize>,
}

impl TopicLimits {
    pub(crate) fn of(KafkaTopic { settings, topic, .. }: &KafkaTopic) -> Result<Self> {
        let admin: Arc<KafkaAdmin> = settings.client(ClientRole { defaults: &[], fixed: &[] })?;
        let (config, own) =
            (topic_config(&admin, topic, settings.timeout()?), settings.properties()?);
        let own_bytes = |name| number(&own, name).unwrap_or(DEFAULT_BYTES);
        let topic_bytes = config.get("max.message.bytes").and_then(|bytes| bytes.parse().ok());
        let compresses = own.get("compression.type").is_some_and(|codec| codec != "none");
        Ok(Self {
            topic: topic.clone(),
            client_bytes: own_bytes("message.max.bytes"),
            topic_bytes: topic_bytes.filter(|_| !compresses),
            is_compacted: config
                .get("cleanup.policy")
                .is_some_and(|policy| policy.contains("compact")),
            batch_bytes: topic_bytes
                .map(|bytes: usize| bytes.saturating_sub(BATCH_HEADER).max(1))
                .filter(|&bytes| {
                    bytes < own_bytes("batch.size").min(own_bytes("message.max.bytes"))
                }),
        })
    }

    /// Fails if any of the messages would be rejected.
    pub(crate) fn check(&self, batch: &MessageBatch) -> Result<()> {
        let refuse = |why| Err(Error::new(ErrorKind::Record, format!("cannot write a row: {why}")));
        self.rejections(batch).next().map_or(Ok(()), refuse)
    }

    /// For each message that would be rejected, the reason and the remedy.
    pub(crate) fn rejections(&self, batch: &MessageBatch) -> impl Iterator<Item = String> {
        batch
            .entries
            .iter()
            .filter_map(|entry| self.rejection(entry, &batch.headers))
    }

    pub(crate) fn drop_rejected(&self, batch: &mut MessageBatch) {
        batch
            .entries
            .retain(|entry| self.rejection(entry, &batch.headers).is_none());
    }

    #[inline]
    fn rejection(
        &self,
        entry: &MessageEntry,
        headers: &[(BufferRange, BufferRange)],
    ) -> Option<String> {
        let (MessageEntry(key, value, own_headers, _), topic) = (entry, &self.topic);
        if self.is_compacted && key.is_none() {
            return Some(format!(
                "it has no key, and the topic {topic:?} is compacted. Give the sink a `key`"
            ));
        }
        let length = |bytes: &BufferRange| bytes.as_ref().map_or(0, |range| range.len());
        let with_length = |bytes: &BufferRange| varint_bytes(length(bytes)) + length(bytes);
        let headers = headers[own_headers.clone()].iter();
        let headers: usize = headers
            .map(|(name, value)| with_length(name) + with_length(value))
            .sum();

        let for_client = MESSAGE_OVERHEAD + length(key) + length(value) + headers;
        if for_client > self.client_bytes {
            return Some(format!(
                "its message takes {for_client} bytes, and the sink's property `message.max.bytes` is \
                 {}. Raise that, and the `max.message.bytes` of the topic {topic:?}",
                self.client_bytes
            ));
        }
        // Alone in its batch, a message has a byte each for its attributes, its time and its offset.
        let record =
            3 + with_length(key) + with_length(value) + varint_bytes(own_headers.len()) + headers;
        let for_topic = BATCH_HEADER + varint_bytes(record) + record;
        self.topic_bytes.filter(|&most| for_topic > most).map(|most| {
            format!(
                "its message takes {for_topic} bytes, and the `max.message.bytes` of the topic \
                 {topic:?} is {most}. Raise that"
            )
        })
    }
}

/// The bytes of a length on the wire, which has a bit for its sign and seven bits in each byte.
fn varint_bytes(length: usize) -> usize {
    (2 * length + 1).ilog2() as usize / 7 + 1
}

/// A topic's configuration. It is empty if the brokers do not give it, since that needs a permission of
/// its own.
pub(crate) fn topic_config(
    admin: &KafkaAdmin,
    topic: &str,
    timeout: Duration,
) -> HashMap<String, String> {
    use RDKafkaErrorCode::{BrokerTransportFailure, OperationTimedOut};
    let describe = |wait| {
        let options = AdminOptions::new().request_timeout(Some(wait));
        match pollster::block_on(
            admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options),
        ) {
            Err(KafkaError::AdminOp(BrokerTransportFailure | OperationTimedOut)) => Err(()),
            outcome => Ok(outcome.ok().and_then(|mut all| all.pop()?.ok())),
        }
    };
    let entries = keep_asking(timeout, describe)
        .ok()
        .flatten()
        .into_iter()
        .flat_map(|it| it.entries);
    entries.filter_map(|entry| Some((entry.name, entry.value?))).collect()
}
