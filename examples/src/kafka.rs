//! The flags with which an example reads or writes Kafka.

use std::path::PathBuf;

use streamdsl::io::kafka::{KafkaTopic, KafkaTopics};
use streamdsl::prelude::*;

/// They are combined with an example's `--input` and `--output`.
#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Kafka")]
#[command(group = clap::ArgGroup::new("topics").multiple(true).requires("kafka"))]
pub struct KafkaArgs {
    /// The brokers, as HOST:PORT,HOST:PORT
    #[arg(long, value_name = "BROKERS", requires = "topics")]
    kafka: Option<String>,
    /// Read one line of CSV from each message of this topic, from the earliest on
    #[arg(long, value_name = "NAME", group = "topics", conflicts_with = "input")]
    topic: Vec<String>,
    /// End at the topic's present end
    #[arg(long, requires = "topic")]
    until_end: bool,
    /// Stop waiting for a partition that has been silent for this long
    #[arg(long, value_name = "TIME", requires = "topic")]
    idle_after: Option<Span>,
    /// The consumer group that offsets are committed to
    #[arg(long, value_name = "ID", default_value = "hot_items")]
    group: String,
    /// Write each row as a message of this topic; exactly once with --checkpoint-dir
    #[arg(long, value_name = "NAME", group = "topics", conflicts_with = "output")]
    output_topic: Option<String>,
    /// A file of librdkafka properties, as name=value lines
    #[arg(long, value_name = "FILE", requires = "kafka")]
    kafka_properties: Option<PathBuf>,
    /// The schema registry, with any USER:PASSWORD@ before its host; the messages read are then Avro
    #[cfg(feature = "avro")]
    #[arg(long, value_name = "URL", requires = "topic")]
    pub registry: Option<String>,
}

impl KafkaArgs {
    /// The topics to read, if there are any.
    pub fn input(&self) -> Option<KafkaTopics> {
        let brokers = self.kafka.as_ref().filter(|_| !self.topic.is_empty())?;
        let topics = kafka_source(brokers, &self.topic).group(&self.group);
        let topics = if self.until_end { topics.until_end() } else { topics };
        let topics = self.idle_after.into_iter().fold(topics, KafkaTopics::idle_after);
        Some(
            self.kafka_properties
                .iter()
                .fold(topics, KafkaTopics::properties_file),
        )
    }

    /// The topic to write, if there is one.
    pub fn output(&self, run: &RunArgs) -> Option<KafkaTopic> {
        let name = self.output_topic.as_ref()?;
        let mut topic = kafka_sink(self.kafka.as_ref()?, name);
        if run.checkpoint_dir().is_some() {
            topic = topic.exactly_once(format!("{}-{name}", self.group));
        }
        Some(self.kafka_properties.iter().fold(topic, KafkaTopic::properties_file))
    }
}
