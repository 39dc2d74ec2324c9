//! Makes rows of decoded arrays, on any worker.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::cutter::Rows;
use super::reader::ParquetChunk;
use crate::base::{BadRecord, Error, ErrorKind, Result};
use crate::connector::{DecodeLog, Decoder};
use crate::time::TimeFormat;

pub struct ParquetDecoder<T> {
    times: TimeFormat,
    rows: PhantomData<fn() -> T>,
}

impl<T> ParquetDecoder<T> {
    pub(crate) fn new(times: TimeFormat) -> Self {
        Self { times, rows: PhantomData }
    }
}

impl<T: DeserializeOwned> ParquetDecoder<T> {
    /// Gives `None` for a bad record that the job goes on after.
    #[inline(never)]
    fn read_with_care(
        &self,
        rows: &Rows,
        row: u32,
        skips: bool,
        log: &mut DecodeLog,
    ) -> Result<Option<T>> {
        let why = match rows
            .array
            .read_with_care(rows.range.start + row as usize, &self.times)
        {
            Ok(record) => return Ok(Some(record)),
            Err(why) => why,
        };
        let position = rows.origin().after(row);
        if !skips {
            return Err(Error::new(ErrorKind::Record, why).at_row(row).at(Some(position)));
        }
        // A row has no bytes of its own.
        log.add_bad(row, BadRecord::new(position, why, Default::default()), rows.file.number);
        Ok(None)
    }
}

impl<T: DeserializeOwned> Decoder<ParquetChunk> for ParquetDecoder<T> {
    type Item = T;
    type Scratch = ();

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut ParquetChunk,
        _scratch: &mut (),
        log: &mut DecodeLog,
        mut emit: impl FnMut(u32, T) -> Result<()>,
    ) -> Result<()> {
        let rows = chunk.rows.take().expect("a chunk is polled before it is decoded");
        let quick = rows.array.quick_rows().filter(|_| rows.file.is_quick);
        for (row, at) in (0..).zip(rows.range.clone()) {
            // A closure here would not be inlined.
            let record =
                match if let Some(quick) = quick { quick.read(at, &self.times) } else { None } {
                    Some(record) => record,
                    None => match self.read_with_care(&rows, row, chunk.skips_bad_records, log)? {
                        Some(record) => record,
                        None => continue,
                    },
                };
            emit(row, record)?;
        }
        Ok(())
    }
}
