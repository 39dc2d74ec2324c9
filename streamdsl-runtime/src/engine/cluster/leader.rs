//! Decides the steps, as a single process would, and whose each one is.

use std::collections::BTreeSet;

use super::message::{Message, Note, Order, StepOrder};
use super::steps::{Steps, Taken};
use crate::connector::Division;
use crate::dataflow::partitions::Standing;
use crate::dataflow::{Load, StageId};
use crate::engine::core::network::fetch;
use crate::engine::core::worker::Slot;
use crate::stage::Fetched;
use crate::time::Timestamp;

pub(super) struct Leader {
    /// For each source, the process that had its last step.
    turns: Vec<usize>,
    /// For each source and process, the steps that it has asked for and not had.
    requests: Vec<Vec<usize>>,
    told: Vec<Option<Standing>>,
    /// The followers' processing-time timers.
    alarms: BTreeSet<Timestamp>,
    stopped_by: Option<usize>,
}

impl Leader {
    pub(super) fn new(stages: usize, processes: usize) -> Self {
        Self {
            turns: vec![processes - 1; stages],
            requests: vec![vec![0; processes]; stages],
            told: vec![None; stages],
            alarms: BTreeSet::new(),
            stopped_by: None,
        }
    }

    pub(super) fn take(&mut self, steps: &Steps<'_>, stages: &mut [Slot<'_>]) -> Option<Taken> {
        self.catch_up(steps);
        let (mut chosen, mut most) = (None, 0);
        let step = steps.shared.admit(|source, offered| {
            // Another process's step counts as full until it says otherwise.
            let is_guessed = steps.divisions[source] == Division::Partitions;
            most =
                if is_guessed { offered.min(steps.shared.settings.batch_size()) } else { offered };
            let (owner, fetched) = self.fetch(steps.divisions[source], (source, most), stages);
            chosen = (!matches!(fetched, Fetched::Nothing)).then_some((owner, source));
            fetched
        })?;
        let (owner, source) = chosen.unzip();
        let is_cut = source.is_some_and(|id| matches!(steps.divisions[id], Division::Chunks(_)));
        let cut = source.zip(step.origin.as_ref()).filter(|_| is_cut);
        let chunk =
            cut.and_then(|(id, origin)| Some((origin.number, stages[id].as_ref()?.checksum())));
        let (now, saves) = (step.now, step.snapshot.is_some());
        let order = StepOrder { owner: owner.unwrap_or(0), source, most, chunk, now, saves };
        if let Some(snapshot) = &step.snapshot {
            steps.set_snapshot(step.number, snapshot.clone());
        }
        self.alarms = self.alarms.split_off(&now);
        steps.peers.tell_all(&Message::Order(Order::Step(order)));
        Some(Taken { order, origin: step.origin.clone(), ticket: Box::new(step) })
    }

    fn catch_up(&mut self, steps: &Steps<'_>) {
        let control = &steps.shared.control;
        let relay = |source, process, standing| {
            steps
                .peers
                .tell_all(&Message::Order(Order::Standing(source, process, standing)));
        };
        for (process, note) in steps.peers.notes.try_iter() {
            match note {
                Note::Ready(source, count) => self.requests[source][process] += count,
                Note::Took(step, load) => control.correct_load(step, load),
                Note::Standing(source, standing) => {
                    steps.learn(source, process, standing.clone());
                    relay(source, process, standing);
                }
                Note::Alarm(time) => drop(self.alarms.insert(time)),
                Note::AskForSnapshot => control.ask_for_snapshot(),
                Note::Stop => {
                    self.stopped_by.get_or_insert(process);
                    control.wind_down();
                }
            }
        }
        for (source, standing) in steps.changes(&mut self.told) {
            relay(source, 0, standing);
        }
        self.alarms.first().inspect(|&&time| control.wake_after(time));
    }

    /// Also gives the process that is to run the step.
    fn fetch(
        &mut self,
        division: Division,
        (source, most): (StageId, usize),
        stages: &mut [Slot<'_>],
    ) -> (usize, Fetched) {
        let (turn, requests) = (&mut self.turns[source], &mut self.requests[source]);
        if division != Division::Partitions {
            let fetched = fetch(stages, source, most);
            if division == Division::Undivided || !matches!(fetched, Fetched::Chunk(..)) {
                return (0, fetched);
            }
            *turn = (*turn + 1) % requests.len();
            if let Some(stage) = stages[source].as_mut().filter(|_| *turn > 0) {
                stage.discard().expect("it has fetched a chunk");
            }
            return (*turn, fetched);
        }
        for _ in 0..requests.len() {
            *turn = (*turn + 1) % requests.len();
            if let Some(left) = requests[*turn].checked_sub(1) {
                requests[*turn] = left;
                // Only that process will know where its records are from.
                return (*turn, Fetched::Elsewhere(Load { records: most, bytes: 0 }));
            }
            if *turn == 0 {
                match fetch(stages, source, most) {
                    Fetched::Nothing => {}
                    fetched => return (0, fetched),
                }
            }
        }
        (0, Fetched::Nothing)
    }

    pub(super) fn end(&self, steps: &Steps<'_>) -> Option<usize> {
        let control = &steps.shared.control;
        let stopped_by = control.has_open_sources().then(|| self.stopped_by.unwrap_or(0));
        if !control.has_failed() {
            steps.peers.tell_all(&Message::Order(Order::End(stopped_by)));
        }
        stopped_by
    }
}
