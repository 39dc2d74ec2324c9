//! JSON Lines in and out.

use std::marker::PhantomData;

use memchr::memchr;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::file::{
    EncodedRows, FileBlock, FileOptions, FileReader, Format, Framing, LineWriter, NOT_UTF8,
    Rejects, sink_options, source_options, stray_start, time_options,
};
use super::{IntoSink, IntoSource, Location};
use crate::base::{Error, ErrorKind, Result, Site, opaque_debug};
use crate::connector::Encode;
use crate::formats::csv::PAD;
use crate::formats::json;
use crate::formats::json::{FastReader, JsonError};
use crate::time::TimeFormat;

/// A JSON Lines file of rows `T`, as a source or as a sink. See [`jsonl`].
#[must_use]
pub struct JsonLines<T> {
    options: FileOptions,
    rows: PhantomData<fn(T) -> T>,
}

opaque_debug!(JsonLines<T>);

/// A file with one JSON value on each line, or with `"-"` standard input or output.
///
/// As a source, it passes over blank lines. A record is bad if a key differs from an absent field's
/// name only in case or punctuation, if none of its keys is a field's, or if it has a key twice.
///
/// As a sink, it replaces the file. A float that is not finite stops the job.
pub fn jsonl<T>(location: impl Into<Location>) -> JsonLines<T> {
    JsonLines { options: FileOptions::new(location.into()), rows: PhantomData }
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
    type Scratch = FastReader;

    #[inline(always)]
    fn decode(
        &self,
        part: &FileBlock,
        fast: &mut FastReader,
        rejects: &mut Rejects,
        mut emit: impl FnMut(u32, T) -> Result<()>,
    ) -> Result<()> {
        let lines = &part.block.padded()[PAD..];
        // `text` is the valid UTF-8 from `base`, and `at` is counted from there too.
        let (mut base, mut text, mut at) = (0, valid_start(lines), 0);
        for row in 0.. {
            if base + at == lines.len() {
                break;
            }
            if at > text.len() {
                base += std::mem::take(&mut at);
                text = valid_start(&lines[base..]);
            }
            let (record, next_line) = match fast.read_line(text, at, &self.times) {
                Some(read) => read,
                None => {
                    let rest = &lines[base + at..];
                    let len = memchr(b'\n', rest).expect("a block ends with a newline");
                    match self.read_generally(&rest[..len]) {
                        Ok(Some(record)) => (record, at + len + 1),
                        other => {
                            if let Err(fault) = other {
                                rejects.add(&part.origin, row, fault.column, fault.reason)?;
                            }
                            at += len + 1;
                            continue;
                        }
                    }
                }
            };
            at = next_line;
            emit(row, record)?;
        }
        Ok(())
    }
}

impl<T: DeserializeOwned> Json<T> {
    /// Gives `None` for a blank line.
    #[inline(never)]
    fn read_generally(&self, line: &[u8]) -> Result<Option<T>, JsonError> {
        let fault = |reason| JsonError { column: None, reason };
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if let Some(why) = stray_start(line) {
            return Err(fault(why));
        }
        let line = simdutf8::basic::from_utf8(line);
        let line = line.map_err(|_| fault(format!("the text {NOT_UTF8}")))?;
        if line.trim_ascii_start().is_empty() {
            return Ok(None);
        }
        json::read(line, &self.times).map(Some)
    }
}

/// As much of `bytes` as is UTF-8.
fn valid_start(bytes: &[u8]) -> &str {
    simdutf8::compat::from_utf8(bytes)
        .unwrap_or_else(|error| valid_start(&bytes[..error.valid_up_to()]))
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
    type Batch = EncodedRows;

    fn encode(&self, batch: &mut EncodedRows, _row: u32, value: T) -> Result<()> {
        json::write(&value, &self.times, &mut batch.bytes)
            .map_err(|why| Error::new(ErrorKind::Record, format!("cannot write a row: {why}")))?;
        batch.bytes.push(b'\n');
        batch.end_row();
        Ok(())
    }
}
