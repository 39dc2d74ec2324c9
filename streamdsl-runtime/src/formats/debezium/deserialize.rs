//! The deserializer: gives a value of a tape to whatever type asks for it.

use std::any::type_name;
use std::borrow::Cow;

use jiff::SignedDuration;
use serde::de::value::SeqDeserializer;
use serde::de::{self, IntoDeserializer, Unexpected, Visitor};

use super::access::{Context, Variant, Within};
use super::tape::{Cell, Value};
use super::types::Meaning;
use crate::formats::counted_time::Time;
use crate::formats::decimal_fit::check_exact;
use crate::formats::misfit::{Misfit, Result};
use crate::formats::spellings::{self, Point};
use crate::time::{TimeFormat, TimeOfDay, Timestamp};

#[derive(Clone, Copy)]
pub(super) struct Column<'t> {
    pub(super) cell: Cell<'t>,
    pub(super) context: &'t Context<'t>,
}

impl<'t> Column<'t> {
    /// The digits of a decimal, or any text.
    fn digits(self) -> Result<Option<Cow<'t, str>>> {
        let text = || self.cell.as_str().map(|text| Ok(text.into()));
        self.cell.decimal().or_else(text).transpose()
    }

    /// A time is an integer in its own unit.
    #[inline(always)]
    fn integer<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        match self.cell.node.value {
            Value::Integer(number) => visitor.visit_i64(number),
            _ => self.other_integer(visitor),
        }
    }

    #[inline(never)]
    fn other_integer<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        let Some(digits) = self.digits()? else { return self.any(visitor) };
        let Ok(whole) = spellings::whole::<i128>(&digits, Point::Decimal) else {
            return Err(de::Error::invalid_type(Unexpected::Str(&digits), &visitor));
        };
        match (i64::try_from(whole), u64::try_from(whole)) {
            (Ok(small), _) => visitor.visit_i64(small),
            (_, Ok(large)) => visitor.visit_u64(large),
            _ => visitor.visit_i128(whole),
        }
    }

    /// Gives `None` for a value that is neither text nor a decimal.
    #[inline]
    fn parsed<F: std::str::FromStr + Into<f64> + Copy>(self) -> Result<Option<F>> {
        let Some(digits) = self.digits()? else { return Ok(None) };
        // `parse` makes infinity of a number that is too large.
        let fits = |&number: &F| number.into().is_finite() || !digits.contains(char::is_numeric);
        let number = digits.parse().ok().filter(fits);
        number
            .map(Some)
            .ok_or_else(|| self.cell.is_not("a float of the field's size"))
    }

    #[inline]
    fn text<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        let Cell { tape, node, .. } = self.cell;
        match (node.value, node.meaning) {
            (Value::Text(text), Meaning::Unknown | Meaning::Plain | Meaning::IsoText) => {
                let text = tape.str(text);
                // Debezium has moved a `ZonedTime` to UTC.
                let is_time = typeid::of::<V::Value>() == typeid::of::<TimeOfDay>();
                visitor.visit_borrowed_str(if is_time { text.trim_end_matches('Z') } else { text })
            }
            _ => self.other_text(visitor),
        }
    }

    #[inline(never)]
    fn other_text<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        if let Some(digits) = self.cell.decimal() {
            return visit_decimal(&digits?, visitor);
        }
        match (self.cell.node.value, self.cell.node.meaning) {
            (Value::Integer(number), Meaning::Unknown | Meaning::Decimal(_)) => {
                visitor.visit_str(itoa::Buffer::new().format(number))
            }
            (Value::Bytes(_), _) | (Value::Text(_), Meaning::Bytes) => {
                let text = String::from_utf8(self.cell.bytes()?.into_owned());
                let refusal = |_| Misfit::new("the bytes are not UTF-8; read them as a `Vec<u8>`");
                visitor.visit_string(text.map_err(refusal)?)
            }
            _ => self.any(visitor),
        }
    }

    /// The bytes of a value that a field of bytes can take.
    fn bytes(self) -> Result<Option<Cow<'t, [u8]>>> {
        match (self.cell.node.value, self.cell.node.meaning) {
            (Value::Bytes(_), _) | (Value::Text(_), Meaning::Unknown | Meaning::Bytes) => {
                self.cell.bytes().map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Logical types are text here, which is how the date and decimal crates take them.
    #[inline(never)]
    fn any<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        let Cell { tape, node, .. } = self.cell;
        let is_exact = matches!(node.meaning, Meaning::Decimal(_) | Meaning::VariableDecimal)
            || type_name::<V::Value>().ends_with("Decimal");
        if is_exact && let Some(digits) = self.cell.decimal() {
            return visit_decimal(&digits?, visitor);
        }
        match (node.value, node.meaning) {
            (Value::Null, _) => visitor.visit_unit(),
            (Value::Bool(value), _) => visitor.visit_bool(value),
            (Value::Integer(count), Meaning::Count(time)) => {
                visitor.visit_str(&time.to_text(count)?)
            }
            (Value::Integer(number), _) => visitor.visit_i64(number),
            (Value::Float(number), _) => visitor.visit_f32(number),
            (Value::Double(number), _) => visitor.visit_f64(number),
            (Value::Digits(digits), _) => match tape.str(digits) {
                digits if digits.contains(['.', 'e', 'E']) => {
                    visitor.visit_f64(self.parsed()?.unwrap_or_default())
                }
                digits => match digits.parse() {
                    Ok(large) => visitor.visit_u64(large),
                    Err(_) => visitor.visit_borrowed_str(digits),
                },
            },
            (Value::Bytes(_), _) | (Value::Text(_), Meaning::Bytes) => {
                visit_each_byte(&self.cell.bytes()?, visitor)
            }
            (Value::Text(text), _) if is_exact => visit_decimal(tape.str(text), visitor),
            (Value::Text(text), _) => visitor.visit_borrowed_str(tape.str(text)),
            (Value::List, _) => Within::visit_items(self, visitor),
            (Value::Struct, _) => visitor.visit_map(Within::new(self)),
            (Value::Unavailable | Value::Skipped | Value::SameAs(_), _) => {
                Err(self.context.meet_unavailable())
            }
        }
    }

    /// The milliseconds of a `Timestamp`, unless the source's time options must decide.
    #[inline]
    fn timestamp(self) -> Result<Option<i64>> {
        let time = match (self.cell.node.value, self.cell.node.meaning) {
            (Value::Integer(count), Meaning::Count(time)) => {
                time.to_timestamp(count, self.context.times)?
            }
            (Value::Digits(_) | Value::Float(_) | Value::Double(_), Meaning::Count(_)) => {
                return Err(self.cell.is_not("a whole count"));
            }
            (Value::Text(text), meaning) => {
                let text = match self.cell.tape.str(text) {
                    // An `IsoDate`, such as `2024-05-01Z`.
                    text if text.len() == 11 && text.ends_with('Z') && text.contains('-') => {
                        &text[..10]
                    }
                    text if meaning == Meaning::IsoText => text,
                    _ => return Ok(None),
                };
                let time = TimeFormat::default().read(text);
                time.map_err(|_| self.cell.is_not("a time in ISO 8601"))?
            }
            _ => return Ok(None),
        };
        Ok(Some(time.as_millis()))
    }

    /// The milliseconds of a `Span`.
    fn span(self) -> Result<i64> {
        let millis = match (self.cell.node.value, self.cell.node.meaning) {
            (Value::Integer(count), Meaning::Count(time)) => return time.to_span(count),
            (Value::Unavailable, _) => return Err(self.context.meet_unavailable()),
            (Value::Text(text), _) => {
                // Debezium writes the years, months and days even if there are none.
                let text = self.cell.tape.str(text).replacen("P0Y0M0DT", "PT", 1);
                let length = text.parse::<SignedDuration>().ok();
                length.and_then(|length| length.as_millis().try_into().ok())
            }
            _ => None,
        };
        millis.ok_or_else(|| self.cell.is_not("a length of time with a unit"))
    }
}

