//! The half of a CSV file's writing that runs on any worker.
//!
//! It encodes rows with their cells in the row's own order, and notes where the shape of the rows
//! changes. The `assembler` then moves cells into their columns, if that is needed.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::Serialize;
use smallvec::SmallVec;

use super::line::{CsvLine, RecentCells, Signature, Style};
use super::shape::RowShape;
use crate::base::Result;
use crate::connector::Encoder;
use crate::dataflow::{Batch, Pick, Splice};
use crate::formats::EncodedRows;

/// Hash maps can give every row a new shape, so only this many are kept from batch to batch.
pub(super) const MOST_SHAPES: usize = 256;

pub struct CsvEncoder(pub(crate) Style);

/// A batch of encoded rows, with the shape of each.
#[derive(Default)]
pub struct CsvRows {
    pub(super) rows: EncodedRows,
    pub(super) runs: Vec<ShapeRun>,
    /// Those of `runs`, and some from earlier batches.
    pub(super) shapes: HashMap<Signature, RowShape>,
    /// The place in the step of each row's input record.
    pub(super) origins: Vec<u32>,
    /// It outlasts the rows, since a batch is only ever used for one sink.
    recent: RecentCells,
}

/// Consecutive rows of one shape.
pub(super) struct ShapeRun {
    pub(super) signature: Signature,
    /// The first one's place in the batch.
    pub(super) start: usize,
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

    /// Appends the picked rows of several batches. See [`Splice`].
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

    pub(super) fn line(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.rows.ends[before]);
        &self.rows.bytes[start..self.rows.ends[index]]
    }
}

impl<T: Serialize> Encoder<T> for CsvEncoder {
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
