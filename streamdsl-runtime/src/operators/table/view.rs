//! A table's current rows, for reading from outside the job.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

/// The current rows `R` of a table by their keys `K`, which any thread can read while the job runs.
/// Clones are handles on the same view.
///
/// A reader always sees the table as it was after some input record, never halfway through the
/// changes that one causes.
#[derive(Debug)]
pub struct View<K, R>(pub(crate) Arc<RwLock<BTreeMap<K, R>>>);

impl<K, R> View<K, R> {
    /// An empty view, to pass to `materialize`.
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// Calls `reader` with the current rows. The job cannot update the view until `reader` returns.
    pub fn read<O>(&self, reader: impl FnOnce(&BTreeMap<K, R>) -> O) -> O {
        reader(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<K: Ord + Clone, R: Clone> View<K, R> {
    /// The row with this key.
    pub fn get(&self, key: &K) -> Option<R> {
        self.read(|rows| rows.get(key).cloned())
    }

    /// A copy of all rows.
    pub fn snapshot(&self) -> BTreeMap<K, R> {
        self.read(BTreeMap::clone)
    }
}

impl<K, R> Default for View<K, R> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, R> Clone for View<K, R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
