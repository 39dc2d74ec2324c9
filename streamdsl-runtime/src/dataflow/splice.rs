//! Rows that are encoded on their keys' workers, and put in order afterwards by copying their bytes.

use std::any::Any;

use super::StepContext;
use crate::base::Result;

/// Names one row in one of several batches. A list of picks is the order that a merge has worked out.
#[derive(Clone, Copy)]
pub struct Pick {
    /// The index of the batch that has the row. A merge has one such *lane* for each sending worker.
    pub(crate) lane: u32,
    /// The row's index within that batch.
    pub(crate) index: u32,
    /// The source record that caused the row, as in [`Meta::row`](super::Meta). It replaces the row number
    /// that the encoder was given.
    pub(crate) origin: u32,
}

/// Appends the picked rows of several batches to another, which is then written as if they had been
/// encoded into it. Nothing is ever encoded into a batch that is spliced into.
pub type Splice<B> = fn(&mut B, &[&B], &[Pick]);

/// What one worker has encoded for one sink. Only that sink knows the type.
pub type EncodedPart = Box<dyn Any + Send>;

/// The end of a chain that [encodes before the merge](super::Consumer::encodes_before_merge).
///
/// On a key's worker, such a chain is given each row's index in the worker's output batch as
/// [`Meta::row`](super::Meta). The index tells which row has failed, and which rows have reached which
/// sink.
pub trait SplicedSink {
    /// Called on a key's worker before any row. From then on the sink keeps its encoded rows for
    /// `hand_over`, and sends none to the writer.
    fn keep_rows(&mut self);

    /// Called on a key's worker. Moves what was encoded for the batch's first `rows` rows into `part`, and
    /// takes the buffers of `part` for reuse.
    fn hand_over(&mut self, rows: u32, part: &mut Option<EncodedPart>);

    /// Called on the merging worker. Sends the picked rows of `lanes` to the writer, in the order of
    /// `picks`.
    fn splice(
        &mut self,
        lanes: &[&EncodedPart],
        picks: &[Pick],
        cx: &mut StepContext<'_>,
    ) -> Result<()>;
}
