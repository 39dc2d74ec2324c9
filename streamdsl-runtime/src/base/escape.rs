//! Keeps users' text from acting on a terminal, or from passing for another line of a log.

use std::borrow::Cow;

/// `text` with each control character spelled as in Rust: `\n`, `\t`, `\u{1b}`.
///
/// A backslash stays as it is, so text can be escaped any number of times.
pub(crate) fn escaped(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_escape(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out.into()
}

/// Whether `c` is a control character, one of Unicode's line separators, or a mark that changes the
/// direction of text.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
