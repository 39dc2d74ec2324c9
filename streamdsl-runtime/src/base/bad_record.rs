//! A record that a source could not decode.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::{Position, Unit, escaped};

/// A record that a source could not decode, from `with_bad_records()`.
///
/// It is serialized with the fields `input`, `line`, `column`, `reason`, `text` and `hex`. `text` is
/// the record. If that is not UTF-8, `text` has replacement characters and `hex` the exact bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Flat", try_from = "Flat")]
pub struct BadRecord {
    pub(crate) position: Position,
    pub(crate) reason: String,
    pub(crate) raw: Vec<u8>,
}

impl BadRecord {
    /// For connectors. `raw` is the record as it was written.
    #[doc(hidden)]
    pub fn new(position: Position, reason: String, raw: Vec<u8>) -> Self {
        Self { position, reason, raw }
    }

    /// Where it starts.
    pub fn position(&self) -> &Position {
        &self.position
    }

    /// What is wrong with it.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Its bytes, without the line end. They have been decompressed, and are in UTF-8 if the input
    /// is in another encoding.
    pub fn raw(&self) -> &[u8] {
        &self.raw
    }
}

/// The position and the reason, as in the error that would have stopped the job.
impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.position, escaped(&self.reason))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "BadRecord")]
struct Flat {
    input: String,
    line: u64,
    column: Option<usize>,
    reason: String,
    text: String,
    hex: Option<String>,
}

impl From<BadRecord> for Flat {
    fn from(BadRecord { position, reason, raw }: BadRecord) -> Self {
        let hex = || raw.iter().map(|byte| format!("{byte:02x}")).collect();
        Self {
            input: position.input().into(),
            line: position.line(),
            column: position.column(),
            reason,
            text: String::from_utf8_lossy(&raw).into(),
            hex: str::from_utf8(&raw).is_err().then(hex),
        }
    }
}

impl TryFrom<Flat> for BadRecord {
    type Error = &'static str;

    fn try_from(flat: Flat) -> Result<Self, Self::Error> {
        let Flat { input, line, column, reason, text, hex } = flat;
        let raw = match hex {
            None => text.into(),
            Some(hex) => (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok())
                .collect::<Option<_>>()
                .ok_or("`hex` must be pairs of hexadecimal digits")?,
        };
        let position = Position { input: input.into(), unit: Unit::Line, number: line, column };
        Ok(Self { position, reason, raw })
    }
}
