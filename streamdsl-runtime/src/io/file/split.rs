//! Cuts a stream of bytes at record boundaries. This is the only serial part of reading.

use std::io::{self, ErrorKind as IoKind};

use memchr::memchr_iter;

use super::bytes::Bytes;
use super::scan::{LineEnd, Scan};
use super::text::{NOT_UTF8, stray_start};
use crate::io::csv::PAD;

/// A read for one record is short, since all that follows the record is copied.
const SHORT_READ: usize = 256;

/// Padding, then whole records that end in a newline.
#[derive(Clone, Default)]
pub(in crate::io) struct Block {
    /// Longer than `len`, so that it need not be zeroed for each read.
    buffer: Vec<u8>,
    len: usize,
    pub(in crate::io) lines: usize,
}

impl Block {
    pub(in crate::io) fn padded(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub(super) fn records(&self) -> &[u8] {
        &self.buffer[PAD..self.len]
    }

    pub(super) fn records_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[PAD..self.len]
    }

    /// Without their line ends.
    #[inline]
    pub(in crate::io) fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let (records, mut start) = (self.records(), 0);
        memchr_iter(b'\n', records).map(move |end| {
            without_line_end(&records[std::mem::replace(&mut start, end + 1)..=end])
        })
    }

    /// Each line as text, or else why it is a bad record.
    #[inline]
    pub(in crate::io) fn texts(&self) -> impl Iterator<Item = Result<&str, String>> {
        self.lines().map(|line| match stray_start(line) {
            Some(why) => Err(why),
            None => simdutf8::basic::from_utf8(line).map_err(|_| format!("the text {NOT_UTF8}")),
        })
    }

    /// Makes it hold these records, of which the last may lack its line end.
    pub(in crate::io) fn hold(&mut self, records: &[u8]) {
        self.clear();
        self.push(records);
        if !records.ends_with(b"\n") {
            self.push(b"\n");
        }
        self.lines = memchr_iter(b'\n', self.records()).count();
    }

    pub(super) fn clear(&mut self) {
        (self.len, self.lines) = (0, 0);
        self.push(&[b'\n'; PAD]);
    }

    fn spare(&mut self, len: usize) -> &mut [u8] {
        if self.buffer.len() < self.len + len {
            self.buffer.resize(self.len + len, 0);
        }
        &mut self.buffer[self.len..self.len + len]
    }

    fn push(&mut self, bytes: &[u8]) {
        self.spare(bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
    }
}

#[inline]
pub(super) fn without_line_end(record: &[u8]) -> &[u8] {
    let record = record.strip_suffix(b"\n").unwrap_or(record);
    record.strip_suffix(b"\r").unwrap_or(record)
}

pub(super) struct Splitter {
    bytes: Bytes,
    read_size: usize,
    max_record: usize,
    /// What was read beyond the last block.
    rest: Vec<u8>,
    has_ended: bool,
}

pub(super) enum Fault {
    Read(io::Error),
    TooLong { in_quotes: bool },
}

impl Splitter {
    pub(super) fn new(bytes: Bytes, read_size: usize, max_record: usize) -> Self {
        Self { bytes, read_size, max_record, rest: Vec::new(), has_ended: false }
    }

    /// Fills `block` as soon as one record is complete, with that one if `wants_one`, or else with
    /// all that are. Gives the number of bytes that it took, which is 0 at the end.
    pub(super) fn next(
        &mut self,
        block: &mut Block,
        separator: Option<u8>,
        wants_one: bool,
        line_end: &mut LineEnd,
    ) -> Result<usize, Fault> {
        block.clear();
        block.push(&self.rest);
        self.rest.clear();
        let mut scan = Scan::new(separator, wants_one);
        let taken = loop {
            let so_far = block.len - PAD;
            if let Some(end) = scan.boundary(block.records_mut(), line_end, self.has_ended) {
                self.rest.extend_from_slice(&block.records()[end..]);
                block.len = PAD + end;
                break end;
            }
            if self.has_ended {
                if !block.padded().ends_with(b"\n") {
                    block.push(b"\n");
                }
                break so_far;
            }
            if so_far > self.max_record {
                return Err(Fault::TooLong { in_quotes: scan.in_quotes });
            }
            // Reads grow with a long record, but stop just past the limit, so that no record over
            // it can lie whole within a block.
            let least = if wants_one { self.read_size.min(SHORT_READ) } else { self.read_size };
            let size = least.max(so_far).min(self.max_record + 1 - so_far);
            match self.bytes.read(block.spare(size)) {
                Ok(read) => (block.len, self.has_ended) = (block.len + read, read == 0),
                Err(cause) if cause.kind() == IoKind::Interrupted => {}
                Err(cause) => return Err(Fault::Read(cause)),
            }
        };
        block.lines = memchr_iter(b'\n', block.records()).count();
        Ok(taken)
    }
}
