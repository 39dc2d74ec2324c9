//! How a source or a sink spells its timestamps, and how a time is read from text.
//!
//! [`TimeFormat::read_any`] defines what a text means, and words the errors. `quick` is a fast path in
//! front of it, which uses `rfc3339` or a pattern's own fast reader. Those two share `clock_time`. Writing
//! is in `time/write`.

pub(super) mod clock_time;
mod quick;
mod rfc3339;
#[cfg(test)]
mod tests;

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};

pub(crate) use self::quick::TimeCache;
use super::pattern::{ParsedTime, Pattern};
use super::zone::find_zone;
use super::{Timestamp, bare_number, guesses};

static UTC: TimeZone = TimeZone::UTC;

/// The unit of timestamps that are numbers, counted from 1970-01-01T00:00:00Z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Epoch {
    /// As in Unix time.
    Seconds,
    /// As in Java, JavaScript and Kafka.
    Millis,
    /// Rounded down to a millisecond when read.
    Micros,
    /// Rounded down to a millisecond when read.
    Nanos,
}

impl Epoch {
    /// The time that is `count` of this unit after 1970. `None` if it is out of range.
    #[inline]
    pub(crate) fn read(self, count: i64) -> Option<Timestamp> {
        Some(Timestamp::from_millis(match self {
            Self::Seconds => count.checked_mul(1000)?,
            Self::Millis => count,
            Self::Micros => count.div_euclid(1000),
            Self::Nanos => count.div_euclid(1_000_000),
        }))
    }

    /// Reads a number that [`is_number`] has passed. No float is involved, so it is exact.
    pub(super) fn read_decimal(self, number: &str) -> Option<Timestamp> {
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (places, unit) = match self {
            Self::Seconds => (3, Self::Millis),
            other => (0, other),
        };
        let (kept, dropped) = fraction.split_at(fraction.len().min(places));
        let rounds_away = whole.starts_with('-') && dropped.bytes().any(|digit| digit != b'0');
        let sign = if whole.starts_with('-') { -1 } else { 1 };
        let mut digits = kept.bytes().chain(std::iter::repeat(b'0')).take(places);
        let count = digits.try_fold(whole.parse().ok()?, |count: i64, digit| {
            count.checked_mul(10)?.checked_add(sign * i64::from(digit - b'0'))
        })?;
        unit.read(count.checked_sub(rounds_away.into())?)
    }
}

/// Whether `text` is digits, with an optional minus sign and an optional fraction.
fn is_number(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    text.strip_prefix('-').unwrap_or(text).splitn(2, '.').all(is_digits)
}

/// The form of a time: ISO 8601, a count since 1970, or a `strftime` pattern.
#[derive(Clone, Debug, Default)]
pub(crate) enum Spelling {
    #[default]
    Iso,
    Epoch(Epoch),
    Pattern(Pattern),
}

/// All of a source's or a sink's options for times.
#[derive(Clone, Debug, Default)]
pub struct TimeFormat {
    pub(crate) spelling: Spelling,
    /// The zone in which times are written, and in which those that state no zone are read. `None` is UTC.
    pub(crate) zone: Option<TimeZone>,
    /// Whether a time that the zone's clocks show twice is read as the earlier instant, and not as an
    /// error.
    pub(crate) takes_earlier: bool,
}

impl TimeFormat {
    /// Times are numbers in this unit.
    pub fn set_epoch(&mut self, unit: Epoch) {
        self.spelling = Spelling::Epoch(unit);
    }

    /// Times are text in this `strftime` format. It fails if that suits neither a source nor a sink.
    pub fn set_pattern(&mut self, pattern: &str) -> Result<(), String> {
        let pattern = Pattern::from(pattern);
        let checked = pattern.check();
        self.spelling = Spelling::Pattern(pattern);
        checked
    }

    /// Sets the zone of times that state none, by its IANA name or its offset.
    pub fn set_zone(&mut self, name: &str) -> Result<(), String> {
        find_zone(name).map(|zone| self.zone = Some(zone))
    }

    /// A time that the zone's clocks show twice is read as the earlier of the two.
    pub fn take_earlier(&mut self) {
        self.takes_earlier = true;
    }

    /// The spelling and the zone, unless they are the default, as facts for a checkpoint's label.
    pub(crate) fn facts(&self) -> impl Iterator<Item = (String, String)> {
        let spelling = match &self.spelling {
            Spelling::Iso => None,
            Spelling::Epoch(unit) => Some(format!("Epoch::{unit:?}")),
            Spelling::Pattern(pattern) => Some(pattern.text().into()),
        };
        let zone = self.zone.as_ref().map(|zone| match zone.iana_name() {
            Some(name) => name.into(),
            None => zone.to_offset(jiff::Timestamp::UNIX_EPOCH).to_string(),
        });
        let facts = [("time format", spelling), ("time zone", zone)];
        facts
            .into_iter()
            .filter_map(|(subject, fact)| Some((subject.into(), fact?)))
    }

    #[inline]
    pub(crate) fn epoch(&self) -> Option<Epoch> {
        if let Spelling::Epoch(unit) = self.spelling { Some(unit) } else { None }
    }

    /// Fails if a source could not read whole times in this format.
    pub fn check_for_source(&self) -> Result<(), String> {
        if let Spelling::Pattern(pattern) = &self.spelling {
            pattern.check_readable()?;
        }
        self.check_for_sink()
    }

