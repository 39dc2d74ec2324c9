//! Combines closed panes into sliding windows, at a cost that does not grow with the overlap.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::aggregate::Accumulate;
use crate::data::Key;
use crate::flow::Flow;
use crate::state::{Entry, KeyHash, KeyHint, KeyedState, Lookups, Slot};

/// How many entries ahead a lookup is prefetched.
const LOOKAHEAD: usize = 16;

/// One key's panes, and their combination.
pub trait Combined<Acc>: Sized {
    /// What is needed to take a pane out again.
    type Receipt;

    fn new<T: Clone>(fold: &impl Accumulate<T, Acc = Acc>, spare: &mut Vec<Self>) -> Self;

    /// Adds a pane whose last window ends at `expiry`. There is no receipt if it joins another.
    fn add<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        expiry: i128,
        pane: Acc,
    ) -> Option<Self::Receipt>;

    /// Takes out the pane that expires first, and says whether it was the only one.
    fn expire<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        receipt: &Self::Receipt,
    ) -> bool;

    fn total<T: Clone>(
        &self,
        fold: &impl Accumulate<T, Acc = Acc>,
        visit: impl FnOnce(&Acc) -> Flow,
    ) -> Flow;

    /// Offers this empty one's memory to a later key.
    fn recycle(self, _spare: &mut Vec<Self>) {}
}

/// For an invertible aggregate: one total, which a pane is merged into and later subtracted from.
pub struct RunningTotal<Acc> {
    total: Acc,
    panes: u32,
}

impl<Acc> Combined<Acc> for RunningTotal<Acc> {
    type Receipt = Acc;

    #[inline(always)]
    fn new<T: Clone>(fold: &impl Accumulate<T, Acc = Acc>, _spare: &mut Vec<Self>) -> Self {
        Self { total: fold.create(), panes: 0 }
    }

    #[inline(always)]
    fn add<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        _expiry: i128,
        pane: Acc,
    ) -> Option<Acc> {
        fold.merge(&mut self.total, &pane);
        self.panes += 1;
        Some(pane)
    }

    #[inline(always)]
    fn expire<T: Clone>(&mut self, fold: &impl Accumulate<T, Acc = Acc>, pane: &Acc) -> bool {
        fold.subtract(&mut self.total, pane);
        self.panes -= 1;
        self.panes == 0
    }

    #[inline(always)]
    fn total<T: Clone>(
        &self,
        _fold: &impl Accumulate<T, Acc = Acc>,
        visit: impl FnOnce(&Acc) -> Flow,
    ) -> Flow {
        visit(&self.total)
    }
}

/// For an aggregate with no inverse: a queue of panes, as two stacks.
#[derive(Serialize, Deserialize)]
pub struct TwoStacks<Acc> {
    /// By expiry. Each of the first `old` holds the total from itself to the last of those.
    panes: VecDeque<(i128, Acc)>,
    /// At least 1, unless there are no panes.
    old: usize,
    /// The total of the other panes.
    recent: Option<Acc>,
}

impl<Acc> TwoStacks<Acc> {
    pub(super) fn borrowed(&self) -> TwoStacks<&Acc> {
        let panes = self.panes.iter().map(|(expiry, pane)| (*expiry, pane)).collect();
        TwoStacks { panes, old: self.old, recent: self.recent.as_ref() }
    }
}

impl<Acc: Clone> Combined<Acc> for TwoStacks<Acc> {
    type Receipt = ();

    fn new<T: Clone>(_fold: &impl Accumulate<T, Acc = Acc>, spare: &mut Vec<Self>) -> Self {
        spare.pop().unwrap_or_else(|| Self {
            panes: VecDeque::with_capacity(1),
            old: 0,
            recent: None,
        })
    }

    fn add<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        expiry: i128,
        mut pane: Acc,
    ) -> Option<()> {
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
                return None;
            }
            Some((_, rest)) if is_old => fold.merge(&mut pane, rest),
            _ => {}
        }
        self.old += usize::from(is_old);
        self.panes.insert(at, (expiry, pane));
        Some(())
    }

    fn expire<T: Clone>(&mut self, fold: &impl Accumulate<T, Acc = Acc>, (): &()) -> bool {
        self.panes.pop_front();
        self.old -= 1;
        if self.old == 0 {
            self.panes.iter_mut().rev().reduce(|rest, pane| {
                fold.merge(&mut pane.1, &rest.1);
                pane
            });
            (self.old, self.recent) = (self.panes.len(), None);
        }
        self.panes.is_empty()
    }

    #[inline]
    fn total<T: Clone>(
        &self,
        fold: &impl Accumulate<T, Acc = Acc>,
        visit: impl FnOnce(&Acc) -> Flow,
    ) -> Flow {
        let old = &self.panes[0].1;
        let Some(recent) = &self.recent else { return visit(old) };
        let mut total = old.clone();
        fold.merge(&mut total, recent);
        visit(&total)
    }

    fn recycle(self, spare: &mut Vec<Self>) {
        spare.push(self);
    }
}

