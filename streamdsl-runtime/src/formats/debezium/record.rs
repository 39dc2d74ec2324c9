//! The serializer, which puts a row on a tape.

use serde::ser::{self, Serialize, Serializer};

use super::tape::{Extent, Tape, Value};
use super::types::Meaning;
use crate::formats::counted_time::Time;
use crate::formats::misfit::{Misfit, Result};
use crate::time::Timestamp;

impl Tape {
    /// Appends a row, and gives its index.
    #[inline]
    pub(super) fn record<R: Serialize>(&mut self, row: &R) -> Result<usize> {
        let at = self.nodes.len();
        row.serialize(Slot::new(self, Extent::default()))?;
        match self.nodes[at].value {
            Value::Struct => Ok(at),
            _ => Err(self.cell(at).is_not("a struct, whose fields name the columns")),
        }
    }
}

/// The place of one value.
struct Slot<'t> {
    tape: &'t mut Tape,
    name: Extent,
    /// What the newtype around an integer says of it.
    meaning: Meaning,
}

impl<'t> Slot<'t> {
    #[inline]
    fn new(tape: &'t mut Tape, name: Extent) -> Self {
        Self { tape, name, meaning: Meaning::Plain }
    }

    #[inline]
    fn put(self, value: Value) -> Result<()> {
        self.tape.push(self.name, value, self.meaning);
        Ok(())
    }

    #[inline]
    fn open(self, value: Value) -> Compound<'t> {
        let at = self.tape.push(self.name, value, Meaning::Plain);
        Compound { tape: self.tape, at, outer: at, key: Extent::default() }
    }

    /// A variant with data is a struct whose only field has the variant's name.
    fn open_variant(self, variant: &str, value: Value) -> Compound<'t> {
        let Compound { tape, at: outer, .. } = self.open(Value::Struct);
        let name = tape.keep_text(variant);
        Compound { outer, ..Slot::new(tape, name).open(value) }
    }
}

macro_rules! values {
    ($($($method:ident($type:ty))+ => $value:path;)*) => {$($(
        #[inline]
        fn $method(self, value: $type) -> Result<()> {
            self.put($value(value.into()))
        }
    )+)*};
}

macro_rules! wide_integers {
    ($($method:ident($type:ty))+) => {$(
        #[inline]
        fn $method(self, number: $type) -> Result<()> {
            let digits = |_| Value::Digits(self.tape.keep_text(itoa::Buffer::new().format(number)));
            let value = i64::try_from(number).map_or_else(digits, Value::Integer);
            self.put(value)
        }
    )+};
}

impl<'t> Serializer for Slot<'t> {
    type Ok = ();
    type Error = Misfit;
    type SerializeSeq = Compound<'t>;
    type SerializeTuple = Compound<'t>;
    type SerializeTupleStruct = Compound<'t>;
    type SerializeTupleVariant = Compound<'t>;
    type SerializeMap = Compound<'t>;
    type SerializeStruct = Compound<'t>;
    type SerializeStructVariant = Compound<'t>;

    values! {
        serialize_bool(bool) => Value::Bool;
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) => Value::Integer;
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) => Value::Integer;
        serialize_f32(f32) => Value::Float;
        serialize_f64(f64) => Value::Double;
    }

    wide_integers!(serialize_u64(u64) serialize_i128(i128) serialize_u128(u128));

    fn serialize_char(self, value: char) -> Result<()> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        let text = self.tape.keep_text(text);
        self.put(Value::Text(text))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        let bytes = self.tape.keep_bytes(bytes);
        self.put(Value::Bytes(bytes))
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.put(Value::Null)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<()> {
        self.put(Value::Null)
    }

    fn serialize_unit_struct(self, _name: &'static str) -> Result<()> {
        self.put(Value::Null)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &'static str) -> Result<()> {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Result<()> {
        let meaning = match name {
            Timestamp::NEWTYPE => Meaning::TIMESTAMP,
            Time::SPAN => Meaning::SPAN,
            _ => Meaning::Plain,
        };
        value.serialize(Self { meaning, ..self })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<()> {
        let mut outer = self.open(Value::Struct);
        outer.field(variant, value)?;
        outer.close()
    }

    /// Only here does an empty `Vec<u8>` show that it is bytes.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<()> {
        let mut list = self.open(Value::List);
        items.into_iter().try_for_each(|item| list.item(&item))?;
        list.tape.close(list.at);
        if typeid::of::<I::Item>() == typeid::of::<&u8>() {
            let Compound { tape, at, .. } = list;
            let bytes = Vec::from_iter(tape.nodes.drain(at + 1..).map(|item| match item.value {
                Value::Integer(byte) => byte as u8,
                _ => unreachable!("each item is a byte"),
            }));
            tape.nodes[at].value = Value::Bytes(tape.keep_bytes(&bytes));
            tape.close(at);
        }
        Ok(())
    }

    fn serialize_seq(self, _len: Option<usize>) -> Result<Compound<'t>> {
        Ok(self.open(Value::List))
    }

    fn serialize_tuple(self, _len: usize) -> Result<Compound<'t>> {
        Ok(self.open(Value::List))
    }

    fn serialize_tuple_struct(self, _name: &str, _len: usize) -> Result<Compound<'t>> {
        Ok(self.open(Value::List))
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Compound<'t>> {
        Ok(self.open_variant(variant, Value::List))
    }

    fn serialize_map(self, _len: Option<usize>) -> Result<Compound<'t>> {
        Ok(self.open(Value::Struct))
    }

    #[inline]
    fn serialize_struct(self, _name: &str, _len: usize) -> Result<Compound<'t>> {
        Ok(self.open(Value::Struct))
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Compound<'t>> {
        Ok(self.open_variant(variant, Value::Struct))
    }
}

/// A struct or a list that is open.
struct Compound<'t> {
    tape: &'t mut Tape,
    at: usize,
    /// The index of the struct around a variant's data, and otherwise `at`.
    outer: usize,
    /// The key of a map's next value.
    key: Extent,
}

impl Compound<'_> {
    #[inline]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(Slot::new(self.tape, self.key))
    }

    #[inline]
    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result<()> {
        self.key = self.tape.keep_text(name);
        self.item(value).map_err(|why| why.in_field(name))
    }

    #[inline]
    fn close(self) -> Result<()> {
        self.tape.close(self.at);
        self.tape.close(self.outer);
        Ok(())
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident)?) => $own:ident;)*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = ();
            type Error = Misfit;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<()> {
                self.$own($($name,)? value)
            }

            #[inline]
            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element() => item;
    SerializeTuple::serialize_element() => item;
    SerializeTupleStruct::serialize_field() => item;
    SerializeTupleVariant::serialize_field() => item;
    SerializeStruct::serialize_field(name) => field;
    SerializeStructVariant::serialize_field(name) => field;
}

impl ser::SerializeMap for Compound<'_> {
    type Ok = ();
    type Error = Misfit;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let at = self.tape.nodes.len();
        self.item(key)?;
        self.key = match self.tape.nodes[at].value {
            Value::Text(text) | Value::Digits(text) => text,
            Value::Integer(number) => self.tape.keep_text(itoa::Buffer::new().format(number)),
            _ => return Err(self.tape.cell(at).is_not("text or an integer as a map's key")),
        };
        self.tape.nodes.truncate(at);
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.item(value)
    }

    fn end(self) -> Result<()> {
        self.close()
    }
}
