//! A broker, and clients that know nothing of streamdsl.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::config::FromClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use streamdsl::io::kafka::{KafkaTopic, KafkaTopics};
use streamdsl::monitor::Holdup;
use streamdsl::prelude::*;
use streamdsl::{Error, Job, JobHandle, Report};
use streamdsl_test_broker::Broker;
pub use streamdsl_test_broker::rdkafka;

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Cluster {
    pub address: String,
    /// The file of properties that each client needs to connect.
    properties: Option<String>,
    own: Option<Broker>,
}

#[derive(Clone)]
pub struct Topic<'c> {
    pub cluster: &'c Cluster,
    pub name: String,
}

/// A name that no other test, or run of this one, has.
pub fn unique() -> String {
    format!("streamdsl-test-{:016x}", fastrand::u64(..))
}

/// A checkpoint directory with one of the files that version 0.1.0 wrote. They are never written again.
pub fn released_checkpoint(name: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let fixture = format!("{}/tests/kafka/fixtures/{name}.checkpoint", env!("CARGO_MANIFEST_DIR"));
    std::fs::copy(fixture, directory.path().join("checkpoint-0000000001")).unwrap();
    directory
}

/// Runs a job that has no end until its sinks have had so many rows in this run, or it has failed.
pub fn run_for(job: Job<'static>, rows: u64) -> Result<Report, Error> {
    let job = job.pin(false).spawn()?;
    eventually("the rows are out", || job.is_finished() || job.status().report.records_out >= rows);
    job.stop();
    job.wait()
}

/// Why the job's first source gives nothing, if its status knows.
pub fn obstacle(job: &JobHandle<'_>) -> Option<String> {
    let holdups = job.status().operators.remove(0).holdups;
    holdups.into_iter().find_map(|holdup| match holdup {
        Holdup::Obstacle(why) => Some(why),
        _ => None,
    })
}

#[track_caller]
pub fn assert_says(outcome: Result<Report, Error>, parts: &[&str]) -> String {
    let error = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    error
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "never: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Cluster {
    pub fn any() -> Self {
        let Ok(address) = std::env::var("STREAMDSL_TEST_KAFKA") else { return Self::own() };
        Self {
            address,
            properties: std::env::var("STREAMDSL_TEST_KAFKA_PROPERTIES").ok(),
            own: None,
        }
    }

    pub fn own() -> Self {
        Self::of_brokers(1)
    }

    pub fn of_brokers(count: usize) -> Self {
        let broker = Broker::start_cluster(count);
        Self { address: broker.address.clone(), properties: None, own: Some(broker) }
    }

    pub fn source(&self, topics: impl IntoIterator<Item = impl Into<String>>) -> KafkaTopics {
        kafka_source(&self.address, topics).properties_file(self.properties_file())
    }

    pub fn sink(&self, topic: &str) -> KafkaTopic {
        kafka_sink(&self.address, topic).properties_file(self.properties_file())
    }

    /// The file of the properties that a client needs, which may be empty.
    pub fn properties_file(&self) -> &str {
        self.properties.as_deref().unwrap_or("/dev/null")
    }

    /// The flags with which an example connects.
    pub fn flags(&self) -> Vec<&str> {
        let properties = self.properties.iter().flat_map(|file| ["--kafka-properties", file]);
        ["--kafka", &self.address].into_iter().chain(properties).collect()
    }

    pub fn broker(&self) -> &Broker {
        self.own.as_ref().expect("the test has started its own")
    }

    pub fn client<C: FromClientConfig>(&self, properties: &[(&str, &str)]) -> C {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.address)
            .set("enable.metrics.push", "false");
        for line in std::fs::read_to_string(self.properties_file())
            .unwrap()
            .lines()
            .map(str::trim)
        {
            if let Some((name, value)) = line.split_once('=').filter(|_| !line.starts_with('#')) {
                config.set(name.trim(), value.trim());
            }
        }
        config.extend(properties.iter().map(|&(name, value)| (name.into(), value.into())));
        config.create().unwrap()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client(&[])
    }

    pub fn topic(&self, partitions: i32) -> Topic<'_> {
        self.create(&unique(), partitions, "delete")
    }

    pub fn compacted(&self, partitions: i32) -> Topic<'_> {
        self.create(&unique(), partitions, "compact")
    }

    pub fn create(&self, name: &str, partitions: i32, cleanup_policy: &str) -> Topic<'_> {
        let (topic, admin) = (Topic { cluster: self, name: name.into() }, self.admin());
        // A real cluster chooses, since it may demand several replicas.
        let replicas = TopicReplication::Fixed(if self.own.is_some() { 1 } else { -1 });
        let new = NewTopic::new(name, partitions, replicas).set("cleanup.policy", cleanup_policy);
        pollster::block_on(admin.create_topics([&new], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        eventually("the topic exists", || topic.partitions() == partitions);
        topic
    }
}

