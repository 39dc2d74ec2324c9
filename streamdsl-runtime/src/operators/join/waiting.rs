//! The records of one key and one input that wait in a join, in the order of time.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize, Serializer};

use crate::base::{Data, Result};
use crate::state::{AsPages, OrderedMap, PagedMap, pager};
use crate::time::Timestamp;

/// One side's records of a key, by timestamp and then by arrival.
pub(super) struct Side<T> {
    records: OrderedMap<Place, T>,
    /// How many records have been inserted. It numbers them, to order those with equal timestamps.
    arrivals: u64,
    /// Takes the place of the other fields, for many records that have been on disk.
    long: Option<Box<LongSide<T>>>,
}

/// A record's timestamp, and its number in the order of arrival.
type Place = (Timestamp, u64);

/// A [`Side`] of which only the pages in use are in memory.
pub type LongSide<T> = Numbered<PagedMap<Place, T>>;

/// Records by their places, and the number for the next to arrive.
#[derive(Serialize, Deserialize)]
pub struct Numbered<M> {
    records: M,
    arrivals: u64,
}

impl<T: Data> LongSide<T> {
    #[inline(never)]
    fn insert(&mut self, time: Timestamp, record: T) {
        self.records.insert((time, self.arrivals), record);
        self.arrivals += 1;
    }

    /// Visits copies, so that pages which do not change need not stay in memory or be written again.
    #[inline(never)]
    fn for_each_in(
        &mut self,
        places: RangeInclusive<Place>,
        will_change: fn(&T) -> bool,
        visit: &mut dyn FnMut(Timestamp, &mut T) -> Result<()>,
    ) -> Result<()> {
        let mut changed = Vec::new();
        for (place, record) in self.records.range(places) {
            let (changes, mut record) = (will_change(&record), record.into_owned());
            visit(place.0, &mut record)?;
            changed.extend(changes.then_some((*place, record)));
        }
        changed
            .into_iter()
            .for_each(|(place, record)| _ = self.records.insert(place, record));
        Ok(())
    }

    #[inline(never)]
    fn times(&self) -> Option<(Timestamp, Timestamp)> {
        Some((self.records.first()?.0.0, self.records.last()?.0.0))
    }
}

impl<T: Data> Side<T> {
    pub(super) fn restored(records: Vec<(Timestamp, T)>, long: Option<LongSide<T>>) -> Self {
        Self { long: long.map(Box::new), ..records.into_iter().collect() }
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, time: Timestamp, record: T) {
        if let Some(long) = &mut self.long {
            return long.insert(time, record);
        }
        self.records.insert((time, self.arrivals), record);
        self.arrivals += 1;
    }

    /// A change that `visit` makes is sure to be kept only in a record for which `will_change` holds.
    #[inline(always)]
    pub(super) fn for_each_in(
        &mut self,
        times: RangeInclusive<Timestamp>,
        will_change: fn(&T) -> bool,
        mut visit: impl FnMut(Timestamp, &mut T) -> Result<()>,
    ) -> Result<()> {
        let places = (*times.start(), 0)..=(*times.end(), u64::MAX);
        if let Some(long) = &mut self.long {
            return long.for_each_in(places, will_change, &mut visit);
        }
        let mut inside = self.records.range_mut(places);
        inside.try_for_each(|(&(time, _), record)| visit(time, record))
    }

    /// The records, unless they are in `long`.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Timestamp, &T)> {
        self.records.iter().map(|(&(time, _), record)| (time, record))
    }

    /// The timestamps of the first and the last record.
    #[inline(always)]
    pub(super) fn times(&self) -> Option<(Timestamp, Timestamp)> {
        match &self.long {
            Some(long) => long.times(),
            None => Some((self.records.first()?.0.0, self.records.last()?.0.0)),
        }
    }

    /// Takes out the first record, if its timestamp `is_due`.
    #[inline(always)]
    pub(super) fn pop_first_if(
        &mut self,
        is_due: impl FnOnce(Timestamp) -> bool,
    ) -> Option<(Timestamp, T)> {
        let first = match &mut self.long {
            Some(long) => long.records.pop_first_if(|place| is_due(place.0)),
            None => self.records.pop_first_if(|place, _| is_due(place.0)),
        };
        first.map(|((time, _), record)| (time, record))
    }
}

impl<T> Default for Side<T> {
    fn default() -> Self {
        Self { records: OrderedMap::default(), arrivals: 0, long: None }
    }
}

impl<T: Data> FromIterator<(Timestamp, T)> for Side<T> {
    fn from_iter<I: IntoIterator<Item = (Timestamp, T)>>(records: I) -> Self {
        let mut side = Self::default();
        records
            .into_iter()
            .for_each(|(time, record)| side.insert(time, record));
        side
    }
}

/// One side of a key, as it is saved: a list, or else what is read back as a [`LongSide`].
pub(super) struct SavedSide<'s, T> {
    pub(super) records: Vec<(Timestamp, &'s T)>,
    pub(super) long: Option<Numbered<LongRecords<'s, T>>>,
    pub(super) times: Option<(Timestamp, Timestamp)>,
}

pub(super) enum LongRecords<'s, T> {
    Kept(&'s PagedMap<Place, T>),
    New(AsPages<'s, Place, T>),
}

impl<T: Data> Serialize for LongRecords<'_, T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Kept(records) => records.serialize(to),
            Self::New(records) => records.serialize(to),
        }
    }
}

impl<'s, T: Data> SavedSide<'s, T> {
    /// The records of `side`, or else those `in_log`.
    pub(super) fn of(
        side: Option<&'s Side<T>>,
        in_log: impl Iterator<Item = (Timestamp, &'s T)>,
    ) -> Self {
        if let Some(kept) = side.and_then(|side| side.long.as_deref()) {
            let long =
                Numbered { records: LongRecords::Kept(&kept.records), arrivals: kept.arrivals };
            return Self { records: Vec::new(), long: Some(long), times: kept.times() };
        }
        let records = Vec::from_iter(side.into_iter().flat_map(Side::iter).chain(in_log));
        let times = records
            .first()
            .zip(records.last())
            .map(|(first, last)| (first.0, last.0));
        if !pager::is_long(records.len(), || [records.first(), records.last()]) {
            return Self { records, long: None, times };
        }
        let arrivals = records.len() as u64;
        let places = records
            .into_iter()
            .zip(0..)
            .map(|((time, record), at)| ((time, at), record));
        let long = Numbered { records: LongRecords::New(AsPages(places.collect())), arrivals };
        Self { records: Vec::new(), long: Some(long), times }
    }
}
