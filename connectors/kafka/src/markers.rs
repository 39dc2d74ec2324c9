//! The topic in which exactly-once sinks note their transactions. Each marker is a message in
//! partition 0, whose key is the sink's transactional id.

use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::Result;

use crate::client::{ClientEvents, ClientRole, ClientSettings, failure};
use crate::scan::Scanner;

/// How long to wait for a transaction to be settled: librdkafka's default timeout of 60 s for one, and
/// some time for the broker to notice.
pub(crate) const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(90);

/// The replication factor that the marker topic should have. The markers then survive two lost disks.
const REPLICAS: usize = 3;

/// Creates, checks and reads the marker topic. `transactions` writes the markers.
pub(crate) struct MarkerTopic<'s> {
    name: &'s str,
    settings: &'s ClientSettings,
    admin: AdminClient<ClientEvents>,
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

    fn options(&self) -> AdminOptions {
        AdminOptions::new().request_timeout(Some(self.timeout))
    }

    /// Creates the topic, compacted and with one partition. Another sink may have been quicker, which is
    /// fine.
    pub(crate) fn create(&self) -> Result<()> {
        let name = self.name;
        let failed = |why: String| {
            let action =
                format!("cannot create the topic {name:?}, which must exist and be compacted");
            failure(action, why)
        };
        let metadata = self.admin.inner().fetch_metadata(Some(name), self.timeout);
        let brokers = metadata.map_err(|why| failed(why.to_string()))?.brokers().len();
        let replicas = TopicReplication::Fixed(brokers.min(REPLICAS) as i32);
        let new = NewTopic::new(name, 1, replicas).set("cleanup.policy", "compact");
        let options = self.options().operation_timeout(Some(self.timeout));
        let outcome = pollster::block_on(self.admin.create_topics([&new], &options));
        match outcome.map_err(|why| failed(why.to_string()))?.pop() {
            Some(Err((_, why))) if why != RDKafkaErrorCode::TopicAlreadyExists => {
                Err(failed(why.to_string()))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a topic whose cleanup policy would delete markers, and warns if it has few replicas.
    pub(crate) fn check(&self) -> Result<()> {
        let name = self.name;
        match self.cleanup_policy() {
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

    fn cleanup_policy(&self) -> Option<String> {
        let topic = ResourceSpecifier::Topic(self.name);
        let described = pollster::block_on(self.admin.describe_configs([&topic], &self.options()));
        described.ok()?.pop()?.ok()?.get("cleanup.policy")?.value.clone()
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

    /// Reads the committed markers of the transactional id `id`. The earlier producer with that id must
    /// have been fenced, so that its last transaction is settled.
    pub(crate) fn history(&self, id: &str, wanted: Option<&str>) -> Result<MarkerHistory> {
        // Another sink's open transaction hides all that follows its first message from a committed read.
        // So find this sink's last marker by an uncommitted read, and wait only until that is visible.
        // Waiting for later transactions could hang, as their sinks may be opened only after this one.
        let (mut written, started) = (None, Instant::now());
        Scanner::new(self.settings, self.name, "read_uncommitted")?.each(0, |message| {
            if message.key() == Some(id.as_bytes()) {
                written = Some(message.offset());
            }
        })?;
        let mut history = MarkerHistory::default();
        let Some(written) = written else { return Ok(history) };
        let committed = Scanner::new(self.settings, self.name, "read_committed")?;
        while committed.range(0)?.1 <= written {
            if started.elapsed() > TRANSACTION_TIMEOUT {
                return Err(committed.failed("another producer's transaction stays open"));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        committed.each(0, |message| {
            if message.key() == Some(id.as_bytes()) {
                history.last = message.payload().map(|text| String::from_utf8_lossy(text).into());
                history.has_wanted |= wanted.is_some() && history.last.as_deref() == wanted;
            }
        })?;
        Ok(history)
    }
}
