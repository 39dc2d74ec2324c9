//! Makes chunks of the blocks that have been read, and takes a long block in portions.

use std::collections::VecDeque;
use std::sync::Arc;

use super::cutter::{FileBlock, unreadable};
use super::decoder::damaged;
use super::reader::ContainerChunk;
use crate::base::{Position, Result, Unit};
use crate::dataflow::StepLoad;
use crate::formats::avro::container::Block;
use crate::io::file::block_cutter::SplitPosition;

/// The blocks that have yet to be given to the workers.
#[derive(Default)]
pub(super) struct BlockQueue {
    pub(super) waiting: VecDeque<FileBlock>,
    /// How many records of the first have been given.
    pub(super) taken: usize,
    /// The bytes of those records, once the block has been decompressed here.
    taken_bytes: Option<usize>,
}

impl BlockQueue {
    /// Refills `chunk` with at `most` so many records of the first block's file, which has this `name`. It moves `at` to the
    /// start of the first block that is not done.
    pub(super) fn fill(
        &mut self,
        chunk: &mut ContainerChunk,
        name: &Arc<str>,
        at: &mut SplitPosition,
        most: usize,
    ) -> Result<(Position, StepLoad)> {
        let FileBlock { header, start, block, .. } = &self.waiting[0];
        let number = start.lines + self.taken as u64 + 1;
        let origin = Position::new(name, Unit::Record, number);
        if self.taken > block.count {
            let why = "it has fewer records than the checkpoint has read of it";
            return Err(damaged(why.into()).at(Some(origin)));
        }
        (chunk.origin, chunk.file) = (Some((header.clone(), origin.clone())), start.file);
        chunk.blocks.clear();
        let mut load = StepLoad { records: 0, bytes: 0 };
        loop {
            let block = self.take(at, most).map_err(|error| error.at(Some(origin.clone())))?;
            load.records += block.count;
            load.bytes += block.bytes.len();
            chunk.blocks.push(block);
            let fits = |next: &FileBlock| {
                next.start.file == chunk.file && load.records + next.block.count <= most
            };
            if !self.waiting.front().is_some_and(fits) {
                return Ok((origin, load));
            }
        }
    }

    /// Takes the rest of the first waiting block, or `most` of its records if it has more.
    fn take(&mut self, at: &mut SplitPosition, most: usize) -> Result<Block> {
        let first = self.waiting.front_mut().expect("a block is waiting");
        let left = first.block.count - self.taken;
        let portion = if left > most || self.taken > 0 {
            Some(portion(first, self.taken, &mut self.taken_bytes, left.min(most))?)
        } else {
            None
        };
        if left > most {
            (*at, self.taken) = (first.start.clone(), self.taken + most);
            return Ok(portion.expect("a long block is taken in portions"));
        }
        let FileBlock { block, start, end, .. } = self.waiting.pop_front().expect("it was there");
        let lines = start.lines + block.count as u64;
        *at = SplitPosition { offset: end, lines, ..start };
        (self.taken, self.taken_bytes) = (0, None);
        Ok(portion.unwrap_or(block))
    }
}

/// Copies `count` records that follow the `taken` ones. Only the schema tells where a record ends.
fn portion(
    whole: &mut FileBlock,
    taken: usize,
    taken_bytes: &mut Option<usize>,
    count: usize,
) -> Result<Block> {
    let FileBlock { block, header, .. } = whole;
    if block.is_compressed {
        let mut plain = Vec::new();
        header.records(block, &mut plain).map_err(unreadable)?;
        (block.bytes, block.is_compressed) = (plain, false);
    }
    let end_of = |count: usize, start: usize| -> Result<usize> {
        let mut rest = &block.bytes[start..];
        (0..count)
            .try_for_each(|_| header.schema.skip_next(&mut rest).map(drop))
            .map_err(damaged)?;
        Ok(block.bytes.len() - rest.len())
    };
    let start = taken_bytes.map_or_else(|| end_of(taken, 0), Ok)?;
    let end = if taken + count == block.count { block.bytes.len() } else { end_of(count, start)? };
    *taken_bytes = Some(end);
    Ok(Block { count, bytes: block.bytes[start..end].into(), is_compressed: false })
}
