//! Finds the parts of an event, in JSON or in Avro, and gives them to a [`Mode`].

use std::cell::RefCell;

use super::key::{NoKey, key_of};
use super::parse::{Fields, JsonParser};
use super::schema::Type;
use super::tape::{Cell, Tape, Value};
use super::types::Meaning;
use super::{DebeziumOp, Mode, Options, placeholder};
use crate::base::{Text, excerpt};
#[cfg(feature = "avro")]
use crate::formats::avro::Schema;
use crate::time::TimeFormat;

/// The key or the value of a message.
#[derive(Clone, Copy)]
pub enum Encoded<'e> {
    /// Text of JSON.
    Json(&'e [u8]),
    /// A value of Avro, and the schema that it was written with.
    #[cfg(feature = "avro")]
    Avro(&'e [u8], &'e Schema),
}

/// What a source makes of a message or a line.
pub enum Decoded<T> {
    /// A record.
    Item(T),
    /// Nothing, but it is counted.
    Tombstone,
    /// Nothing, since it changes no row of the table.
    Other,
}

/// The buffers and schemas that a worker keeps.
#[derive(Default)]
pub struct Scratch {
    tape: Tape,
    parser: JsonParser,
    of_key: KeyScratch,
}

/// A tape and a parser for the key of a message, which is read while its event is on the others.
type KeyScratch = RefCell<(Tape, JsonParser)>;

/// Reads events by some options.
#[derive(Clone, Copy)]
pub struct EventReader<'r> {
    /// What the user has said of the events.
    pub options: &'r Options,
    /// For the times that no schema explains.
    pub times: &'r TimeFormat,
}

/// An event that changes rows.
pub struct Event<'e> {
    pub(super) reader: EventReader<'e>,
    /// `None` for a truncation.
    pub(super) op: Option<DebeziumOp>,
    pub(super) before: Option<Cell<'e>>,
    pub(super) after: Option<Cell<'e>>,
    pub(super) whole: Cell<'e>,
    message_key: Option<(Encoded<'e>, &'e KeyScratch)>,
    /// The type of `before`, if an envelope gives it.
    row_type: Option<&'e Type>,
}

impl<'r> EventReader<'r> {
    /// Reads one event. An error says why it is bad.
    #[inline]
    pub fn read<M: Mode>(
        self,
        value: Encoded<'_>,
        message_key: Option<Encoded<'_>>,
        scratch: &mut Scratch,
    ) -> Result<Decoded<M::Item>, String> {
        Ok(match self.event(value, message_key, M::READS_SOURCE, scratch)? {
            Decoded::Item(event) => Decoded::Item(M::item(event)?),
            Decoded::Tombstone => Decoded::Tombstone,
            Decoded::Other => Decoded::Other,
        })
    }

    /// What a tombstone with this key does, if it names a row. In a compacted topic, it can outlive its delete.
    pub fn read_tombstone<M: Mode>(self, key: Encoded<'_>, scratch: &Scratch) -> Option<M::Item> {
        // A tombstone does not say which table it is of.
        let is_known = self.options.table.is_none() && self.options.key.is_some();
        is_known.then(|| M::deletion(|| self.key_of_message(key, None, &scratch.of_key)))?
    }

