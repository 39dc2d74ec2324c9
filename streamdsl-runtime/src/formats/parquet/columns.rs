//! Decodes one leaf of a row group, some rows at a time.

use std::sync::Arc;

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType, Int32Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::arrays::{Buffer, Content, Strings};
use super::chunks::Window;
use super::dictionary::{Found, numbers_in};
use super::leaf::Meaning;
use crate::formats::decimal::small;

/// Some rows of a leaf. It has an entry for each value, null and empty list.
#[derive(Default)]
pub(super) struct LeafRows {
    /// The levels of each entry. Either list is empty if all of its levels are sure to be 0.
    pub(super) defined: Vec<i16>,
    pub(super) repeated: Vec<i16>,
    pub(super) entries: usize,
    /// The values, until an array takes them, and their number.
    pub(super) content: Option<Content>,
    pub(super) values: usize,
}

pub(super) struct LeafReader {
    chunk: ColumnChunkMetaData,
    window: Window,
    meaning: Meaning,
    /// The rows of the group, and how many of them have been passed.
    rows: usize,
    passed: usize,
    decoder: Decoder,
}

enum Decoder {
    Values(ColumnReader),
    Numbers(ColumnReaderImpl<Int32Type>, Arc<Found>),
}

impl LeafReader {
    /// Starts after the first `passed` of the group's `rows`.
    pub(super) fn new(
        chunk: &ColumnChunkMetaData,
        window: Window,
        meaning: Meaning,
        rows: usize,
        passed: usize,
    ) -> Result<Self> {
        let has_dictionary = chunk
            .encodings()
            .any(|it| matches!(it, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY));
        let pages = pages(chunk, &window, rows)?;
        let decoder = if has_dictionary && chunk.column_type() == Physical::BYTE_ARRAY {
            let (numbers, found) =
                numbers_in(pages, chunk.column_descr(), matches!(meaning, Meaning::Text))?;
            Decoder::Numbers(numbers, found)
        } else {
            Decoder::Values(get_column_reader(chunk.column_descr_ptr(), pages))
        };
        let mut reader = Self { chunk: chunk.clone(), window, meaning, rows, passed, decoder };
        if reader.skip_passed().is_err() {
            reader.start_over()?;
        }
        Ok(reader)
    }

    fn skip_passed(&mut self) -> Result<()> {
        let rows = self.passed;
        let skipped = match &mut self.decoder {
            _ if rows == 0 => 0,
            Decoder::Numbers(reader, _)
            | Decoder::Values(ColumnReader::Int32ColumnReader(reader)) => {
                reader.skip_records(rows)?
            }
            Decoder::Values(ColumnReader::BoolColumnReader(reader)) => reader.skip_records(rows)?,
            Decoder::Values(ColumnReader::Int64ColumnReader(reader)) => {
                reader.skip_records(rows)?
            }
            Decoder::Values(ColumnReader::Int96ColumnReader(reader)) => {
                reader.skip_records(rows)?
            }
            Decoder::Values(ColumnReader::FloatColumnReader(reader)) => {
                reader.skip_records(rows)?
            }
            Decoder::Values(ColumnReader::DoubleColumnReader(reader)) => {
                reader.skip_records(rows)?
            }
            Decoder::Values(ColumnReader::ByteArrayColumnReader(reader)) => {
                reader.skip_records(rows)?
            }
            Decoder::Values(ColumnReader::FixedLenByteArrayColumnReader(reader)) => {
                reader.skip_records(rows)?
            }
        };
        check_count(skipped, rows)
    }

    /// Goes on without the shortcut for a dictionary.
    fn start_over(&mut self) -> Result<()> {
        let pages = pages(&self.chunk, &self.window, self.rows)?;
        self.decoder = Decoder::Values(get_column_reader(self.chunk.column_descr_ptr(), pages));
        self.skip_passed()
    }

    pub(super) fn read(&mut self, rows: usize) -> Result<LeafRows> {
        let mut out = LeafRows::default();
        let content = match self.decode(rows, &mut out) {
            Err(_) if matches!(&self.decoder, Decoder::Numbers(_, found) if found.has_plain_page.get().is_some()) =>
            {
                return self.start_over().and_then(|()| self.read(rows));
            }
            decoded => decoded?,
        };
        self.passed += rows;
        Ok(LeafRows { content: Some(content), ..out })
    }

