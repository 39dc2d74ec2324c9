//! Finding delimiters and parsing numbers with AVX2, if the processor turns out to have it.
//!
//! Numbers are taken four at a time, one in each 64-bit lane, by the same steps as in `number`. If
//! one of the four is unusual, the portable code takes them all.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::columns::{Column, Kind};
use super::index::{LEAST_USUAL, MARK_START, Masks, index_by, spell};

fn is_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt")
}

/// As `index::index`, or `Err` with the buffer if the processor cannot.
#[expect(unsafe_code, reason = "a portable build picks its instructions at run time")]
pub(super) fn index<'e>(
    padded: &[u8],
    ends: &'e mut Vec<u32>,
) -> Result<Option<&'e [u32]>, &'e mut Vec<u32>> {
    // SAFETY: the processor has the features that the function is compiled for.
    if is_available() { Ok(unsafe { index_wide(padded, ends) }) } else { Err(ends) }
}

/// As `Column::fill` for a kind of number, or `false` if the processor cannot.
#[expect(unsafe_code, reason = "a portable build picks its instructions at run time")]
pub(super) fn fill(column: Column<'_>, kind: Kind, words: &mut [u64]) -> bool {
    if !is_available() {
        return false;
    }
    // SAFETY: the processor has the features that the functions are compiled for.
    unsafe {
        if kind == Kind::Float {
            fill_wide::<true>(column, kind, words)
        } else {
            fill_wide::<false>(column, kind, words)
        }
    }
    true
}

#[target_feature(enable = "avx2,bmi1,popcnt")]
fn index_wide<'e>(padded: &[u8], ends: &'e mut Vec<u32>) -> Option<&'e [u32]> {
    index_by(
        padded,
        ends,
        |block| {
            let halves: [__m256i; 2] = cast(*block);
            let split = |half| {
                let ends = _mm256_or_si256(
                    _mm256_cmpeq_epi8(half, bytes(b',')),
                    _mm256_cmpeq_epi8(half, bytes(b'\n')),
                );
                let marks = _mm256_cmpeq_epi8(half, bytes(MARK_START));
                let least = _mm256_andnot_si256(marks, _mm256_or_si256(half, ends));
                (_mm256_movemask_epi8(ends) as u32, least)
            };
            let ((low, low_least), (high, high_least)) = (split(halves[0]), split(halves[1]));
            let rare = _mm256_subs_epu8(bytes(LEAST_USUAL), _mm256_min_epu8(low_least, high_least));
            Masks {
                delimiters: u64::from(low) | u64::from(high) << 32,
                has_rare: _mm256_testz_si256(rare, rare) == 0,
            }
        },
        spell,
    )
}

#[target_feature(enable = "avx2")]
fn fill_wide<const FLOAT: bool>(column: Column<'_>, kind: Kind, words: &mut [u64]) {
    let (Column { text, ends, width }, (fours, rest)) = (column, words.as_chunks_mut::<4>());
    let from = |at: usize| Column { text, ends: &ends[at.min(ends.len())..], width };
    let mut at = 0;
    for four in fours {
        match load::<FLOAT>(from(at))
            .and_then(|fields| if FLOAT { decimals(fields) } else { integers(fields) })
        {
            Some(parsed) => *four = cast(parsed),
            None => from(at).fill(kind, four),
        }
        at += 4 * width;
    }
    from(at).fill(kind, rest);
}

/// Four fields: the last 16 bytes up to each one's end, less `'0'`, and its length in bits.
#[derive(Clone, Copy)]
struct Four {
    high: __m256i,
    low: __m256i,
    bits: __m256i,
}

/// It is generic only so that each loop has its own copy, which is then inlined.
#[target_feature(enable = "avx2")]
#[inline]
fn load<const FLOAT: bool>(Column { text, ends, width }: Column<'_>) -> Option<Four> {
    let ends = ends.get(..width.checked_mul(3)?.checked_add(2)?)?;
    let last_start = text.len().checked_sub(16)?;
    #[expect(unsafe_code, reason = "the checks would double the work")]
    // SAFETY: `ends` has `3 * width + 2` items.
    let bounds = [0, 1, 2, 3]
        .map(|field| unsafe { ends.as_ptr().add(field * width).cast::<[u32; 2]>().read() });
    let tail = |field: usize| {
        // With the padding, `min` changes nothing.
        let start = (bounds[field][1] as usize).wrapping_sub(16).min(last_start);
        #[expect(unsafe_code, reason = "as above")]
        // SAFETY: at least 16 bytes of the text follow `last_start`.
        unsafe {
            _mm_loadu_si128(text.as_ptr().add(start).cast())
        }
    };
    let pair = |a, b| _mm256_xor_si256(_mm256_set_m128i(tail(b), tail(a)), bytes(b'0'));
    let (even, odd) = (pair(0, 2), pair(1, 3));
    let bounds: __m256i = cast(bounds);
    let span = _mm256_sub_epi64(
        _mm256_srli_epi64::<32>(bounds),
        _mm256_and_si256(bounds, lanes(u32::MAX.into())),
    );
    let bits = _mm256_slli_epi64::<3>(_mm256_sub_epi64(span, lanes(1)));
    Some(Four {
        high: _mm256_unpacklo_epi64(even, odd),
        low: _mm256_unpackhi_epi64(even, odd),
        bits,
    })
}

