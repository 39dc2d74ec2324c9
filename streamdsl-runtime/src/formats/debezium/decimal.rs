//! Decimals as Kafka Connect has them: a big-endian integer with an implied point.

use std::borrow::Cow;

use super::tape::{Cell, Value};
use super::types::Meaning;
use crate::base::excerpt;
use crate::formats::misfit::{Misfit, Result};

/// The most bytes of a value, and the most places. Converting a number takes the square of its length.
const LONGEST: usize = 1000;

impl<'t> Cell<'t> {
    /// The exact digits of a value that is a decimal, by its schema or by its form.
    #[inline]
    pub(super) fn decimal(self) -> Option<Result<Cow<'t, str>>> {
        let scaled = |cell: Self, scale| Ok(to_text(&cell.bytes()?, scale)?.into());
        match (self.node.value, self.node.meaning) {
            (Value::Digits(digits), _) => Some(Ok(self.tape.str(digits).into())),
            (Value::Text(_) | Value::Bytes(_), Meaning::Decimal(scale)) => {
                Some(scaled(self, scale))
            }
            (Value::Struct, Meaning::VariableDecimal | Meaning::Unknown) => {
                let Value::Integer(scale) = self.field("scale")?.node.value else { return None };
                let value = self.field("value").filter(|_| self.contents().count() == 2)?;
                Some(scaled(value, scale.try_into().unwrap_or(i32::MAX)))
            }
            _ => None,
        }
    }
}

fn too_long() -> Misfit {
    Misfit::new(format_args!("the decimal has over {LONGEST} digits"))
}

/// Multiplies a number by `factor`, and adds `carry`. Its digits are in `base`, the lowest first.
fn multiply_add(digits: &mut Vec<u8>, base: u32, factor: u32, mut carry: u32) {
    for digit in &mut *digits {
        carry += u32::from(*digit) * factor;
        (*digit, carry) = ((carry % base) as u8, carry / base);
    }
    while carry > 0 {
        digits.push((carry % base) as u8);
        carry /= base;
    }
}

/// The number as text, with as many places as the scale.
fn to_text(bytes: &[u8], scale: i32) -> Result<String> {
    let places = scale.unsigned_abs() as usize;
    let first = bytes.first().ok_or_else(|| Misfit::new("the decimal has no bytes"))?;
    if bytes.len().max(places) > LONGEST {
        return Err(too_long());
    }
    // A negative number's magnitude is its inverted bits, and one more.
    let (sign, mask) = if *first >= 0x80 { ("-", 0xff) } else { ("", 0) };
    let (inverted, one) = (bytes.iter().map(|byte| byte ^ mask), mask & 1);
    let mut buffer = itoa::Buffer::new();
    let digits: Cow<'_, str> = if bytes.len() <= 16 {
        let magnitude = inverted.fold(0, |high, byte| high << 8 | u128::from(byte));
        buffer.format(magnitude + u128::from(one)).into()
    } else {
        let mut digits = vec![0];
        inverted.for_each(|byte| multiply_add(&mut digits, 10, 256, byte.into()));
        multiply_add(&mut digits, 10, 1, one.into());
        digits.iter().rev().map(|digit| char::from(b'0' + digit)).collect()
    };
    Ok(match digits.len().checked_sub(places) {
        _ if scale <= 0 && digits == "0" => digits.into(),
        _ if scale <= 0 => format!("{sign}{digits}{:0>places$}", ""),
        Some(whole @ 1..) => [sign, &digits[..whole], ".", &digits[whole..]].concat(),
        _ => format!("{sign}0.{digits:0>places$}"),
    })
}

/// The scale and the bytes of a number such as `-12.50` or `1e3`. Without a `scale`, it keeps the places
/// that it has. It fails if a digit would be lost.
pub(super) fn from_text(text: &str, scale: Option<i32>) -> Result<(i32, Vec<u8>)> {
    let refusal = |why: &str| Misfit::new(format_args!("{} {why}", excerpt(text)));
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (number, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let mut digits = number.replacen('.', "", 1).into_bytes();
    let is_number = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    let exponent = exponent.parse::<i16>().ok().filter(|_| is_number);
    let places = number.split_once('.').map_or(0, |(_, places)| places.len()) as i64;
    let own_scale = places - i64::from(exponent.ok_or_else(|| refusal("is not a decimal"))?);
    let scale = scale.map_or(own_scale, i64::from);
    let len = (digits.len() as i64 + scale - own_scale).max(0) as usize;
    if len.max(scale.unsigned_abs() as usize) > LONGEST {
        return Err(too_long());
    }
    if digits.iter().skip(len).any(|&digit| digit != b'0') {
        return Err(refusal(&format!("has more places than the scale, {scale}")));
    }
    digits.resize(len, b'0');
    let mut bytes = Vec::new();
    for digit in digits {
        multiply_add(&mut bytes, 256, 10, (digit - b'0').into());
    }
    let is_negative = text.starts_with('-') && !bytes.is_empty();
    if is_negative {
        bytes.iter_mut().for_each(|byte| *byte = !*byte);
        multiply_add(&mut bytes, 256, 1, 1);
    }
    if bytes.last().is_none_or(|&highest| (highest >= 0x80) != is_negative) {
        bytes.push(if is_negative { 0xff } else { 0 });
    }
    bytes.reverse();
    Ok((scale as i32, bytes))
}
