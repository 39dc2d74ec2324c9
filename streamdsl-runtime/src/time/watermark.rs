//! The watermark strategies that a user gives to `event_time`.

use super::{IntoSpan, Parameter};

/// How far the watermark trails the records: [`ascending`], [`max_delay`] or [`end_of_input`].
///
/// After each record, the watermark is `greatest timestamp so far - delay - 1 ms`.
#[derive(Clone, Copy, Debug)]
pub struct Watermarks {
    /// `None` if the watermark waits for the end of the input.
    pub(crate) delay: Option<Parameter>,
}

/// Timestamps never decrease. Flink's `forMonotonousTimestamps`.
pub fn ascending() -> Watermarks {
    Watermarks { delay: Some(Parameter::ZERO) }
}

/// A record can be up to `delay` older than the newest one before it. Flink's
/// `forBoundedOutOfOrderness`.
pub fn max_delay(delay: impl IntoSpan) -> Watermarks {
    Watermarks { delay: Some(delay.into_parameter()) }
}

/// The records are in no order, so the watermark waits for the end of the input. No record is late,
/// and every window stays in memory until then. Flink's batch mode.
pub fn end_of_input() -> Watermarks {
    Watermarks { delay: None }
}
