//! Events of JSON as the lines of a file.

use std::marker::PhantomData;

use serde::Serialize;

use super::{Decoded, Encoded, EventReader, EventWriter, Mode, Options, RowChange, Scratch};
use crate::base::{Error, ErrorKind, Result};
use crate::formats::{Format, Framing, ReadFormat, WriteFormat};
use crate::time::TimeFormat;

const NAME: &str = "debezium_json";

/// Reads each line in the mode `M`.
pub struct EventLines<M> {
    options: Options,
    times: TimeFormat,
    framing: Framing,
    mode: PhantomData<fn() -> M>,
}

impl<M> EventLines<M> {
    pub(crate) fn new(options: Options, times: TimeFormat, framing: Framing) -> Self {
        Self { options, times, framing, mode: PhantomData }
    }
}

impl<M: Mode> Format for EventLines<M> {
    fn name(&self) -> &'static str {
        // An offset in a checkpoint means something else in each of these.
        if self.framing.relining.is_some() { "indented debezium_json" } else { NAME }
    }
}

impl<M: Mode> ReadFormat for EventLines<M> {
    type Item = Decoded<M::Item>;
    type Scratch = Scratch;

    #[inline]
    fn decode_record(&self, line: &[u8], scratch: &mut Scratch) -> Result<Self::Item, String> {
        let reader = EventReader { options: &self.options, times: &self.times };
        match line.trim_ascii() {
            b"" => Ok(Decoded::Other),
            // So Kafka's console consumer prints one.
            b"null" => Ok(Decoded::Tombstone),
            b"{" => {
                Err("the line has no whole event; if events span lines, add `.indented()`".into())
            }
            [b'[', ..] => Err("the events must follow each other, and not be in an array".into()),
            line => reader.read::<M>(Encoded::Json(line), None, scratch),
        }
    }

    fn framing(&self) -> Framing {
        self.framing.clone()
    }

    fn dialect(&self) -> String {
        format!("{:?}", self.options)
    }
}

impl Format for EventWriter {
    fn name(&self) -> &'static str {
        // A restored sink must not go on in the other form.
        if self.envelopes.is_some() { "enveloped debezium_json" } else { NAME }
    }
}

impl<R: Serialize> WriteFormat<RowChange<R>> for EventWriter {
    fn encode_record(&self, change: &RowChange<R>, out: &mut Vec<u8>) -> Result<()> {
        let written = self.json(change, out);
        written.map_err(|why| Error::new(ErrorKind::Record, format!("cannot write a row: {why}")))
    }
}
