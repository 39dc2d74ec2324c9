//! What a sink's events are made of, in JSON and in Avro.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::key::key_of;
use super::schema::{Kind, Primitive, Type};
use super::tape::{Cell, Tape};
use super::{Options, RowChange, derive};
use crate::base::Text;
use crate::formats::misfit::{Misfit, Result};
use crate::time::{Spelling, TimeFormat};

thread_local! {
    static TAPE: RefCell<Tape> = RefCell::default();
}

/// The `before` and `after` of a change's event, and its `op`.
pub(super) fn parts<R>(change: &RowChange<R>) -> ([Option<&R>; 2], &'static str) {
    match change {
        RowChange::Create(new) => ([None, Some(new)], "c"),
        RowChange::Update(old, new) => ([Some(old), Some(new)], "u"),
        RowChange::Delete(old) => ([Some(old), None], "d"),
    }
}

/// Encodes the events and the keys of one type of row.
#[derive(Clone)]
pub struct EventWriter {
    pub(super) times: TimeFormat,
    /// The type of a row. If no schema is written, it has only the columns that the user has given a type.
    pub(super) row: Type,
    pub(super) key: Vec<String>,
    /// What an event and a key start with, if they are in envelopes.
    pub(super) envelopes: Option<[String; 2]>,
}

/// That of a sink which is refused, and so writes nothing.
impl Default for EventWriter {
    fn default() -> Self {
        let row = Type::of(Kind::Struct(String::new(), Vec::new()));
        Self { times: TimeFormat::default(), row, key: Vec::new(), envelopes: None }
    }
}

impl EventWriter {
    /// The writer of rows `R`, as Avro or else as JSON. It fails if the options do not suit them.
    pub fn new<R: DeserializeOwned>(
        options: &Options,
        times: &TimeFormat,
        is_avro: bool,
    ) -> Result<Self, String> {
        options.check()?;
        if options.table.is_some() {
            return Err("`only_table` is only for a source".into());
        }
        let has_schema = is_avro || options.has_envelope;
        if has_schema && !matches!(times.spelling, Spelling::Iso) {
            return Err(
                "with a schema, `column(..)` says how a time is written; remove `epoch` or \
                `time_format`"
                    .into(),
            );
        }
        let columns = if has_schema {
            derive::columns::<R>(options).map_err(|why| {
                format!("cannot derive a schema for `{}`: {why}", std::any::type_name::<R>())
            })?
        } else {
            let columns = options.columns.iter().rev();
            columns
                .map(|(name, of)| (name.clone(), Type::of(Kind::Logical(*of))))
                .collect()
        };
        let key = options.key.clone().unwrap_or_default();
        let fields = match has_schema {
            true => Some(Vec::from_iter(columns.iter().map(|column| &*column.0))),
            false => derive::column_names::<R>()?.map(Vec::from),
        };
        let mut named = key.iter().chain(options.columns.iter().map(|column| &column.0));
        if let Some(fields) = fields
            && let Some(name) = named.find(|name| !fields.contains(&name.as_str()))
        {
            return Err(format!("the row has no column `{name}`; it has {}", fields.join(", ")));
        }
        let row = Type { kind: Kind::Struct("streamdsl.Value".into(), columns), is_optional: true };
        let mut writer = Self { times: times.clone(), row, key, envelopes: None };
        let start = |of: Type| format!(r#"{{"schema":{},"payload":"#, of.to_json());
        writer.envelopes = options.has_envelope.then(|| writer.types().map(start));
        Ok(writer)
    }

    /// The types of an event and of a key.
    pub(super) fn types(&self) -> [Type; 2] {
        let op = Type::of(Kind::Plain(Primitive::Text));
        let parts = [("before", self.row.clone()), ("after", self.row.clone()), ("op", op)];
        let column = |name: &String| Some((name.clone(), self.row.within(name, 0)?.clone()));
        [
            Kind::Struct(
                "streamdsl.Envelope".into(),
                parts.map(|(name, of)| (name.into(), of)).into(),
            ),
            Kind::Struct("streamdsl.Key".into(), self.key.iter().filter_map(column).collect()),
        ]
        .map(Type::of)
    }

    /// A text that two rows share just if they have the same key. It is `None` for a row that has no key.
    pub(crate) fn key_text<R: Serialize>(&self, row: &R) -> Option<Text> {
        with_cell(row, |row| Ok(key_of(row, &self.key).ok())).ok()?
    }

    pub(crate) fn has_key(&self) -> bool {
        !self.key.is_empty()
    }

    /// Calls `write` with each column of the row's key, and its type if that is known.
    pub(super) fn each_key_column<R: Serialize>(
        &self,
        row: &R,
        mut write: impl FnMut(Cell<'_>, Option<&Type>) -> Result<()>,
    ) -> Result<()> {
        with_cell(row, |row| {
            self.key.iter().try_for_each(|name| {
                let column = row.field(name).filter(|column| !column.is_null());
                let column = column.ok_or_else(|| Misfit::new("a column of the key has no value"));
                column
                    .and_then(|column| write(column, self.row.within(name, 0)))
                    .map_err(|why| why.in_field(name))
            })
        })
    }
}

/// Puts a row on this thread's tape, for `work`.
#[inline]
pub(super) fn with_cell<R: Serialize, T>(
    row: &R,
    work: impl FnOnce(Cell<'_>) -> Result<T>,
) -> Result<T> {
    TAPE.with_borrow_mut(|tape| {
        tape.clear();
        let at = tape.record(row)?;
        work(tape.cell(at))
    })
}
