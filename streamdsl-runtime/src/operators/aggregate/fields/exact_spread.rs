//! Variances and standard deviations from which values can be retracted.

use serde::{Deserialize, Serialize};

use super::expansion::Expansion;

/// The square of a smaller value cannot overflow, even when multiplied by two counts.
const HUGE: f64 = 1e130;
/// 2<sup>600</sup>. Any float that is divided by this is less than `HUGE`.
const SCALE: f64 = f64::from_bits((1023 + 600) << 52);

/// A [`Spread`](super::Spread) for an updating input.
///
/// Undoing a step of Welford's method would leave its rounding error behind, which after a large value is more
/// than the variance itself. So this keeps exact sums, and rounds only the result.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExactSpread<const OF_SAMPLE: bool, const ROOT: bool> {
    ordinary: Moments,
    /// The values of at least `HUGE`, divided by `SCALE`.
    huge: Moments,
    /// How many values are NaN or infinite.
    non_finite: i64,
}

/// The count of some values, their sum, and the sum of their squares.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Moments {
    count: i64,
    sum: Expansion,
    squares: Expansion,
}

impl Moments {
    /// Adds `value` if `sign` is 1, and takes it out if it is -1.
    fn include(&mut self, value: f64, sign: i64) {
        self.count += sign;
        self.sum.add(sign as f64 * value);
        self.squares.add_product(sign as f64 * value, value);
    }

    /// These values together with those of `other`, which are divided by `SCALE`.
    fn with_scaled(&self, other: &Self) -> Self {
        let mut all = self.clone();
        all.count += other.count;
        other.sum.parts().for_each(|part| all.sum.add(part / SCALE));
        other
            .squares
            .parts()
            .for_each(|part| all.squares.add(part / SCALE / SCALE));
        all
    }

    /// The sum of the squared distances from the mean, which is `(count * squares - sum * sum) / count`.
    fn squared_distances(&self) -> f64 {
        let (count, mut total) = (self.count as f64, Expansion::default());
        self.squares.parts().for_each(|part| total.add_product(count, part));
        for a in self.sum.parts() {
            self.sum.parts().for_each(|b| total.add_product(-a, b));
        }
        // Squares that are too small for a float can leave the total just below zero.
        total.rounded().max(0.0) / count
    }
}

impl<const OF_SAMPLE: bool, const ROOT: bool> ExactSpread<OF_SAMPLE, ROOT> {
    fn include(&mut self, value: f64, sign: i64) {
        match value {
            _ if !value.is_finite() => self.non_finite += sign,
            _ if value.abs() >= HUGE => self.huge.include(value / SCALE, sign),
            _ => self.ordinary.include(value, sign),
        }
    }

    pub fn add(&mut self, value: f64) {
        self.include(value, 1);
    }

    pub fn remove(&mut self, value: f64) {
        self.include(value, -1);
    }

    pub fn value(&self) -> Option<f64> {
        let count = self.ordinary.count + self.huge.count + self.non_finite;
        let freedom = Some(count - i64::from(OF_SAMPLE)).filter(|&freedom| freedom > 0)?;
        let (distances, scale) = match (self.non_finite, self.huge.count) {
            (0, 0) => (self.ordinary.squared_distances(), 1.0),
            (0, _) => (self.huge.with_scaled(&self.ordinary).squared_distances(), SCALE),
            _ => return Some(f64::NAN),
        };
        let variance = distances / freedom as f64;
        Some(if ROOT { variance.sqrt() * scale } else { variance * scale * scale })
    }
}
