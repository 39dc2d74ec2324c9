//! The quick reader of RFC 3339 times. It also takes them without seconds, a time of day or an offset.

use super::clock_time::{ClockTime, fraction, offset, start_of_day, two_digits};

/// The last date and the last minute that were read. Most times share theirs with the one before.
#[derive(Clone, Copy)]
pub(super) struct LastDate {
    text: [u8; 10],
    /// The start of the day in `text`, in milliseconds since 1970.
    start: i64,
    minute_text: [u8; 16],
    /// The start of the minute in `minute_text`, in milliseconds since 1970.
    minute: i64,
}

impl Default for LastDate {
    #[inline(always)]
    fn default() -> Self {
        Self { text: *b"1970-01-01", start: 0, minute_text: *b"1970-01-01T00:00", minute: 0 }
    }
}

/// Reads a time. Gives `None` for a text of any other shape, and for a leap second.
#[inline(always)]
pub(super) fn read(text: &[u8], last: &mut LastDate) -> Option<ClockTime> {
    // Most programs write the shape `2014-01-07T02:55:00.000Z`.
    let usual = text
        .split_first_chunk()
        .and_then(|(minute, rest)| Some((*minute, read_seconds_in_utc(*rest.as_array()?)?)));
    if let Some((minute, millis)) = usual
        && minute == last.minute_text
    {
        return Some(ClockTime { millis: last.minute + millis, offset: Some(0) });
    }
    let time = read_any_shape(text, last)?;
    if let Some((minute, millis)) = usual {
        (last.minute_text, last.minute) = (minute, time.millis - millis);
    }
    Some(time)
}

/// Checks and converts all eight bytes of `:SS.mmmZ` at once.
#[inline(always)]
fn read_seconds_in_utc(text: [u8; 8]) -> Option<i64> {
    let digits = digits_between(text, b":00.000Z", b":59.999Z")?;
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8);
    let byte = |word: u64, at: u32| i64::from((word >> (8 * at)) as u8);
    Some(byte(pairs, 1) * 1000 + byte(pairs, 4) * 10 + byte(digits, 6))
}

/// Checks that each byte of `text` lies between the same bytes of `least` and `most`, and gives a word with
/// each digit's value in its byte. `least` must have a `0` for every digit.
#[inline(always)]
fn digits_between(text: [u8; 8], least: &[u8; 8], most: &[u8; 8]) -> Option<u64> {
    const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);

    let [text, least, most] = [text, *least, *most].map(u64::from_le_bytes);
    // Adding `headroom` sets the high bit of each byte that is over its limit.
    let (digits, headroom) = (text ^ least, !HIGH_BITS - (most ^ least));
    ((digits.wrapping_add(headroom) | digits) & HIGH_BITS == 0).then_some(digits)
}

#[inline(always)]
fn read_any_shape(text: &[u8], last: &mut LastDate) -> Option<ClockTime> {
    let (date, rest) = text.split_first_chunk()?;
    if *date != last.text {
        (last.start, last.text) = (read_date(*date)?, *date);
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
    let digits = digits_between(clock, b"00:00:00", b"29:59:59")?;
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8);
    let [hour, minute, second] = [0, 24, 48].map(|shift| u32::from((pairs >> shift) as u8));
    (hour < 24).then_some(hour * 3_600_000 + minute * 60_000 + second * 1000)
}
