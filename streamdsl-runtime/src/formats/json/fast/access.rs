//! Hands serde the parts of a struct, a map, an array or an enum.

use std::borrow::Cow;
use std::marker::PhantomData;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};
use smallvec::SmallVec;

use super::key::KeyText;
use super::layout::{FieldSets, ObjectCursor, Struct};
use super::parser::{Parser, StringContent};
use super::{GaveUp, Result, give_up};
use crate::formats::json::keys::{JsonKey, check_distinct};

/// An object that is read as a struct, from before its opening brace to after its closing one.
pub(super) struct StructFields<'p, 'r, 'de> {
    parser: &'p mut Parser<'r, 'de>,
    cursor: ObjectCursor,
    seen: FieldSets,
    is_record: bool,
    has_ended: &'p mut bool,
}

impl<'p, 'r, 'de> StructFields<'p, 'r, 'de> {
    #[inline(always)]
    pub(super) fn new(
        parser: &'p mut Parser<'r, 'de>,
        of: Struct,
        is_record: bool,
        has_ended: &'p mut bool,
    ) -> Self {
        let cursor = parser.reader.predictor.open(of);
        Self { parser, cursor, seen: FieldSets::default(), is_record, has_ended }
    }
}

impl<'de> MapAccess<'de> for StructFields<'_, '_, 'de> {
    type Error = GaveUp;

    #[inline(always)]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if *self.has_ended {
            return Ok(None);
        }
        let Parser { reader, text, at, .. } = self.parser;
        let gap = reader
            .predictor
            .advance(&mut self.cursor, text, at, &mut self.seen)
            .ok_or_else(give_up)?;
        if let Some(key) = &gap.key {
            let field = seed.deserialize(KeyText(StringContent::Unescaped(key)))?;
            if self.cursor.is_derived {
                gap.note_accepted();
            }
            return Ok(Some(field));
        }
        *self.has_ended = true;
        if self.seen.are_beyond_doubt(self.is_record) { Ok(None) } else { Err(give_up()) }
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.parser)
    }

    // `next_key` and `next_value` are serde's defaults, but always inlined, which keeps the cursor in
    // registers.

    #[inline(always)]
    fn next_key<K: Deserialize<'de>>(&mut self) -> Result<Option<K>> {
        self.next_key_seed(PhantomData)
    }

    #[inline(always)]
    fn next_value<V: Deserialize<'de>>(&mut self) -> Result<V> {
        V::deserialize(&mut *self.parser)
    }
}

/// The inside of an object that is read as a map.
pub(super) struct MapEntries<'p, 'r, 'de> {
    parser: &'p mut Parser<'r, 'de>,
    keys: SmallVec<[JsonKey<'de>; 16]>,
}

impl<'p, 'r, 'de> MapEntries<'p, 'r, 'de> {
    #[inline]
    pub(super) fn new(parser: &'p mut Parser<'r, 'de>) -> Self {
        Self { parser, keys: SmallVec::new() }
    }

    fn next_name(&mut self) -> Result<Option<StringContent<'_, 'de>>> {
        if self.parser.peek() == b'}' {
            return check_distinct(&self.keys).map(|()| None).map_err(|_| give_up());
        }
        if !self.keys.is_empty() {
            self.parser.expect(b',')?;
        }
        let key = self.parser.string()?;
        self.keys.push(match key {
            StringContent::Borrowed(key) => Cow::Borrowed(key),
            StringContent::Unescaped(key) => Cow::Owned(key.into()),
        });
        Ok(Some(key))
    }
}

impl<'de> MapAccess<'de> for MapEntries<'_, '_, 'de> {
    type Error = GaveUp;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next_name()?
            .map(|key| seed.deserialize(KeyText(key)))
            .transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.parser.expect(b':')?;
        seed.deserialize(&mut *self.parser)
    }
}

/// The inside of an array.
pub(super) struct Items<'p, 'r, 'de> {
    parser: &'p mut Parser<'r, 'de>,
    is_first: bool,
}

impl<'p, 'r, 'de> Items<'p, 'r, 'de> {
    #[inline(always)]
    pub(super) fn new(parser: &'p mut Parser<'r, 'de>) -> Self {
        Self { parser, is_first: true }
    }
}

impl<'de> SeqAccess<'de> for Items<'_, '_, 'de> {
    type Error = GaveUp;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.parser.peek() == b']' {
            return Ok(None);
        }
        if !std::mem::take(&mut self.is_first) {
            self.parser.expect(b',')?;
        }
        seed.deserialize(&mut *self.parser).map(Some)
    }
}

/// An enum's variant: `"Name"`, or with content the inside of `{"Name":content}`.
pub(super) struct EnumVariant<'p, 'r, 'de> {
    pub(super) parser: &'p mut Parser<'r, 'de>,
    pub(super) has_content: bool,
}

impl<'p, 'r, 'de> EnumVariant<'p, 'r, 'de> {
    #[inline]
    fn content(self) -> Result<&'p mut Parser<'r, 'de>> {
        if !self.has_content {
            return Err(give_up());
        }
        self.parser.expect(b':').map(|()| self.parser)
    }
}

impl<'de> EnumAccess<'de> for EnumVariant<'_, '_, 'de> {
    type Error = GaveUp;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let name = if self.has_content {
            seed.deserialize(KeyText(self.parser.string()?))?
        } else {
            seed.deserialize(&mut *self.parser)?
        };
        Ok((name, self))
    }
}

impl<'de> VariantAccess<'de> for EnumVariant<'_, '_, 'de> {
    type Error = GaveUp;

    #[inline]
    fn unit_variant(self) -> Result<()> {
        if self.has_content { <()>::deserialize(self.content()?) } else { Ok(()) }
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.content()?)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, _len: usize, visitor: V) -> Result<V::Value> {
        self.content()?.deserialize_seq(visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.content()?.deserialize_struct("", fields, visitor)
    }
}
