//! The traits that every source and sink is written on.
//!
//! ```text
//! SplitReader --chunk--> Decoder --records--> .. --rows--> Encoder --batch--> Writer --pending--> Committer
//! in turns               any worker                        any worker         in order            own thread
//! ```
//!
//! A connector is split where its work can run in parallel. Only the [`SplitReader`] and the [`Writer`]
//! talk to the outside, and only they have state in a checkpoint. The [`Decoder`] and the [`Encoder`]
//! are compiled into the pipeline's own loop, and mostly leave their work to a [format](crate::formats).
//!
//! [`IntoSource`] and [`IntoSink`] turn a connector's settings, as the user wrote them, into those parts.
//!
//! This module is for the connector crates of streamdsl, and may change in any release. Users write
//! a [`Source`](crate::io::Source) or a [`Sink`](crate::io::Sink).

mod decoder;
mod deliveries;
mod feed;
mod open_context;
mod parts;
mod peers;
mod reader;
mod rows;
#[cfg(feature = "tokio")]
mod runtime;
mod source_position;
mod used_file;
mod weight;
mod write_context;
mod writer;

pub use decoder::{DecodeLog, Decoder};
pub use deliveries::Deliveries;
pub use feed::{Fed, Feed};
pub use open_context::OpenContext;
pub(crate) use parts::kind;
pub use parts::{IntoSink, IntoSource};
pub use peers::{Division, InputFingerprint, PeerMessage, Share};
pub use reader::{Boundedness, Idleness, Obstacle, Poll, SplitReader};
pub use rows::Rows;
#[cfg(feature = "tokio")]
pub(crate) use runtime::OwnRuntime;
pub use source_position::SourcePosition;
pub(crate) use used_file::UsedFile;
pub(crate) use write_context::LONGEST_STRIDE;
pub use write_context::WriteContext;
pub use writer::{Committer, Encoder, Ending, Prepared, Recovery, Writer};

pub use crate::base::{Position, Result, Site, Unit};
pub use crate::checkpoint::{Facts, RestoreContext, Saved, Section, refusal};
pub use crate::dataflow::{
    Batch, ChunkKeys, CommitPoint, MessageKey, PartitionTable, Partitions, StepLoad, TableUse,
    Transactions,
};
#[doc(hidden)]
pub use crate::opaque_debug;
pub use crate::operators::join::TOMBSTONE_REMEDY;
pub use crate::time::format::TimeFormat;
pub use crate::time::span::Parameter;
