//! The stages of a job while it is being built.

use std::collections::{BTreeMap, BTreeSet};

use super::id::Ids;
use crate::base::{Error, Result, Site};
use crate::checkpoint::StageNotes;
use crate::dataflow::StageId;
use crate::stage::{BuiltJob, StageFactory, Vacant};

/// The stages of a job while it is being built.
///
/// A stage's number is reserved when its input is known, which keeps the numbers in the order of
/// the flow. It is filled once its chain has reached a sink or the next exchange.
#[derive(Default)]
pub struct Graph<'a> {
    stages: Vec<Result<Box<dyn StageFactory + 'a>, Site>>,
    /// Forks, which can be closed only when no more branches can come.
    forks: Vec<Box<dyn FnOnce(&mut Self) + 'a>>,
    error: Option<Error>,
    pub(super) ids: Ids,
    stage_notes: BTreeMap<StageId, StageNotes>,
    followers: Vec<(StageId, StageId)>,
    /// The numbers of the sources that have no id.
    pub(super) source_numbers: BTreeSet<u32>,
}

impl<'a> Graph<'a> {
    pub(super) fn reserve(&mut self, site: Site) -> StageId {
        self.stages.push(Err(site));
        self.stages.len() - 1
    }

    /// The number that `reserve` gives next.
    pub(super) fn next_stage(&self) -> StageId {
        self.stages.len()
    }

    /// The number in the name that a new source has unless it gets an id: the first that is free.
    pub(super) fn number_source(&mut self) -> u32 {
        let is_free = |number: &u32| {
            !self.source_numbers.contains(number) && !self.ids.contains(&format!("source-{number}"))
        };
        let number = (1..).find(is_free).expect("there are only so many sources");
        self.source_numbers.insert(number);
        number
    }

    /// Gives a stage that nothing refers to yet the latest number.
    pub(super) fn move_to_end(&mut self, id: StageId, site: Site) -> StageId {
        if id + 1 == self.stages.len() {
            return id;
        }
        self.fill(id, Vacant);
        if let Some(stage_notes) = self.stage_notes.remove(&id) {
            self.note_next(stage_notes);
        }
        self.reserve(site)
    }

    /// For the stage that is reserved next.
    pub(super) fn note_next(&mut self, stage_notes: StageNotes) {
        self.stage_notes.insert(self.stages.len(), stage_notes);
    }

    /// The notes so far of the stage that is reserved next.
    pub(super) fn next_notes(&mut self) -> &mut StageNotes {
        self.stage_notes.entry(self.stages.len()).or_default()
    }

    /// The stage that is reserved next takes the changes of this one's table.
    pub(super) fn next_follows(&mut self, table: StageId) {
        self.followers.push((self.stages.len(), table));
    }

    pub(super) fn fill(&mut self, id: StageId, stage: impl StageFactory + 'a) {
        self.stages[id] = Ok(Box::new(stage));
    }

    pub(super) fn close_later(&mut self, fork: impl FnOnce(&mut Self) + 'a) {
        self.forks.push(Box::new(fork));
    }

    /// Keeps the first refusal, for `Job::run` to return.
    pub(super) fn check(&mut self, site: Site, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.error.get_or_insert(error.in_operator(site));
        }
    }

    pub(super) fn finish(mut self) -> Result<BuiltJob<'a>> {
        while let Some(close) = self.forks.pop() {
            close(&mut self);
        }
        self.error.map_or(Ok(()), Err)?;
        let ids = (0..self.stages.len())
            .map(|stage| self.ids.get(stage).map(String::from))
            .collect();
        // An unfinished stage can leave those before it unfinished, so the last is the cause.
        if let Some(&site) = self.stages.iter().rev().find_map(|stage| stage.as_ref().err()) {
            return Err(never_sunk().in_operator(site));
        }
        let stages = self.stages.into_iter().flatten().collect();
        Ok(BuiltJob { stages, ids, stage_notes: self.stage_notes, followers: self.followers })
    }
}

pub(super) fn never_sunk() -> Error {
    Error::invalid("its stream never reaches a sink")
}
