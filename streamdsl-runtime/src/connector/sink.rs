use std::path::Path;

use super::{OpenContext, WriteContext};
use crate::base::Result;
use crate::checkpoint::{Facts, RestoreContext, Saved, Section};
use crate::dataflow::Batch;

/// The half of a sink that runs in parallel.
pub trait Encode<T>: Send + Sync {
    type Batch: Batch;

    fn encode(&self, batch: &mut Self::Batch, row: u32, value: T) -> Result<()>;
}

/// The half of a sink that sees everything in order.
pub trait Writer<B>: Send {
    /// One line, such as `csv "out.csv"`.
    fn describe(&self) -> String;

    fn open(&mut self, _context: &mut OpenContext) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, batch: &mut B, piece: WriteContext<'_>) -> Result<()>;

    fn recovery(&self) -> Recovery {
        Recovery::Repeats
    }

    /// The options that decide what its state means.
    fn facts(&self) -> Facts {
        Facts::new()
    }

    /// As `StageFactory::restore`.
    fn restore(&mut self, _section: &Section, _restore_context: &RestoreContext<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether it holds so much back for the next checkpoint that this should come early.
    fn is_full(&self) -> bool {
        false
    }

    /// It gives its state exactly if its `recovery` says that it has one.
    fn save(&mut self) -> Result<Option<Saved>> {
        Ok(None)
    }

    /// As `StageFactory::commit`.
    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called once, unless the job has failed.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called last, once all sinks have been closed or the job has failed. An output that was to
    /// replace another does so now, or else says in a sentence where its rows are.
    fn conclude(&mut self, _ending: Ending) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether `open` would refuse an output that no checkpoint in `directory` accounts for. It
    /// changes nothing.
    fn check_start(&self, _directory: &Path, _overwrites: bool) -> Result<()> {
        Ok(())
    }
}

/// How a job has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Succeeded,
    Stopped,
    /// It has read all of its input, and fails for records that its rows lack.
    Incomplete,
    Failed,
}

/// What becomes of the rows that a sink has had since a checkpoint, when the job goes back to it.
pub enum Recovery {
    /// They stay, and come again.
    Repeats,
    /// They have gone with the process, and so may those from before it. A job with checkpoints is
    /// refused, with this advice.
    Forgets(&'static str),
    /// The test that holds them knows which run each is from.
    UpToTheTest,
    /// It takes them back, by a state of this layout.
    Rewinds(&'static str),
    /// Likewise, and that state is the rows of the keys that this process has.
    Holds(&'static str),
    /// It shows none until a later checkpoint is on disk.
    Commits(&'static str),
}
