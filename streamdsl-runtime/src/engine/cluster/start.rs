//! Restores a job and opens its inputs and outputs, in step with the other processes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::keeper::Gatherer;
use super::link::Peers;
use super::message::{self, Message, Reply};
use crate::base::Error;
use crate::checkpoint::{Checkpoint, Class, Label, Stored};
use crate::connector::{Division, Opening};
use crate::dataflow::StageId;
use crate::engine::core::Shared;
use crate::engine::core::checkpoints::Checkpointer;
use crate::engine::core::restore::{Restored, Restorer, is_same, refuse};
use crate::stage::Role;
use crate::time::Timestamp;

pub(super) struct Started<'j> {
    pub(super) checkpointer: Option<Checkpointer<Gatherer<'j>>>,
    pub(super) restored: Restored,
    /// For each stage.
    pub(super) divisions: Vec<Division>,
    /// It is set whenever a source that had nothing may have something.
    pub(super) has_news: Arc<AtomicBool>,
}

pub(super) fn start<'j>(shared: &Shared<'_>, peers: &'j Peers<'j>) -> Result<Started<'j>, Error> {
    let (has_news, mut opening) = (Arc::new(AtomicBool::new(true)), shared.opening());
    let (news, wake) = (has_news.clone(), opening.wake.clone());
    opening.wake = Arc::new(move || {
        news.store(true, SeqCst);
        wake();
    });
    let leads = shared.share.process == 0;
    let (checkpointer, mut restored, divisions) = if leads {
        lead(shared, peers, &mut opening)?
    } else {
        follow(shared, peers, &mut opening)?
    };
    opening.forgoes_input = restored.forgoes_input || !shared.settings.accepted.is_empty();
    // Transactional sinks open all at once, since one may wait for a transaction that another process
    // is to settle. Of the rest, the leader's come first: a mistake must not cost the user a file.
    let commits = |id: StageId| {
        shared.built.stages[id]
            .persistence()
            .is_ok_and(|its| its.label.is_some() && its.repeats_in.is_some())
    };
    for (is_own_turn, transactional) in [(true, true), (leads, false), (!leads, false)] {
        peers.meet()?;
        if is_own_turn && !restored.is_finished {
            shared
                .open(&mut opening, |id| !shared.is_source(id) && commits(id) == transactional)?;
        }
    }
    peers.meet()?;
    restored.take_in(opening);
    Ok(Started { checkpointer, restored, divisions, has_news })
}

type Outset<'j> = (Option<Checkpointer<Gatherer<'j>>>, Restored, Vec<Division>);

fn lead<'j>(
    shared: &Shared<'_>,
    peers: &'j Peers<'j>,
    opening: &mut Opening,
) -> Result<Outset<'j>, Error> {
    let (checkpointer, restored) = Checkpointer::open(shared)?;
    let Restored { resumes, is_finished, .. } = restored;
    let mut divisions = vec![Division::Undivided; shared.built.stages.len()];
    if !is_finished {
        shared.open(opening, |id| shared.is_source(id))?;
        divisions = shared.built.stages.iter().map(|stage| stage.division()).collect();
    }
    let states = restored.states.iter().flatten().cloned().collect();
    let checkpoint = Checkpoint {
        taken_at: Timestamp::MIN,
        is_initial: !resumes,
        awaits_repair: false,
        states,
        losses: Default::default(),
    };
    let checkpoint = message::pack(&checkpoint);
    let start = Reply::Start { checkpoint, is_finished, divisions: divisions.clone() };
    peers.tell_all(&Message::Reply(start));
    let checkpointer = checkpointer.map(|Checkpointer { keeper, labels, initial }| Checkpointer {
        initial,
        keeper: Gatherer { peers, store: Some(keeper) },
        labels,
    });
    Ok((checkpointer, restored, divisions))
}

fn follow<'j>(
    shared: &Shared<'_>,
    peers: &'j Peers<'j>,
    opening: &mut Opening,
) -> Result<Outset<'j>, Error> {
    let Some(Reply::Start { checkpoint, is_finished, divisions }) = peers.hear_leader() else {
        return Err(Error::cancelled());
    };
    let checkpoint = message::unpack(checkpoint)?;
    let mut restored =
        Restored { resumes: !checkpoint.is_initial, is_finished, ..Restored::default() };
    let mut checkpointer = None;
    if shared.settings.checkpoint_dir.is_some() {
        let restorer = Restorer::new(&shared.built, &shared.settings)?;
        let situation = restorer.situation(&checkpoint);
        for (id, label) in restorer.labels.iter().enumerate() {
            let own = own_state(shared, &checkpoint, label.as_ref(), divisions[id]);
            let restore = |own| {
                restore(shared, restorer.give(id, &own, &situation), own, &mut restored.warnings)
            };
            restored.states.push(own.map(restore).transpose()?.flatten());
        }
        let (keeper, labels) = (Gatherer { peers, store: None }, restorer.labels);
        checkpointer = Some(Checkpointer { keeper, labels, initial: None });
    }
    shared.open(opening, |id| divisions[id] != Division::Undivided)?;
    for (stage, &division) in shared.built.stages.iter().zip(&divisions) {
        if stage.division() != division
            && let Role::Source(outline) = stage.role()
        {
            return Err(different_input().in_operator(outline.site()));
        }
    }
    Ok((checkpointer, restored, divisions))
}

pub(super) fn different_input() -> Error {
    Error::invalid("its input is not the one that process 0 reads; all must see the same files")
}

fn own_state(
    shared: &Shared<'_>,
    checkpoint: &Checkpoint,
    label: Option<&Label>,
    division: Division,
) -> Option<Stored> {
    let whole = checkpoint
        .states
        .iter()
        .find(|stored| label.is_some_and(|label| is_same(label, &stored.label)))?;
    let is_the_leaders = whole.label.class == Class::Source && division == Division::Undivided;
    whole.for_process(shared.share.process).filter(|_| !is_the_leaders)
}

/// Gives the state back, unless it is dropped. A source's must be dropped by all or by none.
fn restore(
    shared: &Shared<'_>,
    given: Result<Vec<String>, Error>,
    own: Stored,
    warnings: &mut Vec<String>,
) -> Result<Option<Stored>, Error> {
    let Label { class, name, .. } = &own.label;
    match given {
        Ok(accepted) => {
            warnings.extend(accepted);
            Ok(Some(own))
        }
        Err(why) if *class == Class::Sink && shared.settings.droppable.contains(name) => {
            warnings.push(format!("this process's part of {name:?} is dropped: {why}"));
            Ok(None)
        }
        Err(why) => Err(refuse(&own.label, why, None).during("cannot restore the checkpoint")),
    }
}
