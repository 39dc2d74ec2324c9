//! A sink's options for schemas, and the methods that choose a format for its keys and values.

use serde::Serialize;
use streamdsl_runtime::BoxError;

use super::frame::Part;
use super::sink_schema::{Schema, Subjects};
use crate::registry::{Registry, SchemaType};
use crate::{KafkaSink, KafkaTopic};

impl KafkaTopic {
    /// Frames each key and value of Avro, Protobuf or JSON as Confluent's serializers do. Its schema is
    /// registered here when the job starts, and an incompatible one is refused then.
    pub fn registry(mut self, registry: impl Into<Registry>) -> Self {
        self.schemas.registry = Some(registry.into());
        self
    }

    /// Registers no schema, so the registry must have each already. Confluent's
    /// `auto.register.schemas=false`.
    pub fn look_up_only(mut self) -> Self {
        self.schemas.only_looks_up = true;
        self
    }

    /// Sets how the subjects are named. The default is `TOPIC-key` and `TOPIC-value`.
    pub fn subjects(mut self, subjects: Subjects) -> Self {
        self.schemas.subjects = subjects;
        self
    }

    /// The frame of a part that needs no schema to be encoded. Without a `schema` of its own, it has the
    /// subject's latest if there is a registry, and otherwise no frame.
    fn framer(
        &mut self,
        part: Part,
        schema_type: SchemaType,
        schema: Option<Schema>,
        rust_name: &'static str,
    ) -> impl Fn(&mut Vec<u8>) + Send + Sync + use<> {
        let schema = schema.or_else(|| self.schemas.registry.is_some().then(Schema::latest));
        let own = schema.map(|schema| self.schemas.set(part, schema_type, schema, rust_name));
        move |out| own.iter().for_each(|own| out.extend(&own.ready().frame))
    }
}

/// What appends a key or a value of type `V` to a buffer.
trait Encode<V>: Fn(&V, &mut Vec<u8>) -> Result<(), BoxError> + Send + Sync {}

impl<V, F: Fn(&V, &mut Vec<u8>) -> Result<(), BoxError> + Send + Sync> Encode<V> for F {}

impl KafkaTopic {
    fn values<'a, T>(self, encode: impl Encode<T> + 'a) -> KafkaSink<'a, T> {
        self.with_value(move |row, out| encode(row, out).map(|()| true))
    }
}

impl<'a, T> KafkaSink<'a, T> {
    fn keys<K>(
        self,
        key: impl Fn(&T) -> K + Send + Sync + 'a,
        encode: impl Encode<K> + 'a,
    ) -> Self {
        self.with_key(move |row, out| {
            encode(&key(row), out).map_err(|why| format!("in the key: {why}").into())
        })
    }
}

#[cfg(feature = "avro")]
impl KafkaTopic {
    /// Each value is Avro, in a schema that is [derived](streamdsl_runtime::io::avro_schema) from the row
    /// type. It needs a [`registry`](Self::registry).
    pub fn avro<'a, T>(mut self) -> KafkaSink<'a, T>
    where
        T: Serialize + serde::Deserialize<'static> + 'a,
    {
        let schema = self.derived::<T>();
        self.avro_with(schema)
    }

    /// Each value is Avro, in this schema. Without a [`registry`](Self::registry), it has no frame.
    pub fn avro_with<'a, T: Serialize + 'a>(
        mut self,
        schema: impl Into<Schema>,
    ) -> KafkaSink<'a, T> {
        let encode = self.avro_encoder(Part::Value, schema.into());
        self.values(encode)
    }

    /// Sets the schemas of the values and of the keys, and gives what appends the frame of each.
    pub(crate) fn avro_framers(
        &mut self,
        [value, key]: [String; 2],
    ) -> [impl Fn(&mut Vec<u8>) + Send + Sync + use<>; 2] {
        [(Part::Value, value), (Part::Key, key)]
            .map(|(part, schema)| self.framer(part, SchemaType::Avro, Some(schema.into()), ""))
    }

    fn derived<V: serde::Deserialize<'static>>(&mut self) -> Schema {
        let schema = match self.schemas.registry {
            Some(_) => streamdsl_runtime::io::avro_schema::<V>().map_err(|why| why.to_string()),
            None => {
                Err("no reader would know a derived Avro schema: give the sink a `registry(..)`, \
                or a schema with `avro_with` or `avro_key_with`"
                    .into())
            }
        };
        Schema::new(self.settings.accept(schema).unwrap_or_default())
    }

    fn avro_encoder<V: Serialize>(
        &mut self,
        part: Part,
        schema: Schema,
    ) -> impl Encode<V> + use<V> {
        let own = self.schemas.set(part, SchemaType::Avro, schema, "");
        let times = self.settings.times.clone();
        move |value: &V, out: &mut Vec<u8>| {
            let ready = own.ready();
            let super::writers::WriterSchema::Avro(schema) = &ready.schema else {
                unreachable!("a sink with another schema is refused")
            };
            out.extend(&ready.frame);
            Ok(schema.write(value, &times, out)?)
        }
    }
}

