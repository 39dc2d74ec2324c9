//! One key's panes, with their *bulky* fields kept apart. Those are the fields that grow with their records
//! and can be subtracted, as a distinct count can.
//!
//! The stacks hold a partial total for each pane, so each pane would hold a copy of up to a window's
//! distinct values. Instead, bulky fields are added to the window's total as a pane comes, and subtracted
//! as it goes.

use std::collections::VecDeque;

use super::two_stacks::TwoStacks;
use crate::operators::aggregate::Accumulate;

/// Moves the bulky fields to an accumulator that has nothing else.
pub(super) fn take_bulk<T: Clone, A: Accumulate<T>>(fold: &A, acc: &mut A::Acc) -> A::Acc {
    let mut bulk = fold.create();
    fold.swap_bulk(acc, &mut bulk);
    bulk
}

/// One key's panes. The methods keep the bulky fields of the window's `total` up to date. Its other fields
/// are out of date until `refresh`.
pub(super) struct Panes<Acc> {
    /// The panes, without their bulky fields.
    pub(super) stacks: TwoStacks<Acc>,
    /// Each pane's expiry and bulky fields, in the order of expiry.
    pub(super) bulk: VecDeque<(i128, Acc)>,
}

impl<Acc> Default for Panes<Acc> {
    fn default() -> Self {
        Self { stacks: TwoStacks::default(), bulk: VecDeque::new() }
    }
}

impl<Acc: Clone> Panes<Acc> {
    /// Splits the bulky fields off restored stacks, and adds them to `total`.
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

    /// If just one pane is left, moves it into `total`, leaves `self` empty and gives `true`.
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

    /// Computes the fields of `total` that are not bulky anew, from the stacks.
    #[inline(always)]
    pub(super) fn refresh<T: Clone, A: Accumulate<T, Acc = Acc>>(&self, fold: &A, total: &mut Acc) {
        let bulk = A::HAS_BULK.then(|| take_bulk(fold, total));
        self.stacks.total(fold, total);
        if let Some(mut bulk) = bulk {
            fold.swap_bulk(total, &mut bulk);
        }
    }
}
