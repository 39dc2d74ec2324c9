//! The watermark grid, by which an exchange knows which advances of the watermark a stage needs.

use super::Timestamp;

/// The times at which a stage has to hear that the watermark has arrived: `phase + n * period`.
///
/// An exchange holds back an advance that reaches no such time. Otherwise every record could send a
/// watermark to every worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grid {
    /// The stage does nothing at any watermark. A rolling aggregate is such a stage.
    Never,
    Every {
        period: i64,
        phase: i64,
    },
}

impl Grid {
    /// Every millisecond, as sessions and timers need.
    pub(crate) const EXACT: Self = Self::Every { period: 1, phase: 0 };

    pub(crate) fn new(period: i64, phase: i128) -> Self {
        Self::Every { period, phase: phase.rem_euclid(period.into()) as i64 }
    }

    /// The coarsest grid that holds the times of both.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Never, grid) | (grid, Self::Never) => grid,
            (Self::Every { period: a, phase: p }, Self::Every { period: b, phase: q }) => {
                Self::new(gcd(gcd(a, b), (p - q).abs()), p.into())
            }
        }
    }

    /// The first time on the grid that is later than `time`, or else the end of time.
    #[inline]
    pub(crate) fn after(self, time: Timestamp) -> Timestamp {
        match self {
            Self::Never => Timestamp::MAX,
            Self::Every { period: 1, .. } => Timestamp::saturating(time.wide() + 1),
            Self::Every { period, phase } => {
                let past = (time.as_millis().rem_euclid(period) - phase).rem_euclid(period);
                Timestamp::saturating(time.wide() + i128::from(period - past))
            }
        }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
