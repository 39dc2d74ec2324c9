//! The accumulators behind `#[table_aggregate]` on a struct. Only generated code names them.
//!
//! An entry `E` holds a row's fields, and sorts best first.
#![allow(missing_docs)]

use std::any::type_name;

use serde::{Deserialize, Deserializer, Serialize};

use crate::base::Data;
use crate::operators::aggregate::fields::Multiset;

/// The best few entries of an append-only input, best first. An entry that drops out can never return, so
/// it is not kept.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Leaders<E>(Vec<E>);

/// Sorts the entries, since a version 1 checkpoint can have `None` or NaN in front.
impl<'de, E: Ord + Deserialize<'de>> Deserialize<'de> for Leaders<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut leaders = Self::default();
        for entry in Vec::deserialize(deserializer)? {
            leaders.insert(entry);
        }
        Ok(leaders)
    }
}

impl<E> Default for Leaders<E> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<E: Ord> Leaders<E> {
    #[inline]
    fn insert(&mut self, entry: E) {
        self.0.insert(self.0.partition_point(|other| *other <= entry), entry);
    }
}

impl<E: Ord + Clone> Leaders<E> {
    #[inline]
    pub fn add(&mut self, entry: E, limit: usize) {
        if self.0.len() >= limit {
            if self.0.last().is_none_or(|last| entry >= *last) {
                return;
            }
            self.0.pop();
        }
        self.insert(entry);
    }

    pub fn merge(&mut self, other: &Self, limit: usize) {
        other.0.iter().for_each(|entry| self.add(entry.clone(), limit));
    }

    pub fn best_first(&self) -> impl Iterator<Item = &E> {
        self.0.iter()
    }
}

/// All entries of an updating input. Any of them may come to lead, once better ones are retracted.
pub type Contenders<E> = Multiset<E, false>;

pub fn best_first<E: Data + Ord>(contenders: &Contenders<E>) -> impl Iterator<Item = &E> {
    contenders.best_first()
}

/// The rank, from 1, of the entry at `index`. Fails the job if it does not fit the field's type.
#[inline]
pub fn rank<N: TryFrom<usize>>(index: usize) -> N {
    N::try_from(index + 1).unwrap_or_else(|_| {
        crate::base::raise(format!("the rank does not fit in `{}`", type_name::<N>()))
    })
}
