//! Reads the fixed shapes of RFC 3339, and the same without seconds, a time or an offset.

use super::clock_time::{ClockTime, digit, fraction, offset, start_of_day, two_digits};

/// The last date that was read. Most times share theirs with the one before.
#[derive(Clone, Copy)]
pub(super) struct LastDate {
    text: [u8; 10],
    start: i64,
}

impl Default for LastDate {
    #[inline(always)]
    fn default() -> Self {
        Self { text: *b"1970-01-01", start: 0 }
    }
}

/// Gives `None` for any other text, and for a leap second.
#[inline(always)]
pub(super) fn read(text: &[u8], last: &mut LastDate) -> Option<ClockTime> {
    let (date, rest) = text.split_first_chunk()?;
    if *date != last.text {
        *last = LastDate { text: *date, start: read_date(*date)? };
    }
    // Most programs write this shape.
    if let [b'T', clock @ .., b'.', tenths, hundredths, ones, b'Z'] = rest
        && let Some(&clock) = clock.as_array()
    {
        let millis = read_clock(clock)? + two_digits(*tenths, *hundredths)? * 10 + digit(*ones)?;
        return Some(ClockTime { millis: last.start + i64::from(millis), offset: Some(0) });
    }
    let (millis, rest) = match rest {
        [b'T' | b' ' | b't', time @ ..] => read_time(time)?,
        [] => (0, rest),
        _ => return None,
    };
    let offset = match rest {
        b"Z" | b"z" | b" UTC" => Some(0),
        [] => None,
        _ => Some(offset(rest)?),
    };
    Some(ClockTime { millis: last.start + i64::from(millis), offset })
}

#[inline(always)]
fn read_date(date: [u8; 10]) -> Option<i64> {
    let pair = |at: usize| two_digits(date[at], date[at + 1]);
    if date[4] != b'-' || date[7] != b'-' {
        return None;
    }
    start_of_day(pair(0)? * 100 + pair(2)?, pair(5)?, pair(8)?)
}

/// The milliseconds since midnight, and what follows the time.
#[inline(always)]
fn read_time(text: &[u8]) -> Option<(u32, &[u8])> {
    let Some((clock @ [.., b':', _, _], rest)) = text.split_first_chunk::<8>() else {
        let (&[h, i, colon, m, n], rest) = text.split_first_chunk()?;
        return Some((read_clock([h, i, colon, m, n, b':', b'0', b'0'])?, rest));
    };
    let (millis, rest) = match rest {
        [b'.' | b',', digits @ ..] => fraction(digits)?,
        _ => (0, rest),
    };
    Some((read_clock(*clock)? + millis, rest))
}

/// Checks and converts all eight bytes of `HH:MM:SS` at once.
#[inline(always)]
fn read_clock(clock: [u8; 8]) -> Option<u32> {
    const ZERO: u64 = u64::from_le_bytes(*b"00:00:00");
    const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);
    /// Adding this sets the high bit of each byte that is over its limit.
    const HEADROOM: u64 = !HIGH_BITS - (u64::from_le_bytes(*b"29:59:59") ^ ZERO);

    let digits = u64::from_le_bytes(clock) ^ ZERO;
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8);
    let [hour, minute, second] = [0, 24, 48].map(|shift| u32::from((pairs >> shift) as u8));
    let is_valid = (digits.wrapping_add(HEADROOM) | digits) & HIGH_BITS == 0 && hour < 24;
    is_valid.then_some(hour * 3_600_000 + minute * 60_000 + second * 1000)
}
