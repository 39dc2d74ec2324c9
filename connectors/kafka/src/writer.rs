//! Produces a sink's messages, either at once or through `transactions`.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::{
    Committer, OpenContext, Prepared, Recovery, RestoreContext, Result, Section, WriteContext,
    Writer,
};

use crate::KafkaTopic;
use crate::batch::{MessageBatch, MessageEntry};
use crate::client::{ClientEvents, ClientRole, failure};
use crate::transactions::{Transaction, Transactions};

/// How long to poll the producer at a time, while waiting for deliveries.
const POLL: Duration = Duration::from_millis(1);

/// A producer that has found its topic.
pub(crate) struct TopicProducer {
    pub(crate) producer: BaseProducer<ClientEvents>,
    pub(crate) topic: String,
}

impl TopicProducer {
    /// Connects, and checks that the topic exists. `id` is the transactional id of an exactly-once sink.
    fn open(sink: &KafkaTopic, id: Option<&str>) -> Result<Self> {
        let id = id.map(|id| ("transactional.id", id));
        // A message's timeout may not exceed its transaction's, which is 60 s by default. So only a
        // producer without transactions gets a longer one.
        let message_timeout = id.is_none().then_some(("message.timeout.ms", "120000"));
        let defaults = [
            ("partitioner", "murmur2_random"),
            ("enable.idempotence", "true"),
            ("queue.buffering.max.kbytes", "32768"),
        ];
        let defaults = &Vec::from_iter(defaults.into_iter().chain(message_timeout));
        let producer: BaseProducer<ClientEvents> =
            sink.settings.client(ClientRole { defaults, fixed: id.as_slice() })?;
        let output = Self { producer, topic: sink.topic.clone() };
        sink.settings
            .require_topic(output.producer.client(), &sink.topic, || {
                output.producer.poll(10 * POLL)
            })?;
        Ok(output)
    }

    /// Queues a batch's messages, without waiting for their delivery.
    pub(crate) fn send_all(&self, batch: &MessageBatch) -> Result<()> {
        for MessageEntry(key, payload, headers, time) in &batch.entries {
            let add = |all: OwnedHeaders, (name, value)| {
                all.insert(Header { key: &String::from_utf8_lossy(name), value })
            };
            self.send(BaseRecord {
                key: batch.get(key),
                payload: batch.get(payload),
                timestamp: time.map(|time| time.as_millis()),
                headers: (!headers.is_empty())
                    .then(|| batch.headers(headers.clone()).fold(OwnedHeaders::new(), add)),
                ..BaseRecord::to(&self.topic)
            })?;
        }
        self.producer.poll(Duration::ZERO);
        self.check()
    }

    /// Queues one message. It waits while the producer's queue is full, which holds the job back.
    pub(crate) fn send(&self, mut record: BaseRecord<'_, [u8], [u8]>) -> Result<()> {
        loop {
            record = match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), record)) => record,
                Err((why, _)) => return Err(self.failed(why)),
            };
            self.producer.poll(POLL);
            self.check()?;
        }
    }

    /// Waits until all queued messages are delivered. Each is delivered or fails within
    /// `message.timeout.ms`, so this cannot hang.
    pub(crate) fn flush(&self) -> Result<()> {
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(POLL);
            self.check()?;
        }
        self.check()
    }

    /// Fails if any message so far could not be delivered.
    fn check(&self) -> Result<()> {
        let undelivered = self.producer.context().latest().undelivered.clone();
        undelivered.map_or(Ok(()), |why| Err(self.failed(why)))
    }

    pub(crate) fn failed(&self, why: KafkaError) -> Error {
        let fatal = self.producer.client().fatal_error().map(|(_, why)| why);
        let connection_error = self.producer.context().latest().connection_error.clone();
        let detail = fatal
            .or(connection_error)
            .map(|detail| format!(" ({detail})"))
            .unwrap_or_default();
        failure(
            format_args!("cannot write to the topic {:?}", self.topic),
            format_args!("{why}{detail}"),
        )
    }
}

/// The engine's side of a Kafka sink.
pub struct KafkaWriter {
    sink: KafkaTopic,
    /// Set once the sink is open.
    output: Option<Arc<TopicProducer>>,
    /// Present if the sink is exactly-once.
    transactions: Option<Transactions>,
}

impl KafkaWriter {
    pub(crate) fn new(sink: KafkaTopic) -> Self {
        Self { transactions: Transactions::of(&sink), sink, output: None }
    }
}

fn opened(output: &Option<Arc<TopicProducer>>) -> &TopicProducer {
    output.as_ref().expect("a sink is opened first")
}

impl Writer<MessageBatch> for KafkaWriter {
    type Pending = Transaction;

    fn describe(&self) -> String {
        format!("kafka {:?} {:?}", self.sink.settings.brokers, self.sink.topic)
    }

    fn recovery(&self) -> Recovery {
        if self.transactions.is_some() {
            Recovery::Commits("Kafka messages")
        } else {
            Recovery::Repeats
        }
    }

    fn restore(&mut self, section: &Section, _context: &RestoreContext<'_>) -> Result<()> {
        self.transactions
            .iter_mut()
            .try_for_each(|transactions| transactions.restore(section))
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        if self.transactions.is_some() && !context.has_checkpoints {
            return Err(Error::invalid(
                "an exactly-once Kafka sink needs checkpoints: give the job a checkpoint directory",
            ));
        }
        let id = self
            .transactions
            .as_mut()
            .map(|own| own.set_process(context.share.process));
        let output = self.output.insert(Arc::new(TopicProducer::open(&self.sink, id)?));
        let shared = Arc::downgrade(output);
        context
            .deliveries
            .add_sink(move || shared.upgrade().map_or(Ok(()), |output| output.flush()));
        self.transactions
            .iter_mut()
            .try_for_each(|transactions| transactions.recover(output, &self.sink.settings))
    }

    fn write(&mut self, batch: &mut MessageBatch, _context: WriteContext<'_>) -> Result<()> {
        match &mut self.transactions {
            Some(transactions) => transactions.stage(batch),
            None => opened(&self.output).send_all(batch)?,
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.transactions.as_ref().is_some_and(Transactions::is_full)
    }

    fn prepare(&mut self) -> Result<Prepared<Transaction>> {
        match &mut self.transactions {
            Some(transactions) => transactions.prepare(),
            None => opened(&self.output).flush().map(|()| Prepared::NOTHING),
        }
    }

    fn committer<'w>(&self) -> Option<Box<dyn Committer<Transaction> + 'w>> {
        let (transactions, output) = self.transactions.as_ref().zip(self.output.as_ref())?;
        Some(Box::new(transactions.publisher(output)))
    }

    fn close(&mut self) -> Result<()> {
        opened(&self.output).flush()
    }
}
