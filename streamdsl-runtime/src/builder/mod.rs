//! The typed builder that `stream!` expands to. Use it directly to write a piece of pipeline as a
//! function.
//!
//! Each operator wraps the [`Plan`] before it, so types flow from the source and closures need no
//! annotations. A sink or a keyed operator then turns the plan into one fused chain.
//!
//! A [`Pipeline`] starts each [`Stream`]. `key_by` turns a stream into a [`KeyedStream`], and `window`
//! turns that into a [`WindowedStream`]. `group_by` gives a [`GroupedTable`], whose aggregate is a
//! [`Table`]. `key_by` turns that into a [`KeyedTable`], for a join.

// Most files add methods to those types. `plan`, `boxed`, `junction` and `narrowing` have the plans,
// which fill the stages of `graph`. `facts` and `id` label state for checkpoints. `probe`, `rules`,
// `gate` and `witness` serve the type checks and the inference in `stream!`.
mod bad_records;
mod boxed;
mod broadcast;
mod call_rule;
#[cfg(feature = "tokio")]
mod calls;
mod changelogs;
#[cfg(feature = "json")]
mod debezium;
mod facts;
mod filters;
mod firings;
mod gate;
mod graph;
mod grouped;
mod id;
mod idleness;
mod joins;
mod junction;
mod keyed;
mod keyed_table;
mod keyless;
mod lineage;
mod lookup_inputs;
mod misses;
mod narrowing;
mod over;
mod patterns;
mod pipeline;
mod plan;
mod prepared;
mod probe;
mod process_probe;
mod reducers;
mod rules;
mod sinks;
mod skew;
mod stream;
mod table;
mod table_ends;
mod table_joins;
mod temporal;
mod unretractable;
mod windowed;
mod witness;

// Only the export is hidden. Of an item that is itself hidden, rustc's errors print the whole path.
#[cfg(feature = "tokio")]
#[doc(hidden)]
pub use calls::{CallPlan, KeyedCallPlan};
#[doc(hidden)]
pub use facts::{NotAStream, Note};
pub use grouped::GroupedTable;
pub use keyed::KeyedStream;
pub use keyed_table::{ExpiringTable, KeyedTable};
pub use keyless::PreparedStream;
#[doc(hidden)]
pub use misses::PlanWithMisses;
pub use pipeline::Pipeline;
pub use plan::Plan;
pub use prepared::KeyedPreparedStream;
#[doc(hidden)]
pub use rules::checks;
pub use stream::Stream;
pub use table::Table;
#[doc(hidden)]
pub use table_ends::NumberedEdit;
pub use table_ends::{IntoTable, IntoTableSink};
pub use table_joins::JoinSide;
pub use temporal::Versions;
pub use windowed::WindowedStream;
pub use witness::Witness;
#[doc(hidden)]
pub use {bad_records::SourcePlan, boxed::Boxed, plan::PlanWithSide};

pub use crate::operators::join::JoinKey;
