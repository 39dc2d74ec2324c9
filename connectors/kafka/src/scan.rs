//! Reads a partition once, from its beginning to its present end. A sink does so when it recovers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::Result;

use crate::client::{
    ClientRole, ClientSettings, failure, is_lasting, keep_asking, refresh_leaders,
};
use crate::queue::{Fetched, FetchedMessage, MessageQueue, Notice};
use crate::service::KafkaConsumer;

/// A consumer for one-off reads of a topic. It commits no offsets.
pub(crate) struct Scanner<'t> {
    consumer: Arc<KafkaConsumer>,
    topic: &'t str,
    timeout: Duration,
}

impl<'t> Scanner<'t> {
    /// `isolation` is librdkafka's `isolation.level`: `read_committed` or `read_uncommitted`.
    pub(crate) fn new(settings: &ClientSettings, topic: &'t str, isolation: &str) -> Result<Self> {
        let fixed = &[
            ("group.id", "streamdsl"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
            ("isolation.level", isolation),
            // With a rack, the consumer could be sent to a follower replica, which can lag.
            ("client.rack", ""),
        ];
        let consumer =
            settings.client(ClientRole { defaults: &[("fetch.wait.max.ms", "10")], fixed })?;
        Ok(Self { consumer, topic, timeout: settings.timeout()? })
    }

    /// The partition's first offset and its end, as its leader has them.
    pub(crate) fn range(&self, partition: i32) -> Result<(i64, i64)> {
        let ask = |wait| {
            let range = self.consumer.fetch_watermarks(self.topic, partition, wait);
            range.inspect_err(|_| refresh_leaders(self.consumer.client(), self.topic))
        };
        keep_asking(self.timeout, ask).map_err(|why| self.failed(why))
    }

    /// Calls `visit` with each message of the partition, up to the end that it has now.
    pub(crate) fn each(
        &self,
        partition: i32,
        mut visit: impl FnMut(&FetchedMessage<'_>),
    ) -> Result<()> {
        let (mut next, end) = self.range(partition)?;
        let queue = MessageQueue::new(self.consumer.clone());
        queue
            .attach(self.topic, partition)
            .ok_or_else(|| self.failed("it has no queue"))?;
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(self.topic, partition, Offset::Beginning)
            .and_then(|()| self.consumer.assign(&list))
            .map_err(|why| self.failed(why))?;
        let mut deadline = Instant::now() + self.timeout;
        while next < end {
            match queue.next(deadline.saturating_duration_since(Instant::now())) {
                Some(Fetched::Message(message)) => {
                    visit(&message);
                    (next, deadline) = (message.offset() + 1, Instant::now() + self.timeout);
                }
                Some(Fetched::Notice(Notice {
                    code: RDKafkaErrorCode::PartitionEOF,
                    offset,
                    ..
                })) => next = offset,
                Some(Fetched::Notice(Notice { code, .. })) if is_lasting(code) => {
                    return Err(self.failed(code));
                }
                // Other errors are waited out, since a fetch needs neither the group nor every broker.
                _ if Instant::now() < deadline => {}
                _ => {
                    let connection_error =
                        self.consumer.context().latest().connection_error.clone();
                    return Err(self
                        .failed(connection_error.unwrap_or("the broker does not answer".into())));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn failed(&self, why: impl std::fmt::Display) -> Error {
        failure(format_args!("cannot read the topic {:?}", self.topic), why)
    }
}
