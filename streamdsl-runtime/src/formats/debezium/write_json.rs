//! Writes events and keys as JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::SignedDuration;
use serde::Serialize;

use super::convert::Converted;
use super::schema::{Kind, Type};
use super::tape::{Cell, Value};
use super::types::Meaning;
use super::write::{parts, with_cell};
use super::{EventWriter, RowChange};
use crate::formats::misfit::{Misfit, Result};
use crate::time::{Spelled, Timestamp};

impl EventWriter {
    /// Appends an event as JSON. After an error, `out` can end with a part of it.
    pub fn json<R: Serialize>(
        &self,
        change: &RowChange<R>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let (rows, op) = parts(change);
        self.in_envelope(0, out, |out| {
            for (start, row) in [r#"{"before":"#, r#","after":"#].into_iter().zip(rows) {
                out.extend(start.as_bytes());
                match row {
                    Some(row) => with_cell(row, |row| self.value(row, Some(&self.row), out))?,
                    None => out.extend(b"null"),
                }
            }
            [r#","op":""#, op, r#""}"#]
                .iter()
                .for_each(|part| out.extend(part.as_bytes()));
            Ok(())
        })
    }

    /// Appends a row's key as JSON.
    pub fn json_key<R: Serialize>(&self, row: &R, out: &mut Vec<u8>) -> Result<(), String> {
        self.in_envelope(1, out, |out| {
            let mut start = b'{';
            self.each_key_column(row, |column, of| {
                out.push(std::mem::replace(&mut start, b','));
                plain(column.name(), out);
                out.push(b':');
                self.value(column, of, out)
            })?;
            out.push(b'}');
            Ok(())
        })
    }

    /// `part` is an index of `envelopes`.
    #[inline]
    fn in_envelope(
        &self,
        part: usize,
        out: &mut Vec<u8>,
        payload: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<(), String> {
        let Some(envelopes) = &self.envelopes else { return Ok(payload(out)?) };
        out.extend(envelopes[part].as_bytes());
        payload(out)?;
        out.push(b'}');
        Ok(())
    }

    fn value(&self, cell: Cell<'_>, of: Option<&Type>, out: &mut Vec<u8>) -> Result<()> {
        match (cell.node.value, cell.node.meaning, of.map(|of| &of.kind)) {
            (Value::Null, ..) => out.extend(b"null"),
            (Value::List | Value::Struct, ..) => self.compound(cell, of, out)?,
            (_, _, Some(&Kind::Logical(to))) => match cell.convert(to, &self.times)? {
                Converted::Count(count) => plain(&count, out),
                Converted::Text(text) => plain(&text, out),
                Converted::Bytes(bytes) => base64(&bytes, out),
                Converted::Scaled(scale, bytes) => {
                    out.extend(format!(r#"{{"scale":{scale},"value":"#).as_bytes());
                    base64(&bytes, out);
                    out.push(b'}');
                }
            },
            (Value::Integer(millis), Meaning::TIMESTAMP, _) => {
                match self
                    .times
                    .write(Timestamp::from_millis(millis))
                    .map_err(Misfit::new)?
                {
                    Spelled::Whole(count) => plain(&count, out),
                    Spelled::Fraction(count) => plain(&count, out),
                    Spelled::Text(text) => plain(&*text, out),
                }
            }
            // With no schema, only text can say what its unit is.
            (Value::Integer(millis), Meaning::SPAN, _) => {
                plain(&SignedDuration::from_millis(millis).to_string(), out);
            }
            (Value::Integer(number), ..) => plain(&number, out),
            (Value::Bool(value), ..) => plain(&value, out),
            (Value::Float(number), ..) if number.is_finite() => plain(&number, out),
            (Value::Double(number), ..) if number.is_finite() => plain(&number, out),
            (Value::Float(number), ..) => plain(not_finite(number.into()), out),
            (Value::Double(number), ..) => plain(not_finite(number), out),
            (Value::Digits(_), _, Some(_)) => {
                return Err(cell.is_not("an integer that fits `int64`"));
            }
            (Value::Digits(digits), ..) => out.extend(cell.tape.str(digits).as_bytes()),
            (Value::Text(text), ..) => plain(cell.tape.str(text), out),
            _ => base64(&cell.bytes()?, out),
        }
        Ok(())
    }

    fn compound(&self, cell: Cell<'_>, of: Option<&Type>, out: &mut Vec<u8>) -> Result<()> {
        let is_list = cell.node.value == Value::List;
        // A column's logical type is that of its items.
        let of_items = of.filter(|of| is_list && matches!(of.kind, Kind::Logical(_)));
        out.push(if is_list { b'[' } else { b'{' });
        for (place, inner) in cell.contents().enumerate() {
            if place > 0 {
                out.push(b',');
            }
            if !is_list {
                plain(inner.name(), out);
                out.push(b':');
            }
            let of = of_items.or_else(|| of?.within(inner.name(), place));
            self.value(inner, of, out).map_err(|why| match is_list {
                true => why.in_item(place),
                false => why.in_field(inner.name()),
            })?;
        }
        out.push(if is_list { b']' } else { b'}' });
        Ok(())
    }
}

#[inline]
fn plain<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("it writes a plain value to memory");
}

fn base64(bytes: &[u8], out: &mut Vec<u8>) {
    plain(&STANDARD.encode(bytes), out);
}

/// JSON has no such number, so Kafka Connect writes Java's word for it.
fn not_finite(number: f64) -> &'static str {
    match number {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
