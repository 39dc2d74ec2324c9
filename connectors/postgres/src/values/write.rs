//! Writes a field as the text of a column.

use std::any::type_name;
use std::fmt::{Display, Write};

use serde::ser::{self, Error as _, Impossible, Serialize};
use streamdsl_runtime::time::Timestamp;

use super::array::Array;
use super::{ColumnType, Shape, ValueError};

/// Appends one value's text to `text`. It gives `false`, and appends nothing, for a null.
pub(crate) struct ValueWriter<'w> {
    pub(crate) text: &'w mut String,
    pub(crate) of_type: &'w ColumnType,
    /// That of the field.
    pub(crate) shape: &'w Shape,
}

type Written = Result<bool, ValueError>;

impl ValueWriter<'_> {
    /// In a column of JSON, a string is taken to be JSON already, as it is when it is read.
    #[inline]
    pub(crate) fn write<T: Serialize + ?Sized>(mut self, value: &T) -> Written {
        if !matches!(self.of_type, ColumnType::Json) || matches!(self.shape, Shape::Text) {
            return value.serialize(self);
        }
        match super::json::sorted(value).map_err(ValueError::custom)? {
            json if json == "null" => Ok(false),
            json => self.display(json),
        }
    }

    fn display(&mut self, value: impl Display) -> Written {
        write!(self.text, "{value}")
            .map_err(ValueError::custom)
            .map(|()| true)
    }

    /// Postgres might take a time in such a format for another.
    #[inline]
    fn refuse_spelled_time(&self) -> Result<(), ValueError> {
        match self.shape {
            Shape::Time => {
                Err(ValueError::custom("its field has a time format, which is for files"))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn integer(self, value: impl itoa::Integer + Into<i128>) -> Written {
        self.refuse_spelled_time()?;
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(value);
        if let ColumnType::Integer(bits) = self.of_type
            && !(-1 << (bits - 1)..1 << (bits - 1)).contains(&value.into())
        {
            return Err(ValueError::custom(format_args!(
                "{digits} is beyond the range of its type"
            )));
        }
        self.text.push_str(digits);
        Ok(true)
    }
}

fn nested<T>() -> Result<T, ValueError> {
    Err(ValueError::custom("a value with parts of its own needs a column of type jsonb"))
}

macro_rules! integers {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Written {
            self.integer(value)
        }
    )*};
}

macro_rules! displayed {
    ($($method:ident: $type:ty),*) => {$(
        fn $method(mut self, value: $type) -> Written {
            self.display(value)
        }
    )*};
}

impl<'w> ser::Serializer for ValueWriter<'w> {
    type Ok = bool;
    type Error = ValueError;
    type SerializeSeq = Elements<'w>;
    type SerializeTuple = Elements<'w>;
    type SerializeTupleStruct = Impossible<bool, ValueError>;
    type SerializeTupleVariant = Impossible<bool, ValueError>;
    type SerializeMap = Impossible<bool, ValueError>;
    type SerializeStruct = Impossible<bool, ValueError>;
    type SerializeStructVariant = Impossible<bool, ValueError>;

    integers!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128);
    integers!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64);
    // Postgres reads Rust's `inf` and `NaN`.
    displayed!(serialize_bool: bool, serialize_u128: u128, serialize_f32: f32, serialize_f64: f64);

    fn serialize_char(self, value: char) -> Written {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Written {
        self.refuse_spelled_time()?;
        if value.contains('\0') {
            return Err(ValueError::custom("it has a NUL, which no text in Postgres can"));
        }
        self.text.push_str(value);
        Ok(true)
    }

    fn serialize_bytes(mut self, value: &[u8]) -> Written {
        self.display(format_args!("\\x{}", hex::encode(value)))
    }

    fn serialize_none(self) -> Written {
        Ok(false)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Written {
        Ok(false)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Written {
        Ok(false)
    }

    fn serialize_unit_variant(mut self, _: &'static str, _: u32, variant: &'static str) -> Written {
        match self.of_type {
            ColumnType::Json => self.display(serde_json::Value::from(variant)),
            _ => self.serialize_str(variant),
        }
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        mut self,
        name: &'static str,
        value: &T,
    ) -> Written {
        if name != Timestamp::NEWTYPE {
            return value.serialize(self);
        }
        let millis = serde_json::to_value(value).ok().and_then(|millis| millis.as_i64());
        match millis.map(Timestamp::from_millis) {
            Some(Timestamp::MAX) => self.display("infinity"),
            Some(Timestamp::MIN) => self.display("-infinity"),
            Some(time) => self.display(time),
            None => value.serialize(self),
        }
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Written {
        nested()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Elements<'w>, ValueError> {
        match self.of_type {
            ColumnType::Array(of_type) => {
                let shape = if let Shape::List(item) = self.shape { item } else { &Shape::Any };
                Ok(Elements::Array(ValueWriter { text: self.text, of_type, shape }, Vec::new()))
            }
            ColumnType::Bytes => Ok(Elements::Bytes(self, Vec::new())),
            _ => nested(),
        }
    }

    /// Sorts a hash set, whose retraction must have the same text as it has.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Written {
        let mut elements = self.serialize_seq(None)?;
        items
            .into_iter()
            .try_for_each(|item| ser::SerializeSeq::serialize_element(&mut elements, &item))?;
        if let Elements::Array(_, texts) = &mut elements
            && type_name::<I>()
                .split('<')
                .next()
                .is_some_and(|name| name.ends_with("HashSet"))
        {
            texts.sort_unstable();
        }
        ser::SerializeSeq::end(elements)
    }

    fn serialize_tuple(self, len: usize) -> Result<Elements<'w>, ValueError> {
        self.serialize_seq(Some(len))
    }

    fn serialize_tuple_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleStruct, ValueError> {
        nested()
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant, ValueError> {
        nested()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self::SerializeMap, ValueError> {
        nested()
    }

    fn serialize_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStruct, ValueError> {
        nested()
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant, ValueError> {
        nested()
    }
}

/// A sequence that is being written.
pub(crate) enum Elements<'w> {
    /// The writer has the type and the shape of one element.
    Array(ValueWriter<'w>, Vec<Option<String>>),
    Bytes(ValueWriter<'w>, Vec<u8>),
}

impl ser::SerializeSeq for Elements<'_> {
    type Ok = bool;
    type Error = ValueError;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), ValueError> {
        match self {
            Self::Array(ValueWriter { of_type, shape, .. }, texts) => {
                let mut text = String::new();
                let is_present = ValueWriter { text: &mut text, of_type, shape }.write(value)?;
                texts.push(is_present.then_some(text));
            }
            Self::Bytes(_, bytes) => {
                let byte = serde_json::to_value(value).and_then(serde_json::from_value);
                bytes.push(byte.map_err(ValueError::custom)?);
            }
        }
        Ok(())
    }

    fn end(self) -> Written {
        match self {
            Self::Array(mut writer, texts) => {
                let mut array = Array::new();
                texts.iter().for_each(|text| array.push(text.as_deref()));
                writer.display(array.finish())
            }
            Self::Bytes(writer, bytes) => ser::Serializer::serialize_bytes(writer, &bytes),
        }
    }
}

impl ser::SerializeTuple for Elements<'_> {
    type Ok = bool;
    type Error = ValueError;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), ValueError> {
        ser::SerializeSeq::serialize_element(self, value)
    }

    fn end(self) -> Written {
        ser::SerializeSeq::end(self)
    }
}
