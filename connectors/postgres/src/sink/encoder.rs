//! Makes a line of each row: a `+` to add it or a `-` to retract it, and then its cells.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::ser::{self, Error as _, Impossible, Serialize};
use streamdsl_runtime::connector::{Batch, Encoder, Result};
use streamdsl_runtime::table::Change;
use streamdsl_runtime::{Error, ErrorKind};

use super::target::{Destination, Route, Target};
use crate::values::{ValueError, ValueWriter, line};

/// Rows on their way to the writer.
#[derive(Default)]
pub struct Lines {
    /// Each ends in a line end.
    pub(super) text: String,
    count: usize,
    values: RowValues,
}

/// The values of the row that is being encoded, which come in the order of its fields.
#[derive(Default)]
struct RowValues {
    text: String,
    /// For each cell, where its value is in `text`, or `None` for a null.
    cells: Vec<Option<Range<usize>>>,
}

impl Batch for Lines {
    fn clear(&mut self) {
        self.text.clear();
        self.count = 0;
    }

    fn rows(&self) -> usize {
        self.count
    }
}

/// The encoder of a stream's rows.
pub struct RowEncoder(pub(super) Arc<OnceLock<Target>>);

/// The encoder of a table's changes.
pub(super) struct ChangeEncoder(pub(super) RowEncoder);

impl<T: Serialize> Encoder<T> for RowEncoder {
    type Batch = Lines;

    fn encode(&self, lines: &mut Lines, _row: u32, value: T) -> Result<()> {
        self.add(lines, '+', &value)
    }
}

impl<R: Serialize> Encoder<Change<R>> for ChangeEncoder {
    type Batch = Lines;

    fn encode(&self, lines: &mut Lines, _row: u32, change: Change<R>) -> Result<()> {
        self.0
            .add(lines, if change.kind.is_add() { '+' } else { '-' }, &change.row)
    }
}

impl RowEncoder {
    #[inline]
    fn add(&self, lines: &mut Lines, sign: char, row: &impl Serialize) -> Result<()> {
        let target = self.0.get().expect("a sink is opened before it is given a row");
        let Lines { text, count, values } = lines;
        values.text.clear();
        values.cells.clear();
        values.cells.resize(target.cells.len(), None);
        let refuse = |why| {
            Error::new(ErrorKind::Record, format!("cannot write to {}: {why}", target.table.name))
        };
        row.serialize(Fields { target, routes: &target.routes, values })
            .map_err(refuse)?;
        let mut cells = target.cells.iter().zip(&values.cells);
        if let Some(((column, _), _)) =
            cells.find(|((column, _), value)| column.is_not_null && value.is_none())
        {
            return Err(refuse(ValueError::custom(format_args!(
                "the column {} takes no null",
                column.name
            ))));
        }

        text.push(sign);
        for value in &values.cells {
            match value {
                Some(range) => line::push_cell(text, &values.text[range.clone()]),
                None => text.push_str(line::NULL),
            }
            text.push('\t');
        }
        text.pop();
        text.push('\n');
        *count += 1;
        Ok(())
    }
}

/// Serializes a struct, whose fields go along `routes`.
struct Fields<'f> {
    target: &'f Target,
    routes: &'f [Route],
    values: &'f mut RowValues,
}

impl ser::SerializeStruct for Fields<'_> {
    type Ok = ();
    type Error = ValueError;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<(), ValueError> {
        let Self { target, routes, values } = self;
        let route = routes
            .iter()
            .find(|route| route.names.contains(&name))
            .ok_or_else(|| {
                ValueError::custom(format_args!(
                    "the field `{name}` is serialized, and not deserialized"
                ))
            })?;
        match &route.to {
            Destination::Fields(routes) => value.serialize(Fields { target, routes, values }),
            &Destination::Cell(at) => {
                let ((column, shape), start) = (&target.cells[at], values.text.len());
                let is_present =
                    ValueWriter { text: &mut values.text, of_type: &column.of_type, shape }
                        .write(value)
                        .map_err(|why| {
                            ValueError::custom(format_args!("the column {}: {why}", column.name))
                        })?;
                values.cells[at] = is_present.then_some(start..values.text.len());
                Ok(())
            }
        }
    }

    fn end(self) -> Result<(), ValueError> {
        Ok(())
    }
}

macro_rules! not_a_struct {
    ($($method:ident($($type:ty),*) -> $result:ty;)*) => {$(
        fn $method(self, $(_: $type),*) -> Result<$result, ValueError> {
            Err(not_a_struct())
        }
    )*};
}

fn not_a_struct() -> ValueError {
    ValueError::custom("a type that is deserialized as a struct must be serialized as one")
}

type Name = &'static str;
type Never = Impossible<(), ValueError>;

impl ser::Serializer for Fields<'_> {
    type Ok = ();
    type Error = ValueError;
    type SerializeStruct = Self;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStructVariant = Never;

    #[inline]
    fn serialize_struct(self, _: Name, _: usize) -> Result<Self, ValueError> {
        Ok(self)
    }

    /// All of its columns are null, as for the missing side of an outer join.
    fn serialize_none(self) -> Result<(), ValueError> {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), ValueError> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), ValueError> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        _: &T,
    ) -> Result<(), ValueError> {
        Err(not_a_struct())
    }

    not_a_struct! {
        serialize_bool(bool) -> ();
        serialize_i8(i8) -> ();
        serialize_i16(i16) -> ();
        serialize_i32(i32) -> ();
        serialize_i64(i64) -> ();
        serialize_u8(u8) -> ();
        serialize_u16(u16) -> ();
        serialize_u32(u32) -> ();
        serialize_u64(u64) -> ();
        serialize_f32(f32) -> ();
        serialize_f64(f64) -> ();
        serialize_char(char) -> ();
        serialize_str(&str) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_unit() -> ();
        serialize_unit_struct(Name) -> ();
        serialize_unit_variant(Name, u32, Name) -> ();
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}
