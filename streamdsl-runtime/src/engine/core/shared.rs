//! What the workers of one process have in common, and what is done for all stages at once.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crossbeam_channel::Receiver;

use super::call_demand::CallDemand;
use super::coordinator::{Coordinator, Notice};
use super::signals::WorkerSignals;
use super::throttle::Throttle;
use crate::base::{Error, ErrorKind, Result, catch};
use crate::checkpoint::Snapshot;
use crate::connector::{Boundedness, Ending, OpenContext, Share};
use crate::dataflow::{Setup, StageId, Step, Transactions};
use crate::engine::core::Settings;
use crate::engine::core::admission::Admission;
use crate::engine::core::pacing::{Pacing, Sources, second_inputs};
use crate::engine::core::restore::{Restored, how_to_run_anew};
use crate::monitor::{JobGraph, JobMetrics};
use crate::report::Report;
use crate::stage::{BuiltJob, Fetched, InputLead, Role};
use crate::state::Budget;
use crate::time::Grid;

/// One process's part of a running job. Every worker borrows it.
pub(crate) struct SharedJob<'a> {
    pub(in crate::engine) built: BuiltJob<'a>,
    pub(in crate::engine) settings: Settings<'a>,
    pub(in crate::engine) share: Share,
    pub(in crate::engine) coordinator: Coordinator,
    pub(crate) pacing: Pacing,
    /// For each stage that feeds the second input of a union, how far the first input has got.
    pub(super) yields_to: BTreeMap<StageId, Arc<InputLead>>,
    pub(in crate::engine) calls: CallDemand,
    pub(crate) notices: Receiver<Notice>,
    pub(crate) metrics: Arc<JobMetrics>,
    pub(crate) budget: Option<Arc<Budget>>,
    /// Whether the test harness runs the job.
    pub(crate) is_test: bool,
    /// The sinks whose readers have not gone.
    open_sinks: AtomicUsize,
    grids: Vec<Grid>,
    ordered: Vec<bool>,
}

