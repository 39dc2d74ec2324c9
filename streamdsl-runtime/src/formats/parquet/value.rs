//! The deserializer: gives a slot of an array to whatever type asks for it.

use serde::de::value::{BorrowedStrDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};

use super::access::{Entries, Fields, Items};
use super::arrays::{Array, Content, NULL};
use super::leaf::Meaning;
use super::scalars::{
    decimal_float, decimal_text, int96_micros, parse_partition, short_name, visit_decimal,
    visit_int96, visit_integer, visit_time, visit_whole,
};
use crate::formats::counted_time::Time;
use crate::formats::forwarding::forward;
use crate::formats::misfit::{Misfit, Result};
use crate::formats::probe::is_uuid;
use crate::time::{TimeFormat, Timestamp};

impl Array {
    /// Reads a row of any type, and says which field does not fit.
    #[inline(never)]
    pub(crate) fn read_with_care<T: DeserializeOwned>(
        &self,
        row: usize,
        times: &TimeFormat,
    ) -> Result<T, String> {
        let value = Value { array: self, at: row, reading: Reading { times, is_quick: false } };
        let is_whole_row = matches!(self.content, Content::Struct { .. });
        let named = |why: Misfit| if is_whole_row { why } else { why.in_field(&self.node.name) };
        Ok(times.lend(|| T::deserialize(value)).map_err(named)?)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reading<'de> {
    pub(super) times: &'de TimeFormat,
    pub(super) is_quick: bool,
}

/// The slot `at` of an array.
#[derive(Clone, Copy)]
pub(super) struct Value<'de> {
    pub(super) array: &'de Array,
    pub(super) at: usize,
    pub(super) reading: Reading<'de>,
}

impl<'de> Value<'de> {
    /// The array's content and the slot's index in it, unless the slot is null.
    #[inline(always)]
    pub(super) fn present(self) -> Option<(&'de Content, usize)> {
        let Array { places, content, .. } = self.array;
        match places {
            None => Some((content, self.at)),
            Some(places) => Some(places[self.at])
                .filter(|&place| place != NULL)
                .map(|place| (content, place as usize)),
        }
    }

    #[inline(always)]
    pub(super) fn is_null(self) -> bool {
        matches!(self.present(), None | Some((Content::Partition(None), _)))
    }

    /// The error for a type `T` that cannot hold this column's values.
    #[cold]
    fn misfit<T>(self) -> Misfit {
        let (column, field) = (&self.array.node.type_name, short_name::<T>());
        match self.is_null() {
            true => Misfit::new(format_args!(
                "the `{column}` is null, which `{field}` cannot be; make it an `Option`"
            )),
            false => Misfit::new(format_args!(
                "the column is of the type `{column}`, which does not fit `{field}`"
            )),
        }
    }

