//! Compares deltas with a threshold, for delta triggers, delta evictors and `deadband`.
//!
//! A *missing* reading is one that deltas cannot be measured from, such as a NaN. It never counts as a
//! change from a real reading. Nor does it stay as the baseline once a real reading comes, since no later
//! change would be noticed.

use super::{DeltaError, DeltaFunction};
use crate::base::BoxError;

pub(crate) fn check_threshold(threshold: f64) -> Result<(), BoxError> {
    if threshold.is_nan() {
        Err("the delta threshold must be a number, but is NaN".into())
    } else {
        Ok(())
    }
}

/// How far a record has moved from a delta trigger's baseline.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Move {
    /// The delta is not greater than the threshold.
    Within,
    /// The delta is greater than the threshold.
    Beyond,
    /// The baseline is a missing reading and the record is a real one, so the record becomes the
    /// baseline.
    FirstReal,
}

/// Compares `record` with a delta trigger's `baseline`. As in Flink, a baseline of zeros under `cosine`
/// counts as a real reading.
#[inline(always)]
pub(crate) fn movement<T, D: DeltaFunction<T>>(
    function: &D,
    threshold: f64,
    baseline: &T,
    record: &T,
) -> Result<Move, DeltaError> {
    let delta = function.delta(baseline, record)?;
    Ok(if delta > threshold {
        Move::Beyond
    } else if delta > f64::NEG_INFINITY || !is_first_real(function, baseline, record)? {
        Move::Within
    } else {
        Move::FirstReal
    })
}

/// Whether a `deadband` passes `record`, after it has passed `last`.
#[inline(always)]
pub(crate) fn leaves_band<T, D: DeltaFunction<T>>(
    function: &D,
    threshold: f64,
    last: &T,
    record: &T,
) -> Result<bool, DeltaError> {
    let delta = function.delta(last, record)?;
    // The delta from a missing reading is NaN, infinite or zero, whatever the record is. Any other delta
    // shows that `last` is real, and saves the test.
    let shows_last_is_real = delta.is_finite() && delta != 0.0;
    Ok(delta > threshold || (!shows_last_is_real && is_first_real(function, last, record)?))
}

/// Whether a delta evictor drops `record`, when `newest` came last. A missing reading is not
/// within any distance of a real one.
#[inline(always)]
pub(crate) fn is_beyond<T, D: DeltaFunction<T>>(
    function: &D,
    threshold: f64,
    record: &T,
    newest: &T,
) -> Result<bool, DeltaError> {
    let delta = function.delta(record, newest)?;
    Ok(delta >= threshold || (delta.is_nan() && is_first_real(function, record, newest)?))
}

/// Whether `old` is a missing reading and `new` is a real one.
#[inline(always)]
fn is_first_real<T, D: DeltaFunction<T>>(
    function: &D,
    old: &T,
    new: &T,
) -> Result<bool, DeltaError> {
    std::hint::cold_path();
    Ok(!function.can_measure_from(old)? && function.can_measure_from(new)?)
}
