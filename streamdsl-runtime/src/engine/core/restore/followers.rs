//! Keeps an updating table in step with its followers: the states that are made of its changes.
//!
//! A follower that started empty would be told to retract rows that it never had. One that outlived
//! its table would keep rows that nothing retracts.

use std::collections::BTreeMap;

use super::decision::{CheckpointSummary, RestoreDecision};
use super::{Restorer, is_same, title};
use crate::base::Result;
use crate::checkpoint::{Checkpoint, Class, Label, StateEncoder, StoredState, refusal};
use crate::dataflow::StageId;
use crate::stage::BuiltJob;

/// The subject of the fact that names a follower's table.
pub(super) const TABLE: &str = "table";

/// A table, its followers, their followers and so on, in the order of the flow. A join brings the families
/// of its two tables together. A member has `None` if the checkpoint has no state for it.
pub(super) struct Family<'c>(BTreeMap<StageId, Option<MemberState<'c>>>);

/// A member's state, and its index among the checkpoint's states.
#[derive(Clone, Copy)]
struct MemberState<'c> {
    at: usize,
    stored: &'c StoredState,
}

impl MemberState<'_> {
    fn has_rows(self) -> bool {
        self.stored.sections.iter().any(|section| !section.bytes().is_empty())
            || self.stored.tables.iter().any(|tables| tables.header.live.buckets > 0)
    }
}

impl<'c> Family<'c> {
    fn members(&self) -> impl Iterator<Item = MemberState<'c>> {
        self.0.values().flatten().copied()
    }

    /// Whether the checkpoint's state at index `at` belongs to this family, and is not its only one.
    pub(super) fn shares(&self, at: usize) -> bool {
        self.members().count() > 1 && self.members().any(|state| state.at == at)
    }

    /// The remedy when one of the family's states cannot be restored: undo the change, or drop them all.
    pub(super) fn drop_advice(&self) -> String {
        let flag = |state: MemberState<'_>| format!("--drop-state {:?}", state.stored.label.name);
        format!(
            "Undo the change, or start the table and all that takes its changes empty, with `{}`",
            Vec::from_iter(self.members().map(flag)).join(" ")
        )
    }
}

/// Gives each follower's label the name of its table, or for a join the names of both.
pub(super) fn add_tables(labels: &mut [Option<Label>], built: &BuiltJob<'_>) {
    for tables in built.followers.chunk_by(|a, b| a.0 == b.0) {
        let names = tables
            .iter()
            .filter_map(|&(_, table)| Some(&*labels[table].as_ref()?.name));
        let fact = [(TABLE.into(), Vec::from_iter(names).join(" and "))].into();
        let follower = &mut labels[tables[0].0];
        *follower = follower.take().map(|label| label.with_facts(fact));
    }
}

impl Restorer<'_, '_> {
    /// Groups the job's tables and followers into families, and finds their states in the checkpoint.
    pub(super) fn families<'c>(&self, checkpoint: &'c Checkpoint) -> Vec<Family<'c>> {
        let member = |stage: StageId| {
            let mut states = checkpoint.states.iter().enumerate();
            let found = states.find(|(_, stored)| is_same(self.label(stage), &stored.label));
            (stage, found.map(|(at, stored)| MemberState { at, stored }))
        };
        let mut families = Vec::<Family<'_>>::new();
        for &(follower, table) in &self.built.followers {
            let mut joined = Family([table, follower].map(member).into());
            let is_related = |family: &mut Family<'_>| {
                [table, follower].iter().any(|its| family.0.contains_key(its))
            };
            joined
                .0
                .extend(families.extract_if(.., is_related).flat_map(|family| family.0));
            families.push(joined);
        }
        families
    }

    /// If one member would start empty while its table or follower keeps rows, drops the kept states too.
    /// That needs `--drop-state` for each of them, and the restore is refused otherwise.
    pub(super) fn keep_in_step(
        &self,
        family: &Family<'_>,
        decisions: &mut [RestoreDecision],
        summary: &CheckpointSummary,
    ) -> Result<()> {
        // The remedy of such a refusal names the whole family already.
        if family
            .members()
            .any(|state| matches!(decisions[state.at], RestoreDecision::Refused(..)))
        {
            return Ok(());
        }
        let kept = |stage: StageId| {
            family.0[&stage]
                .filter(|state| matches!(decisions[state.at], RestoreDecision::Restored(..)))
        };
        let links = self.built.followers.iter();
        let gap =
            links
                .filter(|link| family.0.contains_key(&link.0))
                .find_map(|&(follower, table)| {
                    let (empty, full, rows) = match (kept(table), kept(follower)) {
                        (Some(rows), None) if !self.is_added_by_upgrade(follower, rows) => {
                            (follower, table, rows)
                        }
                        (None, Some(rows)) => (table, follower, rows),
                        _ => return None,
                    };
                    let [empty, full] = [empty, full].map(|stage| title(self.label(stage)));
                    rows.has_rows().then(|| {
                        format!("{empty} would start empty, out of step with the rows of {full}")
                    })
                });
        let Some(gap) = gap else { return Ok(()) };

        let rest = Vec::from_iter(family.0.keys().filter_map(|&stage| Some((stage, kept(stage)?))));
        let is_named = |state: &MemberState<'_>| self.droppable.contains(&state.stored.label.name);
        if let Some((_, state)) = rest.iter().find(|(_, state)| !is_named(state)) {
            decisions[state.at] =
                RestoreDecision::Refused(refusal(gap), Some(family.drop_advice()));
            return Ok(());
        }
        for (stage, MemberState { at, stored }) in rest {
            if stored.label.class == Class::Sink {
                // Deciding has already given the view its rows, so give it an empty state in their place.
                let empty = StoredState {
                    sections: vec![StateEncoder::default().finish()],
                    ..stored.clone()
                };
                self.give(stage, &empty, summary)?;
            }
            decisions[at] = RestoreDecision::Dropped(refusal(&gap));
        }
        Ok(())
    }

    /// Whether the follower is a `to_upsert_stream`, for which version 1 checkpoints have no state. It
    /// may start empty, since it can do without the keys of the older rows.
    fn is_added_by_upgrade(&self, follower: StageId, table: MemberState<'_>) -> bool {
        table.stored.label.facts.is_none() && self.label(follower).operator == "to_upsert_stream"
    }

    fn label(&self, stage: StageId) -> &Label {
        self.labels[stage]
            .as_ref()
            .expect("tables and their followers have state")
    }
}
