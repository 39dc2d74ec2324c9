//! Finding delimiters with AVX-512, which turns a block's mask into offsets in one instruction.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::index::{LEAST_USUAL, MARK_START, Masks, index_by};

/// As `index::index`, or `Err` with the buffer if the processor cannot.
#[expect(unsafe_code, reason = "a portable build picks its instructions at run time")]
pub(super) fn index<'e>(
    padded: &[u8],
    ends: &'e mut Vec<u32>,
) -> Result<Option<&'e [u32]>, &'e mut Vec<u32>> {
    let is_available = is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("popcnt");
    // SAFETY: the processor has the features that the function is compiled for.
    if is_available { Ok(unsafe { index_wide(padded, ends) }) } else { Err(ends) }
}

#[target_feature(enable = "avx512vbmi2,avx512bw,popcnt")]
fn index_wide<'e>(padded: &[u8], ends: &'e mut Vec<u32>) -> Option<&'e [u32]> {
    let bytes = |byte: u8| _mm512_set1_epi8(byte as i8);
    let places: __m512i = cast(std::array::from_fn::<u8, 64, _>(|at| at as u8));
    let masks = |block: &[u8; 64]| {
        let block: __m512i = cast(*block);
        let is = |byte| _mm512_cmpeq_epi8_mask(block, bytes(byte));
        let (newlines, low) = (is(b'\n'), _mm512_cmplt_epu8_mask(block, bytes(LEAST_USUAL)));
        Masks { delimiters: is(b',') | newlines, has_rare: (low | is(MARK_START)) != newlines }
    };
    index_by(padded, ends, masks, |delimiters, base, out| {
        let found: [__m128i; 4] = cast(_mm512_maskz_compress_epi8(delimiters, places));
        let offsets = |found| {
            cast(_mm512_add_epi32(_mm512_cvtepu8_epi32(found), _mm512_set1_epi32(base as i32)))
        };
        let out = out.as_chunks_mut::<16>().0;
        out[0] = offsets(found[0]);
        if delimiters.count_ones() > 16 {
            (out[1], out[2], out[3]) = (offsets(found[1]), offsets(found[2]), offsets(found[3]));
        }
    })
}
