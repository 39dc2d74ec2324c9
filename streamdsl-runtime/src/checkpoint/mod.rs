//! Checkpoints as data: how state is encoded, gathered, laid out in a file and kept in a directory.
//! `docs/checkpoint-format.md` defines the format. The serde names of the fields and variants that it
//! lists are part of that, as is the text of a label: a renamed field needs `#[serde(rename)]`.

mod decode;
mod encode;
mod file;
mod lock;
mod migrate;
mod origin;
mod private;
mod read_back;
mod section;
mod snapshot;
mod store;
mod terms;
mod value;
mod witness;

#[cfg(feature = "cluster")]
pub(crate) use decode::Decoder;
pub(crate) use encode::Encoder;
pub(crate) use file::{Checkpoint, Class, Facts, Label, Stored};
pub(crate) use origin::{Noted, Origin, subject};
pub(crate) use private::{private_file, private_folder};
pub use read_back::{NotDebug, StateType, transient, with_transient_fields};
pub(crate) use section::Section;
pub(crate) use snapshot::{Saved, Snapshot};
pub(crate) use store::Store;
pub(crate) use terms::{Leeway, Terms};
pub(crate) use witness::Witness;

use crate::base::{Error, ErrorKind};

/// Why state cannot be saved, or does not fit the job that is to take it.
pub(crate) fn refusal(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Checkpoint, why)
}
