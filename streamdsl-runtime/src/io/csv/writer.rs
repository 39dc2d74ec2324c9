use std::path::Path;

use serde::Serialize;

use super::Csv;
use super::line::{Line, Shape, Style};
use crate::cells::walk;
use crate::checkpoint::{Facts, Saved, Section, Terms};
use crate::error::{Error, ErrorKind, Site};
use crate::flow::{Batch, Flow};
use crate::io::IntoSink;
use crate::io::file::{Encoded, Output};
use crate::stage::{Encode, Ending, Opening, Piece, Recovery, Writer};

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoSink<T> for Csv<T> {
    type Encoder = CsvEncoder;
    type Writer = CsvWriter;

    fn split(self, site: Site) -> (CsvEncoder, CsvWriter) {
        let sample = self.header.and_then(|sample| Shape::of(&sample()?).ok());
        let (names, options) = sample.map(|shape| (shape.names, shape.options)).unzip();
        let (dialect, guards_formulas) = (self.dialect(), self.guards_formulas);
        let style = Style { dialect, guards_formulas, options: options.unwrap_or_default() };
        let names = self.columns.or(names);
        let finds_header = self.header.is_some() && names.is_none();
        let writer = CsvWriter {
            site,
            format_name: style.dialect.name(),
            output: Output::new(self.options),
            header: names.as_ref().map(|names| Line::header(&style, names)),
            width: names.map(|names| names.len()),
            awaits_header: finds_header,
        };
        (CsvEncoder { style, finds_header }, writer)
    }
}

pub struct CsvEncoder {
    style: Style,
    /// Whether only a row can tell the names.
    finds_header: bool,
}

#[derive(Default)]
pub struct CsvRows {
    /// The names in the first row. Only the writer knows whether that is the file's first.
    header: Vec<u8>,
    rows: Encoded,
    /// Each row that differs in width from the one before it, and the first.
    widths: Vec<Width>,
}

struct Width {
    cells: usize,
    /// The row's place in the batch, and that of its input record in the step.
    index: usize,
    row: u32,
}

impl Batch for CsvRows {
    fn clear(&mut self) {
        self.header.clear();
        self.rows.clear();
        self.widths.clear();
    }
}

impl<T: Serialize> Encode<T> for CsvEncoder {
    type Batch = CsvRows;

    #[inline]
    fn encode(&self, batch: &mut CsvRows, row: u32, value: T) -> Flow {
        if self.finds_header && batch.header.is_empty() {
            batch.header = Line::header(&self.style, &Shape::of(&value)?.names);
        }
        let mut line = Line::new(&self.style, &mut batch.rows.bytes);
        walk(&value, &mut line)?;
        if let Some(cells) = line.end()
            && batch.widths.last().is_none_or(|last| last.cells != cells)
        {
            batch.widths.push(Width { cells, index: batch.rows.ends.len(), row });
        }
        batch.rows.end_row();
        Ok(())
    }
}

pub struct CsvWriter {
    site: Site,
    format_name: &'static str,
    output: Output,
    header: Option<Vec<u8>>,
    awaits_header: bool,
    /// That of the header, or else of the first row.
    width: Option<usize>,
}

impl Writer<CsvRows> for CsvWriter {
    fn describe(&self) -> String {
        format!("{} {}", self.format_name, self.output.location())
    }

    fn open(&mut self, opening: &mut Opening) -> Flow {
        self.output
            .open(self.header.as_deref().unwrap_or_default(), opening)?;
        self.awaits_header &= !self.output.has_rows();
        Ok(())
    }

    fn close(&mut self) -> Flow {
        self.output.close()
    }

    fn conclude(&mut self, ending: Ending) -> Result<Option<String>, Error> {
        self.output.conclude(ending)
    }

    fn check_start(&self, directory: &Path, overwrites: bool) -> Flow {
        self.output
            .check_start(self.header.as_deref().unwrap_or_default(), directory, overwrites)
    }

    fn facts(&self) -> Facts {
        self.output.facts(self.format_name)
    }

    fn recovery(&self) -> Recovery {
        self.output.recovery()
    }

    fn save(&mut self) -> Result<Option<Saved>, Error> {
        self.output.save(self.width, &[])
    }

    fn restore(&mut self, section: &Section, terms: &Terms<'_>) -> Flow {
        let header = (!self.awaits_header).then(|| self.header.as_deref().unwrap_or_default());
        let (width, _fields) = self.output.restore(section, header, terms)?;
        self.width = self.width.or(width);
        Ok(())
    }

    fn write(&mut self, batch: &mut CsvRows, piece: Piece) -> Flow {
        if !batch.rows.ends.is_empty() && std::mem::take(&mut self.awaits_header) {
            self.output.write_header(&batch.header)?;
        }
        self.width = self.width.or(batch.widths.first().map(|first| first.cells));
        let ragged = batch.widths.iter().find(|row| Some(row.cells) != self.width);
        let Some((&Width { cells, index, row }, width)) = ragged.zip(self.width) else {
            return self.output.write(&batch.rows, piece.now);
        };
        batch.rows.ends.truncate(index);
        self.output.write(&batch.rows, piece.now)?;
        let why = format!(
            "cannot write a row of {cells} cells to a file of {width} columns; if it has a `None` \
             in place of a struct or tuple, `.header()` on the sink leaves those columns empty"
        );
        Err(Error::new(ErrorKind::Record, why).in_operator(self.site).at_row(row))
    }
}
