use std::sync::{Arc, Mutex};

use super::{Division, OpenContext};
use crate::base::{BadRecord, Position, Result};
use crate::checkpoint::{Facts, RestoreContext, Section, StateEncoder};
use crate::dataflow::{Partitions, StepLoad};
use crate::report::Report;

/// Cuts an input into chunks, in order. Workers take turns at `poll`, and `decode` in parallel.
pub trait Reader: Send {
    type Item;
    type Chunk: Default;

    /// One line, such as `csv "clicks.csv"`.
    fn describe(&self) -> String;

    /// For a bounded input that is open, the bytes of its files that have been read, and all of them.
    fn progress(&self) -> Option<(u64, u64)> {
        None
    }

    /// Where it notes why an input that is there gives no record.
    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        None
    }

    /// Has `decode` go on after a bad record, and keep it for `take_bad_records`.
    fn keep_bad_records(&mut self) {}

    /// For an input whose partitions are read side by side, and so each have a watermark.
    fn partitions(&self) -> Option<Arc<Partitions>> {
        None
    }

    /// The one of those that a chunk is from.
    fn partition(_chunk: &Self::Chunk) -> usize {
        0
    }

    /// For an input that is open, how several processes would divide it.
    fn division(&self) -> Division {
        Division::Undivided
    }

    fn boundedness(&self) -> Boundedness {
        Boundedness::Unknown
    }

    /// For an input that several processes divide: by subject, the options that they must agree on,
    /// beyond its `facts`.
    #[cfg(feature = "cluster")]
    fn options(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// For `Division::Chunks`: shows whether two processes have cut the same bytes.
    #[cfg(feature = "cluster")]
    fn checksum(_chunk: &Self::Chunk) -> u32 {
        0
    }

    /// For an input that does not end, whether it has given all that it had when it was opened.
    fn has_caught_up(&self) -> bool {
        false
    }

    /// The name of what `save` writes, or why the input cannot be read again.
    fn layout(&self) -> Result<&'static str, &'static str>;

    /// The options that decide what its place means.
    fn facts(&self) -> Facts {
        Facts::new()
    }

    /// Writes the place after the last chunk.
    fn save(&mut self, out: &mut StateEncoder) -> Result<()>;

    /// Checks that the input is the one that was saved, and has `open` go to that place. There is
    /// one section, unless several processes have each saved some partitions. A refusal names its remedy.
    fn restore(&mut self, sections: &[Section], restore_context: &RestoreContext<'_>)
    -> Result<()>;

    /// The oldest of the places that it has saved is on disk.
    fn commit(&mut self) {}

    fn open(&mut self, context: &mut OpenContext) -> Result<()>;

    /// Called once, after the sinks have been closed, unless the job has failed. In a job that had
    /// finished in an earlier run, it is called without `open`.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// Does the part of a `poll` that needs no turn, while other workers take theirs. A worker calls
    /// this before it asks for a step, which may then be refused, or be another source's.
    fn read_ahead(_chunk: &mut Self::Chunk) {}

    /// Refills `chunk`, with at `most` so many records. It must not wait for input that may never come.
    fn poll(&mut self, chunk: &mut Self::Chunk, most: usize) -> Result<Poll>;

    /// Emits each record with its offset from the chunk's position.
    fn decode(
        chunk: &mut Self::Chunk,
        emit: impl FnMut(u32, Self::Item) -> Result<()>,
    ) -> Result<()>;

    /// Those that the last `decode` has passed, in order and with their offsets.
    fn take_bad_records(_chunk: &mut Self::Chunk) -> Vec<(u32, BadRecord)> {
        Vec::new()
    }

    /// Adds all the records that this worker has skipped, routed aside or had to guess at.
    fn report(_chunk: &Self::Chunk, _report: &mut Report) {}

    /// Of the items that this worker has emitted, how many are bad records.
    fn routed_bad_records(_chunk: &Self::Chunk) -> u64 {
        0
    }
}

/// Why a source gives no record, in words, if it knows more than that none has come.
pub type Obstacle = Mutex<Option<String>>;

/// Whether an input ends. That of several inputs together is the greatest of theirs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Boundedness {
    Bounded,
    /// As for a pipe or a channel, which may also stay silent for ever.
    Unknown,
    /// It never ends, and says when it has caught up.
    Endless,
}

pub enum Poll {
    Ready(Position, StepLoad),
    /// The reader will call `OpenContext::wake`.
    Pending,
    Done,
}
