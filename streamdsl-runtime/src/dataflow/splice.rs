//! Rows that are encoded on their keys' workers, and put in order afterwards by copying their bytes.

use std::any::Any;

use super::StepContext;
use crate::base::Result;

/// One row of one of several batches.
#[derive(Clone, Copy)]
pub struct Pick {
    /// Which batch has it.
    pub(crate) lane: u32,
    /// Its place among that batch's rows.
    pub(crate) index: u32,
    /// The source record that caused it, as in [`Meta::row`](super::Meta). It replaces the row
    /// number that the encoder was given.
    pub(crate) origin: u32,
}

/// Appends the picked rows of several batches to another, which is then written as if they had been
/// encoded into it. Nothing is ever encoded into a batch that is spliced into.
pub type Splice<B> = fn(&mut B, &[&B], &[Pick]);

/// What one worker has encoded for one sink. Only that sink knows the type.
pub type EncodedPart = Box<dyn Any + Send>;

/// The end of a chain that [encodes before the merge](super::Consumer::encodes_before_merge).
///
/// On a key's worker, such a chain is given each row's index in its part as [`Meta::row`](super::Meta).
/// That tells which row has failed, and which rows have reached which sink.
pub trait SplicedSink {
    /// On a key's worker, before any row: keep the encoded rows for `hand_over`, and send none.
    fn keep_rows(&mut self);

    /// On a key's worker: moves what has come of the part's first `rows` rows into `part`, whose
    /// buffers it takes in return.
    fn hand_over(&mut self, rows: u32, part: &mut Option<EncodedPart>);

    /// On the merging worker: sends the picked rows of each lane's part to the writer.
    fn splice(
        &mut self,
        lanes: &[&EncodedPart],
        picks: &[Pick],
        cx: &mut StepContext<'_>,
    ) -> Result<()>;
}
