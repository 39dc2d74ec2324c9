//! JSON Lines in and out.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::file::{
    Encoded, FileReader, Format, Framing, LineWriter, Options, Part, Rejects, sink_options,
    source_options, time_options,
};
use super::{IntoSink, IntoSource, Location, json};
use crate::error::{Error, ErrorKind, Site};
use crate::flow::Flow;
use crate::stage::Encode;
use crate::time::TimeFormat;

/// A JSON Lines file of rows `T`, as a source or as a sink. See [`jsonl`].
#[must_use]
pub struct JsonLines<T> {
    options: Options,
    rows: PhantomData<fn(T) -> T>,
}

/// A file with one JSON value on each line, or with `"-"` standard input or output.
///
/// As a source, it passes over blank lines. A record is bad if a key differs from an absent field's
/// name only in case or punctuation, if none of its keys is a field's, or if it has a key twice.
///
/// As a sink, it replaces the file. A float that is not finite stops the job.
pub fn jsonl<T>(location: impl Into<Location>) -> JsonLines<T> {
    JsonLines { options: Options::new(location.into()), rows: PhantomData }
}

impl<T> JsonLines<T> {
    source_options!();
    time_options!();
    sink_options!();

    fn format(&self) -> Json<T> {
        Json { times: self.options.times.clone(), rows: PhantomData }
    }
}

pub struct Json<T> {
    times: TimeFormat,
    rows: PhantomData<fn(T) -> T>,
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + 'static> IntoSource for JsonLines<T> {
    type Item = T;
    type Reader = FileReader<Json<T>>;

    fn into_reader(self) -> Self::Reader {
        let format = self.format();
        FileReader::new("jsonl", self.options, Framing::LINES, format)
    }
}

impl<T: DeserializeOwned + 'static> Format for Json<T> {
    type Item = T;
    type Scratch = ();

    #[inline(always)]
    fn decode(
        &self,
        part: &Part,
        _scratch: &mut (),
        rejects: &mut Rejects,
        mut emit: impl FnMut(u32, T) -> Flow,
    ) -> Flow {
        for (row, line) in (0..).zip(part.block.texts()) {
            let line = match line {
                Ok(line) => line,
                Err(why) => {
                    rejects.add(&part.origin, row, None, why)?;
                    continue;
                }
            };
            if line.trim_ascii_start().is_empty() {
                continue;
            }
            match json::read(line, &self.times) {
                Ok(record) => emit(row, record)?,
                Err(fault) => rejects.add(&part.origin, row, fault.column, fault.reason)?,
            }
        }
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoSink<T> for JsonLines<T> {
    type Encoder = Json<T>;
    type Writer = LineWriter;

    fn split(self, _site: Site) -> (Json<T>, LineWriter) {
        (self.format(), LineWriter::new("jsonl", self.options))
    }
}

impl<T: Serialize> Encode<T> for Json<T> {
    type Batch = Encoded;

    fn encode(&self, batch: &mut Encoded, _row: u32, value: T) -> Flow {
        json::write(&value, &self.times, &mut batch.bytes)
            .map_err(|why| Error::new(ErrorKind::Record, format!("cannot write a row: {why}")))?;
        batch.bytes.push(b'\n');
        batch.end_row();
        Ok(())
    }
}
