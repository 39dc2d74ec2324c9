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

/// How long an open transaction may keep others waiting. It is librdkafka's default timeout for one,
/// and then some for the broker to notice.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

/// With so many, the markers outlive two disks.
const REPLICAS: usize = 3;

pub(crate) struct MarkerTopic<'s> {
    name: &'s str,
    settings: &'s ClientSettings,
    admin: AdminClient<ClientEvents>,
    timeout: Duration,
}

/// What the topic has of one sink's committed markers.
#[derive(Default)]
pub(crate) struct MarkerHistory {
    pub(crate) last: Option<String>,
    /// Whether it has the one that was looked for. Compaction removes all but the last, in time.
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

    /// Refuses a topic that would delete markers, and warns of one that a lost disk would take.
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
            // That takes a right of its own. A marker that is lost is still noticed.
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

    /// The sink's earlier producer must have been fenced.
    pub(crate) fn history(&self, id: &str, wanted: Option<&str>) -> Result<MarkerHistory> {
        // Another sink's open transaction hides whatever follows its first message. One that began
        // after this sink's last marker is not waited for: its own sink may be the next to be opened.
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
            if started.elapsed() > PATIENCE {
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
