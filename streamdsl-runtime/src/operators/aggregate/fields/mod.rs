//! The accumulators behind the fields of an `#[aggregate]` struct. Only generated code names them.
//!
//! Each has `add`, `merge` and `value`. Those that can also have `remove` and `subtract`.
#![allow(missing_docs)]

mod addable;
mod all;
mod distinct;
mod exact;
mod extreme;
mod operand;
mod ordered;
mod quantile;
mod spread;
mod sum;

pub use addable::{Foreign, Native, SumOf, Sums};
pub use all::All;
pub use distinct::{ApproxDistinct, Distinct};
pub use extreme::{Best, BestRecord, Multiset};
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
    const CLASS: Class;

    /// Whether adding runs of records apart and merging those in order gives just what adding them one
    /// by one does, down to any overflow. It must also be cheap to create and to merge.
    const IS_EXACT: bool = false;

    /// Whether it grows with its records. It then has `subtract_bulk`.
    const IS_BULKY: bool = false;

    const LAWS: (Class, bool, bool) = (Self::CLASS, Self::IS_EXACT, Self::IS_BULKY);

    /// If both have been stamped, `later` need not be the later.
    fn merge(&mut self, later: &Self);

    // The rest are as in `Accumulate`.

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
