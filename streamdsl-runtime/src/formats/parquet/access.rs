//! Goes through the fields of a struct, the items of a list and the entries of a map.

use std::ops::Range;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::arrays::{Array, Content};
use super::value::{Reading, Value};
use crate::formats::misfit::{Misfit, Result};

/// The fields of one struct that have yet to be read.
pub(super) struct Fields<'de> {
    rest: &'de [Array],
    at: usize,
    reading: Reading<'de>,
}

impl<'de> Fields<'de> {
    #[inline(always)]
    pub(super) fn new(fields: &'de [Array], at: usize, reading: Reading<'de>) -> Self {
        Self { rest: fields, at, reading }
    }

    #[inline(always)]
    fn read<S: DeserializeSeed<'de>>(&self, array: &'de Array, seed: S) -> Result<S::Value> {
        seed.deserialize(Value { array, at: self.at, reading: self.reading })
            .map_err(|why| why.in_field(&array.node.name))
    }
}

impl<'de> SeqAccess<'de> for Fields<'de> {
    type Error = Misfit;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.rest.split_off_first() {
            Some(array) => self.read(array, seed).map(Some),
            None => Ok(None),
        }
    }

    /// Serde's own is not always inlined.
    #[inline(always)]
    fn next_element<T: serde::Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(std::marker::PhantomData)
    }
}

impl<'de> MapAccess<'de> for Fields<'de> {
    type Error = Misfit;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.rest
            .first()
            .map(|array| seed.deserialize(BorrowedStrDeserializer::new(&array.node.name)))
            .transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let array = self.rest.split_off_first().expect("a key comes first");
        self.read(array, seed)
    }
}

/// The items of one list that have yet to be read.
pub(super) struct Items<'de> {
    array: &'de Array,
    first: usize,
    rest: Range<usize>,
    reading: Reading<'de>,
}

impl<'de> Items<'de> {
    /// Those of the list `at`.
    #[inline]
    pub(super) fn new(array: &'de Array, starts: &[u32], at: usize, reading: Reading<'de>) -> Self {
        let first = starts[at] as usize;
        Self { array, first, rest: first..starts[at + 1] as usize, reading }
    }

    /// Fails if the visitor leaves some, as a short tuple would.
    pub(super) fn visit<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        let value = visitor.visit_seq(&mut self)?;
        match self.rest.len() {
            0 => Ok(value),
            left => Err(Misfit::new(format_args!(
                "the list has {left} more items than the field takes"
            ))),
        }
    }

    #[inline]
    fn read<S: DeserializeSeed<'de>>(
        &self,
        array: &'de Array,
        at: usize,
        seed: S,
    ) -> Result<S::Value> {
        seed.deserialize(Value { array, at, reading: self.reading })
            .map_err(|why| why.in_item(at - self.first))
    }
}

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = Misfit;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.rest.next().map(|at| self.read(self.array, at, seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

/// A list whose items are a key and a value. Such an item is never null.
pub(super) struct Entries<'de>(pub(super) Items<'de>);

impl<'de> Entries<'de> {
    /// The keys if `index` is 0, and the values if it is 1.
    fn column(&self, index: usize) -> Result<&'de Array> {
        match &self.0.array.content {
            Content::Struct { fields, .. } if fields.len() == 2 => Ok(&fields[index]),
            _ => Err(Misfit::new("the column is a map, which the field reads as a list")),
        }
    }
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.0
            .rest
            .clone()
            .next()
            .map(|at| self.0.read(self.column(0)?, at, seed))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let at = self.0.rest.next().expect("a key comes first");
        self.0.read(self.column(1)?, at, seed)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.rest.len())
    }
}
