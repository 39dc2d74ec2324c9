//! The open panes of tumbling and sliding windows. A *pane* holds the records that belong to the same
//! windows.

use std::collections::BTreeMap;

use super::geometry::Ends;
use crate::base::Key;
use crate::state::{Entry, KeyedState, Lookups, Slot};
use crate::time::Timestamp;

/// A cache of the two spans of time that were used last, each with the pane `P` that its records go to.
/// There are two, since disorder makes records alternate around a boundary.
pub(super) struct RecentPanes<P>([(Timestamp, Timestamp, P); 2]);

impl<P: Copy + Default> Default for RecentPanes<P> {
    fn default() -> Self {
        Self([(Timestamp::MAX, Timestamp::MIN, P::default()); 2])
    }
}

impl<P: Copy> RecentPanes<P> {
    #[inline(always)]
    pub(super) fn latest(&self) -> P {
        self.0[0].2
    }

    /// Whether either span holds `time`. If so, `latest` now gives that span's pane.
    #[inline(always)]
    pub(super) fn find(&mut self, time: Timestamp) -> bool {
        let holds = |&(from, to, _): &(Timestamp, Timestamp, P)| from <= time && time <= to;
        if !holds(&self.0[0]) {
            std::hint::cold_path();
            if !holds(&self.0[1]) {
                return false;
            }
            self.0.swap(0, 1);
        }
        true
    }

    pub(super) fn remember(&mut self, (from, to): (Timestamp, Timestamp), pane: P) {
        self.0 = [(from, to, pane), self.0[0]];
    }
}

/// The panes that still take records, each as a table of accumulators by key.
pub(super) struct OpenPanes<K, Acc> {
    /// The number of each pane's table, by the ends of the pane's first and last window.
    by_ends: BTreeMap<Ends, usize>,
    pub(super) tables: Vec<KeyedState<K, Acc>>,
    /// The numbers of the tables that no pane is using.
    free: Vec<usize>,
    pub(super) recent: RecentPanes<usize>,
}

impl<K, Acc> Default for OpenPanes<K, Acc> {
    fn default() -> Self {
        // An empty `RecentPanes` points at table 0, for prefetching.
        let (tables, free) = (vec![KeyedState::default()], vec![0]);
        Self { by_ends: BTreeMap::new(), tables, free, recent: RecentPanes::default() }
    }
}

impl<K: Key, Acc> OpenPanes<K, Acc> {
    /// The number of a pane's table, which is opened if need be.
    pub(super) fn table(&mut self, ends: Ends) -> usize {
        *self.by_ends.entry(ends).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.tables.push(KeyedState::default());
                self.tables.len() - 1
            })
        })
    }

    /// The end of the first window that has an open pane.
    #[inline]
    pub(super) fn first_end(&self) -> Option<i128> {
        self.by_ends.first_key_value().map(|(ends, _)| ends.first)
    }

    /// The view for prefetching lookups in the most recent pane, where the next records will probably go.
    #[inline(always)]
    pub(super) fn lookups(&self) -> Lookups<'_> {
        self.tables[self.recent.latest()].lookups()
    }

    /// Prefetches the text of the key in the guessed slot of the most recent pane.
    #[inline(always)]
    pub(super) fn prefetch_key(&self, guess: Slot) {
        self.tables[self.recent.latest()].prefetch_key(guess);
    }

    /// How many keys each pane has.
    pub(super) fn sizes(&self) -> impl Iterator<Item = usize> {
        self.iter().map(|(_, table)| table.len())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Ends, &KeyedState<K, Acc>)> {
        self.by_ends.iter().map(|(&ends, &table)| (ends, &self.tables[table]))
    }

    /// Closes the next pane that is part of the window ending at `end`, and gives its entries.
    #[inline]
    pub(super) fn close(&mut self, end: i128) -> Option<(Ends, impl Iterator<Item = (K, Acc)>)> {
        let first = self.by_ends.first_entry().filter(|first| first.key().first <= end)?;
        let (ends, table) = first.remove_entry();
        self.free.push(table);
        self.recent = RecentPanes::default();
        let entries = self.tables[table].drain().flatten();
        Some((ends, entries.map(|Entry { key, value, .. }| (key, value))))
    }
}
