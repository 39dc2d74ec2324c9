//! Keeps the digits of integers that do not fit in 64 bits.
//!
//! `serde_json` gives such an integer as a float to a type that does not say what it wants, as a
//! `Value` does not. So the record is decoded again with the integer in quotes. A field that takes
//! only numbers refuses that, and keeps its float.

use std::ops::Range;

use serde::de::DeserializeOwned;

use super::decode;
use super::keys::RecordWatch;

/// The most integers that are tried one by one. Each trial decodes the whole record, so the cost would
/// otherwise be quadratic.
const MOST_TRIALS: usize = 64;

/// Decodes the record with its long integers as strings, wherever a field accepts that. Gives `None` if no
/// field does.
#[cold]
pub(super) fn as_text<T: DeserializeOwned>(text: &str) -> Result<Option<T>, String> {
    let read = |integers: &[Range<usize>]| {
        let quoted = with_quotes(text, integers);
        crate::time::without_guesses(|| decode::<T>(&quoted, &RecordWatch::default()).ok())
    };
    let integers = find(text);
    if integers.is_empty() {
        return Ok(None);
    }
    if let Some(value) = read(&integers) {
        return Ok(Some(value));
    }
    if integers.len() > MOST_TRIALS {
        return Err(format!(
            "more than {MOST_TRIALS} integers do not fit in 64 bits, and may lose digits; write \
             them as strings, or as floats with an exponent"
        ));
    }
    let (mut taken, mut value) = (Vec::new(), None);
    for integer in integers {
        taken.push(integer);
        match read(&taken) {
            Some(better) => value = Some(better),
            None => taken.truncate(taken.len() - 1),
        }
    }
    Ok(value)
}

/// The byte ranges of the integers that do not fit in 64 bits. `text` must be valid JSON.
fn find(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut found) = (text.as_bytes(), Vec::new());
    let (mut at, mut is_in_string) = (0, false);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => at += 1,
            b'-' | b'0'..=b'9' if !is_in_string => {
                at += bytes[at..]
                    .iter()
                    .take_while(|b| b"0123456789+-.eE".contains(b))
                    .count();
                let number = &text[start..at];
                let fits = number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
                if !fits && !number.contains(['.', 'e', 'E']) {
                    found.push(start..at);
                }
            }
            _ => {}
        }
    }
    found
}

fn with_quotes(text: &str, places: &[Range<usize>]) -> String {
    let (mut quoted, mut done) = (String::new(), 0);
    for place in places {
        quoted.extend([&text[done..place.start], "\"", &text[place.clone()], "\""]);
        done = place.end;
    }
    quoted + &text[done..]
}