#[target_feature(enable = "avx2")]
#[inline]
fn bytes(byte: u8) -> __m256i {
    _mm256_set1_epi8(byte as i8)
}

#[target_feature(enable = "avx2")]
#[inline]
fn lanes(word: i64) -> __m256i {
    _mm256_set1_epi64x(word)
}

/// The bits of each lane that lie before its last `bits`.
#[target_feature(enable = "avx2")]
#[inline]
fn before(bits: __m256i) -> __m256i {
    _mm256_srlv_epi64(lanes(-1), bits)
}

/// Whether every byte of `digits` is one, and no bit of `faults` is set.
#[target_feature(enable = "avx2")]
#[inline]
fn is_sound(digits: __m256i, faults: __m256i) -> bool {
    let faults = _mm256_or_si256(faults, _mm256_subs_epu8(digits, bytes(9)));
    _mm256_testz_si256(faults, faults) == 1
}

/// Not zero for a lane with no bits, or with more than `most`, which is a power of two.
#[target_feature(enable = "avx2")]
#[inline]
fn misfit(bits: __m256i, most: i64) -> __m256i {
    _mm256_and_si256(_mm256_sub_epi64(bits, lanes(1)), lanes(-most))
}

/// The number that the eight digits of each lane spell.
#[target_feature(enable = "avx2")]
#[inline]
fn value(digits: __m256i) -> __m256i {
    let pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    let fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
    _mm256_add_epi64(_mm256_mul_epu32(fours, lanes(10_000)), _mm256_srli_epi64::<32>(fours))
}

/// From 1 to 16 digits, with no sign.
#[target_feature(enable = "avx2")]
#[inline]
fn integers(Four { high, low, bits }: Four) -> Option<__m256i> {
    let low = _mm256_andnot_si256(before(bits), low);
    let too_long = misfit(bits, 64);
    if is_sound(low, too_long) {
        return Some(value(low));
    }
    let high = _mm256_andnot_si256(before(_mm256_subs_epu16(bits, lanes(64))), high);
    is_sound(_mm256_max_epu8(high, low), misfit(bits, 128))
        .then(|| _mm256_add_epi64(_mm256_mul_epu32(value(high), lanes(100_000_000)), value(low)))
}

/// Up to 8 bytes: digits, with or without a minus sign and a point.
#[target_feature(enable = "avx2")]
#[inline]
fn decimals(Four { low, bits, .. }: Four) -> Option<__m256i> {
    let is_zero = |words| _mm256_cmpeq_epi64(words, lanes(0));
    let first =
        _mm256_and_si256(_mm256_srlv_epi64(low, _mm256_sub_epi64(lanes(64), bits)), lanes(0xff));
    let is_negative = _mm256_cmpeq_epi64(first, lanes((b'-' ^ b'0').into()));
    let outside = before(_mm256_sub_epi64(bits, _mm256_and_si256(is_negative, lanes(8))));
    let word = _mm256_andnot_si256(outside, low);

    // The digits before the first point move up to close the gap. A second point stays, as a fault.
    let points = _mm256_cmpeq_epi8(word, bytes(b'.' ^ b'0'));
    let has_no_point = is_zero(points);
    let below = _mm256_andnot_si256(points, _mm256_sub_epi64(points, lanes(1)));
    let moved = _mm256_andnot_si256(
        has_no_point,
        _mm256_or_si256(_mm256_slli_epi64::<8>(below), lanes(0xff)),
    );
    let digits = _mm256_blendv_epi8(word, _mm256_slli_epi64::<8>(word), moved);
    let has_no_digit = _mm256_cmpeq_epi64(_mm256_or_si256(outside, points), lanes(-1));
    if !is_sound(digits, _mm256_or_si256(has_no_digit, misfit(bits, 64))) {
        return None;
    }

    // A 1 in the point's place spells the power of ten to divide by.
    let scale = _mm256_sub_epi64(value(_mm256_and_si256(points, bytes(1))), has_no_point);
    let two_to_52 = _mm256_set1_pd((1u64 << 52) as f64);
    let float = |integers| _mm256_sub_pd(_mm256_or_pd(cast(integers), two_to_52), two_to_52);
    let magnitude = _mm256_div_pd(float(value(digits)), float(scale));
    Some(_mm256_or_si256(cast(magnitude), _mm256_slli_epi64::<63>(is_negative)))
}
