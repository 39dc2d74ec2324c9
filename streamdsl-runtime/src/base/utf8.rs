//! The check that bytes are text, for the decoders of binary formats.

/// `bytes` as a `str`, if they are UTF-8. Most text is a short ASCII key, for which a call of `from_utf8`
/// would cost more than all the rest of the decoding.
#[inline(always)]
#[expect(unsafe_code)]
pub(crate) fn short_utf8(bytes: &[u8]) -> Option<&str> {
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        return Some(unsafe { str::from_utf8_unchecked(bytes) });
    }
    str::from_utf8(bytes).ok()
}
