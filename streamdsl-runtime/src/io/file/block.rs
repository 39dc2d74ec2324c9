//! The bytes that a worker decodes in one step.

use memchr::memchr_iter;

use super::text::{NOT_UTF8, stray_start};
use crate::formats::csv::PAD;

/// Padding, then whole records that end in a newline.
#[derive(Clone, Default)]
pub(crate) struct Block {
    /// The block is `start..end` of this. It does not shrink, so that it need not be zeroed again.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    pub(crate) lines: usize,
}

impl Block {
    pub(crate) fn padded(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub(super) fn records(&self) -> &[u8] {
        &self.buffer[self.start + PAD..self.end]
    }

    pub(super) fn records_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.start + PAD..self.end]
    }

    /// Without their line ends.
    #[inline]
    pub(crate) fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let (records, mut start) = (self.records(), 0);
        memchr_iter(b'\n', records).map(move |end| {
            without_line_end(&records[std::mem::replace(&mut start, end + 1)..=end])
        })
    }

    /// Each line as text, or else why it is a bad record.
    #[inline]
    pub(crate) fn texts(&self) -> impl Iterator<Item = Result<&str, String>> {
        self.lines().map(|line| match stray_start(line) {
            Some(why) => Err(why),
            None => simdutf8::basic::from_utf8(line).map_err(|_| format!("the text {NOT_UTF8}")),
        })
    }

    /// Makes it hold these records, of which the last may lack its line end.
    pub(crate) fn hold(&mut self, records: &[u8]) {
        self.clear();
        self.push(records);
        if !records.ends_with(b"\n") {
            self.push(b"\n");
        }
        self.lines = memchr_iter(b'\n', self.records()).count();
    }

    pub(super) fn clear(&mut self) {
        (self.start, self.end, self.lines) = (0, 0, 0);
        self.push(&[b'\n'; PAD]);
    }

    /// Room for `len` more bytes, which [`grow`](Self::grow) then adds.
    pub(super) fn spare(&mut self, len: usize) -> &mut [u8] {
        if self.buffer.len() < self.end + len {
            self.buffer.resize(self.end + len, 0);
        }
        &mut self.buffer[self.end..self.end + len]
    }

    pub(super) fn grow(&mut self, len: usize) {
        self.end += len;
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.spare(bytes.len()).copy_from_slice(bytes);
        self.end += bytes.len();
    }

    /// Makes it `len` bytes for the caller to fill, with room to [`prepend`](Self::prepend) `room` more.
    pub(super) fn refill(&mut self, len: usize, room: usize) -> &mut [u8] {
        (self.start, self.end, self.lines) = (room, room + PAD + len, 0);
        if self.buffer.len() < self.end {
            self.buffer = vec![0; self.end];
        }
        self.records_mut()
    }

    /// Puts `bytes` before the others, and the padding before those, if there is room.
    pub(super) fn prepend(&mut self, bytes: &[u8]) -> Option<()> {
        self.start = self.start.checked_sub(bytes.len())?;
        self.buffer[self.start..][..PAD].fill(b'\n');
        self.records_mut()[..bytes.len()].copy_from_slice(bytes);
        Some(())
    }

    /// Keeps `len` bytes of records, and moves the others to `rest`.
    pub(super) fn cut(&mut self, len: usize, rest: &mut Vec<u8>) {
        rest.extend_from_slice(&self.records()[len..]);
        self.end = self.start + PAD + len;
    }
}

#[inline]
pub(super) fn without_line_end(record: &[u8]) -> &[u8] {
    let record = record.strip_suffix(b"\n").unwrap_or(record);
    record.strip_suffix(b"\r").unwrap_or(record)
}
