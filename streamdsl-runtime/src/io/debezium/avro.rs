//! An Avro container file of Debezium's events, as users name it and set its options.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{RowEvents, event_source};
use crate::base::{Error, ErrorKind, Result, opaque_debug};
use crate::connector::Encoder;
use crate::formats::EncodedRows;
use crate::formats::avro::container::ContainerAssembler;
use crate::formats::avro::{AvroCodec, Schema};
use crate::formats::debezium::{
    AsEvents, Decoded, Encoded, EventReader, EventWriter, Mode, Options, RowChange, Scratch,
};
use crate::io::Location;
use crate::io::avro::{container_defaults, container_options};
use crate::io::file::{
    ContainerReader, FileOptions, FileWriter, RawDecoder, RawFormat, sink_options, time_options,
};
use crate::time::TimeFormat;

/// An Avro container file of Debezium's events, about rows `R`. See [`debezium_avro`].
#[must_use]
pub struct DebeziumAvro<R> {
    options: FileOptions,
    debezium: Options,
    codec: AvroCodec,
    rows: PhantomData<fn(R) -> R>,
}

opaque_debug!(DebeziumAvro<R>);

/// Like [`debezium_json`](super::debezium_json), for an Avro container file whose records are the events.
pub fn debezium_avro<R>(location: impl Into<Location>) -> DebeziumAvro<R> {
    let (options, (debezium, codec, rows)) =
        (container_defaults(location.into()), Default::default());
    DebeziumAvro { options, debezium, codec, rows }
}

impl<R> DebeziumAvro<R> {
    crate::debezium_options!(key, column, reading);
    container_options!();
    time_options!();
    sink_options!();

    fn parts<M: Mode>(self) -> (ContainerReader, RowEvents<RawDecoder<EventRecords<M>>>) {
        let Self { mut options, debezium, .. } = self;
        options.accept(debezium.check());
        let format =
            EventRecords { options: debezium, times: options.times.clone(), mode: PhantomData };
        (ContainerReader::new(options), RowEvents(RawDecoder(format)))
    }

    pub(crate) fn into_sink(self) -> (EventWriter, (EventEncoder, FileWriter<ContainerAssembler>))
    where
        R: DeserializeOwned,
    {
        let Self { mut options, debezium, codec, .. } = self;
        let writer = EventWriter::new::<R>(&debezium, &options.times, true)
            .and_then(|writer| Ok((writer.avro_schemas()?, writer)));
        let ([schema, _], writer) = options.accept(writer).unwrap_or_default();
        let file = FileWriter::new(options, ContainerAssembler::new(Ok(&schema), codec));
        (writer.clone(), (EventEncoder(writer), file))
    }
}

event_source!(DebeziumAvro, ContainerReader, RawDecoder<EventRecords<AsEvents<R, true>>>);

/// Reads each record of a block in the mode `M`.
pub struct EventRecords<M> {
    options: Options,
    times: TimeFormat,
    mode: PhantomData<fn() -> M>,
}

impl<M: Mode> RawFormat for EventRecords<M> {
    type Item = Decoded<M::Item>;
    type Scratch = Scratch;

    #[inline]
    fn decode(
        &self,
        record: &[u8],
        schema: &Schema,
        scratch: &mut Scratch,
    ) -> Result<Self::Item, String> {
        let reader = EventReader { options: &self.options, times: &self.times };
        reader.read::<M>(Encoded::Avro(record, schema), None, scratch)
    }
}

/// Encodes each event as a record of a block.
pub struct EventEncoder(EventWriter);

impl<R: Serialize> Encoder<RowChange<R>> for EventEncoder {
    type Batch = EncodedRows;

    fn encode(&self, batch: &mut EncodedRows, _row: u32, change: RowChange<R>) -> Result<()> {
        match self.0.avro(&change, &mut batch.bytes) {
            Ok(()) => batch.end_row(),
            Err(why) => return Err(Error::new(ErrorKind::Record, why).during("cannot write a row")),
        }
        Ok(())
    }
}
