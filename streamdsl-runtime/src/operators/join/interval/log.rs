//! The log of an inner join: one side's records of all keys, in the order of their arrival.
//!
//! Each record links to the one before it with the same key. Records mostly expire in the order in
//! which they came, so both adding and dropping one touch memory in sequence, where a map for each
//! key would miss the cache and call the allocator.

use std::hint::select_unpredictable;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::ring::Ring;
use crate::base::Result;
use crate::state::Slot;
use crate::time::Timestamp;

/// A key's *chain*: its records in one log, linked from the newest to the oldest.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct KeyChain {
    /// The number of the chain's newest record. A log numbers its records from 1, so 0 means none.
    newest: u64,
    /// No record of the chain has a later time than this.
    latest: Timestamp,
}

impl KeyChain {
    pub(super) const EMPTY: Self = Self { newest: 0, latest: Timestamp::MIN };
}

/// A queue of records, numbered as they arrive, in which a key's records are found through its
/// [`KeyChain`].
pub(super) struct Log<T> {
    /// Each record's link. Links are kept apart from the records, so that following a chain touches little
    /// memory.
    links: Ring<LogLink>,
    records: Ring<Option<T>>,
    /// The number of the oldest record, and that of the next to come.
    first: u64,
    end: u64,
    /// What the last search has found, as times and numbers.
    found: Vec<(Timestamp, u64)>,
}

/// A record's time, key and predecessors. The alignment keeps a link within one cache line.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct LogLink {
    time: Timestamp,
    /// How far back in the log the key's four previous records are. A distance may reach before the log's
    /// start. Knowing several lets a search load them at the same time.
    previous: [u32; 4],
    /// The slot of the record's key.
    slot: Slot,
    /// Whether `take` has removed the record and left only this link.
    is_taken_out: bool,
}

impl Default for LogLink {
    fn default() -> Self {
        Self { time: Timestamp::MIN, previous: NO_PREVIOUS, slot: 0, is_taken_out: true }
    }
}

const NO_PREVIOUS: [u32; 4] = [u32::MAX; 4];

/// How many records ahead `push` and `expire` prefetch.
const LOOKAHEAD: u64 = 12;

/// A search gives up once the records that it has passed over outnumber those found by about this many.
const MOST_PASSED_OVER: usize = 24;

impl<T> Default for Log<T> {
    fn default() -> Self {
        let (links, records, found) = Default::default();
        Self { links, records, first: 1, end: 1, found }
    }
}

