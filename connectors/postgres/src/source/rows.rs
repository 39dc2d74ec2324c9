//! A table's rows as the job stores them: a line of the key's columns and then the others that it reads.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Error as _, MapAccess};
use streamdsl_runtime::connector::Result;
use streamdsl_runtime::table::StoredForm;
use streamdsl_runtime::{Data, Error, ErrorKind, Text};

use crate::values::{ColumnType, Value, ValueError, line};

/// In an update, the cell of a long value that has not changed. Postgres does not send those.
pub(super) const UNCHANGED: &str = "\\=";

/// The cell of a column that the table did not have yet.
pub(super) const ABSENT: &str = "\\-";

/// An estimate can be far off, so room is made for no more rows than this before they come.
const MOST_EXPECTED: usize = 1 << 24;

/// What the cells of a stored line are.
pub(super) struct Layout {
    pub(super) table: String,
    /// The server's estimate.
    pub(super) rows: usize,
    /// How many cells the key has.
    pub(super) key_len: usize,
    /// For each cell, the field that is read from it, if any is, and its column's type.
    pub(super) cells: Vec<Option<(&'static str, ColumnType)>>,
}

/// Makes rows `R` of stored lines.
pub(super) struct StoredLines<R> {
    layout: Arc<OnceLock<Layout>>,
    rows: PhantomData<fn() -> R>,
}

impl<R> StoredLines<R> {
    pub(super) fn new(layout: Arc<OnceLock<Layout>>) -> Self {
        Self { layout, rows: PhantomData }
    }
}

impl<R: Data> StoredForm<Text> for StoredLines<R> {
    type Row = R;

    const LAYOUT: &'static str = "the rows of a Postgres table";

    /// A row that lacks a value and is not stored is one that the snapshot has yet to read.
    const LOSES_INCOMPLETE: bool = false;

    #[inline]
    fn complete(&self, new: Text, old: Option<&Text>) -> Result<Option<Text>> {
        if !new.contains('\\') || !line::cells(&new).any(|cell| cell == UNCHANGED) {
            return Ok(Some(new));
        }
        Ok(old.map(|old| {
            let both = line::cells(&new).zip(line::cells(old).chain(std::iter::repeat(ABSENT)));
            let cells = both.map(|(new, old)| if new == UNCHANGED { old } else { new });
            Vec::from_iter(cells).join("\t").into()
        }))
    }

    fn expected_rows(&self) -> usize {
        self.layout.get().map_or(0, |layout| layout.rows.min(MOST_EXPECTED))
    }

    #[inline]
    fn row(&self, stored: &Text) -> Result<R> {
        let layout = self.layout.get().expect("a source is opened before it gives a row");
        let cells = Cells { rest: layout.cells.iter().zip(line::cells(stored)), next: None };
        R::deserialize(MapAccessDeserializer::new(cells))
            .map_err(|why| layout.bad_row(stored, &why))
    }
}

impl Layout {
    #[cold]
    fn bad_row(&self, stored: &str, why: &ValueError) -> Error {
        let key = line::first_cells(stored, self.key_len).replace('\t', ", ");
        let is_older =
            line::cells(stored).filter(|&cell| cell != ABSENT).count() < self.cells.len();
        let advice = if is_older {
            "The row was stored before the job read that column, so make the field an `Option`, or give it \
             `#[serde(default)]`"
        } else {
            "Have the row type take this value, and start the job again"
        };
        let why = format!("{}, in the row with the key ({key}): {why}. {advice}", self.table);
        Error::new(ErrorKind::Record, why)
    }
}

/// A line's cells, as a map from the names of fields.
struct Cells<'l, I> {
    rest: I,
    /// The cell whose name has just been given.
    next: Option<(&'static str, &'l ColumnType, &'l str)>,
}

impl<'de, 'l, I> MapAccess<'de> for Cells<'l, I>
where
    I: Iterator<Item = (&'l Option<(&'static str, ColumnType)>, &'l str)>,
{
    type Error = ValueError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ValueError> {
        self.next = self.rest.find_map(|(field, cell)| {
            field
                .as_ref()
                .filter(|_| cell != ABSENT)
                .map(|(name, of_type)| (*name, of_type, cell))
        });
        self.next
            .map(|(name, ..)| seed.deserialize(StrDeserializer::new(name)))
            .transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, ValueError> {
        let (name, of_type, cell) = self.next.expect("a value follows its key");
        seed.deserialize(Value { text: line::value(cell).as_deref(), of_type })
            .map_err(|why| ValueError::custom(format_args!("cannot read the column {name}: {why}")))
    }
}
