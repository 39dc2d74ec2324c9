//! The builder of a sink that writes a table as Debezium's events.

use streamdsl_runtime::Data;
use streamdsl_runtime::builder::{IntoTableSink, Plan, Table};
use streamdsl_runtime::connector::opaque_debug;
use streamdsl_runtime::formats::debezium::{EventWriter, Options, RowChange};
use streamdsl_runtime::table::Change;
use streamdsl_runtime::time::TimeMarker;

use crate::{KafkaSink, KafkaTopic};

/// A topic as the sink of a table. See [`KafkaTopic::debezium_json`].
#[must_use]
pub struct DebeziumSink {
    topic: KafkaTopic,
    debezium: Options,
    is_avro: bool,
    has_tombstones: bool,
}

opaque_debug!(DebeziumSink);

impl KafkaTopic {
    /// For a table: each value is one of Debezium's change events, in JSON. The manual's `docs/debezium.md` has
    /// the details.
    ///
    /// `key` names the columns that tell the rows apart. They are each message's key, so that one row's events
    /// stay in one partition. A tombstone follows each delete.
    pub fn debezium_json(self, key: impl IntoIterator<Item = impl Into<String>>) -> DebeziumSink {
        let mut debezium = Options::default();
        debezium.key = Some(key.into_iter().map(Into::into).collect());
        DebeziumSink { topic: self, debezium, is_avro: false, has_tombstones: true }
    }

    /// Like [`debezium_json`](Self::debezium_json), in Avro. The schemas of the keys and the values are derived
    /// from the row type, and need a [`registry`](Self::registry).
    #[cfg(feature = "avro")]
    pub fn debezium_avro(self, key: impl IntoIterator<Item = impl Into<String>>) -> DebeziumSink {
        DebeziumSink { is_avro: true, ..self.debezium_json(key) }
    }
}

impl DebeziumSink {
    streamdsl_runtime::debezium_options!(envelope, column);

    /// No tombstone follows a delete, as with Debezium's `tombstones.on.delete=false`.
    pub fn without_tombstones(self) -> Self {
        Self { has_tombstones: false, ..self }
    }

    fn check(&self) -> Result<(), String> {
        Err(String::from(match (self.is_avro, self.topic.schemas.has_registry()) {
            (true, _) if self.debezium.has_envelope => "`envelope` is only for JSON",
            (true, false) => "`debezium_avro` needs a `registry(..)` before it",
            (false, true) => {
                "`debezium_json` has no JSON Schema to register; remove the `registry`"
            }
            _ => return Ok(()),
        }))
    }
}

/// What one message says.
enum Content<R> {
    Event(RowChange<R>),
    /// That the key of this row has none.
    Tombstone(R),
}

impl<R> Content<R> {
    fn row(&self) -> &R {
        match self {
            Self::Event(change) => change.row(),
            Self::Tombstone(row) => row,
        }
    }
}

#[diagnostic::do_not_recommend]
impl<R: Data + PartialEq> IntoTableSink<R> for DebeziumSink {
    fn take_table<'a, M: TimeMarker, P: Plan<'a, Change<R>>>(self, table: Table<'a, R, M, P>) {
        let checked = self.check();
        let Self { mut topic, debezium, is_avro, has_tombstones } = self;
        let writer =
            checked.and_then(|()| EventWriter::new::<R>(&debezium, &topic.settings.times, is_avro));
        let writer = topic.settings.accept(writer).unwrap_or_default();
        let messages = table.__debezium_events(&writer).flat_map(move |change| {
            let tombstone = match &change {
                RowChange::Delete(row) if has_tombstones => Some(Content::Tombstone(row.clone())),
                _ => None,
            };
            [Content::Event(change)].into_iter().chain(tombstone)
        });
        messages.sink(match is_avro {
            #[cfg(feature = "avro")]
            true => in_avro(topic, writer),
            _ => in_json(topic, writer),
        });
    }
}

fn in_json<'a, R: Data>(topic: KafkaTopic, writer: EventWriter) -> KafkaSink<'a, Content<R>> {
    let of_keys = writer.clone();
    let sink = topic.with_value(move |content, out| match content {
        Content::Event(change) => Ok(writer.json(change, out).map(|()| true)?),
        Content::Tombstone(_) => Ok(false),
    });
    sink.with_key(move |content: &Content<R>, out| Ok(of_keys.json_key(content.row(), out)?))
}

#[cfg(feature = "avro")]
fn in_avro<'a, R: Data>(mut topic: KafkaTopic, writer: EventWriter) -> KafkaSink<'a, Content<R>> {
    let schemas = topic.settings.accept(writer.avro_schemas()).unwrap_or_default();
    let ([frame_value, frame_key], of_keys) = (topic.avro_framers(schemas), writer.clone());
    let sink = topic.with_value(move |content, out| {
        let Content::Event(change) = content else { return Ok(false) };
        frame_value(out);
        Ok(writer.avro(change, out).map(|()| true)?)
    });
    sink.with_key(move |content: &Content<R>, out| {
        frame_key(out);
        Ok(of_keys.avro_key(content.row(), out)?)
    })
}
