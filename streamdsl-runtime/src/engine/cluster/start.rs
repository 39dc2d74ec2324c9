//! Restores a job and opens its inputs and outputs, in step with the other processes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::checkpoint_writer::{GatheringWriter, not_shared};
use super::link::Peers;
use super::message::{self, LinkMessage, Reply};
use crate::base::{Error, Result};
use crate::checkpoint::{Checkpoint, Class, Label, Store, StoredState, storage_at};
use crate::connector::{Division, InputFingerprint, OpenContext};
use crate::dataflow::StageId;
use crate::engine::core::SharedJob;
use crate::engine::core::checkpoints::Checkpointer;
use crate::engine::core::restore::{Restored, Restorer, is_same, refuse};
use crate::stage::Role;
use crate::time::Timestamp;

/// What a process has once all processes have restored the job and opened their sources and sinks.
pub(super) struct Started<'j> {
    pub(super) checkpointer: Option<Checkpointer<GatheringWriter<'j>>>,
    pub(super) restored: Restored,
    /// For each stage, how its input is divided among the processes.
    pub(super) divisions: Vec<Division>,
    /// Set whenever a source that had nothing may now have records. A follower then asks for a step.
    pub(super) has_news: Arc<AtomicBool>,
}

/// The leader restores the job and opens its sources first. The followers then do so from what it sends,
/// and last all processes open their sinks.
pub(super) fn start<'j>(shared: &SharedJob<'_>, peers: &'j Peers<'j>) -> Result<Started<'j>> {
    let (has_news, mut context) = (Arc::new(AtomicBool::new(true)), shared.context());
    let (news, wake) = (has_news.clone(), context.wake.clone());
    context.wake = Arc::new(move || {
        news.store(true, SeqCst);
        wake();
    });
    let leads = shared.share.process == 0;
    let (checkpointer, mut restored, divisions) = if leads {
        lead(shared, peers, &mut context)?
    } else {
        follow(shared, peers, &mut context)?
    };
    context.forgoes_input = restored.forgoes_input || !shared.settings.accepted.is_empty();
    // All processes open their transactional sinks at once, since one may wait for a transaction that
    // another process is to settle. The other sinks open on the leader first, so that a mistake is found
    // before the followers have touched any file.
    let commits = |id: StageId| {
        shared.built.stages[id]
            .persistence()
            .is_ok_and(|its| its.label.is_some() && its.repeats_in.is_some())
    };
    for (is_own_turn, transactional) in [(true, true), (leads, false), (!leads, false)] {
        peers.barrier()?;
        if is_own_turn && !restored.is_finished {
            shared
                .open(&mut context, |id| !shared.is_source(id) && commits(id) == transactional)?;
        }
    }
    peers.barrier()?;
    restored.add_findings(context);
    Ok(Started { checkpointer, restored, divisions, has_news })
}

type StartState<'j> = (Option<Checkpointer<GatheringWriter<'j>>>, Restored, Vec<Division>);

/// The leader's start: restores the checkpoint, opens the sources, and sends the outcome to the
/// followers.
fn lead<'j>(
    shared: &SharedJob<'_>,
    peers: &'j Peers<'j>,
    context: &mut OpenContext,
) -> Result<StartState<'j>> {
    let (checkpointer, restored) = Checkpointer::open(shared)?;
    let Restored { resumes, is_finished, .. } = restored;
    let mut divisions = vec![Division::Undivided; shared.built.stages.len()];
    if !is_finished {
        shared.open(context, |id| shared.is_source(id))?;
        divisions = shared.built.stages.iter().map(|stage| stage.division()).collect();
    }
    let states = restored.states.iter().flatten().cloned().collect();
    let checkpoint = Checkpoint {
        taken_at: Timestamp::MIN,
        is_initial: !resumes,
        awaits_repair: false,
        states,
        losses: Default::default(),
        history: Default::default(),
    };
    let checkpoint = message::pack(&checkpoint);
    let plan = restored.start.clone().into();
    let run = shared.settings.access.run.get().copied();
    let start = Reply::Start { checkpoint, is_finished, divisions: divisions.clone(), plan, run };
    peers.tell_all(&LinkMessage::Reply(start));
    let gathering = |Checkpointer { writer, labels, initial, history }| -> Result<_> {
        Ok(Checkpointer {
            initial,
            history,
            writer: gathering_writer(shared, peers, Some(writer))?,
            labels,
        })
    };
    let checkpointer = checkpointer.map(gathering).transpose()?;
    Ok((checkpointer, restored, divisions))
}

