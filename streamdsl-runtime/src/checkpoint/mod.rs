//! Checkpoints as data: how state is encoded, gathered, laid out in a file and kept in a directory.
//! `docs/checkpoint-format.md` defines the format. The serde names of the fields and variants that it
//! lists are part of that, as is the text of a label: a renamed field needs `#[serde(rename)]`.

mod bucket;
mod decode;
mod encode;
mod file;
mod file_fingerprint;
mod footprint;
mod history;
#[cfg(feature = "s3")]
mod in_bucket;
#[cfg(feature = "json")]
mod json;
mod lock;
mod migrate;
mod origin;
mod pages;
mod read_back;
mod request;
mod restore_context;
mod savepoint;
mod section;
mod snapshot;
mod storage;
mod store;
mod tables;
mod value;

pub(crate) use bucket::Due;
pub(crate) use decode::{OPTION_OR_PAIR, StateDecoder};
pub(crate) use encode::StateEncoder;
pub use file::Facts;
pub(crate) use file::{Checkpoint, Class, Label, StoredState};
pub(crate) use file_fingerprint::FileFingerprint;
pub(crate) use footprint::footprint;
pub(crate) use history::{JobHistory, PastStart, StartKind, random_id};
#[cfg(feature = "s3")]
pub(crate) use in_bucket::{Record, check_owned};
#[cfg(feature = "json")]
pub(crate) use json::EntryType;
pub(crate) use lock::is_in_use;
pub(crate) use origin::{Origin, StageNotes, subject};
pub(crate) use pages::{PAGED_NEWTYPE, PageDirectory, PageId, read_page};
pub use read_back::{NotDebug, StateType, transient, with_transient_fields};
#[cfg(feature = "cli")]
pub(crate) use request::asking::ask_for_savepoint;
pub(crate) use request::{RequestWatch, SavepointWish};
pub use restore_context::RestoreContext;
pub(crate) use restore_context::{ChangePolicy, would_repeat};
pub(crate) use savepoint::{
    check_savepoint_target, read_chosen, refuse_savepoint_as_directory, write_savepoint,
};
pub use section::Section;
pub(crate) use section::SectionStream;
pub use snapshot::Saved;
pub(crate) use snapshot::Snapshot;
pub(crate) use storage::{Storage, storage_at, sync};
pub(crate) use store::{FoundCheckpoints, Store};
pub(crate) use tables::{StoreHeader, WorkerTables};

use crate::base::{Error, ErrorKind};

/// Why state cannot be saved, or does not fit the job that is to take it.
pub fn refusal(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Checkpoint, why)
}

/// The layout of a junction's state.
pub(crate) const JUNCTION_LAYOUT: &str = "two watermarks";
/// The layout of a junction that stores a broadcast state too.
pub(crate) const BROADCAST_LAYOUT: &str = "two watermarks and a broadcast state";
