//! An open file, and the decoding of its row groups.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

use super::arrays::Array;
use super::chunks::{RangeSource, Window};
use super::columns::LeafReader;
use super::leaf::Meaning;
use super::plan::{Plan, RowType};
use super::{damaged, io_error};
use crate::base::{Error, ErrorKind, Result};

/// What a file starts and ends with.
pub(crate) const MAGIC: &[u8; 4] = b"PAR1";
/// About how many bytes of rows are decoded at once.
const BATCH_BYTES: u64 = 512 << 10;
const LONGEST_FOOTER: u64 = 256 << 20;

/// A file whose footer has been read, and whose columns fit the row type's fields.
pub(crate) struct ParquetFile {
    source: Arc<dyn RangeSource>,
    footer: ParquetMetaData,
    plan: Plan,
}

impl ParquetFile {
    /// `partitions` are the names and values in the file's path.
    pub(crate) fn open(
        source: Box<dyn RangeSource>,
        partitions: &[(String, Option<String>)],
        row_type: RowType,
    ) -> Result<Self> {
        let read = || {
            let source = WithTail::new(source)?;
            let footer =
                ParquetMetaDataReader::decode_metadata(&source.footer()?).map_err(io_error)?;
            Ok((source, footer))
        };
        let (source, footer) = read().map_err(|cause| Error::io("cannot read", cause))?;
        let plan = Plan::new(footer.file_metadata().schema(), partitions, row_type);
        let plan = plan.map_err(|why| Error::new(ErrorKind::Record, why))?;
        Ok(Self { source: Arc::new(source), footer, plan })
    }

    /// The number of rows in each row group.
    pub(crate) fn group_sizes(&self) -> impl Iterator<Item = u64> {
        self.footer
            .row_groups()
            .iter()
            .map(|group| group.num_rows().max(0).cast_unsigned())
    }

    /// Whether rows can be read without the care that a type needs whose values serde may buffer.
    pub(crate) fn is_quick(&self) -> bool {
        self.plan.is_known
    }

    /// Starts to read a row group after its first `passed` rows, in batches of at `most` so many.
    pub(crate) fn group(
        self: Arc<Self>,
        index: usize,
        passed: usize,
        most: usize,
    ) -> io::Result<RowGroup> {
        let group = self.footer.row_group(index);
        let rows = group.num_rows() as usize;
        let chunks = Vec::from_iter(self.plan.leaves.iter().map(|&leaf| group.column(leaf)));
        let range = |chunk: &&ColumnChunkMetaData| {
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            let [start, len] =
                [start, chunk.compressed_size()].map(|number| u64::try_from(number).ok());
            let range = start.zip(len).map(|(start, len)| start..start + len);
            range
                .filter(|range| range.end <= self.source.size())
                .ok_or_else(|| damaged("a column lies outside it"))
        };
        let ranges = chunks.iter().map(range).collect::<io::Result<Vec<_>>>()?;
        let reader = |(chunk, window): (&&ColumnChunkMetaData, Window)| {
            LeafReader::new(
                chunk,
                window,
                Meaning::of(chunk.column_descr().self_type()),
                rows,
                passed,
            )
            .map_err(io_error)
        };
        let leaves = chunks
            .iter()
            .zip(Window::for_columns(&self.source, &ranges))
            .map(reader)
            .collect::<io::Result<_>>()?;
        let decoded = chunks.iter().map(|chunk| {
            chunk
                .num_values()
                .saturating_mul(8)
                .saturating_add(chunk.uncompressed_size())
        });
        let row_bytes =
            (decoded.fold(0, i64::saturating_add).max(0).cast_unsigned() / rows as u64).max(1);
        let batch = ((BATCH_BYTES / row_bytes) as usize).clamp(1, most);
        Ok(RowGroup {
            file: self,
            leaves,
            left: rows - passed,
            batch,
            row_bytes: row_bytes as usize,
        })
    }
}

/// The rows of a group that have yet to be decoded.
pub(crate) struct RowGroup {
    file: Arc<ParquetFile>,
    leaves: Vec<LeafReader>,
    left: usize,
    batch: usize,
    /// About the bytes of a decoded row.
    pub(crate) row_bytes: usize,
}

impl RowGroup {
    /// The next rows, and their number.
    pub(crate) fn next_batch(&mut self) -> io::Result<Option<(Array, usize)>> {
        // Batches of one size leave no short one at the end.
        let Some(rows) =
            (self.left > 0).then(|| self.left.div_ceil(self.left.div_ceil(self.batch)))
        else {
            return Ok(None);
        };
        let leaves = self.leaves.iter_mut().map(|leaf| leaf.read(rows).map_err(io_error));
        let mut leaves = leaves.collect::<io::Result<Vec<_>>>()?;
        self.left -= rows;
        Ok(Some((Array::new(&self.file.plan.root, rows, &mut leaves)?, rows)))
    }
}

/// A file whose last bytes have been read. They mostly have the footer, and all of a small file.
struct WithTail {
    file: Box<dyn RangeSource>,
    tail: Bytes,
}

impl WithTail {
    fn new(file: Box<dyn RangeSource>) -> io::Result<Self> {
        const TAIL: u64 = 128 << 10;
        let size = file.size();
        let tail =
            if size == 0 { Bytes::new() } else { file.read(size.saturating_sub(TAIL)..size)? };
        Ok(Self { file, tail })
    }

    /// A file ends with its footer, the length of that, and the magic word.
    fn footer(&self) -> io::Result<Bytes> {
        let len = match self.tail.last_chunk::<8>().map(|end| end.split_at(4)) {
            Some((len, word)) if word == MAGIC => {
                u64::from(u32::from_le_bytes(len.try_into().expect("it has four bytes")))
            }
            Some((_, b"PARE")) => return Err(io::Error::other("it is encrypted")),
            _ if self.size() == 0 => {
                return Err(io::Error::other("it is empty, so it is no Parquet file"));
            }
            _ if self.read(0..self.size().min(4))? == MAGIC[..] => {
                return Err(io::Error::other(
                    "it has no footer, so it is cut off or still being written",
                ));
            }
            _ => {
                return Err(io::Error::other(
                    "it does not start with `PAR1`, so it is no Parquet file",
                ));
            }
        };
        let end = self.size() - 8;
        let start = end.checked_sub(len).filter(|_| len <= LONGEST_FOOTER);
        self.read(
            start.ok_or_else(|| damaged(format_args!("it claims a footer of {len} bytes")))?..end,
        )
    }
}

impl RangeSource for WithTail {
    fn size(&self) -> u64 {
        self.file.size()
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let tail_start = self.size() - self.tail.len() as u64;
        match range.start.checked_sub(tail_start) {
            Some(start) => Ok(self.tail.slice(start as usize..(range.end - tail_start) as usize)),
            None => self.file.read(range),
        }
    }

    fn best_read(&self) -> u64 {
        self.file.best_read()
    }
}
