//! Lengths of time.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use jiff::fmt::friendly::SpanParser;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Result};

const UNITS: [(&str, i64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)];

const BILLION: i128 = 1_000_000_000;

/// A signed length of time, in milliseconds. Arithmetic saturates.
///
/// Inside `stream!`, a literal such as `5min` or `1.5h` is a `Span`. The same spelling parses from
/// text, so a `Span` can be a command-line argument. The units are `ms`, `s`, `min`, `h` and `d`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span(i64);

impl Span {
    /// No time at all.
    pub const ZERO: Self = Self(0);

    /// That many milliseconds.
    #[inline]
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// That many seconds.
    #[inline]
    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    /// That many minutes.
    pub const fn from_mins(minutes: i64) -> Self {
        Self::from_secs(minutes.saturating_mul(60))
    }

    /// That many hours.
    pub const fn from_hours(hours: i64) -> Self {
        Self::from_mins(hours.saturating_mul(60))
    }

    /// That many days of 24 hours.
    pub const fn from_days(days: i64) -> Self {
        Self::from_hours(days.saturating_mul(24))
    }

    /// The length in milliseconds.
    #[inline]
    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// Without its sign.
    pub(crate) const fn as_duration(self) -> Duration {
        Duration::from_millis(self.0.unsigned_abs())
    }
}

impl Neg for Span {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl Add for Span {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Span {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<i64> for Span {
    type Output = Self;

    #[inline]
    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let divides = |&(_, millis): &(&str, i64)| self.0 != 0 && self.0 % millis == 0;
        let (unit, millis) = UNITS.into_iter().find(divides).unwrap_or(("ms", 1));
        write!(f, "{}{unit}", self.0 / millis)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why a text is not a [`Span`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseSpanError(String);

impl fmt::Display for ParseSpanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ParseSpanError {}

impl FromStr for Span {
    type Err = ParseSpanError;

    fn from_str(text: &str) -> Result<Self, ParseSpanError> {
        let refuse = |why: &str| ParseSpanError(format!("`{text}` {why}"));
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = &text[number.len()..];
        let Some((_, millis)) = UNITS.into_iter().find(|&(name, _)| name == unit) else {
            return Err(refuse("needs one of the units ms, s, min, h and d, as in `10s`"));
        };
        let billionths = billionths(number.trim_end())
            .ok_or_else(|| refuse("needs one number before its unit, as in `90s` or `1.5h`"))?;
        let scaled = billionths * i128::from(millis);
        if scaled % BILLION != 0 {
            return Err(refuse("is not a whole number of milliseconds"));
        }
        (scaled / BILLION)
            .try_into()
            .map(Self)
            .map_err(|_| refuse("is too long"))
    }
}

/// A decimal number with up to nine places, times a billion.
///
/// jiff reads it as seconds, whatever its unit, because jiff's days are calendar days: they take no
/// fraction, and have a smaller range than a `Span`.
fn billionths(number: &str) -> Option<i128> {
    // jiff would also take several units, and would read the comma of `1,500` as a decimal mark.
    if number.contains(|c| !matches!(c, '0'..='9' | '.' | '+' | '-')) {
        return None;
    }
    // jiff takes at most 21 digits, and a whole number may be padded with more zeros.
    let whole = number.parse().map(SignedDuration::from_secs);
    let seconds = whole.or_else(|_| SpanParser::new().parse_duration(format!("{number}s")));
    seconds.ok().map(|seconds| seconds.as_nanos())
}

/// A length of time: a [`Span`], or a [`Duration`] of whole milliseconds. It cannot be implemented
/// outside this library.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a length of time",
    label = "needs a unit",
    note = "write a literal such as `5s` or `10min`, or pass a `Span` or a `Duration`"
)]
pub trait IntoSpan {
    /// Keeps a refusal until the job is built, when the parameter has a name.
    #[doc(hidden)]
    fn into_parameter(self) -> Parameter;
}

#[diagnostic::do_not_recommend]
impl IntoSpan for Span {
    #[inline]
    fn into_parameter(self) -> Parameter {
        Parameter { span: self, exact: true }
    }
}

#[diagnostic::do_not_recommend]
impl IntoSpan for Duration {
    #[inline]
    fn into_parameter(self) -> Parameter {
        let span = Span(self.as_millis().try_into().unwrap_or(i64::MAX));
        Parameter { span, exact: self.subsec_nanos().is_multiple_of(1_000_000) }
    }
}

/// A length of time as the user gave it, to be checked before the job runs.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The length, cut to whole milliseconds.
    pub span: Span,
    exact: bool,
}

impl Parameter {
    pub(crate) const ZERO: Self = Self { span: Span::ZERO, exact: true };

    #[inline]
    pub(crate) fn any(self, name: &str) -> Result<Span> {
        if self.exact {
            return Ok(self.span);
        }
        Err(Error::invalid(format!("the {name} must be a whole number of milliseconds")))
    }

    /// The length, unless it is not a positive, whole number of milliseconds. `name` is for the error.
    #[inline]
    pub fn positive(self, name: &str) -> Result<Span> {
        match self.any(name)? {
            span if span > Span::ZERO => Ok(span),
            span => Err(Error::invalid(format!("the {name} must be positive, but is {span}"))),
        }
    }

    /// Like [`positive`](Self::positive), but it also takes zero.
    pub fn not_negative(self, name: &str) -> Result<Span> {
        match self.any(name)? {
            span if span >= Span::ZERO => Ok(span),
            span => Err(Error::invalid(format!("the {name} must not be negative, but is {span}"))),
        }
    }
}
