//! The half of a source that makes records of a chunk, on any worker.

use crate::base::{BadRecord, Result};
use crate::report::Report;

/// Makes records of the chunks `C` of a [`SplitReader`](super::SplitReader).
///
/// All workers share one decoder. The pipeline's first operators are inlined into `emit`, so `decode`
/// should be `#[inline(always)]`, and call `emit` from one place.
pub trait Decoder<C>: Send + Sync {
    /// The type of the records.
    type Item;

    /// What each worker keeps from chunk to chunk, such as buffers.
    type Scratch: Default;

    /// Emits each good record with its *row*: how far it lies after the position that `poll` gave for
    /// the chunk. It stops at the first error, whether its own or that of `emit`.
    fn decode(
        &self,
        chunk: &mut C,
        scratch: &mut Self::Scratch,
        log: &mut DecodeLog,
        emit: impl FnMut(u32, Self::Item) -> Result<()>,
    ) -> Result<()>;

    /// The options that all processes which divide the input must agree on. Each is a subject and
    /// its value.
    fn options(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

/// Where one worker's decoder notes the records that it does not emit, so that none vanishes unseen.
#[derive(Default)]
pub struct DecodeLog {
    /// The bad records of the present chunk, with their rows.
    pub(crate) bad_records: Vec<(u32, BadRecord)>,
    /// How many bad records this worker has sent to a stream of their own.
    pub(crate) routed: u64,
    /// This worker's totals so far.
    pub(crate) report: Report,
}

impl DecodeLog {
    /// Notes a bad record that the job goes on after. Rows must ascend. If the source reads its splits
    /// one after another, `split` is their number, by which the report finds the first bad record.
    pub fn add_bad(&mut self, row: u32, record: BadRecord, split: usize) {
        self.report.bad_records += 1;
        if self.report.first_bad.is_none() {
            (self.report.first_bad, self.report.first_bad_file) = (Some(record.clone()), split);
        }
        self.bad_records.push((row, record));
    }

    /// Counts a message that was skipped because it has no value.
    pub fn add_null(&mut self) {
        self.report.null_values += 1;
    }
}
