//! The serializer: writes whatever a row gives as the type that the schema has there.

use serde::Serialize;
use serde::ser::Serializer;

use super::compound::{Entries, Fields, Sequence};
use super::schema::{Kind, Schema, Type};
use crate::base::excerpt;
use crate::formats::counted_time::Time;
use crate::formats::forwarding::integers;
use crate::formats::misfit::{Misfit, Result};
use crate::time::{Spelled, TimeFormat, Timestamp};

pub(super) struct Output<'s> {
    pub(super) schema: &'s Schema,
    pub(super) times: &'s TimeFormat,
    pub(super) bytes: &'s mut Vec<u8>,
    /// Whether a field's default is being written. A schema spells bytes as text, a character for each.
    pub(super) is_default: bool,
}

/// Appends a number as [`read_long`](super::input::read_long) reads it.
#[inline]
pub(in crate::formats) fn write_long(number: i64, bytes: &mut Vec<u8>) {
    let mut bits = ((number << 1) ^ (number >> 63)).cast_unsigned();
    while bits >= 0x80 {
        bytes.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    bytes.push(bits as u8);
}

/// Appends `value` with its length, or if its type has a `size`, checks that.
#[inline]
pub(in crate::formats) fn write_bytes(
    value: &[u8],
    size: Option<usize>,
    bytes: &mut Vec<u8>,
) -> Result<()> {
    match size {
        None => write_long(value.len() as i64, bytes),
        Some(size) if size == value.len() => {}
        Some(size) => {
            let len = value.len();
            return Err(Misfit::new(format_args!(
                "the row has {len} bytes, and the schema {size}"
            )));
        }
    }
    bytes.extend_from_slice(value);
    Ok(())
}

/// The place of one value.
pub(super) struct Slot<'o, 's> {
    pub(super) out: &'o mut Output<'s>,
    pub(super) of: &'s Type,
    /// What an integer means here, by the newtype around it.
    integer_is: Integer,
}

#[derive(Clone, Copy)]
enum Integer {
    Plain,
    Timestamp,
    Span,
}

/// How well a type suits a value, where 0 is best. With `None`, it cannot hold the value.
pub(super) type Rank = Option<u8>;

impl<'o, 's> Slot<'o, 's> {
    #[inline(always)]
    pub(super) fn new(out: &'o mut Output<'s>, of: &'s Type) -> Self {
        Self { out, of, integer_is: Integer::Plain }
    }

    /// Makes `of` a type that suits the value, which `what` describes. In a union, that is the best branch.
    #[inline(always)]
    pub(super) fn choose(&mut self, what: &str, rank: impl Fn(&Type) -> Rank) -> Result<&'s Kind> {
        let types = &self.out.schema.types;
        match &self.of.kind {
            Kind::Union(branches) => {
                let ranked = branches.iter().enumerate();
                let ranked = ranked.filter_map(|(at, &id)| Some((rank(&types[id])?, at)));
                let (_, best) = ranked.min().ok_or_else(|| self.refusal(what))?;
                write_long(best as i64, self.out.bytes);
                self.of = &types[branches[best]];
            }
            _ => drop(rank(self.of).ok_or_else(|| self.refusal(what))?),
        }
        Ok(&self.of.kind)
    }

    #[cold]
    fn refusal(&self, what: &str) -> Misfit {
        let expected = self.out.schema.describe(self.of);
        Misfit::new(format_args!("the row has {what}, and the schema has {expected}"))
    }

    /// The branch for a variant that holds data. It is the one that has the variant's name.
    fn for_variant(mut self, variant: &str) -> Result<Self> {
        self.choose(&format!("the variant `{variant}`"), |of| of.is_called(variant).then_some(0))?;
        Ok(self)
    }

    #[inline(always)]
    fn integer(mut self, number: i128) -> Result<()> {
        let kind = self.choose("an integer", |of| match of.kind {
            Kind::Int => Some(if i32::try_from(number).is_ok() { 0 } else { 4 }),
            Kind::Long | Kind::Unsigned(_) => Some(1),
            Kind::Time(_) | Kind::Decimal(_) => Some(2),
            Kind::Double | Kind::Float => Some(3),
            _ => None,
        })?;
        match kind {
            Kind::Double | Kind::Float => self.serialize_f64(number as f64),
            Kind::Decimal(_) => self.serialize_str(&number.to_string()),
            &Kind::Unsigned(size) if number >> (8 * size) == 0 => {
                write_bytes(&number.to_le_bytes()[..size], Some(size), self.out.bytes)
            }
            _ => self.count(number),
        }
    }

    /// Writes an `int`, a `long` or a logical type on them.
    #[inline(always)]
    fn count(self, number: i128) -> Result<()> {
        let fits = match self.of.kind {
            Kind::Unsigned(_) => false,
            Kind::Int => i32::try_from(number).is_ok(),
            Kind::Time(time) if time.is_int() => i32::try_from(number).is_ok(),
            _ => i64::try_from(number).is_ok(),
        };
        if !fits {
            return Err(Misfit::new(format_args!("{number} is out of range for {}", self.of)));
        }
        write_long(number as i64, self.out.bytes);
        Ok(())
    }

    /// Where the schema has no logical type, the sink's time options say how to spell the time.
    #[inline]
    fn timestamp(mut self, time: Timestamp) -> Result<()> {
        let times = self.out.times;
        let has_epoch = times.epoch().is_some();
        let what = if has_epoch { "a `Timestamp`" } else { "a `Timestamp` with no `epoch(..)`" };
        let kind = self.choose(what, |of| match of.kind {
            Kind::Time(_) => Some(0),
            Kind::Long | Kind::Int | Kind::Double => has_epoch.then_some(1),
            Kind::String => Some(2),
            _ => None,
        })?;
        if let Kind::Time(logical) = kind {
            return self.count(logical.count_timestamp(time, times)?.into());
        }
        let plain = Slot::new(self.out, self.of);
        match times.write(time).map_err(Misfit::new)? {
            Spelled::Whole(count) => plain.integer(count.into()),
            Spelled::Fraction(count) => plain.serialize_f64(count),
            Spelled::Text(text) => plain.serialize_str(&text),
        }
    }

    fn span(mut self, millis: i64) -> Result<()> {
        let kind = self.choose("a `Span`", |of| {
            matches!(of.kind, Kind::Time(_) | Kind::Long | Kind::Int).then_some(0)
        })?;
        match kind {
            Kind::Time(time) => self.count(time.count_span(millis)?.into()),
            _ => self.count(millis.into()),
        }
    }

    /// Writes text as a type other than `string`.
    fn parsed(self, text: &str) -> Result<()> {
        let (bytes, size) = match &self.of.kind {
            Kind::Enum(symbols) => {
                let index = symbols.iter().position(|symbol| symbol == text);
                let absent = || format!("{} has no symbol {}", self.of, excerpt(text));
                let index = index.ok_or_else(|| Misfit::new(absent()))?;
                return self.count(index as i128);
            }
            Kind::Time(time) => return self.count(time.count_text(text)?.into()),
            kind if self.out.is_default => {
                let bytes = text.chars().map(|c| u8::try_from(c).map_err(Misfit::new));
                (bytes.collect::<Result<_>>()?, size_of_bytes(kind))
            }
            Kind::Decimal(decimal) => (decimal.encode(text)?, decimal.size),
            Kind::Uuid => (parse_uuid(text)?.into_bytes().into(), Some(16)),
            Kind::UuidText => (parse_uuid(text).map(|_| text.into())?, None),
            kind => (text.into(), size_of_bytes(kind)),
        };
        write_bytes(&bytes, size, self.out.bytes)
    }
}

