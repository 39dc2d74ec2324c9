//! Avro files, and through them how Avro's types and Rust's correspond.

#![cfg(all(feature = "avro", feature = "glob", feature = "gzip", feature = "zones"))]

mod by_hand;
mod damage;
mod deriving;
mod files;
mod reading;
#[allow(dead_code, reason = "it is shared with the tests of checkpoints")]
#[path = "../checkpoints/support.rs"]
mod stops;
#[allow(dead_code, reason = "it is shared with the tests of files")]
#[path = "../files/support.rs"]
mod support;
mod writing;
