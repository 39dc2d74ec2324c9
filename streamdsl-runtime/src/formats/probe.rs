//! Learns the shape of a row type, by seeing what its `Deserialize` asks for.
//!
//! One run follows one path into the type, and ends there with an "error" that holds the answer. So no
//! value has to be made up, except for the fields of a tuple that lie before the path.

use std::any::type_name;
use std::fmt;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Visitor};

use super::counted_time::Time;
use super::sample::SampleMaker;
use crate::time::{Span, TimeOfDay, Timestamp};

/// One step into a type.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// To the content of an `Option`, the items of a sequence, or the values of a map.
    Inside,
    MapKey,
    Field(&'static str),
    /// Asks for the own name of the field that this name, which may be an alias, stands for.
    OwnName(&'static str),
    Element(usize),
    Variant(&'static str),
}

/// What is at the end of a path.
#[derive(Debug)]
pub(super) enum Shape {
    /// A value of Avro's type with this name.
    Primitive(&'static str, Scalar),
    Byte,
    Timestamp,
    TimeOfDay,
    Span,
    Uuid,
    Option,
    Sequence,
    Map,
    Struct(Identity, &'static [&'static str]),
    Tuple(Identity, usize),
    Enum(Identity, &'static [&'static str]),
    UnitVariant,
    OwnName(&'static str),
    /// The type takes whatever comes, or has refused a made-up value.
    Unknown,
}

/// What more is known of a primitive.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scalar {
    /// The method of `Deserializer` that it calls.
    pub(super) method: &'static str,
    /// Its path and type arguments.
    pub(super) rust_name: &'static str,
}

impl Shape {
    fn primitive<T>(name: &'static str, method: &'static str) -> Self {
        Self::Primitive(name, Scalar { method, rust_name: type_name::<T>() })
    }
}

/// Tells a type from the others.
#[derive(Clone, Copy, Debug)]
pub(super) struct Identity {
    /// The name that serde has for it. It is empty for a tuple and for a variant.
    pub(super) name: &'static str,
    /// Its path and type arguments.
    pub(super) rust_name: &'static str,
}

impl Identity {
    fn of<T>(name: &'static str) -> Self {
        Self { name, rust_name: type_name::<T>() }
    }
}

/// A `Uuid` asks for text, as a `String` does, so only its name tells it apart.
pub(super) fn is_uuid<T>() -> bool {
    type_name::<T>() == "uuid::Uuid"
}

/// The made-up texts, which are tried in turn. They suit decimals, UUIDs, times, dates and addresses.
const TEXTS: [&str; 6] = [
    "1",
    "00000000-0000-0000-0000-000000000000",
    "2000-01-01T00:00:00Z",
    "2000-01-01T00:00:00",
    "2000-01-01",
    "127.0.0.1",
];

/// The shape at the end of `path` in `T`.
pub(super) fn shape<T: Deserialize<'static>>(path: &[Step]) -> Shape {
    let runs = TEXTS
        .into_iter()
        .filter_map(|text| T::deserialize(Probe { path, text }).err());
    runs.into_iter()
        .find(|shape| !matches!(shape, Shape::Unknown))
        .unwrap_or(Shape::Unknown)
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Shape {}

impl de::Error for Shape {
    fn custom<T>(_why: T) -> Self {
        Self::Unknown
    }

    /// Derived code names a field by its own name here, whichever alias was given.
    fn duplicate_field(name: &'static str) -> Self {
        Self::OwnName(name)
    }
}

type Result<T> = std::result::Result<T, Shape>;

/// The deserializer, and what it hands to visitors. Each of those takes the first step of `path`.
#[derive(Clone, Copy)]
struct Probe<'p> {
    path: &'p [Step],
    text: &'static str,
}

impl Probe<'_> {
    /// Ends the run with `shape`, unless the path goes on.
    fn or_end(self, shape: Shape) -> Result<Self> {
        if self.path.is_empty() { Err(shape) } else { Ok(self) }
    }

    fn deeper(self) -> Self {
        Self { path: &self.path[1..], ..self }
    }

    fn sample<S: DeserializeSeed<'static>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(SampleMaker::least(self.text))
            .map_err(|_| Shape::Unknown)
    }
}

macro_rules! primitives {
    ($($name:literal: $($method:ident)+;)*) => {$($(
        fn $method<V: Visitor<'static>>(self, _visitor: V) -> Result<V::Value> {
            Err(Shape::primitive::<V::Value>($name, stringify!($method)))
        }
    )+)*};
}

impl de::Deserializer<'static> for Probe<'_> {
    type Error = Shape;

    primitives! {
        "null": deserialize_unit;
        "boolean": deserialize_bool;
        "int": deserialize_i8 deserialize_i16 deserialize_i32 deserialize_u16;
        "long": deserialize_i64 deserialize_i128 deserialize_u32 deserialize_u64 deserialize_u128;
        "float": deserialize_f32;
        "double": deserialize_f64;
        "string": deserialize_char deserialize_string;
        "bytes": deserialize_bytes deserialize_byte_buf;
    }

