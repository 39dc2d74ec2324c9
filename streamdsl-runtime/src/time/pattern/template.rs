//! Writes the patterns whose text has a fixed width, such as `%d/%m/%Y %H:%M`, by filling digits into
//! a copy of that text. jiff would parse the pattern again for each time.

use jiff::tz::TimeZone;

use super::Pattern;
use crate::time::write::{TimeText, offset_parts, two_digits};

#[derive(Clone)]
pub(super) struct Template {
    /// The literal text, with zeros in the gaps.
    bytes: [u8; TimeText::INLINE],
    len: usize,
    /// Where each part starts.
    gaps: Vec<(usize, Part)>,
}

/// Two bytes of a time's text. A part of three bytes is two that overlap.
#[derive(Clone, Copy)]
enum Part {
    Century,
    YearOfCentury,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    MillisStart,
    MillisEnd,
    /// The sign and the first digit.
    OffsetStart,
    OffsetHours,
    OffsetMinutes,
}

/// A directive, the text that stands in for it, and the parts at their places in that text.
type Expansion = (&'static str, &'static str, &'static [(usize, Part)]);

const EXPANSIONS: [Expansion; 18] = {
    use Part::*;
    [
        ("%%", "%", &[]),
        ("%Y", "0000", &[(0, Century), (2, YearOfCentury)]),
        ("%m", "00", &[(0, Month)]),
        ("%d", "00", &[(0, Day)]),
        ("%H", "00", &[(0, Hour)]),
        ("%M", "00", &[(0, Minute)]),
        ("%S", "00", &[(0, Second)]),
        ("%F", "0000-00-00", &[(0, Century), (2, YearOfCentury), (5, Month), (8, Day)]),
        ("%R", "00:00", &[(0, Hour), (3, Minute)]),
        ("%T", "00:00:00", &[(0, Hour), (3, Minute), (6, Second)]),
        ("%3f", "000", &[(0, MillisStart), (1, MillisEnd)]),
        ("%6f", "000000", &[(0, MillisStart), (1, MillisEnd)]),
        ("%9f", "000000000", &[(0, MillisStart), (1, MillisEnd)]),
        ("%.3f", ".000", &[(1, MillisStart), (2, MillisEnd)]),
        ("%.6f", ".000000", &[(1, MillisStart), (2, MillisEnd)]),
        ("%.9f", ".000000000", &[(1, MillisStart), (2, MillisEnd)]),
        ("%z", "+0000", &[(0, OffsetStart), (1, OffsetHours), (3, OffsetMinutes)]),
        ("%:z", "+00:00", &[(0, OffsetStart), (1, OffsetHours), (4, OffsetMinutes)]),
    ]
};

impl Template {
    /// It is `None` if the pattern has another directive, or its text is too long.
    pub(super) fn of(mut pattern: &str) -> Option<Self> {
        let (mut text, mut gaps) = (String::new(), Vec::new());
        while let Some(start) = pattern.find('%') {
            text += &pattern[..start];
            let (directive, zeros, parts) = EXPANSIONS
                .iter()
                .find(|(directive, ..)| pattern[start..].starts_with(directive))?;
            gaps.extend(parts.iter().map(|&(at, part)| (text.len() + at, part)));
            text += zeros;
            pattern = &pattern[start + directive.len()..];
        }
        text += pattern;
        let mut bytes = [0; TimeText::INLINE];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(Self { bytes, len: text.len(), gaps })
    }
}

impl Pattern {
    /// The same text as `write` gives for a whole millisecond, or `None` if only that can give it.
    #[inline]
    pub(in crate::time) fn fill_template(
        &self,
        instant: jiff::Timestamp,
        zone: &TimeZone,
    ) -> Option<TimeText> {
        let template = self.template.as_ref()?;
        let offset = self.stated_zone(zone).as_ref().unwrap_or(zone).to_offset(instant);
        let local = offset.to_datetime(instant);
        if local.year() < 0 || offset.seconds() % 60 != 0 {
            return None;
        }
        let (year, millis) = (local.year() as u16, local.millisecond() as u16);
        let (sign, offset_hours, offset_minutes) = offset_parts(offset);
        // In the order of `Part`.
        let parts = [
            two_digits((year / 100) as u8),
            two_digits((year % 100) as u8),
            two_digits(local.month() as u8),
            two_digits(local.day() as u8),
            two_digits(local.hour() as u8),
            two_digits(local.minute() as u8),
            two_digits(local.second() as u8),
            two_digits((millis / 10) as u8),
            two_digits((millis % 100) as u8),
            [sign, offset_hours[0]],
            offset_hours,
            offset_minutes,
        ];
        let mut bytes = template.bytes;
        for &(at, part) in &template.gaps {
            bytes[at..at + 2].copy_from_slice(&parts[part as usize]);
        }
        Some(TimeText::Inline { bytes, len: template.len })
    }
}
