//! Rows that are encoded on their keys' workers, and put in order afterwards by copying their bytes.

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
