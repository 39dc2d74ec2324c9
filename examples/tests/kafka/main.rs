//! The Kafka source and sink, against a broker that each test starts on loopback.
//!
//! With `STREAMDSL_TEST_KAFKA=HOST:PORT` they use that cluster instead, and create topics whose names
//! start with `streamdsl-test-`. Those that have to break their broker still start their own.

mod cluster;
mod failures;
#[cfg(feature = "cluster")]
#[path = "../cluster/hosts.rs"]
mod hosts;
mod kills;
mod markers;
mod offsets;
#[cfg(feature = "cluster")]
mod processes;
mod sink;
mod source;
mod time;
mod tombstones;
