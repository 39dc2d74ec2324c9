//! Container files in a bucket, cut at their blocks as any are.

use std::sync::Arc;

use super::cutter::ContainerCutter;
use super::queue::BlockQueue;
use super::reader::ContainerChunk;
use crate::base::Result;
use crate::io::file::block_cutter::SplitPosition;
use crate::io::file::bytes::InputFile;
use crate::io::file::immutable::text::OBJECTS_AT_ONCE;
use crate::io::file::immutable::{Cutter, Part, Piece, Portion, Store, Task};
use crate::io::file::resume::FilePlace;

pub(super) struct AvroCutter {
    pub(super) max_block: usize,
}

/// A few blocks of one object.
pub(super) struct AvroPiece {
    queue: BlockQueue,
    name: Arc<str>,
    /// The object's number among the source's.
    number: usize,
}

impl Cutter for AvroCutter {
    type Piece = AvroPiece;

    fn parts(&self, task: &Task, store: &Store) -> Result<Vec<Part<AvroPiece>>> {
        let input = InputFile::of_object(&task.file, store)?;
        let (name, number, mut taken) = (input.name.clone(), task.number, task.place.taken);
        let mut cutter = ContainerCutter {
            inputs: [input].into(),
            progress: Arc::default(),
            max_block: self.max_block,
            at: task.place.split_position(&name),
            file: None,
            failure: None,
        };
        Ok(vec![Box::new(move || {
            Ok(cutter.next_group()?.map(|blocks| {
                let mut queue = BlockQueue::default();
                (queue.waiting, queue.taken) = (blocks.into(), std::mem::take(&mut taken));
                AvroPiece { queue, name: name.clone(), number }
            }))
        })])
    }

    fn lanes(&self, _store: &Store) -> usize {
        OBJECTS_AT_ONCE
    }
}

impl Piece for AvroPiece {
    type Chunk = ContainerChunk;

    fn take(&mut self, most: usize) -> Result<Portion<ContainerChunk>> {
        let (mut chunk, mut at) = (ContainerChunk::default(), SplitPosition::default());
        let (origin, load) = self.queue.fill(&mut chunk, &self.name, &mut at, most)?;
        chunk.file = self.number;
        Ok(Portion {
            chunk,
            origin,
            load,
            end: FilePlace { taken: self.queue.taken, ..FilePlace::of(&at) },
        })
    }

    fn is_empty(&self) -> bool {
        self.queue.waiting.is_empty()
    }
}