/// The closed panes of all keys.
pub struct Panes<K, Acc, C: Combined<Acc>> {
    pub(super) keys: KeyedState<K, C>,
    /// By the end of the last window that they are in.
    receipts: BTreeMap<i128, Vec<(Slot, C::Receipt)>>,
    spare_receipts: Vec<(Slot, C::Receipt)>,
    spare: Vec<C>,
    emptied: Vec<Slot>,
}

impl<K, Acc, C: Combined<Acc>> Default for Panes<K, Acc, C> {
    fn default() -> Self {
        Self {
            keys: KeyedState::default(),
            receipts: BTreeMap::new(),
            spare_receipts: Vec::new(),
            spare: Vec::new(),
            emptied: Vec::new(),
        }
    }
}

impl<K: Key, Acc> Panes<K, Acc, RunningTotal<Acc>> {
    /// Each pane of each key, with its expiry.
    pub(super) fn closed(&self) -> impl Iterator<Item = (&K, i128, &Acc)> {
        self.receipts.iter().flat_map(move |(&expiry, receipts)| {
            receipts
                .iter()
                .map(move |(slot, pane)| (&self.keys.entry(*slot).key, expiry, pane))
        })
    }

    pub(super) fn restore<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        (hash, key): (KeyHint, &K),
        expiry: i128,
        pane: Acc,
    ) {
        let (slot, _, total) = self
            .keys
            .get_or_insert(hash, key, || RunningTotal::new(fold, &mut self.spare));
        self.receipts
            .entry(expiry)
            .or_default()
            .extend(total.add(fold, expiry, pane).map(|pane| (slot, pane)));
    }
}

impl<K: Key, Acc: Clone> Panes<K, Acc, TwoStacks<Acc>> {
    pub(super) fn restore(&mut self, (hash, key): (KeyHint, K), stacks: TwoStacks<Acc>) {
        let slot = self.keys.slot(hash, key, || stacks);
        for &(expiry, _) in &self.keys.entry(slot).value.panes {
            self.receipts.entry(expiry).or_default().push((slot, ()));
        }
    }
}

impl<K: Key, Acc, C: Combined<Acc>> Panes<K, Acc, C> {
    /// Empties `pane` into the totals, until the window that ends at `expiry` has fired.
    #[inline(never)]
    pub(super) fn close<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        pane: &mut KeyedState<K, Acc>,
        expiry: i128,
    ) {
        let Self { keys, receipts, spare_receipts, spare, .. } = self;
        let receipts = receipts
            .entry(expiry)
            .or_insert_with(|| std::mem::take(spare_receipts));
        receipts.reserve(pane.len());
        let hash =
            |entry: &Option<Entry<K, Acc>>| entry.as_ref().map_or(KeyHash::ANY, |entry| entry.hash);
        let mut entries = pane.drain();
        let mut coming = [0; Lookups::GROUP];
        while entries.len() > 0 {
            let (guesses, later) = (coming, entries.as_slice().get(Lookups::GROUP..));
            keys.lookups().prepare(later.unwrap_or_default(), hash, &mut coming);
            for (guess, entry) in guesses.into_iter().zip(&mut entries) {
                let Some(entry) = entry else { continue };
                let (slot, _, combined) =
                    keys.get_or_insert(KeyHint { hash: entry.hash, guess }, &entry.key, || {
                        C::new(fold, spare)
                    });
                receipts
                    .extend(combined.add(fold, expiry, entry.value).map(|receipt| (slot, receipt)));
            }
        }
    }

    /// Forgets the panes whose last window ended at `end`, and the keys that have no other.
    #[inline(never)]
    pub(super) fn expire<T: Clone>(&mut self, fold: &impl Accumulate<T, Acc = Acc>, end: i128) {
        let Some(mut receipts) = self.receipts.remove(&end) else { return };
        let Self { keys, spare, emptied, .. } = self;
        // Whether a key is left empty cannot be predicted, so those are gathered without a branch.
        emptied.resize(receipts.len(), 0);
        let mut count = 0;
        for (at, (slot, receipt)) in receipts.iter().enumerate() {
            if let Some((coming, _)) = receipts.get(at + LOOKAHEAD) {
                keys.prefetch_slot(*coming);
            }
            emptied[count] = *slot;
            count += usize::from(keys.at(*slot).1.expire(fold, receipt));
        }
        let emptied = &emptied[..count];
        for (at, &slot) in emptied.iter().enumerate() {
            if let Some(&coming) = emptied.get(at + LOOKAHEAD) {
                keys.prefetch(keys.entry(coming).hash);
            }
            keys.remove(slot).value.recycle(spare);
        }
        receipts.clear();
        self.spare_receipts = receipts;
    }
}
