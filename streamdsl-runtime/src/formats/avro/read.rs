//! The deserializer: gives a value of the writer's schema to whatever type asks for it.

use serde::de::value::{BorrowedStrDeserializer, SeqDeserializer};
use serde::de::{self, IntoDeserializer, Visitor};

use super::access::{Branch, Fields, Items};
use super::input::Input;
use super::schema::{Kind, Type};
use crate::formats::counted_time::Time;
use crate::formats::decimal_fit::check_exact;
use crate::formats::forwarding::forward;
use crate::formats::misfit::{Misfit, Result};
use crate::formats::probe::is_uuid;
use crate::time::Timestamp;

/// The value that comes next in `input`.
pub(super) struct Value<'i, 'de> {
    pub(super) input: &'i mut Input<'de>,
    pub(super) of: &'de Type,
}

impl<'de> Value<'_, 'de> {
    /// Takes a union's branch, so that `of` is no union.
    #[inline(always)]
    fn resolved(mut self) -> Result<Self> {
        self.of = self.input.branch(self.of)?;
        Ok(self)
    }

    #[inline(always)]
    fn integer<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.of.kind {
            Kind::Int | Kind::Long => visitor.visit_i64(self.input.long()?),
            _ => self.other_integer(visitor),
        }
    }

    /// A logical type is a number if a number is asked for: a time in its own unit, or a whole decimal.
    #[inline(never)]
    fn other_integer<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.resolved()?;
        match &value.of.kind {
            Kind::Int | Kind::Long | Kind::Time(_) => visitor.visit_i64(value.input.long()?),
            Kind::Decimal(decimal) => {
                let whole = decimal.read_whole(value.input.bytes(decimal.size)?)?;
                match i64::try_from(whole) {
                    Ok(small) => visitor.visit_i64(small),
                    Err(_) => visitor.visit_i128(whole),
                }
            }
            _ => value.any(visitor),
        }
    }

    #[inline(always)]
    fn float<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.of.kind {
            Kind::Double => visitor.visit_f64(f64::from_le_bytes(self.input.array()?)),
            _ => self.other_float(visitor),
        }
    }

    #[inline(never)]
    fn other_float<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.resolved()?;
        match &value.of.kind {
            Kind::Decimal(decimal) => {
                let text = decimal.read(value.input.bytes(decimal.size)?)?;
                visitor.visit_f64(text.parse().map_err(Misfit::new)?)
            }
            _ => value.other_integer(visitor),
        }
    }

    #[inline(always)]
    fn text<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.of.kind {
            Kind::String => visitor.visit_borrowed_str(self.input.text(None)?),
            _ => self.other_text(visitor),
        }
    }

    #[inline(never)]
    fn other_text<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.resolved()?;
        match value.of.kind {
            Kind::Bytes(_) if is_uuid::<V::Value>() => value.bytes(visitor),
            Kind::Bytes(size) => visitor.visit_borrowed_str(value.input.text(size)?),
            _ => value.any(visitor),
        }
    }

    fn bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.resolved()?;
        let size = match value.of.kind {
            Kind::String => None,
            Kind::Bytes(size) => size,
            Kind::Uuid => Some(16),
            _ => return value.any(visitor),
        };
        visitor.visit_borrowed_bytes(value.input.bytes(size)?)
    }

    /// A tuple takes a record's fields by position.
    fn tuple<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.resolved()?;
        match &value.of.kind {
            Kind::Record(record) => Fields::visit(value, record, |all| visitor.visit_seq(all)),
            _ => value.any(visitor),
        }
    }

    #[inline(never)]
    fn by_names<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match &self.of.kind {
            Kind::Record(record) => {
                record.check_suits(names).map_err(|why| self.input.abandon(why))?;
                Fields::visit(self, record, |all| visitor.visit_map(all))
            }
            _ => self.any(visitor),
        }
    }

    /// Logical types are text here, which is how the date, decimal and UUID crates take them.
    #[inline(never)]
    fn any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.resolved()?;
        let input = &mut *value.input;
        match &value.of.kind {
            Kind::Null | Kind::Union(_) => visitor.visit_unit(),
            Kind::Boolean => visitor.visit_bool(input.boolean()?),
            Kind::Int | Kind::Long => visitor.visit_i64(input.long()?),
            Kind::Float => visitor.visit_f32(f32::from_le_bytes(input.array()?)),
            Kind::Double => visitor.visit_f64(f64::from_le_bytes(input.array()?)),
            Kind::String | Kind::UuidText => visitor.visit_borrowed_str(input.text(None)?),
            Kind::Enum(symbols) => visitor.visit_borrowed_str(input.choice(symbols, "symbol")?),
            Kind::Time(time) => visit_logical(time.to_text(input.long()?)?, value.of, visitor),
            Kind::Decimal(decimal) => {
                let text = decimal.read(input.bytes(decimal.size)?)?;
                check_exact::<V::Value>(&text)?;
                visit_logical(text, value.of, visitor)
            }
            Kind::Uuid => visitor.visit_string(uuid::Uuid::from_bytes(input.array()?).to_string()),
            &Kind::Unsigned(size) => {
                let bytes = input.bytes(Some(size))?.iter().rev();
                visitor.visit_u64(bytes.fold(0, |high, &byte| high << 8 | u64::from(byte)))
            }
            &Kind::Bytes(size) => {
                let bytes = SeqDeserializer::new(input.bytes(size)?.iter().copied());
                de::Deserializer::deserialize_any(bytes, visitor)
            }
            &Kind::Array(item) => Items::visit(value, item, |all| visitor.visit_seq(all)),
            &Kind::Map(item) => Items::visit(value, item, |all| visitor.visit_map(all)),
            Kind::Record(record) => Fields::visit(value, record, |all| visitor.visit_map(all)),
        }
    }

    /// A type with no logical type gets the source's time options, as a value of JSON would.
    #[inline(always)]
    fn timestamp<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.resolved()?;
        match value.of.kind {
            Kind::Time(time) => visitor
                .visit_i64(time.to_timestamp(value.input.long()?, value.input.times)?.as_millis()),
            _ => {
                let (times, was_quick) =
                    (value.input.times, std::mem::take(&mut value.input.is_quick));
                let inner = Value { input: value.input, of: value.of };
                let time = times.lend(|| visitor.visit_newtype_struct(inner));
                value.input.is_quick = was_quick;
                time
            }
        }
    }
}