impl<'a> SharedJob<'a> {
    pub(crate) fn new(built: BuiltJob<'a>, pacing: Pacing, mut settings: Settings<'a>) -> Self {
        let (stages, threads, share) = (&built.stages, settings.threads, settings.share);
        let sources = (0..stages.len()).filter(|&id| stages[id].is_source()).collect();
        if settings.stops_at_end {
            pacing.pause_sources_at_end(&built);
        }
        let (notifier, notices) = crossbeam_channel::unbounded();
        let workers = threads * share.processes;
        let calls = CallDemand::of(&built);
        let signals = WorkerSignals::new(threads, workers, calls.extra_steps());
        let has_checkpoints = settings.checkpoint_dir.is_some();
        let interval = has_checkpoints.then(|| settings.checkpoint_every.span.as_duration());
        let mut graph = JobGraph::of(&built);
        if share.processes > 1 {
            // The leader sees only its own sinks, which may never get a row.
            graph.unproven_sinks.clear();
        }
        let metrics = Arc::new(JobMetrics::new(graph, threads, interval));
        let throttle = Throttle::new(stages.len(), workers, calls.clone());
        let coordinator = Coordinator::new(
            signals,
            sources,
            has_checkpoints,
            notifier,
            metrics.clone(),
            throttle,
        );
        settings.access.obstacle = metrics.checkpoints.obstacle.clone();
        settings.access.gives_up = {
            let (signals, metrics) = (coordinator.signals.clone(), metrics.clone());
            // Before the stop's timeout, so that the error can still name the server.
            let longest = settings.stop_timeout.span.as_duration().mul_f64(0.6);
            let is_overdue = move |since| since > longest;
            Arc::new(move || {
                signals.has_failed.load(SeqCst)
                    || signals.since_stop(metrics.elapsed()).is_some_and(is_overdue)
            })
        };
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
            coordinator,
            pacing,
            yields_to,
            calls,
            notices,
            metrics,
            budget: None,
            is_test: false,
            grids,
            ordered,
        }
    }

    pub(in crate::engine) fn context(&self) -> OpenContext {
        let (signals, stops) = (self.coordinator.signals.clone(), self.coordinator.signals.clone());
        OpenContext {
            batch_size: self.settings.batch_size(),
            share: self.share,
            files: Vec::new(),
            deliveries: self.coordinator.deliveries.clone(),
            transactions: Transactions::Absent,
            test_end: None,
            is_finished: false,
            stop_timeout: self.settings.stop_timeout.span.as_duration(),
            has_checkpoints: self.settings.checkpoint_dir.is_some(),
            checkpoint_dir: self.settings.checkpoint_dir.clone(),
            access: self.settings.access.clone(),
            overwrites: self.settings.overwrites,
            boundedness: (self.built.stages.iter().map(|stage| stage.boundedness()).max())
                .unwrap_or(Boundedness::Bounded),
            forgoes_input: false,
            needs_checkpoint: false,
            notes: Vec::new(),
            has_state: (self.built.stages.iter())
                .any(|stage| matches!(stage.role(), Role::Keyed(..) | Role::Junction(..))),
            wake: Arc::new(move || signals.wake_all()),
            is_stopping: Arc::new(move || stops.is_stopping()),
        }
    }

    pub(in crate::engine) fn is_source(&self, stage: StageId) -> bool {
        self.built.stages[stage].is_source()
    }

    /// All that is left to do for a job that has finished: its views are filled, and its last
    /// transactions committed. Only sinks with a state are opened, since another might start anew.
    pub(in crate::engine) fn reopen_finished(&self, restored: &Restored) -> Result<Report> {
        self.metrics.ledger.add_outside_steps(restored.report());
        let mut context = OpenContext { is_finished: true, ..self.context() };
        let stages = self.built.stages.iter().zip(&restored.states);
        stages
            .filter(|(stage, state)| state.is_some() && !stage.is_source())
            .try_for_each(|(stage, _)| stage.open(&mut context).and_then(|()| stage.close()))?;
        let mut report = Report::default();
        report.resumed = true;
        Ok(report)
    }

    /// Inputs first: a missing one must not cost the user an existing output file.
    pub(crate) fn open_all(&self, context: &mut OpenContext) -> Result<()> {
        self.open(context, |id| self.is_source(id))?;
        context.transactions = self.transactions();
        self.open(context, |id| !self.is_source(id))
    }

    fn transactions(&self) -> Transactions {
        let sources = self.coordinator.sources.iter();
        let each = sources.map(|&source| self.built.stages[source].transactions());
        each.fold(Transactions::Absent, Transactions::and)
    }

    pub(in crate::engine) fn open(
        &self,
        context: &mut OpenContext,
        which: impl Fn(StageId) -> bool,
    ) -> Result<()> {
        let mut chosen = (0..self.built.stages.len()).filter(|&id| which(id));
        chosen.try_for_each(|id| self.built.stages[id].open(context))
    }

    /// Adds the state of some sources or sinks.
    pub(in crate::engine) fn save(
        &self,
        snapshot: &Snapshot,
        which: impl Fn(StageId) -> bool,
    ) -> Result<()> {
        for id in (0..self.built.stages.len()).filter(|&id| which(id)) {
            if let Some(saved) = catch(|| self.built.stages[id].save())? {
                snapshot.add(id, saved);
            }
        }
        Ok(())
    }

    /// Has the coordinator start a step, with a chunk that `fetch` takes from one of the sources.
    pub(in crate::engine) fn admit(
        &self,
        mut fetch: impl FnMut(StageId, usize) -> Fetched,
    ) -> Option<Arc<Step>> {
        let fetch = |source: StageId, most| {
            let stage = &self.built.stages[source];
            if self.settings.stops_at_end
                && stage.boundedness() == Boundedness::Endless
                && stage.has_caught_up()
            {
                return Fetched::Paused;
            }
            stage.show_clock(&*self.settings.clock);
            fetch(source, most)
        };
        let is_idle = |source: StageId| {
            let table = self.built.stages[source].partitions();
            table.is_some_and(|table| table.lock().is_source_idle())
        };
        let idle_inputs = |admission: &Admission| {
            self.pacing
                .idle_inputs(|source| admission.is_unfinished(source), is_idle)
        };
        let save = |snapshot: &Snapshot| self.save(snapshot, |id| self.is_source(id));
        self.coordinator.admit(
            &*self.settings.clock,
            |open| self.held(open),
            fetch,
            idle_inputs,
            || self.transactions(),
            save,
        )
    }

    /// Which of the `open` sources must wait for others.
    fn held(&self, open: &VecDeque<StageId>) -> Sources {
        let has_caught_up = |source: StageId| self.built.stages[source].has_caught_up();
        let held = self.pacing.held(open.iter().copied(), has_caught_up);
        open.iter()
            .for_each(|source| self.metrics.hold(*source, held.contains(source)));
        held
    }

    pub(crate) fn commit(&self) -> Result<()> {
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
            is_stopping: &self.coordinator.signals.stopping,
            turn: None,
            budget: None,
        }
    }

    #[cfg(feature = "cluster")]
    pub(in crate::engine) fn losses(&self) -> Report {
        self.metrics.ledger.total()
    }

    /// A sink's reader has gone. Gives the error back, unless the job goes on for its other sinks.
    /// Checkpoints promise each sink all of its rows, so with them the job ends.
    pub(super) fn close_sink(&self, error: Error) -> Result<()> {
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
        if !self.coordinator.has_failed() {
            let mut others = self.built.stages.iter().rev().filter(|stage| !stage.is_source());
            let closed = others.try_for_each(|stage| stage.close());
            closed.unwrap_or_else(|error| self.coordinator.abort(error));
        }
    }

    /// `report` is what the workers gave at their end. Its losses are what their state still held.
    pub(in crate::engine) fn conclude(&self, mut report: Report) -> Result<Report> {
        if report.stopped {
            report.unfired = 0;
        } else {
            report.abandoned_windows = 0;
        }
        if report.stopped && self.settings.checkpoint_dir.is_some() {
            (report.abandoned_windows, report.unfired_timers, report.held_matches) = (0, 0, 0);
        }
        let (records_in, records_out) =
            (take(&mut report.records_in), take(&mut report.records_out));
        self.metrics.ledger.add_outside_steps(report.clone());
        let mut total = self.metrics.ledger.total();
        (total.records_in, total.records_out) = (records_in, records_out);
        // The workers of a job that has failed give nothing at their end.
        if self.coordinator.has_failed() {
            total = self.metrics.status().report;
        }
        (total.stopped, total.resumed) = (report.stopped, report.resumed);
        (total.bytes_sent, total.elapsed) = (report.bytes_sent, self.metrics.elapsed());

        let mut failure = self.coordinator.take_failure();
        let failure_at_end = total
            .failure_at_end(self.settings.drops_late)
            .filter(|_| !total.stopped && !self.is_test)
            .map(|error| match self.settings.checkpoint_dir.as_deref() {
                None => error,
                directory => error.with_line(format_args!(
                    "The job has finished, and reads nothing again. {}",
                    how_to_run_anew(directory)
                )),
            });
        let mut ending = match (&failure, &failure_at_end) {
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
        let outcome = match failure.or(failure_at_end) {
            Some(error) => Err(notes.iter().fold(error, Error::with_line).with_report(total)),
            None => {
                let mut news = Report::default();
                news.notes = notes;
                total.absorb(news.clone());
                self.metrics.ledger.add_outside_steps(news);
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
