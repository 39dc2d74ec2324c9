//! Debezium's events in files. Those in Kafka are tested in `examples/tests/kafka`.

#![cfg(all(feature = "glob", feature = "gzip", feature = "json", feature = "zones"))]

#[cfg(feature = "avro")]
mod avro;
#[expect(dead_code, reason = "only some of it is needed here")]
#[path = "../checkpoints/support.rs"]
mod checkpoints;
mod keys;
mod reading;
mod support;
mod values;
mod writing;
