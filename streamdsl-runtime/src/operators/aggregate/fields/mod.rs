//! The accumulators behind the fields of an `#[aggregate]` struct. Only generated code names them.
//!
//! Each kind of field has an accumulator, which as a rule implements [`Field`] and has the methods `add`
//! and `value`. One that can be retracted from also has `remove`, and an invertible one has `subtract`.
//! `operand` has the helpers with which generated code reads a field's input from a record.
#![allow(missing_docs)]

mod addable;
mod all;
mod bag;
mod distinct;
mod exact;
mod exact_spread;
mod expansion;
mod extreme;
mod histogram;
mod operand;
mod ordered;
mod quantile;
mod spread;
mod sum;

pub use addable::{Foreign, Native, SumOf, Sums};
pub use all::All;
pub use bag::Bag;
pub use distinct::{ApproxDistinct, Distinct};
pub use exact_spread::ExactSpread;
pub use extreme::{Best, BestRecord, Multiset};
pub use histogram::Histogram;
pub use operand::{
    AlwaysFitsIn, FitsIn, Nullable, Number, Probe, call, call_with, column, required,
};
pub use ordered::{First, Last};
pub use quantile::Quantile;
pub use spread::Spread;
pub use sum::{Count, Counted, Mean, Precise, Summable, Total};

pub use super::{Arrival, Class};
pub use crate::values::{Sorted, beats};

/// The accumulator of one field.
pub trait Field: crate::base::Data + Default {
    /// How freely partial accumulators of this field may be combined.
    const CLASS: Class;

    /// Whether accumulating runs of records apart and merging them in order gives exactly what adding the
    /// records one by one does, down to any overflow. An exact accumulator must also be cheap to create
    /// and to merge, since senders make one for each group of records that they combine.
    const IS_EXACT: bool = false;

    /// Whether the accumulator grows with its records. A bulky one must implement `subtract_bulk`.
    const IS_BULKY: bool = false;

    /// The three constants above, in the form that `Algebra::at_most` takes.
    const LAWS: (Class, bool, bool) = (Self::CLASS, Self::IS_EXACT, Self::IS_BULKY);

    /// Adds everything in `later`. If both accumulators have been stamped, they may come in either order.
    fn merge(&mut self, later: &Self);

    // Each method below does for one field what the method of that name in `Accumulate` does for all.

    #[inline(always)]
    fn absorb(&mut self, later: Self) {
        self.merge(&later);
    }

    #[inline(always)]
    fn stamp(&mut self, _arrival: Arrival) -> Option<Arrival> {
        None
    }

    #[inline(always)]
    fn swap_bulk(&mut self, other: &mut Self) {
        if Self::IS_BULKY {
            std::mem::swap(self, other);
        }
    }

    #[inline(always)]
    fn subtract_bulk(&mut self, _part: &Self) {}
}

/// Refuses a value that is counted 0 times, which would still show in a result. Only a file that gives an
/// operator its first state can have one.
fn check_counts<'c, E: serde::de::Error>(
    mut counts: impl Iterator<Item = &'c u64>,
) -> Result<(), E> {
    if counts.any(|&count| count == 0) {
        return Err(E::custom("a value has the count 0; leave that value out"));
    }
    Ok(())
}
