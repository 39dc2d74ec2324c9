//! How far apart in time two records of a join may be.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use crate::base::{Error, Result};
use crate::time::{Span, Timestamp};

/// The least and the greatest that a right timestamp may be past a left one, in milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Interval {
    lower: i128,
    upper: i128,
}

/// Stands for an unbounded end of the range. It is further than any two timestamps are apart.
const ENDLESS: i128 = 1 << 65;

impl Interval {
    pub(crate) fn new(range: &impl RangeBounds<Span>) -> Self {
        let end = |bound: Bound<&Span>, outward: i128| match bound {
            Bound::Included(span) => span.as_millis().into(),
            Bound::Excluded(span) => i128::from(span.as_millis()) - outward,
            Bound::Unbounded => outward * ENDLESS,
        };
        Self { lower: end(range.start_bound(), -1), upper: end(range.end_bound(), 1) }
    }

    pub(crate) fn validate(self) -> Result<()> {
        if self.lower <= self.upper {
            return Ok(());
        }
        Err(Error::invalid(format!("its range, {}, is empty", self.describe())))
    }

    pub(super) fn describe(self) -> String {
        let show = |end| i64::try_from(end).map(|end| Span::from_millis(end).to_string());
        let upper = match self.upper.rem_euclid(1000) {
            999 => show(self.upper + 1),
            _ => show(self.upper).map(|upper| format!("={upper}")),
        };
        format!("{}..{}", show(self.lower).unwrap_or_default(), upper.unwrap_or_default())
    }

    /// The interval as the right side sees it: how far a left timestamp may be past a right one.
    #[inline(always)]
    pub(super) fn mirrored(self) -> Self {
        Self { lower: -self.upper, upper: -self.lower }
    }

    /// When a record at `time` can be dropped: the first watermark that is past the record and makes all
    /// its partners late.
    #[inline(always)]
    pub(super) fn expiry(self, time: Timestamp) -> Timestamp {
        Timestamp::saturating(time.wide() + self.upper.max(0) + 1)
    }

    /// The earliest time whose `expiry` this watermark has not reached.
    #[inline(always)]
    pub(super) fn first_unexpired(self, watermark: Timestamp) -> i128 {
        if watermark == Timestamp::MAX { i128::MAX } else { watermark.wide() - self.upper.max(0) }
    }

    /// The times of the partners of a record at `time`, unless all are beyond the ends of time.
    #[inline(always)]
    pub(super) fn partners(self, time: Timestamp) -> Option<RangeInclusive<Timestamp>> {
        let (from, to) = (time.wide() + self.lower, time.wide() + self.upper);
        let exists = from <= Timestamp::MAX.wide() && to >= Timestamp::MIN.wide();
        exists.then(|| Timestamp::saturating(from)..=Timestamp::saturating(to))
    }
}
