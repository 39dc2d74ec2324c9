//! The traits through which operators use aggregates, reducers and record buffers alike.

use std::borrow::Cow;

use super::{Aggregate, Arrival, Class, Merge};
use crate::base::Data;

/// Folds records `T` into an accumulator. Aggregates, reducers and the buffer of a window's records all
/// implement this, so that each operator is written once. The constants tell a window operator which
/// strategies give the right result.
pub trait Accumulate<T: Clone>: Send + Sync {
    /// The state for one key, or for one key and window.
    type Acc: Data;

    /// How freely partial accumulators may be combined.
    const CLASS: Class = Class::InOrder;

    /// Whether accumulating runs of records apart and merging them gives exactly what adding the records
    /// one by one does. Only then may a sender combine records before the exchange.
    const IS_EXACT: bool = false;

    /// Whether [`stamp`](Self::stamp) records the order of arrival, so that stamped accumulators can be
    /// merged in any order, whatever the class.
    const IS_STAMPED: bool = false;

    /// Whether the accumulator has *bulky* fields: ones that grow with their records and can be
    /// subtracted, as a distinct count can. Sliding windows keep one total of the bulky fields, and never
    /// copy it.
    const HAS_BULK: bool = false;

    /// Whether `add` takes ownership of records, and does not just read them. If so, passing an owned
    /// record saves a clone.
    const KEEPS_RECORDS: bool = true;

    /// Whether the accumulator is just a list of the records, in their order.
    const IS_BUFFER: bool = false;

    /// The aggregate's type name, for the job's description. Reducers and buffers have none.
    fn name(&self) -> Option<&'static str> {
        None
    }

    fn create(&self) -> Self::Acc;

    /// Adds one record. It comes borrowed if other windows need it too.
    fn add(&self, acc: &mut Self::Acc, record: Cow<'_, T>);

    /// Adds everything in `later` to `acc`. Called only for session windows, or if the constants above
    /// allow merging.
    fn merge(&self, acc: &mut Self::Acc, later: &Self::Acc);

    /// Merges a `later` session that is not needed again, and so may be consumed. The cost must be about
    /// the size of the smaller accumulator, or sessions that arrive in reverse would take quadratic time.
    fn absorb(&self, acc: &mut Self::Acc, later: Self::Acc, _is_later_longer: bool) {
        self.merge(acc, &later);
    }

    /// Gives the stamp `arrival` to each order-dependent value in `acc` that has no stamp yet. Returns
    /// the latest stamp in `acc`.
    #[inline(always)]
    fn stamp(&self, _acc: &mut Self::Acc, _arrival: Arrival) -> Option<Arrival> {
        None
    }

    /// Swaps the bulky fields of two accumulators, and leaves their other fields alone.
    fn swap_bulk(&self, _acc: &mut Self::Acc, _other: &mut Self::Acc) {}

    /// Subtracts the bulky fields of `part` from those of `acc`, and leaves the other fields alone.
    fn subtract_bulk(&self, _acc: &mut Self::Acc, _part: &Self::Acc) {}

    /// Takes out of `acc` a `part` that was merged into it. Called only if the class is `Invertible`.
    fn subtract(&self, _acc: &mut Self::Acc, _part: &Self::Acc) {
        unreachable!("only an invertible aggregate is subtracted from")
    }

    /// Turns a buffer's accumulator back into its records. Called only if `IS_BUFFER`.
    fn records(&self, _acc: Self::Acc) -> Vec<T> {
        unreachable!("only a buffer gives its records back")
    }
}

/// An [`Accumulate`] that computes a result from its accumulator: an aggregate or a reducer.
pub trait Evaluate<T: Clone>: Accumulate<T> {
    type Output;

    /// The result so far, or `None` for a reducer that has seen no record.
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

    /// The form of this function that sliding windows use: a stamped one if there is one, so that panes
    /// can be merged in any order. That form must be able to restore the accumulators that this one
    /// saves.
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

/// An aggregate that can be used in windows of this `Kind`. Any aggregate suits [`Fixed`] windows, and
/// sessions need [`Merge`].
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
