//! Finds the top-level fields of JSON objects, 64 bytes at a time, in the manner of simdjson. It follows
//! escapes and nesting, and takes fields in any order. It does not validate, and allows no space around a colon.

use crate::text::{array, find};

/// The bytes that follow an odd number of backslashes. `carry` is that bit for the next 64 bytes.
#[inline(always)]
fn escaped(backslashes: u64, carry: &mut u64) -> u64 {
    const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    let starts = backslashes & !*carry;
    let ends = (starts << 1 | ODD).wrapping_sub(starts) ^ ODD;
    let escaped = ends ^ (backslashes | *carry);
    *carry = (ends & backslashes) >> 63;
    escaped
}

/// The bytes from each odd bit up to the next. `carry` is all ones if that goes on in the next 64 bytes.
#[inline(always)]
fn between(quotes: u64, carry: &mut u64) -> u64 {
    let inside = [1, 2, 4, 8, 16, 32]
        .iter()
        .fold(quotes, |bits, shift| bits ^ bits << shift)
        ^ *carry;
    *carry = (inside as i64 >> 63) as u64;
    inside
}

/// Whether `quoted` is the name before `colon`, and not the end of a longer one with an escaped quote.
#[inline(always)]
pub fn is_named<const N: usize>(bytes: &[u8], colon: usize, quoted: &[u8; N]) -> bool {
    colon > N && array(bytes, colon - N) == quoted && bytes[colon - N - 1] != b'\\'
}

/// Quotes, backslashes, and colons or braces.
#[inline(always)]
fn classify(chunk: &[u8; 64]) -> [u64; 3] {
    [
        find(chunk, b'"'),
        find(chunk, b'\\'),
        find(chunk, b':') | find(chunk, b'{') | find(chunk, b'}'),
    ]
}

/// For each 64 bytes, the colons and braces that are outside strings.
#[inline(always)]
fn mark(bytes: &[u8], marks: &mut [u64], classify: impl Fn(&[u8; 64]) -> [u64; 3]) {
    let (mut is_escaped, mut in_string) = (0, 0);
    for (chunk, marks) in bytes.as_chunks().0.iter().zip(marks) {
        let [quotes, backslashes, all] = classify(chunk);
        *marks = all & !between(quotes & !escaped(backslashes, &mut is_escaped), &mut in_string);
    }
}

/// Writes the places of the marks, and returns their number.
#[inline(always)]
fn list(marks: &[u64], places: &mut [u32]) -> usize {
    let mut count = 0;
    for (i, mut left) in marks.iter().copied().enumerate() {
        let total = count + left.count_ones() as usize;
        // Writing some places too many is cheaper than a branch for each.
        while count < total {
            for place in &mut places[count..count + 8] {
                *place = 64 * i as u32 + left.trailing_zeros();
                left &= left.wrapping_sub(1);
            }
            count += 8;
        }
        count = total;
    }
    count
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,popcnt")]
fn index_avx2(bytes: &[u8], marks: &mut [u64], places: &mut [u32]) -> usize {
    use std::arch::x86_64::*;
    mark(bytes, marks, |chunk| {
        // SAFETY: any 64 bytes are two such vectors.
        let [low, high] = unsafe { std::mem::transmute::<[u8; 64], [__m256i; 2]>(*chunk) };
        let is = |half, byte: u8| _mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8));
        let is_mark =
            |half| _mm256_or_si256(is(half, b':'), _mm256_or_si256(is(half, b'{'), is(half, b'}')));
        let bits = |low, high| {
            u64::from(_mm256_movemask_epi8(low) as u32) | (_mm256_movemask_epi8(high) as u64) << 32
        };
        [
            bits(is(low, b'"'), is(high, b'"')),
            bits(is(low, b'\\'), is(high, b'\\')),
            bits(is_mark(low), is_mark(high)),
        ]
    });
    list(marks, places)
}

fn index(bytes: &[u8], marks: &mut [u64], places: &mut [u32]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt")
    {
        // SAFETY: the processor has these features.
        return unsafe { index_avx2(bytes, marks, places) };
    }
    mark(bytes, marks, classify);
    list(marks, places)
}

pub enum Token {
    /// A top-level field, with the place of its colon.
    Field(usize),
    EndOfObject,
}

#[derive(Default)]
pub struct Scanner {
    marks: Vec<u64>,
    places: Vec<u32>,
}

impl Scanner {
    /// Visits the objects in `bytes[..len]`. Arrays need no count: a colon in one is also in an object.
    #[inline(always)]
    pub fn scan(&mut self, bytes: &[u8], len: usize, mut visit: impl FnMut(Token)) {
        self.places.resize(self.places.len().max(len + 72), 0);
        self.marks.resize(len.div_ceil(64), 0);
        let (count, mut depth) = (index(bytes, &mut self.marks, &mut self.places), 0);
        let inside = self.places[..count].partition_point(|&place| (place as usize) < len);
        for &place in &self.places[..inside] {
            match bytes[place as usize] {
                b':' if depth == 1 => visit(Token::Field(place as usize)),
                b':' => {}
                b'{' => depth += 1,
                _ => {
                    depth -= 1;
                    if depth == 0 {
                        visit(Token::EndOfObject);
                    }
                }
            }
        }
    }
}
