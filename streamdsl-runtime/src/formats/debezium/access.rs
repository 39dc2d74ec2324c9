//! Makes a row of a struct on a tape, and takes the deserializer through structs, lists and variants.

use std::cell::Cell as Shared;
use std::hash::{BuildHasher, Hash, Hasher};

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

use super::deserialize::Column;
use super::tape::{Cell, Contents, Value};
use super::types::Meaning;
use crate::formats::misfit::{Misfit, Result};
use crate::formats::names::are_close;
use crate::time::TimeFormat;

thread_local! {
    /// A digest of the last columns and fields that were found to suit each other.
    static SUITED: Shared<u64> = const { Shared::new(0) };
}

/// What the values of one row share while it is read.
pub(super) struct Context<'t> {
    pub(super) times: &'t TimeFormat,
    /// The index of the row on its tape.
    row: usize,
    /// How many values the row type has passed over.
    ignored: Shared<usize>,
    has_met_unavailable: Shared<bool>,
}

/// Why some columns make no row.
pub(super) struct NoRow {
    /// Whether the row type needs a value that Debezium has left out.
    pub(super) is_incomplete: bool,
    pub(super) why: String,
}

impl Context<'_> {
    #[inline]
    pub(super) fn note_ignored(&self) {
        self.ignored.set(self.ignored.get() + 1);
    }

    #[cold]
    pub(super) fn meet_unavailable(&self) -> Misfit {
        self.has_met_unavailable.set(true);
        Misfit::new(UNAVAILABLE)
    }
}

const UNAVAILABLE: &str = "Debezium has put a placeholder for a large value that has not changed";

impl Cell<'_> {
    #[inline]
    pub(super) fn to_row<R: DeserializeOwned>(self, times: &TimeFormat) -> Result<R, NoRow> {
        let (ignored, has_met_unavailable) = Default::default();
        let context = &Context { times, row: self.at, ignored, has_met_unavailable };
        let row = times.lend_for_record(|| match R::deserialize(Column { cell: self, context }) {
            // A field's own `Deserialize` may have caught the error, and gone on with a default.
            Ok(_) if context.has_met_unavailable.get() => Err(Misfit::new(UNAVAILABLE)),
            row => row,
        });
        row.map_err(|why| NoRow {
            is_incomplete: context.has_met_unavailable.get(),
            why: why.into(),
        })
    }
}

/// The fields or items that are yet to be read.
pub(super) struct Within<'t> {
    parent: Column<'t>,
    rest: Contents<'t>,
    /// The field whose name was given last.
    field: Cell<'t>,
    taken: usize,
}

impl<'t> Within<'t> {
    #[inline]
    pub(super) fn new(parent: Column<'t>) -> Self {
        Self { parent, rest: parent.cell.contents(), field: parent.cell, taken: 0 }
    }

    pub(super) fn visit_items<V: Visitor<'t>>(list: Column<'t>, visitor: V) -> Result<V::Value> {
        let mut items = Self::new(list);
        let value = visitor.visit_seq(&mut items)?;
        match items.rest.count() {
            0 => Ok(value),
            left => Err(Misfit::new(format_args!("the list has {left} items too many"))),
        }
    }

    #[inline]
    pub(super) fn visit_fields<V: Visitor<'t>>(
        parent: Column<'t>,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let Column { cell, context } = parent;
        let value = visitor.visit_map(Self::new(parent));
        let ignored = context.ignored.get();
        if cell.at == context.row && ignored > 0 && cell.contents().count() < fields.len() + ignored
        {
            check_names(cell, fields)?;
        }
        value
    }
}

/// Fails if a field that has no column is likely a mistake. An `Option` or a default would hide that.
fn check_names(row: Cell<'_>, fields: &'static [&'static str]) -> Result<()> {
    let columns = || row.contents().map(Cell::name);
    let mut digest = foldhash::quality::FixedState::default().build_hasher();
    fields.as_ptr().hash(&mut digest);
    columns().for_each(|column| column.hash(&mut digest));
    if SUITED.get() == digest.finish() {
        return Ok(());
    }
    for field in fields.iter().filter(|field| row.field(field).is_none()) {
        let is_meant = |column: &&str| !fields.contains(column) && are_close(field, column);
        if let Some(column) = columns().find(is_meant) {
            let why =
                format!("the event spells it `{column}`; add `#[serde(rename = {column:?})]`");
            return Err(Misfit::new(why).in_field(field));
        }
    }
    if !fields.is_empty() && !columns().any(|column| fields.contains(&column)) {
        return Err(Misfit::new(
            "it has none of the struct's fields; if the input has several tables, add `.only_table(..)`",
        ));
    }
    SUITED.set(digest.finish());
    Ok(())
}

/// Names the field, and the option that a value with no schema may need.
#[cold]
fn in_field(why: Misfit, field: Cell<'_>, is_column: bool) -> Misfit {
    let name = field.name();
    let example = match (field.node.value, field.node.meaning) {
        (Value::Text(_), Meaning::Unknown) if field.bytes().is_ok() => {
            Some(("a decimal in base64", "Decimal(scale)"))
        }
        (Value::Integer(_), Meaning::Unknown) => Some(("a date or a time", "MicroTimestamp")),
        _ => None,
    };
    let why = match example.filter(|_| is_column) {
        Some((what, of)) => Misfit::new(format_args!(
            "{why}. No schema says what it is; if it is {what}, give its type, as in \
             `.column({name:?}, DebeziumType::{of})`"
        )),
        None => why,
    };
    why.in_field(name)
}

impl<'t> de::MapAccess<'t> for Within<'t> {
    type Error = Misfit;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'t>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(field) = self.rest.next() else { return Ok(None) };
        self.field = field;
        seed.deserialize(Column { cell: field.name_cell(), ..self.parent })
            .map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'t>>(&mut self, seed: S) -> Result<S::Value> {
        let Column { cell: parent, context } = self.parent;
        seed.deserialize(Column { cell: self.field, context })
            .map_err(|why| in_field(why, self.field, parent.at == context.row))
    }
}

impl<'t> de::SeqAccess<'t> for Within<'t> {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'t>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(cell) = self.rest.next() else { return Ok(None) };
        self.taken += 1;
        let item = seed.deserialize(Column { cell, ..self.parent });
        item.map(Some).map_err(|why| why.in_item(self.taken - 1))
    }
}

/// The only field of a struct, which has the name of a variant and holds its data.
pub(super) struct Variant<'t>(pub(super) Column<'t>);

impl<'t> de::EnumAccess<'t> for Variant<'t> {
    type Error = Misfit;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'t>>(self, seed: S) -> Result<(S::Value, Self)> {
        let name = BorrowedStrDeserializer::<Misfit>::new(self.0.cell.name());
        Ok((seed.deserialize(name)?, self))
    }
}

impl<'t> de::VariantAccess<'t> for Variant<'t> {
    type Error = Misfit;

    fn unit_variant(self) -> Result<()> {
        de::Deserialize::deserialize(self.0)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'t>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.0)
    }

    fn tuple_variant<V: Visitor<'t>>(self, _len: usize, visitor: V) -> Result<V::Value> {
        self.0.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'t>>(self, _: &'static [&str], visitor: V) -> Result<V::Value> {
        self.0.deserialize_map(visitor)
    }
}
