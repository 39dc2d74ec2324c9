//! Adds floats with no rounding error.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A number held as floats that share no bits, smallest first (Shewchuk's expansion).
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Expansion(SmallVec<[f64; 3]>);

impl Expansion {
    pub(super) fn add(&mut self, mut carry: f64) {
        self.0.retain(|part| {
            let (large, small) =
                if carry.abs() < part.abs() { (*part, carry) } else { (carry, *part) };
            carry = large + small;
            *part = small - (carry - large);
            *part != 0.0
        });
        if carry != 0.0 {
            self.0.push(carry);
        }
    }

    /// Adds `a * b`, with the part that its rounding loses.
    pub(super) fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        self.add(product);
        self.add(a.mul_add(b, -product));
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = f64> {
        self.0.iter().copied()
    }

    /// The nearest float, which does not depend on how the number was arrived at.
    pub(super) fn rounded(&self) -> f64 {
        let mut parts = self.0.iter().rev().copied();
        let mut sum = parts.next().unwrap_or(0.0);
        while let Some(part) = parts.next() {
            let next = sum + part;
            let lost = part - (next - sum);
            sum = next;
            if lost != 0.0 {
                // If exactly half a unit was lost, what lies below it decides the direction.
                let leans = parts.next().is_some_and(|below| (below < 0.0) == (lost < 0.0));
                let other = sum + 2.0 * lost;
                return if leans && other - sum == 2.0 * lost { other } else { sum };
            }
        }
        sum
    }
}
