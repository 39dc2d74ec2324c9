//! Reads one version of an object in order, with the next ranges on their way.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};

use crate::{Bucket, Object, Pending};

/// The first range is short, since a reader may only look at an object's start. Each is twice the one before.
const RANGES: Range<u64> = 256 << 10..4 << 20;
const MOST_AHEAD: usize = 4;

/// An object's bytes. A read fails if the object has been replaced or removed.
pub struct ObjectReader {
    bucket: Bucket,
    object: Object,
    present: Bytes,
    ahead: VecDeque<Pending<Bytes>>,
    /// The offset from which no range has been asked for.
    unasked: u64,
    /// How many ranges have been taken.
    taken: usize,
    range_len: u64,
}

impl ObjectReader {
    /// Starts at `offset`.
    pub fn new(bucket: Bucket, object: Object, offset: u64) -> Self {
        let (present, ahead) = Default::default();
        Self { bucket, object, present, ahead, unasked: offset, taken: 0, range_len: RANGES.start }
    }

    fn next_range(&mut self) -> io::Result<Bytes> {
        let Object { key, size, version, .. } = &self.object;
        self.taken += 1;
        while self.ahead.len() < self.taken.min(MOST_AHEAD) && self.unasked < *size {
            let range = self.unasked..(self.unasked + self.range_len).min(*size);
            (self.unasked, self.range_len) = (range.end, (2 * self.range_len).min(RANGES.end));
            self.ahead.push_back(self.bucket.get_range(key, Some(version), range));
        }
        self.ahead
            .pop_front()
            .map_or(Ok(Bytes::new()), Pending::wait)
            .map_err(explain)
    }
}

impl Bucket {
    /// Some bytes of this very version of an object.
    pub fn read_range(&self, object: &Object, range: Range<u64>) -> io::Result<Bytes> {
        self.get_range(&object.key, Some(&object.version), range)
            .wait()
            .map_err(explain)
    }
}

fn explain(error: io::Error) -> io::Error {
    let why = match error.kind() {
        ErrorKind::NotFound => "the object was removed before it had been read",
        ErrorKind::AlreadyExists => "the object was replaced before it had been read",
        _ => return error,
    };
    io::Error::new(error.kind(), why)
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.present.is_empty() {
            self.present = self.next_range()?;
        }
        let len = buffer.len().min(self.present.len());
        self.present.copy_to_slice(&mut buffer[..len]);
        Ok(len)
    }
}
