//! The Kafka source and sink, against a broker that each test starts on loopback.
//!
//! With `STREAMDSL_TEST_KAFKA=HOST:PORT` they use that cluster instead, and create topics whose names
//! start with `streamdsl-test-`. Those that have to break their broker still start their own.
//! `STREAMDSL_TEST_KAFKA_PROPERTIES` names a file of the properties that its clients need.

mod cluster;
mod debezium;
mod failures;
#[cfg(feature = "cluster")]
#[path = "../cluster/hosts.rs"]
mod hosts;
mod kills;
mod limits;
mod markers;
mod offsets;
mod outages;
#[cfg(feature = "cluster")]
mod processes;
mod savepoints;
#[cfg(all(feature = "avro", feature = "protobuf"))]
mod schemas;
#[cfg(feature = "kafka-tls")]
mod security;
mod sink;
mod source;
mod stalls;
mod storm;
mod time;
mod tombstones;
