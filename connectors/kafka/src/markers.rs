//! The topic in which exactly-once sinks note their transactions. Each marker is a message in
//! partition 0, whose key is the sink's transactional id.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::Result;

use crate::client::{ClientRole, ClientSettings, failure, keep_asking};
use crate::limits::topic_config;
use crate::scan::Scanner;
use crate::service::KafkaAdmin;

/// How long to wait for a transaction to be settled: librdkafka's default timeout of 60 s for one, and
/// some time for the broker to notice.
pub(crate) const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(90);

/// The replication factor that the marker topic should have. The markers then survive two lost disks.
const REPLICAS: usize = 3;

/// Creates, checks and reads the marker topic. `transactions` writes the markers.
pub(crate) struct MarkerTopic<'s> {
    name: &'s str,
    settings: &'s ClientSettings,
    admin: Arc<KafkaAdmin>,
    timeout: Duration,
}

/// What the marker topic shows of one sink's committed transactions.
#[derive(Default)]
pub(crate) struct MarkerHistory {
    pub(crate) last: Option<String>,
    /// Whether the marker that was looked for is there. Compaction in time removes all but the last.
    pub(crate) has_wanted: bool,
}

impl<'s> MarkerTopic<'s> {
    pub(crate) fn new(name: &'s str, settings: &'s ClientSettings) -> Result<Self> {
        let admin = settings.client(ClientRole { defaults: &[], fixed: &[] })?;
        Ok(Self { name, settings, admin, timeout: settings.timeout()? })
    }

    /// Creates the topic, compacted and with one partition. Gives `false` if it exists after all, as
    /// when another sink has been quicker.
    pub(crate) fn create(&self) -> Result<bool> {
        let name = self.name;
        let create = |wait| {
            let metadata = self.admin.inner().fetch_metadata(Some(name), wait);
            let brokers = metadata.map_err(|why| why.to_string())?.brokers().len();
            let replicas = TopicReplication::Fixed(brokers.min(REPLICAS) as i32);
            let new = NewTopic::new(name, 1, replicas).set("cleanup.policy", "compact");
            let options = AdminOptions::new()
                .request_timeout(Some(wait))
                .operation_timeout(Some(wait));
            let outcome = pollster::block_on(self.admin.create_topics([&new], &options));
            match outcome.map_err(|why| why.to_string())?.pop() {
                Some(Err((_, RDKafkaErrorCode::TopicAlreadyExists))) => Ok(false),
                Some(Err((_, why))) => Err(why.to_string()),
                _ => Ok(true),
            }
        };
        keep_asking(self.timeout, create).map_err(|why| {
            failure(
                format!("cannot create the topic {name:?}, which must exist and be compacted"),
                why,
            )
        })
    }

    /// Refuses a topic whose cleanup policy would delete markers, and warns if it has few replicas.
    pub(crate) fn check(&self) -> Result<()> {
        let name = self.name;
        match topic_config(&self.admin, name, self.timeout).remove("cleanup.policy") {
            Some(policy) if policy.trim() == "compact" => {}
            Some(policy) => {
                return Err(Error::invalid(format!(
                    "the marker topic {name:?} has the cleanup policy {policy:?}, so it would lose \
                     its markers. Set `cleanup.policy=compact` on it"
                )));
            }
            // Reading the configuration needs a permission of its own, so this is no error. Recovery
            // still notices a lost marker.
            None => tracing::warn!(
                "cannot see the configuration of the marker topic {name:?}, which must have \
                 `cleanup.policy=compact`"
            ),
        }
        if let Some(replicas @ 1..REPLICAS) = self.replicas() {
            tracing::warn!(
                "the marker topic {name:?} has a replication factor of {replicas}. If it is lost, \
                 the job cannot tell what it has published; give it {REPLICAS} if you can"
            );
        }
        Ok(())
    }

    fn replicas(&self) -> Option<usize> {
        let metadata = self
            .admin
            .inner()
            .fetch_metadata(Some(self.name), self.timeout)
            .ok()?;
        Some(metadata.topics().first()?.partitions().first()?.replicas().len())
    }

    /// Whether anything but compaction has removed messages.
    pub(crate) fn has_expired_any(&self) -> Result<bool> {
        Ok(Scanner::new(self.settings, self.name, "read_uncommitted")?
            .range(0)?
            .0
            > 0)
    }

    /// The offset and the value of the last marker of the transactional id `id`, committed or not.
    pub(crate) fn last_written(&self, id: &str) -> Result<Option<(i64, String)>> {
        let mut last = None;
        Scanner::new(self.settings, self.name, "read_uncommitted")?.each(0, |message| {
            if message.key() == Some(id.as_bytes()) {
                let marker = String::from_utf8_lossy(message.value().unwrap_or_default());
                last = Some((message.offset(), marker.into()));
            }
        })?;
        Ok(last)
    }

    /// Reads the committed markers of the transactional id `id`. The earlier producer with that id must
    /// have been fenced, so that its last transaction is settled.
    pub(crate) fn history(&self, id: &str, wanted: Option<&str>) -> Result<MarkerHistory> {
        // Another sink's open transaction hides all that follows its first message from a committed read.
        // So find this sink's last marker by an uncommitted read, and wait only until that is visible.
        // Waiting for later transactions could hang, as their sinks may be opened only after this one.
        let started = Instant::now();
        let mut history = MarkerHistory::default();
        let Some((written, _)) = self.last_written(id)? else { return Ok(history) };
        let committed = Scanner::new(self.settings, self.name, "read_committed")?;
        while committed.range(0)?.1 <= written {
            if started.elapsed() > TRANSACTION_TIMEOUT {
                return Err(committed.failed("another producer's transaction stays open"));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        committed.each(0, |message| {
            if message.key() == Some(id.as_bytes()) {
                history.last = message.value().map(|text| String::from_utf8_lossy(text).into());
                history.has_wanted |= wanted.is_some() && history.last.as_deref() == wanted;
            }
        })?;
        Ok(history)
    }
}
