//! Reads a field from the text of a column.

use std::str::FromStr;

use serde::de::value::SeqDeserializer;
use serde::de::{self, Error as _, IntoDeserializer, Visitor};
use streamdsl_runtime::time::Timestamp;

use super::{ColumnType, ValueError, array};

/// One value, as a deserializer.
#[derive(Clone, Copy)]
pub(crate) struct Value<'v> {
    /// `None` for a null.
    pub(crate) text: Option<&'v str>,
    pub(crate) of_type: &'v ColumnType,
}

type Json<'v> = serde_json::Deserializer<serde_json::de::IoRead<&'v [u8]>>;

impl<'v> Value<'v> {
    #[inline]
    fn text(self) -> Result<&'v str, ValueError> {
        self.text
            .ok_or_else(|| ValueError::custom("it is null, so its field must be an `Option`"))
    }

    #[inline]
    fn parse<T: FromStr>(self) -> Result<T, ValueError> {
        let text = self.text()?;
        text.parse().map_err(|_| unfit(text, std::any::type_name::<T>()))
    }

    #[inline]
    fn is_json(self) -> bool {
        matches!(self.of_type, ColumnType::Json)
    }

    fn json<T>(
        self,
        read: impl FnOnce(&mut Json<'v>) -> serde_json::Result<T>,
    ) -> Result<T, ValueError> {
        read(&mut serde_json::Deserializer::from_reader(self.text()?.as_bytes()))
            .map_err(ValueError::custom)
    }

    fn bytes(self) -> Result<Vec<u8>, ValueError> {
        let text = self.text()?;
        text.strip_prefix("\\x")
            .and_then(|digits| hex::decode(digits).ok())
            .ok_or_else(|| unfit(text, "Vec<u8>"))
    }

    /// A `timestamp` or a `date` has no zone, and is taken to be in UTC.
    fn time(self) -> Result<Timestamp, ValueError> {
        match self.text()? {
            "infinity" => Ok(Timestamp::MAX),
            "-infinity" => Ok(Timestamp::MIN),
            text => iso(text).parse().map_err(|_| unfit(text, "Timestamp")),
        }
    }
}

/// Spells a time as the types of jiff, chrono and time read it. The session's zone is UTC.
fn iso(time: &str) -> String {
    time.replacen(' ', "T", 1).replace("+00", "Z")
}

#[cold]
fn unfit(text: &str, wanted: &str) -> ValueError {
    let start = String::from_iter(text.chars().take(80));
    ValueError::custom(format_args!("{start:?} does not fit in `{wanted}`"))
}

macro_rules! numbers {
    ($($method:ident => $visit:ident;)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
            visitor.$visit(self.parse()?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Value<'_> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.of_type {
            _ if self.text.is_none() => visitor.visit_unit(),
            ColumnType::Bool => self.deserialize_bool(visitor),
            ColumnType::Integer(_) => self.deserialize_i64(visitor),
            ColumnType::Float => self.deserialize_f64(visitor),
            ColumnType::Json => self.json(|json| json.deserialize_any(visitor)),
            ColumnType::Array(_) | ColumnType::Bytes => self.deserialize_seq(visitor),
            _ => self.deserialize_str(visitor),
        }
    }

    numbers! {
        deserialize_i8 => visit_i8;
        deserialize_i16 => visit_i16;
        deserialize_i32 => visit_i32;
        deserialize_i64 => visit_i64;
        deserialize_i128 => visit_i128;
        deserialize_u8 => visit_u8;
        deserialize_u16 => visit_u16;
        deserialize_u32 => visit_u32;
        deserialize_u64 => visit_u64;
        deserialize_u128 => visit_u128;
        deserialize_f32 => visit_f32;
        deserialize_f64 => visit_f64;
        deserialize_char => visit_char;
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.text()? {
            "t" => visitor.visit_bool(true),
            "f" => visitor.visit_bool(false),
            _ => visitor.visit_bool(self.parse()?),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.of_type {
            ColumnType::Time => visitor.visit_string(iso(self.text()?)),
            _ => visitor.visit_str(self.text()?),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.of_type {
            ColumnType::Bytes => visitor.visit_byte_buf(self.bytes()?),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.text {
            None => visitor.visit_none(),
            Some("null") if self.is_json() => visitor.visit_none(),
            Some(_) => visitor.visit_some(self),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        if name == Timestamp::NEWTYPE && matches!(self.of_type, ColumnType::Time | ColumnType::Date)
        {
            return visitor.visit_i64(self.time()?.as_millis());
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.of_type {
            ColumnType::Bytes => {
                SeqDeserializer::new(self.bytes()?.into_iter()).deserialize_any(visitor)
            }
            ColumnType::Array(of_type) => {
                let elements = array::elements(self.text()?)
                    .ok_or_else(|| ValueError::custom("it is an array with several dimensions"))?;
                let values = elements.iter().map(|text| Value { text: text.as_deref(), of_type });
                SeqDeserializer::new(values).deserialize_any(visitor)
            }
            _ => self.json(|json| json.deserialize_seq(visitor)),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        self.json(|json| json.deserialize_map(visitor))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        self.json(|json| json.deserialize_struct(name, fields, visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        if self.is_json() {
            return self.json(|json| json.deserialize_enum(name, variants, visitor));
        }
        visitor.visit_enum(self.text()?.into_deserializer())
    }

    serde::forward_to_deserialize_any!(unit unit_struct tuple_struct identifier ignored_any);
}

impl IntoDeserializer<'_, ValueError> for Value<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
