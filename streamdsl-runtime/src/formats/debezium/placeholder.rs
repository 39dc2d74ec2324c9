//! Finds the values that Debezium has left out of a row.
//!
//! Postgres keeps a large value apart from its row (TOAST), and does not log it again unless it changes.
//! Debezium then puts a placeholder, in a form that suits the column's type.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::tape::{Cell, Tape, Value};

const DEFAULT: &str = "__debezium_unavailable_value";

/// What an array of UUIDs holds in place of `DEFAULT`: the UUID that Java makes of that name.
const DEFAULT_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

#[derive(Clone, Debug)]
pub(super) struct Placeholder {
    text: String,
    /// The texts that stand for it: as bytes in base64 and in hex, as an `hstore`, and as a UUID.
    spellings: Vec<String>,
}

impl Default for Placeholder {
    fn default() -> Self {
        Self::new(DEFAULT)
    }
}

impl Placeholder {
    pub(super) fn new(text: &str) -> Self {
        let hex = text.bytes().map(|byte| format!("{byte:02x}")).collect();
        let hstore = serde_json::json!({ text: text }).to_string();
        let mut spellings = vec![text.into(), STANDARD.encode(text), hex, hstore];
        spellings.extend((text == DEFAULT).then(|| DEFAULT_UUID.into()));
        Self { text: text.into(), spellings }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Marks each column of the row that is a placeholder, and says whether there was one.
    #[inline]
    pub(super) fn mark(&self, tape: &mut Tape, row: usize) -> bool {
        let mut has_any = false;
        tape.each_within(row, |tape, column| {
            if self.is(tape.cell(column)) {
                (tape.nodes[column].value, has_any) = (Value::Unavailable, true);
            }
        });
        has_any
    }

    #[inline]
    fn is(&self, cell: Cell<'_>) -> bool {
        match cell.node.value {
            Value::Text(text) => {
                let text = cell.tape.str(text);
                text.len() >= self.text.len() && self.spellings.iter().any(|known| known == text)
            }
            Value::Bytes(_) => cell.bytes().is_ok_and(|bytes| *bytes == *self.text.as_bytes()),
            Value::List | Value::Struct => self.is_compound(cell),
            _ => false,
        }
    }

    /// A map or a list of texts holds it once, and a list of numbers has one for each of its bytes.
    fn is_compound(&self, cell: Cell<'_>) -> bool {
        let number = |item: Cell<'_>| match item.node.value {
            Value::Integer(number) => Some(number as f64),
            Value::Float(number) => Some(number.into()),
            Value::Double(number) => Some(number),
            Value::Text(_) if item.decimal().is_none() => item.as_str()?.parse().ok(),
            _ => item.decimal()?.ok()?.parse().ok(),
        };
        let bytes = self.text.bytes().map(|byte| Some(f64::from(byte.cast_signed())));
        cell.contents().any(|item| self.is(item)) || cell.contents().map(number).eq(bytes)
    }
}

/// Gives each column of `row` that was left out the value that it has in the `old` row, if that has one.
pub(super) fn complete(tape: &mut Tape, row: usize, old: usize) {
    tape.each_within(row, |tape, column| {
        if tape.nodes[column].value == Value::Unavailable
            && let Some(known) = tape.cell(old).field(tape.cell(column).name())
            // A large value is not null, so a null is a filler for a column that was not logged.
            && !known.is_null()
        {
            tape.nodes[column].value = Value::SameAs(known.at as u32);
        }
    });
}
