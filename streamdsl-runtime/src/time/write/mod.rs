//! Spells a timestamp for a sink.
//!
//! jiff defines the text, but its printers take several times as long as the rest of a row. So the usual
//! forms are put together by hand from a [`ClockFace`]: RFC 3339 here, and patterns in
//! `pattern/template.rs`.

mod clock_face;

use std::ops::Deref;

use jiff::tz::TimeZone;

pub(super) use self::clock_face::ClockFace;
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
    pub(crate) const INLINE: usize = 32;

    /// The text's bytes. Unlike `deref`, this does not check that they are UTF-8.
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
    /// Spells `time` in this format. [`read`](Self::read) gives it back, but for any part that a pattern
    /// omits.
    #[inline(always)]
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
            None => match self.usual_text(time) {
                Some((bytes, len)) => Ok(Spelled::Text(TimeText::Inline { bytes, len })),
                None => self
                    .any_text(time)
                    .map(|text| Spelled::Text(TimeText::Allocated(text))),
            },
        }
    }

    /// The fast path: gives the text that [`any_text`](Self::any_text) would, or else `None`.
    fn usual_text(&self, time: Timestamp) -> Option<PaddedText> {
        let zone = self.zone.as_ref().unwrap_or(&UTC);
        match &self.spelling {
            Spelling::Pattern(pattern) => pattern.fill_template(time, zone),
            _ => Some(rfc_3339(ClockFace::at(time, zone)?, self.zone.is_some())),
        }
    }

    /// The general writer, which uses jiff.
    fn any_text(&self, time: Timestamp) -> Result<String, String> {
        match (&self.spelling, jiff::Timestamp::from_millisecond(time.as_millis()), &self.zone) {
            (Spelling::Pattern(pattern), Ok(instant), zone) => {
                pattern.write(instant, zone.as_ref().unwrap_or(&UTC))
            }
            (Spelling::Pattern(_), Err(_), _) => Err(format!("{time} has no date")),
            // RFC 3339 cannot state the seconds that some offsets had before 1972.
            (_, Ok(instant), Some(zone)) if zone.to_offset(instant).seconds() % 60 == 0 => {
                Ok(instant.display_with_offset(zone.to_offset(instant)).to_string())
            }
            _ => Ok(time.to_string()),
        }
    }
}

/// A buffer that starts with a text, and the length of that text. The bytes after it mean nothing.
pub(super) type PaddedText = ([u8; TimeText::INLINE], usize);

/// The time as RFC 3339 text, which ends in the offset if `has_offset`, and otherwise in `Z`.
#[inline(always)]
fn rfc_3339(face: ClockFace, has_offset: bool) -> PaddedText {
    let (year, millis) = (face.date.year() as u32, face.millisecond());
    let mut start = *b"0000-00-00T00:00";
    start[0..2].copy_from_slice(&two_digits(year / 100));
    start[2..4].copy_from_slice(&two_digits(year % 100));
    start[5..7].copy_from_slice(&two_digits(face.date.month() as u32));
    start[8..10].copy_from_slice(&two_digits(face.date.day() as u32));
    start[11..13].copy_from_slice(&two_digits(face.hour()));
    start[14..16].copy_from_slice(&two_digits(face.minute()));

    let ([s, t], [a, b]) = (two_digits(face.second()), two_digits(millis / 10));
    let seconds = u64::from_le_bytes([b':', s, t, b'.', a, b, b'0' + (millis % 10) as u8, 0]);
    // The fraction has no trailing zeros.
    let seconds_len = 3
        + 2 * usize::from(millis != 0)
        + usize::from(millis % 100 != 0)
        + usize::from(millis % 10 != 0);
    let (zone, zone_len) = if has_offset {
        let (sign, hours, minutes) = face.offset_parts();
        let ([h, i], [m, n]) = (two_digits(hours), two_digits(minutes));
        (u64::from_le_bytes([sign, h, i, b':', m, n, 0, 0]), 6)
    } else {
        (b'Z'.into(), 1)
    };
    let kept_bits = 8 * seconds_len;
    let end = u128::from(seconds & ((1 << kept_bits) - 1)) | u128::from(zone) << kept_bits;
    (bytemuck::cast([start, end.to_le_bytes()]), start.len() + seconds_len + zone_len)
}

/// The two ASCII digits of a number below 100.
#[inline(always)]
pub(super) fn two_digits(number: u32) -> [u8; 2] {
    // The table has an entry for every `u8`, which saves the bounds check.
    static DIGITS: [[u8; 2]; 256] = {
        let (mut digits, mut number) = ([[0; 2]; 256], 0);
        while number < 100 {
            digits[number as usize] = [b'0' + number / 10, b'0' + number % 10];
            number += 1;
        }
        digits
    };
    DIGITS[usize::from(number as u8)]
}
