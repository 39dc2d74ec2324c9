//! Counts, sums and means.

use std::any::type_name;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::exact::ExactTotal;
use super::{Class, Field};
use crate::base::Data;
use crate::time::Span;

#[cold]
fn overflow(what: &str, target: &str) -> ! {
    crate::base::raise(format!("the {what} does not fit in `{target}`; use a wider type"))
}

/// Converts a count to its field's type, or fails the job if it does not fit.
#[inline(always)]
pub(super) fn narrow<N: TryFrom<u64>>(count: u64) -> N {
    N::try_from(count).unwrap_or_else(|_| overflow("count", type_name::<N>()))
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Count(u64);

impl Field for Count {
    const CLASS: Class = Class::Invertible;
    const IS_EXACT: bool = true;

    #[inline(always)]
    fn merge(&mut self, later: &Self) {
        self.0 += later.0;
    }
}

impl Count {
    #[inline(always)]
    pub fn add(&mut self, (): ()) {
        self.0 += 1;
    }

    #[inline(always)]
    pub fn remove(&mut self, (): ()) {
        self.0 = self.0.saturating_sub(1);
    }

    #[inline(always)]
    pub fn subtract(&mut self, part: &Self) {
        self.0 -= part.0;
    }

    #[inline(always)]
    pub fn value<N: TryFrom<u64>>(&self) -> N {
        narrow(self.0)
    }
}

/// A type that can be summed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be summed",
    label = "a sum is an integer, a float or a `Span`",
    note = "sum a number; to keep all the values, use `#[collect(..)]`"
)]
pub trait Summable: Clone {
    crate::base::checkable!();

    /// The usual running sum of this type.
    type Total: Total<Self>;
    /// A running sum in which `remove` undoes `add` exactly, for inputs that can be retracted.
    type Exact: Total<Self>;
    /// What the operator `sum` keeps beside its record, if a `Self` is too coarse for a running sum.
    type Precise: Precise<Self::Total>;
}

/// A running sum that is more precise than the field that shows it.
pub trait Precise<Total>: Data {
    /// What to keep of `total` beside the field, or `None` if the field is enough.
    fn keep(total: Total) -> Option<Self>;
    /// The running sum that was kept.
    fn total(&self) -> Total;
}

/// The [`Precise`] of a type that can hold its own running sum. An `Option` of it takes no room.
#[derive(Clone, Serialize, Deserialize)]
pub enum NotNeeded {}

impl<Total> Precise<Total> for NotNeeded {
    #[inline(always)]
    fn keep(_: Total) -> Option<Self> {
        None
    }

    #[inline(always)]
    fn total(&self) -> Total {
        match *self {}
    }
}

impl Precise<Self> for FloatTotal {
    #[inline(always)]
    fn keep(total: Self) -> Option<Self> {
        Some(total)
    }

    #[inline(always)]
    fn total(&self) -> Self {
        *self
    }
}

/// A running sum of `V`.
pub trait Total<V>: Field {
    fn add(&mut self, value: V);
    fn remove(&mut self, value: V);
    fn subtract(&mut self, part: &Self);
    fn value(&self) -> V;
}

/// A sum of integers, kept in an `i128`. Only the final result can then overflow, and not a partial sum
/// that depends on the order of the terms. `WIDE` marks terms of 128 bits, for which that does not hold.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct IntegerTotal<const WIDE: bool = false>(i128);

impl<const WIDE: bool> IntegerTotal<WIDE> {
    #[inline(always)]
    fn set(&mut self, sum: Option<i128>) {
        self.0 = sum.unwrap_or_else(|| overflow("sum", "i128"));
    }
}

impl<const WIDE: bool> Field for IntegerTotal<WIDE> {
    const CLASS: Class = Class::Invertible;
    const IS_EXACT: bool = !WIDE;

    #[inline(always)]
    fn merge(&mut self, later: &Self) {
        self.set(self.0.checked_add(later.0));
    }
}

