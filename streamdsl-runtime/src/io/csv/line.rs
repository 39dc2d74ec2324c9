//! Writes one row, or the header for it, as a line of CSV.

use serde::Serialize;

use super::Dialect;
use crate::cells::{Cell, Cells, Group, walk};
use crate::error::Error;
use crate::time::{Spelled, Timestamp};

/// How a sink writes its cells.
pub struct Style {
    pub(super) dialect: Dialect,
    pub(super) guards_formulas: bool,
    /// As [`Shape`] has them, if the row type has a sample.
    pub(super) options: Vec<Vec<usize>>,
}

/// Writes a separator after each cell, and turns the last into a newline.
pub(super) struct Line<'o> {
    style: &'o Style,
    out: &'o mut Vec<u8>,
    start: usize,
    cells: usize,
    /// How many `Some`s have been opened since the last cell.
    somes: usize,
    /// Whether it holds a list or a variant with data, and so may differ from other rows in width.
    is_free: bool,
}

impl<'o> Line<'o> {
    #[inline(always)]
    pub(super) fn new(style: &'o Style, out: &'o mut Vec<u8>) -> Self {
        Self { style, start: out.len(), out, cells: 0, somes: 0, is_free: false }
    }

    pub(super) fn header(style: &Style, names: &[String]) -> Vec<u8> {
        let mut header = Vec::new();
        let mut line = Line::new(style, &mut header);
        names.iter().for_each(|name| line.cell(Cell::Text(name)));
        line.end();
        header
    }

    /// Gives the number of cells, if all rows should have that many.
    #[inline(always)]
    pub(super) fn end(self) -> Option<usize> {
        if self.out.len() == self.start + self.cells {
            // A row of nothing but separators would be read as a blank line.
            self.out.truncate(self.start);
            self.out.extend_from_slice(b"\"\"");
            self.out
                .resize(self.out.len() + self.cells.max(1), self.style.dialect.separator);
        }
        self.out.pop();
        self.out.push(b'\n');
        (!self.is_free).then_some(self.cells)
    }

    #[inline]
    fn text(&mut self, text: &str) {
        let separator = self.style.dialect.separator;
        let is_special = |byte| byte == separator || matches!(byte, b'"' | b'\n' | b'\r');
        // A reader would drop outer spaces, and refuse a line that starts with one of the others.
        let needs_quotes = text.bytes().any(is_special)
            || text.starts_with([' ', '\0', '\u{feff}'])
            || text.ends_with(' ');
        if needs_quotes {
            self.quoted("", text)
        } else {
            self.out.extend_from_slice(text.as_bytes())
        }
    }

    fn quoted(&mut self, prefix: &str, text: &str) {
        self.out.push(b'"');
        self.out.extend_from_slice(prefix.as_bytes());
        for (number, part) in text.split('"').enumerate() {
            self.out.extend_from_slice(if number == 0 { b"" } else { b"\"\"" });
            self.out.extend_from_slice(part.as_bytes());
        }
        self.out.push(b'"');
    }

    fn guarded(&mut self, text: &str) {
        // A 128-bit integer comes as text.
        let is_integer = text.starts_with('-') && text.parse::<i128>().is_ok();
        let starts = ['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠'];
        if text.trim_start_matches(' ').starts_with(starts) && !is_integer {
            self.quoted("'", text);
        } else if text.contains([',', ';', '\t']) {
            // A spreadsheet that expects another separator would start a cell there.
            self.quoted("", text);
        } else {
            self.text(text);
        }
    }

    fn with_decimal_comma(&mut self, float: Cell<'_>) {
        let mut digits = Vec::new();
        float.write_to(&mut digits);
        self.text(&String::from_utf8_lossy(&digits).replace('.', ","));
    }

    #[inline(always)]
    fn end_cell(&mut self) {
        self.out.push(self.style.dialect.separator);
        (self.cells, self.somes) = (self.cells + 1, 0);
    }
}

impl Cells for Line<'_> {
    #[inline(always)]
    fn cell(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Text(text) if self.style.guards_formulas => self.guarded(text),
            Cell::Text(text) => self.text(text),
            Cell::F32(_) | Cell::F64(_) if self.style.dialect.decimal_comma => {
                self.with_decimal_comma(cell);
            }
            cell => cell.write_to(self.out),
        }
        self.end_cell();
    }

    #[inline(always)]
    fn time(&mut self, time: Timestamp) -> Result<(), String> {
        match self.style.dialect.times.write(time)? {
            Spelled::Whole(count) => Cell::Signed(count).write_to(self.out),
            Spelled::Fraction(count) => Cell::F64(count).write_to(self.out),
            Spelled::Text(text) => self.text(&text),
        }
        self.end_cell();
        Ok(())
    }

    fn none(&mut self) {
        let widths = self.style.options.get(self.cells);
        match widths.and_then(|widths| widths.get(self.somes)) {
            Some(0) => self.somes += 1,
            width => (0..*width.unwrap_or(&1)).for_each(|_| self.end_cell()),
        }
    }

    fn skipped(&mut self) {
        self.none();
    }

    #[inline(always)]
    fn open_some(&mut self) {
        self.somes += 1;
    }

    fn variant(&mut self) {
        self.is_free = true;
    }

    #[inline(always)]
    fn open(&mut self, group: Group) {
        self.is_free |= group == Group::List;
    }
}

/// The columns of a row.
#[derive(Default)]
pub(super) struct Shape {
    /// Each cell is named after its innermost field, or else after its place.
    pub(super) names: Vec<String>,
    /// For each cell, the widths of the `Some`s that start at it, outermost first.
    pub(super) options: Vec<Vec<usize>>,
    name: Vec<u8>,
    /// The places in `options` of the `Some`s that are open.
    open: Vec<(usize, usize)>,
}

impl Shape {
    pub(super) fn of(row: &impl Serialize) -> Result<Self, Error> {
        let mut shape = Self::default();
        walk(row, &mut shape).map(|()| shape)
    }
}

impl Cells for Shape {
    fn cell(&mut self, _cell: Cell<'_>) {
        self.names.push(match &std::mem::take(&mut self.name)[..] {
            [] => format!("column_{}", self.names.len() + 1),
            name => String::from_utf8_lossy(name).into(),
        });
    }

    fn skipped(&mut self) {
        self.cell(Cell::Null);
    }

    fn open_some(&mut self) {
        let cell = self.names.len();
        self.options.resize(cell + 1, Vec::new());
        self.open.push((cell, self.options[cell].len()));
        self.options[cell].push(0);
    }

    fn close_some(&mut self) {
        if let Some((cell, at)) = self.open.pop() {
            self.options[cell][at] = self.names.len() - cell;
        }
    }

    fn name(&mut self, name: &str) {
        self.key(Cell::Text(name));
    }

    fn key(&mut self, key: Cell<'_>) {
        self.name.clear();
        key.write_to(&mut self.name);
    }
}
