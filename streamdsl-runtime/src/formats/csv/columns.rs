//! Parses a run of records one column at a time, into a 64-bit *word* for each field.
//!
//! These loops are tight, predictable and compiled once. What is left for each row type is so small
//! that the compiler inlines all of serde into the fused chain.

use super::row::boolean;
use super::{Dialect, number};
use crate::time::{Epoch, TimeCache, Timestamp};

/// How many records are parsed together. Their words stay in the L1 cache, and a `u8` indexes them with no
/// bounds check.
pub(super) const RUN: usize = 256;

/// A row type with more fields is decoded one record at a time.
pub(super) const MOST_FIELDS: usize = 64;

/// What a row type reads a field as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnKind {
    /// The field's type is not known, since it has only been `None` so far.
    Unknown,
    /// The word holds the offsets of the delimiters around the field.
    Text,
    Signed,
    Unsigned,
    Float,
    /// The word is 0 or 1.
    Bool,
    /// The word holds the timestamp's milliseconds.
    Time,
}

/// The word of an empty field that is not text. As a float it is a NaN.
pub(super) const EMPTY: u64 = i64::MAX as u64 - 1;
/// The word of a field that could not be parsed here. The general deserializer in `row` decides on its
/// record.
pub(super) const UNPARSED: u64 = i64::MAX as u64;

/// How a row type takes its fields from records of one width.
#[derive(Default)]
pub(super) struct ColumnLayout {
    /// The number of fields in each record, or 0 until the layout has been learned.
    pub(super) width: usize,
    /// How many of each record's fields are spare ones at its end, which must be empty.
    pub(super) blanks: usize,
    /// For each field of the row type, its column. `kinds` has what each field is read as.
    pub(super) columns: Vec<usize>,
    pub(super) kinds: Vec<ColumnKind>,
}

/// The parsed fields of a run of records, indexed by the row type's field and then by record.
pub(super) struct Words {
    pub(super) kinds: [ColumnKind; MOST_FIELDS],
    pub(super) fields: [[u64; RUN]; MOST_FIELDS],
    /// Each record's line, counted from the chunk's first.
    pub(super) lines: [u32; RUN],
}

impl Default for Words {
    fn default() -> Self {
        Self {
            kinds: [ColumnKind::Unknown; MOST_FIELDS],
            fields: [[0; RUN]; MOST_FIELDS],
            lines: [0; RUN],
        }
    }
}

impl ColumnLayout {
    /// Parses `count` records, given their first column.
    #[inline(never)]
    pub(super) fn parse(&self, first: Column<'_>, count: usize, words: &mut Words) {
        words.kinds[..self.kinds.len()].copy_from_slice(&self.kinds);
        for ((&column, &kind), words) in
            self.columns.iter().zip(&self.kinds).zip(words.fields.iter_mut())
        {
            Column { ends: &first.ends[column..], ..first }.parse(kind, &mut words[..count]);
        }
    }
}

/// One column of a run of records.
#[derive(Clone, Copy)]
pub(super) struct Column<'c> {
    pub(super) text: &'c str,
    /// The offsets of the delimiters. The column's first field lies between the first two, and each later
    /// field is `width` entries further on.
    pub(super) ends: &'c [u32],
    pub(super) width: usize,
    pub(super) dialect: &'c Dialect,
}

impl<'c> Column<'c> {
    /// The column without its first `count` fields.
    #[inline(always)]
    #[cfg(target_arch = "x86_64")]
    pub(super) fn skip(self, count: usize) -> Self {
        Self { ends: self.ends.get(count * self.width..).unwrap_or_default(), ..self }
    }

    /// Where a field starts and ends in the text.
    #[inline(always)]
    fn bounds(self, row: usize) -> (usize, usize) {
        let end = self.ends[row * self.width + 1];
        (self.ends[row * self.width] as usize + 1, end as usize)
    }

    fn parse(self, kind: ColumnKind, words: &mut [u64]) {
        #[cfg(target_arch = "x86_64")]
        if matches!(kind, ColumnKind::Signed | ColumnKind::Unsigned | ColumnKind::Float)
            && super::avx2::fill(self, kind, words)
        {
            return;
        }
        self.fill(kind, words);
    }