/// Gives a logical type's text. Other crates' errors say neither what the text was nor where it is from.
fn visit_logical<'de, V: Visitor<'de>>(text: String, of: &Type, visitor: V) -> Result<V::Value> {
    visitor.visit_str(&text).map_err(|why: Misfit| {
        Misfit::new(format_args!("the {of} {text} does not suit the field's type: {why}"))
    })
}

impl<'de> de::Deserializer<'de> for Value<'_, 'de> {
    type Error = Misfit;

    forward! {
        integer: deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
            deserialize_i128() deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
            deserialize_u128();
        float: deserialize_f32() deserialize_f64();
        text: deserialize_char() deserialize_str() deserialize_string() deserialize_identifier();
        bytes: deserialize_bytes() deserialize_byte_buf();
        tuple: deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize);
        any: deserialize_bool() deserialize_unit() deserialize_unit_struct(&'static str)
            deserialize_seq();
    }

    /// Serde asks so for what it buffers, as for an untagged enum. A `Timestamp` in there needs the time
    /// format to be lent.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.resolved()?;
        match value.of.kind {
            Kind::Decimal(_) => value.any(visitor),
            _ if value.input.is_quick => {
                Err(value.input.abandon(Misfit::new("it may be buffered")))
            }
            _ => value.any(visitor),
        }
    }

    /// A struct with a flattened field asks for a map, and buffers it.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.resolved()?;
        match value.of.kind {
            Kind::Map(_) => value.any(visitor),
            _ => value.deserialize_any(visitor),
        }
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.unless_null(self.of)? {
            Some(of) => visitor.visit_some(Value { of, ..self }),
            None => visitor.visit_none(),
        }
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match name {
            Timestamp::NEWTYPE => self.timestamp(visitor),
            Time::SPAN => {
                let value = self.resolved()?;
                let Kind::Time(time) = value.of.kind else {
                    return visitor.visit_newtype_struct(value);
                };
                let millis = time.to_span(value.input.long()?)?;
                visitor.visit_newtype_struct(millis.into_deserializer())
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let value = self.resolved()?;
        match &value.of.kind {
            Kind::Record(record) if value.input.is_quick && record.is_just(names) => Fields::visit(
                value,
                record,
                #[inline(always)]
                |all| visitor.visit_seq(all),
            ),
            _ => value.by_names(names, visitor),
        }
    }

    /// A symbol or a string names a unit variant. Any other value goes to the variant with its type's name.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let is_value = |&&branch: &&usize| !matches!(self.input.type_of(branch).kind, Kind::Null);
        let is_one_of_several =
            matches!(&self.of.kind, Kind::Union(all) if all.iter().filter(is_value).count() > 1);
        let value = self.resolved()?;
        let named = || variants.iter().copied().find(|variant| value.of.is_called(variant));
        let is_symbol = !is_one_of_several || named().is_none();
        let symbol = match &value.of.kind {
            Kind::Enum(symbols) if is_symbol => value.input.choice(symbols, "symbol")?,
            Kind::String if is_symbol => value.input.text(None)?,
            Kind::Null if named().is_none() => return visitor.visit_unit(),
            _ => {
                let variant = named().unwrap_or(value.of.short_name());
                let Value { input, of } = value;
                let visited = visitor.visit_enum(Branch { variant, value: Value { input, of } });
                return visited.map_err(|why| input.abandon(why));
            }
        };
        visitor.visit_enum(BorrowedStrDeserializer::new(symbol))
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.input.skip(self.of)?;
        visitor.visit_unit()
    }
}
