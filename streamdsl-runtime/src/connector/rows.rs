//! The decoder and encoder of connectors that exchange Rust values with the outside, and not bytes.

use super::{DecodeLog, Decoder, Encoder};
use crate::base::Result;

/// Leaves rows as they are. A chunk is a `Vec<T>`. A batch is a `Vec<(u32, T)>`, in which each row is
/// beside the number of the input record that caused it, for error messages.
pub struct Rows;

impl<T> Decoder<Vec<T>> for Rows {
    type Item = T;
    type Scratch = ();

    #[inline(always)]
    fn decode(
        &self,
        chunk: &mut Vec<T>,
        _scratch: &mut (),
        _log: &mut DecodeLog,
        mut emit: impl FnMut(u32, T) -> Result<()>,
    ) -> Result<()> {
        (0..)
            .zip(chunk.drain(..))
            .try_for_each(|(row, record)| emit(row, record))
    }
}

impl<T: Send + 'static> Encoder<T> for Rows {
    type Batch = Vec<(u32, T)>;

    #[inline(always)]
    fn encode(&self, batch: &mut Self::Batch, row: u32, value: T) -> Result<()> {
        batch.push((row, value));
        Ok(())
    }
}
