//! Sums of a user's own numbers, such as decimals, by their own `+` and `-`.
//!
//! An impl of [`Summable`] for all such types would overlap with the impls for primitive numbers. So
//! generated code asks [`Native`] whether a type is `Summable`, and passes the answer to [`Sums`], which
//! picks the type of the total.

use std::marker::PhantomData;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use super::{Class, Field, Summable, Total};
use crate::base::Data;

/// `Native::<V>::IS` says whether `V` is [`Summable`]: an inherent constant is found before a trait's.
pub struct Native<V>(PhantomData<V>);

impl<V: Summable> Native<V> {
    pub const IS: bool = true;
}

/// The fallback that makes `Native::<V>::IS` false when `V` is not [`Summable`].
pub trait Foreign {
    const IS: bool = false;
}

impl<V> Foreign for Native<V> {}

/// Picks the totals for a type through [`SumOf`]: the built-in ones if `NATIVE`, and otherwise
/// `OwnTotal`.
pub struct Sums<const NATIVE: bool>;

/// The totals that sum a `V`. They have the meanings of [`Summable::Total`] and [`Summable::Exact`].
pub trait SumOf<V> {
    type Total: Total<V>;
    type Exact: Total<V>;
}

impl<V: Summable> SumOf<V> for Sums<true> {
    type Total = V::Total;
    type Exact = V::Exact;
}

impl<V: Data + Default + Add<Output = V> + Sub<Output = V>> SumOf<V> for Sums<false> {
    type Total = OwnTotal<V>;
    type Exact = OwnTotal<V>;
}

/// A running sum in the user's own number type.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OwnTotal<V>(V);

impl<V: Data + Default + Add<Output = V> + Sub<Output = V>> Field for OwnTotal<V> {
    /// Not invertible: the user's `+` may round, so subtracting a pane might not undo adding it.
    const CLASS: Class = Class::Commutative;

    fn merge(&mut self, later: &Self) {
        self.add(later.0.clone());
    }
}

impl<V: Data + Default + Add<Output = V> + Sub<Output = V>> Total<V> for OwnTotal<V> {
    #[inline]
    fn add(&mut self, value: V) {
        self.0 = std::mem::take(&mut self.0) + value;
    }

    fn remove(&mut self, value: V) {
        self.0 = std::mem::take(&mut self.0) - value;
    }

    fn subtract(&mut self, part: &Self) {
        self.remove(part.0.clone());
    }

    fn value(&self) -> V {
        self.0.clone()
    }
}
