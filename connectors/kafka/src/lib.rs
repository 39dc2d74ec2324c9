//! Kafka topics in and out, on librdkafka. The manual's `docs/kafka.md` describes them.
//!
//! For a source, `plan` finds the partitions and where to start in them, `fetch` reads them on a
//! thread of its own, and `reader` hands their batches to any worker to decode. `commits` tells
//! the consumer group how far the job has got. For a sink, `writer`
//! produces as rows come, and `transactions` once a checkpoint has them. After a restore, `recovery`
//! tells from the `markers` whether it did.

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
