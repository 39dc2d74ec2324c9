//! Takes a source's container files in turn, and reads their blocks.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use crate::base::{Error, Position, Result, Unit};
use crate::formats::avro::container::{Block, Header};
use crate::io::file::block_cutter::SplitPosition;
use crate::io::file::bytes::{ByteStream, InputFile, ReadProgress};

/// Blocks are handed over once they have so many bytes together, so that small ones cost few wake-ups.
const GROUP_BYTES: usize = 256 << 10;

/// A block, and where it is from.
pub(super) struct FileBlock {
    pub(super) block: Block,
    pub(super) header: Arc<Header>,
    /// The position of the block's start. Its `lines` are the records before the block.
    pub(super) start: SplitPosition,
    /// The offset of the next block.
    pub(super) end: u64,
}

pub(super) struct ContainerCutter {
    pub(super) inputs: Arc<[InputFile]>,
    pub(super) progress: Arc<ReadProgress>,
    pub(super) max_block: usize,
    /// The position after the last block that was read.
    pub(super) at: SplitPosition,
    /// The present file, once that is open.
    pub(super) file: Option<OpenContainer>,
    /// An error that waits until the blocks before it have been handed over.
    pub(super) failure: Option<Error>,
}

pub(super) struct OpenContainer {
    header: Arc<Header>,
    /// Its limit, which is never reached, counts the bytes that have been taken.
    bytes: io::Take<BufReader<ByteStream>>,
}

impl OpenContainer {
    fn offset(&self) -> u64 {
        u64::MAX - self.bytes.limit()
    }
}

impl ContainerCutter {
    /// The next few blocks, or `None` at the end of the input.
    pub(super) fn next_group(&mut self) -> Result<Option<Vec<FileBlock>>> {
        let (mut group, mut len) = (Vec::new(), 0);
        while len < GROUP_BYTES
            && self.failure.is_none()
            && let Some(input) = self.inputs.get(self.at.file)
            // A read from a pipe can wait for ever, and must not keep back what has come.
            && (group.is_empty() || input.size.is_some())
        {
            let position = Position::new(&input.name, Unit::Record, self.at.lines + 1);
            match self.next_block() {
                Ok(Some(block)) => {
                    len += size_of::<FileBlock>() + block.block.bytes.len();
                    group.push(block);
                }
                Ok(None) => {}
                Err(cause) => self.failure = Some(unreadable(cause).at(Some(position))),
            }
        }
        if group.is_empty() {
            return self.failure.take().map_or(Ok(None), Err);
        }
        Ok(Some(group))
    }

    /// Reads a block of the present file. At the file's end, it moves on to the next and gives `None`.
    fn next_block(&mut self) -> io::Result<Option<FileBlock>> {
        let input = &self.inputs[self.at.file];
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(open(input, &mut self.at, self.max_block, &self.progress)?),
        };
        let Some(block) = file.header.read_block(&mut file.bytes)? else {
            input.note_finished(self.at.open.as_deref())?;
            self.at = SplitPosition { file: self.at.file + 1, ..SplitPosition::default() };
            self.file = None;
            return Ok(None);
        };
        let start = self.at.clone();
        (self.at.offset, self.at.lines) = (file.offset(), start.lines + block.count as u64);
        Ok(Some(FileBlock { block, header: file.header.clone(), start, end: self.at.offset }))
    }
}

/// Reads the file's header, and goes on to `at` if that is further on.
fn open(
    input: &InputFile,
    at: &mut SplitPosition,
    max_block: usize,
    progress: &Arc<ReadProgress>,
) -> io::Result<OpenContainer> {
    let (bytes, file) = input.bytes(progress, false)?;
    let mut bytes = BufReader::with_capacity(GROUP_BYTES, bytes).take(u64::MAX);
    let header = Arc::new(Header::read(&mut bytes, max_block)?);
    let mut container = OpenContainer { header, bytes };
    let ahead = at.offset.saturating_sub(container.offset());
    match file.as_ref().filter(|_| ahead > 0 && input.compression.is_none()) {
        Some(file) => {
            progress.count_seek(file.position(), at.offset);
            file.seek(at.offset)?;
            let unbuffered = container.bytes.into_inner().into_inner();
            container.bytes =
                BufReader::with_capacity(GROUP_BYTES, unbuffered).take(u64::MAX - at.offset);
        }
        None if let Some(fetch) = input
            .fetch
            .as_ref()
            .filter(|_| ahead > 0 && input.compression.is_none()) =>
        {
            container.bytes =
                BufReader::with_capacity(GROUP_BYTES, fetch(at.offset)).take(u64::MAX - at.offset);
        }
        None if io::copy(&mut (&mut container.bytes).take(ahead), &mut io::sink())? < ahead => {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        None => {}
    }
    (at.offset, at.open) = (container.offset(), file);
    Ok(container)
}

pub(super) fn unreadable(cause: io::Error) -> Error {
    let cause = match cause.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::new(cause.kind(), "the file is cut off"),
        _ => cause,
    };
    Error::io("cannot read", cause)
}
