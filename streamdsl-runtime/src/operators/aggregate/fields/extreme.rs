//! The accumulators for minima and maxima. The *best* value is the greatest if `MAX`, and otherwise the
//! least.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Arrival, Class, Field, check_counts};
use crate::base::Data;
use crate::operators::aggregate::Annotated;
use crate::values::{Sorted, beats};

/// The best value so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct Best<V, const MAX: bool>(Option<V>);

impl<V, const MAX: bool> Default for Best<V, MAX> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V: Data + PartialOrd, const MAX: bool> Field for Best<V, MAX> {
    const CLASS: Class = Class::Commutative;
    const IS_EXACT: bool = true;

    #[inline(always)]
    fn merge(&mut self, later: &Self) {
        later.0.iter().for_each(|value| self.add(value.clone()));
    }
}

impl<V: Data + PartialOrd, const MAX: bool> Best<V, MAX> {
    #[inline(always)]
    pub fn add(&mut self, value: V) {
        if self.0.as_ref().is_none_or(|best| beats::<V, MAX>(&value, best)) {
            self.0 = Some(value);
        }
    }

    #[inline(always)]
    pub fn value(&self) -> Option<V> {
        self.0.clone()
    }
}

/// The first record with the best score. Generated code cannot name the score's type, so the score is not
/// kept, and is computed again for each comparison.
#[derive(Clone, Serialize, Deserialize)]
pub struct BestRecord<I, const MAX: bool>(Annotated<I>);

impl<I, const MAX: bool> Default for BestRecord<I, MAX> {
    fn default() -> Self {
        Self(Annotated::default())
    }
}

impl<I: Clone, const MAX: bool> BestRecord<I, MAX> {
    /// Keeps `record` if `wins` says that it beats the best so far, which is `None` at first.
    #[inline(always)]
    pub fn offer(&mut self, record: &I, wins: impl FnOnce(&I, Option<&I>) -> bool) {
        if wins(record, self.record()) {
            self.0 = Annotated::new(record.clone());
        }
    }

    /// Keeps the better of the two records. In a tie, the one that arrived first stays.
    #[inline]
    pub fn merge(&mut self, other: &Self, wins: impl FnOnce(&I, Option<&I>) -> bool) {
        let takes_other = other.record().is_some_and(|record| match self.record() {
            Some(own) if other.0.is_before(&self.0) => !wins(own, Some(record)),
            own => wins(record, own),
        });
        if takes_other {
            self.0.clone_from(&other.0);
        }
    }

    #[inline(always)]
    pub fn stamp(&mut self, arrival: Arrival) -> Option<Arrival> {
        self.0.stamp(arrival)
    }

    #[inline(always)]
    pub fn record(&self) -> Option<&I> {
        self.0.value.as_ref()
    }
}

/// Every value with how often it occurs, for a minimum or maximum over an updating input. When the best
/// value is retracted, the next best takes its place.
#[derive(Clone, Serialize)]
#[serde(bound = "V: Data + PartialOrd")]
pub struct Multiset<V, const MAX: bool>(BTreeMap<Sorted<V, MAX>, u64>);

impl<'de, V: Data + PartialOrd, const MAX: bool> Deserialize<'de> for Multiset<V, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let counts = BTreeMap::deserialize(deserializer)?;
        check_counts(counts.values()).map(|()| Self(counts))
    }
}

impl<V, const MAX: bool> Default for Multiset<V, MAX> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<V: Data + PartialOrd, const MAX: bool> Multiset<V, MAX> {
    /// Every value as often as it occurs, best first.
    pub(crate) fn best_first(&self) -> impl Iterator<Item = &V> {
        self.0
            .iter()
            .flat_map(|(value, &count)| std::iter::repeat_n(&value.0, count as usize))
    }

    /// Each different value with how often it occurs, best first.
    pub(super) fn counts(&self) -> impl Iterator<Item = (&V, u64)> {
        self.0.iter().map(|(value, &count)| (&value.0, count))
    }

    pub fn add(&mut self, value: V) {
        *self.0.entry(Sorted(value)).or_default() += 1;
    }

    pub fn remove(&mut self, value: V) {
        if let Entry::Occupied(mut entry) = self.0.entry(Sorted(value)) {
            *entry.get_mut() -= 1;
            if *entry.get() == 0 {
                entry.remove();
            }
        }
    }

    pub fn value(&self) -> Option<V> {
        self.0.keys().next().map(|best| best.0.clone())
    }
}