    /// Parses the column into `words`, without AVX2.
    #[inline(never)]
    pub(super) fn fill(self, kind: ColumnKind, words: &mut [u64]) {
        match kind {
            ColumnKind::Unknown | ColumnKind::Text => {
                for (word, ends) in words.iter_mut().zip(self.ends.windows(2).step_by(self.width)) {
                    *word = u64::from(ends[0]) | u64::from(ends[1]) << 32;
                }
            }
            ColumnKind::Unsigned => {
                self.fill_by(words, number::unsigned, |field| field.parse().ok())
            }
            ColumnKind::Signed => self.fill_by(
                words,
                |bytes, start, end| number::signed(bytes, start, end).map(i64::cast_unsigned),
                |field| field.parse().ok().map(i64::cast_unsigned),
            ),
            ColumnKind::Float if self.dialect.decimal_comma => self
                .fill_floats(words, |bytes, start, end| {
                    number::decimal_with(b',', bytes, start, end)
                }),
            ColumnKind::Float => self.fill_floats(words, number::decimal),
            ColumnKind::Bool => {
                self.fill_by(words, fast_boolean, |field| boolean(field).map(u64::from))
            }
            ColumnKind::Time => self.fill_times(words),
        }
    }

    #[inline(always)]
    fn fill_by(
        self,
        words: &mut [u64],
        fast: impl Fn(&[u8], usize, usize) -> Option<u64>,
        slow: impl Fn(&str) -> Option<u64>,
    ) {
        for (row, word) in words.iter_mut().enumerate() {
            let (start, end) = self.bounds(row);
            *word = fast(self.text.as_bytes(), start, end)
                .unwrap_or_else(|| unusual(&self.text[start..end], &slow));
        }
    }

    #[inline(always)]
    fn fill_floats(self, words: &mut [u64], fast: impl Fn(&[u8], usize, usize) -> Option<f64>) {
        // An infinity is left to `row`, which can tell `inf` from a number that is too large.
        let slow = |field: &str| self.dialect.float(field).filter(|x: &f64| !x.is_infinite());
        self.fill_by(
            words,
            |bytes, start, end| fast(bytes, start, end).map(f64::to_bits),
            |field| slow(field).map(f64::to_bits),
        );
    }

    #[inline(never)]
    fn fill_times(self, words: &mut [u64]) {
        let (times, mut cache) = (&self.dialect.times, TimeCache::default());
        let (start, end) = self.bounds(0);
        let is_count = start == end || number::signed(self.text.as_bytes(), start, end).is_some();
        if let Some(unit) = times.epoch().filter(|_| is_count) {
            return self.fill_counts(unit, words);
        }
        for (row, word) in words.iter_mut().enumerate() {
            let (start, end) = self.bounds(row);
            *word = match &self.text[start..end] {
                "" => EMPTY,
                field => time_word(times.read_cached(field, &mut cache)),
            };
        }
    }

    /// Parses a column of times that are mostly whole numbers of `unit`.
    fn fill_counts(self, unit: Epoch, words: &mut [u64]) {
        self.parse(ColumnKind::Signed, words);
        for (row, word) in words.iter_mut().enumerate() {
            let (start, end) = self.bounds(row);
            // An integer may have a plus sign, and a time may not.
            if *word == UNPARSED || self.text.as_bytes()[start] == b'+' {
                *word = time_word(self.dialect.times.read_if_certain(&self.text[start..end]));
            } else if *word != EMPTY {
                *word = time_word(unit.read(word.cast_signed()));
            }
        }
    }
}

#[inline(always)]
fn time_word(time: Option<Timestamp>) -> u64 {
    let word = time.map(|time| time.as_millis().cast_unsigned());
    word.filter(|&word| word != EMPTY).unwrap_or(UNPARSED)
}

/// Parses what `row::boolean` does, but with no branch on the value, which is often as good as random.
#[inline(always)]
fn fast_boolean(padded: &[u8], start: usize, end: usize) -> Option<u64> {
    let len = end - start;
    if len > 5 {
        return None;
    }
    let last = u64::from_le_bytes(*padded.get(end.wrapping_sub(8)..end)?.as_array()?);
    // This takes two shifts, since an empty field needs a shift by 64, which would overflow.
    let field = last >> 8 >> (56 - 8 * len);
    let is = |word: &[u8; 8], case: &[u8; 8]| {
        field | u64::from_le_bytes(*case) == u64::from_le_bytes(*word)
    };
    let is_digit = |digit: u8| (field == u64::from(digit)) & (len == 1);
    let is_true = is(b"true\0\0\0\0", b"    \0\0\0\0") & (len == 4) | is_digit(b'1');
    let is_false = is(b"false\0\0\0", b"     \0\0\0") | is_digit(b'0');
    let word = std::hint::select_unpredictable(len == 0, EMPTY, is_true.into());
    (is_true | is_false | (len == 0)).then_some(word)
}

/// The word of a field that the fast parser has refused.
#[cold]
fn unusual(field: &str, parse: impl Fn(&str) -> Option<u64>) -> u64 {
    if field.is_empty() {
        EMPTY
    } else {
        parse(field).filter(|&word| word != EMPTY).unwrap_or(UNPARSED)
    }
}
