//! The formats that have schemas: Avro, Protobuf, and JSON with a registry.
//!
//! - `frame` is how a message names its schema.
//! - For a source, `writers` fetches those schemas before a batch reaches a worker, and `reading` decodes
//!   a message by them.
//! - For a sink, `writing` has the builder's methods, and `sink_schema` gets each schema's id at the start.
//! - `protobuf` finds a message type in a `.proto` file, which `proto_tokens` cuts up.

mod frame;
#[cfg(feature = "protobuf")]
mod proto_tokens;
#[cfg(feature = "protobuf")]
mod protobuf;
mod reading;
mod sink_schema;
mod writers;
mod writing;

pub(crate) use self::frame::{Part, SchemaId};
pub(crate) use self::reading::SourceSchemas;
pub(crate) use self::sink_schema::SinkSchemas;
pub use self::sink_schema::{Schema, Subjects};
pub(crate) use self::writers::BatchSchemas;
