//! The builder of a sink, and the encoder that makes a message of each row.

use std::fmt::Display;
use std::io::Write;

use serde::Serialize;
use streamdsl_runtime::connector::{Encoder, IntoSink, Result, Site, opaque_debug};
use streamdsl_runtime::formats::{CsvFormat, WriteFormat};
use streamdsl_runtime::table::Change;
use streamdsl_runtime::time::Timestamp;
use streamdsl_runtime::{BoxError, Error, ErrorKind};

use crate::batch::{MessageBatch, MessageEntry};
use crate::client::{ClientSettings, settings};
use crate::schemas::SinkSchemas;
use crate::writer::KafkaWriter;

/// A topic to write, which has yet to be given a format. See [`kafka_sink`].
#[must_use = "choose the format of its values, such as `.json()`"]
pub struct KafkaTopic {
    pub(crate) settings: ClientSettings,
    pub(crate) topic: String,
    pub(crate) transactional_id: Option<String>,
    pub(crate) marker_topic: String,
    pub(crate) schemas: SinkSchemas,
    /// Whether its rows are changes whose keys are yet to be given.
    pub(crate) lacks_key: bool,
}

opaque_debug!(KafkaTopic);

/// Writes a message for each row to an existing topic, by default at least once. Flink's `KafkaSink`.
///
/// Set any options, choose a format, and then say what the key, the headers and the timestamp are.
/// Keys go to the partitions that a Java client would choose.
pub fn kafka_sink(brokers: impl Into<String>, topic: impl Into<String>) -> KafkaTopic {
    KafkaTopic {
        settings: ClientSettings::new(brokers.into()),
        topic: topic.into(),
        transactional_id: None,
        marker_topic: "streamdsl-commits".into(),
        schemas: SinkSchemas::default(),
        lacks_key: false,
    }
}

impl KafkaTopic {
    /// A `read_committed` consumer sees each row exactly once, across crashes. The job must have
    /// checkpoints, and rows appear as each is written.
    ///
    /// The id must stay the same from run to run, and no other sink in the cluster may have it.
    pub fn exactly_once(self, transactional_id: impl Into<String>) -> Self {
        Self { transactional_id: Some(transactional_id.into()), ..self }
    }

    /// Names the compacted topic in which exactly-once sinks note their last transactions. It is
    /// created if it is missing. The default is `streamdsl-commits`.
    pub fn marker_topic(self, topic: impl Into<String>) -> Self {
        Self { marker_topic: topic.into(), ..self }
    }

    settings!();

    /// Each value is its row, as `Display` writes it.
    pub fn text<'a, T: Display>(self) -> KafkaSink<'a, T> {
        self.with_value(|row: &T, out| Ok(write!(out, "{row}").map(|()| true)?))
    }

    /// Each value is a row of CSV, with no line end.
    pub fn csv<'a, T: Serialize>(self) -> KafkaSink<'a, T> {
        let format = CsvFormat::<()>::new(self.settings.times.clone());
        self.format(format)
    }

    /// Each value is its row in any of the runtime's formats. Those are not a public API yet.
    #[doc(hidden)]
    pub fn format<'a, T>(self, format: impl WriteFormat<T>) -> KafkaSink<'a, T> {
        self.with_value(move |row, out| Ok(format.encode_record(row, out).map(|()| true)?))
    }

    /// Each value is what `encoder` gives, and `None` is a null. An error stops the job.
    pub fn encode<'a, T, F>(self, encoder: F) -> KafkaSink<'a, T>
    where
        F: Fn(&T) -> Result<Option<Vec<u8>>, BoxError> + Send + Sync + 'a,
    {
        self.with_value(move |row, out| Ok(encoder(row)?.map(|value| out.extend(value)).is_some()))
    }

    /// For the changes of an upsert stream: a row that is added is a value of CSV, and one that is
    /// deleted is a null, which a compacted topic takes as a tombstone.
    pub fn csv_upserts<'a, R: Serialize + 'a, K: Into<Vec<u8>>>(
        self,
        key: impl Fn(&Change<R>) -> K + Send + Sync + 'a,
    ) -> KafkaSink<'a, Change<R>> {
        self.csv().upserts().key(key)
    }

    /// Like [`csv_upserts`](Self::csv_upserts), but the values are JSON.
    #[cfg(feature = "json")]
    pub fn json_upserts<'a, R: Serialize + 'a, K: Into<Vec<u8>>>(
        self,
        key: impl Fn(&Change<R>) -> K + Send + Sync + 'a,
    ) -> KafkaSink<'a, Change<R>> {
        self.json().upserts().key(key)
    }

    pub(crate) fn with_value<'a, T>(
        mut self,
        value: impl Fn(&T, &mut Vec<u8>) -> Result<bool, BoxError> + Send + Sync + 'a,
    ) -> KafkaSink<'a, T> {
        self.settings.accept(self.settings.times.check_for_sink());
        let encoder = MessageEncoder {
            value: Box::new(value),
            key: None,
            headers: Vec::new(),
            timestamp: None,
        };
        KafkaSink { topic: self, encoder }
    }
}

