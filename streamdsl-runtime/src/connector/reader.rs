//! The half of a source that takes chunks from the outside, in order.

use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Division, OpenContext, PeerMessage, SourcePosition};
use crate::base::{Position, Result};
use crate::checkpoint::{Facts, RestoreContext};
use crate::dataflow::{Partitions, StepLoad, Transactions};
use crate::time::Parameter;

/// Cuts an input into chunks of whole records. Flink's `SplitReader`.
///
/// A *split* is a part of the input that is read in order, such as a file or a Kafka partition. One
/// reader serves all of a process's splits. Workers take turns to call [`poll`](Self::poll), so work
/// that can wait belongs in the [`Decoder`](super::Decoder), which all workers run at once.
///
/// The calls come in this order: `restore` if there is a checkpoint, `open`, then `poll` with a
/// `position` and a `checkpointed` for each checkpoint, and last `close`.
pub trait SplitReader: Send {
    /// Records that have not been decoded yet. Each worker has one, which `poll` refills.
    type Chunk: Default;

    /// All that a later process needs to go on reading. Checkpoints store it, so a change to its
    /// serde form needs a migration.
    type Position: Serialize + DeserializeOwned;

    /// One line that names the source in messages, such as `csv "clicks.csv"`.
    fn describe(&self) -> String;

    /// The name under which checkpoints store a `Position`, or else why the input cannot be read again.
    fn layout(&self) -> Result<&'static str, &'static str>;

    /// Checks that the input is the one that was saved, and keeps the position for `open`. There are
    /// several positions only under [`Division::Partitions`]. A refusal must name its remedy.
    fn restore(
        &mut self,
        positions: Vec<Self::Position>,
        context: &RestoreContext<'_>,
    ) -> Result<()>;

    /// Tells the reader, before `restore`, to start at `position` whatever a checkpoint says. If it cannot,
    /// the error lists the positions that it takes.
    fn move_to(&mut self, _position: SourcePosition) -> Result<(), &'static str> {
        Err("none")
    }

    /// What the source changes outside the job, as [`Writer::claims`](super::Writer::claims) has it.
    fn claims(&self) -> Vec<String> {
        Vec::new()
    }

    /// Connects to the input, before any sink is opened.
    fn open(&mut self, context: &mut OpenContext) -> Result<()>;

    /// Refills `chunk` with at `most` so many records. It must not wait for input that may never come:
    /// a [`Feed`](super::Feed) does such waiting on a thread of its own.
    fn poll(&mut self, chunk: &mut Self::Chunk, most: usize) -> Result<Poll>;

    /// The position after the last chunk, for a checkpoint.
    fn position(&mut self) -> Result<Self::Position>;

    /// The oldest position that was not yet on disk now is, so the input before it can be acknowledged.
    fn checkpointed(&mut self) {}

    /// Called once, after the sinks have been closed, unless the job has failed. In a job that had
    /// finished in an earlier run, it is called without `open`.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether the input ends.
    fn boundedness(&self) -> Boundedness {
        Boundedness::Unknown
    }

    /// For an input that does not end: whether it has given all that it had when it was opened.
    fn has_caught_up(&self) -> bool {
        false
    }

    /// Whether the records so far make whole transactions. A reader that has any should end its chunks where
    /// they end, if it can, since a sink may commit only there.
    fn transactions(&self) -> Transactions {
        Transactions::Absent
    }

    /// Whether the last `Pending` meant that the input has nothing more for now, and not that the reader
    /// is busy with it. Only then can the source become idle.
    fn is_drained(&self) -> bool {
        true
    }

    /// Offers the reader, before `open`, to judge itself which of its [`partitions`](Self::partitions) are
    /// idle. If it declines, the engine judges the source as a whole, by how long it has been drained.
    fn take_idleness(&mut self, _idleness: Idleness) -> bool {
        false
    }

    /// Tells the reader, before `restore`, that the job stops at the input's present end and that a later
    /// run goes on from there. The reader then gives `Done` at that end, or says that it has caught up.
    fn expect_more(&mut self) {}

    /// The options that decide what a position means. A restore compares them.
    fn facts(&self) -> Facts {
        Facts::new()
    }

    /// For a bounded input that is open: the bytes that have been read, and all of its bytes.
    fn progress(&self) -> Option<(u64, u64)> {
        None
    }

    /// Where the reader notes why an input that is there gives no record. The job's status shows that.
    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        None
    }

    /// Tells the reader, before `open`, that bad records go to a stream of their own and so must not
    /// stop the job.
    fn keep_bad_records(&mut self) {}

    /// Does work for a later `poll` that needs no turn, while other workers take theirs. A worker calls
    /// this before it asks for a step, which may then be refused, or be another source's.
    fn read_ahead(_chunk: &mut Self::Chunk) {}

    /// For splits that are read side by side: their table, in which the engine keeps a watermark for each.
    fn partitions(&self) -> Option<Arc<Partitions>> {
        None
    }

    /// The index, in [`partitions`](Self::partitions), of the split that a chunk is from.
    fn partition(_chunk: &Self::Chunk) -> usize {
        0
    }

    /// For an input that is open: how the processes of a cluster divide it.
    fn division(&self) -> Division {
        Division::Undivided
    }

    /// The options, beyond its `facts`, that all processes which divide the input must agree on. Each
    /// is a subject and its value.
    fn options(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Under [`Division::Chunks`]: the messages to send, each with the process that it is for. They
    /// pass only between the leader and another process. One that `poll` has queued arrives before
    /// that process polls for the step.
    fn take_messages(&mut self) -> Vec<(usize, PeerMessage)> {
        Vec::new()
    }

    /// Takes a message from this source's reader in another process.
    fn receive(&mut self, _message: PeerMessage) -> Result<()> {
        Ok(())
    }
}

/// What the user has declared of a source that goes quiet.
#[derive(Clone, Copy, Default)]
pub struct Idleness {
    /// How long it must be silent before event time stops waiting for it.
    pub after: Option<Parameter>,
    /// Whether its event time goes on with the clock meanwhile.
    pub advances: bool,
}

/// Why a source gives no record or a sink takes none, in words, if it knows.
pub type Obstacle = Mutex<Option<String>>;

/// Whether an input ends. That of several inputs together is the greatest of theirs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Boundedness {
    /// It is sure to end.
    Bounded,
    /// It may end, or stay silent for ever, as a pipe or a channel may.
    Unknown,
    /// It never ends, and says when it has caught up.
    Endless,
}

/// What [`SplitReader::poll`] has found.
pub enum Poll {
    /// The chunk has records. This is where the first is from, and how many there are.
    Ready(Position, StepLoad),
    /// Under [`Division::Chunks`], on the leader: the next chunk is for this process to poll and decode.
    Elsewhere(usize, StepLoad),
    /// Nothing is there yet. The reader calls [`OpenContext::wake`] once something is.
    Pending,
    /// The input has ended.
    Done,
}
