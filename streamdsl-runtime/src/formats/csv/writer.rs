//! The CSV sink.
//!
//! Any worker encodes rows with their cells in the row's own order, and notes where the shape of the
//! rows changes. Only the writer knows the file's first row, so it is the one to move cells into
//! their columns. Rows of a plain struct or tuple need no moving, and are written as they are.

use std::collections::hash_map::Entry;
use std::path::Path;

use foldhash::HashMap;
use serde::Serialize;
use smallvec::SmallVec;

use super::line::{CsvLine, RecentCells, Signature, Style, split_cells};
use super::placement::{FileColumns, Placement, Relabel};
use super::shape::{RowField, RowShape};
use super::{Csv, Dialect, Quoting};
use crate::base::{Error, ErrorKind, Result, Site};
use crate::checkpoint::{Facts, RestoreContext, Saved, Section, refusal};
use crate::connector::{Encode, Ending, OpenContext, Recovery, WriteContext, Writer};
use crate::dataflow::{Batch, Pick, Splice};
use crate::io::IntoSink;
use crate::io::file::{EncodedRows, FileOutput};

/// Hash maps can give every row a new shape, so only this many are kept from batch to batch.
const MOST_SHAPES: usize = 256;

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoSink<T> for Csv<T> {
    type Encoder = CsvEncoder;
    type Writer = CsvWriter;

    fn split(self, site: Site) -> (CsvEncoder, CsvWriter) {
        let style = Style { dialect: self.dialect(), guards_formulas: self.guards_formulas };
        let sample = self.header.and_then(|sample| RowShape::of(&sample()?).ok());
        let writer = CsvWriter {
            site,
            style: style.clone(),
            output: FileOutput::new(self.options),
            has_header: self.header.is_some() || self.columns.is_some(),
            names: self.columns.or_else(|| sample.as_ref().map(RowShape::names)),
            relabel: Relabel::Allowed,
            sample,
            restored: None,
            columns: None,
            placements: HashMap::default(),
            arranged: EncodedRows::default(),
        };
        (CsvEncoder(style), writer)
    }
}

pub struct CsvEncoder(Style);

#[derive(Default)]
pub struct CsvRows {
    rows: EncodedRows,
    runs: Vec<ShapeRun>,
    /// Those of `runs`, and some from earlier batches.
    shapes: HashMap<Signature, RowShape>,
    /// The place in the step of each row's input record.
    origins: Vec<u32>,
    /// It outlasts the rows, since a batch is only ever used for one sink.
    recent: RecentCells,
}

/// Consecutive rows of one shape.
struct ShapeRun {
    signature: Signature,
    /// The first one's place in the batch.
    start: usize,
}

impl Batch for CsvRows {
    const SPLICE: Option<Splice<Self>> = Some(Self::splice);

    fn clear(&mut self) {
        self.rows.clear();
        self.runs.clear();
        self.origins.clear();
        if self.shapes.len() > MOST_SHAPES {
            self.shapes.clear();
        }
    }

    fn rows(&self) -> usize {
        self.rows.rows()
    }
}

impl CsvRows {
    /// It takes the row by value, so that the other rows need not be in memory.
    #[cold]
    #[inline(never)]
    fn start_run(&mut self, signature: Signature, value: impl Serialize) -> Result<()> {
        if let Entry::Vacant(entry) = self.shapes.entry(signature) {
            entry.insert(RowShape::of(&value)?);
        }
        self.runs.push(ShapeRun { signature, start: self.rows.ends.len() });
        Ok(())
    }

