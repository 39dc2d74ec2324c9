//! A Parquet file, as users name it and set its options. `formats::parquet` does the encoding.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Location;
use super::file::{
    FileOptions, FileWriter, ParquetDecoder, ParquetReader, sink_options, time_options,
};
use crate::base::{Error, ErrorKind, Result, Site, opaque_debug};
use crate::connector::{Encoder, IntoSink, IntoSource};
use crate::formats::EncodedRows;
use crate::formats::parquet::{
    Column, ColumnType, DraftAssembler, ParquetCodec, RowType, derive_schema,
};
use crate::time::{Spelling, TimeFormat};

/// Parquet files of rows `T`, as a source or as a sink. See [`parquet()`].
#[must_use]
pub struct Parquet<T> {
    options: FileOptions,
    codec: ParquetCodec,
    types: Vec<(String, ColumnType)>,
    rows: PhantomData<fn(T) -> T>,
}

opaque_debug!(Parquet<T>);

/// A Parquet file, or as a source also a folder or a glob of them.
///
/// As a source, it reads the columns that `T` has fields for, and takes a field from a folder such as `shop=7` too. As a
/// sink, it derives the columns from `T`. The manual's `docs/parquet.md` says how the types correspond.
pub fn parquet<T>(location: impl Into<Location>) -> Parquet<T> {
    Parquet {
        options: FileOptions::new(location.into()),
        codec: ParquetCodec::default(),
        types: Vec::new(),
        rows: PhantomData,
    }
}

impl<T> Parquet<T> {
    /// For a source: never ends, and reads the files that come to the folder or the glob.
    pub fn follow(mut self) -> Self {
        self.options.for_source = Some("follow");
        self.options.reading.follows = true;
        self
    }

    /// For a glob or a folder: reads the files in the order in which they were last written, and not in that of their names.
    pub fn oldest_first(mut self) -> Self {
        self.options.set_oldest_first();
        self
    }

    /// For a source: a row that does not fit the row type is counted in the [`Report`](crate::Report), and the job goes on.
    /// A damaged file still stops it. To keep such rows' places, use
    /// [`with_bad_records`](crate::builder::Stream::with_bad_records).
    pub fn skip_bad_records(mut self) -> Self {
        self.options.for_source = Some("skip_bad_records");
        self.options.skips_bad_records = true;
        self
    }

    /// For a sink: how its pages are compressed. The default is Snappy.
    pub fn codec(mut self, codec: ParquetCodec) -> Self {
        self.options.for_sink = Some("codec");
        Self { codec, ..self }
    }

    /// For a sink: writes this field as a decimal of so many digits, of which `scale` follow the point. A field within
    /// another is named as in `"lines.price"`.
    ///
    /// A float is rounded to the scale. Any other value that has more digits stops the job.
    pub fn decimal(self, field: &str, precision: u8, scale: u8) -> Self {
        self.with_type("decimal", field, ColumnType::Decimal { precision, scale })
    }

    /// For a sink: writes this field as a date. It is ISO text, or a `Timestamp` at the start of a day in the sink's time zone.
    pub fn date(self, field: &str) -> Self {
        self.with_type("date", field, ColumnType::Date)
    }

    fn with_type(mut self, method: &'static str, field: &str, chosen: ColumnType) -> Self {
        self.options.for_sink = Some(method);
        self.types.push((field.into(), chosen));
        self
    }

    time_options!();
    sink_options!();
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + 'static> IntoSource for Parquet<T> {
    type Item = T;
    type Reader = ParquetReader;
    type Decoder = ParquetDecoder<T>;

    fn into_source_parts(self) -> (Self::Reader, Self::Decoder) {
        let decoder = ParquetDecoder::new(self.options.times.clone());
        (ParquetReader::new(self.options, RowType::of::<T>()), decoder)
    }
}

impl<T: Serialize + Deserialize<'static>> IntoSink<T> for Parquet<T> {
    type Encoder = ParquetEncoder;
    type Writer = FileWriter<DraftAssembler>;

    fn into_sink_parts(self, _site: Site) -> (Self::Encoder, Self::Writer) {
        let row = derive_schema::<T>(&self.types).and_then(|row| match self.options.times.spelling {
            Spelling::Iso => Ok(row),
            _ => Err("a `Timestamp` has a type of its own in Parquet; remove `epoch` and `time_format`".into()),
        });
        let row = row.map_err(|why| format!("cannot write to {}: {why}", self.options.location()));
        let encoder = ParquetEncoder { row: row.clone().ok(), times: self.options.times.clone() };
        (encoder, FileWriter::new(self.options, DraftAssembler::new(row, self.codec)))
    }
}

/// Encodes each row as it waits for its row group.
pub struct ParquetEncoder {
    /// Without columns, the sink is refused when it is opened.
    row: Option<Column>,
    times: TimeFormat,
}

impl<T: Serialize> Encoder<T> for ParquetEncoder {
    type Batch = EncodedRows;

    #[inline]
    fn encode(&self, batch: &mut EncodedRows, _row: u32, value: T) -> Result<()> {
        let row = self.row.as_ref().expect("a sink with no columns is not opened");
        row.write(&value, &self.times, &mut batch.bytes)
            .map_err(|why| Error::new(ErrorKind::Record, format!("cannot write a row: {why}")))?;
        batch.end_row();
        Ok(())
    }
}
