//! A sink's producer: it queues messages, and waits for their delivery.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::{OpenContext, Result};

use crate::KafkaTopic;
use crate::batch::{MessageBatch, MessageEntry};
use crate::client::{
    ClientRole, ClientSettings, TIMEOUTS_UNKNOWN, failure, is_unknown_topic, keep_asking,
};
use crate::limits::TopicLimits;
use crate::service::KafkaProducer;

/// How long to poll the producer at a time, while waiting for deliveries.
const POLL: Duration = Duration::from_millis(1);

/// A producer that has found its topic.
pub(crate) struct TopicProducer {
    client: Mutex<Arc<KafkaProducer>>,
    pub(crate) settings: ClientSettings,
    pub(crate) topic: String,
    /// The transactional id of an exactly-once sink.
    id: Option<String>,
    pub(crate) limits: TopicLimits,
}

fn new_client(
    settings: &ClientSettings,
    id: Option<&str>,
    batch_bytes: Option<usize>,
) -> Result<Arc<KafkaProducer>> {
    let mut defaults = vec![
        ("partitioner", "murmur2_random"),
        ("enable.idempotence", "true"),
        ("queue.buffering.max.kbytes", "32768"),
    ];
    // A message's timeout may not exceed its transaction's, which is 60 s by default. So only a
    // producer without transactions gets a longer one.
    defaults.extend(id.is_none().then_some(("message.timeout.ms", "120000")));
    let batch_bytes = batch_bytes.map(|bytes| bytes.to_string());
    let fixed = [("transactional.id", id), ("batch.size", batch_bytes.as_deref())];
    let fixed = Vec::from_iter(fixed.into_iter().filter_map(|(name, value)| Some((name, value?))));
    settings.client(ClientRole { defaults: &defaults, fixed: &fixed })
}

impl TopicProducer {
    /// Connects, checks that the topic exists, and learns what it takes.
    pub(crate) fn open(sink: &KafkaTopic, id: Option<&str>) -> Result<Self> {
        let KafkaTopic { settings, topic, .. } = sink;
        let mut client = new_client(settings, id, None)?;
        settings.require_topic(client.client(), topic)?;
        let limits = TopicLimits::of(sink)?;
        // A client's properties cannot be changed.
        if limits.batch_bytes.is_some() {
            client = new_client(settings, id, limits.batch_bytes)?;
        }
        let (settings, topic, id) = (settings.clone(), topic.clone(), id.map(String::from));
        Ok(Self { client: client.into(), settings, topic, id, limits })
    }

    fn slot(&self) -> MutexGuard<'_, Arc<KafkaProducer>> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn client(&self) -> Arc<KafkaProducer> {
        self.slot().clone()
    }

    /// Goes on with a new client, which has no transactional state.
    pub(crate) fn replace_client(&self) -> Result<()> {
        *self.slot() = new_client(&self.settings, self.id.as_deref(), self.limits.batch_bytes)?;
        Ok(())
    }

    /// Waits until the brokers know the topic again. One that has just started may not.
    pub(crate) fn await_topic(&self) -> Result<()> {
        let (Self { settings, topic, .. }, client) = (self, self.client());
        let find = |_| {
            settings.require_topic(client.client(), topic).inspect_err(|why| {
                if client.context().may_warn("topic") {
                    tracing::warn!("cannot write, and will keep trying: {why}");
                }
            })
        };
        keep_asking(TIMEOUTS_UNKNOWN * settings.timeout()?, find).map(drop)
    }

    /// Has the first message that cannot be delivered fail the job, even if no further row comes.
    pub(crate) fn report_losses_to(&self, context: &OpenContext) {
        let (topic, deliveries, wake) =
            (self.topic.clone(), context.deliveries.clone(), context.wake.clone());
        self.client().context().latest().on_undelivered = Some(Box::new(move |why, detail| {
            deliveries.fail(cannot_write(&topic, why, detail));
            wake();
        }));
    }

    /// Queues the messages of a sink that has no transactions. It waits for a topic that is unknown.
    pub(crate) fn send_at_least_once(&self, batch: &MessageBatch) -> Result<()> {
        let mut unsent = &batch.entries[..];
        while let Err(why) = self.send_all(batch, &mut unsent) {
            if !why.rdkafka_error_code().is_some_and(is_unknown_topic) {
                return Err(self.failed(&why));
            }
            // Messages that were already queued have been dropped, and those fail the job.
            self.deliver_all()?;
            self.await_topic()?;
        }
        Ok(())
    }

    /// Queues some of a batch's messages, without waiting for their delivery. Takes each off `unsent`.
    pub(crate) fn send_all(
        &self,
        batch: &MessageBatch,
        unsent: &mut &[MessageEntry],
    ) -> KafkaResult<()> {
        let client = self.client();
        while let [MessageEntry(key, payload, headers, time), rest @ ..] = *unsent {
            let add = |all: OwnedHeaders, (name, value)| {
                all.insert(Header { key: &String::from_utf8_lossy(name), value })
            };
            let record = BaseRecord {
                key: batch.get(key),
                payload: batch.get(payload),
                timestamp: time.map(|time| time.as_millis()),
                headers: (!headers.is_empty())
                    .then(|| batch.headers(headers.clone()).fold(OwnedHeaders::new(), add)),
                ..BaseRecord::to(&self.topic)
            };
            send(&client, record)?;
            *unsent = rest;
        }
        check(&client)
    }

    /// Like `flush`, with the job's kind of error.
    pub(crate) fn deliver_all(&self) -> Result<()> {
        flush(&self.client()).map_err(|why| self.failed(&why))
    }

    pub(crate) fn failed(&self, why: &KafkaError) -> Error {
        let client = self.client();
        let fatal = client.client().fatal_error().map(|(_, why)| why);
        let detail = fatal.or_else(|| client.context().latest().last_error());
        cannot_write(&self.topic, why, detail.as_deref())
    }
}

/// Queues one message. It waits while the producer's queue is full, which holds the job back.
pub(crate) fn send(
    client: &KafkaProducer,
    mut record: BaseRecord<'_, [u8], [u8]>,
) -> KafkaResult<()> {
    loop {
        record = match client.send(record) {
            Ok(()) => return Ok(()),
            Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), record)) => record,
            Err((why, _)) => return Err(why),
        };
        client.poll(POLL);
        check(client)?;
    }
}

/// Waits until all queued messages are delivered. Each is delivered or fails within `message.timeout.ms`,
/// so this cannot hang.
pub(crate) fn flush(client: &KafkaProducer) -> KafkaResult<()> {
    while client.in_flight_count() > 0 {
        client.poll(POLL);
        check(client)?;
    }
    check(client)
}

/// Fails if any message so far could not be delivered.
fn check(client: &KafkaProducer) -> KafkaResult<()> {
    client.context().latest().undelivered.clone().map_or(Ok(()), Err)
}

fn cannot_write(topic: &str, why: &KafkaError, detail: Option<&str>) -> Error {
    let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
    failure(format_args!("cannot write to the topic {topic:?}"), format_args!("{why}{detail}"))
}
