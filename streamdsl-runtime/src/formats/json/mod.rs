//! JSON in and out.
//!
//! `serde_json` alone loses values in silence: a key that is spelled otherwise leaves an `Option`
//! empty, the last of two equal keys wins, and a NaN is written as `null`. On the way in, `watch`
//! follows the objects as they are read, `keys` checks each, and `buffered` checks those that serde
//! reads before it knows their type. `long_integers` keeps digits that a float would drop. On the way
//! out, `write` refuses what JSON cannot hold.
//!
//! A record that has a number as a string, or the like, is decoded a second time with the spellings of
//! `lenient`. Where serde hides a field's type, `respell` rewrites the value instead.
//!
//! That is the general reader. A file's lines go to the `fast` one first, and `format` joins the two.
//! `document` makes lines of the records of a file that is not JSON Lines.

mod buffered;
mod document;
mod fast;
mod format;
mod hints;
mod keys;
mod lenient;
mod long_integers;
mod respell;
mod tokens;
mod watch;
mod write;

use serde::de::DeserializeOwned;

pub(crate) use self::document::Layout;
pub(super) use self::fast::scan;
pub use self::format::{JsonFormat, read_json};
use self::keys::RecordWatch;
use self::watch::Watched;
use crate::base::{escaped, excerpt};
use crate::time::TimeFormat;

/// Why a text is not a record.
struct JsonError {
    /// The byte at which that was noticed, from 1.
    column: Option<usize>,
    reason: String,
}

#[inline]
fn read<T: DeserializeOwned>(text: &str, times: &TimeFormat) -> Result<T, JsonError> {
    match read_once(text, times, false) {
        Ok(record) => Ok(record),
        Err(error) => read_leniently(text, times, error),
    }
}

/// Reads a record that a strict decoding has refused, with `error` if a lenient one would too.
#[inline(never)]
fn read_leniently<T: DeserializeOwned>(
    text: &str,
    times: &TimeFormat,
    error: Option<JsonError>,
) -> Result<T, JsonError> {
    let read = |text: &str| {
        read_once(text, times, true).map_err(|error| error.expect("a lenient decoding says why"))
    };
    error
        .map_or_else(|| read(text), Err)
        .or_else(|error| respell::read_respelled(text, error, &read))
}

/// The error is `None` if this decoding is strict, and only a lenient one can judge the record.
#[inline]
fn read_once<T: DeserializeOwned>(
    text: &str,
    times: &TimeFormat,
    is_lenient: bool,
) -> Result<T, Option<JsonError>> {
    let fault = |reason| JsonError { column: None, reason };
    times.lend_for_record(|| {
        let record = RecordWatch::new(is_lenient);
        let decoded = decode(text, &record);
        // A field's own `Deserialize` may have caught the refusal, and gone on with a default.
        if !is_lenient && record.has_refused_scalar.get() {
            return Err(None);
        }
        let value = decoded.map_err(|error| explain(text, &error, &record))?;
        if record.has_buffered() {
            buffered::check::<T>(text, &record, std::mem::discriminant(&value)).map_err(fault)?;
        }
        if record.may_have_rounded.get() {
            return Ok(long_integers::as_text(text, is_lenient)
                .map_err(fault)?
                .unwrap_or(value));
        }
        Ok(value)
    })
}

#[inline]
fn decode<'de, T: DeserializeOwned>(
    text: &'de str,
    record: &RecordWatch<'de>,
) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = T::deserialize(Watched::value(&mut parser, record))?;
    parser.end().map(|()| value)
}

/// Quotes no more of the text than the value at fault, since another field may be a secret.
#[cold]
fn explain(text: &str, error: &serde_json::Error, record: &RecordWatch<'_>) -> JsonError {
    const LONGEST: usize = 400;
    let why = &*lenient::without_position(error);
    let mut reason = match why.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{}...", escaped(&why[..cut])),
        None => escaped(why).into_owned(),
    };
    let text = text.trim_ascii_start();
    let is_out_of_range = why == "number out of range";
    if why == "recursion limit exceeded" {
        reason = "objects and arrays are nested deeper than the limit of 127".into();
    } else if is_out_of_range {
        reason = "a number is out of range for its field's type".into();
    } else if !error.is_data() {
        reason = format!("the text is not JSON: {reason}");
    } else if why.contains("string \"{") || (text.starts_with('"') && why.contains("string \"[")) {
        // The string is a whole record, or a part of one, that was encoded twice.
        let expected = why
            .rsplit_once(", expected ")
            .map_or("another type", |(_, what)| what);
        reason = format!("expected {}, found a string that holds JSON", escaped(expected));
    }
    let path = Vec::from_iter(record.refused.take().into_iter().rev()).join(".");
    if (error.is_data() || is_out_of_range) && !path.is_empty() {
        reason = format!("in the field {}: {reason}", excerpt(&path));
    }
    if error.is_eof() {
        reason += "; each line must hold one whole record";
    }
    JsonError { column: Some(error.column()).filter(|&column| column > 0), reason }
}
