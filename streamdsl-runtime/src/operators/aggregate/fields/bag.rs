//! Every value of an updating input, for a field that is a collection.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::Data;
use crate::values::with_identity;

/// Each different value with how often it occurs, by its identity.
///
/// A retraction does not say which of several equal values it takes back, so the order of arrival cannot be
/// kept. The order of the identities depends on the values alone.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bag<V>(BTreeMap<ByteBuf, (V, u64)>);

impl<V> Default for Bag<V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<V: Data> Bag<V> {
    fn entry(&mut self, value: &V) -> Entry<'_, ByteBuf, (V, u64)> {
        self.0
            .entry(with_identity(value, |identity, _| ByteBuf::from(identity)))
    }

    pub fn add(&mut self, value: V) {
        self.entry(&value).or_insert((value, 0)).1 += 1;
    }

    pub fn remove(&mut self, value: V) {
        match self.entry(&value) {
            Entry::Occupied(mut entry) if entry.get().1 > 1 => entry.get_mut().1 -= 1,
            Entry::Occupied(entry) => _ = entry.remove(),
            Entry::Vacant(_) => {}
        }
    }

    pub fn value<C: FromIterator<V>>(&self) -> C {
        let copies =
            |(value, count): &(V, u64)| std::iter::repeat_n(value.clone(), *count as usize);
        self.0.values().flat_map(copies).collect()
    }
}
