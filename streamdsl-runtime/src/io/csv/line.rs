//! Writes one row, or the header for it, as a line of CSV.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

use super::{Dialect, Quoting};
use crate::cells::{Cell, Cells, Group};
use crate::error::{Error, ErrorKind, excerpt};
use crate::time::{Spelled, Timestamp};

const FOR_QUOTES: &str = "it needs quotes, and the file has none; add `.quoting(true)` to the sink \
    and to the source that reads the file";

const FOR_CHOICE: &str = "some readers of TSV would drop its quotes; add `.quoting(false)` to write \
    it as it is, or `.quoting(true)` to quote it as in CSV";

/// How a sink writes its cells.
#[derive(Clone)]
pub struct Style {
    pub(super) dialect: Dialect,
    pub(super) guards_formulas: bool,
}

/// A hash of a row's names and nesting, but not of its values. Rows with the same
/// signature have the same [`Shape`](super::shape::Shape), which costs far more to find.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Signature(u64);

/// Writes a separator after each cell, and turns the last into a newline.
pub(super) struct Line<'o> {
    style: &'o Style,
    out: &'o mut Vec<u8>,
    start: usize,
    cells: usize,
    signature: u64,
    /// Why the dialect cannot hold this row.
    fault: Option<Box<str>>,
}

impl<'o> Line<'o> {
    #[inline(always)]
    pub(super) fn new(style: &'o Style, out: &'o mut Vec<u8>) -> Self {
        Self { style, start: out.len(), out, cells: 0, signature: 0, fault: None }
    }

    pub(super) fn header(style: &Style, names: &[String]) -> Result<Vec<u8>, Error> {
        let mut header = Vec::new();
        let mut line = Line::new(style, &mut header);
        names.iter().for_each(|name| line.cell(Cell::Text(name)));
        line.end()?;
        Ok(header)
    }

    /// The names in a line that `header` wrote.
    pub(super) fn names(header: &[u8], dialect: &Dialect) -> Vec<String> {
        let name = |cell: &[u8]| match cell {
            [b'"', inside @ .., b'"'] if dialect.quoting == Quoting::On => {
                String::from_utf8_lossy(inside).replace("\"\"", "\"")
            }
            bare => String::from_utf8_lossy(bare).into(),
        };
        split_cells(header, dialect).into_iter().map(name).collect()
    }

    #[inline(always)]
    pub(super) fn end(mut self) -> Result<Signature, Error> {
        if self.out.len() == self.start + self.cells {
            self.fault = end_blank_row(self.out, self.start, &self.style.dialect)
                .err()
                .map(Into::into);
        }
        self.out.pop();
        self.out.push(b'\n');
        match self.fault {
            None => Ok(Signature(self.signature.wrapping_add(self.cells as u64))),
            Some(why) => Err(Error::new(ErrorKind::Record, String::from(why))),
        }
    }

    /// Adds an event, and the place in the row where it came, to the signature.
    #[inline(always)]
    fn sign(&mut self, event: u64) {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = self.signature ^ event ^ (self.cells as u64) << 40;
        self.signature = mixed.wrapping_mul(ODD).rotate_left(29);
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

    /// Writes text as it is, if a source with the same options would read it back.
    fn without_quotes(&mut self, prefix: &str, text: &str) {
        let Dialect { separator, quoting, .. } = self.style.dialect;
        let whole = [prefix, text].concat();
        let remedy = if whole.contains([char::from(separator), '\n', '\r'])
            || whole.starts_with(['\0', '\u{feff}'])
        {
            Some(FOR_QUOTES)
        } else {
            quoting.is_in_doubt_of(whole.as_bytes()).then_some(FOR_CHOICE)
        };
        if let (Some(remedy), None) = (remedy, &self.fault) {
            self.fault = Some(format!("cannot write {}: {remedy}", excerpt(text)).into());
        }
        self.out.extend_from_slice(whole.as_bytes());
    }

    fn quoted(&mut self, prefix: &str, text: &str) {
        if self.style.dialect.quoting != Quoting::On {
            return self.without_quotes(prefix, text);
        }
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
        self.cells += 1;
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

    fn skipped(&mut self) {
        self.end_cell();
    }

    fn variant(&mut self) {
        self.sign(1);
    }

    /// Serde's names are static, so the address stands for the text, which then need not be read.
    #[inline(always)]
    fn name(&mut self, name: &str) {
        self.sign(name.as_ptr().addr() as u64 ^ (name.len() as u64) << 56);
    }

    fn key(&mut self, key: Cell<'_>) {
        let mut hasher = FixedState::default().build_hasher();
        match key {
            Cell::Text(text) => text.hash(&mut hasher),
            other => {
                let mut text = Vec::new();
                other.write_to(&mut text);
                text.hash(&mut hasher);
            }
        }
        self.sign(hasher.finish());
    }

    #[inline(always)]
    fn open(&mut self, group: Group) {
        self.sign(if group == Group::List { 2 } else { 3 });
    }

    #[inline(always)]
    fn close(&mut self, _group: Group) {
        self.sign(4);
    }
}

/// Finishes a row that so far is nothing but a separator for each cell, from `start` on. Quotes tell
/// it from a blank line, and from the blank rows of a spreadsheet.
#[cold]
pub(super) fn end_blank_row(
    out: &mut Vec<u8>,
    start: usize,
    dialect: &Dialect,
) -> Result<(), String> {
    let cells = out.len() - start;
    if cells == 0 {
        out.push(dialect.separator);
    }
    match dialect.quoting {
        Quoting::On => drop(out.splice(start..start, *b"\"\"")),
        _ if cells < 2 => {
            return Err(format!("cannot write a row of one empty cell: {FOR_QUOTES}"));
        }
        _ => {}
    }
    Ok(())
}

/// The cells of a line that [`Line`] wrote, as they were written. Only an empty one loses its quotes.
pub(super) fn split_cells<'l>(line: &'l [u8], dialect: &Dialect) -> Vec<&'l [u8]> {
    let (has_quotes, mut is_in_quotes) = (dialect.quoting == Quoting::On, false);
    let cells = line[..line.len() - 1].split(|&byte| {
        is_in_quotes ^= has_quotes && byte == b'"';
        byte == dialect.separator && !is_in_quotes
    });
    cells
        .map(|cell| if has_quotes && cell == b"\"\"" { &[] } else { cell })
        .collect()
}
