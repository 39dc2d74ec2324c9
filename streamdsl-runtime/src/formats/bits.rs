//! Masks that have one bit for each byte of a 64-byte block. The lowest bit is the first byte's.

use wide::u8x16;

/// The mask of the bytes that equal `byte`. This is the portable version, and `avx2` and `avx512` have
/// their own.
#[inline(always)]
pub(crate) fn find(block: &[u8; 64], byte: u8) -> u64 {
    let mut found = 0;
    for (part, shift) in block.as_chunks::<16>().0.iter().zip([0, 16, 32, 48]) {
        let is_byte = u8x16::from_array(*part).simd_eq(u8x16::splat(byte));
        found |= u64::from(is_byte.to_bitmask()) << shift;
    }
    found
}

/// The mask of the bytes from each opening quote up to, but not including, its closing quote. `is_open`
/// says whether the block starts inside quotes.
#[inline(always)]
pub(crate) fn quoted(quotes: u64, is_open: bool) -> u64 {
    let is_odd = [1, 2, 4, 8, 16, 32]
        .into_iter()
        .fold(quotes, |mask, shift| mask ^ mask << shift);
    if is_open { !is_odd } else { is_odd }
}

/// The mask of the bytes that directly follow a byte of `mask`. `carry` passes the last bit on to the next
/// block.
#[inline(always)]
pub(super) fn after(mask: u64, carry: &mut bool) -> u64 {
    mask << 1 | u64::from(std::mem::replace(carry, mask >> 63 == 1))
}

/// Moves each bit of `starts` past the run of `skipped` that it begins, if any, and clears that
/// run. Other runs stay. `carry` passes a run on to the next block.
#[inline(always)]
pub(super) fn skip_runs(starts: u64, skipped: u64, carry: &mut bool) -> u64 {
    let moved;
    (moved, *carry) = skipped.overflowing_add(starts | u64::from(*carry));
    moved
}
