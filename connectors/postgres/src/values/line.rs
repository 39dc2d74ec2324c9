//! Rows as lines of `COPY`'s text format: *cells* with tabs between them, in which a backslash starts an escape.

use std::borrow::Cow;

/// The cell for SQL's null.
pub(crate) const NULL: &str = "\\N";

/// Each character that `COPY` escapes, and the letter for it.
const ESCAPES: [(char, char); 7] = [
    ('\\', '\\'),
    ('\t', 't'),
    ('\n', 'n'),
    ('\r', 'r'),
    ('\x08', 'b'),
    ('\x0b', 'v'),
    ('\x0c', 'f'),
];

/// Appends the cell for a value, exactly as `COPY` writes it.
#[inline]
pub(crate) fn push_cell(line: &mut String, value: &str) {
    if !value.bytes().any(|byte| byte == b'\\' || byte < b' ') {
        return line.push_str(value);
    }
    for character in value.chars() {
        match ESCAPES.iter().find(|escape| escape.0 == character) {
            Some(&(_, letter)) => line.extend(['\\', letter]),
            None => line.push(character),
        }
    }
}

/// The value of a cell, or `None` for a null.
#[inline]
pub(crate) fn value(cell: &str) -> Option<Cow<'_, str>> {
    if !cell.bytes().any(|byte| byte == b'\\') {
        return Some(cell.into());
    }
    (cell != NULL).then(|| unescape(cell).into())
}

fn unescape(cell: &str) -> String {
    let (mut value, mut characters) = (String::with_capacity(cell.len()), cell.chars());
    while let Some(character) = characters.next() {
        let letter = if character == '\\' { characters.next() } else { None };
        let escape = ESCAPES.iter().find(|escape| Some(escape.1) == letter);
        value.push(escape.map_or(character, |escape| escape.0));
    }
    value
}

/// The line's cells. It is faster than `split` for short ones.
#[inline]
pub(crate) fn cells(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let line = rest?;
        let end = line.bytes().position(|byte| byte == b'\t');
        rest = end.map(|end| &line[end + 1..]);
        Some(&line[..end.unwrap_or(line.len())])
    })
}

/// The line's first `count` cells, as a line. There must be at least one.
#[inline]
pub(crate) fn first_cells(line: &str, count: usize) -> &str {
    &line[..cells(line).take(count).map(|cell| cell.len() + 1).sum::<usize>() - 1]
}