    fn event<'e>(
        self,
        value: Encoded<'_>,
        message_key: Option<Encoded<'e>>,
        reads_source: bool,
        Scratch { tape, parser, of_key }: &'e mut Scratch,
    ) -> Result<Decoded<Event<'e>>, String>
    where
        'r: 'e,
    {
        let with_source = reads_source || self.options.table.is_some();
        let (whole, schema) = match value {
            Encoded::Json([]) => return Ok(Decoded::Tombstone),
            Encoded::Json(bytes) => {
                parser.parse(bytes, Fields::OfEvent { with_source }, tape)?;
                self.unwrap(tape.cell(0), parser)?
            }
            #[cfg(feature = "avro")]
            Encoded::Avro(bytes, schema) => {
                schema.to_tape(bytes, if with_source { "" } else { "source" }, tape)?;
                (0, None)
            }
        };
        if tape.cell(whole).is_null() {
            return Ok(Decoded::Tombstone);
        }
        let Some(Parts { op, before, after }) = self.parts(tape.cell(whole))? else {
            return Ok(Decoded::Other);
        };
        let type_of = |name, place| schema.and_then(|schema| schema.within(name, place));
        let (row_type, mut is_incomplete) = (type_of("before", 0), false);
        for (row, of) in [(before, row_type), (after, type_of("after", 1))] {
            if let Some(row) = row {
                self.explain(tape, row, of);
                is_incomplete |= self.options.placeholder.mark(tape, row);
            }
        }
        // With a key, `before` may have fillers, and the stored row is the one to trust.
        if let (true, None, Some(before), Some(after)) =
            (is_incomplete, &self.options.key, before, after)
        {
            placeholder::complete(tape, after, before);
        }
        let tape = &*tape;
        let [before, after] = [before, after].map(|row| row.map(|at| tape.cell(at)));
        let (whole, message_key) = (tape.cell(whole), message_key.map(|key| (key, &*of_key)));
        Ok(Decoded::Item(Event { reader: self, op, before, after, whole, message_key, row_type }))
    }

    /// The index of the event within its envelope, if it should have one, and the envelope's schema.
    #[inline]
    fn unwrap<'p>(
        self,
        top: Cell<'_>,
        parser: &'p mut JsonParser,
    ) -> Result<(usize, Option<&'p Type>), String> {
        if top.node.value != Value::Struct {
            return Err(top.is_not("an event").into());
        }
        if !self.options.has_envelope {
            return Ok((top.at, None));
        }
        let payload = top.field("payload").ok_or(
            "the event has no `payload`, so it is in no envelope with a schema; remove `.envelope()`",
        )?;
        let schema = top.field("schema").and_then(Cell::as_str);
        Ok((payload.at, schema.map(|text| parser.schema(text)).transpose()?))
    }

    /// Gives `None` for an event that changes no row of the table.
    fn parts(self, whole: Cell<'_>) -> Result<Option<Parts>, String> {
        let (mut op, mut before, mut after) = (None, None, None);
        for field in whole.contents().filter(|field| !field.is_null()) {
            match field.name() {
                "op" => op = Some(field),
                "before" => before = Some(field),
                "after" => after = Some(field),
                _ => {}
            }
        }
        let Some(op) = op else { return check_is_no_change(whole).map(|()| None) };
        let op = match op.as_str().ok_or_else(|| op.is_not("a letter").in_field("op"))? {
            "r" => Some(DebeziumOp::Read),
            "c" => Some(DebeziumOp::Create),
            "u" => Some(DebeziumOp::Update),
            "d" => Some(DebeziumOp::Delete),
            "t" => None,
            // A message that an application has put in the database's log.
            "m" => return Ok(None),
            other => return Err(format!("the `op` {} is unknown", excerpt(other))),
        };
        if !self.is_of_table(whole)? {
            return Ok(None);
        }
        let row = |row: Option<Cell<'_>>| match row {
            Some(row) if row.node.value != Value::Struct => {
                Err(row.is_not("a struct of columns").in_field(row.name()))
            }
            _ => Ok(row.map(|row| row.at)),
        };
        Ok(Some(Parts { op, before: row(before)?, after: row(after)? }))
    }

    fn is_of_table(self, whole: Cell<'_>) -> Result<bool, String> {
        let Some(wanted) = &self.options.table else { return Ok(true) };
        let part = |name| whole.field("source")?.field(name)?.as_str();
        let table =
            part("table").ok_or("the event has no `source.table`, which `only_table` needs")?;
        Ok(match wanted.strip_suffix(table) {
            Some("") => true,
            Some(start) => start
                .strip_suffix('.')
                .is_some_and(|owner| [part("schema"), part("db")].contains(&Some(owner))),
            None => false,
        })
    }

    /// Gives a row's columns their meanings: those of the user's options, or else of the schema.
    #[inline]
    fn explain(self, tape: &mut Tape, row: usize, of: Option<&Type>) {
        if let Some(of) = of {
            of.explain(tape, row);
        }
        if !self.options.columns.is_empty() {
            tape.each_within(row, |tape, column| {
                if let Some(of) = self.options.type_of(tape.cell(column).name()) {
                    give_meaning(tape, column, of.meaning());
                }
            });
        }
    }

    /// The table's key, if a message's key has all its columns. Kafka Connect has a converter for the keys and
    /// one for the values, so either may have an envelope without the other.
    fn key_of_message(
        self,
        key: Encoded<'_>,
        row_type: Option<&Type>,
        scratch: &KeyScratch,
    ) -> Option<Text> {
        let (tape, parser) = &mut *scratch.borrow_mut();
        let (row, schema) = match key {
            Encoded::Json(bytes) => {
                parser.parse(bytes, Fields::OfKey, tape).ok()?;
                match ["payload", "schema"].map(|name| tape.cell(0).field(name)) {
                    [Some(payload), Some(schema)] if payload.node.value == Value::Struct => {
                        (payload.at, schema.as_str())
                    }
                    _ => (0, None),
                }
            }
            #[cfg(feature = "avro")]
            Encoded::Avro(bytes, schema) => {
                schema.to_tape(bytes, "", tape).ok().map(|()| (0, None))?
            }
        };
        // The key must come out as that of a row, so it has a schema only if the rows have one.
        let schema = schema.filter(|_| self.options.has_envelope);
        let own_type = schema.and_then(|text| parser.schema(text).ok());
        self.explain(tape, row, row_type.or(own_type));
        key_of(tape.cell(row), self.options.key.as_ref()?).ok()
    }
}

