//! One row as a whole message, with no file around it.

use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::line::{CsvLine, RecentCells, Signature, Style};
use super::placement::FileColumns;
use super::reader::CsvScratch;
use super::shape::RowShape;
use super::{Dialect, Quoting};
use crate::base::{Error, ErrorKind, Result};
use crate::io::file::{FileBlock, Rejects};
use crate::time::TimeFormat;

fn dialect(times: TimeFormat) -> Dialect {
    Dialect { separator: b',', quoting: Quoting::On, decimal_comma: false, times }
}

pub(crate) struct MessageReader {
    dialect: Dialect,
    part: FileBlock,
    decoder: CsvScratch,
}

impl MessageReader {
    pub(crate) fn new(times: TimeFormat) -> Self {
        Self { dialect: dialect(times), part: FileBlock::default(), decoder: CsvScratch::default() }
    }

    pub(crate) fn read<T: DeserializeOwned>(&mut self, bytes: &[u8]) -> Result<T> {
        let refusal = |why| Error::new(ErrorKind::Record, why);
        let mut row = None;
        self.part.block.hold(bytes);
        self.decoder
            .decode(&self.part, &self.dialect, &mut Rejects::default(), |_, next| {
                row.replace(next)
                    .map_or(Ok(()), |_| Err(refusal("the value has more than one row")))
            })?;
        row.ok_or_else(|| refusal("the value is blank"))
    }
}

pub(crate) struct MessageWriter {
    style: Style,
    /// The columns that the first row set, and its signature if its cells were in their order.
    first: OnceLock<(FileColumns, Option<Signature>)>,
}

impl MessageWriter {
    pub(crate) fn new(times: TimeFormat) -> Self {
        let style = Style { dialect: dialect(times), guards_formulas: false };
        Self { style, first: OnceLock::new() }
    }

    /// Appends the row with no line end. Its fields keep the places that they had in the first row.
    pub(crate) fn write(&self, row: &impl Serialize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let signature = CsvLine::write(row, &self.style, out, &mut RecentCells::default())?;
        if self.first.get().is_none_or(|(_, usual)| *usual != Some(signature)) {
            let shape = RowShape::of(row)?;
            let (columns, _) = self.first.get_or_init(|| {
                let columns = FileColumns::of(&shape, false);
                let is_in_order = columns.place(&shape).is_in_order;
                (columns, is_in_order.then_some(signature))
            });
            let line = out.split_off(start);
            let written = columns.place(&shape).write(&line, &self.style.dialect, out);
            written.map_err(|why| Error::new(ErrorKind::Record, why))?;
        }
        out.pop();
        Ok(())
    }
}
