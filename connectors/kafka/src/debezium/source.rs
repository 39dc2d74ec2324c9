//! The builder of a source of Debezium's events, and its decoder.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use streamdsl_runtime::Data;
use streamdsl_runtime::builder::{IntoTable, Pipeline, Table};
use streamdsl_runtime::connector::{DecodeLog, Decoder, IntoSource, Result, opaque_debug};
use streamdsl_runtime::formats::debezium::{
    AsEvents, DebeziumEvent, Decoded, EventReader, EventSource, Mode, Options, Scratch, SourceParts,
};

use crate::batch::ValueReaders;
use crate::decoder::decode_each;
use crate::reader::{KafkaChunk, KafkaReader};
use crate::source::Nulls;
use crate::{KafkaTopics, Message};

/// Topics of Debezium's events about rows `R`. See [`KafkaTopics::debezium_json`].
#[must_use]
pub struct DebeziumSource<R> {
    topics: KafkaTopics,
    debezium: Options,
    is_avro: bool,
    rows: PhantomData<fn() -> R>,
}

opaque_debug!(DebeziumSource<R>);

impl KafkaTopics {
    /// Each value is one of Debezium's change events, in JSON. Flink's `debezium-json`. The manual's
    /// `docs/debezium.md` has the details.
    ///
    /// `table_source(..)` makes an updating table of them, and `source(..)` a stream of [`DebeziumEvent`]s.
    pub fn debezium_json<R>(self) -> DebeziumSource<R> {
        DebeziumSource {
            topics: self,
            debezium: Options::default(),
            is_avro: false,
            rows: PhantomData,
        }
    }

    /// Like [`debezium_json`](Self::debezium_json), in Avro. It needs a [`registry`](Self::registry) or an
    /// [`avro_schema`](Self::avro_schema). Flink's `debezium-avro-confluent`.
    #[cfg(feature = "avro")]
    pub fn debezium_avro<R>(self) -> DebeziumSource<R> {
        DebeziumSource { is_avro: true, ..self.expecting_avro().debezium_json() }
    }
}

impl<R> DebeziumSource<R> {
    streamdsl_runtime::debezium_options!(envelope, key, column, reading);

    fn parts<M: Mode>(self) -> (KafkaReader, EventDecoder<M>) {
        let Self { mut topics, debezium: options, is_avro, .. } = self;
        let settings = &mut topics.settings;
        settings.accept(options.check().and(settings.times.check_for_source()));
        if is_avro && options.has_envelope {
            settings.accept::<()>(Err("`envelope` is only for JSON".into()));
        }
        if options.key.is_some() {
            topics.schemas.fetch_schemas_of_keys();
        }
        let heeds_tombstones = std::mem::replace(&mut topics.nulls, Nulls::Decode) != Nulls::Skip;
        let decoder = EventDecoder { options, is_avro, heeds_tombstones, mode: PhantomData };
        (KafkaReader::new(topics), decoder)
    }
}

#[diagnostic::do_not_recommend]
impl<R: DeserializeOwned + 'static> IntoSource for DebeziumSource<R> {
    type Item = DebeziumEvent<R>;
    type Reader = KafkaReader;
    type Decoder = EventDecoder<AsEvents<R, true>>;

    fn into_source_parts(self) -> (KafkaReader, Self::Decoder) {
        self.parts()
    }
}

impl<R> EventSource for DebeziumSource<R> {
    fn reader(&self) -> EventReader<'_> {
        EventReader { options: &self.debezium, times: &self.topics.settings.times }
    }

    fn skips_bad_records(&self) -> bool {
        self.topics.skips_bad_records
    }

    fn read_as<M: Mode>(self) -> impl IntoSource<Item = M::Item> {
        SourceParts(self.parts::<M>())
    }
}

#[diagnostic::do_not_recommend]
impl<R: Data + PartialEq> IntoTable for DebeziumSource<R> {
    type Row = R;

    fn into_table<'a>(self, pipeline: &Pipeline<'a>) -> Table<'a, R> {
        pipeline.__debezium_table(self)
    }
}

/// Reads each message in the mode `M`.
pub struct EventDecoder<M> {
    options: Options,
    is_avro: bool,
    /// Whether a tombstone deletes the row with its key, if that is still there.
    heeds_tombstones: bool,
    mode: PhantomData<fn() -> M>,
}

impl<M: Mode> Decoder<KafkaChunk> for EventDecoder<M> {
    type Item = M::Item;
    type Scratch = (Option<ValueReaders>, Scratch);

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut KafkaChunk,
        (readers, scratch): &mut Self::Scratch,
        log: &mut DecodeLog,
        mut emit: impl FnMut(u32, M::Item) -> Result<()>,
    ) -> Result<()> {
        let mut tombstones = 0;
        let decode = |message: Message<'_>| {
            let reader = EventReader { options: &self.options, times: &message.readers.times };
            let key = self.options.key.as_ref().and_then(|_| message.encoded_key());
            let decoded = match message.value() {
                None | Some([]) => Decoded::Tombstone,
                Some(_) => message
                    .read_encoded(self.is_avro, |value| reader.read::<M>(value, key, scratch))?,
            };
            Ok(match decoded {
                Decoded::Item(item) => Some(item),
                Decoded::Other => None,
                Decoded::Tombstone => {
                    tombstones += 1;
                    let key = key.filter(|_| self.heeds_tombstones);
                    key.and_then(|key| reader.read_tombstone::<M>(key, scratch))
                }
            })
        };
        let emit = |row, item: Option<_>| item.map_or(Ok(()), |item| emit(row, item));
        let decoded = decode_each(chunk, readers, log, decode, emit);
        (0..tombstones).for_each(|_: u32| log.add_null());
        decoded
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        vec![("dialect", format!("{:?}", (&self.options, self.is_avro)))]
    }
}
