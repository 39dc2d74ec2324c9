//! A sum of floats with no rounding error, so that a retracted value leaves no trace.

use serde::{Deserialize, Serialize};

use super::expansion::Expansion;
use super::{Class, Field};

/// Values of at least this size are divided by `SCALE` and summed apart, so that no partial sum
/// overflows.
const HUGE: f64 = 1e280;
const SCALE: f64 = (1u128 << 90) as f64;

/// An exact sum of floats. NaNs and infinities are counted, not added, so that they can be taken out
/// again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExactTotal {
    ordinary: Expansion,
    /// The sum of the values of at least `HUGE`, divided by `SCALE`.
    huge: Expansion,
    nans: i64,
    positive_infinities: i64,
    negative_infinities: i64,
}

impl ExactTotal {
    /// Adds `value` if `sign` is 1, and takes it out if it is -1.
    pub(super) fn include(&mut self, value: f64, sign: i64) {
        match value {
            f64::INFINITY => self.positive_infinities += sign,
            f64::NEG_INFINITY => self.negative_infinities += sign,
            _ if value.is_nan() => self.nans += sign,
            _ if value.abs() >= HUGE => self.huge.add(sign as f64 * value / SCALE),
            _ => self.ordinary.add(sign as f64 * value),
        }
    }

    /// Adds the whole of `other` if `sign` is 1, and takes it out if `sign` is -1.
    pub(super) fn include_all(&mut self, other: &Self, sign: i64) {
        other
            .ordinary
            .parts()
            .for_each(|part| self.ordinary.add(sign as f64 * part));
        other.huge.parts().for_each(|part| self.huge.add(sign as f64 * part));
        self.nans += sign * other.nans;
        self.positive_infinities += sign * other.positive_infinities;
        self.negative_infinities += sign * other.negative_infinities;
    }

    pub(super) fn sum(&self) -> f64 {
        match (self.nans > 0, self.positive_infinities > 0, self.negative_infinities > 0) {
            (true, ..) | (_, true, true) => f64::NAN,
            (_, true, _) => f64::INFINITY,
            (_, _, true) => f64::NEG_INFINITY,
            _ => self.huge.rounded() * SCALE + self.ordinary.rounded(),
        }
    }
}

impl Field for ExactTotal {
    const CLASS: Class = Class::Invertible;

    fn merge(&mut self, later: &Self) {
        self.include_all(later, 1);
    }
}
