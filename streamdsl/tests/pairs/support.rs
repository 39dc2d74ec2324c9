//! Inputs, and ways to run a job.

use streamdsl::prelude::*;
use streamdsl::{Error, Report};

/// A key and a second.
pub type Event = (char, i64);

pub fn at(event: &Event) -> Timestamp {
    Timestamp::from_secs(event.1)
}

/// Numbers of threads, each with a batch size.
pub const SETTINGS: [(usize, usize); 3] = [(1, 1024), (2, 1), (3, 3)];

#[track_caller]
pub fn run(job: Job<'_>, (threads, batch_size): (usize, usize)) -> Report {
    job.threads(threads).batch_size(batch_size).pin(false).run().unwrap()
}

#[track_caller]
pub fn failure(job: Job<'_>) -> Error {
    job.threads(2).pin(false).run().unwrap_err()
}

#[track_caller]
pub fn assert_says(error: Error, words: &str) {
    assert!(error.to_string().contains(words), "{error}");
}
