//! A reader for lines of any layout, and parsers for the values in them.

use std::fs::File;
use std::io::Read;

const BLOCK: usize = 128 << 10;
/// This many bytes can be read beyond a block's last line.
pub const PADDING: usize = 64;

/// Calls `consume(bytes, len)` for each block of whole lines, which are `bytes[..len]`.
pub fn for_each_block(path: &str, mut consume: impl FnMut(&[u8], usize)) {
    let mut file = File::open(path).unwrap_or_else(|e| panic!("{path}: {e}"));
    let (mut buf, mut filled) = (vec![0; BLOCK + PADDING], 0);
    while let read @ 1.. = file.read(&mut buf[filled..BLOCK]).expect("read") {
        filled += read;
        let len = 1 + buf[..filled]
            .iter()
            .rposition(|&b| b == b'\n')
            .expect("a line that fits a block");
        consume(&buf, len);
        buf.copy_within(len..filled, 0);
        filled -= len;
    }
}

#[inline(always)]
pub fn array<const N: usize>(bytes: &[u8], at: usize) -> &[u8; N] {
    bytes[at..at + N].try_into().unwrap()
}

#[inline(always)]
pub fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*array(bytes, at))
}

/// One bit for each byte that is `wanted`. `N` is 16, 32, 48 or 64.
#[inline(always)]
pub fn find<const N: usize>(bytes: &[u8; N], wanted: u8) -> u64 {
    #[cfg(target_arch = "x86_64")]
    return (0..N / 16).fold(0, |bits, i| {
        use std::arch::x86_64::*;
        // SAFETY: SSE2 is part of x86-64, and the 16 bytes are inside `bytes`.
        let mask = unsafe {
            let chunk = _mm_loadu_si128(bytes.as_ptr().add(16 * i).cast());
            _mm_movemask_epi8(_mm_cmpeq_epi8(chunk, _mm_set1_epi8(wanted as i8)))
        };
        bits | (mask as u64) << (16 * i)
    });
    #[cfg(not(target_arch = "x86_64"))]
    bytes
        .iter()
        .enumerate()
        .fold(0, |bits, (i, &b)| bits | u64::from(b == wanted) << i)
}

/// The text before `end`, of up to 15 bytes and padded with zeros, and its length.
#[inline(always)]
pub fn short_text(bytes: &[u8; 16], end: u8) -> (u128, usize) {
    let len = find(bytes, end).trailing_zeros() as usize & 15;
    (u128::from_le_bytes(*bytes) & ((1 << (8 * len)) - 1), len)
}

/// The value and the number of the digits with which `word` begins, without a branch. There must be one.
#[inline(always)]
pub fn digits(word: u64) -> (i64, usize) {
    let values = word ^ 0x3030_3030_3030_3030;
    let len = ((values.wrapping_add(0x7676_7676_7676_7676) | values) & 0x8080_8080_8080_8080)
        .trailing_zeros()
        / 8;
    let w = values.wrapping_shl(64 - 8 * len);
    let w = (w.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let w = (w.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    ((w.wrapping_mul(1 + (10_000 << 32)) >> 32) as i64, len as usize)
}

/// The signed number with one decimal with which `word` begins, as tenths.
#[inline(always)]
pub fn tenths(word: u64) -> i32 {
    let minus = u32::from(word as u8 == b'-');
    let word = word >> (8 * minus);
    let (whole, len) = digits(word);
    (whole as i32 * 10 + (word.wrapping_shr(8 * len as u32 + 8) & 15) as i32)
        * (1 - 2 * minus as i32)
}

/// Parses times such as `2017-11-24T16:00:00.053Z`, and remembers the last date.
#[derive(Default)]
pub struct Times {
    date: [u8; 10],
    midnight: i64,
}

impl Times {
    #[inline(always)]
    pub fn millis(&mut self, text: &[u8; 24]) -> i64 {
        if text[..10] != self.date {
            self.set_date(text);
        }
        let clock = word(text, 11) & 0x0f0f_000f_0f00_0f0f;
        let [hour, _, _, minute, _, _, second, _] =
            (clock * 10 + (clock >> 8)).to_le_bytes().map(i64::from);
        let millis = text[20..23]
            .iter()
            .fold(0, |n, &digit| n * 10 + i64::from(digit & 15));
        self.midnight + hour * 3_600_000 + minute * 60_000 + second * 1000 + millis
    }

    #[cold]
    fn set_date(&mut self, text: &[u8; 24]) {
        let [year, month, day] = [0, 5, 8].map(|at| digits(word(text, at)).0);
        self.date = *array(text, 0);
        self.midnight = bench::calendar::days_since_epoch(year, month, day) * 86_400_000;
    }
}
