//! Tagged rows as bytes, for a merge in another process.

use super::Tagged;
use crate::checkpoint::{Decoder, Encoder};
use crate::data::{Data, Key};
use crate::error::{Error, ErrorKind};
use crate::flow::Flow;
use crate::stage::wire::Wire;

/// How a keyed operator can fail.
const FAILURES: [ErrorKind; 3] = [ErrorKind::Function, ErrorKind::Panic, ErrorKind::Checkpoint];

impl<K: Key, O: Data> Wire for Tagged<K, O> {
    fn pack(&self, out: &mut Encoder) -> Flow {
        let failure = self.failure.as_ref().map(|error| {
            let kind = FAILURES.iter().position(|&kind| kind == error.kind());
            (kind.unwrap_or(0), error.to_string(), error.row())
        });
        out.value(&(&self.runs, self.ends_piece, failure))?;
        out.checked_list::<_, O>(&self.rows)
    }

    fn unpack(&mut self, from: &mut Decoder<'_>) -> Flow {
        let failure: Option<(usize, String, Option<u32>)>;
        (self.runs, self.ends_piece, failure) = from.value()?;
        self.rows = from.value()?;
        self.failure = failure.map(|(kind, text, row)| {
            row.into_iter().fold(Error::new(FAILURES[kind], text), Error::at_row)
        });
        Ok(())
    }
}
