//! Holds a window's rows back, so that only those of its last firing are emitted.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use crate::base::{Error, ErrorKind, Result};

/// A shared flag that makes a window emit only its last firing. A later `last_firing()` sets it while the
/// job is built. The window must do the work itself, since the operators after it cannot tell one firing
/// from another.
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
    /// How many records all firings so far have covered. They are lost if the rows are never emitted.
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
    /// Discards the rows, to make way for a firing that covers `records` more records. Fails if the window
    /// has been purged, since the new rows would lack the earlier records.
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

    /// Takes in the last firing of a later session. The rows of both are kept until the merged session
    /// fires.
    pub(super) fn merge(&mut self, later: Self) {
        self.rows.extend(later.rows);
        self.records += later.records;
        self.is_purged |= later.is_purged;
    }
}
