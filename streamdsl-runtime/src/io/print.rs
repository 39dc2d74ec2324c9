//! Rows as Flink prints tuples: `(true,sensor_1,35.8,1)`.

use serde::Serialize;

use super::file::Encoded;
use crate::cells::{Cell, Cells, Group, walk};
use crate::error::{Error, ErrorKind};
use crate::escape::escaped;
use crate::flow::Flow;
use crate::stage::Encode;

/// For people: control characters are escaped.
pub struct Print;

impl<T: Serialize> Encode<T> for Print {
    type Batch = Encoded;

    fn encode(&self, batch: &mut Encoded, _row: u32, value: T) -> Flow {
        let start = write_row(&value, &mut batch.bytes)?;
        let row = &batch.bytes[start..];
        if !row
            .iter()
            .fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
        {
            let row = escaped(&String::from_utf8_lossy(row)).into_owned();
            batch.bytes.splice(start.., row.into_bytes());
        }
        batch.bytes.push(b'\n');
        batch.end_row();
        Ok(())
    }
}

/// For programs: text keeps its bytes, so it cannot hold a line end.
pub struct ExactLine;

impl<T: Serialize> Encode<T> for ExactLine {
    type Batch = Encoded;

    fn encode(&self, batch: &mut Encoded, _row: u32, value: T) -> Flow {
        let start = write_row(&value, &mut batch.bytes)?;
        if memchr::memchr2(b'\n', b'\r', &batch.bytes[start..]).is_some() {
            batch.bytes.truncate(start);
            return Err(Error::new(
                ErrorKind::Record,
                "cannot write a row: it holds a newline or a carriage return, and would be read \
                 as two lines. Write `csv` or `jsonl`, which keep these, or split the row with \
                 `flat_map`",
            ));
        }
        batch.bytes.push(b'\n');
        batch.end_row();
        Ok(())
    }
}

/// Gives the place in `out` at which the row starts.
fn write_row(row: &impl Serialize, out: &mut Vec<u8>) -> Result<usize, Error> {
    let start = out.len();
    let mut line = Line { out, starts_item: true, nesting: smallvec::SmallVec::new() };
    walk(row, &mut line).map(|()| start)
}

/// Fields within fields are flattened. Lists keep their brackets, and so do their items.
struct Line<'o> {
    out: &'o mut Vec<u8>,
    starts_item: bool,
    /// The open groups, and whether each is shown.
    nesting: smallvec::SmallVec<[(Group, bool); 8]>,
}

impl Line<'_> {
    fn separate(&mut self) {
        if !std::mem::take(&mut self.starts_item) {
            self.out.push(b',');
        }
    }
}

impl Cells for Line<'_> {
    fn cell(&mut self, cell: Cell<'_>) {
        self.separate();
        if matches!(cell, Cell::Null) { Cell::Text("null") } else { cell }.write_to(self.out);
    }

    fn key(&mut self, key: Cell<'_>) {
        self.cell(key);
        self.out.push(b'=');
        self.starts_item = true;
    }

    fn open(&mut self, group: Group) {
        let is_shown =
            group == Group::List || !matches!(self.nesting.last(), Some((Group::Fields, _)));
        self.nesting.push((group, is_shown));
        if is_shown {
            self.separate();
            self.out.push(if group == Group::List { b'[' } else { b'(' });
            self.starts_item = true;
        }
    }

    fn close(&mut self, group: Group) {
        if let Some((_, true)) = self.nesting.pop() {
            self.out.push(if group == Group::List { b']' } else { b')' });
            self.starts_item = false;
        }
    }
}
