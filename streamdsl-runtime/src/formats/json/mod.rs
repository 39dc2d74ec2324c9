//! JSON in and out.
//!
//! `serde_json` alone loses values in silence: a key that is spelled otherwise leaves an `Option`
//! empty, the last of two equal keys wins, and a NaN is written as `null`. On the way in, `watch`
//! follows the objects as they are read, `keys` checks each, and `buffered` checks those that serde
//! reads before it knows their type. `long_integers` keeps digits that a float would drop. On the way
//! out, `write` refuses what JSON cannot hold.
//!
//! That is the general reader. A file's lines go to the `fast` one first, and `format` joins the two.

mod buffered;
mod fast;
mod format;
mod keys;
mod long_integers;
mod watch;
mod write;

use serde::de::DeserializeOwned;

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
    times.lend_for_record(|| {
        let record = RecordWatch::default();
        let value = decode(text, &record).map_err(|error| explain(text, &error, &record))?;
        if record.has_buffered() {
            let checked = buffered::check::<T>(text, &record, std::mem::discriminant(&value));
            checked.map_err(|reason| JsonError { column: None, reason })?;
        }
        if record.may_have_rounded.get() {
            let exact = long_integers::as_text(text);
            return Ok(exact
                .map_err(|reason| JsonError { column: None, reason })?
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
    let whole = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    let why = whole.strip_suffix(&place).unwrap_or(&whole);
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
    if error.is_eof() || text.starts_with("[{") {
        reason += "; each line must hold one whole record";
    }
    JsonError { column: Some(error.column()).filter(|&column| column > 0), reason }
}
