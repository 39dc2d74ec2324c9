//! Compares deltas with a threshold. A reading that is missing, such as a NaN, is never a change
//! from a real one, and never stays as the point that real ones are measured from.

use super::{DeltaError, DeltaFunction};
use crate::base::BoxError;

pub(crate) fn check_threshold(threshold: f64) -> Result<(), BoxError> {
    if threshold.is_nan() {
        Err("the delta threshold must be a number, but is NaN".into())
    } else {
        Ok(())
    }
}

/// Where a record is, seen from a delta trigger's baseline.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Move {
    Within,
    Beyond,
    /// The baseline is missing and the record is not, so it is the first real baseline.
    FirstReal,
}

/// For a delta trigger. As in Flink, a baseline of zeros under `cosine` is a real one.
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
    // From a missing reading, a delta is NaN, or else infinite or zero whatever the record is.
    let is_telling = delta.is_finite() && delta != 0.0;
    Ok(delta > threshold || (!is_telling && is_first_real(function, last, record)?))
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

#[inline(always)]
fn is_first_real<T, D: DeltaFunction<T>>(
    function: &D,
    old: &T,
    new: &T,
) -> Result<bool, DeltaError> {
    std::hint::cold_path();
    Ok(!function.can_measure_from(old)? && function.can_measure_from(new)?)
}
