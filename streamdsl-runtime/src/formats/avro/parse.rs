//! Makes a [`Schema`] from its JSON.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::schema::{Field, Kind, Record, Schema, Type, TypeId};
use crate::formats::counted_time::Time;
use crate::formats::decimal::Decimal;

type Object = Map<String, Value>;

impl Schema {
    /// Parses `text`. It may use the named types of `references`, each of which may use those of the
    /// earlier ones.
    pub fn parse(text: &str, references: &[&str]) -> Result<Self, String> {
        let mut parser = Parser::default();
        for reference in references {
            parser.document(reference)?;
        }
        let root = parser.document(text)?;
        Ok(Self { types: parser.types, root, needs_care: false.into() })
    }
}

/// Its recursion is bounded, since serde_json limits how deep a document may be.
#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    by_full_name: HashMap<String, TypeId>,
}

impl Parser {
    fn document(&mut self, text: &str) -> Result<TypeId, String> {
        let json = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        let root = json
            .map_err(|why| why.to_string())
            .and_then(|json| self.any(&json, ""));
        root.map_err(|why| format!("the Avro schema is not valid: {why}"))
    }

    fn add(&mut self, name: &str, kind: Kind) -> TypeId {
        self.types.push(Type::new(name.into(), kind));
        self.types.len() - 1
    }

    /// `namespace` is that of the nearest named type around `json`.
    fn any(&mut self, json: &Value, namespace: &str) -> Result<TypeId, String> {
        match json {
            Value::String(name) => self.by_name(name, namespace),
            Value::Array(branches) => self.union(branches, namespace),
            Value::Object(object) => {
                #[cfg(feature = "json")]
                let known = self.types.len();
                let id = self.object(object, namespace)?;
                #[cfg(feature = "json")]
                if let Some(own) = self.types.get_mut(id).filter(|_| id >= known) {
                    own.connect_type =
                        super::to_tape::connect_type(object, &own.name).or(own.connect_type);
                }
                Ok(id)
            }
            _ => Err(format!("`{json}` is not a type")),
        }
    }

    fn by_name(&mut self, name: &str, namespace: &str) -> Result<TypeId, String> {
        let kind = match name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "int" => Kind::Int,
            "long" => Kind::Long,
            "float" => Kind::Float,
            "double" => Kind::Double,
            "bytes" => Kind::Bytes(None),
            "string" => Kind::String,
            _ => {
                let known = self.by_full_name.get(&full_name(name, namespace));
                let known = known.or_else(|| self.by_full_name.get(name));
                return known
                    .copied()
                    .ok_or_else(|| format!("the type `{name}` is not defined"));
            }
        };
        Ok(self.add(name, kind))
    }

    fn union(&mut self, branches: &[Value], namespace: &str) -> Result<TypeId, String> {
        let branches = branches.iter().map(|branch| self.any(branch, namespace));
        let branches = branches.collect::<Result<Vec<_>, _>>()?;
        if branches
            .iter()
            .any(|&branch| matches!(self.types[branch].kind, Kind::Union(_)))
        {
            return Err("a union has a union as its branch".into());
        }
        Ok(self.add("union", Kind::Union(branches)))
    }

    fn object(&mut self, object: &Object, namespace: &str) -> Result<TypeId, String> {
        let of = required(object, "type")?;
        let Some(name) = of.as_str() else { return self.any(of, namespace) };
        let kind = match (name, logical_type(object)) {
            ("record" | "error" | "enum" | "fixed", _) => {
                return self.named(name, object, namespace);
            }
            ("array", _) => Some(Kind::Array(self.any(required(object, "items")?, namespace)?)),
            ("map", _) => Some(Kind::Map(self.any(required(object, "values")?, namespace)?)),
            ("string", "uuid") => Some(Kind::UuidText),
            ("bytes", "decimal") => decimal(object, None),
            (_, logical) => Time::of(name, logical).map(Kind::Time),
        };
        // The specification has a logical type ignored if it is unknown or invalid.
        match kind {
            Some(kind) => Ok(self.add(name, kind)),
            None => self.by_name(name, namespace),
        }
    }

    fn named(&mut self, kind: &str, object: &Object, outer: &str) -> Result<TypeId, String> {
        let namespace = object.get("namespace").and_then(Value::as_str).unwrap_or(outer);
        let name = full_name(text(required(object, "name")?)?, namespace);
        // The name is known from here on, so that the type's fields can use it.
        let id = self.add(&name, Kind::Null);
        self.by_full_name.insert(name.clone(), id);
        self.types[id].kind = match kind {
            "enum" => {
                let symbols = list(object, "symbols")?.iter().map(|s| text(s).map(String::from));
                Kind::Enum(symbols.collect::<Result<_, _>>()?)
            }
            "fixed" => self.fixed(object)?,
            _ => self.record(object, name.rsplit_once('.').unwrap_or_default().0)?,
        };
        Ok(id)
    }

    fn record(&mut self, object: &Object, namespace: &str) -> Result<Kind, String> {
        let mut fields = Vec::new();
        for field in list(object, "fields")? {
            let field = field.as_object().ok_or_else(|| format!("`{field}` is not a field"))?;
            let name = text(required(field, "name")?)?;
            let of = required(field, "type")
                .and_then(|of| self.any(of, namespace))
                .map_err(|why| format!("field `{name}`: {why}"))?;
            fields.push(Field { name: name.into(), of, default: field.get("default").cloned() });
        }
        Ok(Kind::Record(Record { fields, ..Record::default() }))
    }

    fn fixed(&mut self, object: &Object) -> Result<Kind, String> {
        let size = number(object, "size").ok_or("a fixed type needs a `size`")?;
        Ok(match (logical_type(object), size) {
            ("decimal", _) => decimal(object, Some(size)).unwrap_or(Kind::Bytes(Some(size))),
            ("uuid", 16) => Kind::Uuid,
            ("duration", 12) => {
                let of = self.add("int", Kind::Unsigned(4));
                let field = |name: &str| Field { name: name.into(), of, default: None };
                let fields = ["months", "days", "millis"].map(field).into();
                Kind::Record(Record { fields, ..Record::default() })
            }
            _ => Kind::Bytes(Some(size)),
        })
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.into()
    } else {
        format!("{namespace}.{name}")
    }
}

fn decimal(object: &Object, size: Option<usize>) -> Option<Kind> {
    let scale = number(object, "scale").unwrap_or(0);
    Decimal::new(number(object, "precision")?, scale, size).map(Kind::Decimal)
}

fn logical_type(object: &Object) -> &str {
    object.get("logicalType").and_then(Value::as_str).unwrap_or_default()
}

fn required<'j>(object: &'j Object, key: &str) -> Result<&'j Value, String> {
    object.get(key).ok_or_else(|| format!("`{key}` is missing"))
}

fn list<'j>(object: &'j Object, key: &str) -> Result<&'j [Value], String> {
    let list = required(object, key)?.as_array();
    list.map(Vec::as_slice)
        .ok_or_else(|| format!("`{key}` is not an array"))
}

fn number(object: &Object, key: &str) -> Option<usize> {
    object.get(key)?.as_u64()?.try_into().ok()
}

fn text(json: &Value) -> Result<&str, String> {
    json.as_str().ok_or_else(|| format!("`{json}` is not a name"))
}
