//! The serializer: writes a row as the bytes in which it travels to its sink, and waits in a draft.
//!
//! ```text
//! optional = 0 | 1, value          list, map = u32 count, items       struct = its fields
//! text     = u32 length, bytes     any other value is in its physical type, little-endian
//! ```

use serde::Serialize;
use serde::ser::{Impossible, Serializer};

use super::compound::{Fields, Items};
use super::schema::{Column, FIXED_LEN, Kind, TimeKind};
use crate::base::excerpt;
use crate::formats::decimal::{Decimal, small};
use crate::formats::forwarding::integers;
use crate::formats::misfit::{Misfit, Result};
use crate::time::{TimeFormat, Timestamp};

impl Column {
    /// Appends a row, of which this is the schema.
    #[inline]
    pub(crate) fn write<T: Serialize>(
        &self,
        row: &T,
        times: &TimeFormat,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        Ok(row.serialize(Slot { column: self, times, out, is_timestamp: false })?)
    }
}

/// The place of one value.
pub(super) struct Slot<'o> {
    pub(super) column: &'o Column,
    pub(super) times: &'o TimeFormat,
    pub(super) out: &'o mut Vec<u8>,
    /// Whether an integer here is the milliseconds of a `Timestamp`.
    pub(super) is_timestamp: bool,
}

impl<'o> Slot<'o> {
    /// Starts a value that is not null.
    #[inline(always)]
    pub(super) fn begin(&mut self) -> &'o Kind {
        if self.column.is_optional {
            self.out.push(1);
        }
        &self.column.kind
    }

    /// The type's `Serialize` has given `what`, where its `Deserialize` asks for something else.
    #[cold]
    pub(super) fn refusal(what: &str) -> Misfit {
        Misfit::new(format_args!(
            "the row has {what}, but its type is not deserialized from that, and the columns follow `Deserialize`"
        ))
    }

    #[inline(always)]
    fn put<const N: usize>(self, bytes: [u8; N]) -> Result<()> {
        self.out.extend_from_slice(&bytes);
        Ok(())
    }

    #[inline(always)]
    fn integer(mut self, number: i128) -> Result<()> {
        match *self.begin() {
            Kind::Signed(64) if let Ok(number) = i64::try_from(number) => {
                self.put(number.to_le_bytes())
            }
            Kind::Unsigned(64) if let Ok(number) = u64::try_from(number) => {
                self.put(number.to_le_bytes())
            }
            Kind::Signed(32) if let Ok(number) = i32::try_from(number) => {
                self.put(number.to_le_bytes())
            }
            Kind::Unsigned(32) if let Ok(number) = u32::try_from(number) => {
                self.put(number.to_le_bytes())
            }
            _ => self.other_integer(number),
        }
    }

    #[inline(never)]
    fn other_integer(self, number: i128) -> Result<()> {
        match self.column.kind {
            Kind::Signed(bits) if matches!(number >> (bits - 1), 0 | -1) => {
                self.put((number as i32).to_le_bytes())
            }
            Kind::Unsigned(bits) if number >> bits == 0 => self.put((number as u32).to_le_bytes()),
            Kind::Decimal { .. } => {
                self.decimal(|decimal| decimal.encode(itoa::Buffer::new().format(number)))
            }
            _ => Err(Self::refusal(&format!("the integer {number}"))),
        }
    }

    #[inline(always)]
    fn timestamp(mut self, millis: i64) -> Result<()> {
        match *self.begin() {
            Kind::Time(TimeKind::InstantMillis) => self.put(millis.to_le_bytes()),
            Kind::Time(kind) => {
                let count = kind
                    .time()
                    .count_timestamp(Timestamp::from_millis(millis), self.times)?;
                self.count(kind, count)
            }
            _ => Err(Self::refusal("a `Timestamp`")),
        }
    }

    fn count(self, kind: TimeKind, count: i64) -> Result<()> {
        if !kind.time().is_int() {
            return self.put(count.to_le_bytes());
        }
        self.put(
            i32::try_from(count)
                .map_err(|_| Misfit::new("the date is out of range"))?
                .to_le_bytes(),
        )
    }

    /// Writes the big-endian bytes that `encode` gives, in the width of this column's decimals.
    fn decimal(self, encode: impl FnOnce(Decimal) -> Result<Vec<u8>>) -> Result<()> {
        let Kind::Decimal { precision, scale } = self.column.kind else {
            unreachable!("only a decimal gets here")
        };
        let decimal = Decimal::new(precision.into(), scale.into(), Some(FIXED_LEN))
            .expect("the schema has been checked");
        let bytes = encode(decimal).map_err(|why| {
            Misfit::new(format_args!(
                "{why}; change the value, or choose the column's digits with `.decimal(..)`"
            ))
        })?;
        let unscaled = small(&bytes).expect("it has 16 bytes");
        match precision {
            ..=9 => self.put((unscaled as i32).to_le_bytes()),
            10..=18 => self.put((unscaled as i64).to_le_bytes()),
            _ => self.put(unscaled.to_be_bytes()),
        }
    }

    #[inline(always)]
    fn sized(self, bytes: &[u8]) -> Result<()> {
        /// A page's length has 31 bits.
        const LONGEST: usize = 1 << 30;
        if bytes.len() > LONGEST {
            return Err(Misfit::new("a value of over 1 GiB cannot be written"));
        }
        self.out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    /// Writes text as a type other than a string.
    #[inline(never)]
    fn parsed(self, text: &str) -> Result<()> {
        match self.column.kind {
            Kind::Bytes => self.sized(text.as_bytes()),
            Kind::Decimal { .. } => self.decimal(|decimal| decimal.encode(text)),
            Kind::Time(kind) => self.count(kind, kind.time().count_text(text)?),
            Kind::Uuid => {
                let uuid = text
                    .parse::<uuid::Uuid>()
                    .map_err(|_| Misfit::new(format_args!("{} is not a UUID", excerpt(text))))?;
                self.put(uuid.into_bytes())
            }
            _ => Err(Self::refusal("text")),
        }
    }

    /// For a field that serde has left out, which nearly always means that it is `None` or empty.
    pub(super) fn absent(self) -> Result<()> {
        match self.column.kind {
            _ if self.column.is_optional => self.put([0]),
            Kind::Text | Kind::Bytes | Kind::List(_) | Kind::Map(_) => {
                self.put(0_u32.to_le_bytes())
            }
            _ => Err(Misfit::new(
                "the row leaves it out, and it is neither an `Option`, text nor a collection",
            )),
        }
    }
}

