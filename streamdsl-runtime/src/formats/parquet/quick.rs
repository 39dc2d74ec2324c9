//! The shortcut for a row whose fields are all there, in order.
//!
//! It has types of its own, so that each of serde's functions has one caller and is inlined. A row is then built in
//! registers. Its errors say nothing, since `Array::read_with_care` reads such a row again.

use serde::de::{self, Deserialize, DeserializeOwned, DeserializeSeed, SeqAccess, Visitor};

use super::arrays::{Array, Content};
use super::value::{Reading, Value};
use crate::time::{TimeFormat, Timestamp};

/// The columns of rows that have exactly the fields of their type.
#[derive(Clone, Copy)]
pub(crate) struct QuickRows<'de>(&'de [Array]);

impl Array {
    /// Gives `None` unless its rows are such.
    pub(crate) fn quick_rows(&self) -> Option<QuickRows<'_>> {
        match &self.content {
            Content::Struct { fields, in_order: true } if self.places.is_none() => {
                Some(QuickRows(fields))
            }
            _ => None,
        }
    }
}

impl QuickRows<'_> {
    /// At any error, `Array::read_with_care` must decide.
    #[inline(always)]
    pub(crate) fn read<T: DeserializeOwned>(self, row: usize, times: &TimeFormat) -> Option<T> {
        T::deserialize(QuickFields {
            rest: self.0,
            at: row,
            reading: Reading { times, is_quick: true },
        })
        .ok()
    }
}

#[derive(Debug)]
struct Failed;

impl std::fmt::Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the row must be read with care")
    }
}

impl std::error::Error for Failed {}

impl de::Error for Failed {
    fn custom<T>(_why: T) -> Self {
        Self
    }
}

/// Gives the usual values itself, and leaves the others to `Value`.
#[derive(Clone, Copy)]
struct Quick<'de>(Value<'de>);

impl<'de> Quick<'de> {
    #[inline(always)]
    fn otherwise<R, E>(self, read: impl FnOnce(Value<'de>) -> Result<R, E>) -> Result<R, Failed> {
        // With its parts as arguments, a `Value` is not put in memory for every field.
        #[cold]
        #[inline(never)]
        fn apart<'de, R, E>(
            array: &'de Array,
            at: usize,
            times: &'de TimeFormat,
            read: impl FnOnce(Value<'de>) -> Result<R, E>,
        ) -> Option<R> {
            read(Value { array, at, reading: Reading { times, is_quick: true } }).ok()
        }
        apart(self.0.array, self.0.at, self.0.reading.times, read).ok_or(Failed)
    }
}

/// Makes methods that try `$usual`, if it is given, on a value that is not null.
macro_rules! methods {
    ($($method:ident($($argument:ident: $type:ty),*))+ $(=> $usual:ident)?) => {
        methods!(@each [$($usual)?] $($method($($argument: $type),*))+);
    };
    (@each $usual:tt $($method:ident $arguments:tt)+) => {
        $(methods!(@one $usual $method $arguments);)+
    };
    (@one [$($usual:ident)?] $method:ident($($argument:ident: $type:ty),*)) => {
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Failed> {
            $($usual!(self.0.present(), visitor);)?
            self.otherwise(|value| de::Deserializer::$method(value, $($argument,)* visitor))
        }
    };
}

macro_rules! integer {
    ($present:expr, $visitor:ident) => {
        match $present {
            Some((Content::Int(all), at)) => return $visitor.visit_i64(*all.get(at).ok_or(Failed)?),
            Some((Content::Unsigned(all), at)) => {
                return $visitor.visit_u64(all.get(at).ok_or(Failed)?.cast_unsigned());
            }
            _ => {}
        }
    };
}

macro_rules! double {
    ($present:expr, $visitor:ident) => {
        if let Some((Content::Double(all), at)) = $present {
            return $visitor.visit_f64(*all.get(at).ok_or(Failed)?);
        }
    };
}

macro_rules! text {
    ($present:expr, $visitor:ident) => {
        if let Some((Content::Text(text, spans), at)) = $present {
            let &[start, end] = spans.get(at).ok_or(Failed)?;
            let text = text.get(start as usize..end as usize);
            return $visitor.visit_borrowed_str(text.ok_or(Failed)?);
        }
    };
}

impl<'de> de::Deserializer<'de> for Quick<'de> {
    type Error = Failed;

    methods! {
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() => integer
    }
    methods! { deserialize_f64() => double }
    methods! { deserialize_str() deserialize_string() => text }
    methods! {
        deserialize_any() deserialize_bool() deserialize_i128() deserialize_u128() deserialize_f32()
        deserialize_char() deserialize_identifier() deserialize_bytes() deserialize_byte_buf()
        deserialize_seq() deserialize_tuple(len: usize) deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_map() deserialize_unit() deserialize_unit_struct(name: &'static str)
        deserialize_enum(name: &'static str, variants: &'static [&'static str]) deserialize_ignored_any()
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failed> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Failed> {
        match (name, self.0.present()) {
            (Timestamp::NEWTYPE, Some((Content::Time(time, all), at))) => {
                let time = time.to_timestamp(*all.get(at).ok_or(Failed)?, self.0.reading.times);
                visitor.visit_i64(time.map_err(|_| Failed)?.as_millis())
            }
            _ => self.otherwise(|value| value.deserialize_newtype_struct(name, visitor)),
        }
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failed> {
        match self.0.present() {
            Some((Content::Struct { fields, in_order: true }, at)) => {
                visitor.visit_seq(QuickFields { rest: fields, at, reading: self.0.reading })
            }
            _ => self.otherwise(|value| value.map(visitor)),
        }
    }
}

/// The fields of one struct that have yet to be read.
struct QuickFields<'de> {
    rest: &'de [Array],
    at: usize,
    reading: Reading<'de>,
}

impl<'de> QuickFields<'de> {
    #[inline(always)]
    fn next(&mut self) -> Option<Quick<'de>> {
        Some(Quick(Value {
            array: self.rest.split_off_first()?,
            at: self.at,
            reading: self.reading,
        }))
    }
}

impl<'de> SeqAccess<'de> for QuickFields<'de> {
    type Error = Failed;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Failed> {
        self.next().map(|field| seed.deserialize(field)).transpose()
    }

    /// Serde's own goes through a seed, which is not always inlined.
    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>, Failed> {
        match self.next() {
            Some(field) => Ok(Some(T::deserialize(field)?)),
            None => Ok(None),
        }
    }
}

impl<'de> de::Deserializer<'de> for QuickFields<'de> {
    type Error = Failed;

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, Failed> {
        Err(Failed)
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failed> {
        visitor.visit_seq(self)
    }

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        _len: usize,
        visitor: V,
    ) -> Result<V::Value, Failed> {
        visitor.visit_seq(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple_struct map enum identifier ignored_any
    }
}
