//! Turns a JSON document into JSON Lines as it is read, in memory that does not depend on its size.
//!
//! `outline` follows the objects and arrays around the records, and `extent` finds where each record or
//! skipped value ends. Neither parses a record: that is left to the workers.

mod extent;
mod outline;

use std::io::{self, Read};
use std::sync::Arc;

use memchr::{memchr, memchr_iter, memrchr};

use self::outline::Outline;
use crate::formats::Framing;
use crate::formats::framing::Relining;

const READ_SIZE: usize = 1 << 16;

/// Where a document has its records.
#[derive(Clone, Debug)]
pub(crate) enum Layout {
    /// Each value at the top is a record.
    Values,
    /// The records are the items of the array that these keys or indices lead to, in each value at the top.
    Array(Vec<String>),
}

impl Layout {
    /// That of a file which has so many lines before its JSON.
    pub(crate) fn framing(self, title_lines: u64) -> Framing {
        let relining: Relining =
            Arc::new(move |text| Box::new(RecordLines::new(text, self.clone(), title_lines)));
        Framing { relining: Some(relining), ..Framing::LINES }
    }

    /// `path` has keys with dots between them, or is a JSON Pointer.
    pub(crate) fn array_at(path: &str) -> Self {
        let unescaped = |key: &str| key.replace("~1", "/").replace("~0", "~");
        Self::Array(match path.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(unescaped).collect(),
            None if path.is_empty() => Vec::new(),
            None => path.split('.').map(String::from).collect(),
        })
    }
}

/// What is wrong with a document's structure, and the offset in the present input at which that shows.
struct Fault {
    at: usize,
    why: String,
}

/// Gives each record of a document as one line, as soon as its bytes have come. A fault in the document
/// is an error, which follows the records before it.
pub(super) struct RecordLines<R> {
    text: R,
    outline: Outline,
    /// The lines of a title that are still to be passed over.
    title_lines: u64,
    input: Box<[u8]>,
    /// The place in the document of the next input.
    place: Place,
    output: io::Cursor<Vec<u8>>,
    /// Set once there is no more to read.
    end: Option<Result<(), String>>,
}

/// A line and a byte in it, both counted from 0.
#[derive(Clone, Copy, Default)]
struct Place {
    line: u64,
    column: u64,
}

impl Place {
    fn after(self, bytes: &[u8]) -> Self {
        let line = self.line + memchr_iter(b'\n', bytes).count() as u64;
        let column = match memrchr(b'\n', bytes) {
            Some(last) => (bytes.len() - last - 1) as u64,
            None => self.column + bytes.len() as u64,
        };
        Self { line, column }
    }
}

impl<R: Read> RecordLines<R> {
    pub(super) fn new(text: R, layout: Layout, title_lines: u64) -> Self {
        Self {
            text,
            outline: Outline::new(layout),
            title_lines,
            input: vec![0; READ_SIZE].into(),
            place: Place::default(),
            output: io::Cursor::default(),
            end: None,
        }
    }

    /// Makes one read of the text, and replaces the output with what that gives.
    fn refill(&mut self) -> io::Result<()> {
        let len = self.text.read(&mut self.input)?;
        self.output.set_position(0);
        let (mut input, output) = (&self.input[..len], self.output.get_mut());
        output.clear();
        while self.title_lines > 0 && !input.is_empty() {
            let end = memchr(b'\n', input).inspect(|_| self.title_lines -= 1);
            let title;
            (title, input) = input.split_at(end.map_or(input.len(), |end| end + 1));
            self.place = self.place.after(title);
        }
        let outcome = match len {
            0 => self.outline.finish(output),
            _ => self.outline.take(input, output),
        };
        if len == 0 || outcome.is_err() {
            self.end = Some(outcome.map_err(|Fault { at, why }| {
                let Place { line, column } = self.place.after(&input[..at]);
                format!("at line {}, column {}: {why}", line + 1, column + 1)
            }));
        }
        self.place = self.place.after(input);
        Ok(())
    }
}

impl<R: Read> Read for RecordLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.position() == self.output.get_ref().len() as u64 {
            match &self.end {
                None => self.refill()?,
                Some(Ok(())) => return Ok(0),
                Some(Err(why)) => return Err(io::Error::new(io::ErrorKind::InvalidData, &**why)),
            }
        }
        self.output.read(buffer)
    }
}
