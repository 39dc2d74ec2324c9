//! How a source or a sink spells its timestamps, and how a time is read from text.
//!
//! [`TimeFormat::read_any`] defines what a text means, and words the errors. `quick` is a fast path in
//! front of it, which uses `rfc3339` or a pattern's own fast reader. Those two share `clock_time`. `iso`
//! is the general reader of ISO 8601, and `zone_word` finds the zone that a time names. Writing is in
//! `time/write`.

pub(super) mod clock_time;
mod iso;
mod quick;
mod rfc3339;
#[cfg(test)]
mod tests;
mod zone_word;

use jiff::tz::{Offset, TimeZone};

pub(crate) use self::quick::TimeCache;
use super::civil::{self, apply_zone};
use super::epoch::{is_number, parse_days};
use super::pattern::{ParsedTime, Pattern};
use super::years::Years;
use super::zone::{find_zone, fixed_offset};
use super::{Epoch, Timestamp, bare_number};

static UTC: TimeZone = TimeZone::UTC;

/// The form of a time: ISO 8601, a count, or a `strftime` pattern.
#[derive(Clone, Debug, Default)]
pub(crate) enum Spelling {
    #[default]
    Iso,
    /// A count of seconds or their parts, which needs no zone.
    Epoch(Epoch),
    /// A count of days on the zone's clocks.
    Days(Epoch),
    Pattern(Pattern),
}

impl From<Epoch> for Spelling {
    fn from(unit: Epoch) -> Self {
        if unit.counts_days() { Self::Days(unit) } else { Self::Epoch(unit) }
    }
}

impl Spelling {
    /// A pattern of the library's own, which needs no check.
    pub(crate) fn pattern(text: &str) -> Self {
        Self::Pattern(text.into())
    }

    #[inline(always)]
    pub(super) fn has_literal_zone(&self) -> bool {
        matches!(self, Self::Pattern(pattern) if pattern.has_literal_zone())
    }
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
    /// What gives a year to the times that state none.
    pub(super) years: Option<Years>,
    /// The offsets that the user has given to abbreviations of zones.
    pub(super) abbreviations: Vec<(String, Offset)>,
}

impl TimeFormat {
    /// Times are numbers in this unit.
    pub fn set_epoch(&mut self, unit: Epoch) {
        self.spelling = unit.into();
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

    /// Times that state no year are in this one.
    pub fn set_year(&mut self, year: i32) -> Result<(), String> {
        Years::one(year).map(|years| self.years = Some(years))
    }

    /// Times that state no year are in the twelve months that start with this one.
    pub fn set_first_month(&mut self, year: i32, month: u32) -> Result<(), String> {
        Years::from_month(year, month).map(|years| self.years = Some(years))
    }

    /// Times that state no year are in the twelve months that end shortly after now.
    pub fn set_year_by_clock(&mut self) {
        self.years = Some(Years::ByClock);
    }

    /// Gives an abbreviation of a zone, such as `CST`, its offset.
    pub fn add_abbreviation(&mut self, name: &str, offset: &str) -> Result<(), String> {
        let is_word = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        let offset = fixed_offset(offset).filter(|_| is_word && fixed_offset(name).is_none());
        let offset = offset.ok_or(
            "`zone_abbreviation` needs letters other than UTC or GMT, and an offset, as in \
             `.zone_abbreviation(\"CST\", \"-06:00\")`",
        )?;
        self.abbreviations.push((name.into(), offset));
        Ok(())
    }

    /// The spelling and the zone, unless they are the default, as facts for a checkpoint's label.
    pub(crate) fn facts(&self) -> impl Iterator<Item = (String, String)> {
        let spelling = match &self.spelling {
            Spelling::Iso => None,
            Spelling::Epoch(unit) | Spelling::Days(unit) => Some(format!("Epoch::{unit:?}")),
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
            pattern.check_readable(self.years.is_some())?;
        }
        self.check_zone_of(&self.spelling)
    }

    /// Fails if a sink could not write times in this format, or if an option is for a source.
    pub fn check_for_sink(&self) -> Result<(), String> {
        let for_source = (self.years.as_ref().map(Years::method))
            .or(self.takes_earlier.then_some("earlier_if_ambiguous"))
            .or(self.abbreviations.first().map(|_| "zone_abbreviation"));
        match for_source {
            Some(method) => Err(format!("`{method}` is only for a source")),
            None => self.check_zone_of(&self.spelling),
        }
    }

    /// Fails if a pattern's text names a zone by an abbreviation, such as `EST`, whose offset `zone` does
    /// not fix. Times could otherwise be in one zone, beside the name of another.
    #[inline]
    pub(super) fn check_zone_of(&self, spelling: &Spelling) -> Result<(), String> {
        match spelling {
            Spelling::Pattern(pattern) if pattern.has_literal_zone() => {
                pattern.check_zone(self.zone.as_ref())
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn zone_or_utc(&self) -> &TimeZone {
        self.zone.as_ref().unwrap_or(&UTC)
    }

    /// Reads a time, or says why it cannot. If the earlier of two instants is guessed, the guess is
    /// counted.
    pub(crate) fn read(&self, text: &str) -> Result<Timestamp, String> {
        self.read_as(&self.spelling, text, &mut TimeCache::default())
    }

    /// Reads a time as [`read`](Self::read) does, but in the spelling of a field or of a log.
    pub(crate) fn read_as(
        &self,
        spelling: &Spelling,
        text: &str,
        cache: &mut TimeCache,
    ) -> Result<Timestamp, String> {
        let usual = self.read_usual(spelling, text, cache);
        usual.map_or_else(|| self.read_any(spelling, text, self.takes_earlier), Ok)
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
        self.read_usual(&self.spelling, text, cache)
            .or_else(|| self.read_any(&self.spelling, text, false).ok())
    }

    /// The instant at which the zone's clocks show `local`.
    #[cfg(any(feature = "avro", feature = "json", feature = "parquet"))]
    pub(crate) fn in_zone(&self, local: jiff::civil::DateTime) -> Result<Timestamp, String> {
        apply_zone(local, self.zone_or_utc(), self.takes_earlier)
    }

    /// The general reader, which takes every text that the spelling allows.
    fn read_any(
        &self,
        spelling: &Spelling,
        text: &str,
        may_guess: bool,
    ) -> Result<Timestamp, String> {
        let text = text.trim_ascii();
        let parsed = match spelling {
            Spelling::Pattern(pattern) => pattern
                .read(text, self)
                .map_err(|why| format!("it does not fit the time format {pattern:?}: {why}"))?,
            Spelling::Epoch(unit) if is_number(text) => {
                let time = unit.read_decimal(text);
                return time.ok_or_else(|| "it is out of range for a time".into());
            }
            Spelling::Days(unit) if let Some(days) = parse_days(text) => {
                let local = unit.read_days(days).and_then(civil::clock_after);
                let refusal = || format!("it is not a date in `Epoch::{unit:?}`");
                ParsedTime::Local(local.ok_or_else(refusal)?, None)
            }
            Spelling::Iso if is_number(text) => return Err(bare_number::advice(text)),
            _ => match text.strip_suffix(" ms").map(str::parse) {
                Some(Ok(millis)) => return Ok(Timestamp::from_millis(millis)),
                _ => self.read_iso(text)?,
            },
        };
        match parsed {
            ParsedTime::Instant(instant) => Ok(instant),
            ParsedTime::Local(local, stated) => {
                apply_zone(local, stated.as_ref().unwrap_or(self.zone_or_utc()), may_guess)
            }
        }
    }
}
