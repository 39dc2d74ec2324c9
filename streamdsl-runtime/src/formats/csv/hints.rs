//! Names the option that would have read a file. A hint is only ever added to an error.

use super::Dialect;
use crate::formats::SourceBlock;

/// For a record with too few fields, or a header that lacks a column.
pub(super) fn for_shape(fields: &[String], dialect: &Dialect) -> Option<String> {
    if fields.iter().any(|field| field.contains('\0')) {
        return Some(FOR_NUL.into());
    }
    let count = |mark: char| fields.iter().map(|field| field.matches(mark).count()).sum::<usize>();
    let others = [',', '|', ';', '\t']
        .into_iter()
        .filter(|&mark| mark != char::from(dialect.separator));
    let likeliest = others.max_by_key(|&mark| count(mark))?;
    let is_declaration = fields.first().is_some_and(|field| field.starts_with("sep="));
    (count(likeliest) >= fields.len().saturating_sub(1).max(1) && !is_declaration)
        .then(|| separator(likeliest))
}

const FOR_NUL: &str = "; the line has a NUL byte, so if the text is UTF-16, add \
    `.encoding(\"utf-16le\")` or `\"utf-16be\"`";

pub(super) fn separator(mark: char) -> String {
    let remedy = match mark {
        '\t' => "read the file with `tsv(..)`, or if they are quoted as in CSV, add",
        _ => "add",
    };
    format!("; if {mark:?} separates the fields, {remedy} `.separator({mark:?})`")
}

/// For a field that is not a float.
pub(super) fn for_float(field: &str, dialect: &Dialect) -> Option<String> {
    let (whole, fraction) = field.trim_ascii().trim_start_matches(['-', '+']).split_once(',')?;
    if dialect.decimal_comma || field.trim_ascii().replacen(',', ".", 1).parse::<f64>().is_err() {
        return None;
    }
    let may_group =
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3;
    Some(if may_group { FOR_THOUSANDS } else { FOR_DECIMAL_COMMA }.into())
}

const FOR_DECIMAL_COMMA: &str = "; if the comma is a decimal mark, add `.decimal_comma()`";

const FOR_THOUSANDS: &str = "; the comma may group thousands or mark decimals, so read the field \
    as text, and parse it in `try_map` as the file means it";

/// For a bad first line. One with a number, a date or a clock in it is likely a record, which this
/// advice would drop.
pub(super) fn for_first_line(fields: &[String]) -> Option<String> {
    let is_clock = |b: &[u8]| b[0].is_ascii_digit() && b[1] == b':' && b[2].is_ascii_digit();
    let is_value = |field: &String| {
        field.parse().is_ok_and(f64::is_finite)
            || field.starts_with(|c: char| c.is_ascii_digit())
            || field.as_bytes().windows(3).any(is_clock)
    };
    let hint = "; if this line is a header, add `.header()`, or if it is a title, `.skip_lines(n)`";
    (!fields.iter().any(is_value)).then(|| hint.into())
}

/// Why a line that is the same as the names of the columns is a bad record.
pub(super) fn repeated_header(source: &SourceBlock<'_>) -> String {
    match source.header {
        Some(_) => {
            "the line repeats the header, as where files were joined with `cat`; read the files \
             themselves, with `glob(..)`"
        }
        None => "the line has the names of the columns; if it is a header, add `.header()`",
    }
    .into()
}

pub(super) const FOR_TORN_QUOTE: &str = ", and has taken in the lines after it, so it cannot be \
    skipped as one record; mend this line, or if the file has no quoting, add `.quoting(false)`";

pub(super) const FOR_QUOTING: &str = "; if fields are quoted as in CSV, add `.quoting(true)`";

pub(super) const FOR_ABSENT_COLUMN: &str =
    "; if it may be absent, give its field `#[serde(default)]`";

pub(super) const FOR_OTHER_COLUMN: &str = "; if one of the other columns is meant, give the field \
    `#[serde(rename = \"..\")]`, and only if none is, `#[serde(default)]`";

pub(super) const FOR_NESTED: &str = "; that field is a struct, so give it `#[serde(flatten)]`, or \
    read by position, with `.skip_lines(1)` in place of `.header()`";

pub(super) const FOR_HEADER: &str =
    "; if lines stand above the header, pass over them with `.skip_lines(n)`";

pub(super) const FOR_TRAILING: &str =
    "; if every row ends in a separator, end the row type with a field of type `()`";
