//! Files in and out, and sources and sinks of one's own, through the public API.

#![cfg(all(feature = "glob", feature = "gzip", feature = "json", feature = "zones"))]

mod bad_records;
mod causes;
mod changing;
mod custom;
mod dialects;
mod follow;
mod headers;
mod inputs;
mod outputs;
mod replacing;
mod rolling;
mod support;
mod times;
