//! The reader of a Parquet source.

use std::sync::Arc;

use super::cutter::{ParquetCutter, Rows};
use crate::base::Result;
use crate::checkpoint::{Facts, RestoreContext};
use crate::connector::{
    Boundedness, Division, Obstacle, OpenContext, PeerMessage, Poll, SourcePosition, SplitReader,
};
use crate::formats::parquet::{MAGIC, RowType};
use crate::io::file::FileOptions;
use crate::io::file::immutable::ImmutableFiles;
use crate::io::file::inputs::FileMove;
use crate::io::file::resume::Ledger;

pub struct ParquetReader {
    options: FileOptions,
    row_type: RowType,
    moved: Option<FileMove>,
    files: ImmutableFiles<Rows>,
}

/// The rows of one step.
#[derive(Default)]
pub struct ParquetChunk {
    pub(super) rows: Option<Rows>,
    pub(super) skips_bad_records: bool,
}

impl ParquetReader {
    pub(crate) fn new(options: FileOptions, row_type: RowType) -> Self {
        Self { options, row_type, moved: None, files: ImmutableFiles::default() }
    }
}

impl SplitReader for ParquetReader {
    type Chunk = ParquetChunk;
    type Position = Ledger;

    fn describe(&self) -> String {
        format!("parquet {}", self.options.location)
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        Ok("places in Parquet files")
    }

    fn restore(&mut self, mut positions: Vec<Ledger>, context: &RestoreContext<'_>) -> Result<()> {
        if self.moved.is_some() {
            return Ok(());
        }
        self.files
            .restore(positions.swap_remove(0), &self.options, MAGIC, context)
    }

    fn move_to(&mut self, position: SourcePosition) -> Result<(), &'static str> {
        self.moved = Some(FileMove::to(position)?);
        Ok(())
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        self.options.check_source()?;
        let cutter = ParquetCutter { row_type: self.row_type, batch_size: context.batch_size };
        self.files.open(cutter, &self.options, MAGIC, self.moved, context)
    }

    fn poll(&mut self, chunk: &mut ParquetChunk, most: usize) -> Result<Poll> {
        chunk.skips_bad_records = self.options.skips_bad_records;
        self.files.poll(most, |rows| chunk.rows = Some(rows))
    }

    fn position(&mut self) -> Result<Ledger> {
        Ok(self.files.position())
    }

    fn boundedness(&self) -> Boundedness {
        self.options.boundedness()
    }

    fn has_caught_up(&self) -> bool {
        self.files.is_drained()
    }

    fn is_drained(&self) -> bool {
        self.files.is_drained()
    }

    fn expect_more(&mut self) {
        self.options.reading.expects_more = true;
    }

    fn facts(&self) -> Facts {
        Facts::from([("format".into(), "parquet".into())])
    }

    fn progress(&self) -> Option<(u64, u64)> {
        self.files.progress()
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        Some(self.files.obstacle.clone())
    }

    fn keep_bad_records(&mut self) {
        self.options.skips_bad_records = true;
    }

    fn division(&self) -> Division {
        self.files.division()
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.options.shared_by_processes()
    }

    fn take_messages(&mut self) -> Vec<(usize, PeerMessage)> {
        self.files.take_messages()
    }

    fn receive(&mut self, message: PeerMessage) -> Result<()> {
        self.files.receive(message)
    }
}
