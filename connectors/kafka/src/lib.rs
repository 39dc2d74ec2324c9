//! Kafka topics as sources and sinks, built on librdkafka.
//!
//! Start with [`kafka_source`] or [`kafka_sink`]. The manual's `docs/kafka.md` describes both.

// A source:
// - `source` is the builder that users call, and `logs` has its methods for logs.
// - `plan` finds the partitions and where to start in each. After a restore, `resume` checks the saved
//   offsets against the brokers, and `topic_id` tells whether a topic has been replaced.
// - `fetch` reads the partitions on a thread of its own. It sorts the messages of one `queue` into the
//   batches of each `partition`, within a `budget`. It watches for changed `topics`, for `stalls`, and
//   for the `silence` that makes a partition idle.
// - `reader` hands the fetched batches to the workers, where `decoder` makes records of them.
// - `commits` tells the consumer group how far the job has got.
//
// A sink:
// - `sink` is the builder that users call, and encodes each row as a message.
// - `writer` gives the messages to its `producer` as they come, unless the sink is exactly-once.
// - `limits` refuses the rows that the topic would reject.
// - `transactions` holds an exactly-once sink's messages back until a checkpoint has stored them.
// - `publisher` then sends them in a transaction.
// - `markers` is the topic that records which transactions were committed, and `scan` reads it.
// - `recovery` tells from the markers whether a restored checkpoint's messages were published.
//
// Both hold messages in a `batch`, and make each `client` from the user's `properties`, once `security`
// has checked those. A client's `service` thread collects its `events`, and renews its `oauth` token.
//
// `schemas` has the formats Avro, Protobuf and JSON for both, and gets their schemas from a `registry`.
// `debezium` reads and writes tables as change events.

#[cfg(not(unix))]
compile_error!("streamdsl's `kafka` feature needs Linux or macOS; on Windows, build under WSL");

mod batch;
mod budget;
mod client;
mod commits;
#[cfg(feature = "json")]
mod debezium;
mod decoder;
mod events;
mod fetch;
mod limits;
mod logs;
mod markers;
mod moves;
mod oauth;
#[cfg(feature = "tls")]
mod openssl_exit;
mod partition;
mod plan;
mod producer;
mod properties;
mod publisher;
mod queue;
mod reader;
mod recovery;
#[cfg_attr(
    not(all(feature = "avro", feature = "json", feature = "protobuf")),
    allow(unused, reason = "each format uses a part of it")
)]
mod registry;
mod resume;
mod scan;
#[cfg_attr(
    not(all(feature = "avro", feature = "json", feature = "protobuf")),
    allow(unused, reason = "each format uses a part of it")
)]
mod schemas;
mod security;
mod service;
mod silence;
mod sink;
mod source;
mod stalls;
mod topic_id;
mod topics;
mod transactions;
mod writer;

pub use batch::Message;
#[cfg(feature = "json")]
pub use debezium::{DebeziumSink, DebeziumSource};
pub use oauth::OAuthToken;
pub use registry::Registry;
pub use schemas::{Schema, Subjects};
pub use sink::{KafkaSink, KafkaTopic, kafka_sink};
pub use source::{KafkaSource, KafkaTopics, Start, kafka_source};
