//! Messages, copied end to end into one buffer.

use std::cell::RefCell;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use streamdsl_runtime::BoxError;
use streamdsl_runtime::connector::{TimeFormat, opaque_debug};
use streamdsl_runtime::formats::CsvRecordReader;
use streamdsl_runtime::time::Timestamp;

use crate::schemas::{BatchSchemas, Part, SourceSchemas};

/// Where some bytes are in a batch's buffer. `None` is a null.
pub(crate) type BufferRange = Option<Range<usize>>;

/// Some messages, of a source or of a sink. An exactly-once sink's checkpoints store this type, so its
/// fields must not change.
#[derive(Default, Serialize, Deserialize)]
pub struct MessageBatch {
    #[serde(with = "serde_bytes")]
    pub(crate) buffer: Vec<u8>,
    pub(crate) entries: Vec<MessageEntry>,
    /// The name and value of every header, of all messages in turn.
    pub(crate) headers: Vec<(BufferRange, BufferRange)>,
}

/// One message of a batch: its key, its value, its range of the batch's `headers`, and its timestamp.
#[derive(Serialize, Deserialize)]
pub(crate) struct MessageEntry(
    pub(crate) BufferRange,
    pub(crate) BufferRange,
    pub(crate) Range<usize>,
    pub(crate) Option<Timestamp>,
);

impl MessageBatch {
    /// Appends `bytes` to the buffer, and gives their range.
    #[inline]
    pub(crate) fn keep(&mut self, bytes: Option<&[u8]>) -> BufferRange {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(bytes?);
        Some(start..self.buffer.len())
    }

    #[inline]
    pub(crate) fn get(&self, bytes: &BufferRange) -> Option<&[u8]> {
        bytes.clone().map(|range| &self.buffer[range])
    }

    /// A new batch with copies of the messages in this range.
    pub(crate) fn copy(&self, messages: Range<usize>) -> Self {
        let mut copy = Self::default();
        for MessageEntry(key, value, headers, time) in &self.entries[messages] {
            let first_header = copy.headers.len();
            for (name, value) in &self.headers[headers.clone()] {
                let header = (copy.keep(self.get(name)), copy.keep(self.get(value)));
                copy.headers.push(header);
            }
            let (key, value) = (copy.keep(self.get(key)), copy.keep(self.get(value)));
            copy.entries
                .push(MessageEntry(key, value, first_header..copy.headers.len(), *time));
        }
        copy
    }

    pub(crate) fn headers(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.headers[range]
            .iter()
            .map(|(name, value)| (self.get(name).unwrap_or_default(), self.get(value)))
    }
}

impl streamdsl_runtime::connector::Batch for MessageBatch {
    fn clear(&mut self) {
        self.buffer.clear();
        self.entries.clear();
        self.headers.clear();
    }

    fn rows(&self) -> usize {
        self.entries.len()
    }
}

/// One message of a topic, for [`KafkaTopics::decode`](crate::KafkaTopics::decode).
#[derive(Clone, Copy)]
pub struct Message<'m> {
    pub(crate) batch: &'m MessageBatch,
    pub(crate) entry: &'m MessageEntry,
    pub(crate) topic: &'m str,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
    pub(crate) readers: &'m ValueReaders,
    pub(crate) options: &'m SourceSchemas,
    pub(crate) schemas: &'m BatchSchemas,
}

opaque_debug!(Message<'_>);

/// What a worker keeps for the formats of [`Message`].
pub struct ValueReaders {
    #[cfg_attr(not(any(feature = "avro", feature = "json")), expect(dead_code))]
    pub(crate) times: TimeFormat,
    csv: RefCell<CsvRecordReader>,
}

impl ValueReaders {
    pub(crate) fn new(times: &TimeFormat) -> Self {
        Self { times: times.clone(), csv: RefCell::new(CsvRecordReader::new(times.clone())) }
    }
}

impl<'m> Message<'m> {
    /// The topic's name.
    pub fn topic(&self) -> &'m str {
        self.topic
    }

    /// The partition's number.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The offset in the partition.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// The timestamp that the producer or the broker has given the message.
    pub fn timestamp(&self) -> Option<Timestamp> {
        self.entry.3
    }

    /// The key, unless it is null.
    pub fn key(&self) -> Option<&'m [u8]> {
        self.batch.get(&self.entry.0)
    }

    /// The value. It can be null only after [`keep_nulls`](crate::KafkaTopics::keep_nulls).
    pub fn value(&self) -> Option<&'m [u8]> {
        self.batch.get(&self.entry.1)
    }

    /// The headers' names and values, in order.
    pub fn headers(&self) -> impl Iterator<Item = (&'m [u8], Option<&'m [u8]>)> + use<'m> {
        self.batch.headers(self.entry.2.clone())
    }

    /// The value of the last header with this name.
    pub fn header(&self, name: &str) -> Option<&'m [u8]> {
        self.headers().filter(|header| header.0 == name.as_bytes()).last()?.1
    }

    /// The value as text. Fails if the value is null or is not UTF-8.
    pub fn text(&self) -> Result<&'m str, BoxError> {
        Ok(simdutf8::basic::from_utf8(self.required_value()?)
            .map_err(|_| "the value is not UTF-8")?)
    }

    /// The value as one row of CSV, with or without a line end. Fields are filled by position.
    pub fn csv<T: DeserializeOwned>(&self) -> Result<T, BoxError> {
        let row = self.readers.csv.borrow_mut().read(self.required_value()?);
        row.map_err(|why| self.explain(Part::Value, why))
    }

    pub(crate) fn required_value(&self) -> Result<&'m [u8], &'static str> {
        self.value().ok_or("the value is null")
    }
}
