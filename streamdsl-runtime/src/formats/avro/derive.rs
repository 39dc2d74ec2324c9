//! Makes the schema for a row type.
//!
//! Registries compare schemas, and a restored file sink compares its header. So one type must give the
//! same schema in every release.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::Error;
use crate::formats::misfit::{Misfit, Result};
use crate::formats::probe::{Identity, Shape, Step, shape};

/// The longest path into a type. Only one that contains itself with no struct between reaches it.
const DEEPEST: usize = 64;

/// The Avro schema that a sink derives for rows of type `T`, as JSON.
///
/// It fails if the type does not tell its shape, as with a flattened field or an untagged enum.
///
/// ```
/// let schema = streamdsl::io::avro_schema::<Vec<Option<u32>>>()?;
/// assert_eq!(schema, r#"{"items":["null","long"],"type":"array"}"#);
/// # Ok::<(), streamdsl::Error>(())
/// ```
pub fn avro_schema<T: Deserialize<'static>>() -> Result<String, Error> {
    let mut deriver = Deriver { shape_at: shape::<T>, path: Vec::new(), names: HashMap::new() };
    let mut schema = deriver.here().map_err(|why| {
        Error::invalid(format!(
            "cannot derive an Avro schema for `{}`: {why}. Give the sink a schema",
            std::any::type_name::<T>()
        ))
    })?;
    // Another crate of the program may have asked serde_json to keep the order of keys.
    schema.sort_all_objects();
    Ok(schema.to_string())
}

struct Deriver {
    shape_at: fn(&[Step]) -> Shape,
    /// The way to the type whose schema is being made.
    path: Vec<Step>,
    /// The named types so far: by Avro's name, the Rust type or variant that has it.
    names: HashMap<String, String>,
}

impl Deriver {
    /// Runs `work` one step further into the type.
    fn at<R>(&mut self, step: Step, work: impl FnOnce(&mut Self) -> R) -> R {
        self.path.push(step);
        let outcome = work(self);
        self.path.pop();
        outcome
    }

    fn shape(&mut self) -> Shape {
        if self.path.len() > DEEPEST { Shape::Unknown } else { (self.shape_at)(&self.path) }
    }

    fn here(&mut self) -> Result<Value> {
        Ok(match self.shape() {
            Shape::Primitive(name, _) => json!(name),
            Shape::Byte => json!("int"),
            Shape::Span => json!("long"),
            Shape::TimeOfDay => json!("string"),
            Shape::Timestamp => json!({"type": "long", "logicalType": "timestamp-millis"}),
            Shape::Uuid => json!({"type": "string", "logicalType": "uuid"}),
            Shape::Option => self.optional()?,
            Shape::Sequence => match self.at(Step::Inside, Self::shape) {
                Shape::Byte => json!("bytes"),
                _ => json!({"type": "array", "items": self.at(Step::Inside, Self::here)?}),
            },
            Shape::Map => match self.at(Step::MapKey, Self::shape) {
                Shape::Primitive("string", _)
                | Shape::TimeOfDay
                | Shape::Uuid
                | Shape::Enum(..) => {
                    json!({"type": "map", "values": self.at(Step::Inside, Self::here)?})
                }
                Shape::Unknown => return Err(Misfit::new("serde hides a flattened field's types")),
                _ => return Err(Misfit::new("the keys of an Avro map are text")),
            },
            Shape::Struct(identity, _) | Shape::Tuple(identity, _) => {
                let name = if identity.name.is_empty() { "Row" } else { identity.name };
                self.named(name, identity.rust_name, Self::record)?
            }
            Shape::Enum(identity, variants) => self.enumeration(identity, variants)?,
            _ => return Err(Misfit::new("its type does not tell which values it has")),
        })
    }

    fn optional(&mut self) -> Result<Value> {
        let branches = match self.at(Step::Inside, Self::here)? {
            Value::Array(branches) => branches,
            only => vec![only],
        };
        if branches.contains(&json!("null")) {
            return Err(Misfit::new("`None` and a `Some` of nothing would both be null"));
        }
        Ok([json!("null")].into_iter().chain(branches).collect())
    }

    /// Defines a named type, or refers to it if it has been defined. `owner` is what it stands for.
    fn named(
        &mut self,
        name: &str,
        owner: &str,
        define: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        check_name(name)?;
        // Types with one name differ in their namespaces, so that a union's branches keep their variants'
        // names.
        let mut full_names = (1..).map(|count| match count {
            1 => format!("streamdsl.{name}"),
            _ => format!("streamdsl{count}.{name}"),
        });
        let full_name = full_names
            .find(|name| self.names.get(name).is_none_or(|known| known == owner))
            .expect("the names do not end");
        if self.names.insert(full_name.clone(), owner.into()).is_some() {
            return Ok(json!(full_name));
        }
        let mut definition = define(self)?;
        definition["name"] = json!(full_name);
        Ok(definition)
    }

    /// A record of the fields of the struct, tuple or variant that is here.
    fn record(&mut self) -> Result<Value> {
        let steps = match self.shape() {
            Shape::Struct(_, names) => {
                let mut own = Vec::from_iter(names.iter().map(|name| self.own_name(name)));
                own.dedup();
                own.into_iter().map(|name| (name.into(), Step::Field(name))).collect()
            }
            Shape::Tuple(_, len) => {
                (0..len).map(|at| (format!("f{at}"), Step::Element(at))).collect()
            }
            Shape::UnitVariant => Vec::new(),
            _ => return Err(Misfit::new("a variant must have fields, or hold a struct")),
        };
        let mut fields = Vec::new();
        for (name, step) in steps {
            check_name(&name)?;
            let of = self.at(step, Self::here).map_err(|why| why.in_field(&name))?;
            // With a default, a registry lets the field be added to a subject.
            fields.push(match of.get(0) {
                Some(first) if first == "null" => {
                    json!({"name": name, "type": of, "default": null})
                }
                _ => json!({"name": name, "type": of}),
            });
        }
        Ok(json!({"type": "record", "fields": fields}))
    }

    fn own_name(&mut self, name: &'static str) -> &'static str {
        match self.at(Step::OwnName(name), Self::shape) {
            Shape::OwnName(own) => own,
            _ => name,
        }
    }

    /// An `enum` if no variant has data, and otherwise a union with a record for each variant.
    fn enumeration(&mut self, identity: Identity, variants: &[&'static str]) -> Result<Value> {
        let is_unit = |name: &&'static str| {
            matches!(self.at(Step::Variant(name), Self::shape), Shape::UnitVariant)
        };
        if variants.iter().all(is_unit) {
            variants.iter().try_for_each(|name| check_name(name))?;
            let symbols = |_: &mut Self| Ok(json!({"type": "enum", "symbols": variants}));
            return self.named(identity.name, identity.rust_name, symbols);
        }
        let branch = |name: &&'static str| {
            let owner = format!("{}::{name}", identity.rust_name);
            self.at(Step::Variant(name), |deriver| deriver.named(name, &owner, Self::record))
                .map_err(|why| why.in_field(name))
        };
        variants.iter().map(branch).collect()
    }
}

pub(in crate::formats) fn check_name(name: &str) -> Result<()> {
    let is_valid = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_valid {
        return Ok(());
    }
    Err(Misfit::new(format_args!("{name:?} is not a name of ASCII letters, digits and `_`")))
}
