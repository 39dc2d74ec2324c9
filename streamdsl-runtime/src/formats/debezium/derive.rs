//! Makes the schema of a row type's columns.
//!
//! Registries compare schemas, so one type must give the same schema in every release.

use serde::de::DeserializeOwned;

use super::schema::{Kind, Primitive, Type};
use super::{DebeziumType, Options};
use crate::formats::misfit::{Misfit, Result};
use crate::formats::probe::{Shape, Step, shape};

/// The longest path into a type. Only one that contains itself reaches it.
const DEEPEST: usize = 32;

/// The names of the fields of `R`, if it is a struct that tells them.
pub(super) fn column_names<R: DeserializeOwned>() -> Result<Option<&'static [&'static str]>> {
    match shape::<R>(&[]) {
        Shape::Struct(_, names) => Ok(Some(names)),
        Shape::Map | Shape::Unknown => Ok(None),
        _ => Err(Misfit::new("a row must be a struct, whose fields name the columns")),
    }
}

pub(super) fn columns<R: DeserializeOwned>(options: &Options) -> Result<Vec<(String, Type)>> {
    let names = column_names::<R>()?.ok_or_else(|| Misfit::new("serde hides the row's fields"))?;
    Deriver { shape_at: shape::<R>, options, path: Vec::new(), structs: 0 }.fields(names)
}

struct Deriver<'o> {
    shape_at: fn(&[Step]) -> Shape,
    options: &'o Options,
    /// The way to the type whose schema is being made.
    path: Vec<Step>,
    /// How many structs have been given a name.
    structs: usize,
}

impl Deriver<'_> {
    fn shape_after(&self, step: Step) -> Shape {
        (self.shape_at)(&[&self.path[..], &[step]].concat())
    }

    fn fields(&mut self, names: &'static [&'static str]) -> Result<Vec<(String, Type)>> {
        let is_alias = |name: &&'static str| matches!(self.shape_after(Step::OwnName(name)), Shape::OwnName(own) if own != *name);
        let own_names = Vec::from_iter(names.iter().filter(|name| !is_alias(name)));
        let field = |&name: &&'static str| {
            let given = self.options.type_of(name).filter(|_| self.path.is_empty());
            let of = self
                .after(Step::Field(name), given)
                .map_err(|why| why.in_field(name))?;
            Ok((name.into(), of))
        };
        own_names.into_iter().map(field).collect()
    }

    /// The type that is one step further on. `given` is the user's, for the values within it.
    fn after(&mut self, step: Step, given: Option<DebeziumType>) -> Result<Type> {
        let shape = if self.path.len() < DEEPEST { self.shape_after(step) } else { Shape::Unknown };
        self.path.push(step);
        let kind = match (shape, given) {
            (Shape::Option, _) => {
                let inner = self.after(Step::Inside, given)?;
                self.path.pop();
                return Ok(Type { is_optional: true, ..inner });
            }
            (Shape::Sequence, _) if !matches!(self.shape_after(Step::Inside), Shape::Byte) => {
                Kind::List(self.after(Step::Inside, given)?.into())
            }
            (_, Some(given)) => Kind::Logical(given),
            (shape, None) => self.kind(shape)?,
        };
        self.path.pop();
        Ok(Type::of(kind))
    }

    fn kind(&mut self, shape: Shape) -> Result<Kind> {
        let is_unit = |name| matches!(self.shape_after(Step::Variant(name)), Shape::UnitVariant);
        Ok(match shape {
            Shape::Sequence | Shape::Primitive("bytes", _) => Kind::Logical(DebeziumType::Bytes),
            Shape::Primitive(name, _) if let Some(plain) = Primitive::of_avro(name) => {
                Kind::Plain(plain)
            }
            Shape::Byte => Kind::Plain(Primitive::Int),
            Shape::Uuid => Kind::Plain(Primitive::Text),
            Shape::Enum(_, variants) if variants.iter().copied().all(is_unit) => {
                Kind::Plain(Primitive::Text)
            }
            Shape::Timestamp => Kind::Logical(DebeziumType::ZonedTimestamp),
            Shape::TimeOfDay => Kind::Logical(DebeziumType::MicroTime),
            Shape::Span => Kind::Logical(DebeziumType::MicroDuration),
            Shape::Map
                if matches!(self.shape_after(Step::MapKey), Shape::Primitive("string", _)) =>
            {
                Kind::Map(self.after(Step::Inside, None)?.into())
            }
            Shape::Struct(_, names) => {
                self.structs += 1;
                Kind::Struct(format!("streamdsl.Struct{}", self.structs), self.fields(names)?)
            }
            _ => {
                return Err(Misfit::new(
                    "Kafka Connect has no type for it, or serde hides its type",
                ));
            }
        })
    }
}
