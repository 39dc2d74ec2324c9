//! Avro's binary encoding, to and from serde types. The manual's `docs/avro.md` has the mapping.
//!
//! A [`Schema`] drives both directions, so that a value's logical type is known when serde asks for it.
//! Only so can one `Timestamp` be read from milliseconds, microseconds or a date.

// - `schema` is a parsed schema, which `parse` makes from its JSON.
// - `derive` makes a schema for a row type, from what `formats::probe` learns of the type.
// - `read` is the deserializer, on the bytes that `input` takes apart. `access` goes through its records,
//   arrays, maps and unions.
// - `write` is the serializer, and `compound` writes its records, arrays and maps.
// - `formats::decimal` and `formats::counted_time` convert the logical types.
// - `to_tape` reads a value for `formats::debezium`.
// - `container` is the layout of a file, whose blocks `codec` compresses.

mod access;
mod codec;
mod compound;
pub(crate) mod container;
mod derive;
mod input;
mod parse;
mod read;
mod schema;
#[cfg(feature = "json")]
mod to_tape;
mod write;

pub use codec::AvroCodec;
pub use derive::avro_schema;
pub use schema::Schema;
#[cfg(feature = "json")]
pub(super) use {
    derive::check_name,
    write::{write_bytes, write_long},
};
