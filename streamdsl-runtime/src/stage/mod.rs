//! Stages: the parts of a job between its exchanges, with their types erased for the engine.
//!
//! A *source* or *merge* stage takes a whole step on one worker and runs a chain on it. A *keyed*
//! stage runs on every worker, for that worker's keys. A *junction* makes one stream of two. A stage of
//! *calls* holds steps until their async calls have ended. A *sink* stage writes steps in order.

mod bad_records;
#[cfg(feature = "tokio")]
pub(crate) mod calls;
mod exchange;
mod in_order;
mod junction;
mod keyed;
mod lateness;
mod merge;
mod silence;
mod sink;
mod source;
mod tagger;
mod vacant;
#[cfg(feature = "cluster")]
mod wire;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub(crate) use bad_records::WithBadRecords;
pub(crate) use exchange::{CombinerCell, Exchange, Router};
pub(crate) use junction::{
    Inlet, InputLead, InputPolicy, Junction, ParallelJunction, SerialJunction, Served,
};
pub(crate) use keyed::{KeyedFactory, MainOnly, OutputChoice, WithSide};
pub(crate) use merge::MergeFactory;
pub(crate) use silence::Silence;
pub(crate) use sink::{SinkFactory, SinkTail};
pub(crate) use source::SourceFactory;
pub(crate) use vacant::Vacant;
#[cfg(feature = "cluster")]
pub(crate) use wire::Codec;

use crate::base::{Error, Position, Result, Site, catch};
use crate::checkpoint::{Label, RestoreContext, Saved, StageNotes, StoredState};
use crate::connector::{Boundedness, Ending, Obstacle, OpenContext, SourcePosition};
#[cfg(feature = "cluster")]
use crate::connector::{Division, PeerMessage};
use crate::dataflow::operator::Description;
use crate::dataflow::{
    CallBoard, Consumer, Host, Outline, Partitions, Setup, StageId, StageMetrics, StepContext,
    StepLoad, Transactions,
};
use crate::report::Report;
use crate::time::{Clock, Grid};

/// The stages of a job, and the id that the user gave to each one's state.
pub(crate) struct BuiltJob<'a> {
    pub(crate) stages: Vec<Box<dyn StageFactory + 'a>>,
    pub(crate) ids: Vec<Option<String>>,
    /// By stage, for the labels.
    pub(crate) stage_notes: BTreeMap<usize, StageNotes>,
    /// Each stage whose state is made of an updating table's changes, with that table's stage. They are
    /// in the order of the flow, and a join is listed for each of its tables.
    pub(crate) followers: Vec<(usize, usize)>,
}

impl BuiltJob<'_> {
    /// The stages of async calls, each with its site and its board.
    pub(crate) fn calls(&self) -> Vec<(StageId, Site, Arc<CallBoard>)> {
        let of_calls = |id: StageId| match self.stages[id].role() {
            Role::Calls(outline, board) => Some((id, outline.site(), board)),
            _ => None,
        };
        (0..self.stages.len()).filter_map(of_calls).collect()
    }
}

/// The part of a stage that all workers share. `instantiate` makes each worker's own [`Stage`] of it.
pub(crate) trait StageFactory: Send + Sync {
    fn role(&self) -> Role;

    /// For a keyed stage or a junction: how the records of one input come to its workers.
    fn exchange(&self, _port: usize) -> Exchange {
        Exchange::ByKey
    }

    /// The watermarks that this stage has to hear of, given those of each later stage.
    fn grid(&self, _stages: &[Grid]) -> Grid {
        Grid::Never
    }

    /// Whether a keyed stage's senders may add records up.
    fn combines(&self) -> bool {
        false
    }

    /// For a keyed stage: whether the rest of its chain runs on the keys' workers, before the merge.
    fn encodes_before_merge(&self) -> bool {
        false
    }

    /// For a sink: whether it is sure to take rows quickly. Until any other sink has had a row, the
    /// throttle reads little ahead.
    fn has_steady_pace(&self) -> bool {
        false
    }

    /// Whether what follows can tell the order of this stage's output.
    fn is_ordered(&self) -> bool {
        true
    }

