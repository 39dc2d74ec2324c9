//! A source's options for schemas, and the methods that decode a message by them.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use streamdsl_runtime::connector::Result;
#[cfg(feature = "avro")]
use streamdsl_runtime::formats::avro;
#[cfg(feature = "json")]
use streamdsl_runtime::formats::debezium::Encoded;
use streamdsl_runtime::{BoxError, Error};

use super::frame::{Frame, Part};
use super::writers::{SchemaFetcher, WriterSchema};
use crate::registry::{Connection, Registry, SchemaType};
use crate::{KafkaSource, KafkaTopics, Message};

/// Where a source's schemas come from.
#[derive(Clone, Default)]
pub(crate) struct SourceSchemas {
    registry: Option<Registry>,
    has_framed_keys: bool,
    /// The schemas of the keys and of the values, if those are Avro with no frame.
    #[cfg(feature = "avro")]
    fixed: [Option<Arc<avro::Schema>>; 2],
    /// The full names of the message types that any Rust type may be read from.
    #[cfg(feature = "protobuf")]
    message_types: Vec<String>,
}

impl SourceSchemas {
    #[inline]
    fn is_framed(&self, part: Part) -> bool {
        #[cfg(feature = "avro")]
        if self.fixed[part as usize].is_some() {
            return false;
        }
        self.registry.is_some() && (part == Part::Value || self.has_framed_keys)
    }

    /// If there is a registry, it is asked for the schema of each key that has a frame.
    pub(crate) fn fetch_schemas_of_keys(&mut self) {
        self.has_framed_keys |= self.registry.is_some();
    }

    /// Connects to the registry, if there is one.
    pub(crate) fn fetcher(&self) -> Result<Option<SchemaFetcher>> {
        let Some(registry) = &self.registry else {
            let needless = Error::invalid("`framed_keys` needs a `registry`");
            return if self.has_framed_keys { Err(needless) } else { Ok(None) };
        };
        let parts = [Part::Key, Part::Value]
            .into_iter()
            .filter(|&part| self.is_framed(part));
        let parts = Vec::from_iter(parts);
        if parts.is_empty() {
            // Framed values would be misread, and not always with an error.
            return Err(Error::invalid(
                "`avro_schema` is for values with no frame; with a `registry`, leave it out",
            ));
        }
        Ok(Some(SchemaFetcher::new(Connection::open(registry)?, parts)))
    }
}

impl KafkaTopics {
    /// Each value of Avro, Protobuf or JSON is framed as Confluent's serializers do it, and this
    /// registry has the schema that the frame names. While the registry is down, the source waits.
    pub fn registry(mut self, registry: impl Into<Registry>) -> Self {
        self.schemas.registry = Some(registry.into());
        self
    }

    /// The keys are framed too, for a [`decode`](Self::decode) that reads them by their schemas.
    pub fn framed_keys(mut self) -> Self {
        self.schemas.has_framed_keys = true;
        self
    }
}

#[cfg(feature = "avro")]
impl KafkaTopics {
    /// The values are Avro with no frame, and were all written with this schema, which is JSON.
    pub fn avro_schema(self, schema: &str) -> Self {
        self.with_fixed(Part::Value, schema)
    }

    /// Like [`avro_schema`](Self::avro_schema), for the keys.
    pub fn avro_key_schema(self, schema: &str) -> Self {
        self.with_fixed(Part::Key, schema)
    }

    fn with_fixed(mut self, part: Part, schema: &str) -> Self {
        let parsed = self.settings.accept(avro::Schema::parse(schema, &[]));
        self.schemas.fixed[part as usize] = parsed.map(Arc::new);
        self
    }

    /// Each value is Avro, whose fields are matched with those of `T` by name. It needs a
    /// [`registry`](Self::registry) or an [`avro_schema`](Self::avro_schema).
    pub fn avro<T: DeserializeOwned>(
        self,
    ) -> KafkaSource<impl Fn(Message<'_>) -> Result<T, BoxError> + Send + Sync> {
        self.expecting_avro().decode(|message| message.avro())
    }

    /// Has the source refused unless it can know its values' schemas.
    pub(crate) fn expecting_avro(mut self) -> Self {
        if self.schemas.registry.is_none() && self.schemas.fixed[Part::Value as usize].is_none() {
            self.settings.accept::<()>(Err(needs_schema(Part::Value).into()));
        }
        self
    }
}

#[cfg(feature = "avro")]
fn needs_schema(part: Part) -> &'static str {
    match part {
        Part::Key => "to read Avro keys, give the source `framed_keys()` or `avro_key_schema(..)`",
        Part::Value => "to read Avro, give the source a `registry(..)` or an `avro_schema(..)`",
    }
}

