//! Finds the ends of all fields in a plain chunk, 64 bytes at a time.

use wide::u8x16;

use super::PAD;
use crate::formats::bits::find;

/// How many ends are written for each block whether or not it has that many. That saves a branch for each
/// end.
const USUAL: usize = 10;

/// Fills `ends` with the offset of the last byte of padding, then with those of every separator and
/// newline, and returns that part of it.
///
/// Gives `None` unless the chunk is plain: no quote, carriage return, blank line or space beside a
/// delimiter, and no line that starts with a NUL or may start with a byte order mark.
pub(super) fn index<'e>(padded: &[u8], separator: u8, ends: &'e mut Vec<u32>) -> Option<&'e [u32]> {
    #[cfg(target_arch = "x86_64")]
    let ends = match super::avx512::index(padded, separator, ends)
        .or_else(|ends| super::avx2::index(padded, separator, ends))
    {
        Ok(found) => return found,
        Err(ends) => ends,
    };
    index_by(padded, separator, ends, |block| Masks::of(block, separator), find, write_offsets)
}

/// A chunk as whole 64-byte blocks. The last is filled up with a byte that has no special meaning in CSV.
pub(super) struct PaddedChunk<'c> {
    whole: &'c [[u8; 64]],
    last: [u8; 64],
}

impl<'c> PaddedChunk<'c> {
    #[inline(always)]
    pub(super) fn new(padded: &'c [u8]) -> Self {
        let (whole, rest) = padded[PAD..].as_chunks();
        let mut last = [b'0'; 64];
        last[..rest.len()].copy_from_slice(rest);
        Self { whole, last }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.whole.len() + 1
    }

    #[inline(always)]
    pub(super) fn get(&self, number: usize) -> &[u8; 64] {
        self.whole.get(number).unwrap_or(&self.last)
    }
}

/// Grows `buffer` to have an item for each byte of a chunk, and for two blocks more. Only the part that is
/// used is ever touched.
#[inline(always)]
pub(super) fn make_room<T: Clone + Default>(buffer: &mut Vec<T>, padded: &[u8]) {
    if buffer.len() < padded.len() + 128 {
        *buffer = vec![T::default(); 2 * padded.len() + 128];
    }
}

/// Writes `base` plus the index of each set bit to the start of `out`. Later items may be overwritten.
#[inline(always)]
pub(super) fn write_offsets(mut bits: u64, base: u32, out: &mut [u32; 64]) {
    let count = bits.count_ones() as usize;
    let mut write = |end: &mut u32| {
        *end = base + bits.trailing_zeros();
        bits &= bits.wrapping_sub(1);
    };
    out[..USUAL].iter_mut().for_each(&mut write);
    if count > USUAL {
        out[USUAL..count].iter_mut().for_each(write);
    }
}

/// The body of `index`. Each instruction set passes its own versions of the three operations on a block.
#[inline(always)]
pub(super) fn index_by<'e>(
    padded: &[u8],
    separator: u8,
    ends: &'e mut Vec<u32>,
    masks: impl Fn(&[u8; 64]) -> Masks,
    find: impl Fn(&[u8; 64], u8) -> u64,
    write_offsets: impl Fn(u64, u32, &mut [u32; 64]),
) -> Option<&'e [u32]> {
    make_room(ends, padded);
    let (blocks, out, mut found, mut after_end) = (PaddedChunk::new(padded), &mut ends[1..], 0, 1);
    for number in 0..blocks.len() {
        let (block, base) = (blocks.get(number), PAD + 64 * number);
        let Masks { delimiters, has_rare } = masks(block);
        let field_starts = delimiters << 1 | after_end;
        // Only an empty field, or a byte that is rare in data, calls for a closer look.
        if has_rare || delimiters & field_starts != 0 {
            let newlines = find(block, b'\n');
            let line_starts = newlines << 1 | u64::from(padded[base - 1] == b'\n');
            let ends_next = padded.get(base + 64).is_some_and(|&b| b == b'\n' || b == separator);
            let field_ends = delimiters >> 1 | u64::from(ends_next) << 63;
            let odd = find(block, b'"')
                | find(block, b'\r')
                | line_starts & (newlines | find(block, 0) | find(block, MARK_START))
                | find(block, b' ') & (field_starts | field_ends);
            if odd != 0 {
                return None;
            }
        }
        after_end = delimiters >> 63;

        write_offsets(
            delimiters,
            base as u32,
            out[found..].first_chunk_mut().expect("there is room"),
        );
        found += delimiters.count_ones() as usize;
    }
    ends[0] = PAD as u32 - 1;
    Some(&ends[..=found])
}