impl<'o> Serializer for Slot<'o> {
    type Ok = ();
    type Error = Misfit;
    type SerializeSeq = Items<'o>;
    type SerializeTuple = Fields<'o>;
    type SerializeTupleStruct = Fields<'o>;
    type SerializeTupleVariant = Impossible<(), Misfit>;
    type SerializeMap = Items<'o>;
    type SerializeStruct = Fields<'o>;
    type SerializeStructVariant = Impossible<(), Misfit>;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    #[inline(always)]
    fn serialize_i64(self, number: i64) -> Result<()> {
        if self.is_timestamp { self.timestamp(number) } else { self.integer(number.into()) }
    }

    fn serialize_u128(self, number: u128) -> Result<()> {
        self.integer(number.try_into().map_err(Misfit::new)?)
    }

    #[inline]
    fn serialize_bool(mut self, value: bool) -> Result<()> {
        if matches!(self.begin(), Kind::Bool) {
            self.put([value.into()])
        } else {
            Err(Self::refusal("a boolean"))
        }
    }

    #[inline]
    fn serialize_f32(mut self, number: f32) -> Result<()> {
        if !matches!(self.column.kind, Kind::Float) {
            return self.serialize_f64(number.into());
        }
        self.begin();
        self.put(number.to_le_bytes())
    }

    #[inline]
    fn serialize_f64(mut self, number: f64) -> Result<()> {
        match self.begin() {
            Kind::Double => self.put(number.to_le_bytes()),
            Kind::Decimal { .. } => self.decimal(|decimal| decimal.encode_float(number)),
            _ => Err(Self::refusal("a float")),
        }
    }

    fn serialize_char(self, value: char) -> Result<()> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(mut self, text: &str) -> Result<()> {
        if matches!(self.begin(), Kind::Text) {
            self.sized(text.as_bytes())
        } else {
            self.parsed(text)
        }
    }

    fn serialize_bytes(mut self, bytes: &[u8]) -> Result<()> {
        if matches!(self.begin(), Kind::Bytes) {
            self.sized(bytes)
        } else {
            Err(Self::refusal("bytes"))
        }
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        if self.column.is_optional { self.put([0]) } else { Err(Self::refusal("null")) }
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<()> {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _name: &'static str) -> Result<()> {
        self.serialize_none()
    }

    fn serialize_unit_variant(
        self,
        _name: &'static str,
        _index: u32,
        variant: &'static str,
    ) -> Result<()> {
        self.serialize_str(variant)
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        value.serialize(Self { is_timestamp: name == Timestamp::NEWTYPE, ..self })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Result<()> {
        Err(Self::refusal("a variant with data"))
    }

    fn serialize_seq(self, _len: Option<usize>) -> Result<Items<'o>> {
        Items::of_list(self)
    }

    #[inline(always)]
    fn serialize_tuple(self, _len: usize) -> Result<Fields<'o>> {
        Fields::start(self)
    }

    #[inline(always)]
    fn serialize_tuple_struct(self, _name: &'static str, _len: usize) -> Result<Fields<'o>> {
        Fields::start(self)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant> {
        Err(Self::refusal("a variant with data"))
    }

    fn serialize_map(self, _len: Option<usize>) -> Result<Items<'o>> {
        Items::of_map(self)
    }

    #[inline(always)]
    fn serialize_struct(self, _name: &'static str, _len: usize) -> Result<Fields<'o>> {
        Fields::start(self)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant> {
        Err(Self::refusal("a variant with data"))
    }
}