#[cfg(feature = "protobuf")]
impl KafkaTopics {
    /// Takes framed messages of the type with this full name, such as `shop.Click`, even for a Rust type
    /// of another name. Call it again for each further type.
    pub fn protobuf_message(mut self, full_name: impl Into<String>) -> Self {
        self.schemas.message_types.push(full_name.into());
        self
    }

    /// Each value is a Protobuf message. With a [`registry`](Self::registry) it is framed, and its type
    /// must have the name of `T`.
    pub fn protobuf<T: prost::Message + Default>(
        self,
    ) -> KafkaSource<impl Fn(Message<'_>) -> Result<T, BoxError> + Send + Sync> {
        self.decode(|message| message.protobuf())
    }
}

impl<'m> Message<'m> {
    /// The full name of a framed value's Avro record or Protobuf message type. It tells the messages of
    /// a topic that holds several types apart.
    pub fn type_name(&self) -> Option<&'m str> {
        let frame = Frame::of(Part::Value, self.batch, self.entry);
        let frame = frame.filter(|_| self.options.is_framed(Part::Value))?;
        match self.schemas.get(frame.id) {
            #[cfg(feature = "avro")]
            WriterSchema::Avro(schema) => schema.full_name(),
            #[cfg(feature = "protobuf")]
            WriterSchema::Protobuf(types) => {
                Some(&types.take_indexed(&mut { frame.rest }, |_| true).ok()?.full_name)
            }
            _ => None,
        }
    }

    /// The value as Avro. The source needs a `registry` or an `avro_schema`.
    #[cfg(feature = "avro")]
    #[inline]
    pub fn avro<T: DeserializeOwned>(&self) -> Result<T, BoxError> {
        self.read_avro(Part::Value)
    }

    /// The key as Avro. The source needs `framed_keys` or an `avro_key_schema`.
    #[cfg(feature = "avro")]
    pub fn avro_key<K: DeserializeOwned>(&self) -> Result<K, BoxError> {
        self.read_avro(Part::Key)
    }

    /// The value as a Protobuf message, which is framed if the source has a `registry`.
    #[cfg(feature = "protobuf")]
    #[inline]
    pub fn protobuf<T: prost::Message + Default>(&self) -> Result<T, BoxError> {
        self.read_protobuf(Part::Value)
    }

    /// The key as a Protobuf message, which is framed if the source has `framed_keys`.
    #[cfg(feature = "protobuf")]
    pub fn protobuf_key<K: prost::Message + Default>(&self) -> Result<K, BoxError> {
        self.read_protobuf(Part::Key)
    }

    /// The value as JSON, which is framed if the source has a `registry`.
    #[cfg(feature = "json")]
    #[inline]
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, BoxError> {
        self.read_json(Part::Value)
    }

    /// The key as JSON, which is framed if the source has `framed_keys`.
    #[cfg(feature = "json")]
    pub fn json_key<K: DeserializeOwned>(&self) -> Result<K, BoxError> {
        self.read_json(Part::Key)
    }

    #[cfg(feature = "avro")]
    #[inline(always)]
    fn read_avro<T: DeserializeOwned>(&self, part: Part) -> Result<T, BoxError> {
        self.with_avro(part, |data, schema| schema.read(data, &self.readers.times))
    }

    /// Gives `decode` a part without its frame, and the schema that it was written with.
    #[cfg(feature = "avro")]
    #[inline(always)]
    fn with_avro<T>(
        &self,
        part: Part,
        decode: impl FnOnce(&'m [u8], &'m avro::Schema) -> Result<T, String>,
    ) -> Result<T, BoxError> {
        self.read(part, |bytes, frame| match (frame, &self.options.fixed[part as usize]) {
            (Some((frame, WriterSchema::Avro(schema))), _) => decode(frame.data(), schema),
            (Some((_, other)), _) => Err(other.is_no(SchemaType::Avro)),
            (None, Some(schema)) => decode(bytes, schema),
            (None, None) => Err(needs_schema(part).into()),
        })
    }

    #[cfg(feature = "protobuf")]
    #[inline(always)]
    fn read_protobuf<T: prost::Message + Default>(&self, part: Part) -> Result<T, BoxError> {
        self.read(part, |bytes, frame| {
            let data = match frame {
                None => bytes,
                Some((mut frame, WriterSchema::Protobuf(types))) => {
                    // Nearly any message decodes as any type, so only the name shows a wrong one.
                    let wanted = super::protobuf::rust_name::<T>();
                    let is_wanted = |own: &super::protobuf::MessageType| {
                        own.is_rust_type(wanted) || self.options.message_types.contains(&own.full_name)
                    };
                    let own = types.take_indexed(&mut frame.rest, is_wanted)?;
                    if !is_wanted(own) {
                        let name = &own.full_name;
                        return Err(format!(
                            "the message is a `{name}`, and not a `{wanted}`; if that is its type in \
                             Rust, give the source `protobuf_message({name:?})`"
                        ));
                    }
                    frame.data()
                }
                Some((_, other)) => return Err(other.is_no(SchemaType::Protobuf)),
            };
            T::decode(data).map_err(|why| why.to_string())
        })
    }

    #[cfg(feature = "json")]
    #[inline(always)]
    fn read_json<T: DeserializeOwned>(&self, part: Part) -> Result<T, BoxError> {
        self.with_json(part, |data| {
            let text = simdutf8::basic::from_utf8(data);
            let text = text.map_err(|_| format!("the {} is not UTF-8", part.name()))?;
            streamdsl_runtime::formats::read_json(text, &self.readers.times)
        })
    }

    /// Gives `decode` a part without its frame.
    #[cfg(feature = "json")]
    #[inline(always)]
    fn with_json<T>(
        &self,
        part: Part,
        decode: impl FnOnce(&'m [u8]) -> Result<T, String>,
    ) -> Result<T, BoxError> {
        self.read(part, |bytes, frame| match frame {
            None => decode(bytes),
            Some((frame, WriterSchema::Unparsed(SchemaType::Json))) => decode(frame.data()),
            Some((_, other)) => Err(other.is_no(SchemaType::Json)),
        })
    }

    /// Gives `decode` the value, as Avro or else as JSON.
    #[cfg(feature = "json")]
    #[inline(always)]
    pub(crate) fn read_encoded<T>(
        &self,
        is_avro: bool,
        decode: impl FnOnce(Encoded<'m>) -> Result<T, String>,
    ) -> Result<T, BoxError> {
        match is_avro {
            #[cfg(feature = "avro")]
            true => self.with_avro(Part::Value, |data, schema| decode(Encoded::Avro(data, schema))),
            _ => self.with_json(Part::Value, |data| decode(Encoded::Json(data))),
        }
    }

    /// The key, as Avro if it has such a schema, and otherwise as JSON.
    #[cfg(feature = "json")]
    #[inline]
    pub(crate) fn encoded_key(&self) -> Option<Encoded<'m>> {
        let (bytes, frame) = (self.key()?, Frame::of(Part::Key, self.batch, self.entry));
        let frame = frame.filter(|_| self.options.is_framed(Part::Key));
        let data = frame.as_ref().map_or(bytes, Frame::data);
        #[cfg(feature = "avro")]
        match (
            frame.map(|frame| self.schemas.get(frame.id)),
            &self.options.fixed[Part::Key as usize],
        ) {
            (Some(WriterSchema::Avro(schema)), _) => return Some(Encoded::Avro(data, schema)),
            (_, Some(schema)) => return Some(Encoded::Avro(data, schema)),
            _ => {}
        }
        Some(Encoded::Json(data))
    }

    /// Gives `decode` a part, with its frame and its schema if such parts are framed. Adds to an error
    /// what the frame tells.
    #[inline(always)]
    fn read<T>(
        &self,
        part: Part,
        decode: impl FnOnce(&'m [u8], Option<(Frame<'m>, &'m WriterSchema)>) -> Result<T, String>,
    ) -> Result<T, BoxError> {
        let name = part.name();
        let bytes = part
            .of(self.batch, self.entry)
            .ok_or_else(|| format!("the {name} is null"))?;
        let frame = || Frame::of(part, self.batch, self.entry);
        let framed = match self.options.is_framed(part).then(frame) {
            Some(Some(frame)) => Some((self.schemas.get(frame.id), frame)),
            Some(None) => return Err(format!("the {name} lacks a schema registry's frame").into()),
            None => None,
        };
        decode(bytes, framed.map(|(schema, frame)| (frame, schema)))
            .map_err(|why| self.explain(part, why))
    }

    #[cold]
    pub(crate) fn explain(&self, part: Part, why: String) -> BoxError {
        let (whose, option) = match part {
            Part::Key => ("in the key: ", "framed_keys()"),
            Part::Value => ("", "registry(..)"),
        };
        BoxError::from(match Frame::of(part, self.batch, self.entry) {
            Some(Frame { id, .. }) if self.options.is_framed(part) => format!("{whose}{id}: {why}"),
            Some(Frame { id, .. }) => format!(
                "{whose}{why}. It starts like a frame with {id}; if it is one, give the source `{option}`"
            ),
            None => format!("{whose}{why}"),
        })
    }
}
