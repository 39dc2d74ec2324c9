//! What the workers of one process have in common, and what is done for all stages at once.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crossbeam_channel::Receiver;

use super::control::{Control, Notice};
use crate::base::{Error, ErrorKind, Flow, catch};
use crate::checkpoint::Snapshot;
use crate::connector::{Ending, Extent, Opening, Share};
use crate::dataflow::{Setup, StageId, Step};
use crate::engine::core::Settings;
use crate::engine::core::pacing::{Pacing, Sources, second_inputs};
use crate::engine::core::restore::{Restored, how_to_run_anew};
use crate::monitor::{Board, Layout};
use crate::report::Report;
use crate::stage::{Ahead, Built, Fetched, Role};
use crate::time::Grid;

pub(crate) struct Shared<'a> {
    pub(in crate::engine) built: Built<'a>,
    pub(in crate::engine) settings: Settings<'a>,
    pub(in crate::engine) share: Share,
    pub(in crate::engine) control: Control,
    pub(crate) pacing: Pacing,
    /// As `second_inputs` gives it.
    pub(super) yields_to: BTreeMap<StageId, Arc<Ahead>>,
    pub(crate) notices: Receiver<Notice>,
    pub(crate) board: Arc<Board>,
    /// Whether the test harness runs the job.
    pub(crate) is_test: bool,
    /// The sinks whose readers have not gone.
    open_sinks: AtomicUsize,
    grids: Vec<Grid>,
    ordered: Vec<bool>,
}

impl<'a> Shared<'a> {
    pub(crate) fn new(built: Built<'a>, pacing: Pacing, settings: Settings<'a>) -> Self {
        let (stages, threads, share) = (&built.stages, settings.threads, settings.share);
        let sources = (0..stages.len()).filter(|&id| stages[id].is_source()).collect();
        let (notifier, notices) = crossbeam_channel::unbounded();
        let workers = threads * share.processes;
        let signals = crate::engine::core::signals::Signals::new(threads, workers);
        let has_checkpoints = settings.checkpoint_dir.is_some();
        let interval = has_checkpoints.then(|| settings.checkpoint_every.span.as_duration());
        let mut layout = Layout::of(&built);
        if share.processes > 1 {
            // The leader sees only its own sinks, which may never get a row.
            layout.doubtful_sinks.clear();
        }
        let board = Arc::new(Board::new(layout, threads, interval));
        let sizes = (stages.len(), workers);
        let control =
            Control::new(signals, sources, has_checkpoints, notifier, board.clone(), sizes);
        let yields_to = if share.processes == 1 { second_inputs(&built) } else { BTreeMap::new() };

        let mut grids = vec![Grid::Never; stages.len()];
        for (id, stage) in stages.iter().enumerate().rev() {
            grids[id] = stage.grid(&grids);
        }
        let ordered = stages.iter().map(|stage| stage.is_ordered()).collect();
        let sinks = stages
            .iter()
            .filter_map(|stage| Some(stage.role().outline()?.sink_count()));
        let open_sinks = AtomicUsize::new(sinks.sum());
        Self {
            open_sinks,
            built,
            settings,
            share,
            control,
            pacing,
            yields_to,
            notices,
            board,
            is_test: false,
            grids,
            ordered,
        }
    }

    pub(in crate::engine) fn opening(&self) -> Opening {
        let signals = self.control.signals.clone();
        Opening {
            batch_size: self.settings.batch_size(),
            share: self.share,
            files: Vec::new(),
            deliveries: self.control.deliveries.clone(),
            test_end: None,
            is_finished: false,
            has_checkpoints: self.settings.checkpoint_dir.is_some(),
            checkpoint_dir: self.settings.checkpoint_dir.clone(),
            overwrites: self.settings.overwrites,
            extent: (self.built.stages.iter().map(|stage| stage.extent()).max())
                .unwrap_or(Extent::Bounded),
            forgoes_input: false,
            needs_checkpoint: false,
            notes: Vec::new(),
            has_state: (self.built.stages.iter())
                .any(|stage| matches!(stage.role(), Role::Keyed(..) | Role::Junction(..))),
            wake: Arc::new(move || signals.wake_all()),
        }
    }

    pub(in crate::engine) fn is_source(&self, stage: StageId) -> bool {
        self.built.stages[stage].is_source()
    }

    /// All that is left to do for a job that has finished: its views are filled, and its last
    /// transactions committed. Only sinks with a state are opened, since another might start anew.
    pub(in crate::engine) fn revisit(&self, restored: &Restored) -> Result<Report, Error> {
        self.board.ledger.carry_in(restored.report());
        let mut opening = Opening { is_finished: true, ..self.opening() };
        let stages = self.built.stages.iter().zip(&restored.states);
        stages
            .filter(|(stage, state)| state.is_some() && !stage.is_source())
            .try_for_each(|(stage, _)| stage.open(&mut opening).and_then(|()| stage.close()))?;
        let mut report = Report::default();
        report.resumed = true;
        Ok(report)
    }

    /// Inputs first: a missing one must not cost the user an existing output file.
    pub(crate) fn open_all(&self, opening: &mut Opening) -> Flow {
        self.open(opening, |id| self.is_source(id))?;
        self.open(opening, |id| !self.is_source(id))
    }

    pub(in crate::engine) fn open(
        &self,
        opening: &mut Opening,
        which: impl Fn(StageId) -> bool,
    ) -> Flow {
        let mut chosen = (0..self.built.stages.len()).filter(|&id| which(id));
        chosen.try_for_each(|id| self.built.stages[id].open(opening))
    }