impl Event<'_> {
    /// The key that the event's message has.
    pub(super) fn message_key(&self) -> Option<Text> {
        let (key, scratch) = self.message_key?;
        self.reader.key_of_message(key, self.row_type, scratch)
    }

    /// The key of `after`.
    pub(super) fn new_key(&self, after: Cell<'_>, columns: &[String]) -> Result<Text, String> {
        key_of(after, columns).map_err(|why| match why {
            NoKey::Lacks(name) => {
                format!("`after` has no value for `{name}`, a column of the `key`")
            }
            NoKey::Unfit(why) => why,
        })
    }

    /// The key of `before`, if that has one.
    pub(super) fn old_key(&self, columns: &[String]) -> Result<Option<Text>, String> {
        match self.before.map(|before| key_of(before, columns)) {
            Some(Ok(key)) => Ok(Some(key)),
            Some(Err(NoKey::Unfit(why))) => Err(why),
            Some(Err(NoKey::Lacks(_))) | None => Ok(None),
        }
    }
}

/// An event's `op`, and the indices of its rows.
struct Parts {
    op: Option<DebeziumOp>,
    before: Option<usize>,
    after: Option<usize>,
}

/// An array's items each have the meaning.
fn give_meaning(tape: &mut Tape, at: usize, meaning: Meaning) {
    match tape.nodes[at].value {
        Value::List => tape.each_within(at, |tape, item| give_meaning(tape, item, meaning)),
        _ => tape.set_meaning(at, meaning),
    }
}

/// Fails unless a value with no `op` is a heartbeat, a change of a schema, or the mark of a transaction.
#[cold]
fn check_is_no_change(whole: Cell<'_>) -> Result<(), String> {
    let has = |name| whole.field(name).is_some();
    let is_heartbeat =
        has("ts_ms") && whole.contents().all(|field| field.name().starts_with("ts_"));
    let is_schema_change = has("source") && (has("ddl") || has("tableChanges"));
    if is_heartbeat || is_schema_change || (has("status") && has("event_count")) {
        return Ok(());
    }
    Err(String::from(if has("payload") {
        "the event is in an envelope with a schema; add `.envelope()`"
    } else {
        "it has no `op`, so it is no event of Debezium's. If `ExtractNewRecordState` has made a plain \
         row of it, read it as one"
    }))
}
