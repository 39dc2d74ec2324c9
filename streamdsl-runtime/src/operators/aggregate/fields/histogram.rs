//! Quantiles from which values can be retracted.

use serde::{Deserialize, Serialize};

use super::Multiset;
use super::quantile::check_fraction;

/// Values are rounded to seven significant bits, which changes them by at most 0.8%.
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 7;

/// A [`Quantile`](super::Quantile) for an updating input: how often each rounded value occurs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Histogram(Multiset<f64, false>);

fn rounded(value: f64) -> f64 {
    if !value.is_normal() {
        return value;
    }
    let cut = |bits: u64| f64::from_bits(bits >> DROPPED_BITS << DROPPED_BITS);
    let nearest = cut(value.to_bits() + (1 << (DROPPED_BITS - 1)));
    if nearest.is_finite() { nearest } else { cut(value.to_bits()) }
}

impl Histogram {
    pub fn add(&mut self, value: f64) {
        self.0.add(rounded(value));
    }

    pub fn remove(&mut self, value: f64) {
        self.0.remove(rounded(value));
    }

    /// Estimates the same value as [`Quantile::value`](super::Quantile::value).
    pub fn value(&self, q: f64) -> Option<f64> {
        check_fraction(q);
        let numbers = || self.0.counts().filter(|(value, _)| !value.is_nan());
        let Some(last) = numbers().map(|(_, count)| count).sum::<u64>().checked_sub(1) else {
            // Only NaNs can be left.
            return self.0.value();
        };
        let (index, mut seen) = ((q * last as f64) as u64, 0);
        numbers().find_map(|(&value, count)| {
            seen += count;
            (seen > index).then_some(value)
        })
    }
}
