//! The logical types for times of Avro, Parquet and Debezium, which are all counts: to and from a `Timestamp`, a `Span`
//! and ISO text.

use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::misfit::{Misfit, Result};
use crate::base::excerpt;
use crate::time::civil::offset_at;
use crate::time::{TimeFormat, Timestamp};

/// Lengths of time, in nanoseconds.
const MICRO: i64 = 1000;
const MILLI: i64 = 1000 * MICRO;
const DAY: i64 = 86_400_000 * MILLI;

const EPOCH: DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Time {
    meaning: Meaning,
    /// The nanoseconds that a count of one stands for.
    unit: i64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Meaning {
    /// The time since 1970 began in UTC.
    Instant,
    /// The time since 1970 began on the clocks of a zone that the data does not name.
    Local,
    /// Like `Local`, in whole days.
    Date,
    /// The time since midnight.
    OfDay,
}

/// Each of Avro's logical types, with the type that it annotates.
const TYPES: [(&str, &str, Meaning, i64); 9] = [
    ("timestamp-millis", "long", Meaning::Instant, MILLI),
    ("timestamp-micros", "long", Meaning::Instant, MICRO),
    ("timestamp-nanos", "long", Meaning::Instant, 1),
    ("local-timestamp-millis", "long", Meaning::Local, MILLI),
    ("local-timestamp-micros", "long", Meaning::Local, MICRO),
    ("local-timestamp-nanos", "long", Meaning::Local, 1),
    ("date", "int", Meaning::Date, DAY),
    ("time-millis", "int", Meaning::OfDay, MILLI),
    ("time-micros", "long", Meaning::OfDay, MICRO),
];

impl Time {
    /// The name of the newtype that a `Span` is to serde. It holds milliseconds.
    pub(super) const SPAN: &str = "Span";

    pub(super) const DATE: Self = Self { meaning: Meaning::Date, unit: DAY };

    /// The milliseconds of a `Timestamp`.
    pub(super) const INSTANT: Self = Self { meaning: Meaning::Instant, unit: MILLI };

    /// A local time, whose count has so many digits for a fraction of a second.
    pub(super) const fn local(places: u32) -> Self {
        Self { meaning: Meaning::Local, unit: 10_i64.pow(9 - places) }
    }

    /// Like [`local`](Self::local), for an instant.
    pub(super) const fn instant(places: u32) -> Self {
        Self { meaning: Meaning::Instant, ..Self::local(places) }
    }

    /// Like [`local`](Self::local), for the time since midnight.
    pub(super) const fn of_day(places: u32) -> Self {
        Self { meaning: Meaning::OfDay, ..Self::local(places) }
    }

    pub(super) fn of(base: &str, logical: &str) -> Option<Self> {
        let known = TYPES.into_iter().find(|known| (known.0, known.1) == (logical, base));
        known.map(|(_, _, meaning, unit)| Self { meaning, unit })
    }

    pub(super) fn name(self) -> &'static str {
        let known = TYPES
            .into_iter()
            .find(|&(_, _, meaning, unit)| self == Self { meaning, unit });
        // Debezium has this one more.
        known.map_or("time-nanos", |known| known.0)
    }

    /// Whether its count has 32 bits.
    pub(super) fn is_int(self) -> bool {
        matches!((self.meaning, self.unit), (Meaning::Date, _) | (Meaning::OfDay, MILLI))
    }

    /// Rounds down to a millisecond. A local time or a date is in the zone of `times`.
    #[inline]
    pub(super) fn to_timestamp(self, count: i64, times: &TimeFormat) -> Result<Timestamp> {
        match (self.meaning, &times.zone) {
            (Meaning::OfDay, _) => Err(self.is_no("`Timestamp`; read it as a `Span`")),
            (Meaning::Instant, _) | (_, None) => self.millis(count).map(Timestamp::from_millis),
            (_, Some(_)) => times.in_zone(self.civil(count)?).map_err(Misfit::new),
        }
    }

    pub(super) fn to_span(self, count: i64) -> Result<i64> {
        if self.meaning == Meaning::OfDay { self.millis(count) } else { Err(self.is_no("`Span`")) }
    }

    #[inline]
    fn millis(self, count: i64) -> Result<i64> {
        match self.unit {
            MILLI => Ok(count),
            MICRO => Ok(count.div_euclid(1000)),
            DAY => count.checked_mul(DAY / MILLI).ok_or_else(|| self.out_of_range()),
            _ => Ok(count.div_euclid(MILLI)),
        }
    }

    /// ISO 8601, with all the digits that the count has.
    pub(super) fn to_text(self, count: i64) -> Result<String> {
        let civil = self.civil(count)?;
        Ok(match self.meaning {
            Meaning::Instant => format!("{civil}Z"),
            Meaning::Local => civil.to_string(),
            Meaning::Date => civil.date().to_string(),
            Meaning::OfDay if civil.date() == EPOCH.date() => civil.time().to_string(),
            Meaning::OfDay => return Err(self.out_of_range()),
        })
    }

    fn civil(self, count: i64) -> Result<DateTime> {
        SignedDuration::try_from_nanos_i128(i128::from(count) * i128::from(self.unit))
            .and_then(|since| EPOCH.checked_add(since).ok())
            .ok_or_else(|| self.out_of_range())
    }

    /// The count for a timestamp. A date must be the midnight that starts it.
    #[inline]
    pub(super) fn count_timestamp(self, time: Timestamp, times: &TimeFormat) -> Result<i64> {
        let offset = match (self.meaning, &times.zone) {
            (Meaning::Instant, _) if self.unit == MILLI => return Ok(time.as_millis()),
            (Meaning::OfDay, _) => return Err(self.is_no("`Timestamp`")),
            (Meaning::Instant, _) | (_, None) => 0,
            (_, Some(zone)) => self.offset_millis(time, zone)?,
        };
        let nanos = (i128::from(time.as_millis()) + offset) * i128::from(MILLI);
        if nanos % i128::from(self.unit) != 0 {
            return Err(Misfit::new(format_args!(
                "{time} is not the start of a day, as a `date` is"
            )));
        }
        self.count(nanos)
    }

    fn offset_millis(self, time: Timestamp, zone: &TimeZone) -> Result<i128> {
        let offset = offset_at(time, zone).ok_or_else(|| self.out_of_range())?;
        Ok(i128::from(offset.seconds()) * 1000)
    }

    pub(super) fn count_span(self, millis: i64) -> Result<i64> {
        match self.meaning {
            Meaning::OfDay => self.count(i128::from(millis) * i128::from(MILLI)),
            _ => Err(self.is_no("`Span`")),
        }
    }

    /// The count for ISO text, rounded down to the unit.
    pub(super) fn count_text(self, text: &str) -> Result<i64> {
        let since_epoch = |civil: DateTime| civil.duration_since(EPOCH);
        let since = match self.meaning {
            // A `jiff::Timestamp` would not reach 9999-12-31, which often stands for "never".
            Meaning::Instant => Pieces::parse(text).ok().and_then(|pieces| {
                let local = pieces.date().to_datetime(pieces.time()?);
                Some(
                    since_epoch(local)
                        - SignedDuration::from_secs(pieces.to_numeric_offset()?.seconds().into()),
                )
            }),
            Meaning::Local | Meaning::Date => text.parse().ok().map(since_epoch),
            Meaning::OfDay => text
                .parse()
                .ok()
                .map(|time| since_epoch(EPOCH.date().to_datetime(time))),
        };
        let refusal = || Misfit::new(format_args!("{} is not a `{}`", excerpt(text), self.name()));
        self.count(since.ok_or_else(refusal)?.as_nanos())
    }

    fn count(self, nanos: i128) -> Result<i64> {
        nanos
            .div_euclid(self.unit.into())
            .try_into()
            .map_err(|_| self.out_of_range())
    }

    #[cold]
    fn out_of_range(self) -> Misfit {
        Misfit::new(format_args!("the `{}` is out of range", self.name()))
    }

    #[cold]
    fn is_no(self, what: &str) -> Misfit {
        Misfit::new(format_args!("a `{}` is not a {what}", self.name()))
    }
}