fn parse_uuid(text: &str) -> Result<uuid::Uuid> {
    text.parse()
        .map_err(|_| Misfit::new(format_args!("{} is not a `uuid`", excerpt(text))))
}

/// The size of a type that is made of bytes, if it is fixed.
fn size_of_bytes(kind: &Kind) -> Option<usize> {
    match kind {
        Kind::Bytes(size) => *size,
        Kind::Decimal(decimal) => decimal.size,
        Kind::Uuid => Some(16),
        _ => None,
    }
}

impl<'o, 's> Serializer for Slot<'o, 's> {
    type Ok = ();
    type Error = Misfit;
    type SerializeSeq = Sequence<'o, 's>;
    type SerializeTuple = Sequence<'o, 's>;
    type SerializeTupleStruct = Sequence<'o, 's>;
    type SerializeTupleVariant = Sequence<'o, 's>;
    type SerializeMap = Entries<'o, 's>;
    type SerializeStruct = Fields<'o, 's>;
    type SerializeStructVariant = Fields<'o, 's>;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    #[inline(always)]
    fn serialize_i64(self, number: i64) -> Result<()> {
        match self.integer_is {
            Integer::Plain => self.integer(number.into()),
            Integer::Timestamp => self.timestamp(Timestamp::from_millis(number)),
            Integer::Span => self.span(number),
        }
    }

    fn serialize_u128(self, number: u128) -> Result<()> {
        self.integer(number.try_into().map_err(Misfit::new)?)
    }

