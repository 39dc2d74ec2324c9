//! The records of a window that has an evictor.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::opaque_debug;
use crate::time::{Span, Timestamp};

/// A window's records with their timestamps, in the order of arrival.
#[derive(Clone)]
pub struct Elements<T> {
    /// The records, with their timestamps at the same indexes of `times`.
    records: Vec<T>,
    times: Vec<Timestamp>,
    /// How many items at the start of both lists count as removed. They are dropped later, all at once, so
    /// that removing the oldest record does not move the others.
    removed: usize,
    /// The greatest timestamp so far, which spares a look at the end of `times`.
    newest: Timestamp,
    /// Whether the timestamps are known never to decrease.
    ascending: bool,
    /// What the last `keep_last` has learnt, if the timestamps were out of order.
    trimmed: Option<Box<Trimmed>>,
}

opaque_debug!(Elements<T>);

/// What a trim of records in disorder has learnt. With it, the next trim looks only at the records that are
/// new, and at a few of the oldest.
#[derive(Clone)]
struct Trimmed {
    /// The length of the lists after the trim, which left no record at or before `cutoff`.
    len: usize,
    cutoff: Timestamp,
    /// The greatest timestamp of those records.
    newest: Timestamp,
    /// The furthest that a record's timestamp is behind that of any record before it.
    disorder: Span,
}

impl<T> Elements<T> {
    pub(super) fn new() -> Self {
        Self {
            records: Vec::new(),
            times: Vec::new(),
            removed: 0,
            newest: Timestamp::MIN,
            ascending: true,
            trimmed: None,
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, time: Timestamp, record: T) {
        if self.is_full() && self.removed >= self.records.len() / 2 {
            self.compact();
        }
        self.ascending &= self.newest <= time;
        self.newest = self.newest.max(time);
        self.records.push(record);
        self.times.push(time);
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.records.len() == self.records.capacity()
    }

    /// Leaves the lists at most half full.
    pub(super) fn make_room(&mut self) {
        self.compact();
        self.records.reserve(self.records.len());
    }

    /// Appends the records of `later`. Only the records of the shorter of the two are moved.
    pub(super) fn append(&mut self, mut later: Self)
    where
        T: Clone,
    {
        if later.records().len() > self.records().len() {
            return std::mem::replace(self, later).put_before(self);
        }
        later.compact();
        for (time, record) in later.times.into_iter().zip(later.records) {
            self.push(time, record);
        }
    }

    /// Puts these records before those of `later`, in the room that `later`'s removed records take up. If
    /// that room is too small, it is first padded with copies that count as removed.
    fn put_before(mut self, later: &mut Self)
    where
        T: Clone,
    {
        self.compact();
        let count = self.records.len();
        if later.removed < count {
            let more = count + later.records().len() / 2;
            later
                .records
                .splice(..0, std::iter::repeat_n(self.records[0].clone(), more));
            later.times.splice(..0, std::iter::repeat_n(Timestamp::MIN, more));
            later.removed += more;
        }
        later.ascending &= self.ascending && self.newest <= later.times[later.removed];
        (later.newest, later.trimmed) = (later.newest.max(self.newest), None);
        later.removed -= count;
        later.records[later.removed..][..count].swap_with_slice(&mut self.records);
        later.times[later.removed..][..count].copy_from_slice(&self.times);
    }

    fn compact(&mut self) {
        self.records.drain(..self.removed);
        self.times.drain(..self.removed);
        (self.removed, self.trimmed) = (0, None);
    }

    /// Removes the records that are `span` or more older than the newest.
    #[inline(always)]
    pub(super) fn keep_last(&mut self, span: Span) {
        let cutoff = self.newest.as_millis().checked_sub(span.as_millis());
        let Some(cutoff) = cutoff.map(Timestamp::from_millis) else { return };
        if self.ascending {
            self.remove_first(self.timestamps().partition_point(|&time| time <= cutoff));
        } else {
            self.remove_in_disorder(cutoff);
        }
    }

    /// Removes the records at or before `cutoff`, when the timestamps are not in order.
    #[inline(never)]
    fn remove_in_disorder(&mut self, cutoff: Timestamp) {
        let untrimmed =
            Trimmed { len: self.removed, cutoff, newest: Timestamp::MIN, disorder: Span::ZERO };
        let mut trimmed = self.trimmed.take().unwrap_or_else(|| untrimmed.into());
        let first_new = trimmed.len.max(self.removed);
        let mut len = first_new;
        for at in first_new..self.times.len() {
            let time = self.times[at];
            if time > cutoff {
                trimmed.newest = trimmed.newest.max(time);
                trimmed.disorder = trimmed.disorder.max(trimmed.newest - time);
                self.swap(len, at);
                len += 1;
            }
        }
        self.records.truncate(len);
        self.times.truncate(len);
        if cutoff > trimmed.cutoff {
            // Once a record is later than `safe`, no record after it can be as old as the cutoff.
            let safe = cutoff + trimmed.disorder;
            let mut first =
                self.removed + self.timestamps().iter().take_while(|&&time| time <= safe).count();
            for at in (self.removed..first).rev() {
                if self.times[at] > cutoff {
                    first -= 1;
                    self.swap(first, at);
                }
            }
            self.removed = first;
        }
        (trimmed.len, trimmed.cutoff) = (len, cutoff);
        self.ascending = trimmed.disorder == Span::ZERO;
        self.trimmed = Some(trimmed);
    }

    fn swap(&mut self, a: usize, b: usize) {
        self.records.swap(a, b);
        self.times.swap(a, b);
    }

    /// The records, in the order of arrival.
    #[inline(always)]
    pub fn records(&self) -> &[T] {
        &self.records[self.removed..]
    }

    /// The records' timestamps, in the same order.
    #[inline(always)]
    pub fn timestamps(&self) -> &[Timestamp] {
        &self.times[self.removed..]
    }

    /// Removes the `count` records that came first, or all if there are fewer.
    #[inline(always)]
    pub fn remove_first(&mut self, count: usize) {
        self.removed += count.min(self.records().len());
    }

    /// Removes the records for which `keep` is false. `keep` sees the records in the order of arrival.
    pub fn retain(&mut self, mut keep: impl FnMut(&T, Timestamp) -> bool) {
        let mut kept = 0;
        for at in self.removed..self.records.len() {
            if keep(&self.records[at], self.times[at]) {
                self.swap(kept, at);
                kept += 1;
            }
        }
        self.records.truncate(kept);
        self.times.truncate(kept);
        (self.removed, self.ascending, self.trimmed) = (0, self.times.is_sorted(), None);
        self.newest = self.times.iter().copied().max().unwrap_or(Timestamp::MIN);
    }
}

/// The elements are stored as a list of pairs of a timestamp and a record.
impl<T: Serialize> Serialize for Elements<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.timestamps().iter().zip(self.records()))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Elements<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut elements = Self::new();
        Vec::deserialize(deserializer)?
            .into_iter()
            .for_each(|(time, record)| elements.push(time, record));
        Ok(elements)
    }
}