/// A Kafka topic as a sink of rows `T`. See [`kafka_sink`].
#[must_use]
pub struct KafkaSink<'a, T> {
    pub(crate) topic: KafkaTopic,
    encoder: MessageEncoder<'a, T>,
}

opaque_debug!(KafkaSink<'_, T>);

type RowFunction<'a, T, V> = Box<dyn Fn(&T) -> V + Send + Sync + 'a>;

/// Appends a row's value to the buffer. Gives `false` if the value is null.
type ValueFunction<'a, T> =
    Box<dyn Fn(&T, &mut Vec<u8>) -> Result<bool, BoxError> + Send + Sync + 'a>;

/// Appends a row's key to the buffer.
type KeyFunction<'a, T> = Box<dyn Fn(&T, &mut Vec<u8>) -> Result<(), BoxError> + Send + Sync + 'a>;

/// The functions that make a message's value, key, headers and timestamp from a row.
pub struct MessageEncoder<'a, T> {
    value: ValueFunction<'a, T>,
    key: Option<KeyFunction<'a, T>>,
    headers: Vec<(String, RowFunction<'a, T, Vec<u8>>)>,
    timestamp: Option<RowFunction<'a, T, Timestamp>>,
}

impl<'a, T> KafkaSink<'a, T> {
    /// Gives each message a key, such as a `String`, a [`Text`](streamdsl_runtime::Text) or bytes.
    /// Only messages with one key keep their order in a topic of several partitions.
    pub fn key<K: Into<Vec<u8>>>(mut self, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Self {
        self.topic.schemas.forget_key();
        self.with_key(move |row, out| {
            out.extend(key(row).into());
            Ok(())
        })
    }

    pub(crate) fn with_key(
        mut self,
        key: impl Fn(&T, &mut Vec<u8>) -> Result<(), BoxError> + Send + Sync + 'a,
    ) -> Self {
        self.encoder.key = Some(Box::new(key));
        self.topic.lacks_key = false;
        self
    }

    /// Gives each message a header.
    pub fn header<V: Into<Vec<u8>>>(
        mut self,
        name: impl Into<String>,
        value: impl Fn(&T) -> V + Send + Sync + 'a,
    ) -> Self {
        self.encoder
            .headers
            .push((name.into(), Box::new(move |row| value(row).into())));
        self
    }

    /// Gives each message a timestamp, which must be after the epoch. The default is the time at
    /// which it is sent.
    pub fn timestamp(mut self, timestamp: impl Fn(&T) -> Timestamp + Send + Sync + 'a) -> Self {
        self.encoder.timestamp = Some(Box::new(timestamp));
        self
    }

    /// Makes this a sink for the changes of an upsert stream: a row that is added is a value, and one that
    /// is deleted is a null, which a compacted topic takes as a tombstone.
    ///
    /// It comes right after the format, and a key must follow.
    pub fn upserts(mut self) -> KafkaSink<'a, Change<T>>
    where
        T: 'a,
    {
        let MessageEncoder { value, key, headers, timestamp } = self.encoder;
        if key.is_some() || !headers.is_empty() || timestamp.is_some() {
            self.topic
                .settings
                .accept::<()>(Err("`upserts()` must come right after the format".into()));
        }
        self.topic.lacks_key = true;
        self.topic.with_value(move |change: &Change<T>, out| {
            Ok(change.kind.is_add() && value(&change.row, out)?)
        })
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T> IntoSink<T> for KafkaSink<'a, T> {
    type Encoder = MessageEncoder<'a, T>;
    type Writer = KafkaWriter;

    fn into_sink_parts(mut self, _site: Site) -> (MessageEncoder<'a, T>, KafkaWriter) {
        if self.topic.lacks_key {
            self.topic
                .settings
                .accept::<()>(Err("`upserts()` needs a key after it".into()));
        }
        (self.encoder, KafkaWriter::new(self.topic))
    }
}

impl<T> Encoder<T> for MessageEncoder<'_, T> {
    type Batch = MessageBatch;

    fn encode(&self, batch: &mut MessageBatch, _row: u32, row: T) -> Result<()> {
        let refusal =
            |why: &dyn Display| Error::new(ErrorKind::Record, format!("cannot write a row: {why}"));
        let time = self.timestamp.as_ref().map(|timestamp| timestamp(&row));
        // librdkafka would put the present time in place of 0.
        if let Some(time) = time.filter(|time| time.as_millis() <= 0) {
            return Err(refusal(&format_args!(
                "Kafka takes only timestamps after the epoch, and not {time}"
            )));
        }
        let (start, first) = (batch.buffer.len(), batch.headers.len());
        let has_value = (self.value)(&row, &mut batch.buffer).map_err(|why| refusal(&why))?;
        let value = has_value.then_some(start..batch.buffer.len());
        let start = batch.buffer.len();
        let key = self.key.as_ref().map(|key| key(&row, &mut batch.buffer));
        let key = key
            .transpose()
            .map_err(|why| refusal(&why))?
            .map(|()| start..batch.buffer.len());
        for (name, header) in &self.headers {
            let pair = (batch.keep(Some(name.as_bytes())), batch.keep(Some(&header(&row))));
            batch.headers.push(pair);
        }
        batch
            .entries
            .push(MessageEntry(key, value, first..batch.headers.len(), time));
        Ok(())
    }
}
