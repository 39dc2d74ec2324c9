//! Debezium's change events, in JSON and in Avro. The manual's `docs/debezium.md` describes them.
//!
//! Both directions go through a `tape`, which holds one event's values. So an event's columns can be looked at
//! by name, and JSON and Avro share all conversions.
//!
//! ```text
//! JSON --parse--+                 +--deserialize--> row --record--> tape --convert--+--write_json--> JSON
//!               +--> tape --read--+                                                 |
//! Avro ---------+                 +--key                                            +--write_avro--> Avro
//! ```

// - `options` has the user's settings, and `types` Debezium's logical types.
// - `schema` is a schema of Kafka Connect, which `derive` makes for a row type.
// - `read` finds the parts of an event, and a `mode` makes a source's record of them: an `event`, or the edits
//   of a table whose rows are `stored`. `placeholder` finds the values that Debezium has left out.
// - `access` takes `deserialize` through structs and lists, and `decimal` converts exact numbers.
// - `write` has what both encodings of a sink share, and `lines` makes a file's format of JSON.
// - `formats::avro::to_tape` is the way in from Avro.

mod access;
mod convert;
mod decimal;
mod derive;
mod deserialize;
mod event;
mod key;
mod lines;
mod mode;
mod options;
mod parse;
mod placeholder;
mod read;
mod record;
mod schema;
mod stored;
pub(super) mod tape;
pub(super) mod types;
mod write;
#[cfg(feature = "avro")]
mod write_avro;
mod write_json;

pub use event::{DebeziumEvent, DebeziumOp};
pub(crate) use lines::EventLines;
pub use mode::{AsEdits, AsEvents, Edits, EventSource, Mode, SourceParts};
pub use options::Options;
pub use read::{Decoded, Encoded, EventReader, Scratch};
pub(crate) use stored::Completing;
pub use types::DebeziumType;
pub use write::EventWriter;

pub use crate::operators::table::RowChange;
