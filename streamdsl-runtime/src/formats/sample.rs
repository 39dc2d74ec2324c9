//! Makes up a value of a row type, with every `Option` filled, to learn the type's shape from.

use serde::de::value::{Error, MapDeserializer, StrDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Error as _, Visitor};

use crate::time::Timestamp;

/// The limit on nesting. A type that contains itself reaches it, and so has no sample.
const DEEPEST: u8 = 16;

#[diagnostic::on_unimplemented(
    message = "a header needs the names of the fields of `{Self}`",
    note = "add `#[derive(Deserialize)]`, or name the columns with `.columns([..])` in place of `.header()`"
)]
pub trait Sampled: Sized {
    /// A made-up value. It is `None` if the type's shape depends on its value, or if the type refuses the
    /// values offered.
    fn sample() -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Deserialize<'static>> Sampled for T {
    fn sample() -> Option<T> {
        T::deserialize(SampleMaker::default()).ok()
    }
}

/// A deserializer that answers each request with a made-up value.
#[derive(Clone, Copy, Default)]
pub(super) struct SampleMaker {
    depth: u8,
    /// If present, any value will do: options and collections are empty, and all text is this.
    least: Option<&'static str>,
}

impl SampleMaker {
    /// Makes the simplest value that it can, whatever that shows of the type's shape.
    #[cfg(any(feature = "avro", feature = "json", feature = "parquet"))]
    pub(super) fn least(text: &'static str) -> Self {
        Self { depth: 0, least: Some(text) }
    }

    /// Fails unless the value need not show the type's shape. Otherwise gives the text to offer.
    fn any_will_do(self) -> Result<&'static str, Error> {
        self.least.ok_or_else(|| Error::custom("no fixed shape"))
    }

    fn deeper(self) -> Result<Self, Error> {
        let deeper = Self { depth: self.depth + 1, ..self };
        if deeper.depth < DEEPEST { Ok(deeper) } else { Err(Error::custom("too deep")) }
    }
}

macro_rules! offer {
    ($($($method:ident)|+ => $visit:ident $value:tt;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit $value
        }
    )+)*};
}

impl<'de> de::Deserializer<'de> for SampleMaker {
    type Error = Error;

    offer! {
        deserialize_i8 | deserialize_i16 | deserialize_i32 | deserialize_i64 | deserialize_i128
            => visit_i64(1);
        deserialize_u8 | deserialize_u16 | deserialize_u32 | deserialize_u64 | deserialize_u128
            => visit_u64(1);
        deserialize_f32 | deserialize_f64 => visit_f64(1.0);
        deserialize_bool => visit_bool(true);
        deserialize_char => visit_char('a');
        deserialize_unit => visit_unit();
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.least.unwrap_or_default())
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.any_will_do()?;
        visitor.visit_seq(Samples { sample: self, left: 0 })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.any_will_do()?;
        visitor.visit_map(MapDeserializer::new(std::iter::empty::<((), ())>()))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.least.is_some() {
            return visitor.visit_none();
        }
        visitor.visit_some(self.deeper()?)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name == Timestamp::NEWTYPE {
            return visitor.visit_i64(0);
        }
        visitor.visit_newtype_struct(self.deeper()?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Samples { sample: self.deeper()?, left: len })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(StrDeserializer::new(variants.first().unwrap_or(&"")))
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.any_will_do()?)
    }

    serde::forward_to_deserialize_any!(bytes byte_buf identifier ignored_any);
}

struct Samples {
    sample: SampleMaker,
    left: usize,
}

impl<'de> de::SeqAccess<'de> for Samples {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(self.sample).map(Some)
    }
}
