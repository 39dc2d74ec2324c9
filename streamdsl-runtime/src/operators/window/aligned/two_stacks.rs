//! One key's queue of panes, whose total costs the same however many there are.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::bulk::take_bulk;
use crate::operators::aggregate::Accumulate;

/// A queue of panes, as two stacks: the *old* panes at the front, and the *recent* ones behind them. The
/// total of all panes is one merge, of the first old entry with `recent`. When the last old pane expires,
/// the recent panes become the old ones. A pane's expiry is the end of its last window.
#[derive(Serialize, Deserialize)]
pub struct TwoStacks<Acc> {
    /// The panes with their expiries, in that order. An old pane's entry holds the total from that pane to
    /// the last old pane. A recent pane's entry holds that pane alone.
    panes: VecDeque<(i128, Acc)>,
    /// How many panes are old. At least 1, unless there are no panes.
    old: usize,
    /// The total of the recent panes, if there are any.
    recent: Option<Acc>,
}

impl<Acc> Default for TwoStacks<Acc> {
    fn default() -> Self {
        Self { panes: VecDeque::new(), old: 0, recent: None }
    }
}

impl<Acc> TwoStacks<Acc> {
    pub(super) fn borrowed(&self) -> TwoStacks<&Acc> {
        let panes = self.panes.iter().map(|(expiry, pane)| (*expiry, pane)).collect();
        TwoStacks { panes, old: self.old, recent: self.recent.as_ref() }
    }

    pub(super) fn accumulators_mut(&mut self) -> impl Iterator<Item = &mut Acc> {
        self.panes.iter_mut().map(|(_, pane)| pane).chain(&mut self.recent)
    }

    #[inline]
    pub(super) fn first_expiry(&self) -> Option<i128> {
        self.panes.front().map(|(expiry, _)| *expiry)
    }

    /// Gives an empty queue its first pane.
    #[inline]
    pub(super) fn start(&mut self, expiry: i128, pane: Acc) {
        self.panes.push_back((expiry, pane));
        self.old = 1;
    }

    /// If the queue has just one pane, takes that pane out.
    #[inline]
    pub(super) fn take_only(&mut self) -> Option<Acc> {
        if self.panes.len() != 1 {
            return None;
        }
        self.old = 0;
        self.panes.pop_front().map(|(_, pane)| pane)
    }
}

impl<Acc: Clone> TwoStacks<Acc> {
    /// Adds a pane in the order of its expiry, or merges it into the pane that has the same expiry.
    #[inline]
    pub(super) fn add<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        expiry: i128,
        mut pane: Acc,
    ) {
        let at = match self.panes.back() {
            Some(&(last, _)) if last >= expiry => self.panes.partition_point(|p| p.0 < expiry),
            _ => self.panes.len(),
        };
        let is_old = at < self.old || self.panes.is_empty();
        match &mut self.recent {
            _ if is_old => self
                .panes
                .range_mut(..at)
                .for_each(|(_, total)| fold.merge(total, &pane)),
            Some(recent) => fold.merge(recent, &pane),
            None => self.recent = Some(pane.clone()),
        }
        match self.panes.get_mut(at) {
            Some((next, same)) if *next == expiry => {
                fold.merge(same, &pane);
                return;
            }
            Some((_, rest)) if is_old => fold.merge(&mut pane, rest),
            _ => {}
        }
        self.old += usize::from(is_old);
        self.panes.insert(at, (expiry, pane));
    }

    /// Takes the bulky fields out of restored stacks, and gives each pane's own share of them, with its
    /// expiry.
    pub(super) fn take_bulk<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
    ) -> VecDeque<(i128, Acc)> {
        self.recent
            .iter_mut()
            .for_each(|recent| drop(take_bulk(fold, recent)));
        let parts = self
            .panes
            .iter_mut()
            .map(|(expiry, pane)| (*expiry, take_bulk(fold, pane)));
        let mut parts = Vec::from_iter(parts);
        for next in 1..self.old {
            let (before, rest) = parts.split_at_mut(next);
            fold.subtract_bulk(&mut before[next - 1].1, &rest[0].1);
        }
        parts.into()
    }

    /// Takes out the pane that expires first.
    #[inline]
    pub(super) fn expire<T: Clone>(&mut self, fold: &impl Accumulate<T, Acc = Acc>) {
        self.panes.pop_front();
        self.old -= 1;
        if self.old == 0 {
            self.panes.iter_mut().rev().reduce(|rest, pane| {
                fold.merge(&mut pane.1, &rest.1);
                pane
            });
            (self.old, self.recent) = (self.panes.len(), None);
        }
    }

    /// Sets `total` to the total of all panes. There must be at least one pane.
    #[inline]
    pub(super) fn total<T: Clone>(&self, fold: &impl Accumulate<T, Acc = Acc>, total: &mut Acc) {
        total.clone_from(&self.panes[0].1);
        self.recent.iter().for_each(|recent| fold.merge(total, recent));
    }
}
