//! What a stage needs from whichever engine runs it.

use std::any::Any;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use crate::base::{Error, Position, Result};
use crate::checkpoint::{Saved, Snapshot};
use crate::dataflow::{PartitionTurn, Transactions};
use crate::report::Report;
use crate::state::WorkerBudget;
use crate::time::{Grid, Timestamp};

/// Stages are numbered so that records only flow to higher numbers.
pub(crate) type StageId = usize;

/// The most inputs that a stage can have. An input is called a *port*, and each has its own permits.
pub(crate) const PORTS: usize = 2;

/// What a worker knows when it creates its copy of a stage.
pub struct Setup<'s> {
    /// This worker's number. Workers are numbered across all processes.
    pub(crate) worker: usize,
    /// The number of workers in all processes together.
    pub(crate) workers: usize,
    /// The number of workers in each process.
    pub(crate) threads: usize,
    pub(crate) batch_size: usize,
    /// For each stage, its watermark grid: the watermarks that it must be sent.
    pub(crate) grids: &'s [Grid],
    /// For each stage, whether anything downstream can observe the order of its output.
    pub(crate) ordered: &'s [bool],
    /// Whether the job has been told to stop.
    pub(crate) is_stopping: &'s AtomicBool,
    /// Set only for the stage of a source with partitions, which shares it with its chain's operators.
    pub(crate) turn: Option<Rc<PartitionTurn>>,
    /// This worker's share of the memory for keyed state, if the job has a budget.
    pub(crate) budget: Option<&'s Rc<WorkerBudget>>,
}

impl Setup<'_> {
    /// The numbers of all the workers in this worker's process.
    pub(crate) fn local_workers(&self) -> Range<usize> {
        let first = self.worker - self.worker % self.threads;
        first..first + self.threads
    }
}

/// How much input a step takes from its source. The throttle counts work in these terms.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct StepLoad {
    /// How many records, or for a file lines.
    pub records: usize,
    /// About how much memory they take.
    pub bytes: usize,
}

/// One chunk of one source, and everything that it causes. Every stage takes part in every step.
pub struct Step {
    pub(crate) number: u64,
    /// The position in the input of the step's first record. A step without records, such as one for the
    /// end of an input or for a timer, has none.
    pub(crate) origin: Option<Position>,
    /// Processing time, throughout the step.
    pub(crate) now: Timestamp,
    /// A watermark that every `event_time` gives at the end of the step, whatever its records.
    pub(crate) watermark: Option<Timestamp>,
    /// The inputs of junctions, each a stage and a port, whose sources are all idle.
    pub(crate) idle_inputs: IdleInputs,
    /// The sources' transactions, once this step's records are in.
    pub(crate) transactions: Transactions,
    /// If this is set, each stage saves its state as it ends the step.
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    /// Dropped with the last reference to the step, which tells the engine that the step is done.
    pub(crate) _ticket: Box<dyn Send + Sync>,
}

/// Inputs of junctions, each as its stage and its port.
pub(crate) type IdleInputs = Vec<(StageId, usize)>;

/// The row of a record that has left the step of its source record. It has no position.
pub(crate) const NO_ROW: u32 = u32::MAX;

impl Step {
    /// The position in the input of the step's record number `row`.
    pub(crate) fn position(&self, row: u32) -> Option<Position> {
        let origin = self.origin.as_ref().filter(|_| row != NO_ROW)?;
        Some(Position { number: origin.number + u64::from(row), ..origin.clone() })
    }
}

/// One piece of a step, on its way to a stage. A step's output is cut into pieces to bound memory.
pub struct Envelope {
    pub(crate) step: Arc<Step>,
    /// The worker that has sent the piece.
    pub(crate) from: usize,
    /// The input of the receiving stage that the piece is for.
    pub(crate) port: usize,
    /// The piece's number within its step, from 0.
    pub(crate) piece: u32,
    /// Whether the sender has no more pieces for this step.
    pub(crate) last: bool,
    /// Holds the batch.
    pub(crate) permit: Permit,
}

/// A permit's buffer: a batch with its type erased, or `None` before the permit's first use.
pub(crate) type Payload = Option<Box<dyn Any + Send>>;

/// Takes a permit's buffer back when the permit is dropped, so that the sender can use both again.
pub(crate) trait BufferOwner: Send + Sync {
    fn take_back(&self, payload: Payload);
}

/// The right to have one batch in flight, and a recycled buffer for that batch. A sender has only a few
/// permits, and waits when all are in use. That is the job's backpressure.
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

/// The engine, as one stage on one worker sees it. A host is called for each batch, never for each record.
pub trait Host {
    /// The next envelope for this stage. The envelopes from one worker arrive in the order sent.
    fn receive(&mut self) -> Option<Envelope>;

    /// Waits for a permit to send a batch to a stage's port on `worker`, and runs later stages meanwhile.
    /// Fails if `step` is cancelled.
    fn permit(&mut self, to: (StageId, usize), worker: usize, step: &Step) -> Result<Permit>;

    /// Sends an envelope to `stage` on `worker`. This never blocks, since the envelope holds a permit.
    fn send(&mut self, stage: StageId, worker: usize, envelope: Envelope);

    /// Reports a failure in `step`. The job ends once that step and all before it are done.
    fn fail(&mut self, step: &Step, error: Error);

    /// Whether `step` is no longer wanted, because an earlier step has failed or the job was aborted.
    fn is_cancelled(&self, step: &Step) -> bool;

    /// Whether this stage's output for `row` would come after a known failure, and so would be thrown away.
    fn is_moot(&self, step: &Step, row: u32) -> bool;

    /// Whether this stage must leave the piece for later. It must if the piece ends the input, the stage
    /// feeds a union's second port, and the union does not yet have all of that step on its first.
    fn must_yield(&self, envelope: &Envelope) -> bool;

    /// Wakes this process's workers, so that any stage held back by `must_yield` is tried again.
    fn wake_all(&self);

    /// Wakes this worker from any thread, so that it runs this stage again.
    #[cfg(feature = "tokio")]
    fn waker(&self) -> std::task::Waker;

    /// Records in the middle of a piece that the stage is not stuck. Returns the time since the last call,
    /// or since the stage began this work. Fails if the step has been cancelled.
    fn show_progress(&mut self, step: &Step) -> Result<Duration>;

    /// The counter in the job's metrics of the rows that this sink has taken.
    fn taken_rows(&self) -> Arc<AtomicU64>;

    /// Tells the throttle how long this sink spends on a step, however few rows the step has.
    fn note_overhead(&mut self, time: Duration);

    /// Tells the throttle that this junction has to buffer `bytes` more of the step's rows.
    fn note_held(&self, step: &Step, bytes: usize);

    /// Reports that whatever reads this sink's output has gone. Returns `Ok` if the job goes on for its
    /// other sinks, and otherwise an error.
    fn close_sink(&mut self, error: Error) -> Result<()>;

    /// Enters in the job's ledger what this stage has lost in `step`.
    fn count_losses(&mut self, step: &Step, losses: Report);

    /// Asks for a checkpoint now, without waiting for the interval to pass.
    fn ask_for_snapshot(&mut self);

    /// Adds this stage's saved state to the step's snapshot.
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
    /// Fails if the output for `row` comes after a known failure. Senders call this whenever a piece is
    /// full, so that a failure elsewhere also stops a record that has endless output.
    pub(crate) fn go_on(&self, row: u32) -> Result<()> {
        if self.host.is_moot(self.step, row) { Err(Error::cancelled().at_row(row)) } else { Ok(()) }
    }
}
