//! Blocks: runs of rows that are compressed on their own, so that a file can end after any of them.

use std::io::{self, Read, Write};
use std::sync::Arc;

use super::RowRun;
use crate::base::{Error, Result};

/// Encoded rows that are to be written together.
#[derive(Default)]
pub(crate) struct RowBlock {
    pub(crate) rows: usize,
    pub(crate) bytes: Vec<u8>,
}

impl RowBlock {
    pub(crate) fn is_empty(&self) -> bool {
        self.rows == 0
    }

    #[inline]
    pub(crate) fn add(&mut self, run: RowRun<'_>) {
        self.rows += run.rows();
        self.bytes.extend_from_slice(run.bytes());
    }
}

type Pack = dyn Fn(usize, &[u8]) -> io::Result<Vec<u8>> + Send + Sync;

/// How a block becomes the bytes of a file: a gzip member, a zstd frame or an Avro block.
#[derive(Clone)]
pub struct Packing {
    /// A block takes no row that would bring it over so many bytes, unless that is its first.
    pub(crate) block_size: usize,
    pub(crate) scope: PackingScope,
    /// Takes the number of a block's rows, and their bytes.
    pub(crate) pack: Arc<Pack>,
    /// Present if the header and the blocks are not yet a file that others can read.
    pub(crate) sealing: Option<Sealing>,
}

/// How a format whose files end in an index, as Parquet's do, makes a file of a finished draft.
#[derive(Clone, Copy)]
pub(crate) struct Sealing {
    /// Reads a header and its blocks, and writes the file. It needs to know nothing else, since the draft may be that of a
    /// run with other columns.
    pub(crate) seal: fn(&mut dyn Read, &mut (dyn Write + Send)) -> io::Result<()>,
    /// What such a file starts with, and no draft.
    pub(crate) mark: &'static [u8],
}

/// What of a file is packed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PackingScope {
    /// All of it, whatever the format. The header is a block of its own.
    File,
    /// Only the rows, in blocks that belong to the format. It adds at most `overhead` bytes to each.
    #[cfg_attr(not(any(feature = "avro", feature = "parquet")), expect(dead_code))]
    Rows { overhead: usize },
}

impl Packing {
    pub(crate) fn pack(&self, rows: usize, bytes: &[u8]) -> Result<Vec<u8>> {
        (self.pack)(rows, bytes).map_err(|cause| Error::io("cannot compress a block", cause))
    }

    /// A whole file that has `header` and no row.
    pub(crate) fn blank_file(packing: Option<&Self>, header: &[u8]) -> Result<Vec<u8>> {
        match packing {
            Some(packing) if packing.scope == PackingScope::File => packing.pack(0, header),
            _ => Ok(header.into()),
        }
    }

    /// What stands before the first block of rows.
    pub(crate) fn file_start(packing: Option<&Self>, header: &[u8]) -> Result<Vec<u8>> {
        Self::blank_file(packing.filter(|_| !header.is_empty()), header)
    }
}
