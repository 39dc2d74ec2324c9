//! Estimates the memory of records whose type shows nothing of it.
//!
//! A source's items need not be serde, so what they own cannot be seen. But filling memory takes time,
//! and the time that the source has spent on them can be.

use std::marker::PhantomData;
use std::time::Instant;

/// More than one core fills.
const BYTES_PER_NANOSECOND: u128 = 32;

/// A source that takes longer over an item is more likely waiting for it. A greater estimate would leave
/// so few records in flight that a sink's round trips would set the job's pace.
const HEAVIEST: u128 = 256 << 10;

pub(super) struct Scale<T> {
    since: Instant,
    items: u128,
    of: PhantomData<fn(T)>,
}

impl<T> Scale<T> {
    pub(super) fn new() -> Self {
        Self { since: Instant::now(), items: 0, of: PhantomData }
    }

    #[inline(always)]
    pub(super) fn count(&mut self) {
        self.items += 1;
    }

    /// For each of the items that it has counted, of which there must be one. It is at least 1.
    pub(super) fn item_bytes(&self) -> usize {
        let owned = std::mem::needs_drop::<T>().then(|| {
            (self.since.elapsed().as_nanos() * BYTES_PER_NANOSECOND / self.items).min(HEAVIEST)
        });
        size_of::<T>().max(1) + owned.unwrap_or(0) as usize
    }

    pub(super) fn reset(&mut self) {
        *self = Self::new();
    }
}
