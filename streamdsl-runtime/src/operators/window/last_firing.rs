//! Holds a window's rows back, so that only those of its last firing are emitted.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use crate::base::{Error, ErrorKind, Result};

/// Whether a window emits only its last firing. An operator after the window sets it while the job
/// is built, since stateless operators in between cannot tell one firing from another.
#[derive(Clone, Default)]
pub struct LastOnly(Arc<AtomicBool>);

impl LastOnly {
    pub(crate) fn set(&self) {
        self.0.store(true, Relaxed);
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// The rows of a window's latest firing.
#[derive(Serialize, Deserialize)]
pub struct LastFiring<O> {
    pub(super) rows: Vec<O>,
    /// The records of all firings so far, which are lost if the rows are never emitted.
    pub(super) records: u64,
    /// Whether the window has since dropped records that the rows cover.
    pub(super) is_purged: bool,
}

impl<O> Default for LastFiring<O> {
    fn default() -> Self {
        Self { rows: Vec::new(), records: 0, is_purged: false }
    }
}

impl<O> LastFiring<O> {
    /// Makes way for the rows of another firing, which adds `records`.
    pub(super) fn supersede(&mut self, records: u64) -> Result<()> {
        if self.is_purged {
            return Err(Error::new(
                ErrorKind::Function,
                "the window has fired again after its trigger purged it, so its last firing would \
                 lack the earlier records; use `.every_firing()` after the window's function",
            ));
        }
        self.rows.clear();
        self.records += records;
        Ok(())
    }

    /// Two sessions have merged. The rows of both stand until the merged one fires.
    pub(super) fn merge(&mut self, later: Self) {
        self.rows.extend(later.rows);
        self.records += later.records;
        self.is_purged |= later.is_purged;
    }
}
