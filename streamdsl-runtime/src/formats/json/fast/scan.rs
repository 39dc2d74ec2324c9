//! Finds where a value ends, and checks on the way that it is JSON.
//!
//! Each function takes an offset in the text and gives a later one, or `None` if the text is not valid
//! there. None of them passes a newline. They look up to [`WINDOW`] bytes ahead, and also give `None` if
//! the text ends before that.

use bytemuck::cast;
use wide::i8x32;

use super::number;

/// Values that are nested more deeply are left to the general reader, whose limit is higher.
pub(in crate::formats) const MAX_DEPTH: u32 = 64;

pub(in crate::formats) const WINDOW: usize = 32;

/// The `WINDOW` bytes from `at`. The text must be shorter than 4 GiB.
#[inline(always)]
pub(super) fn window(bytes: &[u8], at: usize) -> Option<&[u8; WINDOW]> {
    // The cast shows the compiler that the sum cannot overflow, which saves a check.
    let at = at as u32 as usize;
    bytes.get(at..at + WINDOW)?.as_array()
}

#[inline(always)]
fn is_space(byte: u8) -> bool {
    byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\r')
}

/// The next byte that is not a space, and its offset. At the end of the text the byte is 0.
#[inline(always)]
pub(in crate::formats) fn token(bytes: &[u8], mut at: usize) -> (u8, usize) {
    while let Some(&found) = bytes.get(at) {
        if !is_space(found) {
            return (found, at);
        }
        at += 1;
    }
    (0, at)
}

/// The offset after the next token, which must be `expected`.
#[inline(always)]
pub(in crate::formats) fn after(expected: u8, bytes: &[u8], mut at: usize) -> Option<usize> {
    while *bytes.get(at)? != expected {
        if !is_space(bytes[at]) {
            return None;
        }
        at += 1;
    }
    Some(at + 1)
}

/// The next quote, backslash or control character, and its offset.
#[inline(always)]
pub(in crate::formats) fn string_stop(bytes: &[u8], mut at: usize) -> Option<(u8, usize)> {
    loop {
        let window = window(bytes, at)?;
        let all: i8x32 = cast(*window);
        // Flipping bit 1 puts the quote next to the control characters. Flipping bit 7 lets a signed
        // comparison order the bytes as unsigned.
        let flipped = all ^ i8x32::splat(0x82_u8 as i8);
        let is_quote_or_control = flipped.simd_lt(i8x32::splat((0x21 ^ 0x80_u8) as i8));
        let stops = (is_quote_or_control | all.simd_eq(i8x32::splat(b'\\' as i8))).to_bitmask();
        if stops != 0 {
            let offset = stops.trailing_zeros() as usize;
            return Some((window[offset], at + offset));
        }
        at += WINDOW;
    }
}

/// Skips a string, from the offset after its opening quote.
#[inline(always)]
pub(super) fn skip_string(bytes: &[u8], at: usize) -> Option<usize> {
    match string_stop(bytes, at)? {
        (b'"', quote) => Some(quote + 1),
        (_, stop) => skip_escaped(bytes, stop),
    }
}

/// Skips the rest of a string, from an escape at `at`. It allows a surrogate without its pair, as
/// `serde_json` does in a string that nobody reads.
#[cold]
fn skip_escaped(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        match string_stop(bytes, escape(bytes, at)?.1)? {
            (b'"', quote) => return Some(quote + 1),
            (_, stop) => at = stop,
        }
    }
}

/// The UTF-16 unit that an escape stands for, and the offset after the escape.
#[inline]
fn escape(bytes: &[u8], at: usize) -> Option<(u16, usize)> {
    let unit = match *window(bytes, at)? {
        [b'\\', same @ (b'"' | b'\\' | b'/'), ..] => same,
        [b'\\', b'b', ..] => 0x08,
        [b'\\', b'f', ..] => 0x0c,
        [b'\\', b'n', ..] => b'\n',
        [b'\\', b'r', ..] => b'\r',
        [b'\\', b't', ..] => b'\t',
        [b'\\', b'u', a, b, c, d, ..] => {
            let digit = |digit| char::from(digit).to_digit(16);
            let unit = digit(a)? << 12 | digit(b)? << 8 | digit(c)? << 4 | digit(d)?;
            return Some((unit as u16, at + 6));
        }
        _ => return None,
    };
    Some((unit.into(), at + 2))
}

/// Copies a string to `out` without its escapes, from the offset after its opening quote.
#[inline(never)]
pub(in crate::formats) fn unescape(text: &str, mut at: usize, out: &mut String) -> Option<usize> {
    let bytes = text.as_bytes();
    out.clear();
    loop {
        let (found, stop) = string_stop(bytes, at)?;
        out.push_str(text.get(at..stop)?);
        if found == b'"' {
            return Some(stop + 1);
        }
        let (unit, next) = escape(bytes, stop)?;
        if let Some(character) = char::from_u32(unit.into()) {
            out.push(character);
            at = next;
        } else {
            let (second, next) = escape(bytes, next)?;
            out.push(char::decode_utf16([unit, second]).next()?.ok()?);
            at = next;
        }
    }
}

/// The length of `true`, `false` or `null`, with no branch on which it is.
#[inline(always)]
pub(super) fn literal_len(window: &[u8; WINDOW]) -> Option<usize> {
    let len = 4 + usize::from(window[0] == b'f');
    let last_four = u32::from_le_bytes(*window[len - 4..].first_chunk()?);
    let other = if window[0] == b't' { *b"true" } else { *b"null" };
    let expected = std::hint::select_unpredictable(len == 5, *b"alse", other);
    (last_four == u32::from_le_bytes(expected)).then_some(len)
}

/// Skips any value. `depth` is the number of enclosing values that are being skipped too.
#[inline(always)]
pub(in crate::formats) fn skip_value(bytes: &[u8], mut at: usize, depth: u32) -> Option<usize> {
    loop {
        let window = window(bytes, at)?;
        let first = window[0];
        if first == b'"' {
            return skip_string(bytes, at + 1);
        } else if (b'-'..=b'9').contains(&first) {
            return number::scan(bytes, at).map(|number| number.end);
        } else if first == b'{' {
            return skip_object(bytes, at + 1, depth + 1);
        } else if first == b'[' {
            return skip_array(bytes, at + 1, depth + 1);
        } else if first > b' ' {
            return Some(at + literal_len(window)?);
        } else if !is_space(first) {
            return None;
        }
        at += 1;
    }
}

#[inline(never)]
fn skip_object(bytes: &[u8], mut at: usize, depth: u32) -> Option<usize> {
    if depth > MAX_DEPTH {
        return None;
    }
    if let Some(end) = after(b'}', bytes, at) {
        return Some(end);
    }
    loop {
        let key_end = skip_string(bytes, after(b'"', bytes, at)?)?;
        let value_end = skip_value(bytes, after(b':', bytes, key_end)?, depth)?;
        match after(b',', bytes, value_end) {
            Some(next) => at = next,
            None => return after(b'}', bytes, value_end),
        }
    }
}

#[inline(never)]
fn skip_array(bytes: &[u8], mut at: usize, depth: u32) -> Option<usize> {
    if depth > MAX_DEPTH {
        return None;
    }
    if let Some(end) = after(b']', bytes, at) {
        return Some(end);
    }
    loop {
        let value_end = skip_value(bytes, at, depth)?;
        match after(b',', bytes, value_end) {
            Some(next) => at = next,
            None => return after(b']', bytes, value_end),
        }
    }
}