/// A follower's start: restores its part of the leader's checkpoint, and opens the divided sources. Fails
/// if a source's input differs from the leader's.
fn follow<'j>(
    shared: &SharedJob<'_>,
    peers: &'j Peers<'j>,
    context: &mut OpenContext,
) -> Result<StartState<'j>> {
    let Some(Reply::Start { checkpoint, is_finished, divisions, plan, run }) = peers.hear_leader()
    else {
        return Err(Error::cancelled());
    };
    let (mut checkpoint, plan) = (message::unpack(checkpoint)?, *plan);
    let access = &shared.settings.access;
    run.inspect(|&run| _ = access.run.set(run));
    let chosen = plan.chosen_folder.as_deref().map(Path::new);
    if let Some(directory) = chosen.or(shared.settings.checkpoint_dir.as_deref()) {
        checkpoint
            .open_tables(&storage_at(directory, access)?, access, false)?
            .map_err(not_shared)?;
    }
    let mut restored =
        Restored { resumes: !checkpoint.is_initial, is_finished, ..Restored::default() }
            .started_by(plan.clone());
    let mut checkpointer = None;
    if shared.settings.checkpoint_dir.is_some() {
        let mut restorer = Restorer::new(&shared.built, &shared.settings)?;
        restorer.follow_plan(plan)?;
        let summary = restorer.summary(&checkpoint);
        for (id, label) in restorer.labels.iter().enumerate() {
            let own = own_state(shared, &checkpoint, label.as_ref(), divisions[id]);
            let restore = |own| {
                restore(shared, restorer.give(id, &own, &summary), own, &mut restored.warnings)
            };
            restored.states.push(own.map(restore).transpose()?.flatten());
        }
        let (writer, labels) = (gathering_writer(shared, peers, None)?, restorer.labels);
        checkpointer =
            Some(Checkpointer { writer, labels, initial: None, history: restorer.history });
    }
    shared.open(context, |id| divisions[id] != Division::Undivided)?;
    for (stage, &division) in shared.built.stages.iter().zip(&divisions) {
        if stage.division() != division
            && let Role::Source(outline) = stage.role()
        {
            return Err(InputFingerprint::mismatch().in_operator(outline.site()));
        }
    }
    Ok((checkpointer, restored, divisions))
}

/// Only the leader has a `store`.
fn gathering_writer<'j>(
    shared: &SharedJob<'_>,
    peers: &'j Peers<'j>,
    store: Option<Store>,
) -> Result<GatheringWriter<'j>> {
    let directory = shared
        .settings
        .checkpoint_dir
        .as_deref()
        .expect("the job has checkpoints");
    let access = shared.settings.access.clone();
    Ok(GatheringWriter { peers, store, directory: storage_at(directory, &access)?, access })
}

/// This follower's part of the state with `label`. It has none of a source that only the leader reads.
fn own_state(
    shared: &SharedJob<'_>,
    checkpoint: &Checkpoint,
    label: Option<&Label>,
    division: Division,
) -> Option<StoredState> {
    let whole = checkpoint
        .states
        .iter()
        .find(|stored| label.is_some_and(|label| is_same(label, &stored.label)))?;
    let is_the_leaders = whole.label.class == Class::Source && division == Division::Undivided;
    whole.for_process(shared.share.process).filter(|_| !is_the_leaders)
}

/// Acts on `given`, the outcome of giving a stage this follower's state. Returns the state unless it is
/// dropped. Only a sink's can be dropped here, since a source's must be dropped by all processes or by
/// none.
fn restore(
    shared: &SharedJob<'_>,
    given: Result<Vec<String>>,
    own: StoredState,
    warnings: &mut Vec<String>,
) -> Result<Option<StoredState>> {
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
