//! Gives an object's key to the type that wants it: as text, or as an enum's variant.

use serde::de::value::StrDeserializer;
use serde::de::{Deserializer, Visitor};

use super::parser::StringContent;
use super::{GaveUp, Result, give_up};

pub(super) struct KeyText<'r, 'de>(pub(super) StringContent<'r, 'de>);

impl<'de> Deserializer<'de> for KeyText<'_, 'de> {
    type Error = GaveUp;

    #[inline(always)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.0.visit(visitor)
    }

    #[inline(always)]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.0.visit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(StrDeserializer::new(self.0.as_str()))
    }

    left_to_the_general_reader! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_bool deserialize_f32 deserialize_f64 deserialize_i128 deserialize_u128
        deserialize_option deserialize_bytes deserialize_byte_buf
    }

    serde::forward_to_deserialize_any! {
        char str string unit unit_struct seq tuple tuple_struct map struct ignored_any
    }
}
