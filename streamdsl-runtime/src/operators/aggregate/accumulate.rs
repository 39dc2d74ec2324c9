//! The one shape in which operators see aggregates, reducers and buffers.

use std::borrow::Cow;

use super::{Aggregate, Arrival, Class, Merge};
use crate::base::Data;

pub trait Accumulate<T: Clone>: Send + Sync {
    type Acc: Data;

    const CLASS: Class = Class::InOrder;

    /// Whether records can be added up in any runs and those merged, with no trace of the runs.
    const IS_EXACT: bool = false;

    /// Whether accumulators that have been stamped can be merged in any order, whatever the class.
    const IS_STAMPED: bool = false;

    /// Whether some of its fields grow with their records and can be subtracted, as a distinct count
    /// can. Sliding windows keep one total of those *bulky* fields, and never copy it.
    const HAS_BULK: bool = false;

    const KEEPS_RECORDS: bool = true;

    /// Whether the accumulator is just the records, in their order.
    const IS_BUFFER: bool = false;

    /// The aggregate's name, if it is one.
    fn name(&self) -> Option<&'static str> {
        None
    }

    fn create(&self) -> Self::Acc;

    /// The record is borrowed if other windows need it too.
    fn add(&self, acc: &mut Self::Acc, record: Cow<'_, T>);

    /// Called only for session windows, or if the class allows it.
    fn merge(&self, acc: &mut Self::Acc, later: &Self::Acc);

    /// As `merge`, for a later session that is not needed again. It must cost about what the smaller of
    /// the two holds, or sessions that come in reverse would take quadratic time.
    fn absorb(&self, acc: &mut Self::Acc, later: Self::Acc, _is_later_longer: bool) {
        self.merge(acc, &later);
    }

    /// Stamps all in `acc` that has no stamp yet. Gives the latest of its stamps.
    #[inline(always)]
    fn stamp(&self, _acc: &mut Self::Acc, _arrival: Arrival) -> Option<Arrival> {
        None
    }

    /// Exchanges the bulky fields alone.
    fn swap_bulk(&self, _acc: &mut Self::Acc, _other: &mut Self::Acc) {}

    /// Subtracts the bulky fields alone.
    fn subtract_bulk(&self, _acc: &mut Self::Acc, _part: &Self::Acc) {}

    /// Called only if the class allows it.
    fn subtract(&self, _acc: &mut Self::Acc, _part: &Self::Acc) {
        unreachable!("only an invertible aggregate is subtracted from")
    }

    fn records(&self, _acc: Self::Acc) -> Vec<T> {
        unreachable!("only a buffer gives its records back")
    }
}

/// An accumulator that has a result.
pub trait Evaluate<T: Clone>: Accumulate<T> {
    type Output;

    /// A reducer that has seen no record has none.
    fn result(&self, acc: &Self::Acc) -> Option<Self::Output>;

    /// The result for the records that an evictor has left.
    #[inline]
    fn result_over(&self, records: &[T]) -> Option<Self::Output> {
        let mut acc = self.create();
        records
            .iter()
            .for_each(|record| self.add(&mut acc, Cow::Borrowed(record)));
        self.result(&acc)
    }

    /// The same function for sliding windows, stamped if it can be. It takes the same saved accumulators.
    fn for_panes(self) -> impl Evaluate<T, Output = Self::Output>
    where
        Self: Sized,
    {
        self
    }
}

/// The kind of windows that keep their bounds.
pub enum Fixed {}

/// The kind of windows that merge: sessions.
pub enum Merging {}

/// An aggregate that can be used in windows of this kind.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot merge, which session windows need",
    label = "a record can join two sessions into one",
    note = "add `fn merge(&mut self, other: &Self)` to its `#[aggregate]` impl"
)]
pub trait MergesIn<Kind>: Aggregate {
    crate::base::checkable!(Kind);

    #[doc(hidden)]
    fn merge_in(settings: &Self::Settings, acc: &mut Self::Acc, later: &Self::Acc);

    #[doc(hidden)]
    fn absorb_in(settings: &Self::Settings, acc: &mut Self::Acc, later: Self::Acc) {
        Self::merge_in(settings, acc, &later);
    }
}

#[diagnostic::do_not_recommend]
impl<A: Aggregate> MergesIn<Fixed> for A {
    #[inline(always)]
    fn merge_in(settings: &A::Settings, acc: &mut A::Acc, later: &A::Acc) {
        A::ALGEBRA.merge.expect("only a commutative aggregate shares panes")(settings, acc, later);
    }
}

#[diagnostic::do_not_recommend]
impl<A: Merge> MergesIn<Merging> for A {
    #[inline(always)]
    fn merge_in(settings: &A::Settings, acc: &mut A::Acc, later: &A::Acc) {
        A::merge(settings, acc, later);
    }

    fn absorb_in(settings: &A::Settings, acc: &mut A::Acc, later: A::Acc) {
        A::__absorb(settings, acc, later);
    }
}
