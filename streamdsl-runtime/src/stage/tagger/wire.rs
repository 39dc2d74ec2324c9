//! Tagged rows as bytes, for a merge in another process.

use super::{Tagged, Tags};
use crate::base::{Data, Error, ErrorKind, Key, Result};
use crate::checkpoint::{StateDecoder, StateEncoder};
use crate::stage::wire::Wire;

/// The ways in which a keyed operator can fail. A failure's kind is sent as an index into this list.
const FAILURES: [ErrorKind; 3] = [ErrorKind::Function, ErrorKind::Panic, ErrorKind::Checkpoint];

/// `encoded` is not sent. Rows that are encoded before the merge go only to sinks, and so never leave their
/// process.
impl<K: Key, O: Data> Wire for Tagged<K, O> {
    fn pack(&self, out: &mut StateEncoder) -> Result<()> {
        let failure = self.failure.as_ref().map(|error| {
            let kind = FAILURES.iter().position(|&kind| kind == error.kind());
            (kind.unwrap_or(0), error.to_string(), error.row())
        });
        let Tags { runs, keys, rows, ends_piece, .. } = &self.tags;
        out.value(&(runs, keys.as_slice(), rows, ends_piece, failure))?;
        out.checked_list::<_, O>(&self.rows)
    }

    fn unpack(&mut self, from: &mut StateDecoder<'_>) -> Result<()> {
        let (keys, failure): (Vec<K>, Option<(usize, String, Option<u32>)>);
        let tags = &mut self.tags;
        tags.clear();
        (tags.runs, keys, tags.rows, tags.ends_piece, failure) = from.value()?;
        tags.keys = keys.into();
        self.rows = from.value()?;
        self.failure = failure.map(|(kind, text, row)| {
            row.into_iter().fold(Error::new(FAILURES[kind], text), Error::at_row)
        });
        Ok(())
    }
}
