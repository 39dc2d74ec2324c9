//! How a `Text` is stored: in three 64-bit words.
//!
//! Plain words stay in registers, and are built, compared and hashed with no loop over the bytes. An enum
//! around a byte array would be moved in parts of odd sizes, which stalls the loads that follow.
#![expect(unsafe_code, reason = "a union of inline bytes and an `Arc<str>`")]

use std::hash::{Hash, Hasher};
use std::num::NonZeroU64;
use std::ptr;
use std::sync::Arc;

/// The most bytes that fit in the words themselves.
const INLINE: usize = 23;

/// The tag of a text that is in an `Arc`. The tag is the last byte in memory, and for an inline text it is
/// the length plus one.
const SHARED: u8 = u8::MAX;

/// An inline text is its bytes, padded with zeros, and then the tag. A shared text is the address and the
/// length from `Arc::<str>::into_raw`, and owns one count of that `Arc`.
#[repr(C)]
pub(super) struct Repr {
    first: u64,
    second: u64,
    last: NonZeroU64,
}

/// The words of a text, if it fits inline. They come from overlapping loads, which avoid a copy of variable
/// length.
#[inline(always)]
pub(super) fn pack(text: &str) -> Option<[u64; 3]> {
    let (bytes, len) = (text.as_bytes(), text.len());
    let word = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
    let half = |at: usize| u64::from(u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()));
    let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
    // The last `count` bytes, for `count` from 0 to 7.
    let tail = |count: usize| word(len - 8) >> 8 >> (56 - 8 * count);
    let [a, b, c] = match len {
        8..16 => [word(0), tail(len - 8), 0],
        1..=4 => [byte(0) | byte((len - 1) / 2) | byte(len / 2) | byte(len - 1), 0, 0],
        5..8 => [half(0) | half(len - 4) << (8 * (len - 4)), 0, 0],
        16..=INLINE => [word(0), word(8), tail(len - 16)],
        0 => [0; 3],
        _ => return None,
    };
    Some([a.to_le(), b.to_le(), (c | (len as u64 + 1) << 56).to_le()])
}

/// The words of an inline text. Unlike a `Text` it is `Copy`, and is how a short `String` key is hashed and
/// sent to another worker.
#[derive(Clone, Copy)]
pub(crate) struct Packed {
    first: u64,
    second: u64,
    last: NonZeroU64,
}

impl Packed {
    /// `None` if the text is too long.
    #[inline(always)]
    pub(crate) fn new(text: &str) -> Option<Self> {
        let [first, second, last] = pack(text)?;
        Some(Self { first, second, last: NonZeroU64::new(last)? })
    }

    /// Overwrites `string` with this text, by a copy of fixed length.
    #[inline(always)]
    pub(crate) fn copy_to(self, string: &mut String) {
        let words = [self.first, self.second, self.last.get()].map(u64::to_ne_bytes);
        let padded = words.as_flattened();
        string.clear();
        string.reserve(padded.len());
        // SAFETY: `pack` put a whole `str` of `tag - 1` bytes at the start, and only those are left.
        // There is room, so nothing panics in between.
        let bytes = unsafe { string.as_mut_vec() };
        bytes.extend_from_slice(padded);
        bytes.truncate(usize::from(padded[INLINE] - 1));
    }
}

impl Hash for Packed {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(u128::from(self.first) << 64 | u128::from(self.second));
        state.write_u64(self.last.get());
    }
}

impl Repr {
    #[inline(always)]
    pub(super) fn new(text: &str) -> Self {
        let [first, second, last] =
            pack(text).unwrap_or_else(|| [share(text), text.len() as u64, u64::MAX]);
        Self { first, second, last: NonZeroU64::new(last).expect("a tag is not zero") }
    }

    /// Equal words mean equal texts. For inline texts the reverse holds too.
    #[inline(always)]
    pub(super) fn words(&self) -> [u64; 3] {
        [self.first, self.second, self.last.get()]
    }

    #[inline(always)]
    fn tag(&self) -> u8 {
        self.last.get().to_ne_bytes()[7]
    }

    #[inline(always)]
    fn pointer(&self) -> Option<*const str> {
        let address = ptr::with_exposed_provenance::<u8>(self.first as usize);
        (self.tag() == SHARED)
            .then(|| ptr::slice_from_raw_parts(address, self.second as usize) as *const str)
    }

    /// The text, if it is too long to be inline.
    #[inline(always)]
    pub(super) fn shared(&self) -> Option<&str> {
        // SAFETY: the count that `self` owns keeps the text alive.
        self.pointer().map(|text| unsafe { &*text })
    }

    #[inline(always)]
    pub(super) fn as_str(&self) -> &str {
        self.shared().unwrap_or_else(|| {
            // SAFETY: `pack` put a whole `str` of `tag - 1` bytes at the start of these 24, which
            // have no padding.
            unsafe {
                let bytes = std::slice::from_raw_parts(
                    ptr::from_ref(self).cast(),
                    usize::from(self.tag() - 1),
                );
                std::str::from_utf8_unchecked(bytes)
            }
        })
    }
}

#[cold]
fn share(text: &str) -> u64 {
    Arc::into_raw(Arc::<str>::from(text)).expose_provenance() as u64
}

/// # Safety
/// `text` must be from `Arc::into_raw`, and the caller must own a count, which it gives up.
#[cold]
unsafe fn release(text: *const str) {
    // SAFETY: the caller's promise.
    unsafe { Arc::decrement_strong_count(text) }
}

impl Clone for Repr {
    #[inline(always)]
    fn clone(&self) -> Self {
        if let Some(text) = self.pointer() {
            // SAFETY: it is from `Arc::into_raw`, and the count that `self` owns keeps it alive.
            unsafe { Arc::increment_strong_count(text) }
        }
        Self { ..*self }
    }
}

impl Drop for Repr {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(text) = self.pointer() {
            // SAFETY: it is from `Arc::into_raw`, and `self` owns a count.
            unsafe { release(text) }
        }
    }
}
