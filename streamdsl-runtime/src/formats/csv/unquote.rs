//! Rewrites any chunk into the layout of a plain one: each field's text, then one delimiter.

use memchr::{memchr, memchr_iter, memchr2};

use super::record::texts;
use super::{Dialect, PAD, Quoting, hints};
use crate::base::{Result, excerpt};
use crate::formats::{NOT_UTF8, stray_start};

#[derive(Default)]
pub(super) struct Unquoted {
    text: Vec<u8>,
    /// As `index` gives them. The offsets tell delimiters from the same bytes inside fields.
    pub(super) ends: Vec<u32>,
    /// The line of each record, counted from the chunk's first.
    pub(super) lines: Vec<u32>,
    /// Of `lines`, those that have nothing but separators and spaces.
    pub(super) blank_lines: Vec<u32>,
}

/// The lines that only the row type or the header can tell from records.
#[derive(Default)]
pub(super) struct SpecialLines {
    /// Whether an empty line is a record, as it is if the only column is an `Option`.
    pub(super) keeps_empty: bool,
    /// If the row type would take a repeated header for a record, its fields and why it is bad.
    pub(super) header: Option<(Vec<String>, String)>,
}

/// A record that is not CSV, by its first fault.
pub(super) struct Malformed {
    pub(super) line: u32,
    pub(super) column: Option<usize>,
    pub(super) why: String,
    /// Whether it cannot be skipped: a stray quote has taken in any number of later records, or the
    /// whole file may be in another dialect.
    pub(super) stops_job: bool,
}

struct LineCursor<'t> {
    rest: &'t [u8],
    separator: u8,
    quoting: Quoting,
    /// Whether the whole chunk is UTF-8, so that no field need be checked.
    is_utf8: bool,
    line: u32,
}

impl Unquoted {
    pub(super) fn text(&self) -> &str {
        simdutf8::basic::from_utf8(&self.text).expect("a record that is not UTF-8 is left out")
    }

    /// Leaves out empty lines and malformed records, and stops if `reject` fails for one of those.
    pub(super) fn fill(
        &mut self,
        padded: &[u8],
        dialect: &Dialect,
        special: &SpecialLines,
        mut reject: impl FnMut(Malformed) -> Result<()>,
    ) -> Result<()> {
        self.text.clear();
        self.text.extend([b'\n'; PAD]);
        self.ends.clear();
        self.ends.push(PAD as u32 - 1);
        self.lines.clear();
        self.blank_lines.clear();

        let Dialect { separator, quoting, .. } = *dialect;
        let is_utf8 = simdutf8::basic::from_utf8(padded).is_ok();
        let mut input = LineCursor { rest: &padded[PAD..], separator, quoting, is_utf8, line: 0 };
        while !input.rest.is_empty() {
            let is_space = |byte| byte == b'\r' || (byte == b' ' && quoting == Quoting::On);
            if let [b'\n', rest @ ..] = trim_start(input.rest, is_space)
                && !special.keeps_empty
            {
                (input.rest, input.line) = (rest, input.line + 1);
                continue;
            }
            let is_filler = |byte| byte == separator || byte == b' ' || byte == b'\r';
            let is_blank = trim_start(input.rest, is_filler).starts_with(b"\n");
            let (line, text_before, fields_before) = (input.line, self.text.len(), self.ends.len());
            let malformed = self.record(&mut input).or_else(|| {
                let (header, why) = special.header.as_ref()?;
                self.last_is(header, fields_before).then(|| Malformed {
                    line,
                    column: None,
                    why: why.clone(),
                    stops_job: false,
                })
            });
            match malformed {
                None => {
                    self.lines.push(line);
                    self.blank_lines.extend(is_blank.then_some(line));
                }
                Some(malformed) => {
                    self.text.truncate(text_before);
                    self.ends.truncate(fields_before);
                    if !is_blank {
                        reject(malformed)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The fields of the first record.
    pub(super) fn first_record(&self) -> impl Iterator<Item = &str> {
        texts(self.text(), &self.ends)
    }

    /// Whether the record whose ends start at `first_end` has just these fields.
    fn last_is(&self, fields: &[String], first_end: usize) -> bool {
        let found = self.ends[first_end - 1..].windows(2);
        found
            .map(|pair| &self.text[pair[0] as usize + 1..pair[1] as usize])
            .eq(fields.iter().map(String::as_bytes))
    }

    /// Takes a whole record, even if it is malformed.
    fn record(&mut self, input: &mut LineCursor<'_>) -> Option<Malformed> {
        let (line, has_quoting) = (input.line, input.quoting == Quoting::On);
        let at_fault =
            |column, why, stops_job| Malformed { line, column: Some(column), why, stops_job };
        let mut malformed = stray_start(input.rest).map(|why| at_fault(1, why, false));
        // The first field in quotes that may be a run of records.
        let mut torn = None;
        for column in 1.. {
            let (start, first_line) = (self.text.len(), input.line);
            input.rest = trim_start(input.rest, |byte| byte == b' ' && has_quoting);
            let is_quoted = has_quoting && input.rest.starts_with(b"\"");
            while is_quoted && let [b'"', inside @ ..] = input.rest {
                let Some(end) = memchr(b'"', inside) else {
                    input.rest = &[];
                    // What follows the field's likely end is other fields, which may be secrets.
                    let end =
                        memchr::memchr2(input.separator, b'\n', inside).unwrap_or(inside.len());
                    let why = format!("the quote before {} is never closed", show(&inside[..end]));
                    let has_lines = input.line > line || inside.trim_ascii_end().contains(&b'\n');
                    return Some(at_fault(column, why, has_lines));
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
                && ((*last == b' ' && has_quoting) || (*last == b'\r' && ends_record))
            {
                bare = before;
            }
            if input.line > first_line && (!bare.is_empty() || self.has_rows_since(start, input)) {
                torn.get_or_insert(column);
            }
            self.text.extend(bare);
            if input.quoting.is_in_doubt_of(bare) {
                malformed = Some(at_fault(column, in_doubt(bare), true));
            } else if malformed.is_none() {
                let unchecked = if input.is_utf8 { &[] } else { &self.text[start..] };
                malformed =
                    fault(is_quoted, bare, unchecked).map(|why| at_fault(column, why, false));
            }
            self.ends.push(self.text.len() as u32);
            self.text.push(if ends_record { b'\n' } else { b',' });
            input.rest = &input.rest[end + 1..];
            if ends_record {
                break;
            }
        }
        input.line += 1;
        match (malformed, torn) {
            // What was found wrong is on a later line, and is no fault of that line's.
            (Some(_), Some(column)) => {
                let (lines, hint) = (input.line - line, hints::FOR_TORN_QUOTE);
                let why = format!("in a record of {lines} lines: a quote is left open{hint}");
                Some(at_fault(column, why, true))
            }
            (malformed, _) => malformed,
        }
    }

    /// Whether the text from `start` on has a whole line with a separator in it.
    fn has_rows_since(&self, start: usize, input: &LineCursor<'_>) -> bool {
        let mut lines = self.text[start..].split(|&byte| byte == b'\n');
        lines.next_back();
        lines.skip(1).any(|line| line.contains(&input.separator))
    }
}

fn in_doubt(field: &[u8]) -> String {
    format!(
        "{} is in quotes, and TSV has no quoting; if the file is quoted as CSV is, add \
         `.quoting(true)`, and if its quotes are text, `.quoting(false)`",
        show(field)
    )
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
            mark @ (b',' | b';' | b'|' | b'\t') => hints::separator(mark.into()),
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
