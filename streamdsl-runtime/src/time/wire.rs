//! How serde writes and reads a [`Timestamp`]: as milliseconds, unless a source or sink has its own format.
//!
//! The CSV code recognises a timestamp by the name of its newtype, and applies the format itself. That
//! cannot work through `serde_json`, or through the buffering behind `#[serde(flatten)]`. There the format
//! is *lent*: it is put in a thread-local while one record is read or written.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::ser::{self, Serialize, Serializer};

use super::field_format::FieldFormat;
use super::{Spelled, Spelling, TimeFormat, Timestamp};

scoped_tls::scoped_thread_local!(pub(super) static LENT: TimeFormat);

impl TimeFormat {
    /// Runs `work`, in which timestamps are serialized and deserialized in this format.
    #[inline]
    pub(crate) fn lend<R>(&self, work: impl FnOnce() -> R) -> R {
        LENT.set(self, work)
    }
}

impl Timestamp {
    /// The name of the newtype that a timestamp is to serde. A deserializer that knows this name can call
    /// `visit_i64` with milliseconds, to which no format is then applied.
    #[doc(hidden)]
    pub const NEWTYPE: &str = "streamdsl::Timestamp";
}

impl Serialize for Timestamp {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if LENT.is_set() && serializer.is_human_readable() {
            return spell(*self, serializer);
        }
        serializer.serialize_newtype_struct(Self::NEWTYPE, &self.as_millis())
    }
}

/// Serializes `time` in the format that is lent.
#[inline(never)]
fn spell<S: Serializer>(time: Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    match LENT.with(|format| format.write(time)).map_err(ser::Error::custom)? {
        Spelled::Whole(count) => serializer.serialize_i64(count),
        Spelled::Fraction(count) => serializer.serialize_f64(count),
        Spelled::Text(text) => serializer.serialize_str(&text),
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(Self::NEWTYPE, NewtypeVisitor)
    }
}

/// Visits the newtype around a timestamp. A bare `i64` here is milliseconds: see [`Timestamp::NEWTYPE`].
struct NewtypeVisitor;

impl<'de> Visitor<'de> for NewtypeVisitor {
    type Value = Timestamp;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TimestampContent(None).expecting(f)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Timestamp, D::Error> {
        if inner.is_human_readable() {
            inner.deserialize_any(TimestampContent(None))
        } else {
            i64::deserialize(inner).map(Timestamp::from_millis)
        }
    }

    #[inline(always)]
    fn visit_i64<E>(self, millis: i64) -> Result<Timestamp, E> {
        Ok(Timestamp::from_millis(millis))
    }

    fn visit_u64<E: de::Error>(self, count: u64) -> Result<Timestamp, E> {
        TimestampContent(None).visit_u64(count)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Timestamp, E> {
        TimestampContent(None).visit_str(text)
    }
}

/// Visits the number or text inside the newtype, and reads it in the field's own format, or else in the
/// one that is lent, if one is.
pub(super) struct TimestampContent<'f>(pub(super) Option<&'f FieldFormat>);

impl<'de> Visitor<'de> for TimestampContent<'_> {
    type Value = Timestamp;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time")
    }

    fn visit_i64<E: de::Error>(self, count: i64) -> Result<Timestamp, E> {
        let time = match self.0.map(|field| &field.spelling) {
            Some(Spelling::Epoch(unit)) => unit.read(count),
            Some(_) => None,
            None if LENT.is_set() => LENT.with(|format| format.epoch()?.read(count)),
            None => return Ok(Timestamp::from_millis(count)),
        };
        time.map_or_else(|| self.visit_str(itoa::Buffer::new().format(count)), Ok)
    }

    fn visit_u64<E: de::Error>(self, count: u64) -> Result<Timestamp, E> {
        match i64::try_from(count) {
            Ok(count) => self.visit_i64(count),
            Err(_) => Err(E::invalid_value(de::Unexpected::Unsigned(count), &self)),
        }
    }

    /// A number comes as a map if any crate in the program has asked for serde_json's
    /// `arbitrary_precision`.
    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Timestamp, A::Error> {
        if map
            .next_key::<String>()?
            .is_none_or(|key| key != "$serde_json::private::Number")
        {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        self.visit_f64(map.next_value::<String>()?.parse().map_err(de::Error::custom)?)
    }

    /// Reads the float's shortest digits, which are the ones that were written. Arithmetic on the float
    /// could be a millisecond off.
    fn visit_f64<E: de::Error>(self, count: f64) -> Result<Timestamp, E> {
        match zmij::Buffer::new().format(count) {
            digits if digits.contains('e') => self.visit_str(&count.to_string()),
            digits => self.visit_str(digits.strip_suffix(".0").unwrap_or(digits)),
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Timestamp, E> {
        let read = |format: &TimeFormat| match self.0 {
            Some(field) => field.read(text, format),
            None => format.read(text),
        };
        let time = if LENT.is_set() { LENT.with(read) } else { read(&TimeFormat::default()) };
        time.map_err(|why| E::custom(format!("cannot read {}: {why}", crate::base::excerpt(text))))
    }
}
