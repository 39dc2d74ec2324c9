//! A schema of Kafka Connect, and the JSON that it is in an envelope.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::DebeziumType;
use super::tape::Tape;
use super::types::Meaning;

#[derive(Clone)]
pub(super) struct Type {
    pub(super) kind: Kind,
    pub(super) is_optional: bool,
}

#[derive(Clone)]
pub(super) enum Kind {
    Plain(Primitive),
    Logical(DebeziumType),
    List(Box<Type>),
    /// A map whose keys are text.
    Map(Box<Type>),
    /// A struct's full name, and its fields.
    Struct(String, Vec<(String, Type)>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Primitive {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Text,
    Bytes,
}

/// Each primitive's name in an envelope, and in Avro.
const PRIMITIVES: [(Primitive, &str, &str); 7] = [
    (Primitive::Boolean, "boolean", "boolean"),
    (Primitive::Int, "int32", "int"),
    (Primitive::Long, "int64", "long"),
    (Primitive::Float, "float", "float"),
    (Primitive::Double, "double", "double"),
    (Primitive::Text, "string", "string"),
    (Primitive::Bytes, "bytes", "bytes"),
];

impl Primitive {
    pub(super) fn of_avro(name: &str) -> Option<Self> {
        PRIMITIVES.iter().find(|known| known.2 == name).map(|known| known.0)
    }

    /// Its names in an envelope, and in Avro.
    pub(super) fn names(self) -> (&'static str, &'static str) {
        let (_, in_envelope, in_avro) = PRIMITIVES[self as usize];
        (in_envelope, in_avro)
    }
}

impl DebeziumType {
    /// The kind of value that the type gives a meaning to.
    pub(super) fn base(self) -> Kind {
        Kind::Plain(match self {
            Self::Bytes | Self::Decimal(_) => Primitive::Bytes,
            Self::Date | Self::Time => Primitive::Int,
            Self::ZonedTimestamp => Primitive::Text,
            Self::VariableScaleDecimal => {
                let fields = [("scale", Primitive::Int), ("value", Primitive::Bytes)];
                let fields = fields.map(|(name, of)| (name.into(), Type::of(Kind::Plain(of))));
                return Kind::Struct(self.name().unwrap_or_default().into(), fields.into());
            }
            _ => Primitive::Long,
        })
    }
}

/// A type as an envelope has it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Written {
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Vec<Written>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Box<Written>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keys: Option<Box<Written>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Box<Written>>,
    optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// Kafka Connect compares it, to know its own logical types.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<BTreeMap<String, serde_json::Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Type {
    /// The type that is not optional.
    pub(super) fn of(kind: Kind) -> Self {
        Self { kind, is_optional: false }
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        Self::from_written(serde_json::from_str(text).map_err(|why| why.to_string())?)
    }

    fn from_written(written: Written) -> Result<Self, String> {
        let Written { r#type, fields, items, values, optional, name, parameters, .. } = written;
        let scale = parameters.and_then(|mut all| all.remove("scale"));
        let scale = scale.map(|scale| scale.to_string().replace('"', ""));
        let name = name.unwrap_or_default();
        let field = |mut field: Written| {
            Ok((field.field.take().unwrap_or_default(), Self::from_written(field)?))
        };
        let kind = match (DebeziumType::named(&name, scale.as_deref()), fields, items, values) {
            (Some(logical), ..) => Kind::Logical(logical),
            _ if name == super::types::DECIMAL => return Err("a decimal has no scale".into()),
            (_, Some(fields), ..) => {
                Kind::Struct(name, fields.into_iter().map(field).collect::<Result<_, String>>()?)
            }
            (_, _, Some(item), _) => Kind::List(Self::from_written(*item)?.into()),
            (_, _, _, Some(value)) => Kind::Map(Self::from_written(*value)?.into()),
            _ if r#type == "bytes" => Kind::Logical(DebeziumType::Bytes),
            // A source takes any other value as it comes.
            _ => Kind::Plain(Primitive::Text),
        };
        Ok(Self { kind, is_optional: optional })
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::to_string(&self.to_written()).expect("a schema has only text and numbers")
    }

    fn to_written(&self) -> Written {
        let named = |name: &str| Written { r#type: name.into(), ..Written::default() };
        let written = match &self.kind {
            Kind::Plain(primitive) => named(primitive.names().0),
            Kind::Logical(logical) => Written {
                name: logical.name().map(String::from),
                version: logical.name().map(|_| 1),
                parameters: match logical {
                    DebeziumType::Decimal(scale) => {
                        Some([("scale".into(), scale.to_string().into())].into())
                    }
                    _ => None,
                },
                ..Self::of(logical.base()).to_written()
            },
            Kind::List(item) => Written { items: Some(item.to_written().into()), ..named("array") },
            Kind::Map(value) => Written {
                keys: Some(named("string").into()),
                values: Some(value.to_written().into()),
                ..named("map")
            },
            Kind::Struct(name, fields) => {
                let field = |(name, of): &(String, Self)| Written {
                    field: Some(name.clone()),
                    ..of.to_written()
                };
                let fields = Some(fields.iter().map(field).collect());
                Written { name: Some(name.clone()), fields, ..named("struct") }
            }
        };
        Written { optional: self.is_optional, ..written }
    }

    /// The type of a value within this one. `place` is where it stands among the others.
    #[inline]
    pub(super) fn within(&self, name: &str, place: usize) -> Option<&Self> {
        match &self.kind {
            Kind::List(inner) | Kind::Map(inner) => Some(inner),
            Kind::Struct(_, fields) => {
                let mut fields = fields.get(place).into_iter().chain(fields);
                fields.find(|field| field.0 == name).map(|field| &field.1)
            }
            Kind::Plain(_) | Kind::Logical(_) => None,
        }
    }

    /// Gives the value at `at`, and all within it, the meanings that this type has for them.
    pub(super) fn explain(&self, tape: &mut Tape, at: usize) {
        let meaning = match self.kind {
            Kind::Logical(logical) => logical.meaning(),
            _ => Meaning::Plain,
        };
        tape.set_meaning(at, meaning);
        let mut place = 0;
        tape.each_within(at, |tape, inner| {
            if let Some(of) = self.within(tape.str(tape.nodes[inner].name), place) {
                of.explain(tape, inner);
            }
            place += 1;
        });
    }
}