impl<T> Log<T> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        (self.end - self.first) as usize
    }

    /// Whether any record of this chain is left.
    #[inline(always)]
    pub(super) fn has(&self, chain: KeyChain) -> bool {
        chain.newest >= self.first
    }

    /// The numbers of a chain's records, newest first.
    #[inline(always)]
    fn numbers(links: &Ring<LogLink>, first: u64, chain: KeyChain) -> impl Iterator<Item = u64> {
        let present = move |number: u64| (number >= first).then_some(number);
        std::iter::successors(present(chain.newest), move |&number| {
            present(number.saturating_sub(links.get(number).previous[0].into()))
        })
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, chain: KeyChain) {
        self.links.prefetch(chain.newest.max(self.first));
    }

    #[inline(always)]
    pub(super) fn push(&mut self, chain: &mut KeyChain, slot: Slot, time: Timestamp, record: T) {
        if self.len() == self.links.room() {
            self.refit();
        }
        let number = self.end;
        // Whether the key has an earlier record is unpredictable, so there is no branch on it. If the key
        // has none, the log's oldest link is read instead, and its distances saturate to `u32::MAX`.
        let [a, b, c, _] = self.links.get(chain.newest.max(self.first)).previous;
        let back = select_unpredictable(self.has(*chain), (number - chain.newest) as u32, u32::MAX);
        let previous = [0, a, b, c].map(|further| back.saturating_add(further));
        self.links.prefetch(number + LOOKAHEAD);
        self.records.prefetch(number + LOOKAHEAD);
        *self.links.get_mut(number) = LogLink { time, previous, slot, is_taken_out: false };
        // The old item needs no dropping, and to drop it anyway would wait for its memory to load.
        std::mem::forget(self.records.get_mut(number).replace(record));
        self.end += 1;
        *chain = KeyChain { newest: number, latest: chain.latest.max(time) };
    }

    #[cold]
    fn refit(&mut self) {
        assert!(self.len() < 1 << 31, "under 2^31 records of a join on one worker");
        self.links.refit(self.first..self.end);
        self.records.refit(self.first..self.end);
    }

    /// Finds a chain's records within `times`, for `for_each_found`. Gives `false` if the chain has too
    /// many records outside `times`, in which case an ordered map would serve its key better.
    #[inline(always)]
    pub(super) fn search(&mut self, chain: KeyChain, times: &RangeInclusive<Timestamp>) -> bool {
        self.found.clear();
        if chain.latest < *times.start() {
            return true;
        }
        for (seen, number) in Self::numbers(&self.links, self.first, chain).enumerate() {
            let LogLink { time, previous, .. } = *self.links.get(number);
            for back in previous {
                // A record that has left the log must not cost a load, so the current link is prefetched
                // instead.
                let earlier = number.saturating_sub(back.into());
                let earlier = select_unpredictable(earlier >= self.first, earlier, number);
                self.links.prefetch(earlier);
            }
            if times.contains(&time) {
                self.records.prefetch(number);
                self.found.push((time, number));
            } else if seen > 2 * self.found.len() + MOST_PASSED_OVER {
                return false;
            }
        }
        true
    }

    /// Visits the records that the last `search` has found, by time and then by arrival.
    #[inline(always)]
    pub(super) fn for_each_found(
        &mut self,
        mut visit: impl FnMut(Timestamp, &mut T) -> Result<()>,
    ) -> Result<()> {
        if !self.found.is_sorted_by(|newer, older| newer >= older) {
            self.found.sort_unstable_by(|a, b| b.cmp(a));
        }
        self.found.iter().rev().try_for_each(|&(time, number)| {
            visit(
                time,
                self.records
                    .get_mut(number)
                    .as_mut()
                    .expect("a chain has its records"),
            )
        })
    }

    /// A chain's records, by time and then by arrival.
    pub(super) fn records(&self, chain: KeyChain) -> impl Iterator<Item = (Timestamp, &T)> {
        let sorted = self.sorted(chain).into_iter();
        sorted.filter_map(|(time, number)| Some((time, self.records.get(number).as_ref()?)))
    }

    /// Takes a chain's records out of the log, by time and then by arrival.
    pub(super) fn take(&mut self, chain: &mut KeyChain) -> impl Iterator<Item = (Timestamp, T)> {
        let sorted = self.sorted(std::mem::replace(chain, KeyChain::EMPTY)).into_iter();
        sorted.filter_map(|(time, number)| {
            self.links.get_mut(number).is_taken_out = true;
            Some((time, self.records.get_mut(number).take()?))
        })
    }

    fn sorted(&self, chain: KeyChain) -> Vec<(Timestamp, u64)> {
        let numbers = Self::numbers(&self.links, self.first, chain);
        let mut sorted =
            Vec::from_iter(numbers.map(|number| (self.links.get(number).time, number)));
        sorted.sort_unstable();
        sorted
    }

    pub(super) fn oldest_time(&self) -> Option<Timestamp> {
        (self.len() > 0).then(|| self.links.get(self.first).time)
    }

    /// Drops the records at the log's start whose times are less than `before`.
    ///
    /// A record whose time is far ahead would keep the expired records behind it in memory. On meeting one,
    /// this gives the slot of its key. The caller must take that key's records out, and call again.
    #[inline(always)]
    pub(super) fn expire(&mut self, before: i128) -> Option<Slot> {
        let has_expired = |link: &LogLink| link.time.wide() < before;
        while self.first < self.end {
            let link = self.links.get(self.first);
            if !has_expired(link) && !link.is_taken_out {
                if self.len() > 64 && has_expired(self.links.get(self.first.midpoint(self.end))) {
                    return Some(link.slot);
                }
                break;
            }
            self.links.prefetch(self.first + LOOKAHEAD);
            if std::mem::needs_drop::<T>() {
                self.records.prefetch(self.first + LOOKAHEAD);
                *self.records.get_mut(self.first) = None;
            }
            self.first += 1;
        }
        if self.links.room() > 8 * self.len() + 4096 {
            self.refit();
        }
        None
    }
}
