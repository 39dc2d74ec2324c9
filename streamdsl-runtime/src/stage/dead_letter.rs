//! A source whose bad records are a second output.

use std::sync::Arc;

use crate::base::{BadRecord, Result};
use crate::checkpoint::{Facts, RestoreContext, Section, StateEncoder};
use crate::connector::{Boundedness, Division, Obstacle, OpenContext, Poll, Reader};
use crate::dataflow::{MainOrSide, Partitions};
use crate::report::Report;

/// Emits a chunk's bad records after its good ones. Only a junction can see both kinds, and it
/// puts them back in order.
pub(crate) struct WithBadRecords<R>(R);

impl<R: Reader> WithBadRecords<R> {
    pub(crate) fn new(mut reader: R) -> Self {
        reader.keep_bad_records();
        Self(reader)
    }
}

impl<R: Reader> Reader for WithBadRecords<R> {
    type Item = MainOrSide<R::Item, BadRecord>;
    /// With the number of bad records that the worker has emitted.
    type Chunk = (R::Chunk, u64);

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn progress(&self) -> Option<(u64, u64)> {
        self.0.progress()
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        self.0.obstacle()
    }

    fn partitions(&self) -> Option<Arc<Partitions>> {
        self.0.partitions()
    }

    fn partition((chunk, _): &Self::Chunk) -> usize {
        R::partition(chunk)
    }

    fn division(&self) -> Division {
        self.0.division()
    }

    fn boundedness(&self) -> Boundedness {
        self.0.boundedness()
    }

    #[cfg(feature = "cluster")]
    fn options(&self) -> Vec<(&'static str, String)> {
        self.0.options()
    }

    #[cfg(feature = "cluster")]
    fn checksum((chunk, _): &Self::Chunk) -> u32 {
        R::checksum(chunk)
    }

    fn has_caught_up(&self) -> bool {
        self.0.has_caught_up()
    }

    fn commit(&mut self) {
        self.0.commit();
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        self.0.layout()
    }

    fn facts(&self) -> Facts {
        self.0.facts()
    }

    fn save(&mut self, out: &mut StateEncoder) -> Result<()> {
        self.0.save(out)
    }

    fn restore(
        &mut self,
        sections: &[Section],
        restore_context: &RestoreContext<'_>,
    ) -> Result<()> {
        self.0.restore(sections, restore_context)
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        self.0.open(context)
    }

    fn read_ahead((chunk, _): &mut Self::Chunk) {
        R::read_ahead(chunk);
    }

    fn poll(&mut self, (chunk, _): &mut Self::Chunk, most: usize) -> Result<Poll> {
        self.0.poll(chunk, most)
    }

    #[inline(always)]
    fn decode(
        (chunk, count): &mut Self::Chunk,
        mut emit: impl FnMut(u32, Self::Item) -> Result<()>,
    ) -> Result<()> {
        let outcome = R::decode(chunk, |row, record| emit(row, MainOrSide::Main(record)));
        let bad = R::take_bad_records(chunk);
        *count += bad.len() as u64;
        // These come before any record that has failed.
        bad.into_iter()
            .try_for_each(|(row, bad)| emit(row, MainOrSide::Side(bad)))
            .and(outcome)
    }

    fn report((chunk, _): &Self::Chunk, report: &mut Report) {
        R::report(chunk, report);
    }

    fn routed_bad_records((_, count): &Self::Chunk) -> u64 {
        *count
    }
}
