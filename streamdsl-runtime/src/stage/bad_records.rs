//! A source whose bad records are a second output.

use crate::base::{BadRecord, Result};
use crate::connector::{DecodeLog, Decoder};
use crate::dataflow::MainOrSide;

/// Wraps a decoder, and emits each chunk's bad records after its good ones. Only a junction can see
/// both kinds, and it puts them back in order.
pub(crate) struct WithBadRecords<D>(pub(crate) D);

impl<C, D: Decoder<C>> Decoder<C> for WithBadRecords<D> {
    type Item = MainOrSide<D::Item, BadRecord>;
    type Scratch = D::Scratch;

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut C,
        scratch: &mut D::Scratch,
        log: &mut DecodeLog,
        mut emit: impl FnMut(u32, Self::Item) -> Result<()>,
    ) -> Result<()> {
        let decoded = self
            .0
            .decode(chunk, scratch, log, |row, good| emit(row, MainOrSide::Main(good)));
        log.routed += log.bad_records.len() as u64;
        // The bad records all come before any record that has failed, so their own failure wins.
        let mut bad_records = log.bad_records.drain(..);
        bad_records
            .try_for_each(|(row, bad)| emit(row, MainOrSide::Side(bad)))
            .and(decoded)
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.0.options()
    }
}
