//! How far one input of a junction has run ahead of the other. It is counted in records, since those
//! are what the operators after it have to keep.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::time::Timestamp;

/// An input waits once it has had so many records since it passed the other's watermark.
const LONGEST: u64 = 65_536;

/// For each input of a junction, whether it should wait.
#[derive(Default)]
pub(crate) struct Ahead([AtomicBool; 2]);

impl Ahead {
    pub(super) fn set(&self, port: usize, is_ahead: bool) {
        self.0[port].store(is_ahead, SeqCst);
    }

    pub(crate) fn is_set(&self, port: usize) -> bool {
        self.0[port].load(SeqCst)
    }
}

/// An input's watermark after so many records, for about the last `LONGEST`.
#[derive(Default)]
pub(super) struct Lead(VecDeque<(u64, Timestamp)>);

impl Lead {
    pub(super) fn is_too_long(&mut self, records: u64, own: Timestamp, other: Timestamp) -> bool {
        if self.0.back().is_none_or(|&(at, _)| records >= at + LONGEST / 64) {
            self.0.push_back((records, own));
        }
        let is_old = |&(at, _): &(u64, Timestamp)| at + LONGEST <= records;
        while self.0.get(1).is_some_and(is_old) {
            self.0.pop_front();
        }
        is_old(&self.0[0]) && self.0[0].1 > other
    }
}
