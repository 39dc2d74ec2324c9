//! Gives each record of a container file, as its bytes, to a format that does not read it through serde.

use super::decoder::{each_record, next_record, reject};
use super::reader::ContainerChunk;
use crate::base::Result;
use crate::connector::{DecodeLog, Decoder};
use crate::formats::avro::Schema;

pub trait RawFormat: Send + Sync {
    type Item;
    type Scratch: Default;

    /// An error says why the record is bad.
    fn decode(
        &self,
        record: &[u8],
        schema: &Schema,
        scratch: &mut Self::Scratch,
    ) -> Result<Self::Item, String>;
}

pub struct RawDecoder<F>(pub(crate) F);

impl<F: RawFormat> Decoder<ContainerChunk> for RawDecoder<F> {
    type Item = F::Item;
    /// The present block, decompressed, and what the format keeps.
    type Scratch = (Vec<u8>, F::Scratch);

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut ContainerChunk,
        (buffer, scratch): &mut Self::Scratch,
        log: &mut DecodeLog,
        mut emit: impl FnMut(u32, F::Item) -> Result<()>,
    ) -> Result<()> {
        let schema = &chunk.origin().0.schema;
        each_record(chunk, buffer, |row, rest| {
            let raw = next_record(chunk, row, rest)?;
            match self.0.decode(raw, schema, scratch) {
                Ok(record) => emit(row, record),
                Err(why) => reject(chunk, row, raw, why, log),
            }
        })
    }
}