#[cfg(feature = "avro")]
impl<'a, T> KafkaSink<'a, T> {
    /// Gives each message a key of Avro, in a schema that is derived from its type. It needs a
    /// [`registry`](KafkaTopic::registry).
    pub fn avro_key<K>(mut self, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Self
    where
        K: Serialize + serde::Deserialize<'static> + 'a,
    {
        let schema = self.topic.derived::<K>();
        self.avro_key_with(schema, key)
    }

    /// Gives each message a key of Avro, in this schema.
    pub fn avro_key_with<K: Serialize + 'a>(
        mut self,
        schema: impl Into<Schema>,
        key: impl Fn(&T) -> K + Send + Sync + 'a,
    ) -> Self {
        let encode = self.topic.avro_encoder(Part::Key, schema.into());
        self.keys(key, encode)
    }
}

#[cfg(feature = "protobuf")]
impl KafkaTopic {
    /// Each value is its row, a Protobuf message. With a [`registry`](Self::registry), it is framed with
    /// the subject's latest schema.
    pub fn protobuf<'a, T: prost::Message + 'a>(mut self) -> KafkaSink<'a, T> {
        let encode = self.protobuf_encoder(Part::Value, None);
        self.values(encode)
    }

    /// Each value is its row, a Protobuf message, framed with this `.proto` file as its schema.
    pub fn protobuf_with<'a, T: prost::Message + 'a>(
        mut self,
        schema: impl Into<Schema>,
    ) -> KafkaSink<'a, T> {
        let encode = self.protobuf_encoder(Part::Value, Some(schema.into()));
        self.values(encode)
    }

    fn protobuf_encoder<V: prost::Message>(
        &mut self,
        part: Part,
        schema: Option<Schema>,
    ) -> impl Encode<V> + use<V> {
        let frame =
            self.framer(part, SchemaType::Protobuf, schema, super::protobuf::rust_name::<V>());
        move |value: &V, out: &mut Vec<u8>| {
            frame(out);
            Ok(value.encode(out)?)
        }
    }
}

#[cfg(feature = "protobuf")]
impl<'a, T> KafkaSink<'a, T> {
    /// Gives each message a key, as [`protobuf`](KafkaTopic::protobuf) writes a value.
    pub fn protobuf_key<K: prost::Message + 'a>(
        mut self,
        key: impl Fn(&T) -> K + Send + Sync + 'a,
    ) -> Self {
        let encode = self.topic.protobuf_encoder(Part::Key, None);
        self.keys(key, encode)
    }

    /// Gives each message a key, as [`protobuf_with`](KafkaTopic::protobuf_with) writes a value.
    pub fn protobuf_key_with<K: prost::Message + 'a>(
        mut self,
        schema: impl Into<Schema>,
        key: impl Fn(&T) -> K + Send + Sync + 'a,
    ) -> Self {
        let encode = self.topic.protobuf_encoder(Part::Key, Some(schema.into()));
        self.keys(key, encode)
    }
}

#[cfg(feature = "json")]
impl KafkaTopic {
    /// Each value is JSON. With a [`registry`](Self::registry), it is framed with the subject's latest
    /// schema.
    pub fn json<'a, T: Serialize>(mut self) -> KafkaSink<'a, T> {
        let encoder = self.json_encoder(Part::Value, None);
        self.values(move |row: &T, out: &mut Vec<u8>| encoder.encode(row, out))
    }

    /// Each value is JSON, framed with this JSON Schema. The rows are not checked against it.
    pub fn json_with<'a, T: Serialize>(mut self, schema: impl Into<Schema>) -> KafkaSink<'a, T> {
        let encoder = self.json_encoder(Part::Value, Some(schema.into()));
        self.values(move |row: &T, out: &mut Vec<u8>| encoder.encode(row, out))
    }

    fn json_encoder(
        &mut self,
        part: Part,
        schema: Option<Schema>,
    ) -> JsonEncoder<impl Fn(&mut Vec<u8>) + Send + Sync + use<>> {
        JsonEncoder {
            frame: self.framer(part, SchemaType::Json, schema, ""),
            format: streamdsl_runtime::formats::JsonFormat::new(self.settings.times.clone()),
        }
    }
}

/// It is not generic over the rows, so that they need not outlive the sink.
#[cfg(feature = "json")]
struct JsonEncoder<F> {
    frame: F,
    format: streamdsl_runtime::formats::JsonFormat,
}

#[cfg(feature = "json")]
impl<F: Fn(&mut Vec<u8>)> JsonEncoder<F> {
    fn encode<V: Serialize>(&self, value: &V, out: &mut Vec<u8>) -> Result<(), BoxError> {
        (self.frame)(out);
        Ok(streamdsl_runtime::formats::WriteFormat::encode_record(&self.format, value, out)?)
    }
}

#[cfg(feature = "json")]
impl<'a, T> KafkaSink<'a, T> {
    /// Gives each message a key, as [`json`](KafkaTopic::json) writes a value.
    pub fn json_key<K: Serialize>(mut self, key: impl Fn(&T) -> K + Send + Sync + 'a) -> Self {
        let encoder = self.topic.json_encoder(Part::Key, None);
        self.keys(key, move |key: &K, out: &mut Vec<u8>| encoder.encode(key, out))
    }

    /// Gives each message a key, as [`json_with`](KafkaTopic::json_with) writes a value.
    pub fn json_key_with<K: Serialize>(
        mut self,
        schema: impl Into<Schema>,
        key: impl Fn(&T) -> K + Send + Sync + 'a,
    ) -> Self {
        let encoder = self.topic.json_encoder(Part::Key, Some(schema.into()));
        self.keys(key, move |key: &K, out: &mut Vec<u8>| encoder.encode(key, out))
    }
}
