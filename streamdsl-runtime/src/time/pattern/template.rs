//! Writes the patterns whose text has a fixed width, such as `%d/%m/%Y %H:%M`, by filling digits into
//! a copy of that text. jiff would parse the pattern again for each time.

use jiff::tz::TimeZone;

use super::Pattern;
use crate::time::Timestamp;
use crate::time::write::{ClockFace, PaddedText, TimeText, two_digits};

/// A pattern's text, with a gap of fixed width for each part of the time.
#[derive(Clone)]
pub(super) struct Template {
    /// The literal text, with zeros in the gaps.
    bytes: [u8; TimeText::INLINE],
    len: usize,
    /// Each part of the time, with the index in `bytes` at which it starts.
    gaps: Vec<(usize, TextPart)>,
}

/// A part of a time that fills one gap.
#[derive(Clone, Copy)]
enum TextPart {
    Century,
    YearOfCentury,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    MonthName,
    WeekdayName,
    HourOfTwelve,
    HalfOfDay,
    /// The offset's sign and hours.
    OffsetHours,
    OffsetMinutes,
}

/// A directive, the placeholder text that it expands to, and each part with its index in that text.
type DirectiveSample = (&'static str, &'static str, &'static [(usize, TextPart)]);

const DIRECTIVE_SAMPLES: [DirectiveSample; 24] = {
    use TextPart::*;
    [
        ("%%", "%", &[]),
        ("%Y", "0000", &[(0, Century), (2, YearOfCentury)]),
        ("%y", "00", &[(0, YearOfCentury)]),
        ("%b", "000", &[(0, MonthName)]),
        ("%a", "000", &[(0, WeekdayName)]),
        ("%I", "00", &[(0, HourOfTwelve)]),
        ("%p", "00", &[(0, HalfOfDay)]),
        ("%D", "00/00/00", &[(0, Month), (3, Day), (6, YearOfCentury)]),
        ("%m", "00", &[(0, Month)]),
        ("%d", "00", &[(0, Day)]),
        ("%H", "00", &[(0, Hour)]),
        ("%M", "00", &[(0, Minute)]),
        ("%S", "00", &[(0, Second)]),
        ("%F", "0000-00-00", &[(0, Century), (2, YearOfCentury), (5, Month), (8, Day)]),
        ("%R", "00:00", &[(0, Hour), (3, Minute)]),
        ("%T", "00:00:00", &[(0, Hour), (3, Minute), (6, Second)]),
        ("%3f", "000", &[(0, Millisecond)]),
        ("%6f", "000000", &[(0, Millisecond)]),
        ("%9f", "000000000", &[(0, Millisecond)]),
        ("%.3f", ".000", &[(1, Millisecond)]),
        ("%.6f", ".000000", &[(1, Millisecond)]),
        ("%.9f", ".000000000", &[(1, Millisecond)]),
        ("%z", "+0000", &[(0, OffsetHours), (3, OffsetMinutes)]),
        ("%:z", "+00:00", &[(0, OffsetHours), (4, OffsetMinutes)]),
    ]
};

const MONTHS: &[u8] = b"JanFebMarAprMayJunJulAugSepOctNovDec";
const WEEKDAYS: &[u8] = b"MonTueWedThuFriSatSun";

impl Template {
    /// The template of `pattern`. `None` if it has a directive that [`DIRECTIVE_SAMPLES`] lacks, or if its
    /// text is too long.
    pub(super) fn of(mut pattern: &str) -> Option<Self> {
        let (mut text, mut gaps) = (String::new(), Vec::new());
        while let Some(start) = pattern.find('%') {
            text += &pattern[..start];
            let (directive, zeros, parts) = DIRECTIVE_SAMPLES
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
    /// The text that [`write`](Self::write) would give. `None` if the pattern has no template, or the time
    /// has no [`ClockFace`].
    pub(in crate::time) fn fill_template(
        &self,
        time: Timestamp,
        zone: &TimeZone,
    ) -> Option<PaddedText> {
        let template = self.template.as_ref()?;
        let face = ClockFace::at(time, self.stated_zone(zone).as_ref().unwrap_or(zone))?;
        let mut bytes = template.bytes;
        for &(at, part) in &template.gaps {
            part.fill(&mut bytes[at..], face);
        }
        Some((bytes, template.len))
    }
}

impl TextPart {
    /// Overwrites the start of `gap`.
    #[inline(always)]
    fn fill(self, gap: &mut [u8], face: ClockFace) {
        let mut set = |text: &[u8]| gap[..text.len()].copy_from_slice(text);
        let date = face.date;
        match self {
            Self::Century => set(&two_digits(date.year() as u32 / 100)),
            Self::YearOfCentury => set(&two_digits(date.year() as u32 % 100)),
            Self::Month => set(&two_digits(date.month() as u32)),
            Self::Day => set(&two_digits(date.day() as u32)),
            Self::Hour => set(&two_digits(face.hour())),
            Self::Minute => set(&two_digits(face.minute())),
            Self::Second => set(&two_digits(face.second())),
            Self::Millisecond => {
                let [first, second] = two_digits(face.millisecond() / 10);
                set(&[first, second, b'0' + (face.millisecond() % 10) as u8]);
            }
            Self::MonthName => set(&MONTHS[3 * (date.month() as usize - 1)..][..3]),
            Self::WeekdayName => {
                set(&WEEKDAYS[3 * date.weekday().to_monday_zero_offset() as usize..][..3]);
            }
            Self::HourOfTwelve => set(&two_digits((face.hour() + 11) % 12 + 1)),
            Self::HalfOfDay => set(if face.hour() < 12 { b"AM" } else { b"PM" }),
            Self::OffsetHours => {
                let (sign, hours, _) = face.offset_parts();
                let [first, second] = two_digits(hours);
                set(&[sign, first, second]);
            }
            Self::OffsetMinutes => set(&two_digits(face.offset_parts().2)),
        }
    }
}
