//! The form that a Parquet file has until it is finished.
//!
//! A file ends in an index of its row groups, so it can be neither cut back nor added to. And a checkpoint or a crowd of
//! partitions would leave it with many tiny groups. So a sink writes a draft, of blocks that each stand alone:
//!
//! ```text
//! draft = MARK, block with the columns and the codec, block*
//! block = tag, u64 rows, u64 length, u32 CRC-32, bytes
//! ```
//!
//! A long block is encoded at once, as a Parquet file of one row group. A short one keeps the rows' bytes. Sealing the draft
//! copies the first kind, and gathers the second into groups.

use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use serde::{Deserialize, Serialize};

use super::schema::Column;
use super::shred::write_row_group;
use super::{MAGIC, damaged, io_error};
use crate::base::{Error, Result};
use crate::checkpoint::Section;
use crate::formats::{Assembler, EncodedRows, Packing, PackingScope, Sealing};

const MARK: &[u8] = b"streamdsl parquet draft 1\n";
/// The bytes of a row group's rows, and the fewest that are encoded as a group of their own at once.
const GROUP_SIZE: usize = 8 << 20;
const LEAST_GROUP: usize = GROUP_SIZE / 4;

/// The tags of blocks.
const LAYOUT: u8 = b'L';
const ROWS: u8 = b'R';
const GROUP: u8 = b'G';

/// How a Parquet sink compresses its pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ParquetCodec {
    /// No compression.
    Uncompressed,
    /// Quick, and known to every reader.
    #[default]
    Snappy,
    /// At level 1. It gives smaller files than Snappy, and is a little slower.
    Zstd,
    /// At level 6.
    Gzip,
    /// `LZ4_RAW`.
    Lz4,
    /// At level 1.
    Brotli,
}

/// All that is needed to seal a draft.
#[derive(Serialize, Deserialize)]
struct Layout {
    row: Column,
    codec: ParquetCodec,
}

impl Layout {
    fn writer<W: Write + Send>(&self, out: W) -> io::Result<SerializedFileWriter<W>> {
        let compression = match self.codec {
            ParquetCodec::Uncompressed => Compression::UNCOMPRESSED,
            ParquetCodec::Snappy => Compression::SNAPPY,
            ParquetCodec::Zstd => Compression::ZSTD(ZstdLevel::default()),
            ParquetCodec::Gzip => Compression::GZIP(GzipLevel::default()),
            ParquetCodec::Lz4 => Compression::LZ4_RAW,
            ParquetCodec::Brotli => Compression::BROTLI(BrotliLevel::default()),
        };
        // Indexes of pages would have to be kept in memory until the file ends.
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        SerializedFileWriter::new(
            out,
            self.row.file_schema().map_err(io_error)?,
            properties.build().into(),
        )
        .map_err(io_error)
    }

    fn pack(&self, rows: usize, bytes: &[u8]) -> io::Result<Vec<u8>> {
        if bytes.len() < LEAST_GROUP {
            return Ok(block(ROWS, rows, bytes));
        }
        let mut file = self.writer(Vec::new())?;
        write_row_group(&self.row, rows, Bytes::copy_from_slice(bytes), &mut file)
            .map_err(io_error)?;
        Ok(block(GROUP, rows, &file.into_inner().map_err(io_error)?))
    }
}

fn block(tag: u8, rows: usize, bytes: &[u8]) -> Vec<u8> {
    let [rows, len] = [rows, bytes.len()].map(|number| (number as u64).to_le_bytes());
    [&[tag][..], &rows, &len, &crc32fast::hash(bytes).to_le_bytes(), bytes].concat()
}