/// The first byte of a byte order mark. Few other characters start with it.
pub(super) const MARK_START: u8 = 0xef;

/// A byte below this counts as rare, unless it is a delimiter. NULs, quotes, spaces and carriage returns
/// are all below it.
pub(super) const LEAST_USUAL: u8 = b'#';

/// What the first pass over a block finds.
pub(super) struct Masks {
    /// The mask of the separators and newlines.
    pub(super) delimiters: u64,
    /// Whether the block has a byte that might keep the chunk from being plain.
    pub(super) has_rare: bool,
}

impl Masks {
    #[inline(always)]
    fn of(block: &[u8; 64], separator: u8) -> Self {
        let (mut delimiters, mut least) = (0, u8x16::splat(u8::MAX));
        for (part, shift) in block.as_chunks::<16>().0.iter().zip([0, 16, 32, 48]) {
            let part = u8x16::from_array(*part);
            let ends = part.simd_eq(u8x16::splat(separator)) | part.simd_eq(u8x16::splat(b'\n'));
            delimiters |= u64::from(ends.to_bitmask()) << shift;
            least = least.min((part | ends) & !part.simd_eq(u8x16::splat(MARK_START)));
        }
        let is_rare = least.min(u8x16::splat(LEAST_USUAL - 1)).simd_eq(least);
        Self { delimiters, has_rare: is_rare.to_bitmask() != 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The public API reaches only the version that the processor supports best, so this calls the others
    /// directly.
    #[test]
    fn the_portable_masks_find_the_same_ends() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut plain = 0;
        for _ in 0..2000 {
            let (mut padded, separator) = (vec![b'\n'; PAD], b",\t"[random.usize(..2)]);
            let is_delimiter = |byte: u8| byte == separator || byte == b'\n';
            padded.extend((0..random.usize(..300)).map(|_| match random.u32(..400) {
                rare @ 0..3 => b" \"\r"[rare as usize],
                3..6 => [0, MARK_START][random.usize(..2)],
                6..20 => b'\n',
                20..150 => separator,
                _ => b'x',
            }));
            let (mut chosen, mut portable) = (Vec::new(), Vec::new());
            let ends = index(&padded, separator, &mut chosen);
            let masks = |block: &[u8; 64]| Masks::of(block, separator);
            assert_eq!(
                ends,
                index_by(&padded, separator, &mut portable, masks, find, write_offsets)
            );
            #[cfg(target_arch = "x86_64")]
            if let Ok(narrower) = super::super::avx2::index(&padded, separator, &mut portable) {
                assert_eq!(ends, narrower);
            }
            let is_odd = |pair: &[u8]| match pair {
                [_, b'"' | b'\r'] | [b'\n', b'\n' | 0 | MARK_START] => true,
                [b' ', other] | [other, b' '] => is_delimiter(*other),
                _ => false,
            };
            assert_eq!(ends.is_none(), padded[PAD - 1..].windows(2).any(is_odd));
            if let Some(ends) = ends {
                let delimiters = (PAD - 1..padded.len()).filter(|&at| is_delimiter(padded[at]));
                assert!(ends.iter().map(|&end| end as usize).eq(delimiters));
                plain += 1;
            }
        }
        assert!(plain > 200);
    }
}
