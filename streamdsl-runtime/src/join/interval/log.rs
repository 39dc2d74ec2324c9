//! One side's records of all keys, in the order of their arrival.
//!
//! Each record links to the one before it with the same key. Records mostly expire in the order in
//! which they came, so both adding and dropping one touch memory in sequence, where a map for each
//! key would miss the cache and call the allocator.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::flow::Flow;
use crate::state::{Slot, table, will_read};
use crate::time::Timestamp;

/// A key's records in one log.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Chain {
    /// The number of the newest. Records are numbered from 1.
    newest: u64,
    /// None of them has a later time.
    latest: Timestamp,
}

impl Chain {
    pub(super) const EMPTY: Self = Self { newest: 0, latest: Timestamp::MIN };
}

pub(super) struct Log<T> {
    /// They are apart from the records so that following a chain touches little memory.
    links: VecDeque<Link>,
    /// Each with its key's slot, or `None` if it has been taken out.
    records: VecDeque<Option<(Slot, T)>>,
    /// The number of the oldest record.
    first: u64,
    /// What the last search has found, as times and places.
    found: Vec<(Timestamp, usize)>,
}

#[derive(Clone, Copy)]
struct Link {
    time: Timestamp,
    /// How many places back the key's previous records are. They may be before the start of the log.
    /// Knowing several lets a search load them side by side.
    previous: [u32; 3],
    is_newest: bool,
}

/// A search gives up once it has passed over this many more records than it has found.
const MOST_PASSED_OVER: usize = 24;

/// What stands at the start of a log.
pub(super) enum Oldest {
    /// The last record of this key's chain has been dropped.
    EndOfChain(Slot),
    /// This key's record is far ahead of its time, and would keep expired ones in memory.
    InTheWay(Slot),
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self { links: VecDeque::new(), records: VecDeque::new(), first: 1, found: Vec::new() }
    }
}

impl<T> Log<T> {
    #[inline(always)]
    fn place(&self, chain: Chain) -> Option<usize> {
        chain.newest.checked_sub(self.first).map(|place| place as usize)
    }

    /// The places of a chain's records, newest first.
    #[inline(always)]
    fn places(links: &VecDeque<Link>, newest: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(newest, |&place| place.checked_sub(links[place].previous[0] as usize))
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, chain: Chain) {
        if let Some(link) = self.place(chain).and_then(|place| self.links.get(place)) {
            will_read(link, 1);
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, chain: &mut Chain, slot: Slot, time: Timestamp, record: T) {
        let len = self.links.len();
        assert!(len < u32::MAX as usize, "under 2^32 records of a join on one worker");
        let previous = self.place(*chain).map_or([u32::MAX; 3], |place| {
            let (link, back) = (&mut self.links[place], (len - place) as u32);
            link.is_newest = false;
            [back, back.saturating_add(link.previous[0]), back.saturating_add(link.previous[1])]
        });
        if len == self.links.capacity() || len == self.records.capacity() {
            self.grow();
        }
        self.links.push_back(Link { time, previous, is_newest: true });
        self.records.push_back(Some((slot, record)));
        *chain = Chain { newest: self.first + len as u64, latest: chain.latest.max(time) };
    }

    #[cold]
    fn grow(&mut self) {
        fn double<E>(entries: &mut VecDeque<E>) {
            let mut larger = VecDeque::from(table((2 * entries.len()).max(4)));
            larger.append(entries);
            *entries = larger;
        }
        double(&mut self.links);
        double(&mut self.records);
    }

    /// Finds a chain's records within `times`, for `for_each_found`. It gives `false` if the chain has
    /// too many others, in which case an ordered map would serve its key better.
    #[inline(always)]
    pub(super) fn search(&mut self, chain: Chain, times: &RangeInclusive<Timestamp>) -> bool {
        self.found.clear();
        if chain.latest < *times.start() {
            return true;
        }
        for (seen, place) in Self::places(&self.links, self.place(chain)).enumerate() {
            let Link { time, previous, .. } = self.links[place];
            for &back in &previous[1..] {
                if let Some(link) = self.links.get(place.wrapping_sub(back as usize)) {
                    will_read(&link.time, 1);
                }
            }
            if times.contains(&time) {
                will_read(&self.records[place], 1);
                self.found.push((time, place));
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
        mut visit: impl FnMut(Timestamp, &mut T) -> Flow,
    ) -> Flow {
        if !self.found.is_sorted_by(|newer, older| newer >= older) {
            self.found.sort_unstable_by(|a, b| b.cmp(a));
        }
        self.found.iter().rev().try_for_each(|&(time, place)| {
            let (_, record) = self.records[place].as_mut().expect("a chain has its records");
            visit(time, record)
        })
    }

    /// A chain's records, by time and then by arrival.
    pub(super) fn records(&self, chain: Chain) -> impl Iterator<Item = (Timestamp, &T)> {
        let sorted = self.sorted(chain).into_iter();
        sorted.filter_map(|(time, place)| Some((time, &self.records[place].as_ref()?.1)))
    }

    /// Takes a chain's records out, in the same order.
    pub(super) fn take(&mut self, chain: &mut Chain) -> impl Iterator<Item = (Timestamp, T)> {
        let sorted = self.sorted(std::mem::replace(chain, Chain::EMPTY)).into_iter();
        sorted.filter_map(|(time, place)| Some((time, self.records[place].take()?.1)))
    }

    fn sorted(&self, chain: Chain) -> Vec<(Timestamp, usize)> {
        let places = Self::places(&self.links, self.place(chain));
        let mut sorted = Vec::from_iter(places.map(|place| (self.links[place].time, place)));
        sorted.sort_unstable();
        sorted
    }

    pub(super) fn oldest_time(&self) -> Option<Timestamp> {
        self.links.front().map(|link| link.time)
    }

    /// Drops the expired records at the start, until there is something for the caller to do.
    #[inline(always)]
    pub(super) fn expire(&mut self, has_expired: impl Fn(Timestamp) -> bool) -> Option<Oldest> {
        while let Some(&Link { time, is_newest, .. }) = self.links.front() {
            let owner = self.records[0].as_ref().map(|&(slot, _)| slot);
            if owner.is_some() && !has_expired(time) {
                let len = self.links.len();
                let is_in_the_way = len > 64 && has_expired(self.links[len / 2].time);
                return owner.filter(|_| is_in_the_way).map(Oldest::InTheWay);
            }
            self.drop_oldest();
            if let Some(slot) = owner.filter(|_| is_newest) {
                return Some(Oldest::EndOfChain(slot));
            }
        }
        None
    }

    #[inline(always)]
    fn drop_oldest(&mut self) {
        self.links.pop_front();
        self.records.pop_front();
        self.first += 1;
        if self.links.capacity() > 8 * self.links.len() + 4096 {
            std::hint::cold_path();
            self.links.shrink_to(2 * self.links.len());
            self.records.shrink_to(2 * self.records.len());
        }
    }
}
