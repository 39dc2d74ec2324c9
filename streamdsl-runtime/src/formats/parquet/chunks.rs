//! Fetches the bytes of a row group's columns in few requests, and in bounded memory.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::{Buf, Bytes};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use super::damaged;

/// The bytes that all windows of a row group may have together, and the least for one.
const ALL_WINDOWS: u64 = 8 << 20;
const LEAST_WINDOW: u64 = 64 << 10;

/// A file that can be read at any place.
pub(crate) trait RangeSource: Send + Sync {
    fn size(&self) -> u64;

    /// All of the bytes in `range`, which is within the file.
    fn read(&self, range: Range<u64>) -> io::Result<Bytes>;

    /// How many bytes are worth reading at once.
    fn best_read(&self) -> u64;
}

/// The part of some columns' bytes that has been fetched last.
#[derive(Clone)]
pub(super) struct Window(Arc<WindowState>);

struct WindowState {
    source: Arc<dyn RangeSource>,
    /// The bytes of the columns.
    range: Range<u64>,
    len: u64,
    /// With their offset.
    fetched: Mutex<(u64, Bytes)>,
}

impl Window {
    /// One for each of the columns at these `ranges`. Short ones that follow each other share one.
    pub(super) fn for_columns(source: &Arc<dyn RangeSource>, ranges: &[Range<u64>]) -> Vec<Self> {
        let len = (ALL_WINDOWS / ranges.len().max(1) as u64)
            .max(LEAST_WINDOW)
            .min(source.best_read());
        let window = |range: Range<u64>, len| {
            Self(Arc::new(WindowState {
                source: source.clone(),
                range,
                len,
                fetched: Mutex::default(),
            }))
        };
        let is_short = |range: &Range<u64>| range.end - range.start <= len;
        let mut windows = Vec::new();
        for run in
            ranges.chunk_by(|one, next| is_short(one) && is_short(next) && one.end == next.start)
        {
            let whole = run[0].start..run[run.len() - 1].end;
            let shared = window(whole, len * run.len() as u64);
            windows.extend(std::iter::repeat_n(shared, run.len()));
        }
        windows
    }

    /// At `least` so many bytes from `start` on, and any that have been fetched beyond them.
    fn bytes_from(&self, start: u64, least: u64) -> io::Result<Bytes> {
        let WindowState { source, range, len, fetched } = &*self.0;
        let Some(end) = start
            .checked_add(least)
            .filter(|&end| range.start <= start && end <= range.end)
        else {
            return Err(damaged("a page lies outside its column"));
        };
        let (offset, bytes) = &mut *fetched.lock().unwrap_or_else(PoisonError::into_inner);
        if start < *offset || end > *offset + bytes.len() as u64 {
            let is_short = range.end - range.start <= *len;
            let wanted =
                if is_short { range.clone() } else { start..(start + len).clamp(end, range.end) };
            (*offset, *bytes) = (wanted.start, source.read(wanted)?);
        }
        Ok(bytes.slice((start - *offset) as usize..))
    }
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.0.source.size()
    }
}

impl ChunkReader for Window {
    type T = WindowReader;

    fn get_read(&self, start: u64) -> Result<WindowReader> {
        Ok(WindowReader { window: self.clone(), next: start, present: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes> {
        let bytes = self
            .bytes_from(start, len as u64)
            .map_err(|cause| ParquetError::External(cause.into()))?;
        Ok(bytes.slice(..len))
    }
}

/// Reads a page's header, whose length is not known beforehand.
pub(super) struct WindowReader {
    window: Window,
    /// The offset of the bytes that follow `present`.
    next: u64,
    present: Bytes,
}

impl Read for WindowReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.present.is_empty() && self.next < self.window.0.range.end {
            self.present = self.window.bytes_from(self.next, 1)?;
            self.next += self.present.len() as u64;
        }
        let len = buffer.len().min(self.present.len());
        self.present.copy_to_slice(&mut buffer[..len]);
        Ok(len)
    }
}
