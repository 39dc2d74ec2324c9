//! Writes timestamps, and remembers a column's last one: all rows of a firing have the same window.

use super::{DialectError, Style};
use crate::cells::{Cell, Cursor};
use crate::time::{Spelled, TimeText, Timestamp};

/// The last timestamp written in a column, and its cell.
#[derive(Clone, Copy, Default)]
pub(super) struct RecentTime {
    pub(super) time: Option<Timestamp>,
    /// The cell with any quotes, in the first `len` bytes.
    pub(super) padded: [u8; TimeText::INLINE],
    pub(super) len: usize,
}

pub(super) enum TimeError {
    /// The format has no text for this time.
    Unspelled(String),
    /// The time's text needs quotes, and the dialect has none.
    Unquotable(DialectError),
}

impl Style {
    /// Writes a time that differs from the `recent` one, and keeps it in `recent` if its cell is short
    /// enough.
    #[inline(never)]
    pub(super) fn write_time(
        &self,
        out: &mut Vec<u8>,
        time: Timestamp,
        recent: &mut RecentTime,
    ) -> Result<(), TimeError> {
        let start = out.len();
        match &self.dialect.times.write(time) {
            Ok(Spelled::Whole(count)) => Cell::Signed(*count).write_to(out),
            Ok(Spelled::Fraction(count)) => Cell::F64(*count).write_to(out),
            Ok(Spelled::Text(text)) if self.needs_quotes(text.as_bytes()) => {
                self.write_quoted(out, "", text).map_err(TimeError::Unquotable)?;
            }
            &Ok(Spelled::Text(TimeText::Inline { bytes: padded, len })) => {
                Cursor::new(out).put(padded, len);
                *recent = RecentTime { time: Some(time), padded, len };
                return Ok(());
            }
            Ok(Spelled::Text(text)) => out.extend_from_slice(text.as_bytes()),
            Err(why) => return Err(TimeError::Unspelled(why.clone())),
        }
        let cell = &out[start..];
        if let Some(room) = recent.padded.get_mut(..cell.len()) {
            room.copy_from_slice(cell);
            (recent.time, recent.len) = (Some(time), cell.len());
        }
        Ok(())
    }
}
