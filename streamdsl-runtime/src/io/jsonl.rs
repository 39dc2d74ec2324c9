//! JSON Lines in and out.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::file::{
    Encoded, FileReader, Format, Framing, LineWriter, Options, Part, Rejects, sink_options,
    source_options, time_options,
};
use super::{IntoSink, IntoSource, Location};
use crate::error::{Error, ErrorKind, Site, excerpt};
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
/// As a source, it passes over blank lines. As a sink, it replaces the file, and writes a float
/// that is not finite as `null`.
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
            match self.times.lend(|| serde_json::from_str(line)) {
                Ok(record) => emit(row, record)?,
                Err(error) => {
                    let column = Some(error.column()).filter(|&column| column > 0);
                    rejects.add(&part.origin, row, column, explain(line, &error))?;
                }
            }
        }
        Ok(())
    }
}

/// Serde's message can hold any amount of the input, unescaped, and counts lines from this one.
#[cold]
pub(super) fn explain(line: &str, error: &serde_json::Error) -> String {
    const LONGEST: usize = 400;
    let whole = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    let mut rest = whole.strip_suffix(&place).unwrap_or(&whole).chars();
    let mut why = String::new();
    for c in rest.by_ref().take(LONGEST) {
        if c.is_control() { why.extend(c.escape_debug()) } else { why.push(c) }
    }
    why.extend(rest.next().map(|_| "..."));
    if !error.is_data() {
        why = format!("{} is not JSON: {why}", excerpt(line));
    }
    if error.is_eof() || line.starts_with("[{") {
        why += "; each line must hold one whole record";
    }
    why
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
        let written = self.times.lend(|| serde_json::to_writer(&mut batch.bytes, &value));
        written
            .map_err(|why| Error::new(ErrorKind::Record, format!("cannot write a row: {why}")))?;
        batch.bytes.push(b'\n');
        batch.end_row();
        Ok(())
    }
}
