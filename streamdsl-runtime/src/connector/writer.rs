//! The three parts of a sink: what encodes its rows, what writes them, and what commits them.

use std::path::Path;
use std::sync::Arc;

use super::{Obstacle, OpenContext, WriteContext};
use crate::base::Result;
use crate::checkpoint::{Facts, RestoreContext, Saved, Section};
use crate::dataflow::Batch;

/// Adds rows to batches for a [`Writer`]. All workers share one encoder, and run it at once.
pub trait Encoder<T>: Send + Sync {
    /// Encoded rows, on their way to the writer. The buffer is reused.
    type Batch: Batch;

    /// Appends `value`. `row` numbers the input record that caused it, for error messages.
    fn encode(&self, batch: &mut Self::Batch, row: u32, value: T) -> Result<()>;
}

/// Takes a sink's batches `B` in order, on one worker. Flink's `SinkWriter`.
///
/// The calls come in this order: `restore` if there is a checkpoint, `open`, `committer`, then `write`
/// with a `prepare` for each checkpoint, `close`, and last `conclude`.
pub trait Writer<B>: Send {
    /// What the sink's [`Committer`] needs to make some rows visible. It is `()` for a sink that has none.
    type Pending: Send;

    /// One line that names the sink in messages, such as `csv "out.csv"`.
    fn describe(&self) -> String;

    /// What a restore does to the rows that the sink has had since the checkpoint.
    fn recovery(&self) -> Recovery {
        Recovery::Repeats
    }

    /// The options that decide what its state means. A restore compares them.
    fn facts(&self) -> Facts {
        Facts::new()
    }

    /// What the sink writes to and a second job must not, each in words, such as `the topic "counts"`.
    /// Checkpoints store these texts, and a job that starts from another's compares them with its own.
    fn claims(&self) -> Vec<String> {
        Vec::new()
    }

    /// Checks that the output fits the saved state, and keeps that for `open`. It must change nothing
    /// outside the process, since the job may yet be refused, or only be checked.
    fn restore(&mut self, _state: &Section, _context: &RestoreContext<'_>) -> Result<()> {
        Ok(())
    }

    /// Fails if `open` would refuse an output that no checkpoint in `directory` accounts for. It
    /// changes nothing.
    fn check_start(&self, _directory: &Path, _overwrites: bool) -> Result<()> {
        Ok(())
    }

    /// Connects to the output, after all sources have been opened. A restored sink settles here what
    /// the last process had prepared, since that process may have died before it committed.
    fn open(&mut self, _context: &mut OpenContext) -> Result<()> {
        Ok(())
    }

    /// Where the writer notes why its rows do not get out. The job's status shows that.
    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        None
    }

    /// What commits the `Pending`s that `prepare` gives, if it gives any.
    fn committer<'w>(&self) -> Option<Box<dyn Committer<Self::Pending> + 'w>>
    where
        Self: 'w,
    {
        None
    }

    /// Takes the next batch. Blocking here holds the job back.
    fn write(&mut self, batch: &mut B, context: WriteContext<'_>) -> Result<()>;

    /// Whether it holds so many rows back that the next checkpoint should come early. A full sink gets
    /// no rows while its committer is at work, which bounds its memory.
    fn is_full(&self) -> bool {
        false
    }

    /// A checkpoint is being taken: makes all rows so far safe from a crash. It must give a state
    /// exactly if its `recovery` names a layout.
    fn prepare(&mut self) -> Result<Prepared<Self::Pending>> {
        Ok(Prepared::NOTHING)
    }

    /// Called once, after the last commit, unless the job has failed.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called last, once all sinks have been closed or the job has failed. An output that was to
    /// replace another does so now, or else says in a sentence where its rows are.
    fn conclude(&mut self, _ending: Ending) -> Result<Option<String>> {
        Ok(None)
    }
}

/// What a [`Writer`] gives for one checkpoint.
pub struct Prepared<P> {
    /// What the checkpoint stores.
    pub state: Option<Saved>,
    /// What to commit once the checkpoint is on disk.
    pub pending: Option<P>,
}

impl<P> Prepared<P> {
    /// For a sink that stores nothing and commits nothing.
    pub const NOTHING: Self = Self { state: None, pending: None };

    /// For a sink that has a state, and nothing to commit.
    pub fn state(state: Saved) -> Self {
        Self { state: Some(state), pending: None }
    }
}

/// Makes a sink's prepared rows visible, once their checkpoint is on disk. Flink's `Committer`.
///
/// It runs on the thread that writes the checkpoints, while the [`Writer`] takes further rows.
pub trait Committer<P>: Send {
    /// Commits come in the order in which they were prepared. An error stops the job.
    fn commit(&mut self, pending: P) -> Result<()>;
}

/// How a job has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// It has read all of its input.
    Succeeded,
    /// It was told to stop.
    Stopped,
    /// It has read all of its input, and fails for records that its rows lack.
    Incomplete,
    /// An error has cut it short.
    Failed,
}

/// What becomes of the rows that a sink has had since a checkpoint, when the job goes back to it.
pub enum Recovery {
    /// They stay in the output, and come again.
    Repeats,
    /// They have gone with the process, and so may those from before it. A job with checkpoints is
    /// refused, with this advice.
    Forgets(&'static str),
    /// The test that holds them knows which run each is from.
    UpToTheTest,
    /// The sink takes them back, by a state of this layout.
    Rewinds(&'static str),
    /// The sink's state, of this layout, is its rows themselves: those of the keys that this process has.
    Holds(&'static str),
    /// They were never visible, since the sink commits rows only once a checkpoint has them. Its state
    /// is of this layout.
    Commits(&'static str),
}
