//! What a stage needs from whichever engine runs it.

use std::any::Any;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use crate::base::{Error, Position, Result};
use crate::checkpoint::{Saved, Snapshot};
use crate::dataflow::PartitionTurn;
use crate::report::Report;
use crate::time::{Grid, Timestamp};

/// Stages are numbered so that records only flow to higher numbers.
pub(crate) type StageId = usize;

/// The most inputs that a stage has. Each has its own leases.
pub(crate) const PORTS: usize = 2;

/// What a worker knows when it creates its copy of a stage.
pub struct Setup<'s> {
    /// Workers are numbered through all processes, each of which has `threads` of them.
    pub(crate) worker: usize,
    pub(crate) workers: usize,
    pub(crate) threads: usize,
    pub(crate) batch_size: usize,
    /// The watermarks that each stage has to hear of.
    pub(crate) grids: &'s [Grid],
    /// Whether the order of each stage's output can be told.
    pub(crate) ordered: &'s [bool],
    /// Whether the job has been told to stop.
    pub(crate) is_stopping: &'s AtomicBool,
    /// In the stage of a source that has partitions.
    pub(crate) turn: Option<Rc<PartitionTurn>>,
}

impl Setup<'_> {
    /// The workers of this one's process.
    pub(crate) fn colleagues(&self) -> Range<usize> {
        let first = self.worker - self.worker % self.threads;
        first..first + self.threads
    }
}

/// What a step takes from its source.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub struct StepLoad {
    pub(crate) records: usize,
    pub(crate) bytes: usize,
}

/// One chunk of one source, and everything that it causes. Every stage takes part in every step.
pub struct Step {
    pub(crate) number: u64,
    /// The position of row 0. A step for the end of an input or for the clock has none.
    pub(crate) origin: Option<Position>,
    /// Processing time, throughout the step.
    pub(crate) now: Timestamp,
    /// A watermark that every `event_time` gives at the end of the step, whatever its records.
    pub(crate) watermark: Option<Timestamp>,
    /// If this is set, each stage saves its state as it ends the step.
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    /// Tells the engine, by being dropped, that nothing is left to do for this step.
    pub(crate) _ticket: Box<dyn Send + Sync>,
}

impl Step {
    pub(crate) fn position(&self, row: u32) -> Option<Position> {
        let origin = self.origin.as_ref()?;
        Some(Position { number: origin.number + u64::from(row), ..origin.clone() })
    }
}

/// One piece of a step, on its way to a stage. A step's output is cut into pieces to bound memory.
pub struct Envelope {
    pub(crate) step: Arc<Step>,
    pub(crate) from: usize,
    /// The input that it is for.
    pub(crate) port: usize,
    pub(crate) piece: u32,
    pub(crate) last: bool,
    pub(crate) permit: Permit,
}

/// A typed batch, or none before a lease's first use.
pub(crate) type Payload = Option<Box<dyn Any + Send>>;

/// Where a lease's buffer returns to.
pub(crate) trait BufferOwner: Send + Sync {
    fn take_back(&self, payload: Payload);
}

/// The right to have one batch in flight, and a recycled buffer for it.
pub struct Permit {
    pub(crate) payload: Payload,
    pub(crate) owner: Arc<dyn BufferOwner>,
}

impl Permit {
    pub(crate) fn batch<B: Default + Send + 'static>(&mut self) -> &mut B {
        let payload = self.payload.get_or_insert_with(|| Box::<B>::default());
        payload.downcast_mut().expect("an edge carries one type of batch")
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.owner.take_back(self.payload.take());
    }
}

/// The engine, as one stage on one worker sees it. It is called per batch, never per record.
pub trait Host {
    /// The next envelope for this stage. Those from one worker arrive in the order sent.
    fn receive(&mut self) -> Option<Envelope>;

    /// Waits until a batch may be sent to a stage's port on `worker`, and runs later stages meanwhile.
    fn permit(&mut self, to: (StageId, usize), worker: usize, step: &Step) -> Result<Permit>;

    /// Never blocks.
    fn send(&mut self, stage: StageId, worker: usize, envelope: Envelope);

    /// Stops the job once the steps up to this one are done.
    fn fail(&mut self, step: &Step, error: Error);

    /// Whether an earlier step has failed.
    fn is_cancelled(&self, step: &Step) -> bool;

    /// Whether what this stage makes of `row` comes after a failure, and so is of no use.
    fn is_moot(&self, step: &Step, row: u32) -> bool;

    /// Whether this stage must leave the piece for later, since a union needs another's rows first.
    fn must_yield(&self, envelope: &Envelope) -> bool;

    /// Wakes the workers, some of which may have had to yield.
    fn wake_all(&self);

    /// Says in the middle of a piece that the stage is not stuck, and gives the time since it last
    /// said so or began. It fails if the step is no longer wanted.
    fn show_progress(&mut self, step: &Step) -> Result<Duration>;

    /// Where this sink counts the rows that it has taken.
    fn taken_rows(&self) -> Arc<AtomicU64>;

    /// This sink spends so long on a step, however few its rows are.
    fn note_overhead(&mut self, time: Duration);

    /// This junction has to keep so many more bytes of the step's rows.
    fn note_held(&self, step: &Step, bytes: usize);

    /// This sink's reader has gone. Gives the error back, unless the job goes on for its other sinks.
    fn close_sink(&mut self, error: Error) -> Result<()>;

    /// Enters in the job's ledger what this stage has lost in `step`.
    fn count_losses(&mut self, step: &Step, losses: Report);

    /// Asks for a checkpoint before its time.
    fn ask_for_snapshot(&mut self);

    /// Adds this stage's part to the step's snapshot.
    fn save(&mut self, step: &Step, saved: Saved);

    /// Asks for a step once the clock has passed `time`.
    fn wake_after(&mut self, time: Timestamp);
}

/// The step in progress and its host.
pub struct StepContext<'c> {
    pub(crate) step: &'c Arc<Step>,
    pub(crate) host: &'c mut dyn Host,
}

impl StepContext<'_> {
    /// Asked whenever a piece is full, so that a failure also stops a record with endless output.
    pub(crate) fn go_on(&self, row: u32) -> Result<()> {
        if self.host.is_moot(self.step, row) { Err(Error::cancelled().at_row(row)) } else { Ok(()) }
    }
}