    /// Fails if the pattern's text names a zone by an abbreviation, such as `EST`, whose offset `zone` does
    /// not fix. Times could otherwise be in one zone, beside the name of another.
    pub fn check_for_sink(&self) -> Result<(), String> {
        match &self.spelling {
            Spelling::Pattern(pattern) => pattern.check_zone(self.zone.as_ref()),
            _ => Ok(()),
        }
    }

    /// Reads a time, or says why it cannot. If the earlier of two instants is guessed, the guess is
    /// counted.
    pub(crate) fn read(&self, text: &str) -> Result<Timestamp, String> {
        let usual = self.read_usual(text, &mut TimeCache::default());
        usual.map_or_else(|| self.read_any(text, self.takes_earlier), Ok)
    }

    /// Reads a time without guessing: an ambiguous one gives `None`, as a bad one does. This is for fast
    /// paths, which may give a record up to be read again, and would then count a guess twice.
    #[inline]
    pub(crate) fn read_if_certain(&self, text: &str) -> Option<Timestamp> {
        self.read_cached(text, &mut TimeCache::default())
    }

    /// Reads a time as [`read_if_certain`](Self::read_if_certain) does. The cache makes a series quicker.
    #[inline(always)]
    pub(crate) fn read_cached(&self, text: &str, cache: &mut TimeCache) -> Option<Timestamp> {
        self.read_usual(text, cache)
            .or_else(|| self.read_any(text, false).ok())
    }

    /// The instant at which the zone's clocks show `local`.
    #[cfg(feature = "avro")]
    pub(crate) fn in_zone(&self, local: DateTime) -> Result<Timestamp, String> {
        apply_zone(local, self.zone.as_ref().unwrap_or(&UTC), self.takes_earlier)
    }

    /// The general reader, which takes every text that the format allows.
    fn read_any(&self, text: &str, may_guess: bool) -> Result<Timestamp, String> {
        let text = text.trim_ascii();
        let parsed = match &self.spelling {
            Spelling::Pattern(pattern) => pattern
                .read(text, self.zone.as_ref().unwrap_or(&UTC))
                .map_err(|why| format!("it does not fit the time format {pattern:?}: {why}"))?,
            Spelling::Epoch(unit) if is_number(text) => {
                let time = unit.read_decimal(text);
                return time.ok_or_else(|| "it is out of range for a time".into());
            }
            Spelling::Iso if is_number(text) => return Err(bare_number::advice(text)),
            _ => match text.strip_suffix(" ms").map(str::parse) {
                Some(Ok(millis)) => return Ok(Timestamp::from_millis(millis)),
                _ => read_iso(text)?,
            },
        };
        match parsed {
            ParsedTime::Instant(instant) => Ok(rounded_down(instant)),
            ParsedTime::Local(local, stated) => {
                apply_zone(local, stated.as_ref().or(self.zone.as_ref()).unwrap_or(&UTC), may_guess)
            }
        }
    }
}

fn read_iso(text: &str) -> Result<ParsedTime, String> {
    let in_utc = text.strip_suffix(" UTC");
    let pieces = Pieces::parse(in_utc.unwrap_or(text)).map_err(|_| {
        "expected a valid time such as 2014-01-07 02:55:00; for another form, add \
         `.time_format(\"%d/%m/%Y %H:%M\")` or the like to the source"
    })?;
    let mut time = pieces.time().unwrap_or(Time::midnight());
    // jiff reads second 60 as 59 and keeps its fraction, which would put it before 59.8.
    if time.second() == 59 && has_leap_second(text) {
        time = Time::constant(time.hour(), time.minute(), 59, 999_999_999);
    }
    let stated = match (pieces.to_numeric_offset(), in_utc) {
        (Some(offset), _) => Some(TimeZone::fixed(offset)),
        (None, Some(_)) => Some(TimeZone::UTC),
        (None, None) => pieces
            .to_time_zone_with(&super::zone::ZONES)
            .map_err(|_| "the time zone in its brackets is unknown")?,
    };
    Ok(ParsedTime::Local(pieces.date().to_datetime(time), stated))
}

/// Whether the seconds are 60. `text` must be a valid ISO time that has seconds.
fn has_leap_second(text: &str) -> bool {
    let time = text.split_once(['T', 't', ' ']).map_or("", |(_, time)| time);
    time.bytes().filter(u8::is_ascii_digit).nth(4) == Some(b'6')
}

/// The instant at which the clocks of `zone` show `local`. Fails if they skip that time, or if they show it
/// twice and no guess is allowed.
fn apply_zone(local: DateTime, zone: &TimeZone, may_guess: bool) -> Result<Timestamp, String> {
    let (name, found) =
        (zone.iana_name().unwrap_or("the zone"), zone.to_ambiguous_timestamp(local));
    match found.offset() {
        AmbiguousOffset::Unambiguous { .. } => {}
        AmbiguousOffset::Gap { .. } => return Err(format!("the clocks of {name} skip this time")),
        AmbiguousOffset::Fold { .. } if may_guess => guesses::note_guess(),
        AmbiguousOffset::Fold { .. } => {
            return Err(format!(
                "the clocks of {name} show this time twice, and only an offset in the data could \
                 tell which is meant. `.earlier_if_ambiguous()` on the source guesses, and so puts \
                 the records of both hours in the first"
            ));
        }
    }
    found
        .earlier()
        .map(rounded_down)
        .map_err(|_| "it is out of range for a time".into())
}

fn rounded_down(instant: jiff::Timestamp) -> Timestamp {
    let millis = instant.subsec_nanosecond().div_euclid(1_000_000);
    Timestamp::from_millis(instant.as_second() * 1000 + i64::from(millis))
}
