//! Parquet files, and how their types and Rust's correspond.

#![cfg(all(feature = "parquet", feature = "json", feature = "zones"))]

mod files;
mod peers;
mod restores;
#[allow(dead_code, reason = "it is shared with the tests of checkpoints")]
#[path = "../checkpoints/support.rs"]
mod stops;
#[allow(dead_code, reason = "it is shared with the tests of files")]
#[path = "../files/support.rs"]
mod support;
mod types;
