//! Writes events and keys as Avro, in the schemas that Confluent's converter would give them.

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::convert::Converted;
use super::schema::{Kind, Primitive, Type};
use super::tape::{Cell, Value};
use super::write::{parts, with_cell};
use super::{DebeziumType, EventWriter, RowChange};
use crate::formats::avro::{check_name, write_bytes, write_long};
use crate::formats::misfit::{Misfit, Result};

/// The digits that Confluent's converter allows a decimal that states no precision.
const PRECISION: i32 = 64;

impl EventWriter {
    /// The Avro schemas of an event and of a key.
    pub fn avro_schemas(&self) -> Result<[String; 2], String> {
        let [event, key] = self.types().map(|of| {
            let mut schema = schema(&of, &mut Vec::new())?;
            // Another crate of the program may have asked serde_json to keep the order of keys.
            schema.sort_all_objects();
            Ok::<_, Misfit>(schema.to_string())
        });
        Ok([event?, key?])
    }

    /// Appends an event as Avro. After an error, `out` can end with a part of it.
    pub fn avro<R: Serialize>(
        &self,
        change: &RowChange<R>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let (rows, op) = parts(change);
        for row in rows {
            match row {
                Some(row) => with_cell(row, |row| self.encode(Some(row), &self.row, out))?,
                None => self.encode(None, &self.row, out)?,
            }
        }
        Ok(write_bytes(op.as_bytes(), None, out)?)
    }

    /// Appends a row's key as Avro.
    pub fn avro_key<R: Serialize>(&self, row: &R, out: &mut Vec<u8>) -> Result<(), String> {
        Ok(self.each_key_column(row, |column, of| {
            self.encode(Some(column), of.expect("the schema has each column of the key"), out)
        })?)
    }

    /// `None` is a field that the row has left out.
    fn encode(&self, cell: Option<Cell<'_>>, of: &Type, out: &mut Vec<u8>) -> Result<()> {
        let cell = cell.filter(|cell| !cell.is_null());
        if of.is_optional {
            write_long(cell.is_some().into(), out);
        }
        let cell = match cell {
            Some(cell) => cell,
            None if of.is_optional => return Ok(()),
            None => return Err(Misfit::new("it has no value, and is not an `Option`")),
        };
        match (&of.kind, cell.node.value) {
            (&Kind::Logical(to), _) => match cell.convert(to, &self.times)? {
                Converted::Count(count) => write_long(count, out),
                Converted::Text(text) => write_bytes(text.as_bytes(), None, out)?,
                Converted::Bytes(bytes) => write_bytes(&bytes, None, out)?,
                Converted::Scaled(scale, bytes) => {
                    write_long(scale.into(), out);
                    write_bytes(&bytes, None, out)?;
                }
            },
            (Kind::Plain(Primitive::Boolean), Value::Bool(value)) => out.push(value.into()),
            (Kind::Plain(Primitive::Int | Primitive::Long), Value::Integer(number)) => {
                write_long(number, out);
            }
            (Kind::Plain(Primitive::Float), Value::Float(number)) => {
                out.extend(number.to_le_bytes())
            }
            (Kind::Plain(Primitive::Double), Value::Double(number)) => {
                out.extend(number.to_le_bytes())
            }
            (Kind::Plain(Primitive::Text), Value::Text(text)) => {
                write_bytes(cell.tape.str(text).as_bytes(), None, out)?;
            }
            (Kind::List(inner), Value::List) | (Kind::Map(inner), Value::Struct) => {
                self.encode_items(cell, inner, out)?;
            }
            (Kind::Struct(_, fields), Value::Struct) => {
                let mut rest = cell.contents().peekable();
                for (name, of) in fields {
                    let field = rest.next_if(|field| field.name() == name);
                    self.encode(field, of, out).map_err(|why| why.in_field(name))?;
                }
                if let Some(extra) = rest.next() {
                    let why = Misfit::new(
                        "the row writes it, but does not read it, so the schema lacks it",
                    );
                    return Err(why.in_field(extra.name()));
                }
            }
            (Kind::Plain(plain), _) => {
                return Err(cell.is_not(&format!("Avro's `{}`", plain.names().1)));
            }
            _ => return Err(cell.is_not("a value of the type that the row reads")),
        }
        Ok(())
    }

    fn encode_items(&self, cell: Cell<'_>, of: &Type, out: &mut Vec<u8>) -> Result<()> {
        if let count @ 1.. = cell.contents().count() {
            write_long(count as i64, out);
        }
        for (place, item) in cell.contents().enumerate() {
            if cell.node.value == Value::Struct {
                write_bytes(item.name().as_bytes(), None, out)?;
            }
            self.encode(Some(item), of, out).map_err(|why| why.in_item(place))?;
        }
        write_long(0, out);
        Ok(())
    }
}

/// `defined` has the names of the records so far, which Avro lets be defined only once.
fn schema(of: &Type, defined: &mut Vec<String>) -> Result<Json> {
    let own = match &of.kind {
        Kind::Plain(plain) => json!(plain.names().1),
        Kind::Logical(logical) => annotated(schema(&Type::of(logical.base()), defined)?, *logical),
        Kind::List(item) => json!({"type": "array", "items": schema(item, defined)?}),
        Kind::Map(value) => json!({"type": "map", "values": schema(value, defined)?}),
        Kind::Struct(name, _) if defined.contains(name) => json!(name),
        Kind::Struct(name, fields) => {
            defined.push(name.clone());
            let field = |(name, of): &(String, Type)| {
                check_name(name)?;
                let mut field = json!({"name": name, "type": schema(of, defined)?});
                // With a default, a registry lets the field be added to a subject.
                if of.is_optional {
                    field["default"] = Json::Null;
                }
                Ok(field)
            };
            let fields = fields.iter().map(field).collect::<Result<Vec<_>>>()?;
            json!({"type": "record", "name": name, "connect.name": name, "fields": fields})
        }
    };
    Ok(if of.is_optional { json!(["null", own]) } else { own })
}

fn annotated(base: Json, logical: DebeziumType) -> Json {
    let name = logical
        .name()
        .filter(|_| logical != DebeziumType::VariableScaleDecimal);
    let Some(name) = name else { return base };
    let mut schema = json!({"type": base, "connect.name": name, "connect.version": 1});
    if let DebeziumType::Decimal(scale) = logical {
        schema["connect.parameters"] = json!({"scale": scale.to_string()});
        // Avro has no other scales.
        if (0..=PRECISION).contains(&scale) {
            schema["logicalType"] = json!("decimal");
            (schema["precision"], schema["scale"]) = (json!(PRECISION), json!(scale));
        }
    }
    schema
}
