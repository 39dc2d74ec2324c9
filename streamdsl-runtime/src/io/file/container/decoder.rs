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
        let (header, origin) =
            chunk.origin.as_ref().expect("a chunk is polled before it is decoded");
        let at = |row: u32, error: Error| error.at_row(row).at(Some(origin.after(row)));
        let mut row = 0;
        for block in &chunk.blocks {
            let mut rest = header
                .records(block, buffer)
                .map_err(|why| at(row, unreadable(why)))?;
            for _ in 0..block.count {
                match header.schema.read_next(&mut rest, &self.times) {
                    Ok(record) => emit(row, record)?,
                    Err(why) => {
                        // The next record can be found only if this one is whole.
                        let raw = header.schema.skip_next(&mut rest);
                        let raw = raw.map_err(|why| at(row, damaged(why)))?;
                        if !chunk.skips_bad_records {
                            return Err(at(row, Error::new(ErrorKind::Record, why)));
                        }
                        log.add_bad(
                            row,
                            BadRecord::new(origin.after(row), why, raw.into()),
                            chunk.file,
                        );
                    }
                }
                row += 1;
            }
            if !rest.is_empty() {
                return Err(at(row, damaged(format!("{} bytes follow its records", rest.len()))));
            }
        }
        Ok(())
    }
}

#[cold]
pub(super) fn damaged(why: String) -> Error {
    Error::new(ErrorKind::Record, format!("a block is damaged: {why}"))
}
