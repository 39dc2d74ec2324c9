//! An Avro container file, as users name it and set its options. `formats::avro` does the encoding.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Location;
use super::file::{
    ContainerDecoder, ContainerReader, FileOptions, FileWriter, sink_options, time_options,
};
use crate::base::{Error, ErrorKind, Result, Site, opaque_debug};
use crate::connector::{Encoder, IntoSink, IntoSource};
use crate::formats::EncodedRows;
use crate::formats::avro::container::ContainerAssembler;
use crate::formats::avro::{AvroCodec, Schema, avro_schema};
use crate::time::TimeFormat;

/// An Avro container file of rows `T`, as a source or as a sink. See [`avro`].
///
/// `S` is `String` once a sink has been given its [`schema`](Self::schema).
#[must_use]
pub struct Avro<T, S = ()> {
    options: FileOptions,
    codec: AvroCodec,
    schema: S,
    rows: PhantomData<fn(T) -> T>,
}

opaque_debug!(Avro<T, S>);

/// An Avro object container file, or with `"-"` standard input or output.
///
/// As a source, it matches the fields of each file's own schema with those of `T` by name. As a sink,
/// it replaces the file, and [derives](avro_schema) the schema from `T` unless it is given one. The
/// manual's `docs/avro.md` says how the types correspond.
pub fn avro<T>(location: impl Into<Location>) -> Avro<T> {
    let options = container_defaults(location.into());
    Avro { options, codec: AvroCodec::default(), schema: (), rows: PhantomData }
}

pub(super) fn container_defaults(location: Location) -> FileOptions {
    let mut options = FileOptions::new(location);
    options.set_max_record("max_block_size", 64 << 20);
    options
}

/// Defines the methods of a container file, on a type with the fields `options` and `codec`.
macro_rules! container_options {
    () => {
        /// For a source: a record that does not fit the row type is counted in the [`Report`](crate::Report), and the
        /// job goes on. A damaged block still stops it. To keep such records, use
        /// [`with_bad_records`](crate::builder::Stream::with_bad_records).
        pub fn skip_bad_records(mut self) -> Self {
            self.options.for_source = Some("skip_bad_records");
            self.options.skips_bad_records = true;
            self
        }

        /// For a source: a block that is longer, before or after decompression, stops the job. The default
        /// is 64 MiB, and the most is 1 GiB.
        pub fn max_block_size(mut self, bytes: usize) -> Self {
            self.options.for_source = Some("max_block_size");
            self.options.set_max_record("max_block_size", bytes);
            self
        }

        /// For a glob: reads the files in the order in which they were last written, and not in that of their
        /// names.
        pub fn oldest_first(mut self) -> Self {
            self.options.set_oldest_first();
            self
        }

        /// For a sink: how its blocks are compressed. The default is Snappy.
        pub fn codec(mut self, codec: crate::io::AvroCodec) -> Self {
            self.options.for_sink = Some("codec");
            Self { codec, ..self }
        }
    };
}

#[cfg(feature = "json")]
pub(super) use container_options;

impl<T, S> Avro<T, S> {
    container_options!();

    /// For a sink: writes the rows in this schema, which is JSON, and not in a derived one.
    pub fn schema(self, schema: impl Into<String>) -> Avro<T, String> {
        Avro { options: self.options, codec: self.codec, schema: schema.into(), rows: PhantomData }
    }

    time_options!();
    sink_options!();

    fn into_sink(
        self,
        text: Result<String, String>,
    ) -> (AvroEncoder, FileWriter<ContainerAssembler>) {
        let text = text.as_deref().map(|text| text.trim_start_matches('\u{feff}'));
        let parsed = text
            .map_err(String::clone)
            .and_then(|text| Ok((text, Schema::parse(text, &[])?)))
            .map_err(|why| format!("cannot write to {}: {why}", self.options.location()));
        let text = parsed.as_ref().map(|(text, _)| *text).map_err(String::clone);
        let assembler = ContainerAssembler::new(text, self.codec);
        let schema = parsed.ok().map(|(_, schema)| schema);
        let encoder = AvroEncoder { schema, times: self.options.times.clone() };
        (encoder, FileWriter::new(self.options, assembler))
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + 'static> IntoSource for Avro<T> {
    type Item = T;
    type Reader = ContainerReader;
    type Decoder = ContainerDecoder<T>;

    fn into_source_parts(self) -> (Self::Reader, Self::Decoder) {
        let decoder = ContainerDecoder::new(self.options.times.clone());
        (ContainerReader::new(self.options), decoder)
    }
}

impl<T: Serialize + Deserialize<'static>> IntoSink<T> for Avro<T> {
    type Encoder = AvroEncoder;
    type Writer = FileWriter<ContainerAssembler>;

    fn into_sink_parts(self, _site: Site) -> (Self::Encoder, Self::Writer) {
        self.into_sink(avro_schema::<T>().map_err(|why| why.to_string()))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoSink<T> for Avro<T, String> {
    type Encoder = AvroEncoder;
    type Writer = FileWriter<ContainerAssembler>;

    fn into_sink_parts(mut self, _site: Site) -> (Self::Encoder, Self::Writer) {
        let schema = std::mem::take(&mut self.schema);
        self.into_sink(Ok(schema))
    }
}

/// Encodes each row as a record of a block.
pub struct AvroEncoder {
    /// Without one, the sink is refused when it is opened.
    schema: Option<Schema>,
    times: TimeFormat,
}

impl<T: Serialize> Encoder<T> for AvroEncoder {
    type Batch = EncodedRows;

    #[inline]
    fn encode(&self, batch: &mut EncodedRows, _row: u32, value: T) -> Result<()> {
        let schema = self.schema.as_ref().expect("a sink with no schema is not opened");
        schema
            .write(&value, &self.times, &mut batch.bytes)
            .map_err(|why| Error::new(ErrorKind::Record, format!("cannot write a row: {why}")))?;
        batch.end_row();
        Ok(())
    }
}
