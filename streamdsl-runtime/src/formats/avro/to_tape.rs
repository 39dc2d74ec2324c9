//! Puts a value on the tape from which Debezium's events are read.

use serde_json::{Map, Value as Json};

use super::input::Input;
use super::schema::{Kind, Schema, Type};
use crate::formats::debezium::DebeziumType;
use crate::formats::debezium::tape::{Extent, Tape, Value};
use crate::formats::debezium::types::Meaning;
use crate::formats::misfit::{Misfit, Result};
use crate::time::TimeFormat;

/// The type that Kafka Connect has noted in the schema of a value whose own type has this `name`.
pub(super) fn connect_type(schema: &Map<String, Json>, name: &str) -> Option<DebeziumType> {
    let name = schema.get("connect.name").and_then(Json::as_str).unwrap_or(name);
    let scale = || schema.get("connect.parameters")?.get("scale")?.as_str();
    DebeziumType::named(name, scale())
}

impl Schema {
    /// Makes a value that takes up all of `bytes` the tape's first. Its field `unread` is passed over.
    pub(in crate::formats) fn to_tape(
        &self,
        bytes: &[u8],
        unread: &str,
        tape: &mut Tape,
    ) -> Result<()> {
        let times = TimeFormat::default();
        let mut input = Input::new(self, bytes, &times);
        tape.clear();
        input.copy(&self.types[self.root], Extent::default(), unread, tape)?;
        match input.left() {
            0 => Ok(()),
            left => Err(Misfit::new(format_args!(
                "{left} bytes follow the value, so it has another schema"
            ))),
        }
    }
}

impl<'de> Input<'de> {
    fn copy(&mut self, of: &'de Type, name: Extent, unread: &str, tape: &mut Tape) -> Result<()> {
        let of = self.branch(of)?;
        let meaning = match (of.connect_type, &of.kind) {
            (Some(logical), _) => logical.meaning(),
            (_, Kind::Time(time)) => Meaning::Count(*time),
            (_, Kind::Decimal(decimal)) => {
                Meaning::Decimal(decimal.scale.try_into().unwrap_or(i32::MAX))
            }
            _ => Meaning::Plain,
        };
        let value = match &of.kind {
            Kind::Null | Kind::Union(_) => Value::Null,
            Kind::Boolean => Value::Bool(self.boolean()?),
            Kind::Int | Kind::Long | Kind::Time(_) => Value::Integer(self.long()?),
            Kind::Float => Value::Float(f32::from_le_bytes(self.array()?)),
            Kind::Double => Value::Double(f64::from_le_bytes(self.array()?)),
            Kind::Unsigned(_) => Value::Integer(u32::from_le_bytes(self.array()?).into()),
            Kind::String | Kind::UuidText => Value::Text(tape.keep_text(self.text(None)?)),
            Kind::Enum(symbols) => Value::Text(tape.keep_text(self.choice(symbols, "symbol")?)),
            Kind::Uuid => {
                Value::Text(tape.keep_text(&uuid::Uuid::from_bytes(self.array()?).to_string()))
            }
            &Kind::Bytes(size) => Value::Bytes(tape.keep_bytes(self.bytes(size)?)),
            Kind::Decimal(decimal) => Value::Bytes(tape.keep_bytes(self.bytes(decimal.size)?)),
            Kind::Array(_) => Value::List,
            Kind::Map(_) | Kind::Record(_) => Value::Struct,
        };
        let at = tape.push(name, value, meaning);
        match &of.kind {
            &Kind::Array(item) => self.copy_items(self.type_of(item), false, tape)?,
            &Kind::Map(item) => self.copy_items(self.type_of(item), true, tape)?,
            Kind::Record(record) => {
                let left = self.enter()?;
                for field in &record.fields {
                    let (name, of) = (tape.keep_text(&field.name), self.type_of(field.of));
                    let copied = if field.name == unread {
                        tape.push(name, Value::Skipped, Meaning::Plain);
                        self.skip(of)
                    } else {
                        self.copy(of, name, "", tape)
                    };
                    copied.map_err(|why| why.in_field(&field.name))?;
                }
                self.leave(left)?;
            }
            _ => {}
        }
        tape.close(at);
        Ok(())
    }

    fn copy_items(&mut self, item: &'de Type, has_keys: bool, tape: &mut Tape) -> Result<()> {
        loop {
            let count = self.item_count()?;
            if count == 0 {
                return Ok(());
            }
            for _ in 0..count {
                let name =
                    if has_keys { tape.keep_text(self.text(None)?) } else { Extent::default() };
                let left = self.enter()?;
                self.copy(item, name, "", tape)?;
                self.leave(left)?;
            }
        }
    }
}
