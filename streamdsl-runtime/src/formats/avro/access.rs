//! How a visitor goes through a record's fields, the items of an array or a map, and a union's branch.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::input::Input;
use super::read::Value;
use super::schema::{Field, Kind, Record, TypeId};
use crate::base::excerpt;
use crate::formats::misfit::{Misfit, Result};
use crate::formats::names::are_close;

impl Record {
    /// Whether a struct with these field names is known to have just the record's fields, in their order.
    #[inline(always)]
    pub(super) fn is_just(&self, names: &'static [&'static str]) -> bool {
        self.equals.load(Relaxed) == names.as_ptr().addr() && names.len() == self.fields.len()
    }

    /// Fails if a struct with these field names would miss data in silence, since an `Option` or a
    /// default stands in for a field that the schema spells otherwise.
    #[inline(always)]
    pub(super) fn check_suits(&self, names: &'static [&'static str]) -> Result<()> {
        if self.suits.load(Relaxed) == names.as_ptr().addr() { Ok(()) } else { self.compare(names) }
    }

    #[cold]
    fn compare(&self, names: &'static [&'static str]) -> Result<()> {
        let written = || self.fields.iter().map(|field| &*field.name);
        let (taken, left_out): (Vec<_>, Vec<_>) = written().partition(|name| names.contains(name));
        let absent = names.iter().filter(|name| !taken.contains(name));
        for name in absent {
            if let Some(written) = left_out.iter().find(|written| are_close(name, written)) {
                let why = format!(
                    "the schema spells it `{written}`; add `#[serde(rename = {written:?})]`"
                );
                return Err(Misfit::new(why).in_field(name));
            }
        }
        if let ([], [written, ..], [name, ..]) = (&taken[..], &left_out[..], names) {
            return Err(Misfit::new(format_args!(
                "the schema has none of the struct's fields: it starts with `{written}`, and the \
                 struct with `{name}`"
            )));
        }
        if written().eq(names.iter().copied()) {
            self.equals.store(names.as_ptr().addr(), Relaxed);
        }
        self.suits.store(names.as_ptr().addr(), Relaxed);
        Ok(())
    }
}

/// The fields of a record that are yet to be read. A visitor gets it by value, since serde's methods for a
/// reference would each be a call.
pub(super) struct Fields<'i, 'de> {
    input: &'i mut Input<'de>,
    rest: &'i mut &'de [Field],
}

impl<'de> Fields<'_, 'de> {
    #[inline(always)]
    pub(super) fn visit<T>(
        Value { input, .. }: Value<'_, 'de>,
        record: &'de Record,
        visit: impl FnOnce(Fields<'_, 'de>) -> Result<T>,
    ) -> Result<T> {
        let (mut rest, left) = (&record.fields[..], input.enter()?);
        // The row stays in its `Result`, as moving it would cost about as much as reading it.
        let visited = visit(Fields { input, rest: &mut rest });
        if visited.is_ok() {
            if let [field, ..] = rest {
                return Err(Misfit::new("the row type has no place for it").in_field(&field.name));
            }
            input.leave(left)?;
        }
        visited
    }
}

impl<'de> de::MapAccess<'de> for Fields<'_, 'de> {
    type Error = Misfit;

    #[inline(always)]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(field) = self.rest.first() else { return Ok(None) };
        seed.deserialize(BorrowedStrDeserializer::new(&field.name)).map(Some)
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let field = self.rest.split_off_first().expect("a key comes before each value");
        seed.deserialize(Value { of: self.input.type_of(field.of), input: self.input })
            .map_err(|why| why.in_field(&field.name))
    }

    #[inline(always)]
    fn next_value<T: de::Deserialize<'de>>(&mut self) -> Result<T> {
        self.next_value_seed(Inlined(PhantomData))
    }
}

/// Does what `PhantomData` does as a seed, whose method the compiler would leave as a call for each field.
struct Inlined<T>(PhantomData<T>);

impl<'de, T: de::Deserialize<'de>> DeserializeSeed<'de> for Inlined<T> {
    type Value = T;

    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }
}

impl<'de> de::SeqAccess<'de> for Fields<'_, 'de> {
    type Error = Misfit;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        de::MapAccess::next_value_seed(self, seed).map(Some)
    }

    #[inline(always)]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(Inlined(PhantomData))
    }
}

/// The items of an array or a map that are yet to be read.
pub(super) struct Items<'i, 'de> {
    /// Its type is that of the items.
    item: Value<'i, 'de>,
    /// How many the present block has left. It is 0 only at the end.
    left: u64,
    taken: u64,
    key: &'de str,
}

impl<'i, 'de> Items<'i, 'de> {
    pub(super) fn visit<T>(
        value: Value<'i, 'de>,
        item: TypeId,
        visit: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (of, left) = (value.input.type_of(item), value.input.item_count()?);
        let mut items = Self { item: Value { of, ..value }, left, taken: 0, key: "" };
        let why = match visit(&mut items) {
            Ok(visited) if items.left == 0 => return Ok(visited),
            Ok(_) => Misfit::new(format_args!("it has more than {} items", items.taken)),
            Err(why) => why,
        };
        Err(items.item.input.abandon(why))
    }

    #[inline]
    fn take<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let Value { ref mut input, of } = self.item;
        let left = input.enter()?;
        let item = seed.deserialize(Value { input, of })?;
        input.leave(left)?;
        self.left = if self.left > 1 { self.left - 1 } else { input.item_count()? };
        self.taken += 1;
        Ok(item)
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Misfit;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.take(seed).map(Some).map_err(|why| why.in_item(self.taken))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.item.input.left().min(self.left as usize))
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.key = self.item.input.text(None)?;
        seed.deserialize(BorrowedStrDeserializer::new(self.key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.take(seed).map_err(|why| why.in_item(excerpt(self.key)))
    }
}

/// A value as the content of the variant that stands for its type.
pub(super) struct Branch<'i, 'de> {
    pub(super) variant: &'de str,
    pub(super) value: Value<'i, 'de>,
}

impl<'i, 'de> de::EnumAccess<'de> for Branch<'i, 'de> {
    type Error = Misfit;
    type Variant = Value<'i, 'de>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant)> {
        Ok((seed.deserialize(BorrowedStrDeserializer::<Misfit>::new(self.variant))?, self.value))
    }
}

impl<'de> de::VariantAccess<'de> for Value<'_, 'de> {
    type Error = Misfit;

    /// Like a struct, a unit variant passes over the fields that it lacks.
    fn unit_variant(self) -> Result<()> {
        match self.of.kind {
            Kind::Null | Kind::Record(_) => self.input.skip(self.of),
            _ => Err(Misfit::new(format_args!("the variant for {} holds no value", self.of))),
        }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_struct("", names, visitor)
    }
}
