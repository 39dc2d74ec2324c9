//! One key's waiting records, in the order of time.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{Interval, Pairing};
use crate::base::Result;
use crate::state::OrderedMap;
use crate::time::Timestamp;

/// A left record, with whether it has had a partner.
pub(super) type Left<L> = (L, bool);

/// One key's left and right records, in ordered maps.
#[derive(Serialize, Deserialize)]
pub(super) struct Sides<L, R> {
    pub(super) left: Side<Left<L>>,
    pub(super) right: Side<R>,
}

/// One side's records of a key, by timestamp and then by arrival.
#[derive(Serialize, Deserialize)]
pub(super) struct Side<T> {
    records: OrderedMap<(Timestamp, u64), T>,
    /// How many records have been inserted. It numbers them, to order those with equal timestamps.
    arrivals: u64,
}

impl<T> Side<T> {
    #[inline(always)]
    pub(super) fn insert(&mut self, time: Timestamp, record: T) {
        self.records.insert((time, self.arrivals), record);
        self.arrivals += 1;
    }

    #[inline(always)]
    pub(super) fn for_each_in(
        &mut self,
        times: RangeInclusive<Timestamp>,
        mut visit: impl FnMut(Timestamp, &mut T) -> Result<()>,
    ) -> Result<()> {
        let mut inside = self.records.range_mut((*times.start(), 0)..=(*times.end(), u64::MAX));
        inside.try_for_each(|(&(time, _), record)| visit(time, record))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Timestamp, &T)> {
        self.records.iter().map(|(&(time, _), record)| (time, record))
    }

    #[inline(always)]
    fn first_expiry(&self, interval: Interval) -> Option<Timestamp> {
        self.records.first().map(|(&(time, _), _)| interval.expiry(time))
    }

    /// When to drop records that emit nothing as they expire. Waiting for the last of them saves a
    /// wake-up for each, but none is kept for more than twice as long as it is needed.
    #[inline(always)]
    fn lazy_expiry(&self, interval: Interval) -> Option<Timestamp> {
        let (&(last, _), _) = self.records.last()?;
        Some(interval.expiry(last.min(self.first_expiry(interval)?)))
    }

    #[inline(always)]
    fn pop_expired(&mut self, interval: Interval, watermark: Timestamp) -> Option<T> {
        let has_expired = |&(time, _): &_, _: &T| interval.expiry(time) <= watermark;
        self.records.pop_first_if(has_expired).map(|(_, record)| record)
    }
}

impl<T> FromIterator<(Timestamp, T)> for Side<T> {
    fn from_iter<I: IntoIterator<Item = (Timestamp, T)>>(records: I) -> Self {
        let mut side = Self { records: OrderedMap::default(), arrivals: 0 };
        records
            .into_iter()
            .for_each(|(time, record)| side.insert(time, record));
        side
    }
}

impl<L, R> Sides<L, R> {
    /// When records must next be dropped, if there are any.
    #[inline(always)]
    pub(super) fn next_timer<F: Pairing<L, R>>(&self, interval: Interval) -> Option<Timestamp> {
        let left = if F::IS_OUTER {
            self.left.first_expiry(interval)
        } else {
            self.left.lazy_expiry(interval)
        };
        left.into_iter()
            .chain(self.right.lazy_expiry(interval.mirrored()))
            .min()
    }

    /// Drops what has expired by `time`, and calls `alone` with each such left record that never had a
    /// partner.
    #[inline(always)]
    pub(super) fn expire(
        &mut self,
        interval: Interval,
        time: Timestamp,
        mut alone: impl FnMut(&L) -> Result<()>,
    ) -> Result<()> {
        while let Some((record, has_had_partner)) = self.left.pop_expired(interval, time) {
            if !has_had_partner {
                alone(&record)?;
            }
        }
        while self.right.pop_expired(interval.mirrored(), time).is_some() {}
        Ok(())
    }
}
