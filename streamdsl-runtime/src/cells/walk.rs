//! Walks any `Serialize` value as a flat row of cells.
//!
//! The methods for the parts of a tuple or a struct are all inlined, so that the walk of such a row
//! compiles to straight code.

use std::fmt::{self, Display};

use serde::ser::{self, Serialize};

use super::scalar::Scalar;
use super::{Cell, Cells, Group, KeyOrder};
use crate::base::{Error, ErrorKind};
use crate::time::Timestamp;

/// Passes each cell of `row` to `cells`, in order, with the names and nesting around them.
#[inline(always)]
pub(crate) fn walk(row: &impl Serialize, cells: &mut impl Cells) -> Result<(), Error> {
    CellWalker::<_, false> { cells, in_time: false }
        .item(row)
        .map_err(refused)
}

#[cold]
fn refused(CellError(why): CellError) -> Error {
    Error::new(ErrorKind::Record, format!("cannot write a row: {why}"))
}

/// The serializer behind [`walk`]. `IN_KEY` is true within a map's key.
///
/// The walker is passed by value, so that a `serialize` that is not inlined has the only reference to
/// `cells`, and can keep their fields in registers.
struct CellWalker<'c, C, const IN_KEY: bool> {
    cells: &'c mut C,
    /// Whether the value is the number inside a timestamp.
    in_time: bool,
}

#[derive(Debug)]
struct CellError(String);

impl Display for CellError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for CellError {}

impl ser::Error for CellError {
    fn custom<T: Display>(why: T) -> Self {
        Self(why.to_string())
    }
}

type Done = Result<(), CellError>;

impl<C: Cells, const IN_KEY: bool> CellWalker<'_, C, IN_KEY> {
    /// The walker for one item of the group that this one has opened.
    #[inline(always)]
    fn inner(&mut self) -> CellWalker<'_, C, IN_KEY> {
        CellWalker { cells: self.cells, in_time: false }
    }

    #[inline(always)]
    fn put(self, cell: Cell<'_>) -> Done {
        if IN_KEY {
            self.cells.key(cell)
        } else {
            self.cells.cell(cell)
        }
        Ok(())
    }

    /// Walks one value. A `()` takes no cell, so that the key of `window_all` leaves no gap in a row. Only
    /// its type tells it from a JSON `null`, which serde also calls a unit. The test costs nothing at run
    /// time.
    #[inline(always)]
    fn item<T: Serialize + ?Sized>(self, value: &T) -> Done {
        match std::any::type_name::<T>() {
            "()" | "&()" | "&&()" => Ok(()),
            _ => match Scalar::of(value) {
                Some(Scalar::Cell(cell)) if !self.in_time => self.put(cell),
                Some(Scalar::Time(time)) if !IN_KEY => self.cells.time(time).map_err(CellError),
                _ => value.serialize(self),
            },
        }
    }

    /// Opens a group. If it is an enum's variant, the variant's name is its first cell.
    #[inline(always)]
    fn open(mut self, group: Group, variant: Option<&str>) -> Result<Self, CellError> {
        self.cells.open(group);
        if let Some(name) = variant {
            self.cells.variant();
            self.inner().put(Cell::Text(name))?;
        }
        Ok(self)
    }

    fn open_map(self, order: KeyOrder) -> Result<Self, CellError> {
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

impl<C: Cells, const IN_KEY: bool> ser::Serializer for CellWalker<'_, C, IN_KEY> {
    type Ok = ();
    type Error = CellError;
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
        if self.in_time {
            return self.cells.time(Timestamp::from_millis(value)).map_err(CellError);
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

    #[inline(always)]
    fn serialize_none(self) -> Done {
        self.put(Cell::Null)
    }

    #[inline(always)]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    #[inline(always)]
    fn serialize_unit(self) -> Done {
        self.put(Cell::Null)
    }

    fn serialize_unit_struct(self, name: &'static str) -> Done {
        self.put(Cell::Text(name))
    }

    #[inline(always)]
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
        Self { in_time: name == Timestamp::NEWTYPE && !IN_KEY, ..self }.item(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Done {
        let mut group = self.open(Group::Fields, Some(variant))?;
        group.inner().item(value)?;
        ser::SerializeTuple::end(group)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, CellError> {
        self.open(Group::List, None)
    }

    #[inline(always)]
    fn serialize_tuple(self, _: usize) -> Result<Self, CellError> {
        self.open(Group::Fields, None)
    }

    #[inline(always)]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, CellError> {
        self.open(Group::Fields, None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Self, CellError> {
        self.open(Group::Fields, Some(name))
    }

    /// A map with no length is a struct with a flattened field. That field may be a hash map, so the order
    /// of the keys counts as arbitrary.
    fn serialize_map(self, len: Option<usize>) -> Result<Self, CellError> {
        self.open_map(if len.is_some() { KeyOrder::Fixed } else { KeyOrder::Arbitrary })
    }

    /// Tells a hash map, of whichever crate, from an ordered one by its type's name. Serde offers no other
    /// way.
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
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, CellError> {
        self.open(Group::Fields, None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Self, CellError> {
        self.open(Group::Fields, Some(name))
    }
}

macro_rules! groups {
    ($($kind:ident $group:ident $method:ident($($name:ident)?) $({ $($more:item)* })?;)*) => {$(
        impl<C: Cells, const IN_KEY: bool> ser::$kind for CellWalker<'_, C, IN_KEY> {
            type Ok = ();
            type Error = CellError;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Done {
                $(self.cells.name($name);)?
                self.inner().item(value)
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
        #[inline(always)]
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
            // Derived code gives a field's name as a `str`, whose reference is wide. A map's own keys are
            // all `Sized`.
            self.cells.open_key(size_of::<&T>() > size_of::<usize>());
            key.serialize(CellWalker::<_, true> { cells: self.cells, in_time: false })?;
            self.cells.close_key();
            Ok(())
        }
    };
}
