//! What becomes of a chunk's bad records.

use memchr::memchr_iter;

use super::block::without_line_end;
use super::block_cutter::FileBlock;
use super::scan::{LineEnd, Scan};
use crate::base::{BadRecord, Error, ErrorKind, Position, Result};

#[derive(Default)]
pub struct Rejects {
    /// Whether the job goes on after a bad record.
    pub(crate) are_kept: bool,
    /// Each with its line, counted from the chunk's first.
    pub(super) records: Vec<(u32, BadRecord)>,
}

impl Rejects {
    /// Keeps the record, or else fails.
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

    /// Puts the records in order, drops those from the line `failed` on, and finds the others' bytes.
    #[cold]
    pub(super) fn complete(
        &mut self,
        part: &mut FileBlock,
        separator: Option<u8>,
        failed: Option<u32>,
    ) {
        self.records.sort_by_key(|(line, _)| *line);
        self.records
            .retain(|(line, _)| failed.is_none_or(|failed| *line < failed));
        let bytes = part.block.records_mut();
        let ends = memchr_iter(b'\n', bytes).map(|end| end + 1);
        let starts = Vec::from_iter([0].into_iter().chain(ends));
        for (line, record) in &mut self.records {
            let rest = &mut bytes[starts[*line as usize]..];
            let end = Scan::new(separator, true).boundary(rest, &mut LineEnd::LineFeed, true);
            record.raw = without_line_end(&rest[..end.unwrap_or(rest.len())]).into();
        }
    }
}

fn position(origin: &Position, line: u32, column: Option<usize>) -> Position {
    Position { number: origin.number + u64::from(line), column, ..origin.clone() }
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
