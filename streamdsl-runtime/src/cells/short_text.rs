//! Text of up to 16 bytes, which is searched and copied as one SIMD vector, with no loop and no call.

use wide::u8x16;

use super::Cursor;

#[derive(Clone, Copy)]
pub(crate) struct ShortText {
    /// The text's bytes. Those after the first `len` mean nothing.
    padded: [u64; 2],
    len: usize,
}

impl ShortText {
    /// `None` if the text has more than 16 bytes. The loads overlap, so that none goes past the text's end.
    #[inline(always)]
    pub(crate) fn new(text: &[u8]) -> Option<Self> {
        let len = text.len();
        let word = |at: usize| u64::from_le_bytes(text[at..at + 8].try_into().unwrap());
        let half = |at: usize| u64::from(u32::from_le_bytes(text[at..at + 4].try_into().unwrap()));
        let byte = |at: usize| u64::from(text[at]) << (8 * at);
        let [first, second] = match len {
            8..=16 => [word(0), word(len - 8).wrapping_shr(8 * (16 - len as u32))],
            4..8 => [half(0) | half(len - 4) << (8 * (len - 4)), 0],
            1..4 => [byte(0) | byte(len / 2) | byte(len - 1), 0],
            0 => [0; 2],
            _ => return None,
        };
        Some(Self { padded: [first.to_le(), second.to_le()], len })
    }

    /// Whether `test` sets the lane of any of the text's bytes.
    #[inline(always)]
    pub(crate) fn any(self, test: impl FnOnce(u8x16) -> u8x16) -> bool {
        let found = test(bytemuck::cast(self.padded)).to_bitmask();
        found & ((1 << self.len) - 1) != 0
    }

    #[inline(always)]
    pub(crate) fn put(self, out: &mut Cursor<'_>) {
        out.put::<16>(bytemuck::cast(self.padded), self.len);
    }
}
