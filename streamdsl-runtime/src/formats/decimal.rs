//! The logical type `decimal`: a big-endian integer with an implied point, to and from text.

use std::fmt;

use num_bigint::{BigInt, Sign};

use crate::base::excerpt;
use crate::formats::misfit::{Misfit, Result};

/// The most digits of a value, and after its point. Converting a number takes the square of its length.
const MOST_DIGITS: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Decimal {
    precision: usize,
    pub(super) scale: usize,
    /// The number of bytes, if it annotates a `fixed` type.
    pub(super) size: Option<usize>,
}

impl Decimal {
    /// Gives `None` unless the specification allows these figures.
    pub(super) fn new(precision: usize, scale: usize, size: Option<usize>) -> Option<Self> {
        (precision > 0 && scale <= precision).then_some(Self { precision, scale, size })
    }

    /// The number as text, with as many places as the scale.
    pub(super) fn read(&self, bytes: &[u8]) -> Result<String> {
        if bytes.len().max(self.scale) > MOST_DIGITS {
            return Err(too_long());
        }
        let unscaled = match small(bytes) {
            Some(unscaled) => itoa::Buffer::new().format(unscaled).to_owned(),
            None => BigInt::from_signed_bytes_be(bytes).to_string(),
        };
        if self.scale == 0 {
            return Ok(unscaled);
        }
        let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
        let mut text = format!("{sign}{digits:0>width$}", width = self.scale + 1);
        text.insert(text.len() - self.scale, '.');
        Ok(text)
    }

    pub(super) fn read_whole(&self, bytes: &[u8]) -> Result<i128> {
        let text = self.read(bytes)?;
        let (whole, places) = text.split_once('.').unwrap_or((&text, ""));
        let whole = whole
            .parse()
            .ok()
            .filter(|_| places.bytes().all(|digit| digit == b'0'));
        whole.ok_or_else(|| Misfit::new(format_args!("expected an integer, found {text}")))
    }

    /// The bytes of a float, rounded to the scale. Its further places are no part of what was meant.
    pub(super) fn encode_float(&self, number: f64) -> Result<Vec<u8>> {
        self.encode(&format!("{number:.places$}", places = self.scale.min(MOST_DIGITS)))
    }

    /// The bytes of a number such as `-12.50` or `1e3`. It fails if a digit would be lost.
    pub(super) fn encode(&self, text: &str) -> Result<Vec<u8>> {
        let refusal = |why: &str| Misfit::new(format_args!("{} {why} `{self}`", excerpt(text)));
        let (sign, digits, exponent) = split(text).ok_or_else(|| refusal("is not a"))?;
        let digits = digits.trim_start_matches('0');
        let significant = digits.trim_end_matches('0');
        let mut unscaled = BigInt::ZERO;
        if !significant.is_empty() {
            let zeros = (digits.len() - significant.len()) as i128 + exponent + self.scale as i128;
            let zeros = u32::try_from(zeros).map_err(|_| refusal("has too many places for"))?;
            match significant.len().saturating_add(zeros as usize) {
                len if len > self.precision => return Err(refusal("has too many digits for")),
                len if len > MOST_DIGITS => return Err(too_long()),
                _ => {}
            }
            let magnitude = significant.parse().map_err(Misfit::new)?;
            unscaled = BigInt::from_biguint(sign, magnitude) * BigInt::from(10).pow(zeros);
        }
        let mut bytes = unscaled.to_signed_bytes_be();
        if let Some(size) = self.size {
            let padding = size.checked_sub(bytes.len()).filter(|_| size <= MOST_DIGITS);
            let padding = padding.ok_or_else(|| refusal("does not fit the size of"))?;
            let filler = if unscaled.sign() == Sign::Minus { 0xff } else { 0 };
            bytes.splice(..0, std::iter::repeat_n(filler, padding));
        }
        Ok(bytes)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "decimal({}, {})", self.precision, self.scale)
    }
}

fn too_long() -> Misfit {
    Misfit::new(format_args!("the decimal has over {MOST_DIGITS} digits"))
}

/// The integer in `bytes`, if it has at most 128 bits. Nearly all do, and so need no allocation.
pub(super) fn small(bytes: &[u8]) -> Option<i128> {
    let sign = -i128::from(bytes.first().is_some_and(|&first| first >= 0x80));
    (bytes.len() <= 16).then(|| bytes.iter().fold(sign, |high, &byte| high << 8 | i128::from(byte)))
}

/// A number's sign, all its digits, and the power of ten by which they are multiplied.
fn split(text: &str) -> Option<(Sign, String, i128)> {
    let (sign, text) = text
        .strip_prefix('-')
        .map_or((Sign::Plus, text), |rest| (Sign::Minus, rest));
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, places) = number.split_once('.').unwrap_or((number, ""));
    let exponent = i128::from(exponent.parse::<i32>().ok()?) - places.len() as i128;
    let digits = [whole, places].concat();
    let is_number = !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit());
    is_number.then_some((sign, digits, exponent))
}