    #[inline(always)]
    fn integer<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present() {
            Some((Content::Int(all), at)) => visitor.visit_i64(all[at]),
            Some((Content::Unsigned(all), at)) => visitor.visit_u64(all[at].cast_unsigned()),
            _ => self.other_integer(visitor),
        }
    }

    /// A logical type is a number if a number is asked for: a time in its own unit, or a whole decimal.
    #[inline(never)]
    fn other_integer<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present() {
            Some((Content::Time(_, all), at)) => visitor.visit_i64(all[at]),
            Some((Content::Int96(all), at)) => visitor.visit_i64(int96_micros(&all[at]).0),
            Some((Content::Partition(Some(text)), _)) => {
                visit_integer(parse_partition::<_, V::Value>(text)?, visitor)
            }
            _ => visit_whole(&self.decimal_text::<V::Value>()?, visitor),
        }
    }

    /// The value as text, if it is a decimal. `T` is the type that wants it.
    fn decimal_text<T>(self) -> Result<String> {
        match self.present() {
            Some((Content::Decimal(decimal, all), at)) => Ok(decimal_text(*decimal, all[at])),
            Some((Content::Bytes(Meaning::Decimal(decimal), all), at)) => {
                decimal.read(all.bytes(at))
            }
            _ => Err(self.misfit::<T>()),
        }
    }

    #[inline(always)]
    fn float<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present() {
            Some((Content::Double(all), at)) => visitor.visit_f64(all[at]),
            Some((Content::Float(all), at)) => visitor.visit_f32(all[at]),
            _ => self.other_float(visitor),
        }
    }

    #[inline(never)]
    fn other_float<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present() {
            Some((Content::Int(_) | Content::Unsigned(_), _)) => self.integer(visitor),
            Some((Content::Decimal(decimal, all), at)) => {
                visitor.visit_f64(decimal_float(*decimal, all[at])?)
            }
            Some((Content::Partition(Some(text)), _)) => {
                visitor.visit_f64(parse_partition::<_, V::Value>(text)?)
            }
            _ => visitor.visit_f64(self.decimal_text::<V::Value>()?.parse().map_err(Misfit::new)?),
        }
    }

    #[inline(always)]
    fn boolean<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present() {
            Some((Content::Bool(all), at)) => visitor.visit_bool(all[at]),
            Some((Content::Partition(Some(text)), _)) => {
                visitor.visit_bool(parse_partition::<_, V::Value>(text)?)
            }
            _ => Err(self.misfit::<V::Value>()),
        }
    }

    #[inline(always)]
    fn text<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some((Content::Text(text, spans), at)) = self.present()
            && let Some(text) = text.get(spans[at][0] as usize..spans[at][1] as usize)
        {
            return visitor.visit_borrowed_str(text);
        }
        self.other_text(visitor)
    }

    /// Logical types are text here, which is how the date, decimal and UUID crates take them.
    #[inline(never)]
    fn other_text<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present() {
            Some((Content::Time(time, all), at)) => visit_time(*time, all[at], visitor),
            Some((Content::Int96(all), at)) => visit_int96(&all[at], visitor),
            Some((Content::Decimal(..) | Content::Bytes(Meaning::Decimal(_), _), _)) => {
                visit_decimal(&self.decimal_text::<V::Value>()?, visitor)
            }
            Some((Content::Bytes(Meaning::Uuid, all), at)) => visitor.visit_string(
                uuid::Uuid::from_slice(all.bytes(at))
                    .map_err(Misfit::new)?
                    .to_string(),
            ),
            Some((Content::Bytes(Meaning::Plain, _), _)) if is_uuid::<V::Value>() => {
                self.bytes(visitor)
            }
            _ => visitor.visit_borrowed_str(self.as_str::<V::Value>()?),
        }
    }

    fn as_bytes<T>(self) -> Result<&'de [u8]> {
        match self.present() {
            Some((Content::Text(text, spans), at)) => {
                Ok(&text.as_bytes()[spans[at][0] as usize..spans[at][1] as usize])
            }
            Some((Content::Bytes(Meaning::Plain | Meaning::Text | Meaning::Uuid, all), at)) => {
                Ok(all.bytes(at))
            }
            Some((Content::Partition(Some(text)), _)) => Ok(text.as_bytes()),
            _ => Err(self.misfit::<T>()),
        }
    }

    fn as_str<T>(self) -> Result<&'de str> {
        str::from_utf8(self.as_bytes::<T>()?)
            .map_err(|_| Misfit::new("the value is not UTF-8; read it as a `Vec<u8>`"))
    }

    fn bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_bytes(self.as_bytes::<V::Value>()?)
    }

    /// A tuple takes a struct's fields by position.
    #[inline(always)]
    fn sequence<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present() {
            Some((Content::Struct { fields, in_order: true }, at)) => {
                visitor.visit_seq(Fields::new(fields, at, self.reading))
            }
            Some((Content::List { starts, items, .. }, at)) => {
                Items::new(items, starts, at, self.reading).visit(visitor)
            }
            _ => de::Deserializer::deserialize_any(
                SeqDeserializer::new(self.as_bytes::<V::Value>()?.iter().copied()),
                visitor,
            ),
        }
    }

    #[inline(never)]
    pub(super) fn map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present() {
            Some((Content::Struct { fields, .. }, at)) => {
                visitor.visit_map(Fields::new(fields, at, self.reading))
            }
            Some((Content::List { starts, items, is_map: true }, at)) => {
                visitor.visit_map(Entries(Items::new(items, starts, at, self.reading)))
            }
            _ => Err(self.misfit::<V::Value>()),
        }
    }

    #[inline(never)]
    fn any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present().map(|(content, _)| content) {
            None | Some(Content::Partition(None)) => visitor.visit_unit(),
            Some(Content::Bool(_)) => self.boolean(visitor),
            Some(Content::Int(_) | Content::Unsigned(_)) => self.integer(visitor),
            Some(Content::Float(_) | Content::Double(_)) => self.float(visitor),
            Some(Content::Struct { .. } | Content::List { is_map: true, .. }) => self.map(visitor),
            Some(Content::List { .. } | Content::Bytes(Meaning::Plain, _)) => {
                self.sequence(visitor)
            }
            Some(_) => self.text(visitor),
        }
    }

    #[inline(always)]
    fn timestamp<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.present() {
            Some((Content::Time(time, all), at)) => {
                visitor.visit_i64(time.to_timestamp(all[at], self.reading.times)?.as_millis())
            }
            _ => self.other_timestamp(visitor),
        }
    }

    /// A column with no logical type gets the source's time options, as a value of JSON would.
    #[inline(never)]
    fn other_timestamp<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let times = self.reading.times;
        match self.present() {
            Some((Content::Int96(all), at)) => visitor.visit_i64(
                Time::local(6)
                    .to_timestamp(int96_micros(&all[at]).0, times)?
                    .as_millis(),
            ),
            // The folder of an hour, such as `hour=2024-03-01T12`.
            Some((Content::Partition(Some(hour)), _))
                if hour.len() == 13 && hour.as_bytes()[10] == b'T' =>
            {
                times.lend(|| visitor.visit_str(&format!("{hour}:00:00")))
            }
            None
            | Some((
                Content::Partition(None)
                | Content::Bool(_)
                | Content::Struct { .. }
                | Content::List { .. },
                _,
            )) => Err(self.misfit::<V::Value>()),
            Some((Content::Bytes(Meaning::Plain, _), _)) => {
                times.lend(|| visitor.visit_str(self.as_str::<V::Value>()?))
            }
            _ => times.lend(|| visitor.visit_newtype_struct(self)),
        }
    }
}

impl<'de> de::Deserializer<'de> for Value<'de> {
    type Error = Misfit;

    forward! {
        integer: deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
            deserialize_i128() deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
            deserialize_u128();
        float: deserialize_f32() deserialize_f64();
        boolean: deserialize_bool();
        text: deserialize_char() deserialize_str() deserialize_string() deserialize_identifier();
        bytes: deserialize_bytes() deserialize_byte_buf();
        sequence: deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize);
        map: deserialize_map();
        any: deserialize_any() deserialize_unit() deserialize_unit_struct(&'static str);
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match (name, self.present()) {
            (Timestamp::NEWTYPE, _) => self.timestamp(visitor),
            (Time::SPAN, Some((Content::Time(time, all), at))) => {
                visitor.visit_newtype_struct(time.to_span(all[at])?.into_deserializer())
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.present() {
            Some((Content::Struct { fields, in_order: true }, at)) if self.reading.is_quick => {
                visitor.visit_seq(Fields::new(fields, at, self.reading))
            }
            _ => self.map(visitor),
        }
    }

    /// Text names a variant that has no data.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.as_str::<V::Value>()?))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }
}
