//! One key's waiting records of both sides, and when they expire.

use super::{Interval, Pairing};
use crate::base::Data;
use crate::operators::join::waiting::Side;
use crate::time::Timestamp;

/// A left record, with whether it has had a partner.
pub(super) type Left<L> = (L, bool);

/// The form in which a join keeps a right record `R`: bare, or with whether it has had a partner.
pub trait KeptRight<R>: Data {
    fn new(record: R) -> Self;

    fn record(&self) -> &R;

    fn note_partner(&mut self) {}

    /// Whether the record is known to have had no partner.
    fn is_alone(&self) -> bool {
        false
    }
}

impl<R: Data> KeptRight<R> for R {
    #[inline(always)]
    fn new(record: R) -> R {
        record
    }

    #[inline(always)]
    fn record(&self) -> &R {
        self
    }
}

impl<R: Data> KeptRight<R> for (R, bool) {
    #[inline(always)]
    fn new(record: R) -> Self {
        (record, false)
    }

    #[inline(always)]
    fn record(&self) -> &R {
        &self.0
    }

    #[inline(always)]
    fn note_partner(&mut self) {
        self.1 = true;
    }

    #[inline(always)]
    fn is_alone(&self) -> bool {
        !self.1
    }
}

/// One key's left and right records, in ordered maps.
pub(super) struct Sides<L, R> {
    pub(super) left: Side<Left<L>>,
    pub(super) right: Side<R>,
}

/// When a key's records must next be dropped, given the times of the first and the last on each side.
#[inline(always)]
pub(super) fn next_expiry<L, R, F: Pairing<L, R>>(
    interval: Interval,
    [left, right]: [Option<(Timestamp, Timestamp)>; 2],
) -> Option<Timestamp> {
    // For records that emit nothing as they expire, waiting for the last of them saves a wake-up for each.
    // But none is kept for more than twice as long as it is needed.
    let expiry = |interval: Interval, emits: bool, (first, last): (_, Timestamp)| {
        interval.expiry(if emits { first } else { last.min(interval.expiry(first)) })
    };
    let left = left.map(|times| expiry(interval, F::EMITS_LONE_LEFT, times));
    let right = right.map(|times| expiry(interval.mirrored(), F::EMITS_LONE_RIGHT, times));
    left.into_iter().chain(right).min()
}

impl<L: Data, R: Data> Sides<L, R> {
    /// Takes out the first left record, if it has expired by `time`.
    #[inline(always)]
    pub(super) fn pop_left(&mut self, interval: Interval, time: Timestamp) -> Option<Left<L>> {
        Some(self.left.pop_first_if(|own| interval.expiry(own) <= time)?.1)
    }

    /// Takes out the first right record, if it has expired by `time`.
    #[inline(always)]
    pub(super) fn pop_right(&mut self, interval: Interval, time: Timestamp) -> Option<R> {
        Some(
            self.right
                .pop_first_if(|own| interval.mirrored().expiry(own) <= time)?
                .1,
        )
    }
}