/// The tag, the number of rows and the bytes of the next block, unless the draft has ended.
fn read_block(draft: &mut dyn Read) -> io::Result<Option<(u8, usize, Vec<u8>)>> {
    let (mut tag, mut rows, mut len, mut checksum) = ([0], [0; 8], [0; 8], [0; 4]);
    if draft.read(&mut tag)? == 0 {
        return Ok(None);
    }
    [&mut rows[..], &mut len, &mut checksum]
        .into_iter()
        .try_for_each(|field| draft.read_exact(field))?;
    let len = u64::from_le_bytes(len);
    let mut bytes = Vec::with_capacity((len as usize).min(GROUP_SIZE));
    draft.take(len).read_to_end(&mut bytes)?;
    if crc32fast::hash(&bytes).to_le_bytes() != checksum {
        return Err(damaged("a block does not match its checksum"));
    }
    Ok(Some((tag[0], u64::from_le_bytes(rows) as usize, bytes)))
}

fn seal(draft: &mut dyn Read, out: &mut (dyn Write + Send)) -> io::Result<()> {
    let mut mark = [0; MARK.len()];
    draft.read_exact(&mut mark)?;
    let first = if mark == MARK { read_block(draft)? } else { None };
    let layout = first.and_then(|(_, _, bytes)| Section::read(bytes)?.only::<Layout>().ok());
    let layout = layout.ok_or_else(|| damaged("it is not a draft of a Parquet file"))?;
    let mut file = layout.writer(out)?;
    let (mut gathered, mut gathered_rows) = (Vec::new(), 0);
    loop {
        let next = read_block(draft)?;
        let joins =
            matches!(&next, Some((ROWS, _, bytes)) if gathered.len() + bytes.len() <= GROUP_SIZE);
        if gathered_rows > 0 && !joins {
            let (rows, bytes) = (std::mem::take(&mut gathered_rows), std::mem::take(&mut gathered));
            write_row_group(&layout.row, rows, bytes.into(), &mut file).map_err(io_error)?;
        }
        match next {
            None => return file.close().map(drop).map_err(io_error),
            Some((GROUP, _, bytes)) => copy_group(&bytes.into(), &mut file).map_err(io_error)?,
            Some((_, rows, bytes)) => {
                gathered.extend_from_slice(&bytes);
                gathered_rows += rows;
            }
        }
    }
}

/// Copies the row group of a file that has one, without decoding it.
fn copy_group<W: Write + Send>(
    from: &Bytes,
    to: &mut SerializedFileWriter<W>,
) -> parquet::errors::Result<()> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(from)?;
    let (group, mut copy) = (footer.row_group(0), to.next_row_group()?);
    for column in group.columns() {
        let written = ColumnCloseResult {
            bytes_written: column.compressed_size().cast_unsigned(),
            rows_written: group.num_rows().cast_unsigned(),
            metadata: column.clone(),
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        copy.append_column(from, written)?;
    }
    copy.close().map(drop)
}

/// Gives a sink its drafts' header, and the way to put its encoded rows into blocks.
pub struct DraftAssembler(Result<Arc<Layout>, String>);

impl DraftAssembler {
    /// With an error in place of the `row`'s columns, the sink is refused when it is opened.
    pub(crate) fn new(row: Result<Column, String>, codec: ParquetCodec) -> Self {
        Self(row.map(|row| Layout { row, codec }.into()))
    }
}

impl Assembler<EncodedRows> for DraftAssembler {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn header(&self) -> Result<Option<Vec<u8>>> {
        let mut layout = Vec::new();
        Section::write_message(&**self.0.as_ref().map_err(Error::invalid)?, &mut layout);
        Ok(Some([MARK, &block(LAYOUT, 0, &layout)].concat()))
    }

    fn packing(&self) -> Option<Packing> {
        let layout = self.0.clone().ok()?;
        Some(Packing {
            block_size: GROUP_SIZE,
            scope: PackingScope::Rows { overhead: 0 },
            pack: Arc::new(move |rows, bytes| layout.pack(rows, bytes)),
            sealing: Some(Sealing { seal, mark: MAGIC }),
        })
    }

    fn assemble(
        &mut self,
        batch: &EncodedRows,
        write: impl FnOnce(Option<&[u8]>, &EncodedRows) -> Result<()>,
    ) -> Result<()> {
        write(None, batch)
    }
}