    /// As [`Splice`].
    #[inline(never)]
    fn splice(&mut self, from: &[&Self], picks: &[Pick]) {
        let mut runs = from.iter().flat_map(|batch| &batch.runs);
        let first = runs.next().map(|run| run.signature);
        let has_one_shape = runs.all(|run| Some(run.signature) == first);
        let telling = if has_one_shape { 1 } else { picks.len() };
        for (start, pick) in (self.rows.ends.len()..).zip(picks).take(telling) {
            let batch = from[pick.lane as usize];
            let run = batch.runs.partition_point(|run| run.start <= pick.index as usize) - 1;
            let signature = batch.runs[run].signature;
            if self.runs.last().is_none_or(|last| last.signature != signature) {
                self.shapes
                    .entry(signature)
                    .or_insert_with(|| batch.shapes[&signature].clone());
                self.runs.push(ShapeRun { signature, start });
            }
        }
        self.origins.extend(picks.iter().map(|pick| pick.origin));
        self.rows
            .splice(&SmallVec::<[_; 16]>::from_iter(from.iter().map(|batch| &batch.rows)), picks);
    }

    fn line(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.rows.ends[before]);
        &self.rows.bytes[start..self.rows.ends[index]]
    }
}

impl<T: Serialize> Encode<T> for CsvEncoder {
    type Batch = CsvRows;

    #[inline(always)]
    fn encode(&self, batch: &mut CsvRows, row: u32, value: T) -> Result<()> {
        let signature = CsvLine::write(&value, &self.0, &mut batch.rows.bytes, &mut batch.recent)?;
        if batch.runs.last().is_none_or(|last| last.signature != signature) {
            batch.start_run(signature, value)?;
        }
        batch.rows.end_row();
        batch.origins.push(row);
        Ok(())
    }
}

pub struct CsvWriter {
    site: Site,
    style: Style,
    output: FileOutput,
    has_header: bool,
    /// The header, once it is known.
    names: Option<Vec<String>>,
    relabel: Relabel,
    /// The shape of the row type, if `.header()` could find it.
    sample: Option<RowShape>,
    /// The number of columns and their paths, if the file had rows at the checkpoint.
    restored: Option<(Option<usize>, Vec<String>)>,
    columns: Option<FileColumns>,
    placements: HashMap<Signature, Placement>,
    /// A batch whose cells have been moved into their columns.
    arranged: EncodedRows,
}

impl CsvWriter {
    fn dialect(&self) -> &Dialect {
        &self.style.dialect
    }

    /// It is empty if there is none, or if only the first row can tell it.
    fn header(&self) -> Result<Vec<u8>> {
        self.names
            .as_ref()
            .map_or(Ok(Vec::new()), |names| CsvLine::header(&self.style, names))
    }

    /// Fixes the columns by the first row, which is `line`.
    fn first_columns(&mut self, shape: &RowShape, line: &[u8]) -> Result<FileColumns> {
        let refuse = |why| Error::new(ErrorKind::Record, why);
        if let Some(names) = &self.names {
            let cells = split_cells(line, self.dialect());
            let is_empty = |field: &RowField| field.cell.is_none_or(|cell| cells[cell].is_empty());
            return FileColumns::named(names, shape, is_empty, self.relabel).map_err(refuse);
        }
        // A checkpoint of version 1 has only the number of columns.
        if let Some((Some(width), _)) = self.restored
            && width != shape.cells
        {
            let cells = shape.cells;
            return Err(refuse(format!(
                "cannot write a row of {cells} cells to a file of {width} columns"
            )));
        }
        if self.has_header {
            self.names = Some(shape.names());
            self.output.write_header(&self.header()?)?;
        }
        Ok(FileColumns::of(shape, self.has_header))
    }

    /// Fills `arranged` up to the first row that does not fit, and gives that row's error.
    fn arrange(&mut self, batch: &CsvRows) -> Result<()> {
        self.arranged.clear();
        let ends = batch.runs.iter().skip(1).map(|next| next.start);
        for (run, end) in batch.runs.iter().zip(ends.chain([batch.rows.ends.len()])) {
            let placement = &self.placements[&run.signature];
            for index in run.start..end {
                placement
                    .write(batch.line(index), &self.style.dialect, &mut self.arranged.bytes)
                    .map_err(|why| {
                        Error::new(ErrorKind::Record, why).at_row(batch.origins[index])
                    })?;
                self.arranged.end_row();
            }
        }
        Ok(())
    }
}

