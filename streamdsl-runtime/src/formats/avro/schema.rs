//! A parsed schema, and the calls that read and write one value by it.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::input::Input;
use super::read::Value;
use super::write::{Output, Slot};
use crate::formats::counted_time::Time;
use crate::formats::decimal::Decimal;
use crate::time::TimeFormat;

/// An Avro schema. Its types refer to each other by index, since a record may contain itself.
pub struct Schema {
    pub(super) types: Vec<Type>,
    pub(super) root: TypeId,
    /// Whether a good value has been too much for the quick way of reading, which is then no longer tried.
    pub(super) needs_care: AtomicBool,
}

/// An index into [`Schema::types`].
pub(super) type TypeId = usize;

pub(super) struct Type {
    /// The full name of a named type. Any other has that of its kind, such as `long` or `array`.
    pub(super) name: String,
    pub(super) kind: Kind,
    /// What Kafka Connect has noted of it. Only Debezium's events are read by that.
    #[cfg(feature = "json")]
    pub(super) connect_type: Option<crate::formats::debezium::DebeziumType>,
}

pub(super) enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    /// `bytes`, or with a size, `fixed`.
    Bytes(Option<usize>),
    Enum(Vec<String>),
    Array(TypeId),
    Map(TypeId),
    /// None of its branches is a union itself.
    Union(Vec<TypeId>),
    Record(Record),
    Time(Time),
    Decimal(Decimal),
    /// A UUID as 16 bytes, and one in a `string`.
    Uuid,
    UuidText,
    /// A little-endian number of so many bytes. A `duration` is a record of three.
    Unsigned(usize),
}

#[derive(Default)]
pub(super) struct Record {
    pub(super) fields: Vec<Field>,
    /// The address of the field names of the last struct that was found to suit these fields.
    pub(super) suits: AtomicUsize,
    /// Likewise, for the last struct that has just these fields, in this order.
    pub(super) equals: AtomicUsize,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) of: TypeId,
    pub(super) default: Option<serde_json::Value>,
}

impl Schema {
    /// The full name of the record, enum or fixed type that the schema describes.
    pub fn full_name(&self) -> Option<&str> {
        let root = self.root();
        matches!(root.kind, Kind::Record(_) | Kind::Enum(_) | Kind::Bytes(Some(_)))
            .then_some(&root.name)
    }

    #[inline]
    fn root(&self) -> &Type {
        &self.types[self.root]
    }

    /// Reads a value that takes up all of `bytes`.
    #[inline(always)]
    pub fn read<T: DeserializeOwned>(&self, bytes: &[u8], times: &TimeFormat) -> Result<T, String> {
        let mut rest = bytes;
        let value = match self.read_quickly(&mut rest, times) {
            Some(value) => value,
            None => self.read_with_care(&mut rest, times)?,
        };
        match rest.len() {
            0 => Ok(value),
            left => Err(format!("{left} bytes follow the value, so it has another schema")),
        }
    }

    /// Reads the first value of `bytes`, and moves past it. It gives up on a bad value and on some types,
    /// which are for [`read_with_care`](Self::read_with_care).
    ///
    /// It gives a struct its fields by position where that is the same as by name, and does not
    /// [lend](TimeFormat::lend) the time format.
    #[inline(always)]
    pub(crate) fn read_quickly<T: DeserializeOwned>(
        &self,
        bytes: &mut &[u8],
        times: &TimeFormat,
    ) -> Option<T> {
        // Only `lend_for_record` counts the guesses of `takes_earlier`.
        if self.needs_care.load(Relaxed) || times.takes_earlier {
            return None;
        }
        let mut input = Input::new(self, bytes, times);
        input.is_quick = true;
        let value = T::deserialize(Value { input: &mut input, of: self.root() }).ok()?;
        if input.has_lost_place() {
            return None;
        }
        *bytes = &bytes[bytes.len() - input.left()..];
        Some(value)
    }

    /// Reads the first value of `bytes`, and moves past it if it fits `T`.
    #[inline(never)]
    pub(crate) fn read_with_care<T: DeserializeOwned>(
        &self,
        bytes: &mut &[u8],
        times: &TimeFormat,
    ) -> Result<T, String> {
        let mut input = Input::new(self, bytes, times);
        let value = Value { input: &mut input, of: self.root() };
        let value = times.lend_for_record(|| T::deserialize(value))?;
        if input.has_lost_place() {
            return Err("the row type passes over an error in the middle of a value".into());
        }
        *bytes = &bytes[bytes.len() - input.left()..];
        // Workers share the schema, and a store each time would keep taking its cache line from the others.
        if !self.needs_care.load(Relaxed) {
            self.needs_care.store(true, Relaxed);
        }
        Ok(value)
    }

    /// Moves past the first value of `bytes`, and gives its bytes.
    pub(crate) fn skip_next<'b>(&self, bytes: &mut &'b [u8]) -> Result<&'b [u8], String> {
        let times = TimeFormat::default();
        let mut input = Input::new(self, bytes, &times);
        input.skip(self.root())?;
        let (value, rest) = bytes.split_at(bytes.len() - input.left());
        *bytes = rest;
        Ok(value)
    }

    /// Appends a value. After an error, `bytes` can end with a part of it.
    #[inline]
    pub fn write<T: Serialize + ?Sized>(
        &self,
        value: &T,
        times: &TimeFormat,
        bytes: &mut Vec<u8>,
    ) -> Result<(), String> {
        let out = &mut Output { schema: self, times, bytes, is_default: false };
        Ok(value.serialize(Slot::new(out, self.root()))?)
    }

    /// The type in words, for a message.
    pub(super) fn describe(&self, of: &Type) -> String {
        match &of.kind {
            Kind::Union(branches) => {
                let branches = branches.iter().map(|&branch| self.types[branch].to_string());
                Vec::from_iter(branches).join(" or ")
            }
            _ => of.to_string(),
        }
    }
}

impl Type {
    pub(super) const fn new(name: String, kind: Kind) -> Self {
        Self {
            name,
            kind,
            #[cfg(feature = "json")]
            connect_type: None,
        }
    }

    /// The name without its namespace.
    pub(super) fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// Whether a struct or a variant with this name stands for the type, as `Long` does for `long`.
    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name == name || self.short_name().eq_ignore_ascii_case(name)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Record(_) => write!(f, "the record `{}`", self.name),
            Kind::Enum(_) => write!(f, "the enum `{}`", self.name),
            Kind::Bytes(Some(size)) => write!(f, "`fixed({size})`"),
            Kind::Time(time) => write!(f, "`{}`", time.name()),
            Kind::Decimal(decimal) => write!(f, "`{decimal}`"),
            Kind::Uuid | Kind::UuidText => f.write_str("`uuid`"),
            Kind::Unsigned(size) => write!(f, "`u{}`", size * 8),
            _ => write!(f, "`{}`", self.name),
        }
    }
}
