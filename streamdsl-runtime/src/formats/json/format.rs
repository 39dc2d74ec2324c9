//! JSON as a format: one value to a message or to a line, or the records of a document.

use std::marker::PhantomData;

use memchr::memchr;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::document::Layout;
use super::fast::FastReader;
use super::write::write;
use super::{JsonError, hints, read};
use crate::base::{Error, ErrorKind, Result};
use crate::formats::{
    Format, Framing, NOT_UTF8, PAD, ReadFormat, Rejects, SourceBlock, WriteFormat, stray_start,
};
use crate::time::TimeFormat;

/// Reads records `T` from JSON, and writes rows of any type as JSON.
pub struct JsonFormat<T = ()> {
    times: TimeFormat,
    skips_nulls: bool,
    /// For a file that is not JSON Lines: where it has its records, and the lines to skip before its JSON.
    document: Option<(Layout, u64)>,
    records: PhantomData<fn() -> T>,
}

impl<T> JsonFormat<T> {
    /// JSON whose timestamps are spelled as `times` says.
    pub fn new(times: TimeFormat) -> Self {
        Self { times, skips_nulls: false, document: None, records: PhantomData }
    }

    pub(crate) fn skipping_nulls(self, skips_nulls: bool) -> Self {
        Self { skips_nulls, ..self }
    }

    pub(crate) fn in_document(self, layout: Layout, title_lines: u64) -> Self {
        Self { document: Some((layout, title_lines)), ..self }
    }
}

/// Reads one JSON value, for a caller that chooses the type record by record. An error is the reason
/// why the record is bad.
pub fn read_json<T: DeserializeOwned>(text: &str, times: &TimeFormat) -> Result<T, String> {
    read(text, times).map_err(|error| error.reason)
}

impl<T: 'static> Format for JsonFormat<T> {
    fn name(&self) -> &'static str {
        // An offset in a checkpoint means something else in each of these.
        match &self.document {
            None => "jsonl",
            Some((Layout::Values, _)) => "json",
            Some((Layout::Array(_), _)) => "json array",
        }
    }
}

impl<T: Serialize, R: 'static> WriteFormat<T> for JsonFormat<R> {
    fn encode_record(&self, row: &T, out: &mut Vec<u8>) -> Result<()> {
        write(row, &self.times, out).map_err(|why| Error::new(ErrorKind::Record, why))
    }

    /// JSON escapes line ends, so none is searched for.
    fn encode_line(&self, row: &T, out: &mut Vec<u8>) -> Result<()> {
        self.encode_record(row, out)
            .map_err(|why| why.during("cannot write a row"))?;
        out.push(b'\n');
        Ok(())
    }
}

impl<T: DeserializeOwned + 'static> ReadFormat for JsonFormat<T> {
    type Item = T;
    type Scratch = FastReader;

    fn decode_record(&self, bytes: &[u8], _fast: &mut FastReader) -> Result<T, String> {
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| "the value is not UTF-8")?;
        read_json(text, &self.times)
    }

    fn framing(&self) -> Framing {
        let Some((layout, title_lines)) = self.document.clone() else { return Framing::LINES };
        layout.framing(title_lines)
    }

    fn dialect(&self) -> String {
        format!("{:?}", (self.skips_nulls, &self.document))
    }

    #[inline(always)]
    fn decode_block(
        &self,
        block: &SourceBlock<'_>,
        fast: &mut FastReader,
        rejects: &mut Rejects,
        mut emit: impl FnMut(u32, T) -> Result<()>,
    ) -> Result<()> {
        let lines = &block.block.padded()[PAD..];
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
            let may_skip = self.skips_nulls && may_be_null(&lines[base + at..]);
            let read = if may_skip { None } else { fast.read_line(text, at, &self.times) };
            let (record, next_line) = match read {
                Some(read) => read,
                None => {
                    let rest = &lines[base + at..];
                    let len = memchr(b'\n', rest).expect("a block ends with a newline");
                    match self.read_generally(&rest[..len], block.is_first && row == 0) {
                        Ok(Some(record)) => (record, at + len + 1),
                        other => {
                            if let Err(fault) = other {
                                rejects.add(block.origin, row, fault.column, fault.reason)?;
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

impl<T: DeserializeOwned> JsonFormat<T> {
    /// Reads a line that the fast reader has given up on. Gives `None` for one that is passed over.
    #[inline(never)]
    fn read_generally(&self, line: &[u8], is_first: bool) -> Result<Option<T>, JsonError> {
        let fault = |reason| JsonError { column: None, reason };
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if let Some(why) = stray_start(line) {
            return Err(fault(why));
        }
        let line = simdutf8::basic::from_utf8(line);
        let line = line.map_err(|_| fault(format!("the text {NOT_UTF8}")))?;
        match line.trim_ascii() {
            "" => return Ok(None),
            "null" if self.skips_nulls => return Ok(None),
            _ => {}
        }
        read(line, &self.times).map(Some).map_err(|mut error| {
            let layout = self.document.as_ref().map(|(layout, _)| layout);
            error.reason.extend(hints::for_record(line, layout, is_first));
            error
        })
    }
}

/// Whether the line at the start of `lines` begins as `null` does.
#[inline]
fn may_be_null(lines: &[u8]) -> bool {
    lines.iter().find(|byte| !matches!(byte, b' ' | b'\t' | b'\r')) == Some(&b'n')
}

/// As much of `bytes` as is UTF-8.
fn valid_start(bytes: &[u8]) -> &str {
    simdutf8::compat::from_utf8(bytes)
        .unwrap_or_else(|error| valid_start(&bytes[..error.valid_up_to()]))
}