    serde::forward_to_deserialize_any!(<V: Visitor<'static>> identifier ignored_any);

    /// The decimal crates take numbers as well as text, and write text.
    fn deserialize_any<V: Visitor<'static>>(self, _visitor: V) -> Result<V::Value> {
        let is_decimal = type_name::<V::Value>().ends_with("Decimal");
        Err(if is_decimal {
            Shape::primitive::<V::Value>("string", "deserialize_any")
        } else {
            Shape::Unknown
        })
    }

    fn deserialize_u8<V: Visitor<'static>>(self, _visitor: V) -> Result<V::Value> {
        Err(Shape::Byte)
    }

    fn deserialize_str<V: Visitor<'static>>(self, _visitor: V) -> Result<V::Value> {
        Err(match typeid::of::<V::Value>() == typeid::of::<TimeOfDay>() {
            true => Shape::TimeOfDay,
            false if is_uuid::<V::Value>() => Shape::Uuid,
            false => Shape::primitive::<V::Value>("string", "deserialize_str"),
        })
    }

    fn deserialize_option<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self.or_end(Shape::Option)?.deeper())
    }

    fn deserialize_unit_struct<V: Visitor<'static>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'static>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match name {
            Timestamp::NEWTYPE => Err(Shape::Timestamp),
            Time::SPAN if typeid::of::<V::Value>() == typeid::of::<Span>() => Err(Shape::Span),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Elements { probe: self.or_end(Shape::Sequence)?, before: 0 })
    }

    fn deserialize_tuple<V: Visitor<'static>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple_struct("", len, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'static>>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        let probe = self.or_end(Shape::Tuple(Identity::of::<V::Value>(name), len))?;
        let Step::Element(before) = probe.path[0] else { return Err(Shape::Unknown) };
        visitor.visit_seq(Elements { probe, before })
    }

    /// A struct with a flattened field is a map too, but asks for its keys as identifiers.
    fn deserialize_map<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(Entry { probe: self.or_end(Shape::Map)?, keys: 0 })
    }

    fn deserialize_struct<V: Visitor<'static>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let probe = self.or_end(Shape::Struct(Identity::of::<V::Value>(name), fields))?;
        visitor.visit_map(Entry { probe, keys: 0 })
    }

    fn deserialize_enum<V: Visitor<'static>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(self.or_end(Shape::Enum(Identity::of::<V::Value>(name), variants))?)
    }
}

/// Gives made-up elements `before` the one on the path.
struct Elements<'p> {
    probe: Probe<'p>,
    before: usize,
}

impl de::SeqAccess<'static> for Elements<'_> {
    type Error = Shape;

    fn next_element_seed<S: DeserializeSeed<'static>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>> {
        if self.before == 0 {
            return seed.deserialize(self.probe.deeper()).map(Some);
        }
        self.before -= 1;
        self.probe.sample(seed).map(Some)
    }
}

/// Gives the one entry that is on the path. To learn a field's own name, it gives that entry twice.
struct Entry<'p> {
    probe: Probe<'p>,
    keys: usize,
}

impl de::MapAccess<'static> for Entry<'_> {
    type Error = Shape;

    fn next_key_seed<S: DeserializeSeed<'static>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.keys += 1;
        let key = match self.probe.path[0] {
            _ if self.keys > 2 => Err(Shape::Unknown),
            Step::Field(name) | Step::OwnName(name) => {
                seed.deserialize(BorrowedStrDeserializer::new(name))
            }
            Step::MapKey => seed.deserialize(self.probe.deeper()),
            _ => self.probe.sample(seed),
        };
        key.map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'static>>(&mut self, seed: S) -> Result<S::Value> {
        match self.probe.path[0] {
            Step::OwnName(_) => self.probe.sample(seed),
            _ => seed.deserialize(self.probe.deeper()),
        }
    }
}

impl de::EnumAccess<'static> for Probe<'_> {
    type Error = Shape;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'static>>(self, seed: S) -> Result<(S::Value, Self)> {
        let Step::Variant(name) = self.path[0] else { return Err(Shape::Unknown) };
        Ok((seed.deserialize(BorrowedStrDeserializer::<Shape>::new(name))?, self.deeper()))
    }
}

impl de::VariantAccess<'static> for Probe<'_> {
    type Error = Shape;

    fn unit_variant(self) -> Result<()> {
        Err(Shape::UnitVariant)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'static>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'static>>(self, len: usize, visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_tuple(self, len, visitor)
    }

    fn struct_variant<V: Visitor<'static>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        de::Deserializer::deserialize_struct(self, "", fields, visitor)
    }
}