    fn serialize_bool(mut self, value: bool) -> Result<()> {
        self.choose("a boolean", |of| matches!(of.kind, Kind::Boolean).then_some(0))?;
        self.out.bytes.push(value.into());
        Ok(())
    }

    fn serialize_f32(mut self, number: f32) -> Result<()> {
        self.choose("a float", |of| match of.kind {
            Kind::Float => Some(0),
            Kind::Double | Kind::Decimal(_) => Some(1),
            _ => None,
        })?;
        self.serialize_f64(number.into())
    }

    #[inline]
    fn serialize_f64(mut self, number: f64) -> Result<()> {
        let kind = self.choose("a float", |of| match of.kind {
            Kind::Double => Some(0),
            Kind::Float | Kind::Decimal(_) => Some(1),
            _ => None,
        })?;
        match kind {
            Kind::Double => self.out.bytes.extend(number.to_le_bytes()),
            Kind::Decimal(decimal) => {
                write_bytes(&decimal.encode_float(number)?, decimal.size, self.out.bytes)?
            }
            _ if number.is_finite() && (number as f32).is_infinite() => {
                return Err(Misfit::new(format_args!("{number:e} is out of range for `float`")));
            }
            _ => self.out.bytes.extend((number as f32).to_le_bytes()),
        }
        Ok(())
    }

    fn serialize_char(self, value: char) -> Result<()> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(mut self, text: &str) -> Result<()> {
        let kind = self.choose("text", |of| match &of.kind {
            Kind::String => Some(0),
            Kind::Enum(symbols) => Some(if symbols.iter().any(|own| own == text) { 1 } else { 4 }),
            Kind::Decimal(_) | Kind::Time(_) | Kind::Uuid | Kind::UuidText => Some(2),
            Kind::Bytes(_) => Some(3),
            _ => None,
        })?;
        match kind {
            Kind::String => write_bytes(text.as_bytes(), None, self.out.bytes),
            _ => self.parsed(text),
        }
    }

    fn serialize_bytes(mut self, value: &[u8]) -> Result<()> {
        let kind = self.choose("bytes", |of| match of.kind {
            Kind::Bytes(size) => Some(size.is_some_and(|size| size != value.len()).into()),
            Kind::Uuid => Some(2),
            _ => None,
        })?;
        write_bytes(value, size_of_bytes(kind), self.out.bytes)
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self)
    }

    #[inline]
    fn serialize_unit(mut self) -> Result<()> {
        self.choose("null", |of| matches!(of.kind, Kind::Null).then_some(0))
            .map(drop)
    }

    fn serialize_unit_struct(self, _name: &'static str) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(mut self, _: &str, _: u32, variant: &'static str) -> Result<()> {
        let kind = self.choose("a variant with no data", |of| match &of.kind {
            Kind::Enum(symbols) => {
                Some(if symbols.iter().any(|own| own == variant) { 0 } else { 3 })
            }
            Kind::Null | Kind::Record(_) => of.is_called(variant).then_some(1),
            Kind::String => Some(2),
            _ => None,
        })?;
        match kind {
            Kind::Null => Ok(()),
            Kind::Record(_) => Fields::start(self, variant)?.finish(),
            _ => self.serialize_str(variant),
        }
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        let integer_is = match name {
            Timestamp::NEWTYPE => Integer::Timestamp,
            Time::SPAN => Integer::Span,
            _ => Integer::Plain,
        };
        value.serialize(Self { integer_is, ..self })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _name: &'static str,
        _index: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<()> {
        value.serialize(self.for_variant(variant)?)
    }

    fn serialize_seq(self, _len: Option<usize>) -> Result<Sequence<'o, 's>> {
        Sequence::start(self, None)
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Sequence<'o, 's>> {
        Sequence::start(self, Some(len))
    }

    #[inline]
    fn serialize_tuple_struct(self, _name: &'static str, len: usize) -> Result<Sequence<'o, 's>> {
        Sequence::start(self, Some(len))
    }

    fn serialize_tuple_variant(
        self,
        _name: &'static str,
        _index: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Sequence<'o, 's>> {
        Sequence::start(self.for_variant(variant)?, Some(len))
    }

    fn serialize_map(self, _len: Option<usize>) -> Result<Entries<'o, 's>> {
        Entries::start(self)
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _len: usize) -> Result<Fields<'o, 's>> {
        Fields::start(self, name)
    }

    fn serialize_struct_variant(
        self,
        _name: &'static str,
        _index: u32,
        variant: &'static str,
        _len: usize,
    ) -> Result<Fields<'o, 's>> {
        Fields::start(self.for_variant(variant)?, variant)
    }
}
