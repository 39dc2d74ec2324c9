//! How records get from the end of a chain to the workers of the next stage.
//!
//! ```text
//! chain -> Router ==> one `Routed` part for each worker ==> keyed stage or junction
//! ```
//!
//! A step's records and *advances* of the watermark are cut into pieces, and a piece has one *part* for
//! each worker of the next stage. Every worker gets its part of every piece, even an empty one, and every
//! advance. So those workers agree on the pieces and on the watermark, which the merge after them relies
//! on.
//!
//! - `router` is the end of the sending chain, and `routing` is its state on one worker.
//! - `shares` *deals* the latest records, which means moving each to its part.
//! - `routed` is the part that travels, and `shared` a buffer that all parts of a piece read.
//! - `combine` aggregates a key's records before they are sent.
//! - `string_keys` sends `String` keys without allocating.

mod combine;
mod routed;
mod router;
mod routing;
mod shared;
mod shares;
mod string_keys;

pub(crate) use combine::CombinerCell;
pub(super) use combine::{Combining, Partial, Partials};
pub(super) use routed::{Advance, Cut, Routed, RoutedRecord, RoutedRecords};
pub(crate) use router::Router;
pub(super) use routing::Routing;
pub(super) use shared::{SharedBuffer, Sharer};
pub(crate) use string_keys::{KeyGroup, StringKeys};

use crate::dataflow::{Setup, StageId};

/// Which workers get the records of one input of a stage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exchange {
    /// Each record goes to the worker that owns its key.
    ByKey,
    /// Every worker gets every record, at the same place in the piece. An operator that emits rows
    /// for such a record must order them by key, as it does for a watermark, with `Emit::firing`.
    Broadcast,
    /// All records go to the stage's [`gathering_worker`].
    Gather,
}

impl Exchange {
    /// The exchange for keys of type `K`. A zero-sized type, such as the `()` of `window_all`, has only one
    /// key, so its records are gathered.
    pub(crate) fn for_keys<K>() -> Self {
        if size_of::<K>() == 0 { Self::Gather } else { Self::ByKey }
    }
}

/// The worker that gathers a stage's records. It is in the first process, since a junction must tell that
/// process which sources are to wait.
///
/// A keyed stage and its merge take two stage numbers. Halving the number keeps two such stages in a row
/// from landing on the same one of two workers.
pub(super) fn gathering_worker(stage: StageId, setup: &Setup<'_>) -> usize {
    stage.div_ceil(2) % setup.threads
}
