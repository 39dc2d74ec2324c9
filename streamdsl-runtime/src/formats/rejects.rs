//! What becomes of a block's bad records.

use crate::base::{BadRecord, Error, ErrorKind, Position, Result};

/// The bad records that a format has found in one block.
#[derive(Default)]
pub struct Rejects {
    /// Whether the job goes on after a bad record.
    pub(crate) are_kept: bool,
    /// Each with its line, counted from the block's first. The transport fills in their bytes.
    pub(crate) records: Vec<(u32, BadRecord)>,
}

impl Rejects {
    /// Keeps a bad record, or fails with it if the job does not skip bad records. `origin` is the
    /// position of the block.
    #[cold]
    pub(crate) fn add(
        &mut self,
        origin: &Position,
        line: u32,
        column: Option<usize>,
        reason: String,
    ) -> Result<()> {
        if !self.are_kept {
            return Err(bad_record(origin, line, column, reason));
        }
        let position = position(origin, line, column);
        self.records
            .push((line, BadRecord { position, reason, raw: Vec::new() }));
        Ok(())
    }
}

fn position(origin: &Position, line: u32, column: Option<usize>) -> Position {
    Position { column, ..origin.after(line) }
}

/// The error with which a record stops the job.
pub(crate) fn bad_record(
    origin: &Position,
    line: u32,
    column: Option<usize>,
    why: String,
) -> Error {
    Error::new(ErrorKind::Record, why)
        .at_row(line)
        .at(Some(position(origin, line, column)))
}
