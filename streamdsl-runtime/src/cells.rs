//! Walks any `Serialize` value as a flat row of cells, for the text formats.

use std::fmt::{self, Display};
use std::io::Write;

use serde::ser::{self, Serialize};

use crate::error::{Error, ErrorKind};
use crate::time::Timestamp;

#[derive(Clone, Copy)]
pub(crate) enum Cell<'v> {
    Null,
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    F32(f32),
    F64(f64),
    Text(&'v str),
}

impl Cell<'_> {
    /// A float gets the fewest digits that read back as the same value, and always a point or an
    /// exponent.
    #[inline(always)]
    pub(crate) fn write_to(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Self::Signed(value) => {
                out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes())
            }
            Self::Unsigned(value) => {
                out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes())
            }
            Self::F32(value) => write!(out, "{value:?}").expect("a `Vec` takes any write"),
            Self::F64(value) => write!(out, "{value:?}").expect("a `Vec` takes any write"),
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    /// A struct, a tuple or a map.
    Fields,
    List,
}

/// Whether the order of a map's keys means anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyOrder {
    Fixed,
    /// It is a hash map, or may be one: equal maps can give their keys in different orders.
    Arbitrary,
}

pub(crate) trait Cells {
    fn cell(&mut self, cell: Cell<'_>);

    #[inline(always)]
    fn time(&mut self, time: Timestamp) -> Result<(), String> {
        self.cell(Cell::Signed(time.as_millis()));
        Ok(())
    }

    /// A field that serde was told to leave out of this row.
    fn skipped(&mut self) {}

    /// A variant with data follows, so the row's width depends on its value.
    fn variant(&mut self) {}

    /// The next cell is the name of a variant without data.
    #[inline(always)]
    fn unit_variant(&mut self) {}

    /// The name of the field whose cells follow.
    #[inline(always)]
    fn name(&mut self, _name: &str) {}

    /// The group that was just opened is a map.
    fn map(&mut self, _order: KeyOrder) {}

    /// A key follows, until `close_key`. It `is_field` if the map is a struct with a flattened field,
    /// and the key is the name of a field.
    fn open_key(&mut self, _is_field: bool) {}

    fn close_key(&mut self) {}

    /// The map key whose value follows. A struct with a flattened field is a map to serde.
    fn key(&mut self, _key: Cell<'_>) {}

    #[inline(always)]
    fn open(&mut self, _group: Group) {}

    #[inline(always)]
    fn close(&mut self, _group: Group) {}
}

#[inline(always)]
pub(crate) fn walk(row: &impl Serialize, cells: &mut impl Cells) -> Result<(), Error> {
    let refused =
        |Refusal(why)| Error::new(ErrorKind::Record, format!("cannot write a row: {why}"));
    Walker { cells, in_key: false, in_time: false }
        .item(row)
        .map_err(refused)
}

struct Walker<'c, C> {
    cells: &'c mut C,
    in_key: bool,
    /// Whether the next `i64` is a timestamp's.
    in_time: bool,
}

#[derive(Debug)]
struct Refusal(String);

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

impl ser::Error for Refusal {
    fn custom<T: Display>(why: T) -> Self {
        Self(why.to_string())
    }
}

type Done = Result<(), Refusal>;

impl<C: Cells> Walker<'_, C> {
    #[inline(always)]
    fn put(&mut self, cell: Cell<'_>) -> Done {
        if self.in_key {
            self.cells.key(cell)
        } else {
            self.cells.cell(cell)
        }
        Ok(())
    }

    /// A `()` takes no cell, so that the key of `window_all` leaves no gap in a row. Only its type
    /// tells it from a JSON `null`, which serde also calls a unit. The compiler settles the test.
    #[inline(always)]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        match std::any::type_name::<T>() {
            "()" | "&()" | "&&()" => Ok(()),
            _ => value.serialize(self),
        }
    }

    /// A variant's name is the first cell of its group.
    #[inline(always)]
    fn open(&mut self, group: Group, variant: Option<&str>) -> Result<&mut Self, Refusal> {
        self.cells.open(group);
        if let Some(name) = variant {
            self.cells.variant();
            self.put(Cell::Text(name))?;
        }
        Ok(self)
    }

    fn open_map(&mut self, order: KeyOrder) -> Result<&mut Self, Refusal> {
        self.cells.open(Group::Fields);
        self.cells.map(order);
        Ok(self)
    }
}

macro_rules! scalars {
    ($($method:ident($value:ty) $cell:ident;)*) => {$(
        #[inline(always)]
        fn $method(self, value: $value) -> Done {
            self.put(Cell::$cell(value.into()))
        }
    )*};
}