fn visit_decimal<'t, V: Visitor<'t>>(digits: &str, visitor: V) -> Result<V::Value> {
    check_exact::<V::Value>(digits)?;
    visitor.visit_str(digits)
}

fn visit_each_byte<'t, V: Visitor<'t>>(bytes: &[u8], visitor: V) -> Result<V::Value> {
    de::Deserializer::deserialize_any(SeqDeserializer::new(bytes.iter().copied()), visitor)
}

macro_rules! asks_for {
    ($to:ident: $($method:ident($($unused:ty),*))+) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'t>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value> {
            self.$to(visitor)
        }
    )+};
}

impl<'t> de::Deserializer<'t> for Column<'t> {
    type Error = Misfit;

    asks_for!(integer: deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64());
    asks_for!(integer: deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64());
    asks_for!(integer: deserialize_i128() deserialize_u128());
    asks_for!(text: deserialize_char() deserialize_str() deserialize_string() deserialize_identifier());
    asks_for!(any: deserialize_any() deserialize_unit() deserialize_unit_struct(&'static str));
    asks_for!(any: deserialize_map());
    asks_for!(deserialize_bytes: deserialize_byte_buf());
    asks_for!(deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize));

    /// MySQL's booleans are small integers.
    fn deserialize_bool<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        match (self.cell.node.value, self.cell.as_str().and_then(spellings::boolean)) {
            (Value::Bool(value), _) | (_, Some(value)) => visitor.visit_bool(value),
            (Value::Integer(bit @ (0 | 1)), _) => visitor.visit_bool(bit == 1),
            _ => self.any(visitor),
        }
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        match (self.parsed()?, self.cell.node.value) {
            (Some(number), _) => visitor.visit_f32(number),
            (_, Value::Double(number)) if number.is_finite() && (number as f32).is_infinite() => {
                Err(self.cell.is_not("a number that fits an `f32`"))
            }
            _ => self.integer(visitor),
        }
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        match (self.parsed()?, self.cell.node.value) {
            (Some(number), _) | (_, Value::Double(number)) => visitor.visit_f64(number),
            _ => self.integer(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        match self.bytes()? {
            Some(bytes) => visitor.visit_byte_buf(bytes.into_owned()),
            None => self.any(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        match (self.bytes()?, self.cell.node.value) {
            (Some(bytes), _) => visit_each_byte(&bytes, visitor),
            (_, Value::Struct) => Err(self.cell.is_not("a list; a struct takes columns by name")),
            _ => self.any(visitor),
        }
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        if self.cell.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'t>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match name {
            Timestamp::NEWTYPE if let Some(millis) = self.timestamp()? => visitor.visit_i64(millis),
            Time::SPAN => visitor.visit_newtype_struct(self.span()?.into_deserializer()),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'t>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.cell.node.value {
            Value::Struct => Within::visit_fields(self, fields, visitor),
            _ => self.any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'t>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut contents = self.cell.contents();
        match (self.cell.as_str(), contents.next(), contents.next()) {
            (Some(name), ..) => visitor.visit_enum(name.into_deserializer()),
            (_, Some(cell), None) => visitor.visit_enum(Variant(Self { cell, ..self })),
            _ => self.any(visitor),
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value> {
        self.context.note_ignored();
        visitor.visit_unit()
    }
}
