//! A row's key as text, which is the same however an event has spelled its columns.
//!
//! Checkpoints store this text. It has the columns in their declared order, with commas between: a number with
//! no needless zeros, a text in JSON's quotes, bytes in hex after `0x`, and a time as its count.

use std::io::Write;

use super::tape::{Cell, Value};
use super::types::Meaning;
use crate::base::Text;
use crate::formats::misfit::Result;

/// Why a struct has no key.
pub(super) enum NoKey<'k> {
    /// It lacks this column, or the column is null.
    Lacks(&'k str),
    Unfit(String),
}

pub(super) fn key_of<'k>(row: Cell<'_>, columns: &'k [String]) -> Result<Text, NoKey<'k>> {
    let mut key = smallvec::SmallVec::<[u8; 64]>::new();
    for name in columns {
        let column = row.field(name).filter(|column| !column.is_null());
        let column = column.ok_or(NoKey::Lacks(name))?;
        if !key.is_empty() {
            key.push(b',');
        }
        spell(column, &mut Appender(&mut key))
            .map_err(|why| NoKey::Unfit(format!("in the key: {}", why.in_field(name))))?;
    }
    Ok(Text::new(str::from_utf8(&key).expect("each part is text")))
}

struct Appender<'k>(&'k mut smallvec::SmallVec<[u8; 64]>);

impl Write for Appender<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn spell(column: Cell<'_>, out: &mut impl Write) -> Result<()> {
    let written = match (column.node.value, column.node.meaning) {
        (Value::Integer(number), _) => out.write_all(itoa::Buffer::new().format(number).as_bytes()),
        _ if let Some(digits) = column.decimal() => {
            let digits = digits?;
            let has_places = digits.contains('.') && !digits.contains(['e', 'E']);
            let short = digits.trim_end_matches('0').trim_end_matches('.');
            out.write_all(if has_places { short } else { &digits }.as_bytes())
        }
        (Value::Bytes(_), _) | (Value::Text(_), Meaning::Bytes) => {
            let bytes = column.bytes()?;
            out.write_all(b"0x")
                .and_then(|()| bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}")))
        }
        (Value::Text(text), _) => {
            serde_json::to_writer(out, column.tape.str(text)).map_err(Into::into)
        }
        (Value::Bool(value), _) => write!(out, "{value}"),
        (Value::Float(number), _) => write!(out, "{number}"),
        (Value::Double(number), _) => write!(out, "{number}"),
        _ => return Err(column.is_not("a number, a text or bytes")),
    };
    written.expect("it writes to memory");
    Ok(())
}
