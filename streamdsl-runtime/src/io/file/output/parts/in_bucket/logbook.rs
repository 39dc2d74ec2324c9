//! The object that says which run has a sink, and which of its parts have appeared or are about to.
//!
//! A run changes it only on the condition that no other has. So a run that has been taken over gets no further upload
//! noted, and completes none that its successor does not know of.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use streamdsl_object_store::Upload;

/// No server drops an upload sooner than this. S3's rules count in days, and MinIO waits for one.
const UPLOADS_LAST: Duration = Duration::from_secs(20 * 3600);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Logbook {
    pub(super) run: u64,
    /// The run's number in its cluster.
    pub(super) process: usize,
    /// The name of the sink's journal, which is the same in all runs of a job with checkpoints.
    pub(super) journal: Option<String>,
    /// By earlier run, the last of its segments that this one uses.
    pub(super) inherited: BTreeMap<u64, u64>,
    /// The parts that have appeared.
    pub(super) out: NumberSet,
    /// The parts that are being sent.
    pub(super) uploads: Vec<NotedUpload>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct NotedUpload {
    pub(super) number: u64,
    pub(super) key: String,
    /// When it was begun.
    pub(super) since: SystemTime,
    /// The upload's id and its pieces, once it has them all. From then on it is only ever completed, so if it has gone, the
    /// part has appeared.
    pub(super) whole: Option<(String, Vec<String>)>,
}

impl Logbook {
    /// The whole uploads that are so old that they may also have gone for that reason.
    pub(super) fn uploads_in_doubt(&self) -> impl Iterator<Item = &NotedUpload> {
        self.uploads
            .iter()
            .filter(|upload| upload.whole.is_some() && upload.is_old())
    }
}

impl NotedUpload {
    pub(super) fn is_old(&self) -> bool {
        self.since.elapsed().is_ok_and(|age| age > UPLOADS_LAST)
    }

    pub(super) fn as_whole(&self) -> Option<(Upload, &[String])> {
        self.whole
            .as_ref()
            .map(|(id, pieces)| (Upload { key: self.key.clone(), id: id.clone() }, &pieces[..]))
    }
}

/// Numbers that are mostly consecutive: the start of each run of them, and the number after it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct NumberSet(BTreeMap<u64, u64>);

impl NumberSet {
    pub(super) fn contains(&self, number: u64) -> bool {
        self.0
            .range(..=number)
            .next_back()
            .is_some_and(|(_, &end)| number < end)
    }

    pub(super) fn insert(&mut self, number: u64) {
        if self.contains(number) {
            return;
        }
        let end = self.0.remove(&(number + 1)).unwrap_or(number + 1);
        let before = self.0.range(..number).next_back().filter(|(_, end)| **end == number);
        self.0.insert(before.map_or(number, |(&start, _)| start), end);
    }

    /// The number after the greatest.
    pub(super) fn end(&self) -> u64 {
        self.0.last_key_value().map_or(0, |(_, &end)| end)
    }
}
