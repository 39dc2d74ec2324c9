//! Debezium's events in topics: `source` makes a table of them, and `sink` writes a table as them.

mod sink;
mod source;

pub use sink::DebeziumSink;
pub use source::DebeziumSource;
