//! The first and the last value to arrive.

use serde::{Deserialize, Serialize};

use super::{Arrival, Class, Field};
use crate::base::Data;
use crate::operators::aggregate::Annotated;

/// The last value to arrive if `LAST`, and otherwise the first.
#[derive(Clone, Serialize, Deserialize)]
pub struct End<V, const LAST: bool>(Annotated<V>);

pub type First<V> = End<V, false>;
pub type Last<V> = End<V, true>;

impl<V, const LAST: bool> Default for End<V, LAST> {
    fn default() -> Self {
        Self(Annotated::default())
    }
}

impl<V: Data, const LAST: bool> Field for End<V, LAST> {
    const CLASS: Class = Class::InOrder;

    #[inline]
    fn merge(&mut self, Self(other): &Self) {
        if other.value.is_some() && (self.0.value.is_none() || other.is_before(&self.0) != LAST) {
            self.0.clone_from(other);
        }
    }

    #[inline(always)]
    fn stamp(&mut self, arrival: Arrival) -> Option<Arrival> {
        self.0.stamp(arrival)
    }
}

impl<V: Clone, const LAST: bool> End<V, LAST> {
    #[inline(always)]
    pub fn add(&mut self, value: V) {
        if LAST || self.0.value.is_none() {
            self.0 = Annotated::new(value);
        }
    }

    #[inline(always)]
    pub fn value(&self) -> Option<V> {
        self.0.value.clone()
    }
}
