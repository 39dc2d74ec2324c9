//! Finds out what a row type's fields are, by seeing what its `Deserialize` asks for.
//!
//! Each question is a deserialization of its own, which is led to one field and ends there with an error. So no value
//! needs to be made up, and a type that would refuse one is no obstacle.

use std::cell::RefCell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, Visitor};
use streamdsl_runtime::time::Timestamp;

use super::ValueError;

/// A type that contains itself is followed no deeper.
const DEEPEST: usize = 4;

/// What a field is to serde. An `Option` has the shape of its content.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Bool,
    /// Of so many bits, with or without a sign.
    Integer(u32),
    Float,
    /// Also an enum, and anything else that is spelled as text.
    Text,
    Bytes,
    /// A `Timestamp`.
    Time,
    List(Box<Self>),
    Record(Vec<Field>),
    Map,
    /// It takes whatever it is given.
    Any,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    /// Its name and its aliases, of which there is at least one.
    pub(crate) names: Vec<&'static str>,
    pub(crate) shape: Shape,
}

/// The fields of `R`, or why a table cannot have such rows.
pub(crate) fn fields_of<R: DeserializeOwned>() -> Result<Vec<Field>, String> {
    match shape_at::<R>(&mut Vec::new()).0 {
        Shape::Record(fields) if !fields.is_empty() => Ok(fields),
        _ => Err(format!(
            "its rows must be a struct whose fields name the columns, with no `#[serde(flatten)]`, and `{}` \
             is not one",
            std::any::type_name::<R>()
        )),
    }
}

/// One step from a value to a part of it.
#[derive(Clone, Copy)]
enum Step {
    Field(&'static str),
    Item,
}

/// What a deserialization has shown.
#[derive(Default)]
struct Findings {
    shape: Option<Shape>,
    /// For a struct: the names that it takes.
    names: &'static [&'static str],
    /// Tells the last field on the path from the struct's others, whichever of its names has led there.
    identity: u64,
}

/// The shape of the part of `R` that `path` leads to, and that part's identity.
fn shape_at<R: DeserializeOwned>(path: &mut Vec<Step>) -> (Shape, u64) {
    let findings = RefCell::default();
    let _ = R::deserialize(Question { path, findings: &findings });
    let Findings { shape, names, identity } = findings.into_inner();
    let is_deepest = path.len() == DEEPEST;
    let mut part = |step| {
        path.push(step);
        let part = shape_at::<R>(path);
        path.pop();
        part
    };
    let shape = match shape {
        Some(Shape::List(_) | Shape::Record(_)) if is_deepest => Shape::Any,
        Some(Shape::List(_)) => Shape::List(Box::new(part(Step::Item).0)),
        Some(Shape::Record(_)) => {
            let mut fields = Vec::<(u64, Field)>::new();
            for &name in names {
                let (shape, identity) = part(Step::Field(name));
                match fields.iter_mut().find(|field| field.0 == identity) {
                    Some((_, field)) => field.names.push(name),
                    None => fields.push((identity, Field { names: vec![name], shape })),
                }
            }
            Shape::Record(fields.into_iter().map(|(_, field)| field).collect())
        }
        other => other.unwrap_or(Shape::Any),
    };
    (shape, identity)
}

/// A deserializer that follows `path`, and notes what is asked for at its end.
#[derive(Clone, Copy)]
struct Question<'q> {
    path: &'q [Step],
    findings: &'q RefCell<Findings>,
}

impl Question<'_> {
    fn answer<T>(self, shape: Shape) -> Result<T, ValueError> {
        self.findings.borrow_mut().shape = Some(shape);
        Err(ValueError::custom("the question is answered"))
    }

    fn deeper(self) -> Self {
        Self { path: &self.path[1..], ..self }
    }
}

macro_rules! answers {
    ($($($method:ident)|+ => $shape:expr;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, ValueError> {
            self.answer($shape)
        }
    )+)*};
}

impl<'de> de::Deserializer<'de> for Question<'_> {
    type Error = ValueError;

    answers! {
        deserialize_bool => Shape::Bool;
        deserialize_i8 | deserialize_u8 => Shape::Integer(8);
        deserialize_i16 | deserialize_u16 => Shape::Integer(16);
        deserialize_i32 | deserialize_u32 => Shape::Integer(32);
        deserialize_i64 | deserialize_u64 => Shape::Integer(64);
        deserialize_i128 | deserialize_u128 => Shape::Integer(128);
        deserialize_f32 | deserialize_f64 => Shape::Float;
        deserialize_char | deserialize_str | deserialize_string | deserialize_identifier => Shape::Text;
        deserialize_bytes | deserialize_byte_buf => Shape::Bytes;
        deserialize_map => Shape::Map;
        deserialize_any | deserialize_ignored_any | deserialize_unit => Shape::Any;
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        if name == Timestamp::NEWTYPE {
            self.answer(Shape::Time)
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.path {
            [] => self.answer(Shape::List(Box::new(Shape::Any))),
            _ => visitor.visit_seq(self),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        if !self.path.is_empty() {
            return visitor.visit_map(self);
        }
        self.findings.borrow_mut().names = names;
        self.answer(Shape::Record(Vec::new()))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, ValueError> {
        self.answer(Shape::Text)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: V,
    ) -> Result<V::Value, ValueError> {
        self.answer(Shape::Any)
    }
}

impl<'de> de::SeqAccess<'de> for Question<'_> {
    type Error = ValueError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ValueError> {
        seed.deserialize(self.deeper()).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Question<'_> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ValueError> {
        let [Step::Field(name), ..] = self.path else { return Ok(None) };
        // A derived impl reads the name into an enum, which has a variant for each field.
        let field = seed.deserialize(StrDeserializer::new(name))?;
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        self.findings.borrow_mut().identity = if size_of_val(&field) <= 2 {
            hasher.hash_one(std::mem::discriminant(&field))
        } else {
            hasher.hash_one(name)
        };
        Ok(Some(field))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, ValueError> {
        seed.deserialize(self.deeper())
    }
}
