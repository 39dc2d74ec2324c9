//! Sliding windows of an invertible aggregate. Each key has one total, which a pane is merged into
//! as it closes, and subtracted from after its last window.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::base::{Key, Result};
use crate::operators::aggregate::Accumulate;
use crate::operators::window::geometry::Ends;
use crate::operators::window::panes::OpenPanes;
use crate::state::{SortedRun, Sorter};

/// The total of one key's closed panes.
struct RunningTotal<Acc> {
    acc: Acc,
    /// How many panes are in the total. The key is removed with the last of them.
    panes: u32,
}

impl<Acc> RunningTotal<Acc> {
    #[inline(always)]
    fn new<T: Clone>(fold: &impl Accumulate<T, Acc = Acc>) -> Self {
        Self { acc: fold.create(), panes: 0 }
    }

    #[inline(always)]
    fn add<T: Clone>(&mut self, fold: &impl Accumulate<T, Acc = Acc>, pane: &Acc) {
        fold.merge(&mut self.acc, pane);
        self.panes += 1;
    }
}

/// The totals of all keys, and the closed panes that must later be subtracted from them.
pub(super) struct RunningTotals<K, Acc> {
    totals: SortedRun<K, RunningTotal<Acc>>,
    /// The panes that are in the totals, by the ends of their last and then their first window.
    closed: BTreeMap<(i128, i128), SortedRun<K, Acc>>,
    sorter: Sorter<K, Acc>,
    spare_totals: SortedRun<K, RunningTotal<Acc>>,
    spare: Vec<SortedRun<K, Acc>>,
}

impl<K, Acc> Default for RunningTotals<K, Acc> {
    fn default() -> Self {
        Self {
            totals: SortedRun::default(),
            closed: BTreeMap::new(),
            sorter: Sorter::default(),
            spare_totals: SortedRun::default(),
            spare: Vec::new(),
        }
    }
}

impl<K: Key, Acc> RunningTotals<K, Acc> {
    pub(super) fn keys(&self) -> usize {
        self.totals.len()
    }

    /// The form of `key` that the next window's row shows. Equal keys can differ in what `Eq` ignores.
    pub(super) fn key_as_emitted<'k>(&'k self, key: &'k K) -> &'k K {
        self.totals.find_key(key).unwrap_or(key)
    }

    /// Each pane of each key, with the end of its last window.
    pub(super) fn closed(&self) -> impl Iterator<Item = (&K, i128, &Acc)> {
        let panes = self.closed.iter();
        panes.flat_map(|(&(last, _), pane)| pane.iter().map(move |(key, acc)| (key, last, acc)))
    }

    /// Closes the open panes of the window that ends at `end`, and merges them into the totals. The last
    /// pane, which is mostly the only one, is returned instead if it has a later window. The firing then
    /// merges that pane in, since it visits each key anyway.
    #[inline(never)]
    fn close<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        open: &mut OpenPanes<K, Acc>,
        end: i128,
    ) -> Option<(Ends, SortedRun<K, Acc>)> {
        let mut panes = SmallVec::<[_; 2]>::new();
        while let Some((ends, entries)) = open.close(end) {
            entries.for_each(|(key, acc)| self.sorter.push(key, acc));
            let mut pane = self.spare.pop().unwrap_or_default();
            self.sorter.drain().for_each(|(key, acc)| pane.push(key, acc));
            panes.push((ends, pane));
        }
        // The firing subtracts the panes that have no later window, so such a pane must be in `closed` by
        // then.
        let is_left = panes.last().is_some_and(|(ends, _)| ends.last > end);
        let last = if is_left { panes.pop() } else { None };
        // All panes go in with one merge, since each merge can move every total.
        let mut updates = Vec::from_iter(panes.iter().flat_map(|(_, pane)| pane.iter()));
        updates.sort_by(|a, b| a.0.cmp(&b.0));
        let updates = updates.into_iter().map(|(key, acc)| (key.clone(), acc));
        self.totals.merge(updates, |key, acc, total| match total {
            Some(total) => {
                total.add(fold, acc);
                None
            }
            None => {
                let mut total = RunningTotal::new(fold);
                total.add(fold, acc);
                Some((key, total))
            }
        });
        self.closed
            .extend(panes.into_iter().map(|(ends, pane)| ((ends.last, ends.first), pane)));
        last
    }

    /// Visits each key's total for the window that ends at `end`, in order, and takes out the panes
    /// that have no later window.
    #[inline(always)]
    pub(super) fn fire<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        (open, end): (&mut OpenPanes<K, Acc>, i128),
        mut visit: impl FnMut(&K, &Acc) -> Result<()>,
    ) -> Result<()> {
        let (ends, entering) = self.close(fold, open, end).unzip();
        let (entering, mut expired) = (entering.unwrap_or_default(), self.take_expired(end));
        let mut leaving = expired.iter().as_slice();
        self.totals.merge_and_scan(
            (&entering, &mut self.spare_totals),
            (|| RunningTotal::new(fold), |total, pane| total.add(fold, pane)),
            #[inline(always)]
            move |key, total| {
                visit(key, &total.acc)?;
                while let [(next, pane), rest @ ..] = leaving
                    && next == key
                {
                    leaving = rest;
                    total.panes -= 1;
                    if total.panes == 0 {
                        return Ok(false);
                    }
                    fold.subtract(&mut total.acc, pane);
                }
                Ok(true)
            },
        )?;
        self.closed
            .extend(ends.map(|ends| ((ends.last, ends.first), entering)));
        expired.drain();
        self.spare.push(expired);
        Ok(())
    }

    /// The panes whose last window ends at `end`, as one run.
    #[inline(never)]
    fn take_expired(&mut self, end: i128) -> SortedRun<K, Acc> {
        let Self { closed, spare, .. } = self;
        let mut pop = || Some(closed.first_entry().filter(|pane| pane.key().0 <= end)?.remove());
        let mut expired = pop().or_else(|| spare.pop()).unwrap_or_default();
        let before = spare.len();
        spare.extend(std::iter::from_fn(pop));
        expired.interleave(&mut spare[before..]);
        expired
    }
}
