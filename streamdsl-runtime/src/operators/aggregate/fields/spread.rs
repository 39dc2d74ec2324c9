//! Variances and standard deviations.

use serde::{Deserialize, Serialize};

use super::{Class, Field};

/// A variance, or a standard deviation if `ROOT`. It divides by `count - 1` if `OF_SAMPLE`, and otherwise
/// by `count`.
///
/// It keeps Welford's running mean, and the sum of squared distances from that mean. A plain sum of
/// squares would lose the spread of values that are large and close together.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spread<const OF_SAMPLE: bool, const ROOT: bool> {
    count: u64,
    mean: f64,
    squares: f64,
}

impl<const OF_SAMPLE: bool, const ROOT: bool> Field for Spread<OF_SAMPLE, ROOT> {
    const CLASS: Class = Class::Commutative;

    fn merge(&mut self, later: &Self) {
        if self.count == 0 {
            *self = *later;
        } else if later.count > 0 {
            let (apart, own) = (later.mean - self.mean, self.count as f64);
            self.count += later.count;
            let share = later.count as f64 / self.count as f64;
            self.mean += apart * share;
            self.squares += later.squares + apart * apart * own * share;
        }
    }
}

impl<const OF_SAMPLE: bool, const ROOT: bool> Spread<OF_SAMPLE, ROOT> {
    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        let apart = value - self.mean;
        self.count += 1;
        self.mean += apart / self.count as f64;
        self.squares += apart * (value - self.mean);
    }

    pub fn value(&self) -> Option<f64> {
        let freedom = self
            .count
            .checked_sub(OF_SAMPLE.into())
            .filter(|&freedom| freedom > 0)?;
        let variance = self.squares / freedom as f64;
        Some(if ROOT { variance.sqrt() } else { variance })
    }
}
