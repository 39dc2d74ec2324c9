//! Values that compare oddly: NaN, -0.0, `None`, and equal values that look different.

mod deltas;
mod distinct;
mod ranking;
mod sums;
mod support;
mod tables;
