//! Takes the bytes of rows apart into columns, and writes those as a row group.

use std::io::Write;
use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Type as Physical;
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedFileWriter;

use super::schema::{Column, FIXED_LEN, Kind};

/// So many entries are given to the `parquet` crate at once, so that its form of them stays in the cache.
const AT_ONCE: usize = 4096;

/// Writes `rows` rows of the schema `row`, in the form that `row_bytes` gives, as the file's next row group.
pub(super) fn write_row_group<W: Write + Send>(
    row: &Column,
    rows: usize,
    bytes: Bytes,
    file: &mut SerializedFileWriter<W>,
) -> Result<()> {
    let mut leaves = Vec::new();
    let root = Part::of(row, 0, 0, rows, &mut leaves);
    let mut shredder = Shredder { bytes: &bytes, at: 0, leaves };
    let is_whole =
        (0..rows).all(|_| shredder.take(&root, 0).is_some()) && shredder.at == bytes.len();
    if !is_whole {
        return Err(ParquetError::General("its rows do not have its columns".into()));
    }
    let mut group = file.next_row_group()?;
    for leaf in shredder.leaves {
        let mut column = group.next_column()?.expect("the file has the same columns");
        leaf.write(&bytes, column.untyped())?;
        column.close()?;
    }
    group.close().map(drop)
}

/// A column, with what is needed to give its entries their levels.
struct Part {
    is_optional: bool,
    /// The definition level at which it has a value.
    defined: i16,
    /// The indexes of the leaves within it.
    leaves: Range<usize>,
    form: Form,
}

enum Form {
    /// A value of so many bytes.
    Fixed(usize),
    Sized,
    Struct(Vec<Part>),
    /// With the repetition level of a further item, and the parts of each.
    Repeated(i16, Vec<Part>),
}

/// The entries of a column that has no others within it.
struct Leaf {
    /// Where each value starts in the rows' bytes.
    starts: Vec<u32>,
    /// The greatest levels. A list of levels is kept only if that is above 0.
    most: (i16, i16),
    defined: Vec<i16>,
    repeated: Vec<i16>,
}

impl Part {
    /// `column` is within one that has these levels. Its leaves are added to `leaves`.
    fn of(
        column: &Column,
        defined: i16,
        repeated: i16,
        rows: usize,
        leaves: &mut Vec<Leaf>,
    ) -> Self {
        let (defined, first) = (defined + i16::from(column.is_optional), leaves.len());
        let mut inner =
            |more: i16| {
                Vec::from_iter(
                    column.kind.inner().iter().map(|inner| {
                        Self::of(inner, defined + more, repeated + more, rows, leaves)
                    }),
                )
            };
        let form = match (&column.kind, column.kind.physical()) {
            (Kind::Struct(_), _) => Form::Struct(inner(0)),
            (_, None) => Form::Repeated(repeated + 1, inner(1)),
            (_, Some(physical)) => {
                leaves.push(Leaf {
                    starts: Vec::with_capacity(rows),
                    most: (defined, repeated),
                    defined: Vec::new(),
                    repeated: Vec::new(),
                });
                match physical {
                    Physical::BYTE_ARRAY => Form::Sized,
                    Physical::BOOLEAN => Form::Fixed(1),
                    Physical::INT32 | Physical::FLOAT => Form::Fixed(4),
                    Physical::INT64 | Physical::DOUBLE => Form::Fixed(8),
                    _ => Form::Fixed(FIXED_LEN),
                }
            }
        };
        Self { is_optional: column.is_optional, defined, leaves: first..leaves.len(), form }
    }
}

struct Shredder<'b> {
    bytes: &'b [u8],
    at: usize,
    leaves: Vec<Leaf>,
}