    fn is_source(&self) -> bool {
        false
    }

    /// Opens the input or output, before any worker starts.
    fn open(&self, _context: &mut OpenContext) -> Result<()> {
        Ok(())
    }

    /// Closes the output, after the workers of a job that has not failed have ended.
    fn close(&self) -> Result<()> {
        Ok(())
    }

    /// For a sink: acts on how the job has ended, and may give a sentence for the report.
    fn conclude(&self, _ending: Ending) -> Result<Option<String>> {
        Ok(None)
    }

    /// For a sink: fails if `open` would refuse its output. It changes nothing.
    fn check_start(&self, _directory: &Path, _overwrites: bool) -> Result<()> {
        Ok(())
    }

    /// For a source: whether its input ends. Any other stage ends with its inputs.
    fn boundedness(&self) -> Boundedness {
        Boundedness::Bounded
    }

    /// For a source that has partitions.
    fn partitions(&self) -> Option<Arc<Partitions>> {
        None
    }

    /// For a source, before each poll: lets it time its silences.
    fn show_clock(&self, _clock: &dyn Clock) {}

    /// For a source, before it is restored: the end of its input is to give [`Fetched::Paused`].
    fn pause_at_end(&self) {}

    /// For a source, before it is restored: it is to start at `position`. The error lists those it takes.
    fn move_to(&self, _position: SourcePosition) -> Result<(), &'static str> {
        Err("none")
    }

    /// For a source: where it notes why it gives no record.
    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        None
    }

    /// For a source: whether its records so far make whole transactions.
    fn transactions(&self) -> Transactions {
        Transactions::Absent
    }

    /// For a source that is open: which process reads what of it.
    #[cfg(feature = "cluster")]
    fn division(&self) -> Division {
        Division::Undivided
    }

    /// For a source: the options that all processes must agree on, by subject.
    #[cfg(feature = "cluster")]
    fn options(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// For a source: the messages for its readers in other processes.
    #[cfg(feature = "cluster")]
    fn take_messages(&self) -> Vec<(usize, PeerMessage)> {
        Vec::new()
    }

    /// For a source: takes a message from its reader in another process.
    #[cfg(feature = "cluster")]
    fn receive(&self, _message: PeerMessage) -> Result<()> {
        Ok(())
    }

    /// For a stage whose input can come from another process.
    #[cfg(feature = "cluster")]
    fn codec(&self) -> Option<Codec> {
        None
    }

    /// For a source that does not end: whether it has given all that it had when it was opened.
    fn has_caught_up(&self) -> bool {
        false
    }

    /// Fails if a job with this stage cannot have checkpoints.
    fn persistence(&self) -> Result<Persistence> {
        Ok(Persistence::default())
    }

    /// For a keyed stage: the types by which a file is read as its first state.
    #[cfg(feature = "json")]
    fn entry_type(&self) -> Option<crate::checkpoint::EntryType> {
        None
    }

    /// For a source or a sink: checks that it can go on from `stored`, and will do so when it is
    /// opened. It changes nothing outside the process, and nothing at all if it fails.
    fn restore(&self, _stored: &StoredState, _restore_context: &RestoreContext<'_>) -> Result<()> {
        Ok(())
    }

    /// For a source or a sink: its state, between two steps.
    fn save(&self) -> Result<Option<Saved>> {
        Ok(None)
    }

    /// For a source or a sink: the oldest checkpoint that was not on disk yet now is.
    fn commit(&self) -> Result<()> {
        Ok(())
    }

    /// The part of the stage that needs a thread of its own.
    #[cfg(feature = "tokio")]
    fn background(&self) -> Option<&dyn Background> {
        None
    }

    fn instantiate(&self, setup: &Setup<'_>) -> Box<dyn Stage + '_>;
}

/// A part of a stage that runs on a thread of its own while the workers run. The test harness runs it anew
/// for each of its calls.
#[cfg(feature = "tokio")]
pub(crate) trait Background: Sync {
    /// Works until `end` is called.
    fn run(&self);

    /// Makes `run` return, even if that has not begun yet.
    fn end(&self);
}

/// How a stage takes part in checkpoints.
#[derive(Default)]
pub(crate) struct Persistence {
    /// If it has state. The name is left to the caller.
    pub(crate) label: Option<Label>,
    /// A sink that cannot take rows back names itself here.
    pub(crate) repeats_in: Option<String>,
    /// Whether it is a sink whose state would have to follow its keys to another process.
    pub(crate) is_by_key: bool,
    /// A sink whose rows would go with the process, and the way to do without it.
    pub(crate) forgets: Option<(Site, &'static str)>,
    /// What it uses and a second job must not.
    pub(crate) claims: Vec<String>,
}

/// What a stage is. An outline starts with the stage's own operator.
pub(crate) enum Role {
    Source(Outline),
    Keyed(Outline, Description),
    Junction(Outline, InputPolicy, Arc<InputLead>),
    #[cfg_attr(not(feature = "tokio"), expect(dead_code))]
    Calls(Outline, Arc<CallBoard>),
    /// It runs the chain of the stage before it.
    Merge,
    /// With what it writes to.
    Sink(String),
    Vacant,
}

impl Role {
    pub(crate) fn outline(&self) -> Option<&Outline> {
        match self {
            Self::Source(outline)
            | Self::Keyed(outline, _)
            | Self::Junction(outline, ..)
            | Self::Calls(outline, _) => Some(outline),
            Self::Merge | Self::Sink(_) | Self::Vacant => None,
        }
    }
}

/// One worker's copy of a stage.
pub(crate) trait Stage {
    /// Does one piece of work that has come from upstream, if there is any.
    fn work(&mut self, _host: &mut dyn Host) -> Progress {
        Progress::Idle
    }

    /// For a source: does work for a later `fetch` that needs no turn at the reader.
    fn read_ahead(&mut self) {}

    /// For a source: takes a chunk of at `most` so many records, to be run as the next step.
    fn fetch(&mut self, _most: usize) -> Fetched {
        Fetched::Nothing
    }

    /// For a source: runs what was fetched. If the step is another source's, only ends it.
    fn run_step(&mut self, _cx: &mut StepContext<'_>) {}

    /// For a keyed stage or a junction: takes this worker's part of what all workers have saved.
    fn restore(&mut self, _stored: &StoredState, _setup: &Setup<'_>) -> Result<()> {
        Ok(())
    }

    /// For a keyed stage: opens its operator's resource, before the job's first step.
    fn open(&mut self) -> Result<()> {
        Ok(())
    }

    /// For a keyed stage: closes that resource if it is open, however the job has ended.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    fn add_metrics(&self, _metrics: &mut StageMetrics) {}

    /// For a keyed stage, before `finish`: adds what is lost with its state on disk. That can take a pass over
    /// the state.
    fn count_stored(&mut self, _report: &mut Report) -> Result<()> {
        Ok(())
    }

    /// Adds its records in and out, and what is lost with its state.
    fn finish(self: Box<Self>, report: &mut Report);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Idle,
    Worked,
    /// The stage has failed on this worker. It must be dropped, with whatever is sent to it.
    Failed,
}

pub(crate) enum Fetched {
    Nothing,
    Chunk(Position, StepLoad),
    /// This process will take the chunk, which is at most so large.
    Elsewhere(#[cfg_attr(not(feature = "cluster"), expect(dead_code))] usize, StepLoad),
    /// No records, but time has moved.
    Time,
    /// The end of the input or a failure to read it, either of which takes a step.
    Last,
    /// The input has nothing more for this run. It has not ended, so no window fires.
    Paused,
}

/// Reports a failure, then hands on what the chain made of the records before it.
#[cold]
fn fail<T, C: Consumer<T>>(
    chain: &C,
    state: &mut C::State,
    mut error: Error,
    cx: &mut StepContext<'_>,
) -> Progress {
    // Each failure empties the buffer that it came from, so this ends.
    loop {
        cx.host.fail(cx.step, error);
        match catch(|| chain.end_step(state, cx)) {
            Err(next) if !cx.host.is_cancelled(cx.step) => error = next,
            _ => return Progress::Failed,
        }
    }
}
