//! Parses a run of records one column at a time, into a word for each field.
//!
//! These loops are tight, predictable and compiled once. What is left for each row type is so small
//! that the compiler inlines all of serde into the fused chain.

use super::number;

/// So many records are parsed together. Their words stay in the nearest cache, and a `u8` indexes
/// them with no check.
pub(super) const RUN: usize = 256;

/// A row type with more fields is decoded one record at a time.
pub(super) const MOST_FIELDS: usize = 64;

/// What a row type reads a field as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// So far it has only been `None`.
    Unknown,
    /// The word holds the offsets of the delimiters around the field.
    Text,
    Signed,
    Unsigned,
    Float,
}

/// The word of an empty number. As a float it is a NaN.
pub(super) const EMPTY: u64 = i64::MAX as u64 - 1;
/// The word of a field that `row` must look at.
pub(super) const UNPARSED: u64 = i64::MAX as u64;

/// How a row type takes its fields from records of one width.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) width: usize,
    /// How many of those are spare fields at the end, which must be empty.
    pub(super) blanks: usize,
    /// For each field of the row type, its column and its kind.
    pub(super) columns: Vec<usize>,
    pub(super) kinds: Vec<Kind>,
}

/// The fields of a run, in the order of the row type.
pub(super) struct Words {
    pub(super) kinds: [Kind; MOST_FIELDS],
    pub(super) fields: [[u64; RUN]; MOST_FIELDS],
    /// Each record's line, counted from the chunk's first.
    pub(super) lines: [u32; RUN],
}

impl Default for Words {
    fn default() -> Self {
        Self {
            kinds: [Kind::Unknown; MOST_FIELDS],
            fields: [[0; RUN]; MOST_FIELDS],
            lines: [0; RUN],
        }
    }
}

impl Layout {
    /// Parses the `count` records whose fields end at `ends[1..]`.
    #[inline(never)]
    pub(super) fn parse(&self, text: &str, ends: &[u32], count: usize, words: &mut Words) {
        words.kinds[..self.kinds.len()].copy_from_slice(&self.kinds);
        for ((&column, &kind), words) in
            self.columns.iter().zip(&self.kinds).zip(words.fields.iter_mut())
        {
            let column = Column { text, ends: &ends[column..], width: self.width };
            let words = &mut words[..count];
            #[cfg(target_arch = "x86_64")]
            if matches!(kind, Kind::Signed | Kind::Unsigned | Kind::Float)
                && super::avx2::fill(column, kind, words)
            {
                continue;
            }
            column.fill(kind, words);
        }
    }
}

/// One field of each record.
#[derive(Clone, Copy)]
pub(super) struct Column<'c> {
    pub(super) text: &'c str,
    /// The first field lies between the first two of these.
    pub(super) ends: &'c [u32],
    pub(super) width: usize,
}

impl Column<'_> {
    #[inline(never)]
    pub(super) fn fill(self, kind: Kind, words: &mut [u64]) {
        match kind {
            Kind::Unknown | Kind::Text => {
                for (word, ends) in words.iter_mut().zip(self.ends.windows(2).step_by(self.width)) {
                    *word = u64::from(ends[0]) | u64::from(ends[1]) << 32;
                }
            }
            Kind::Unsigned => self.fill_by(words, number::unsigned, |field| field.parse().ok()),
            Kind::Signed => self.fill_by(
                words,
                |bytes, start, end| number::signed(bytes, start, end).map(i64::cast_unsigned),
                |field| field.parse().ok().map(i64::cast_unsigned),
            ),
            Kind::Float => self.fill_by(
                words,
                |bytes, start, end| number::decimal(bytes, start, end).map(f64::to_bits),
                // Only `row` can tell `inf` from a number that is too large.
                |field| {
                    field
                        .parse()
                        .ok()
                        .filter(|x: &f64| !x.is_infinite())
                        .map(f64::to_bits)
                },
            ),
        }
    }

    #[inline(always)]
    fn fill_by(
        self,
        words: &mut [u64],
        fast: impl Fn(&[u8], usize, usize) -> Option<u64>,
        slow: fn(&str) -> Option<u64>,
    ) {
        let mut at = 0;
        for word in words {
            let (end, start) = (self.ends[at + 1] as usize, self.ends[at] as usize + 1);
            *word = fast(self.text.as_bytes(), start, end)
                .unwrap_or_else(|| unusual(self.text, start, end, slow));
            at += self.width;
        }
    }
}

#[cold]
fn unusual(text: &str, start: usize, end: usize, parse: fn(&str) -> Option<u64>) -> u64 {
    if start == end {
        EMPTY
    } else {
        parse(&text[start..end])
            .filter(|&word| word != EMPTY)
            .unwrap_or(UNPARSED)
    }
}
