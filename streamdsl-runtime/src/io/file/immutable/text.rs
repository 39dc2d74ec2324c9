//! Objects of text, cut into blocks of records as any file is.

use std::sync::{Mutex, PoisonError};

use super::{Cutter, Part, Piece, Portion, Store, Task};
use crate::base::Result;
use crate::dataflow::StepLoad;
use crate::formats::{LineSyntax, RecordStart};
use crate::io::file::block_cutter::{BlockCutter, FileBlock};
use crate::io::file::bytes::InputFile;
use crate::io::file::portions::Portions;
use crate::io::file::resume::FilePlace;

/// How many objects of text or of Avro are fetched at once.
pub(crate) const OBJECTS_AT_ONCE: usize = 8;

/// Its cutter only lends its settings.
pub(crate) struct TextCutter(pub(crate) Mutex<BlockCutter>);

pub(crate) struct TextPiece {
    /// `None` once all of it has been taken.
    rest: Option<Rest>,
    syntax: LineSyntax,
    record_start: Option<RecordStart>,
}

enum Rest {
    Whole(FileBlock),
    Part(Portions),
}

impl Cutter for TextCutter {
    type Piece = TextPiece;

    fn parts(&self, task: &Task, store: &Store) -> Result<Vec<Part<TextPiece>>> {
        let input = InputFile::of_object(&task.file, store)?;
        let (at, number) = (task.place.split_position(&input.name), task.number);
        let mut cutter = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .over([input].into(), at);
        // Nothing waits for a writer here, so an open quote is no obstacle.
        cutter.is_shared = true;
        Ok(vec![Box::new(move || {
            let mut block = FileBlock::default();
            if !cutter.next(&mut block)? {
                return Ok(None);
            }
            block.end.file = number;
            let (syntax, record_start) =
                (cutter.framing.syntax, cutter.holding.record_start.clone());
            Ok(Some(TextPiece { rest: Some(Rest::Whole(block)), syntax, record_start }))
        })])
    }

    fn lanes(&self, _store: &Store) -> usize {
        OBJECTS_AT_ONCE
    }
}

impl Piece for TextPiece {
    type Chunk = FileBlock;

    fn take(&mut self, most: usize) -> Result<Portion<FileBlock>> {
        let portion_of = |mut portions: Portions| {
            let mut chunk = FileBlock::default();
            portions.take(&mut chunk, most, self.syntax, self.record_start.as_ref());
            (chunk, (portions.bytes_left() > 0).then_some(Rest::Part(portions)))
        };
        let chunk;
        (chunk, self.rest) = match self.rest.take().expect("an empty piece is dropped") {
            Rest::Whole(block) if block.block.lines <= most => (block, None),
            Rest::Whole(block) => portion_of(Portions::new(block)),
            Rest::Part(portions) => portion_of(portions),
        };
        let load = StepLoad { records: chunk.block.lines, bytes: chunk.block.records().len() };
        Ok(Portion { origin: chunk.origin.clone(), end: FilePlace::of(&chunk.end), chunk, load })
    }

    fn is_empty(&self) -> bool {
        self.rest.is_none()
    }
}