impl Topic<'_> {
    pub fn source(&self) -> KafkaTopics {
        self.cluster.source([&self.name])
    }

    pub fn sink(&self) -> KafkaTopic {
        self.cluster.sink(&self.name)
    }

    fn partitions(&self) -> i32 {
        let metadata = self
            .cluster
            .admin()
            .inner()
            .fetch_metadata(Some(&self.name), PATIENCE)
            .unwrap();
        metadata.topics()[0].partitions().len() as i32
    }

    pub fn grow_to(&self, partitions: i32) {
        let (admin, new) =
            (self.cluster.admin(), NewPartitions::new(&self.name, partitions as usize));
        let outcome = pollster::block_on(admin.create_partitions([&new], &AdminOptions::new()));
        outcome.unwrap().remove(0).unwrap();
        eventually("the topic has grown", || self.partitions() == partitions);
    }

    /// Deletes it, and makes an empty one of the same name.
    pub fn recreate(&self) {
        let partitions = self.partitions();
        self.cluster.broker().fake.with_state(|state| {
            assert!(state.delete_topic(&self.name) && state.create_topic(&self.name, partitions));
        });
    }

    /// Retention takes all that partition 0 has.
    pub fn expire_all(&self) {
        let broker = self.cluster.broker();
        broker.expire(&self.name, 0, broker.fake.next_offset(&self.name, 0).unwrap());
    }

    /// Writes a message with a key to partition 0. With no value, it is a tombstone.
    pub fn put(&self, key: &str, value: Option<&str>) {
        self.send([BaseRecord { payload: value, ..self.record(0).key(key) }]);
    }

    pub fn record(&self, partition: i32) -> BaseRecord<'_, str, str> {
        BaseRecord::to(&self.name).partition(partition)
    }

    pub fn send<'r>(&self, records: impl IntoIterator<Item = BaseRecord<'r, str, str>>) {
        let producer: BaseProducer = self.cluster.client(&[
            ("linger.ms", "1"),
            ("enable.idempotence", "true"),
            ("queue.buffering.max.messages", "0"),
        ]);
        records
            .into_iter()
            .for_each(|record| producer.send(record).map_err(|(why, _)| why).unwrap());
        while producer.in_flight_count() > 0 {
            producer.poll(Duration::from_millis(1));
        }
    }

    pub fn write(&self, partition: i32, values: impl IntoIterator<Item = impl ToString>) {
        let values = Vec::from_iter(values.into_iter().map(|value| value.to_string()));
        self.send(values.iter().map(|value| self.record(partition).payload(&**value)));
    }

    /// Writes the values to partition 0 in a transaction, and leaves that open.
    pub fn begin(&self, values: &[&str]) -> BaseProducer {
        let producer: BaseProducer = self.cluster.client(&[("transactional.id", &unique())]);
        producer
            .init_transactions(PATIENCE)
            .and_then(|()| producer.begin_transaction())
            .unwrap();
        values
            .iter()
            .for_each(|&value| producer.send(self.record(0).payload(value)).unwrap());
        producer.flush(PATIENCE).unwrap();
        producer
    }

    /// What a `read_committed` consumer sees now, a partition at a time.
    pub fn messages(&self) -> Vec<OwnedMessage> {
        let properties = [
            ("group.id", "reader"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("isolation.level", "read_committed"),
            ("fetch.wait.max.ms", "10"),
        ];
        let (consumer, mut list): (BaseConsumer, _) =
            (self.cluster.client(&properties), TopicPartitionList::new());
        let mut open = std::collections::BTreeSet::from_iter(0..self.partitions());
        open.iter().for_each(|&partition| {
            list.add_partition_offset(&self.name, partition, Offset::Beginning)
                .unwrap()
        });
        consumer.assign(&list).unwrap();
        let mut messages = Vec::new();
        while !open.is_empty() {
            match consumer.poll(PATIENCE).expect("the broker answers") {
                Err(KafkaError::PartitionEOF(partition)) => drop(open.remove(&partition)),
                message => messages.push(message.unwrap().detach()),
            }
        }
        messages.sort_by_key(|message| (message.partition(), message.offset()));
        messages
    }

    pub fn values(&self) -> Vec<String> {
        self.messages()
            .iter()
            .map(|message| message.payload_view::<str>().unwrap().unwrap().into())
            .collect()
    }

    pub fn committed(&self, group: &str, partition: i32) -> Option<i64> {
        let (consumer, mut list): (BaseConsumer, _) =
            (self.cluster.client(&[("group.id", group)]), TopicPartitionList::new());
        list.add_partition(&self.name, partition);
        let offset = consumer.committed_offsets(list, PATIENCE).unwrap().elements()[0].offset();
        offset.to_raw().filter(|&offset| offset >= 0)
    }
}
