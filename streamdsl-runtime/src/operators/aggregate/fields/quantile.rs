//! Quantiles, from a DDSketch. It has no randomness, and no order of the values changes its answers.

use datasketches::ddsketch::{DdSketch, StoreKind};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::ByteBuf;

use super::{Class, Field};

const RELATIVE_ERROR: f64 = 0.01;

/// A summary of floats, from which any quantile can be estimated to within `RELATIVE_ERROR`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Quantile {
    #[serde(serialize_with = "write", deserialize_with = "read")]
    finite: DdSketch,
    /// The values that the sketch does not take: how many are minus infinity, infinity and NaN.
    others: [u64; 3],
}

/// Stores the sketch in the form that DDSketch's Java and Go libraries have fixed. The `datasketches`
/// crate's own form may change.
fn write<S: Serializer>(sketch: &DdSketch, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_bytes(&sketch.serialize_compat().map_err(ser::Error::custom)?)
}

fn read<'de, D: Deserializer<'de>>(from: D) -> Result<DdSketch, D::Error> {
    let bytes = ByteBuf::deserialize(from)?;
    DdSketch::deserialize_compat(&bytes, StoreKind::default()).map_err(de::Error::custom)
}

impl Default for Quantile {
    fn default() -> Self {
        let finite = DdSketch::new(RELATIVE_ERROR).expect("the error is in range");
        Self { finite, others: [0; 3] }
    }
}

impl Field for Quantile {
    const CLASS: Class = Class::Commutative;

    fn merge(&mut self, later: &Self) {
        self.finite
            .merge(&later.finite)
            .expect("all sketches have one mapping");
        self.others
            .iter_mut()
            .zip(later.others)
            .for_each(|(own, later)| *own += later);
    }
}

impl Quantile {
    #[inline]
    pub fn add(&mut self, value: f64) {
        match value {
            _ if value.is_finite() => self.finite.update(value),
            f64::NEG_INFINITY => self.others[0] += 1,
            f64::INFINITY => self.others[1] += 1,
            _ => self.others[2] += 1,
        }
    }

    /// Estimates the value at index `q * (count - 1)`, rounded down, among all values in ascending order.
    /// NaNs are left out, so the answer is NaN only if there is nothing else.
    pub fn value(&self, q: f64) -> Option<f64> {
        check_fraction(q);
        let ([below, above, nans], finite) = (self.others, self.finite.total_weight());
        let Some(last) = (below + finite + above).checked_sub(1) else {
            return (nans > 0).then_some(f64::NAN);
        };
        match ((q * last as f64) as u64).checked_sub(below) {
            None => Some(f64::NEG_INFINITY),
            Some(index) if index >= finite => Some(f64::INFINITY),
            Some(0) => self.finite.min_value(),
            Some(index) => {
                // Aim at the middle of the index, so that rounding cannot give the value before it.
                let q = ((index as f64 + 0.5) / (finite - 1) as f64).min(1.0);
                self.finite.quantile(q).expect("`q` is in range")
            }
        }
    }
}

/// Fails the job if `q` is not from 0 to 1.
pub(super) fn check_fraction(q: f64) {
    if !(0.0..=1.0).contains(&q) {
        crate::base::raise(format!("a quantile's `q` must be from 0 to 1, but is {q}"));
    }
}
