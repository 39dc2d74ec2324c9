//! Makes records of a container file's blocks, on any worker.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::cutter::unreadable;
use super::reader::ContainerChunk;
use crate::base::{BadRecord, Error, ErrorKind, Result};
use crate::connector::{DecodeLog, Decoder};
use crate::time::TimeFormat;

pub struct ContainerDecoder<T> {
    times: TimeFormat,
    rows: PhantomData<fn() -> T>,
}

impl<T> ContainerDecoder<T> {
    pub(crate) fn new(times: TimeFormat) -> Self {
        Self { times, rows: PhantomData }
    }
}

impl<T: DeserializeOwned> ContainerDecoder<T> {
    /// Gives `None` for a bad record that the job goes on after.
    #[inline(never)]
    fn read_with_care(
        &self,
        chunk: &ContainerChunk,
        row: u32,
        rest: &mut &[u8],
        log: &mut DecodeLog,
    ) -> Result<Option<T>> {
        let why = match chunk.origin().0.schema.read_with_care(rest, &self.times) {
            Ok(record) => return Ok(Some(record)),
            Err(why) => why,
        };
        // The next record can be found only if this one is whole.
        let raw = next_record(chunk, row, rest)?;
        reject(chunk, row, raw, why, log).map(|()| None)
    }
}

impl<T: DeserializeOwned> Decoder<ContainerChunk> for ContainerDecoder<T> {
    type Item = T;
    /// The present block, decompressed.
    type Scratch = Vec<u8>;

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut ContainerChunk,
        buffer: &mut Vec<u8>,
        log: &mut DecodeLog,
        mut emit: impl FnMut(u32, T) -> Result<()>,
    ) -> Result<()> {
        let schema = &chunk.origin().0.schema;
        each_record(
            chunk,
            buffer,
            #[inline(always)]
            |row, rest| {
                let record = match schema.read_quickly(rest, &self.times) {
                    Some(record) => record,
                    None => match self.read_with_care(chunk, row, rest, log)? {
                        Some(record) => record,
                        None => return Ok(()),
                    },
                };
                emit(row, record)
            },
        )
    }
}

/// Calls `take` with the number of each record, and the rest of its block. It must move past the record.
#[inline(always)]
pub(super) fn each_record(
    chunk: &ContainerChunk,
    buffer: &mut Vec<u8>,
    mut take: impl FnMut(u32, &mut &[u8]) -> Result<()>,
) -> Result<()> {
    let (header, _) = chunk.origin();
    let mut next_row = 0;
    for block in &chunk.blocks {
        let mut rest = header
            .records(block, buffer)
            .map_err(|why| at(chunk, next_row, unreadable(why)))?;
        let rows = next_row..next_row + block.count as u32;
        next_row = rows.end;
        for row in rows {
            take(row, &mut rest)?;
        }
        if !rest.is_empty() {
            return Err(at(
                chunk,
                next_row,
                damaged(format!("{} bytes follow its records", rest.len())),
            ));
        }
    }
    Ok(())
}

/// Moves past a record, and gives its bytes.
pub(super) fn next_record<'b>(
    chunk: &ContainerChunk,
    row: u32,
    rest: &mut &'b [u8],
) -> Result<&'b [u8]> {
    chunk
        .origin()
        .0
        .schema
        .skip_next(rest)
        .map_err(|why| at(chunk, row, damaged(why)))
}

/// Logs a bad record, or fails with it if the job does not skip those.
#[cold]
pub(super) fn reject(
    chunk: &ContainerChunk,
    row: u32,
    raw: &[u8],
    why: String,
    log: &mut DecodeLog,
) -> Result<()> {
    if !chunk.skips_bad_records {
        return Err(at(chunk, row, Error::new(ErrorKind::Record, why)));
    }
    log.add_bad(row, BadRecord::new(chunk.origin().1.after(row), why, raw.into()), chunk.file);
    Ok(())
}

#[cold]
fn at(chunk: &ContainerChunk, row: u32, error: Error) -> Error {
    error.at_row(row).at(Some(chunk.origin().1.after(row)))
}

#[cold]
pub(super) fn damaged(why: String) -> Error {
    Error::new(ErrorKind::Record, format!("a block is damaged: {why}"))
}
