//! Cuts a `.proto` file into words, strings and marks, and leaves its comments out.

pub(super) struct Tokens<'t>(pub(super) &'t str);

impl<'t> Iterator for Tokens<'t> {
    type Item = &'t str;

    fn next(&mut self) -> Option<&'t str> {
        loop {
            let text = self
                .0
                .trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let comment_end = match text.as_bytes() {
                [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => {
                    let token;
                    (token, self.0) = text.split_at(token_len(text)?);
                    return Some(token);
                }
            };
            self.0 = text[2..].split_once(comment_end).unwrap_or_default().1;
        }
    }
}

/// The length of the token that `text` starts with, unless it is empty.
fn token_len(text: &str) -> Option<usize> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
    let first = text.chars().next()?;
    let len = if is_in_word(first) {
        text.find(|c| !is_in_word(c))
    } else if first == '"' || first == '\'' {
        let mut is_escaped = false;
        let is_end = |c| {
            let was_escaped = is_escaped;
            is_escaped = !was_escaped && c == '\\';
            !was_escaped && c == first
        };
        text[1..].find(is_end).map(|end| end + 2)
    } else {
        Some(first.len_utf8())
    };
    Some(len.unwrap_or(text.len()))
}