macro_rules! integers {
    ($($summed:ty: $integer:ty, $from:expr, $to:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Summable for $summed {
            type Total = IntegerTotal<{ <$integer>::BITS > 64 }>;
            type Exact = Self::Total;
            type Precise = NotNeeded;
        }

        impl Total<$summed> for IntegerTotal<{ <$integer>::BITS > 64 }> {
            #[inline(always)]
            fn add(&mut self, value: $summed) {
                self.set(i128::try_from($from(value)).ok().and_then(|v| self.0.checked_add(v)));
            }

            #[inline(always)]
            fn remove(&mut self, value: $summed) {
                self.set(i128::try_from($from(value)).ok().and_then(|v| self.0.checked_sub(v)));
            }

            #[inline(always)]
            fn subtract(&mut self, part: &Self) {
                self.set(self.0.checked_sub(part.0));
            }

            #[inline(always)]
            fn value(&self) -> $summed {
                $to(<$integer>::try_from(self.0).unwrap_or_else(|_| overflow("sum", stringify!($summed))))
            }
        }
    )*};
    ($($integer:ty)*) => {
        integers!($($integer: $integer, std::convert::identity, std::convert::identity;)*);
    };
}
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
integers!(Span: i64, Span::as_millis, Span::from_millis;);

/// A plain sum of floats. Sliding windows never subtract from it, since one NaN would then stay for ever.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct FloatTotal(f64);

impl Field for FloatTotal {
    const CLASS: Class = Class::Commutative;

    #[inline(always)]
    fn merge(&mut self, later: &Self) {
        self.0 += later.0;
    }
}

macro_rules! floats {
    ($($float:ty: $precise:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Summable for $float {
            type Total = FloatTotal;
            type Exact = ExactTotal;
            type Precise = $precise;
        }

        impl Total<$float> for FloatTotal {
            #[inline(always)]
            fn add(&mut self, value: $float) {
                self.0 += f64::from(value);
            }

            fn remove(&mut self, value: $float) {
                self.0 -= f64::from(value);
            }

            fn subtract(&mut self, part: &Self) {
                self.0 -= part.0;
            }

            #[inline(always)]
            fn value(&self) -> $float {
                self.0 as $float
            }
        }

        impl Total<$float> for ExactTotal {
            fn add(&mut self, value: $float) {
                self.include(value.into(), 1);
            }

            fn remove(&mut self, value: $float) {
                self.include(value.into(), -1);
            }

            fn subtract(&mut self, part: &Self) {
                self.include_all(part, -1);
            }

            fn value(&self) -> $float {
                self.sum() as $float
            }
        }
    )*};
}
floats!(f32: FloatTotal, f64: NotNeeded);

/// A total `S` with the count of its values, for a mean, or for a sum that is `None` when it has no
/// values.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "S: Field")]
pub struct Counted<V, S> {
    total: S,
    count: Count,
    #[serde(skip)]
    of: PhantomData<fn(V)>,
}

pub type Mean<S> = Counted<f64, S>;

impl<V, S: Default> Default for Counted<V, S> {
    fn default() -> Self {
        Self { total: S::default(), count: Count::default(), of: PhantomData }
    }
}

impl<V: Clone + 'static, S: Total<V>> Field for Counted<V, S> {
    const CLASS: Class = S::CLASS;
    const IS_EXACT: bool = S::IS_EXACT;

    #[inline(always)]
    fn merge(&mut self, later: &Self) {
        self.total.merge(&later.total);
        self.count.merge(&later.count);
    }
}

impl<V, S: Total<V>> Counted<V, S> {
    #[inline(always)]
    pub fn add(&mut self, value: V) {
        self.total.add(value);
        self.count.add(());
    }

    #[inline(always)]
    pub fn remove(&mut self, value: V) {
        self.total.remove(value);
        self.count.remove(());
    }

    #[inline(always)]
    pub fn subtract(&mut self, part: &Self) {
        self.total.subtract(&part.total);
        self.count.subtract(&part.count);
    }

    #[inline(always)]
    pub fn value(&self) -> Option<V> {
        (self.count.0 > 0).then(|| self.total.value())
    }
}

impl<S: Total<f64>> Mean<S> {
    #[inline(always)]
    pub fn mean(&self) -> Option<f64> {
        self.value().map(|sum| sum / self.count.0 as f64)
    }
}
