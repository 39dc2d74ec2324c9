//! The reducer `sum`.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::aggregate::fields::{Field, Precise, Summable, Total};
use crate::aggregate::{Accumulate, Evaluate};
use crate::data::Data;

/// Keeps the first record, and adds the later ones' field to its own.
pub(crate) struct Sum<F, V>(pub(crate) F, pub(crate) PhantomData<fn(V)>);

/// It is stored as an optional record, or if it has a `precise` sum as `[record, sum]`.
#[derive(Clone)]
pub struct SumSoFar<T, P> {
    first: Option<T>,
    /// The sum that is rounded into the record's field, where that is an `f32`.
    precise: Option<P>,
}

impl<F, V: Summable> Sum<F, V> {
    #[inline(always)]
    fn total<T>(&self, record: &mut T, precise: Option<&V::Precise>) -> V::Total
    where
        F: Fn(&mut T) -> &mut V,
    {
        precise.map(Precise::total).unwrap_or_else(|| {
            let mut total = V::Total::default();
            total.add(self.0(record).clone());
            total
        })
    }

    #[inline(always)]
    fn include<T>(&self, acc: &mut SumSoFar<T, V::Precise>, mut later: SumSoFar<T, V::Precise>)
    where
        F: Fn(&mut T) -> &mut V,
    {
        let Some(first) = &mut acc.first else { return *acc = later };
        let Some(record) = &mut later.first else { return };
        let mut total = self.total(first, acc.precise.as_ref());
        total.merge(&self.total(record, later.precise.as_ref()));
        *self.0(first) = total.value();
        acc.precise = Precise::keep(total);
    }
}

impl<T: Data, V: Summable, F: Fn(&mut T) -> &mut V + Send + Sync> Accumulate<T> for Sum<F, V> {
    type Acc = SumSoFar<T, V::Precise>;

    #[inline(always)]
    fn create(&self) -> Self::Acc {
        SumSoFar { first: None, precise: None }
    }

    #[inline(always)]
    fn add(&self, acc: &mut Self::Acc, record: Cow<'_, T>) {
        self.include(acc, SumSoFar { first: Some(record.into_owned()), precise: None });
    }

    fn merge(&self, acc: &mut Self::Acc, later: &Self::Acc) {
        self.include(acc, later.clone());
    }
}

impl<T: Data, V: Summable, F: Fn(&mut T) -> &mut V + Send + Sync> Evaluate<T> for Sum<F, V> {
    type Output = T;

    #[inline(always)]
    fn result(&self, acc: &Self::Acc) -> Option<T> {
        acc.first.clone()
    }
}

impl<T: Serialize, P: Serialize> Serialize for SumSoFar<T, P> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (&self.first, &self.precise) {
            (Some(first), Some(precise)) => (first, precise).serialize(serializer),
            (first, _) => first.serialize(serializer),
        }
    }
}

impl<'de, T: Deserialize<'de>, P: Deserialize<'de>> Deserialize<'de> for SumSoFar<T, P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherForm<T, P>(PhantomData<(T, P)>);

        impl<'de, T: Deserialize<'de>, P: Deserialize<'de>> Visitor<'de> for EitherForm<T, P> {
            type Value = SumSoFar<T, P>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the record that holds a sum")
            }

            fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
                Ok(SumSoFar { first: None, precise: None })
            }

            fn visit_some<D: Deserializer<'de>>(self, first: D) -> Result<Self::Value, D::Error> {
                Ok(SumSoFar { first: Some(T::deserialize(first)?), precise: None })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, both: A) -> Result<Self::Value, A::Error> {
                let (first, precise) = Deserialize::deserialize(SeqAccessDeserializer::new(both))?;
                Ok(SumSoFar { first: Some(first), precise: Some(precise) })
            }
        }

        deserializer.deserialize_any(EitherForm(PhantomData))
    }
}