impl<C: Cells> ser::Serializer for &mut Walker<'_, C> {
    type Ok = ();
    type Error = Refusal;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars! {
        serialize_bool(bool) Bool;
        serialize_i8(i8) Signed; serialize_i16(i16) Signed;
        serialize_i32(i32) Signed;
        serialize_u8(u8) Unsigned; serialize_u16(u16) Unsigned;
        serialize_u32(u32) Unsigned; serialize_u64(u64) Unsigned;
        serialize_f32(f32) F32; serialize_f64(f64) F64;
        serialize_str(&str) Text;
    }

    #[inline(always)]
    fn serialize_i64(self, value: i64) -> Done {
        if std::mem::take(&mut self.in_time) {
            return self.cells.time(Timestamp::from_millis(value)).map_err(Refusal);
        }
        self.put(Cell::Signed(value))
    }

    fn serialize_i128(self, value: i128) -> Done {
        self.put(Cell::Text(itoa::Buffer::new().format(value)))
    }

    fn serialize_u128(self, value: u128) -> Done {
        self.put(Cell::Text(itoa::Buffer::new().format(value)))
    }

    fn serialize_char(self, value: char) -> Done {
        self.put(Cell::Text(value.encode_utf8(&mut [0; 4])))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.collect_seq(bytes)
    }

    fn serialize_none(self) -> Done {
        self.put(Cell::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Done {
        self.put(Cell::Null)
    }

    fn serialize_unit_struct(self, name: &'static str) -> Done {
        self.put(Cell::Text(name))
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Done {
        self.cells.unit_variant();
        self.put(Cell::Text(variant))
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Done {
        self.in_time = name == Timestamp::NEWTYPE && !self.in_key;
        self.item(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Done {
        self.open(Group::Fields, Some(variant))?.item(value)?;
        ser::SerializeTuple::end(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Refusal> {
        self.open(Group::List, None)
    }

    #[inline(always)]
    fn serialize_tuple(self, _: usize) -> Result<Self, Refusal> {
        self.open(Group::Fields, None)
    }

    #[inline(always)]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Refusal> {
        self.open(Group::Fields, None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Self, Refusal> {
        self.open(Group::Fields, Some(name))
    }

    /// A struct with a flattened field has no length, and does not show what kind of map that is.
    fn serialize_map(self, len: Option<usize>) -> Result<Self, Refusal> {
        self.open_map(if len.is_some() { KeyOrder::Fixed } else { KeyOrder::Arbitrary })
    }

    /// Serde has no other way to tell a hash map, of whichever crate, from an ordered one.
    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Done {
        let outer_type = std::any::type_name::<I>().split('<').next();
        let is_hashed = outer_type.is_some_and(|name| name.ends_with("HashMap"));
        let mut map =
            self.open_map(if is_hashed { KeyOrder::Arbitrary } else { KeyOrder::Fixed })?;
        for (key, value) in entries {
            ser::SerializeMap::serialize_entry(&mut map, &key, &value)?;
        }
        ser::SerializeMap::end(map)
    }

    #[inline(always)]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Refusal> {
        self.open(Group::Fields, None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Self, Refusal> {
        self.open(Group::Fields, Some(name))
    }
}

macro_rules! groups {
    ($($kind:ident $group:ident $method:ident($($name:ident)?) $({ $($more:item)* })?;)*) => {$(
        impl<C: Cells> ser::$kind for &mut Walker<'_, C> {
            type Ok = ();
            type Error = Refusal;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Done {
                $(self.cells.name($name);)?
                self.item(value)
            }

            $($($more)*)?

            #[inline(always)]
            fn end(self) -> Done {
                self.cells.close(Group::$group);
                Ok(())
            }
        }
    )*};
}

groups! {
    SerializeSeq List serialize_element();
    SerializeTuple Fields serialize_element();
    SerializeTupleStruct Fields serialize_field();
    SerializeTupleVariant Fields serialize_field();
    SerializeStruct Fields serialize_field(name) {
        fn skip_field(&mut self, name: &'static str) -> Done {
            self.cells.name(name);
            self.cells.skipped();
            Ok(())
        }
    };
    SerializeStructVariant Fields serialize_field(name) {
        fn skip_field(&mut self, name: &'static str) -> Done {
            ser::SerializeStruct::skip_field(self, name)
        }
    };
    SerializeMap Fields serialize_value() {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
            // Derived code gives a field's name as a `str`, and a map's own keys are all `Sized`.
            self.cells.open_key(size_of::<&T>() > size_of::<usize>());
            key.serialize(&mut Walker { cells: &mut *self.cells, in_key: true, in_time: false })?;
            self.cells.close_key();
            Ok(())
        }
    };
}
