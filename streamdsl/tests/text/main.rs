//! Times, JSON and users' text are read and written as what they are, through the public API.

#![cfg(all(feature = "json", feature = "zones"))]

mod escapes;
mod json;
mod patterns;
#[expect(dead_code, reason = "it serves another test crate too")]
#[path = "../files/support.rs"]
mod support;
mod times;
