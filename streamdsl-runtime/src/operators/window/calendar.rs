//! Days, weeks and months, as the clocks of a zone show them.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{ToSpan, Unit};

use super::{Assigner, EventTimeTrigger, TimeWindow};
use crate::base::{Data, Error, ErrorKind, Result};
use crate::operators::aggregate::Fixed;
use crate::time::{Timed, Timestamp, find_zone};

/// Back-to-back windows that follow a zone's calendar. See [`calendar_day`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Calendar {
    unit: Unit,
    /// The zone's name, as the user has given it.
    name: String,
    /// The zone, or why it was not found, which `validate` reports.
    zone: Result<TimeZone, String>,
}

/// Event-time windows from one local midnight to the next, so of 23 or 25 hours where the clocks
/// change. `zone` is an IANA name such as `"Europe/Berlin"`, an offset such as `"+08:00"`, or a
/// [`Zone`](crate::time::Zone).
///
/// A timestamp outside the years ±9998 stops the job.
pub fn calendar_day(zone: impl AsRef<str>) -> Calendar {
    Calendar::new(Unit::Day, zone.as_ref())
}

/// Event-time windows of one local week, from midnight on Monday. See [`calendar_day`] for `zone`.
pub fn calendar_week(zone: impl AsRef<str>) -> Calendar {
    Calendar::new(Unit::Week, zone.as_ref())
}

/// Event-time windows of one local month. See [`calendar_day`] for `zone`.
pub fn calendar_month(zone: impl AsRef<str>) -> Calendar {
    Calendar::new(Unit::Month, zone.as_ref())
}

impl Calendar {
    fn new(unit: Unit, name: &str) -> Self {
        Self { unit, name: name.into(), zone: find_zone(name) }
    }

    fn zone(&self) -> Result<&TimeZone> {
        self.zone.as_ref().map_err(Error::invalid)
    }

    fn window(&self, zone: &TimeZone, time: Timestamp) -> Result<TimeWindow, jiff::Error> {
        let today = zone
            .to_datetime(jiff::Timestamp::from_millisecond(time.as_millis())?)
            .date();
        let (mut first, length) = match self.unit {
            Unit::Month => (today.first_of_month(), 1.month()),
            Unit::Week => {
                (today.checked_sub(today.weekday().to_monday_zero_offset().days())?, 1.week())
            }
            _ => (today, 1.day()),
        };
        let midnight = |day: Date| {
            let instant = zone.to_timestamp(day.into());
            instant.map(|instant| Timestamp::from_millis(instant.as_millisecond()))
        };
        // Where clocks change across midnight, `time` can lie outside the window of its local date. So move
        // to the neighbouring window until one holds `time`.
        loop {
            let next = first.checked_add(length)?;
            match (midnight(first)?, midnight(next)?) {
                (start, _) if time < start => first = first.checked_sub(length)?,
                (_, end) if time >= end => first = next,
                (start, end) => return Ok(TimeWindow { start, end }),
            }
        }
    }
}

impl<T: Data> Assigner<T> for Calendar {
    type Window = TimeWindow;
    type Needs = Timed;
    type Kind = Fixed;
    type Trigger = EventTimeTrigger;
    const IS_IRREGULAR: bool = true;

    fn for_any<U: Data>(&self) -> impl Assigner<U, Window = TimeWindow> + use<T, U> {
        self.clone()
    }

    fn describe(&self) -> String {
        let unit = match self.unit {
            Unit::Month => "month",
            Unit::Week => "week",
            _ => "day",
        };
        format!("calendar_{unit}({:?})", self.name)
    }

    fn validate(&self) -> Result<()> {
        self.zone().map(drop)
    }

    fn assign(
        &self,
        _record: &T,
        time: Timestamp,
    ) -> Result<impl Iterator<Item = TimeWindow> + use<T>> {
        let beyond = |_| Error::new(ErrorKind::Record, format!("{time} is beyond the calendar"));
        self.window(self.zone()?, time).map(std::iter::once).map_err(beyond)
    }
}
