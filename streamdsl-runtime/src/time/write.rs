//! Spells a timestamp for a sink.
//!
//! jiff defines the text. The usual forms are put together here, since its printers take several
//! times as long as the rest of a row.

use std::ops::Deref;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::{Epoch, Spelling, TimeFormat, Timestamp};

static UTC: TimeZone = TimeZone::UTC;

/// A timestamp as a sink writes it.
pub(crate) enum Spelled {
    Whole(i64),
    Fraction(f64),
    Text(TimeText),
}

/// The text of a time. The usual forms need no allocation.
pub(crate) enum TimeText {
    Inline { bytes: [u8; Self::INLINE], len: usize },
    Allocated(String),
}

impl TimeText {
    pub(super) const INLINE: usize = 40;

    /// Unlike the `str`, the bytes need no check.
    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Inline { bytes, len } => &bytes[..*len],
            Self::Allocated(text) => text.as_bytes(),
        }
    }
}

impl Deref for TimeText {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("it is made of digits and whole characters")
    }
}

impl TimeFormat {
    /// What [`read`](Self::read) takes back, as far as a pattern keeps it.
    #[inline]
    pub(crate) fn write(&self, time: Timestamp) -> Result<Spelled, String> {
        let millis = time.as_millis();
        let scaled = |factor| {
            let count = millis.checked_mul(factor).map(Spelled::Whole);
            count.ok_or_else(|| format!("{time} is out of range for the unit"))
        };
        match self.epoch() {
            Some(Epoch::Millis) => Ok(Spelled::Whole(millis)),
            Some(Epoch::Seconds) if millis % 1000 == 0 => Ok(Spelled::Whole(millis / 1000)),
            Some(Epoch::Seconds) => Ok(Spelled::Fraction(millis as f64 / 1000.0)),
            Some(Epoch::Micros) => scaled(1000),
            Some(Epoch::Nanos) => scaled(1_000_000),
            None => self.write_text(time),
        }
    }

    fn write_text(&self, time: Timestamp) -> Result<Spelled, String> {
        let allocated = |text| Spelled::Text(TimeText::Allocated(text));
        let instant = jiff::Timestamp::from_millisecond(time.as_millis());
        match (&self.spelling, instant) {
            (Spelling::Pattern(pattern), Ok(instant)) => {
                let zone = self.zone.as_ref().unwrap_or(&UTC);
                match pattern.fill_template(instant, zone) {
                    Some(text) => Ok(Spelled::Text(text)),
                    None => pattern.write(instant, zone).map(allocated),
                }
            }
            (Spelling::Pattern(_), Err(_)) => Err(format!("{time} has no date")),
            (_, Ok(instant)) => {
                // RFC 3339 cannot state the seconds that some offsets had before 1972.
                let offset = self.zone.as_ref().map(|zone| zone.to_offset(instant));
                let offset = offset.filter(|offset| offset.seconds() % 60 == 0);
                let local = offset.unwrap_or(Offset::UTC).to_datetime(instant);
                Ok(match offset {
                    _ if local.year() >= 0 => Spelled::Text(rfc_3339(local, offset)),
                    Some(offset) => allocated(instant.display_with_offset(offset).to_string()),
                    None => allocated(instant.to_string()),
                })
            }
            (_, Err(_)) => Ok(allocated(time.to_string())),
        }
    }
}

/// For a year from 0 to 9999. With no offset, the text ends in `Z`.
#[inline]
fn rfc_3339(local: DateTime, offset: Option<Offset>) -> TimeText {
    let mut bytes = [0; TimeText::INLINE];
    bytes[..20].copy_from_slice(b"0000-00-00T00:00:00.");
    let mut set = |at: usize, number: u8| bytes[at..at + 2].copy_from_slice(&two_digits(number));
    let (year, millis) = (local.year() as u16, local.millisecond() as u16);
    set(0, (year / 100) as u8);
    set(2, (year % 100) as u8);
    set(5, local.month() as u8);
    set(8, local.day() as u8);
    set(11, local.hour() as u8);
    set(14, local.minute() as u8);
    set(17, local.second() as u8);
    set(20, (millis / 10) as u8);
    bytes[22] = b'0' + (millis % 10) as u8;
    // The fraction has no trailing zeros.
    let end = match millis {
        0 => 19,
        _ => 21 + usize::from(millis % 100 != 0) + usize::from(millis % 10 != 0),
    };
    let Some(offset) = offset else {
        bytes[end] = b'Z';
        return TimeText::Inline { bytes, len: end + 1 };
    };
    let (sign, [h, i], [m, n]) = offset_parts(offset);
    bytes[end..end + 6].copy_from_slice(&[sign, h, i, b':', m, n]);
    TimeText::Inline { bytes, len: end + 6 }
}

/// The sign, the hours and the minutes.
#[inline]
pub(super) fn offset_parts(offset: Offset) -> (u8, [u8; 2], [u8; 2]) {
    let minutes = offset.seconds().unsigned_abs() / 60;
    let sign = if offset.seconds() < 0 { b'-' } else { b'+' };
    (sign, two_digits((minutes / 60) as u8), two_digits((minutes % 60) as u8))
}

/// For a number below 100.
#[inline]
pub(super) fn two_digits(number: u8) -> [u8; 2] {
    static DIGITS: [[u8; 2]; 256] = {
        let (mut digits, mut number) = ([[0; 2]; 256], 0);
        while number < 100 {
            digits[number as usize] = [b'0' + number / 10, b'0' + number % 10];
            number += 1;
        }
        digits
    };
    DIGITS[usize::from(number)]
}
