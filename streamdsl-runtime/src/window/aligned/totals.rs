//! Sliding windows of an invertible aggregate. Each key has one total, which a pane is merged into
//! as it closes, and subtracted from after its last window.

use std::collections::BTreeMap;

use crate::aggregate::Accumulate;
use crate::data::Key;
use crate::flow::Flow;
use crate::state::{SortedRun, Sorter};
use crate::window::geometry::Ends;
use crate::window::panes::OpenPanes;

struct Total<Acc> {
    acc: Acc,
    panes: u32,
}

pub(super) struct RunningTotals<K, Acc> {
    totals: SortedRun<K, Total<Acc>>,
    /// The panes that are in the totals, by the ends of their last and then their first window.
    closed: BTreeMap<(i128, i128), SortedRun<K, Acc>>,
    /// The panes that are being closed, and their entries, each with its pane's place in that list.
    closing: Vec<(Ends, SortedRun<K, Acc>)>,
    entering: Sorter<K, (u32, Acc)>,
    spare: Vec<SortedRun<K, Acc>>,
}

impl<K, Acc> Default for RunningTotals<K, Acc> {
    fn default() -> Self {
        Self {
            totals: SortedRun::default(),
            closed: BTreeMap::new(),
            closing: Vec::new(),
            entering: Sorter::default(),
            spare: Vec::new(),
        }
    }
}

impl<K: Key, Acc> RunningTotals<K, Acc> {
    pub(super) fn keys(&self) -> usize {
        self.totals.len()
    }

    /// Equal keys can be spelled differently. This gives the spelling that the next window's row shows.
    pub(super) fn spelled<'k>(&'k self, key: &'k K) -> &'k K {
        self.totals.find_key(key).unwrap_or(key)
    }

    /// Each pane of each key, with the end of its last window.
    pub(super) fn closed(&self) -> impl Iterator<Item = (&K, i128, &Acc)> {
        let panes = self.closed.iter();
        panes.flat_map(|(&(last, _), pane)| pane.iter().map(move |(key, acc)| (key, last, acc)))
    }

    /// Merges in the open panes of the window that ends at `end`.
    #[inline(never)]
    pub(super) fn close<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        open: &mut OpenPanes<K, Acc>,
        end: i128,
    ) {
        let Self { totals, closed, closing, entering, spare } = self;
        while let Some((ends, entries)) = open.close(end) {
            let pane = closing.len() as u32;
            entries.for_each(|(key, acc)| entering.push(key, (pane, acc)));
            closing.push((ends, spare.pop().unwrap_or_default()));
        }
        totals.merge(
            entering.drain(),
            #[inline(always)]
            |key, (pane, acc), total| {
                let add_to = |total: &mut Total<Acc>| {
                    fold.merge(&mut total.acc, &acc);
                    total.panes += 1;
                };
                let new = match total {
                    Some(total) => {
                        add_to(total);
                        None
                    }
                    None => {
                        let mut total = Total { acc: fold.create(), panes: 0 };
                        add_to(&mut total);
                        Some((key.clone(), total))
                    }
                };
                closing[pane as usize].1.push(key, acc);
                new
            },
        );
        closed.extend(closing.drain(..).map(|(ends, pane)| ((ends.last, ends.first), pane)));
    }

    /// Visits each key's total, in order, and then takes out the panes that have no later window.
    #[inline(always)]
    pub(super) fn fire<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        end: i128,
        mut visit: impl FnMut(&K, &Acc) -> Flow,
    ) -> Flow {
        let mut expired = self.take_expired(end);
        let mut leaving = expired.iter().as_slice();
        self.totals.scan(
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
