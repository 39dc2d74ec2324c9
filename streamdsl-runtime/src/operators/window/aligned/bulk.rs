//! One key's panes, of which the bulky fields are kept apart.
//!
//! The stacks hold a total for each pane, which for a distinct count would be a copy of the window's
//! values for each. So such fields are added to the window's total as a pane comes, and subtracted as it
//! goes, just as if the aggregate had no others.

use std::collections::VecDeque;

use super::two_stacks::TwoStacks;
use crate::operators::aggregate::Accumulate;

/// Moves the bulky fields to an accumulator that has nothing else.
pub(super) fn take_bulk<T: Clone, A: Accumulate<T>>(fold: &A, acc: &mut A::Acc) -> A::Acc {
    let mut bulk = fold.create();
    fold.swap_bulk(acc, &mut bulk);
    bulk
}

/// Its methods keep the bulky fields of `total` up to date. The others wait for `refresh`.
pub(super) struct Panes<Acc> {
    pub(super) stacks: TwoStacks<Acc>,
    /// By expiry.
    pub(super) bulk: VecDeque<(i128, Acc)>,
}

impl<Acc> Default for Panes<Acc> {
    fn default() -> Self {
        Self { stacks: TwoStacks::default(), bulk: VecDeque::new() }
    }
}

impl<Acc: Clone> Panes<Acc> {
    pub(super) fn restored<T: Clone, A: Accumulate<T, Acc = Acc>>(
        fold: &A,
        mut stacks: TwoStacks<Acc>,
        total: &mut Acc,
    ) -> Self {
        let bulk = if A::HAS_BULK { stacks.take_bulk(fold) } else { VecDeque::new() };
        bulk.iter().for_each(|(_, part)| fold.merge(total, part));
        Self { stacks, bulk }
    }

    /// Takes a pane's bulky fields, before the rest of it goes into the stacks.
    #[inline(always)]
    pub(super) fn add_bulk<T: Clone, A: Accumulate<T, Acc = Acc>>(
        &mut self,
        fold: &A,
        (expiry, pane): (i128, &mut Acc),
        total: &mut Acc,
    ) {
        if A::HAS_BULK {
            let part = take_bulk(fold, pane);
            fold.merge(total, &part);
            self.bulk
                .insert(self.bulk.partition_point(|own| own.0 <= expiry), (expiry, part));
        }
    }

    /// Takes out the pane that expires first.
    #[inline(always)]
    pub(super) fn expire<T: Clone, A: Accumulate<T, Acc = Acc>>(
        &mut self,
        fold: &A,
        total: &mut Acc,
    ) {
        if A::HAS_BULK {
            let expiry = self.stacks.first_expiry();
            while let Some((_, part)) = self.bulk.pop_front_if(|own| Some(own.0) == expiry) {
                fold.subtract_bulk(total, &part);
            }
        }
        self.stacks.expire(fold);
    }

    /// If there is just one pane, makes `total` that pane, and is left empty.
    #[inline(always)]
    pub(super) fn collapse_if_single<T: Clone>(
        &mut self,
        fold: &impl Accumulate<T, Acc = Acc>,
        total: &mut Acc,
    ) -> bool {
        let Some(mut only) = self.stacks.take_only() else { return false };
        fold.swap_bulk(&mut only, total);
        *total = only;
        self.bulk.clear();
        true
    }

    #[inline(always)]
    pub(super) fn refresh<T: Clone, A: Accumulate<T, Acc = Acc>>(&self, fold: &A, total: &mut Acc) {
        let bulk = A::HAS_BULK.then(|| take_bulk(fold, total));
        self.stacks.total(fold, total);
        if let Some(mut bulk) = bulk {
            fold.swap_bulk(total, &mut bulk);
        }
    }
}
