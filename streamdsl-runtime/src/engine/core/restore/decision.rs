//! Decides what becomes of each state of a checkpoint, and words the remedy for one that is refused.

use std::collections::BTreeSet;
use std::path::Path;

use super::fit::{changed_facts, fits};
use super::followers::Family;
use super::names::unowned_advice;
use super::{Restorer, is_broadcast, is_junction, is_same, tables, title};
use crate::base::{Error, Result, catch};
use crate::checkpoint::{
    ChangePolicy, Checkpoint, Class, Label, RestoreContext, StartKind, StoredState, refusal,
};
use crate::dataflow::{Setup, StageId};
use crate::time::Grid;

/// What becomes of one state of a checkpoint.
pub(super) enum RestoreDecision {
    /// The stage gets the state, in today's layout. The texts are warnings of the changes that were
    /// accepted.
    Restored(StageId, Box<StoredState>, Vec<String>),
    /// The state cannot be restored, for this reason, and `--drop-state` names it.
    Dropped(Error),
    /// The stage builds a lookup's table, which the user has asked to load anew.
    Reloaded,
    /// Nothing is lost without the state. It does not fit, but is from before the first record, or it is
    /// that of another job's output.
    Ignored,
    /// The job must not start. This has the reason, and the remedy unless the reason includes one.
    Refused(Error, Option<String>),
}

/// What the decision on one state needs to know of the checkpoint as a whole.
pub(in crate::engine) struct CheckpointSummary {
    /// Whether the checkpoint is from before the first record.
    is_initial: bool,
    awaits_repair: bool,
    /// Whether all sources had ended.
    is_finished: bool,
    /// Whether the job has finished and uses event time, so that any further record would be late.
    has_time_ended: bool,
    /// The stages of the lookup tables that the user has asked to load anew.
    reloaded: BTreeSet<StageId>,
    /// The job's labels that the checkpoint has no state for.
    new_labels: Vec<Label>,
}

impl Restorer<'_, '_> {
    pub(in crate::engine) fn summary(&self, checkpoint: &Checkpoint) -> CheckpointSummary {
        let is_finished = self.is_finished(checkpoint.states.iter());
        let is_named = |stage: &StageId| {
            let name = self.labels[*stage].as_ref().map(|label| &label.name);
            self.accepted
                .iter()
                .chain(self.droppable)
                .any(|named| Some(named) == name)
        };
        let named = (0..self.labels.len()).filter(|stage| !is_finished && is_named(stage));
        let no_grids = vec![Grid::Never; self.labels.len()];
        let uses_event_time = self
            .built
            .stages
            .iter()
            .any(|stage| stage.grid(&no_grids) != Grid::Never);
        let is_new =
            |label: &&Label| !checkpoint.states.iter().any(|stored| is_same(label, &stored.label));
        CheckpointSummary {
            is_initial: checkpoint.is_initial,
            awaits_repair: checkpoint.awaits_repair,
            is_finished,
            has_time_ended: is_finished && uses_event_time,
            reloaded: named
                .flat_map(|source| tables::built_from(self.built, source))
                .flatten()
                .collect(),
            new_labels: self.labels.iter().flatten().filter(is_new).cloned().collect(),
        }
    }

    /// A decision for each of the checkpoint's states, in their order. Sources and sinks are given their
    /// states on the way.
    pub(super) fn decisions(
        &self,
        checkpoint: &Checkpoint,
        is_trial: bool,
    ) -> Result<Vec<RestoreDecision>> {
        let (summary, families) = (self.summary(checkpoint), self.families(checkpoint));
        let mut decisions =
            Vec::from_iter(checkpoint.states.iter().enumerate().map(|(at, stored)| {
                let family = families.iter().find(|family| family.shares(at));
                self.decision(stored, &summary, family, is_trial)
            }));
        // Before the first record, no member has a row.
        for family in families.iter().filter(|_| !summary.is_initial) {
            self.keep_in_step(family, &mut decisions, &summary)?;
        }
        Ok(decisions)
    }

    /// `--drop-state` drops only state that cannot be restored, so it is safe to leave in a script.
    /// An operator's state is decoded here only if `is_trial`, or to see whether it must be dropped.
    fn decision(
        &self,
        stored: &StoredState,
        summary: &CheckpointSummary,
        family: Option<&Family<'_>>,
        is_trial: bool,
    ) -> RestoreDecision {
        let drop_advice = |label| family.map_or_else(|| drop_advice(label), Family::drop_advice);
        let Label { class, name, .. } = &stored.label;
        let may_drop =
            self.droppable.contains(name) && !(*class == Class::Source && summary.has_time_ended);
        let misfit = |why, remedy| {
            if may_drop {
                RestoreDecision::Dropped(why)
            } else {
                RestoreDecision::Refused(why, remedy)
            }
        };
        let is_owner = |label: &Option<Label>| {
            label.as_ref().is_some_and(|label| is_same(label, &stored.label))
        };
        let owner = self.labels.iter().position(is_owner);
        if owner.is_some_and(|stage| summary.reloaded.contains(&stage)) {
            return RestoreDecision::Reloaded;
        }
        let is_view =
            |stage: StageId| self.built.stages[stage].persistence().is_ok_and(|its| its.is_by_key);
        if self.plan.kind == StartKind::SecondJob
            && *class == Class::Sink
            && !owner.is_some_and(is_view)
        {
            return RestoreDecision::Ignored;
        }
        let fitted = owner
            .ok_or_else(|| self.why_unowned(&stored.label))
            .and_then(|stage| Ok((stage, self.fitted(stage, stored)?)));
        let (stage, stored) = match fitted {
            Ok(fitted) => fitted,
            Err(_) if summary.is_initial => return RestoreDecision::Ignored,
            Err(why) if owner.is_none() && *class != Class::Operator => {
                return misfit(why, Some(unowned_advice(&stored.label, &summary.new_labels)));
            }
            Err(why) => return misfit(why, Some(drop_advice(&stored.label))),
        };

        let mut accepted = Vec::new();
        let label = self.labels[stage].as_ref().expect("it was found by its label");
        match changed_facts(&stored.label, label, &self.labels) {
            None => {}
            Some(_) if summary.is_initial => return RestoreDecision::Ignored,
            Some(change) if self.accepted.contains(name) => {
                accepted.push(format!("the state of {} is kept, though {change}", title(label)));
            }
            Some(change) => {
                let keep =
                    format!("If the state is still right, `--accept-change {name:?}` keeps it");
                return misfit(refusal(change), Some(format!("{}. {keep}", drop_advice(label))));
            }
        }
        if let Some(own) = stored.for_process(self.share.process) {
            match self.give(stage, &own, summary) {
                Ok(notes) => accepted.extend(notes),
                Err(_) if summary.is_initial && self.commits(stage) => {
                    return RestoreDecision::Ignored;
                }
                Err(why) => {
                    let remedy =
                        family.map(Family::drop_advice).or_else(|| self.order_advice(stage));
                    return misfit(why, remedy);
                }
            }
        }
        if *class == Class::Operator
            && (is_trial || may_drop)
            && let Err(why) = self.decode(stage, &stored)
        {
            return misfit(why, Some(drop_advice(label)));
        }
        RestoreDecision::Restored(stage, stored.into(), accepted)
    }

