//! Tells the user of partitions that cannot be fetched. librdkafka retries those for ever, and reports
//! only some of the failures, so the rest are read from its statistics.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::Statistics;
use rdkafka::error::RDKafkaErrorCode;
use streamdsl_runtime::connector::Obstacle;

use crate::events::WARN_EVERY;
use crate::partition::FetchedPartition;
use crate::plan::PartitionOffset;

/// A failure is a stall once it has been seen again this much later. An election is over sooner.
const STALL_AFTER: Duration = Duration::from_millis(900);

/// A reported error counts as present for this long. librdkafka tries again after half a second.
const ERROR_LASTS: Duration = Duration::from_millis(1500);

/// Why a partition is not being fetched.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    UnknownTopic,
    NoLeader,
    BrokerDown,
    BrokerSilent,
    /// The broker answers with an error that librdkafka does not pass on.
    Refused,
    /// Nothing comes, though the partition's end has not been reached.
    NoProgress,
    Error(RDKafkaErrorCode),
}

struct Failure {
    cause: Cause,
    first_seen: Instant,
    last_seen: Instant,
}

impl Failure {
    fn is_stall(&self) -> bool {
        self.last_seen - self.first_seen >= STALL_AFTER
    }
}

/// The partitions that are failing, by index.
pub(crate) struct Stalls {
    failures: BTreeMap<usize, Failure>,
    /// The latest reason why a connection has failed.
    pub(crate) connection_error: Option<String>,
    obstacle: Arc<Obstacle>,
    /// When the last warning was given, unless all has been well since.
    warned: Option<Instant>,
}

impl Stalls {
    pub(crate) fn new(obstacle: Arc<Obstacle>) -> Self {
        Self { failures: BTreeMap::new(), connection_error: None, obstacle, warned: None }
    }

    pub(crate) fn is_any_failing(&self) -> bool {
        !self.failures.is_empty()
    }

    pub(crate) fn is_failing(&self, index: usize) -> bool {
        self.failures.contains_key(&index)
    }

    /// The partitions whose failure has lasted.
    pub(crate) fn stalled(&self) -> impl Iterator<Item = usize> {
        self.failures
            .iter()
            .filter(|(_, failure)| failure.is_stall())
            .map(|(&index, _)| index)
    }

    pub(crate) fn note(&mut self, index: usize, cause: Cause) {
        let now = Instant::now();
        let first_seen = self.failures.get(&index).map_or(now, |failure| failure.first_seen);
        self.failures
            .insert(index, Failure { cause, first_seen, last_seen: now });
    }

    pub(crate) fn clear(&mut self, index: usize) {
        self.failures.remove(&index);
    }

    /// Takes what the statistics show of a partition. A recent error says more than they do.
    pub(crate) fn update(&mut self, index: usize, cause: Option<Cause>) {
        match (self.failures.get(&index), cause) {
            (Some(Failure { cause: Cause::Error(_), last_seen, .. }), _)
                if last_seen.elapsed() < ERROR_LASTS => {}
            (_, Some(cause)) => self.note(index, cause),
            (_, None) => self.clear(index),
        }
    }

    /// Puts the stalls into the job's status, and warns of them.
    pub(crate) fn report(&mut self, partitions: &[FetchedPartition]) {
        let text = self.stalled().next().map(|first| {
            let name = partitions[first].position.name();
            let others = match self.stalled().count() - 1 {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            let why = self.explain(self.failures[&first].cause);
            format!("cannot read {name}{others}, and will keep trying: {why}")
        });
        match &text {
            Some(text) if self.warned.is_none_or(|last| last.elapsed() >= WARN_EVERY) => {
                tracing::warn!("{text}");
                self.warned = Some(Instant::now());
            }
            None if self.warned.take().is_some() => {
                tracing::info!("all partitions can be read again");
                self.connection_error = None;
            }
            _ => {}
        }
        *self.obstacle.lock().unwrap_or_else(PoisonError::into_inner) = text;
    }

    fn explain(&self, cause: Cause) -> String {
        match (cause, &self.connection_error) {
            (Cause::BrokerDown | Cause::NoLeader, Some(why)) => {
                format!("cannot reach Kafka: {why}")
            }
            (Cause::BrokerDown, None) => "cannot reach Kafka".into(),
            (Cause::NoLeader, None) => "it has no leader".into(),
            (Cause::UnknownTopic, _) => "the brokers know no topic of that name".into(),
            (Cause::BrokerSilent, _) => "its broker does not answer".into(),
            (Cause::Refused, _) => {
                "its broker answers with an error, which the property `debug=fetch` shows".into()
            }
            (Cause::NoProgress, _) => {
                "its broker sends nothing, and the property `debug=fetch` may show why".into()
            }
            (Cause::Error(code), _) => code.to_string(),
        }
    }
}

/// A partition's last stable offset, or why it is not being fetched. A broker counts as silent after
/// `longest_fetch`.
pub(crate) fn diagnose(
    statistics: &Statistics,
    position: &PartitionOffset,
    longest_fetch: Duration,
) -> Result<Option<i64>, Cause> {
    let topic = statistics.topics.get(&position.topic);
    let partition = topic.and_then(|topic| topic.partitions.get(&position.partition));
    let partition = partition
        .filter(|partition| partition.broker >= 0)
        .ok_or(Cause::NoLeader)?;
    let mut brokers = statistics.brokers.values();
    let broker = brokers
        .find(|broker| broker.nodeid == partition.broker && broker.state == "UP")
        .ok_or(Cause::BrokerDown)?;
    if broker.waitresp_cnt > 0 && broker.rxidle > longest_fetch.as_micros() as i64 {
        return Err(Cause::BrokerSilent);
    }
    // An answer with an error has no true end in it. Before the first answer, the end is below -1.
    if (-1..partition.next_offset).contains(&partition.ls_offset) {
        return Err(Cause::Refused);
    }
    Ok(Some(partition.ls_offset).filter(|&end| end >= 0))
}
