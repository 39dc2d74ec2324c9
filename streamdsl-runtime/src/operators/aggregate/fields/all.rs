//! Every value in the order of arrival, for a field that is a collection.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Arrival, Class, Field};
use crate::base::Data;
use crate::state::join_lists;

/// The accumulator of a `#[collect(..)]` field. A checkpoint stores it as a list of the values, or as
/// `Some([values, stamps])` if they have stamps.
#[derive(Clone)]
pub struct All<V> {
    values: VecDeque<V>,
    /// The stamp of the value at the same index. Values added since the last `stamp` have none yet. In a
    /// pane, every value has one.
    stamps: VecDeque<Arrival>,
}

impl<V> Default for All<V> {
    fn default() -> Self {
        Self { values: VecDeque::new(), stamps: VecDeque::new() }
    }
}

impl<V: Data> Field for All<V> {
    const CLASS: Class = Class::InOrder;
    const IS_BULKY: bool = true;

    /// Appends the other's values. If stamps show that the two lists overlap in time, the overlap is
    /// sorted back into the order of arrival.
    fn merge(&mut self, other: &Self) {
        let first_new = other.stamps.front();
        let unmoved = first_new.map(|first| self.stamps.partition_point(|stamp| stamp <= first));
        let is_in_order = unmoved.is_none_or(|unmoved| unmoved == self.stamps.len());
        self.values.extend(other.values.iter().cloned());
        self.stamps.extend(&other.stamps);
        if let Some(unmoved) = unmoved.filter(|_| !is_in_order) {
            let mut rest =
                Vec::from_iter(self.stamps.drain(unmoved..).zip(self.values.drain(unmoved..)));
            rest.sort_by_key(|&(stamp, _)| stamp);
            self.extend(rest);
        }
    }

    fn absorb(&mut self, later: Self) {
        join_lists(&mut self.values, later.values);
    }

    #[inline]
    fn stamp(&mut self, arrival: Arrival) -> Option<Arrival> {
        self.stamps.resize(self.values.len(), arrival);
        self.stamps.back().copied()
    }

    /// Removes the values whose stamps are in `part`.
    fn subtract_bulk(&mut self, part: &Self) {
        let Some(last) = part.stamps.back() else { return };
        let reach = self.stamps.partition_point(|stamp| stamp <= last);
        let front = self.stamps.drain(..reach).zip(self.values.drain(..reach));
        let kept =
            Vec::from_iter(front.filter(|(stamp, _)| part.stamps.binary_search(stamp).is_err()));
        for (stamp, value) in kept.into_iter().rev() {
            self.stamps.push_front(stamp);
            self.values.push_front(value);
        }
    }
}

impl<V: Clone> All<V> {
    #[inline(always)]
    pub fn add(&mut self, value: V) {
        self.values.push_back(value);
    }

    pub fn value<C: FromIterator<V>>(&self) -> C {
        self.values.iter().cloned().collect()
    }

    fn extend(&mut self, stamped: Vec<(Arrival, V)>) {
        for (stamp, value) in stamped {
            self.stamps.push_back(stamp);
            self.values.push_back(value);
        }
    }
}

impl<V: Serialize> Serialize for All<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.stamps.is_empty() {
            return self.values.serialize(serializer);
        }
        serializer.serialize_some(&(&self.values, &self.stamps))
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for All<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherForm<V>(PhantomData<V>);

        impl<'de, V: Deserialize<'de>> Visitor<'de> for EitherForm<V> {
            type Value = All<V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of values")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<All<V>, A::Error> {
                let values = Deserialize::deserialize(SeqAccessDeserializer::new(values))?;
                Ok(All { values, stamps: VecDeque::new() })
            }

            fn visit_some<D: Deserializer<'de>>(self, both: D) -> Result<All<V>, D::Error> {
                Deserialize::deserialize(both).map(|(values, stamps)| All { values, stamps })
            }
        }

        deserializer.deserialize_any(EitherForm(PhantomData))
    }
}