    /// The state in today's layout, if the stage can take it at all.
    fn fitted(&self, stage: StageId, stored: &StoredState) -> Result<StoredState> {
        let label = self.labels[stage].as_ref().expect("it was found by its label");
        let stored = stored.migrated(label)?;
        fits(&stored.label, label)?;
        let parts = stored.sections.len();
        if label.class == Class::Sink && parts > self.share.processes {
            return Err(refusal(format!(
                "{parts} processes wrote a part of it each, and it cannot go on with fewer (to \
                 shrink a job, stop it by a signal, or rows may repeat, and give it new outputs)"
            )));
        }
        Ok(stored)
    }

    /// Gives a source or a sink this process's part of its state, and lists the changes that it has
    /// accepted.
    pub(in crate::engine) fn give(
        &self,
        stage: StageId,
        own: &StoredState,
        summary: &CheckpointSummary,
    ) -> Result<Vec<String>> {
        let name = &own.label.name;
        let change_policy = if summary.is_finished {
            ChangePolicy::None(format!("The job has finished. {}", how_to_run_anew(self.directory)))
        } else if let Some(holders) = tables::built_from(self.built, stage)
            && !summary.is_initial
        {
            ChangePolicy::None(format!(
                "Put the input back as it was, or pass `--accept-change {name:?}` to load the {} anew",
                if holders
                    .iter()
                    .any(|&holder| is_broadcast(&*self.built.stages[holder]))
                {
                    "broadcast state"
                } else {
                    "lookup's table"
                }
            ))
        } else if self.accepted.contains(name) {
            ChangePolicy::Accepted
        } else {
            ChangePolicy::Offered
        };
        let restore_context = RestoreContext {
            name,
            has_ended: own.is_ended_source() || summary.is_finished,
            awaits_repair: summary.awaits_repair,
            directory: self.directory,
            access: self.access.clone(),
            change_policy,
            start_kind: self.plan.kind,
            accepted: Default::default(),
        };
        catch(|| self.built.stages[stage].restore(own, &restore_context))?;
        Ok(restore_context.accepted.into_inner())
    }

    /// Whether the stage is a sink that cannot take its rows back.
    fn commits(&self, stage: StageId) -> bool {
        self.built.stages[stage]
            .persistence()
            .is_ok_and(|its| its.repeats_in.is_some())
    }

    /// Tests an operator's state, by restoring it into a throwaway copy of the stage.
    fn decode(&self, stage: StageId, stored: &StoredState) -> Result<()> {
        let (grids, ordered) =
            (&vec![Grid::Never; self.labels.len()], &vec![false; self.labels.len()]);
        let setup = &Setup {
            worker: 0,
            workers: 1,
            threads: 1,
            batch_size: 1,
            grids,
            ordered,
            is_stopping: &false.into(),
            turn: None,
            budget: None,
        };
        let factory = &*self.built.stages[stage];
        let decode = |part: &StoredState| catch(|| factory.instantiate(setup).restore(part, setup));
        // A junction tells its sections by their order.
        if is_junction(factory) {
            return decode(stored);
        }
        // The state may not fit in memory, so each section gets a copy of its own.
        stored.each_section(|section| {
            let part =
                StoredState::new(stored.label.clone(), stored.watermark, vec![section.clone()]);
            decode(&part)
        })
    }
}

/// The advice on how to run a finished job again.
pub(in crate::engine) fn how_to_run_anew(directory: Option<&Path>) -> String {
    let directory = directory.map_or("its checkpoints".into(), |path| path.display().to_string());
    format!(
        "To run it anew, remove {directory}, and move its outputs away (`--overwrite` replaces one that does not roll)"
    )
}

/// The remedy for a state that no stage can take: undo the change, or drop the state at the cost given.
pub(in crate::engine) fn drop_advice(label: &Label) -> String {
    let drop_advice = match label.class {
        Class::Source => {
            "Undo the change, or forget how far that input was read, so that one of this name is read from its beginning,"
        }
        Class::Operator => "Undo the change, or go on without that state",
        Class::Sink => {
            "Undo the change, or leave the earlier rows where they are, and write the rest to a new output,"
        }
    };
    format!("{drop_advice} with `--drop-state {:?}`", label.name)
}
