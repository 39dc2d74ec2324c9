//! Kafka topics as sources and sinks, built on librdkafka.
//!
//! Start with [`kafka_source`] or [`kafka_sink`]. The manual's `docs/kafka.md` describes both.

// A source:
// - `source` is the builder that users call.
// - `plan` finds the partitions and where to start in each. After a restore, `resume` checks the saved
//   offsets against the brokers, and `topic_id` tells whether a topic has been replaced.
// - `fetch` reads the partitions on a thread of its own.
// - `reader` hands the fetched batches to the workers, where `decoder` makes records of them.
// - `commits` tells the consumer group how far the job has got.
//
// A sink:
// - `sink` is the builder that users call, and encodes each row as a message.
// - `writer` produces the messages as they come, unless the sink is exactly-once.
// - `transactions` holds an exactly-once sink's messages back until a checkpoint has stored them.
// - `markers` is the topic that records which transactions were committed, and `scan` reads it.
// - `recovery` tells from the markers whether a restored checkpoint's messages were published.
//
// Both use `client` and `security` to make their clients, and `batch` to hold messages.

#[cfg(not(unix))]
compile_error!("streamdsl's `kafka` feature needs Linux or macOS; on Windows, build under WSL");

mod batch;
mod client;
mod commits;
mod decoder;
mod fetch;
mod markers;
mod plan;
mod reader;
mod recovery;
mod resume;
mod scan;
mod security;
mod sink;
mod source;
mod topic_id;
mod transactions;
mod writer;

pub use batch::Message;
pub use sink::{KafkaSink, KafkaTopic, kafka_sink};
pub use source::{KafkaSource, KafkaTopics, Start, kafka_source};
