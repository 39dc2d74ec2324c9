//! Finds the offset of a zone's abbreviation in a pattern, such as the `EST` of `%F %T EST`.
//!
//! An abbreviation stands for one offset all year. Several zones can share one, so the user's `time_zone`
//! must give the offset.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Pattern;
use super::literal::LiteralZone;

/// The start of 2000. A zone whose clocks have not been changed since is as good as an offset.
const SETTLED: Timestamp = Timestamp::constant(946_684_800, 0);

/// Enough changes of a zone's clocks to reach from [`SETTLED`] to the zone's present rules.
const MOST_CHANGES: usize = 80;

impl Pattern {
    /// Fails if the pattern has an abbreviation, and `given` does not tell its offset.
    pub(in crate::time) fn check_zone(&self, given: Option<&TimeZone>) -> Result<(), String> {
        let Some(LiteralZone::Abbreviation(name)) = &self.literal_zone else { return Ok(()) };
        let Some(zone) = given else {
            return Err(format!(
                "{name} is only text in the time format {self:?}; give its offset, as in \
                 `.time_zone(\"-05:00\")`"
            ));
        };
        let Some(zone_name) = zone.iana_name() else { return Ok(()) };
        let settled = zone.to_offset_info(SETTLED);
        // The IANA has only a number for the abbreviation of many zones.
        let may_be_own = settled.abbreviation().eq_ignore_ascii_case(name)
            || settled.abbreviation().starts_with(['+', '-']);
        if may_be_own && zone.following(SETTLED).next().is_none() {
            return Ok(());
        }
        let changes = zone.following(SETTLED).take(MOST_CHANGES);
        let last_use = changes
            .filter(|to| to.abbreviation().eq_ignore_ascii_case(name))
            .last();
        let remedy = match last_use {
            Some(change) => format!("`.time_zone(\"{}\")`", change.offset()),
            None => "`.time_zone(..)`".into(),
        };
        Err(format!(
            "the time format {self:?} says {name}, which the clocks of {zone_name} do not always \
             show; give the offset of {name} with {remedy}, or on a sink write `%Z` in its place"
        ))
    }

    /// The zone that the literal text states. `given` must have passed `check_zone`.
    pub(in crate::time) fn stated_zone(&self, given: &TimeZone) -> Option<TimeZone> {
        match self.literal_zone.as_ref()? {
            LiteralZone::Offset(zone) => Some(zone.clone()),
            LiteralZone::Utc => Some(TimeZone::UTC),
            LiteralZone::Abbreviation(_) => Some(TimeZone::fixed(given.to_offset(SETTLED))),
            LiteralZone::Named(zone) => zone.as_ref().ok().cloned(),
        }
    }
}
