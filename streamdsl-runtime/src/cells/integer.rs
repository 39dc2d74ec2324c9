//! Writes integers as decimal digits, which are worked out and stored up to eight at a time.

use super::Cursor;

const FOUR_DIGITS: u64 = 10_000;
const EIGHT_DIGITS: u64 = FOUR_DIGITS * FOUR_DIGITS;
const SIXTEEN_DIGITS: u64 = EIGHT_DIGITS * EIGHT_DIGITS;

/// Up to eight digits. The first is in the lowest byte of the word.
#[derive(Clone, Copy, Default)]
struct Digits {
    word: u64,
    len: usize,
}

/// The last integer of 9 to 16 digits in a column. Such a number is often the same from row to row,
/// as a window's end is.
#[derive(Clone, Copy, Default)]
pub(crate) struct RecentInteger {
    value: u64,
    leading: Digits,
    last_eight: u64,
}

#[inline(always)]
pub(super) fn put_signed(out: &mut Cursor<'_>, value: i64, recent: Option<&mut RecentInteger>) {
    // A negative number is out of range as a `u64`.
    if !put_if_in_range(out, value as u64, recent) {
        out.with_vec(|out| write_any(out, value < 0, value.unsigned_abs()));
    }
}

#[inline(always)]
pub(super) fn put_unsigned(out: &mut Cursor<'_>, value: u64, recent: Option<&mut RecentInteger>) {
    if !put_if_in_range(out, value, recent) {
        out.with_vec(|out| write_any(out, false, value));
    }
}

/// The slow path, for a number that is negative or has more than 16 digits.
#[inline(never)]
fn write_any(out: &mut Vec<u8>, is_negative: bool, magnitude: u64) {
    let mut out = Cursor::new(out);
    out.put(*b"-", is_negative.into());
    if !put_if_in_range(&mut out, magnitude, None) {
        up_to_eight(magnitude / SIXTEEN_DIGITS).put(&mut out);
        out.put(eight(magnitude / EIGHT_DIGITS % EIGHT_DIGITS).to_le_bytes(), 8);
        out.put(eight(magnitude % EIGHT_DIGITS).to_le_bytes(), 8);
    }
}

/// Writes `value` and gives true, unless it has more than 16 digits.
#[inline(always)]
fn put_if_in_range(out: &mut Cursor<'_>, value: u64, recent: Option<&mut RecentInteger>) -> bool {
    if value < EIGHT_DIGITS {
        up_to_eight(value).put(out);
        return true;
    }
    let long = match recent {
        Some(recent) if recent.value == value => *recent,
        _ if value >= SIXTEEN_DIGITS => return false,
        recent => {
            let (leading, last_eight) =
                (up_to_eight(value / EIGHT_DIGITS), eight(value % EIGHT_DIGITS));
            let long = RecentInteger { value, leading, last_eight };
            if let Some(recent) = recent {
                *recent = long;
            }
            long
        }
    };
    long.leading.put(out);
    out.put(long.last_eight.to_le_bytes(), 8);
    true
}

impl Digits {
    #[inline(always)]
    fn put(self, out: &mut Cursor<'_>) {
        out.put(self.word.to_le_bytes(), self.len);
    }
}

/// The digits of a number below 10^8, without leading zeros. Their count comes from comparisons, so that
/// the processor knows where the next cell starts before it has the digits.
#[inline(always)]
fn up_to_eight(value: u64) -> Digits {
    let reached = |limits: [u64; 3]| {
        let [a, b, c] = limits;
        usize::from(value >= a) + usize::from(value >= b) + usize::from(value >= c)
    };
    if value < FOUR_DIGITS {
        let len = 1 + reached([10, 100, 1000]);
        Digits { word: u64::from(four(value)) >> (32 - 8 * len), len }
    } else {
        let len = 5 + reached([100_000, 1_000_000, 10_000_000]);
        Digits { word: eight(value) >> (64 - 8 * len), len }
    }
}

/// Eight ASCII digits, with leading zeros. They are looked up in three groups of up to three digits, which
/// touch only a tenth of the table in [`four`]. Two lookups of four digits would often miss the nearest
/// cache, since a long number's low digits are as good as random.
#[inline(always)]
fn eight(value: u64) -> u64 {
    let (value, thousands, millions) =
        (value as u32, value as u32 / 1000, value as u32 / 1_000_000);
    // Each group's leading zero overlaps the last digit of the group before, and adds no bits to it.
    let group = |digits: u32| u64::from(four(u64::from(digits % 1024)));
    group(millions) >> 16
        | group(thousands - millions * 1000) << 8
        | group(value - thousands * 1000) << 32
}

/// Four ASCII digits, with leading zeros. A table takes two thirds of the time that multiplications do.
#[inline(always)]
pub(super) fn four(value: u64) -> u32 {
    static TABLE: [u32; FOUR_DIGITS as usize] = {
        let (mut table, mut n) = ([0; FOUR_DIGITS as usize], 0);
        while n < table.len() {
            let digits =
                [(n / 1000) as u8, (n / 100 % 10) as u8, (n / 10 % 10) as u8, (n % 10) as u8];
            table[n] = u32::from_le_bytes(digits) | u32::from_le_bytes(*b"0000");
            n += 1;
        }
        table
    };
    TABLE[value as usize]
}