    fn decode(&mut self, rows: usize, out: &mut LeafRows) -> Result<Content> {
        let meaning = self.meaning;
        let reader = match &mut self.decoder {
            Decoder::Values(reader) => reader,
            Decoder::Numbers(reader, found) => {
                let numbers = out.fill(reader, rows)?;
                let none = Strings { buffer: Buffer::new(Vec::new(), true), spans: Vec::new() };
                let Strings { buffer, spans } = found.dictionary.get().unwrap_or(&none);
                let spans = numbers.iter().map(|&number| spans[number as usize]).collect();
                return Ok(of_strings(Strings { buffer: buffer.clone(), spans }, meaning));
            }
        };
        Ok(match reader {
            ColumnReader::BoolColumnReader(reader) => Content::Bool(out.fill(reader, rows)?),
            ColumnReader::FloatColumnReader(reader) => Content::Float(out.fill(reader, rows)?),
            ColumnReader::DoubleColumnReader(reader) => Content::Double(out.fill(reader, rows)?),
            ColumnReader::Int96ColumnReader(reader) => Content::Int96(out.fill(reader, rows)?),
            ColumnReader::Int32ColumnReader(reader) => match (out.fill(reader, rows)?, meaning) {
                (all, Meaning::Unsigned) => {
                    Content::Int(all.iter().map(|value| value.cast_unsigned().into()).collect())
                }
                (all, _) => of_integers(all.iter().map(|&value| value.into()).collect(), meaning),
            },
            ColumnReader::Int64ColumnReader(reader) => {
                of_integers(out.fill(reader, rows)?, meaning)
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                of_byte_arrays(&out.fill(reader, rows)?, meaning)?
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                of_byte_arrays(&out.fill(reader, rows)?, meaning)?
            }
        })
    }
}

impl LeafRows {
    /// Reads the levels of so many rows, and gives their values.
    fn fill<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
    ) -> Result<Vec<T::T>> {
        let mut values = Vec::with_capacity(rows);
        let read;
        (read, self.values, self.entries) = reader.read_records(
            rows,
            Some(&mut self.defined),
            Some(&mut self.repeated),
            &mut values,
        )?;
        check_count(read, rows).map(|()| values)
    }
}

fn pages(chunk: &ColumnChunkMetaData, window: &Window, rows: usize) -> Result<Box<dyn PageReader>> {
    Ok(Box::new(SerializedPageReader::new(window.clone().into(), chunk, rows, None)?))
}

fn check_count(found: usize, wanted: usize) -> Result<()> {
    (found == wanted)
        .then_some(())
        .ok_or_else(|| ParquetError::General("a column has fewer rows than its group".into()))
}

fn of_integers(all: Vec<i64>, meaning: Meaning) -> Content {
    match meaning {
        Meaning::Unsigned => Content::Unsigned(all),
        Meaning::Time(time) => Content::Time(time, all),
        Meaning::Decimal(decimal) => {
            Content::Decimal(decimal, all.into_iter().map(i128::from).collect())
        }
        _ => Content::Int(all),
    }
}

fn of_byte_arrays(all: &[impl AsBytes], meaning: Meaning) -> Result<Content> {
    let len = all.iter().map(|value| value.as_bytes().len()).sum::<usize>();
    u32::try_from(len).map_err(|_| ParquetError::NYI("over 4 GiB of text in a few rows".into()))?;
    let mut bytes = Vec::with_capacity(len);
    let append = |value: &_| {
        let start = bytes.len() as u32;
        bytes.extend_from_slice(AsBytes::as_bytes(value));
        [start, bytes.len() as u32]
    };
    let spans = all.iter().map(append).collect();
    Ok(of_strings(
        Strings { buffer: Buffer::new(bytes, matches!(meaning, Meaning::Text)), spans },
        meaning,
    ))
}

fn of_strings(strings: Strings, meaning: Meaning) -> Content {
    let values = || (0..strings.spans.len()).map(|at| strings.bytes(at));
    match (meaning, &strings.buffer) {
        (Meaning::Text, Buffer::Text(text)) => Content::Text(text.clone(), strings.spans),
        (Meaning::Decimal(decimal), _) if let Some(all) = values().map(small).collect() => {
            Content::Decimal(decimal, all)
        }
        (Meaning::HalfFloat, _) => Content::Float(values().map(half_float).collect()),
        _ => Content::Bytes(meaning, strings),
    }
}

/// A sign, five bits of exponent and ten of fraction, little-endian.
fn half_float(bytes: &[u8]) -> f32 {
    let bits = bytes.first_chunk().copied().map_or(0, u16::from_le_bytes);
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f32::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction * 2f32.powi(-24),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        _ => (1024.0 + fraction) * 2f32.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}
