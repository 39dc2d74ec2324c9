//! A file of Debezium's events in JSON, as users name it and set its options.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::{RowEvents, event_source};
use crate::base::opaque_debug;
use crate::connector::IntoSource;
use crate::formats::debezium::{AsEvents, EventLines, EventWriter, Mode, Options};
use crate::formats::json::Layout;
use crate::formats::{Framing, LineAssembler, LineEncoder};
use crate::io::Location;
use crate::io::file::{
    FileDecoder, FileOptions, FileSplitReader, FileWriter, FormattedFile, sink_options,
    source_options, time_options,
};

/// A file of Debezium's events in JSON, about rows `R`. See [`debezium_json`].
#[must_use]
pub struct DebeziumJson<R> {
    options: FileOptions,
    debezium: Options,
    is_indented: bool,
    rows: PhantomData<fn(R) -> R>,
}

opaque_debug!(DebeziumJson<R>);

/// A file with one of Debezium's change events on each line, or with `"-"` standard input or output. Flink's
/// `debezium-json`. The manual's `docs/debezium.md` has the details.
///
/// `table_source(..)` makes an updating table of it, and `source(..)` a stream of
/// [`DebeziumEvent`](crate::io::DebeziumEvent)s. As a table's sink, it replaces the file.
pub fn debezium_json<R>(location: impl Into<Location>) -> DebeziumJson<R> {
    let options = FileOptions::new(location.into());
    DebeziumJson { options, debezium: Options::default(), is_indented: false, rows: PhantomData }
}

impl<R> DebeziumJson<R> {
    crate::debezium_options!(envelope, key, column, reading);

    /// For a source: the events follow each other in any layout, as for [`json`](crate::io::json()), and not
    /// one to a line.
    pub fn indented(mut self) -> Self {
        self.options.for_source = Some("indented");
        Self { is_indented: true, ..self }
    }

    source_options!();
    time_options!();
    sink_options!();

    fn parts<M: Mode>(self) -> (FileSplitReader, RowEvents<FileDecoder<EventLines<M>>>) {
        let Self { mut options, debezium, is_indented, .. } = self;
        options.accept(debezium.check());
        let framing = match is_indented {
            true => Layout::Values.framing(options.take_title_lines()),
            false => Framing::LINES,
        };
        let format = EventLines::new(debezium, options.times.clone(), framing);
        let (reader, decoder) = FormattedFile { options, format }.into_source_parts();
        (reader, RowEvents(decoder))
    }

    pub(crate) fn into_sink(
        self,
    ) -> (EventWriter, (LineEncoder<EventWriter>, FileWriter<LineAssembler>))
    where
        R: DeserializeOwned,
    {
        let Self { mut options, debezium, .. } = self;
        let format = EventWriter::new::<R>(&debezium, &options.times, false);
        let format = options.accept(format).unwrap_or_default();
        (format.clone(), FormattedFile { options, format }.into_line_sink())
    }
}

event_source!(DebeziumJson, FileSplitReader, FileDecoder<EventLines<AsEvents<R, true>>>);