    /// Adds the state of some sources or sinks.
    pub(in crate::engine) fn save(
        &self,
        snapshot: &Snapshot,
        which: impl Fn(StageId) -> bool,
    ) -> Flow {
        for id in (0..self.built.stages.len()).filter(|&id| which(id)) {
            if let Some(saved) = catch(|| self.built.stages[id].save())? {
                snapshot.add(id, saved);
            }
        }
        Ok(())
    }

    /// As [`Control::admit`].
    pub(in crate::engine) fn admit(
        &self,
        fetch: impl FnMut(StageId, usize) -> Fetched,
    ) -> Option<Arc<Step>> {
        let save = |snapshot: &Snapshot| self.save(snapshot, |id| self.is_source(id));
        self.control
            .admit(&*self.settings.clock, |open| self.held(open), fetch, save)
    }

    /// Which of the `open` sources must wait for others.
    fn held(&self, open: &VecDeque<StageId>) -> Sources {
        let has_caught_up = |source: StageId| self.built.stages[source].has_caught_up();
        let held = self.pacing.held(open.iter().copied(), has_caught_up);
        open.iter()
            .for_each(|source| self.board.hold(*source, held.contains(source)));
        held
    }

    pub(crate) fn commit(&self) -> Flow {
        self.built.stages.iter().try_for_each(|stage| stage.commit())
    }

    pub(super) fn setup(&self, thread: usize) -> Setup<'_> {
        let (threads, batch_size) = (self.settings.threads, self.settings.batch_size());
        Setup {
            worker: self.share.process * threads + thread,
            workers: self.share.processes * threads,
            threads,
            batch_size,
            grids: &self.grids,
            ordered: &self.ordered,
            is_stopping: &self.control.signals.stopping,
            turn: None,
        }
    }

    #[cfg(feature = "cluster")]
    pub(in crate::engine) fn losses(&self) -> Report {
        self.board.ledger.total()
    }

    /// As `Host::close_sink`. Checkpoints promise each sink all of its rows, so with them the job ends.
    pub(super) fn close_sink(&self, error: Error) -> Flow {
        if self.open_sinks.fetch_sub(1, SeqCst) == 1 {
            return Err(error);
        }
        if self.settings.checkpoint_dir.is_none() {
            return Ok(());
        }
        let cut_short = Error::new(ErrorKind::Io, error.to_string());
        Err(cut_short.and("The job's other sinks are incomplete until it is started again"))
    }

    /// Closes the outputs, unless the job has failed.
    pub(in crate::engine) fn close(&self) {
        if !self.control.has_failed() {
            let mut others = self.built.stages.iter().rev().filter(|stage| !stage.is_source());
            let closed = others.try_for_each(|stage| stage.close());
            closed.unwrap_or_else(|error| self.control.abort(error));
        }
    }

    /// `report` is what the workers gave at their end. Its losses are what their state still held.
    pub(in crate::engine) fn conclude(&self, mut report: Report) -> Result<Report, Error> {
        if report.stopped {
            report.unfired = 0;
        } else {
            report.abandoned_windows = 0;
        }
        if report.stopped && self.settings.checkpoint_dir.is_some() {
            (report.abandoned_windows, report.unfired_timers) = (0, 0);
        }
        let (records_in, records_out) =
            (take(&mut report.records_in), take(&mut report.records_out));
        self.board.ledger.carry_in(report.clone());
        let mut total = self.board.ledger.total();
        (total.records_in, total.records_out) = (records_in, records_out);
        // The workers of a job that has failed give nothing at their end.
        if self.control.has_failed() {
            total = self.board.status().report;
        }
        (total.stopped, total.resumed) = (report.stopped, report.resumed);
        (total.bytes_sent, total.elapsed) = (report.bytes_sent, self.board.elapsed());

        let mut failure = self.control.take_failure();
        let verdict = total
            .verdict(self.settings.drops_late)
            .filter(|_| !total.stopped && !self.is_test)
            .map(|error| match self.settings.checkpoint_dir.as_deref() {
                None => error,
                directory => error.with_line(format_args!(
                    "The job has finished, and reads nothing again. {}",
                    how_to_run_anew(directory)
                )),
            });
        let mut ending = match (&failure, &verdict) {
            (Some(_), _) => Ending::Failed,
            (None, Some(_)) => Ending::Incomplete,
            (None, None) if total.stopped => Ending::Stopped,
            (None, None) => Ending::Succeeded,
        };
        let mut notes = Vec::new();
        for stage in &self.built.stages {
            match stage.conclude(ending) {
                Ok(note) => notes.extend(note),
                Err(error) if failure.is_some() => notes.push(error.to_string()),
                Err(error) => (failure, ending) = (Some(error), Ending::Incomplete),
            }
        }
        let outcome = match failure.or(verdict) {
            Some(error) => Err(notes.iter().fold(error, Error::with_line).with_report(total)),
            None => {
                let mut news = Report::default();
                news.notes = notes;
                total.absorb(news.clone());
                self.board.ledger.carry_in(news);
                Ok(total)
            }
        };
        // A source that closes may commit its offsets, which a job that has failed must not.
        let mut sources = self.built.stages.iter().filter(|stage| stage.is_source());
        let outcome =
            outcome.and_then(|report| sources.try_for_each(|stage| stage.close()).map(|()| report));
        match &outcome {
            Ok(report) => tracing::debug!(%report, "the job has ended"),
            Err(error) => tracing::debug!(%error, "the job has failed"),
        }
        outcome
    }
}
