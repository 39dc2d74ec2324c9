//! Rewrites any chunk into the layout of a plain one: each field's text, then one delimiter.

use memchr::{memchr, memchr_iter, memchr2};

use super::PAD;
use crate::error::excerpt;
use crate::flow::Flow;
use crate::io::file::{NOT_UTF8, stray_start};

#[derive(Default)]
pub(super) struct Unquoted {
    text: Vec<u8>,
    /// As `index` gives them. The offsets tell delimiters from the same bytes inside fields.
    pub(super) ends: Vec<u32>,
    /// The line of each record, counted from the chunk's first.
    pub(super) lines: Vec<u32>,
}

/// A record that is not CSV, by its first fault.
pub(super) struct Malformed {
    pub(super) line: u32,
    pub(super) column: usize,
    pub(super) why: String,
    /// Whether an open quote has taken all the lines after it, which may be any number of records.
    pub(super) swallows_lines: bool,
}

struct Cursor<'t> {
    rest: &'t [u8],
    separator: u8,
    /// Whether the whole chunk is UTF-8, so that no field need be checked.
    is_utf8: bool,
    line: u32,
}

impl Unquoted {
    pub(super) fn text(&self) -> &str {
        simdutf8::basic::from_utf8(&self.text).expect("a record that is not UTF-8 is left out")
    }

    /// Leaves out blank rows and malformed records, and stops if `reject` fails for one of those.
    pub(super) fn fill(
        &mut self,
        padded: &[u8],
        separator: u8,
        mut reject: impl FnMut(Malformed) -> Flow,
    ) -> Flow {
        self.text.clear();
        self.text.extend([b'\n'; PAD]);
        self.ends.clear();
        self.ends.push(PAD as u32 - 1);
        self.lines.clear();

        let is_utf8 = simdutf8::basic::from_utf8(padded).is_ok();
        let mut input = Cursor { rest: &padded[PAD..], separator, is_utf8, line: 0 };
        while !input.rest.is_empty() {
            let is_filler = |byte| byte == separator || byte == b' ' || byte == b'\r';
            if let [b'\n', rest @ ..] = trim_start(input.rest, is_filler) {
                (input.rest, input.line) = (rest, input.line + 1);
                continue;
            }
            let (line, text_before, fields_before) = (input.line, self.text.len(), self.ends.len());
            match self.record(&mut input) {
                None => self.lines.push(line),
                Some(malformed) => {
                    self.text.truncate(text_before);
                    self.ends.truncate(fields_before);
                    reject(malformed)?;
                }
            }
        }
        Ok(())
    }

    /// Takes a whole record, even if it is malformed.
    fn record(&mut self, input: &mut Cursor<'_>) -> Option<Malformed> {
        let line = input.line;
        let mut malformed = stray_start(input.rest).map(|why| Malformed {
            line,
            column: 1,
            why,
            swallows_lines: false,
        });
        for column in 1.. {
            let start = self.text.len();
            let at_fault = |why, swallows_lines| Malformed { line, column, why, swallows_lines };
            input.rest = trim_start(input.rest, |byte| byte == b' ');
            let is_quoted = input.rest.starts_with(b"\"");
            while let [b'"', inside @ ..] = input.rest {
                let Some(end) = memchr(b'"', inside) else {
                    input.rest = &[];
                    let why = format!("the quote before {} is never closed", show(inside));
                    return Some(at_fault(why, inside.trim_ascii_end().contains(&b'\n')));
                };
                input.line += memchr_iter(b'\n', &inside[..end]).count() as u32;
                input.rest = &inside[end + 1..];
                // Of a doubled quote, one is text.
                self.text
                    .extend(&inside[..end + usize::from(input.rest.starts_with(b"\""))]);
            }
            let end = memchr2(input.separator, b'\n', input.rest).expect("a chunk ends a line");
            let ends_record = input.rest[end] == b'\n';
            let mut bare = &input.rest[..end];
            while let [before @ .., last] = bare
                && (*last == b' ' || (*last == b'\r' && ends_record))
            {
                bare = before;
            }
            self.text.extend(bare);
            if malformed.is_none() {
                let unchecked = if input.is_utf8 { &[] } else { &self.text[start..] };
                malformed = fault(is_quoted, bare, unchecked).map(|why| at_fault(why, false));
            }
            self.ends.push(self.text.len() as u32);
            self.text.push(if ends_record { b'\n' } else { b',' });
            input.rest = &input.rest[end + 1..];
            if ends_record {
                break;
            }
        }
        input.line += 1;
        malformed
    }
}

/// What is wrong with a field, of which `bare` lies outside quotes.
#[inline]
fn fault(is_quoted: bool, bare: &[u8], unchecked: &[u8]) -> Option<String> {
    if let Some(first) = unchecked.utf8_chunks().next()
        && !first.invalid().is_empty()
    {
        Some(match first.valid() {
            "" => format!("the text {NOT_UTF8}"),
            valid => format!("the text after {} {NOT_UTF8}", excerpt(valid)),
        })
    } else if is_quoted && !bare.is_empty() {
        let hint = match bare[0] {
            mark @ (b',' | b';' | b'|' | b'\t') => super::hints::separator(mark.into()),
            _ => String::new(),
        };
        Some(format!("found {} after a closing quote{hint}", show(bare)))
    } else if bare.contains(&b'\r') {
        Some(format!("found a carriage return without a line feed in {}", show(bare)))
    } else {
        None
    }
}

fn trim_start(bytes: &[u8], is_trimmed: impl Fn(u8) -> bool) -> &[u8] {
    &bytes[bytes.iter().take_while(|&&byte| is_trimmed(byte)).count()..]
}

fn show(bytes: &[u8]) -> String {
    excerpt(&String::from_utf8_lossy(bytes))
}
