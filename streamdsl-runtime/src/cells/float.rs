//! Floats as `{:?}` writes them, which is several times as slow and is left the rare cases.

use std::fmt::Debug;
use std::io::Write;

use super::{Cursor, integer};

pub(super) fn write_f64(out: &mut Vec<u8>, value: f64) {
    let size = value.abs();
    // Prices and readings have few decimals. No two decimals of up to 15 digits give the same
    // float, so one that gives this float is its shortest.
    if size < 1e10 {
        // From 2^52 on, floats are whole. So the sum is rounded, and its low bits are the count.
        const WHOLE: f64 = (1u64 << 52) as f64;
        let sum = size * 1e4 + WHOLE;
        if (sum - WHOLE) / 1e4 == size {
            let count = sum.to_bits() - WHOLE.to_bits();
            return write_ten_thousandths(out, value.is_sign_negative(), count);
        }
    }
    write_shortest(out, value, value, !(1e-4..1e16).contains(&size));
}

pub(super) fn write_f32(out: &mut Vec<u8>, value: f32) {
    let has_exponent = value != 0.0 && !(1e-4..1e16).contains(&value.abs());
    write_shortest(out, value, value.into(), has_exponent);
}

#[inline]
fn write_ten_thousandths(out: &mut Vec<u8>, is_negative: bool, count: u64) {
    let mut out = Cursor::new(out);
    out.put(*b"-", is_negative.into());
    integer::put_unsigned(&mut out, count / 10_000, None);
    let decimals = integer::four(count % 10_000);
    // The first decimal stays, even if it is a zero.
    let trailing_zeros = ((decimals ^ u32::from_le_bytes(*b"0000")) | 1).leading_zeros() / 8;
    let text = u64::from(decimals) << 8 | u64::from(b'.');
    out.put(text.to_le_bytes(), 5 - trailing_zeros as usize);
}

/// `exact` is `value` as an `f64`, and `has_exponent` says whether `{:?}` would write one.
///
/// zmij differs from `{:?}` in three ways. It starts to use exponents at other sizes, it gives a
/// positive exponent a sign, and it rounds a tie to the even digit.
fn write_shortest<F>(out: &mut Vec<u8>, value: F, exact: f64, has_exponent: bool)
where
    F: zmij::Float + Debug,
{
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(value).as_bytes();
    let exponent_at = text.iter().rev().take(5).position(|&byte| byte == b'e');
    let exponent_at = exponent_at.map(|from_end| text.len() - 1 - from_end);
    // In a tie, the exact value has just one decimal more than the text.
    let decimals = exact_decimals(exact);
    match exponent_at {
        _ if !exact.is_finite() => out.extend_from_slice(text),
        None if !has_exponent => {
            let point_in_tie = text.len().checked_sub(decimals).and_then(|at| text.get(at));
            if point_in_tie == Some(&b'.') {
                return write_with_fmt(out, value);
            }
            out.extend_from_slice(text);
        }
        Some(at) if has_exponent && text[at + 1] == b'+' => {
            out.extend_from_slice(&text[..=at]);
            out.extend_from_slice(&text[at + 2..]);
        }
        // With more than 25 decimals, the exact value has more than 18 significant digits.
        Some(_) if has_exponent && decimals > 25 => out.extend_from_slice(text),
        _ => write_with_fmt(out, value),
    }
}

/// How many decimals it takes to write `value` exactly, which is as many as it has binary places.
#[inline]
fn exact_decimals(value: f64) -> usize {
    let (bits, fraction_bits) = (value.abs().to_bits(), f64::MANTISSA_DIGITS - 1);
    let exponent = (bits >> fraction_bits) as i32 - (f64::MAX_EXP - 1);
    let places = fraction_bits - bits.trailing_zeros().min(fraction_bits);
    (places as i32 - exponent).max(0) as usize
}

#[cold]
fn write_with_fmt(out: &mut Vec<u8>, value: impl Debug) {
    write!(out, "{value:?}").expect("a `Vec` takes any write");
}
