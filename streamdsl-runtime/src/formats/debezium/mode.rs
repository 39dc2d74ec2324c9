//! What a source makes of each event: a record of its own, or the edits of a table with a key.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::read::Event;
use super::stored::Stored;
use super::tape::{Cell, Value};
use super::{DebeziumEvent, DebeziumOp, EventReader};
use crate::base::Text;
use crate::connector::{Decoder, IntoSource, SplitReader};
use crate::operators::table::Edit;
use crate::time::Timestamp;

/// One kind of record that events can be read as.
pub trait Mode: 'static {
    /// The records.
    type Item: 'static;

    /// Whether they have anything of an event's `source`.
    const READS_SOURCE: bool;

    /// The record for an event, or why the event is bad.
    fn item(event: Event<'_>) -> Result<Self::Item, String>;

    /// The record that deletes a row by its key alone, if there can be one.
    fn deletion(_key: impl FnOnce() -> Option<Text>) -> Option<Self::Item> {
        None
    }
}

/// The settings of a transport of events, which can be read in any [`Mode`].
pub trait EventSource {
    /// What the user has said of the events and of their times.
    fn reader(&self) -> EventReader<'_>;

    /// Whether the job goes on after an event that is bad.
    fn skips_bad_records(&self) -> bool;

    /// The source of that mode's records.
    fn read_as<M: Mode>(self) -> impl IntoSource<Item = M::Item>;
}

/// A reader and its decoder, as a source.
pub struct SourceParts<R, D>(pub (R, D));

#[diagnostic::do_not_recommend]
impl<R, D> IntoSource for SourceParts<R, D>
where
    R: SplitReader + 'static,
    D: Decoder<R::Chunk, Item: 'static> + 'static,
{
    type Item = D::Item;
    type Reader = R;
    type Decoder = D;

    fn into_source_parts(self) -> (R, D) {
        self.0
    }
}

const FULL_IDENTITY: &str = "in Postgres, run `ALTER TABLE .. REPLICA IDENTITY FULL`";
const DECLARE_KEY: &str = "give `table_source` the table's `.key([..])`";

impl<'e> Event<'e> {
    fn after(&self) -> Result<Cell<'e>, &'static str> {
        self.after.ok_or("the event has no `after`, which is its new row")
    }

    #[inline]
    fn row<R: DeserializeOwned>(&self, row: Cell<'_>) -> Result<R, String> {
        row.to_row(self.reader.times).map_err(|fault| {
            let (part, why) = (row.name(), fault.why);
            let cause = match (fault.is_incomplete, part) {
                (true, _) => "To have the value",
                (_, "before") => "If it has only the row's key",
                _ => return format!("in `{part}`: {why}"),
            };
            format!("in `{part}`: {why}. {cause}, {DECLARE_KEY}, or {FULL_IDENTITY}")
        })
    }
}

fn names_no_row() -> String {
    format!(
        "the delete names no row, since its `before` lacks the key; {FULL_IDENTITY}, or give the table a \
         primary key and the default `REPLICA IDENTITY`"
    )
}

/// Reads a [`DebeziumEvent`], which has its times and names only with `METADATA`.
pub struct AsEvents<R, const METADATA: bool>(PhantomData<fn() -> R>);

impl<R: DeserializeOwned + 'static, const METADATA: bool> Mode for AsEvents<R, METADATA> {
    type Item = DebeziumEvent<R>;
    const READS_SOURCE: bool = METADATA;

    #[inline]
    fn item(event: Event<'_>) -> Result<DebeziumEvent<R>, String> {
        let op = event.op.ok_or_else(|| {
            format!(
                "the table was truncated, and no `REPLICA IDENTITY` has such an event list the rows; \
                 {DECLARE_KEY}, so that it keeps them"
            )
        })?;
        let before = match (op, &event.reader.options.key) {
            (DebeziumOp::Read | DebeziumOp::Create, _) => None,
            (DebeziumOp::Delete, _) => Some(event.before.ok_or_else(names_no_row)?),
            (DebeziumOp::Update, None) => Some(event.before.ok_or_else(|| {
                format!("the update has no `before`, which is its old row; {DECLARE_KEY}, or {FULL_IDENTITY}")
            })?),
            (DebeziumOp::Update, Some(columns)) => {
                let new = event.new_key(event.after()?, columns)?;
                event.old_key(columns)?.filter(|old| *old != new).and(event.before)
            }
        };
        let after = (op != DebeziumOp::Delete).then(|| event.after()).transpose()?;
        let after = after.map(|row| event.row(row)).transpose()?;
        let before = before.map(|row| event.row(row)).transpose()?;

        let whole = METADATA.then_some(event.whole);
        let source = whole.and_then(|whole| whole.field("source"));
        let name = |name| Some(Text::new(source?.field(name)?.as_str()?));
        let time = |owner: Option<Cell<'_>>| match owner?.field("ts_ms")?.node.value {
            Value::Integer(millis) => Some(Timestamp::from_millis(millis)),
            _ => None,
        };
        Ok(DebeziumEvent {
            op,
            before,
            after,
            changed_at: time(source),
            captured_at: time(whole),
            database: name("db"),
            schema: name("schema"),
            table: name("table"),
        })
    }
}

/// Reads the edits of a table that has a key.
pub struct AsEdits<R>(PhantomData<fn() -> R>);

/// An event's edit, and before it the key that an update has given up.
pub struct Edits<R>(Option<Text>, Edit<Text, Stored<R>>);

impl<R> Edits<R> {
    #[inline]
    pub(crate) fn each(self) -> impl Iterator<Item = Edit<Text, Stored<R>>> {
        self.0.map(Edit::Delete).into_iter().chain([self.1])
    }
}

impl<R: DeserializeOwned + 'static> Mode for AsEdits<R> {
    type Item = Edits<R>;
    const READS_SOURCE: bool = false;

    #[inline]
    fn item(event: Event<'_>) -> Result<Edits<R>, String> {
        let columns = event.reader.options.key.as_deref().unwrap_or_default();
        let old = match event.op {
            None => return Ok(Edits(None, Edit::Truncate)),
            Some(DebeziumOp::Read | DebeziumOp::Create) => None,
            Some(DebeziumOp::Update) => event.old_key(columns)?,
            Some(DebeziumOp::Delete) => {
                let key = event.old_key(columns)?.or_else(|| event.message_key());
                return Ok(Edits(None, Edit::Delete(key.ok_or_else(names_no_row)?)));
            }
        };
        let after = event.after()?;
        let key = event.new_key(after, columns)?;
        let stored = match after.to_row(event.reader.times) {
            Ok(row) => Stored::Row(row),
            Err(fault) if fault.is_incomplete => {
                Stored::Partial(after.tape.clone().into(), after.at)
            }
            Err(fault) => return Err(format!("in `after`: {}", fault.why)),
        };
        Ok(Edits(old.filter(|old| *old != key), Edit::Put(key, stored)))
    }

    fn deletion(key: impl FnOnce() -> Option<Text>) -> Option<Edits<R>> {
        Some(Edits(None, Edit::Delete(key()?)))
    }
}
