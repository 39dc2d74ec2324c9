//! Parses the usual numbers eight digits at a time. For any other field these give `None`, and the
//! standard library decides.
//!
//! Each parser takes a padded buffer, and the offsets of the field's start and end in it.

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = ONES << 7;

/// Loads the `len` bytes before `end` as digit values, with zeros in front. `len` must be from 1 to 8.
#[inline(always)]
fn digits(padded: &[u8], end: usize, len: usize) -> Option<u64> {
    let word = u64::from_le_bytes(*padded.get(end.wrapping_sub(8)..end)?.as_array()?);
    Some((word ^ ZEROS) & u64::MAX << (64 - 8 * len))
}

/// The high bit of each byte that is above 9. A byte that is not ASCII may also flag the next.
#[inline(always)]
fn non_digits(digits: u64) -> u64 {
    (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & HIGH_BITS
}

/// The number that eight digit values spell, with the first digit in the lowest byte. It joins neighbours
/// into groups of 2, 4 and then 8 digits.
#[inline(always)]
fn value(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100).wrapping_add(pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000).wrapping_add(fours >> 32)) & 0xffff_ffff
}

/// Parses an integer of 1 to 16 digits.
#[inline(always)]
pub(crate) fn unsigned(padded: &[u8], start: usize, end: usize) -> Option<u64> {
    match end.wrapping_sub(start) {
        len @ 1..=8 => {
            let low = digits(padded, end, len)?;
            (non_digits(low) == 0).then(|| value(low))
        }
        len @ 9..=16 => {
            let (high, low) = (digits(padded, end - 8, len - 8)?, digits(padded, end, 8)?);
            (non_digits(high) | non_digits(low) == 0)
                .then(|| value(high) * 100_000_000 + value(low))
        }
        _ => None,
    }
}

/// Parses an integer of 1 to 16 digits, with or without a minus sign.
#[inline(always)]
pub(crate) fn signed(padded: &[u8], start: usize, end: usize) -> Option<i64> {
    let is_negative = *padded.get(start)? == b'-';
    let magnitude = unsigned(padded, start + usize::from(is_negative), end)? as i64;
    Some(std::hint::select_unpredictable(is_negative, -magnitude, magnitude))
}

/// Parses a decimal of up to 16 bytes after any minus sign: digits, and at most one point.
///
/// With a point there are at most 15 digits. They and the power of ten are exact as floats, so
/// their quotient is correctly rounded.
#[inline(always)]
pub(crate) fn decimal(padded: &[u8], start: usize, end: usize) -> Option<f64> {
    decimal_with(b'.', padded, start, end)
}

/// Parses a decimal as [`decimal`] does, with `point` as the decimal mark.
#[inline(always)]
pub(super) fn decimal_with(point: u8, padded: &[u8], start: usize, end: usize) -> Option<f64> {
    /// The power of ten to divide by, for each index of the point among 16 bytes.
    const SCALES: [f64; 16] =
        [1e15, 1e14, 1e13, 1e12, 1e11, 1e10, 1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1.0];

    let is_negative = *padded.get(start)? == b'-';
    let len @ 1..=16 = end.wrapping_sub(start + usize::from(is_negative)) else { return None };
    let low = digits(padded, end, len.min(8))?;
    let (whole, place) = if len > 8 {
        long_without_point(point, digits(padded, end - 8, len - 8)?, low)?
    } else {
        short_without_point(point, low).filter(|_| len > 1 || non_digits(low) == 0)?
    };
    let magnitude = whole as i64 as f64 / SCALES[place % 16];
    Some(f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63))
}

/// The integer that the digits make without their point, and the point's index among the 16 bytes. The
/// index is 15 if there is no point.
#[inline(always)]
fn long_without_point(point: u8, high: u64, low: u64) -> Option<(u64, usize)> {
    let join = |high: u64, low: u64| u128::from(low) << 64 | u128::from(high);
    let (mut word, others) = (join(high, low), join(non_digits(high), non_digits(low)));
    let shift = (others.trailing_zeros() & !7).min(120);
    if others != 0 {
        if others & (others - 1) != 0 || (word >> shift) as u8 != point ^ b'0' {
            return None;
        }
        word = (word & !(u128::MAX << shift)) << 8 | word & u128::MAX << shift << 8;
    }
    Some((value(word as u64) * 100_000_000 + value((word >> 64) as u64), shift as usize / 8))
}

/// Does what `long_without_point` does for up to 8 bytes, in half the instructions.
#[inline(always)]
fn short_without_point(point: u8, mut word: u64) -> Option<(u64, usize)> {
    let others = non_digits(word);
    let shift = (others.trailing_zeros() & !7).min(56);
    if others != 0 {
        if others & (others - 1) != 0 || (word >> shift) as u8 != point ^ b'0' {
            return None;
        }
        word = (word & !(u64::MAX << shift)) << 8 | word & u64::MAX << shift << 8;
    }
    Some((value(word), 8 + shift as usize / 8))
}

/// Rounds a parsed `f64` to the `f32` that parsing the text directly would give. Rounding twice goes wrong
/// only from a tie, so this gives `None` for a tie, and outside an `f32`'s normal range.
#[inline(always)]
pub(crate) fn narrow(nearest: f64) -> Option<f32> {
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

    let is_tie = nearest.to_bits() % (1 << DROPPED_BITS) == 1 << (DROPPED_BITS - 1);
    let is_in_range = (f32::MIN_POSITIVE.into()..=f32::MAX.into()).contains(&nearest.abs());
    (!is_tie & (is_in_range | (nearest == 0.0) | nearest.is_nan())).then_some(nearest as f32)
}
