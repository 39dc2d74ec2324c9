//! One side's records of all keys, in the order of their arrival.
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

/// A key's records in one log.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct KeyChain {
    /// The number of the newest. Records are numbered from 1.
    newest: u64,
    /// None of them has a later time.
    latest: Timestamp,
}

impl KeyChain {
    pub(super) const EMPTY: Self = Self { newest: 0, latest: Timestamp::MIN };
}

pub(super) struct Log<T> {
    /// They are apart from the records so that following a chain touches little memory.
    links: Ring<LogLink>,
    records: Ring<Option<T>>,
    /// The number of the oldest record, and that of the next to come.
    first: u64,
    end: u64,
    /// What the last search has found, as times and numbers.
    found: Vec<(Timestamp, u64)>,
}

/// It never lies across two cache lines.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct LogLink {
    time: Timestamp,
    /// How many places back the key's previous records are. They may be before the start of the log.
    /// Knowing several lets a search load them side by side.
    previous: [u32; 4],
    slot: Slot,
    is_taken_out: bool,
}

impl Default for LogLink {
    fn default() -> Self {
        Self { time: Timestamp::MIN, previous: NO_PREVIOUS, slot: 0, is_taken_out: true }
    }
}

const NO_PREVIOUS: [u32; 4] = [u32::MAX; 4];

/// How far ahead the places that are filled and emptied next are prefetched.
const LOOKAHEAD: u64 = 12;

/// A search gives up once it has passed over this many more records than it has found.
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
        // Whether the key has an earlier record is as good as random. If not, the oldest stands in.
        let [a, b, c, _] = self.links.get(chain.newest.max(self.first)).previous;
        let back = select_unpredictable(self.has(*chain), (number - chain.newest) as u32, u32::MAX);
        let previous = [0, a, b, c].map(|further| back.saturating_add(further));
        self.links.prefetch(number + LOOKAHEAD);
        self.records.prefetch(number + LOOKAHEAD);
        *self.links.get_mut(number) = LogLink { time, previous, slot, is_taken_out: false };
        // The place is empty, and to drop what is there would wait for it to be loaded.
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

    /// Finds a chain's records within `times`, for `for_each_found`. It gives `false` if the chain has
    /// too many others, in which case an ordered map would serve its key better.
    #[inline(always)]
    pub(super) fn search(&mut self, chain: KeyChain, times: &RangeInclusive<Timestamp>) -> bool {
        self.found.clear();
        if chain.latest < *times.start() {
            return true;
        }
        for (seen, number) in Self::numbers(&self.links, self.first, chain).enumerate() {
            let LogLink { time, previous, .. } = *self.links.get(number);
            for back in previous {
                // One that is not there must not cost a load, so the present one stands in for it.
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

    /// Visits what was found, by time and then by arrival.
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

    /// Takes a chain's records out, in the same order.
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

    /// Drops the records at the start that are from `before` this time. It stops early to give the slot of
    /// a key whose record is far ahead of its time, and would keep expired ones in memory.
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
