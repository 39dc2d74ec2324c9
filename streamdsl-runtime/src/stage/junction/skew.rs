//! How far one input of a junction has run ahead of the other. It is counted in records, since those
//! are what the operators after it have to keep.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::time::Timestamp;

/// An input should wait once it has had this many records since it passed the other's present watermark.
const LONGEST_LEAD: u64 = 65_536;

/// What a junction tells the engine about its inputs, so that the engine can pause the one that is ahead.
#[derive(Default)]
pub(crate) struct InputLead {
    /// For each input, whether it is too far ahead and should wait.
    waits: [AtomicBool; 2],
    /// The number of steps for which all of the left input has arrived.
    left_steps: AtomicU64,
}

impl InputLead {
    pub(super) fn set(&self, port: usize, is_ahead: bool) {
        self.waits[port].store(is_ahead, SeqCst);
    }

    pub(crate) fn is_set(&self, port: usize) -> bool {
        self.waits[port].load(SeqCst)
    }

    /// Records that all of the left input for `step` has arrived. Returns `false` if that was known
    /// already.
    pub(super) fn end_left(&self, step: u64) -> bool {
        self.left_steps.fetch_max(step + 1, SeqCst) <= step
    }

    pub(crate) fn has_left_ended(&self, step: u64) -> bool {
        self.left_steps.load(SeqCst) > step
    }
}

/// Samples of one input's record count and watermark, which reach back about `LONGEST_LEAD` records.
#[derive(Default)]
pub(super) struct InputSkew(VecDeque<(u64, Timestamp)>);

impl InputSkew {
    /// Samples the input, and returns whether it was ahead of the watermark `other` even `LONGEST_LEAD`
    /// records ago. `records` and `own` are the input's present count and watermark.
    pub(super) fn is_too_long(&mut self, records: u64, own: Timestamp, other: Timestamp) -> bool {
        if self.0.back().is_none_or(|&(at, _)| records >= at + LONGEST_LEAD / 64) {
            self.0.push_back((records, own));
        }
        let is_old = |&(at, _): &(u64, Timestamp)| at + LONGEST_LEAD <= records;
        while self.0.get(1).is_some_and(is_old) {
            self.0.pop_front();
        }
        is_old(&self.0[0]) && self.0[0].1 > other
    }
}