impl Writer<CsvRows> for CsvWriter {
    fn describe(&self) -> String {
        format!("{} {}", self.dialect().name(), self.output.location())
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        let header = self.header()?;
        if let (Some(names), Some(sample)) = (&self.names, &self.sample) {
            let columns = FileColumns::named(names, sample, |_| false, Relabel::Allowed);
            self.columns = Some(columns.map_err(|why| Error::invalid(why).in_operator(self.site))?);
        }
        self.output.open(&header, context)?;
        if self.has_header && self.names.is_none() && self.output.has_rows() {
            let header = self.output.header();
            if header.is_empty() {
                return Err(refusal(format!(
                    "{} has rows and no header, so the sink cannot have `.header()` now",
                    self.output.location()
                )));
            }
            self.names = Some(CsvLine::names(header, self.dialect()));
            self.relabel = Relabel::Refused;
        }
        if let Some((Some(count), paths)) = self.restored.take_if(|(_, paths)| !paths.is_empty()) {
            self.columns = Some(FileColumns::restore(count, paths, self.names.clone()));
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.output.close()
    }

    fn conclude(&mut self, ending: Ending) -> Result<Option<String>> {
        self.output.conclude(ending)
    }

    fn check_start(&self, directory: &Path, overwrites: bool) -> Result<()> {
        self.output.check_start(&self.header()?, directory, overwrites)
    }

    fn facts(&self) -> Facts {
        let Dialect { separator, quoting, decimal_comma, .. } = *self.dialect();
        let mut facts = self.output.facts(self.dialect().name());
        let dialect = [
            ("separator", char::from(separator).escape_debug().to_string()),
            ("quoting", if quoting == Quoting::On { "on" } else { "off" }.into()),
            ("decimal mark", if decimal_comma { "a comma" } else { "a point" }.into()),
        ];
        facts.extend(dialect.map(|(subject, fact)| (subject.into(), fact)));
        facts
    }

    fn recovery(&self) -> Recovery {
        self.output.recovery()
    }

    fn save(&mut self) -> Result<Option<Saved>> {
        match self.columns.as_ref().map(FileColumns::save) {
            Some((count, paths)) => self.output.save(Some(count), &paths),
            None => self
                .output
                .save(self.restored.as_ref().and_then(|(count, _)| *count), &[]),
        }
    }

    fn restore(&mut self, section: &Section, restore_context: &RestoreContext<'_>) -> Result<()> {
        let header = self.header()?;
        let is_known = self.names.is_some() || !self.has_header;
        self.restored = Some(self.output.restore(
            section,
            is_known.then_some(&header),
            restore_context,
        )?);
        Ok(())
    }

    fn write(&mut self, batch: &mut CsvRows, piece: WriteContext<'_>) -> Result<()> {
        let Some(first) = batch.runs.first() else { return Ok(()) };
        let site = self.site;
        let columns = match &self.columns {
            Some(columns) => columns,
            None => {
                let columns = self
                    .first_columns(&batch.shapes[&first.signature], batch.line(0))
                    .map_err(|error| error.in_operator(site).at_row(batch.origins[0]))?;
                self.columns.insert(columns)
            }
        };
        if self.placements.len() > MOST_SHAPES {
            self.placements.clear();
        }
        let mut is_in_order = true;
        for ShapeRun { signature, .. } in &batch.runs {
            let place = || columns.place(&batch.shapes[signature]);
            is_in_order &= self.placements.entry(*signature).or_insert_with(place).is_in_order;
        }
        if is_in_order {
            return self.output.write(&batch.rows, piece.now);
        }
        let arranged = self.arrange(batch);
        self.output.write(&self.arranged, piece.now)?;
        arranged.map_err(|error| error.in_operator(site))
    }
}