impl Shredder<'_> {
    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let array = *self.bytes.get(self.at..)?.first_chunk()?;
        self.at += N;
        Some(array)
    }

    /// Gives every leaf within `part` an entry with no value.
    fn add_gap(&mut self, part: &Part, defined: i16, repeated: i16) -> Option<()> {
        self.leaves[part.leaves.clone()]
            .iter_mut()
            .for_each(|leaf| leaf.add_levels(defined, repeated));
        Some(())
    }

    /// Takes a value of `part`, whose first entries have the level `repeated`. Gives `None` if the bytes end first.
    #[inline(always)]
    fn take(&mut self, part: &Part, repeated: i16) -> Option<()> {
        if part.is_optional && self.array()? == [0] {
            return self.add_gap(part, part.defined - 1, repeated);
        }
        let start = self.at;
        self.at += match part.form {
            Form::Fixed(len) => len,
            Form::Sized => {
                u32::from_le_bytes(*self.bytes.get(start..)?.first_chunk()?) as usize + 4
            }
            Form::Struct(_) | Form::Repeated(..) => return self.take_compound(part, repeated),
        };
        let leaf = &mut self.leaves[part.leaves.start];
        leaf.starts.push(start.try_into().ok()?);
        leaf.add_levels(part.defined, repeated);
        Some(())
    }

    fn take_compound(&mut self, part: &Part, repeated: i16) -> Option<()> {
        match &part.form {
            Form::Repeated(further, parts) => match u32::from_le_bytes(self.array()?) {
                0 => self.add_gap(part, part.defined, repeated),
                count => (0..count).try_for_each(|index| {
                    parts.iter().try_for_each(|part| {
                        self.take(part, if index == 0 { repeated } else { *further })
                    })
                }),
            },
            Form::Struct(fields) => fields.iter().try_for_each(|field| self.take(field, repeated)),
            Form::Fixed(_) | Form::Sized => unreachable!("`take` takes these"),
        }
    }
}

impl Leaf {
    #[inline(always)]
    fn add_levels(&mut self, defined: i16, repeated: i16) {
        if self.most.0 > 0 {
            self.defined.push(defined);
            if self.most.1 > 0 {
                self.repeated.push(repeated);
            }
        }
    }

    fn write(&self, bytes: &Bytes, column: &mut ColumnWriter<'_>) -> Result<()> {
        fn at<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
            *bytes[start..].first_chunk().expect("the value is whole")
        }
        let sized = |start: usize| {
            ByteArray::from(
                bytes.slice(start + 4..start + 4 + u32::from_le_bytes(at(bytes, start)) as usize),
            )
        };
        match column {
            ColumnWriter::BoolColumnWriter(column) => {
                self.write_as(column, |start| bytes[start] == 1)
            }
            ColumnWriter::Int32ColumnWriter(column) => {
                self.write_as(column, |start| i32::from_le_bytes(at(bytes, start)))
            }
            ColumnWriter::Int64ColumnWriter(column) => {
                self.write_as(column, |start| i64::from_le_bytes(at(bytes, start)))
            }
            ColumnWriter::FloatColumnWriter(column) => {
                self.write_as(column, |start| f32::from_le_bytes(at(bytes, start)))
            }
            ColumnWriter::DoubleColumnWriter(column) => {
                self.write_as(column, |start| f64::from_le_bytes(at(bytes, start)))
            }
            ColumnWriter::ByteArrayColumnWriter(column) => self.write_as(column, sized),
            ColumnWriter::FixedLenByteArrayColumnWriter(column) => self.write_as(column, |start| {
                ByteArray::from(bytes.slice(start..start + FIXED_LEN)).into()
            }),
            ColumnWriter::Int96ColumnWriter(_) => unreachable!("no column is written so"),
        }
    }

    fn write_as<T: DataType>(
        &self,
        column: &mut ColumnWriterImpl<'_, T>,
        value_at: impl Fn(usize) -> T::T,
    ) -> Result<()> {
        let entries = if self.most.0 > 0 { self.defined.len() } else { self.starts.len() };
        let (mut first, mut starts, mut values) = (0, &self.starts[..], Vec::new());
        while first < entries {
            // A batch must end with a row.
            let least = (first + AT_ONCE).min(entries);
            let end = least
                + self
                    .repeated
                    .iter()
                    .skip(least)
                    .take_while(|&&level| level > 0)
                    .count();
            let (defined, repeated) = (self.defined.get(first..end), self.repeated.get(first..end));
            let count = defined.map_or(end - first, |levels| {
                levels.iter().filter(|&&level| level == self.most.0).count()
            });
            values.clear();
            values.extend(
                starts
                    .split_off(..count)
                    .into_iter()
                    .flatten()
                    .map(|&start| value_at(start as usize)),
            );
            column.write_batch(&values, defined, repeated)?;
            first = end;
        }
        Ok(())
    }
}
