//! Matches a checkpoint's states with a job's stages, or says why they do not match.
//!
//! The `Restorer` gives each stage with state a label, and pairs stages with stored states by the labels'
//! class and name. Then:
//!
//! - `decision` decides whether each state is restored, dropped or refused.
//! - `fit` compares a stored label with today's, for that decision.
//! - `followers` keeps an updating table in step with the states that are made of its changes.
//! - `tables` finds the stages of a lookup's table, which can be loaded anew instead.
//! - `start` puts a checkpoint of the user's choice in the newest one's place, and `moves` moves sources.
//! - `initial` gives an operator that has no stored state its first, from a file.
//! - `check` reports all these decisions without running the job.

mod check;
mod decision;
mod fit;
mod followers;
#[cfg(feature = "json")]
pub(crate) mod initial;
mod moves;
mod names;
mod start;
mod tables;

use std::path::{Path, PathBuf};

pub use self::check::RestoreCheck;
use self::decision::RestoreDecision;
pub(in crate::engine) use self::decision::{drop_advice, how_to_run_anew};
pub(in crate::engine) use self::start::StartPlan;
pub(crate) use self::start::StartSettings;
use super::Settings;
use crate::base::{Error, Result, Site, escaped};
use crate::checkpoint::{
    Checkpoint, Class, JobHistory, Label, StartKind, Store, StoredState, refusal,
    refuse_savepoint_as_directory,
};
use crate::connector::{OpenContext, Share};
use crate::objects::Access;
use crate::report::{Report, SavedLosses};
use crate::stage::{BuiltJob, Exchange, Persistence, Role, StageFactory};
use crate::time::Timestamp;

/// The outcome of a restore. The default is a start from the beginning.
#[derive(Default)]
pub(in crate::engine) struct Restored {
    /// For each stage, the state that it starts from.
    pub(in crate::engine) states: Vec<Option<StoredState>>,
    /// Whether the job goes on from the middle of its input.
    pub(in crate::engine) resumes: bool,
    /// Whether all sources had ended, so that there is nothing left to read.
    pub(in crate::engine) is_finished: bool,
    /// The processing time of the checkpoint, if the job resumes.
    pub(in crate::engine) taken_at: Option<Timestamp>,
    /// Whether some input may not be read again, so that rows which a sink takes back may not come again.
    pub(in crate::engine) forgoes_input: bool,
    /// Whether some state was dropped or has changed its meaning, which a checkpoint should record
    /// at once.
    pub(in crate::engine) has_changed: bool,
    pub(in crate::engine) warnings: Vec<String>,
    /// The counts of lost records up to the checkpoint.
    pub(in crate::engine) losses: SavedLosses,
    pub(in crate::engine) start: StartPlan,
}

impl Restored {
    /// Adds what the sinks have found as they were opened.
    pub(in crate::engine) fn add_findings(&mut self, context: OpenContext) {
        self.has_changed |= context.needs_checkpoint;
        self.warnings.extend(context.notes);
    }

    /// The report that the run starts with: the restore's warnings, and the losses of earlier runs.
    pub(in crate::engine) fn report(&self) -> Report {
        let mut report = Report::default();
        report.notes = self.warnings.clone();
        report.earlier = self.resumes.then(|| Box::new(self.losses.clone().into()));
        report
    }
}

/// Labels a job's stages, and restores a checkpoint into them.
pub(crate) struct Restorer<'r, 'a> {
    built: &'r BuiltJob<'a>,
    /// The names of the states that may be dropped.
    droppable: &'r [String],
    /// The names of the states whose changes the user has accepted.
    accepted: &'r [String],
    directory: Option<&'r Path>,
    access: &'r Access,
    /// Whether an output that no checkpoint accounts for may be replaced.
    overwrites: bool,
    share: Share,
    /// For each stage, its label if it has state.
    pub(in crate::engine) labels: Vec<Option<Label>>,
    /// Names a sink that cannot take rows back, if there is one. Falling back to an older checkpoint
    /// would repeat rows in it.
    repeats: Option<String>,
    asked: &'r StartSettings,
    plan: StartPlan,
    /// What the job's next checkpoints are to say of it.
    pub(in crate::engine) history: JobHistory,
}

impl<'r, 'a> Restorer<'r, 'a> {
    /// Names and labels the stages. Fails if the job cannot have checkpoints, as when a source cannot be
    /// read again.
    pub(crate) fn new(built: &'r BuiltJob<'a>, settings: &'r Settings<'_>) -> Result<Self> {
        let (droppable, share) = (&settings.droppable, settings.share);
        let (mut labels, mut repeats, mut ordinals) = (Vec::new(), None, [0; 3]);
        let mut history = JobHistory::default();
        settings.checkpoint_dir.as_deref().map_or(Ok(()), |directory| {
            refuse_savepoint_as_directory(directory, &settings.access)
        })?;
        for (stage, id) in built.stages.iter().zip(&built.ids) {
            let Persistence { mut label, repeats_in, is_by_key, forgets, claims } =
                stage.persistence()?;
            history.claims.extend(claims);
            if is_by_key && share.processes > 1 {
                return Err(Error::invalid(
                    "a job of several processes cannot have both a view and checkpoints",
                ));
            }
            if settings.checkpoint_dir.is_some() && !settings.is_timing {
                refuse_forgetful(&**stage, forgets)?;
            }
            repeats = repeats.or(repeats_in);
            if let Some(label) = label.as_mut().filter(|_| !is_junction(&**stage)) {
                // An id may be a generated name such as `operator-2`, so that a user can give an operator
                // the name that it has run under. Such names are skipped here.
                let word = names::class_word(label.class);
                let mut unnamed = std::iter::repeat_with(|| {
                    ordinals[label.class as usize] += 1;
                    format!("{word}-{}", ordinals[label.class as usize])
                });
                let is_free = |name: &String| !built.ids.iter().flatten().any(|id| id == name);
                label.name = id.clone().or_else(|| unnamed.find(is_free)).unwrap_or_default();
            }
            labels.push(label);
        }
        name_junctions(built, &mut labels);
        fit::add_notes(&mut labels, &built.stage_notes);
        followers::add_tables(&mut labels, built);
        Ok(Self {
            built,
            droppable,
            accepted: &settings.accepted,
            directory: settings.checkpoint_dir.as_deref(),
            access: &settings.access,
            overwrites: settings.overwrites,
            share,
            labels,
            repeats,
            asked: &settings.start,
            plan: StartPlan::default(),
            history,
        })
    }

    /// Restores the newest undamaged checkpoint in `store` if there is one, or the one that the user has
    /// named.
    pub(in crate::engine) fn load(&mut self, store: &mut Store) -> Result<Restored> {
        let found = self.choose_start(store.find()?)?;
        let fell_back = self.may_fall_back(&found.damaged, found.whole.is_some())?;
        let Some((path, checkpoint)) = found.whole else {
            return Ok(Restored::default().started_by(self.plan.clone()));
        };
        let mut restored = self
            .restore(checkpoint)
            .map_err(|error| error.during(format_args!("cannot restore {}", path.display())))?
            .started_by(self.plan.clone());
        restored.warnings.splice(..0, fell_back);
        if restored.is_finished {
            tracing::info!(
                "the job has finished already, says {}. {}",
                escaped(&path.to_string_lossy()),
                escaped(&how_to_run_anew(self.directory))
            );
        } else if restored.resumes {
            tracing::info!("resuming from {}", escaped(&path.to_string_lossy()));
        }
        Ok(restored)
    }

    /// Gives the sources and sinks their states. The workers decode those of the operators.
    pub(in crate::engine) fn restore(&self, checkpoint: Checkpoint) -> Result<Restored> {
        let (mut states, mut warnings, mut refusals) =
            (vec![None; self.labels.len()], Vec::new(), Vec::new());
        let (mut forgoes_input, mut has_changed) = (false, false);
        // A rewind cuts the outputs back, which must not happen for a state that then cannot be decoded.
        let is_trial = matches!(self.plan.kind, StartKind::Rewind { .. });
        for (stored, decision) in
            checkpoint.states.iter().zip(self.decisions(&checkpoint, is_trial)?)
        {
            let (warnings_before, is_source) =
                (warnings.len(), stored.label.class == Class::Source);
            match decision {
                RestoreDecision::Restored(stage, stored, accepted) => {
                    states[stage] = Some(*stored);
                    warnings.extend(accepted);
                }
                RestoreDecision::Dropped(why) => warnings
                    .push(format!("the state of {} is dropped: {why}", title(&stored.label))),
                RestoreDecision::Reloaded => has_changed = true,
                RestoreDecision::Ignored => {}
                RestoreDecision::Refused(why, remedy) => {
                    refusals.push(refuse(&stored.label, why, remedy).to_string())
                }
            }
            forgoes_input |= is_source && warnings.len() > warnings_before;
        }
        refusals.extend(
            self.newcomers(&checkpoint)
                .filter_map(Result::err)
                .map(|why| why.to_string()),
        );
        if let [first, others @ ..] = &refusals[..] {
            let and = |all: Error, next| all.with_line(format_args!("  and {next}"));
            return Err(others.iter().fold(refusal(first), and));
        }
        let is_finished = self.is_finished(states.iter().flatten());
        Ok(Restored {
            states,
            resumes: !checkpoint.is_initial,
            is_finished,
            taken_at: (!checkpoint.is_initial).then_some(checkpoint.taken_at),
            forgoes_input,
            has_changed: has_changed || !warnings.is_empty(),
            warnings,
            losses: checkpoint.losses,
            start: StartPlan::default(),
        })
    }

    /// Whether every source is restored to its end.
    fn is_finished<'s>(&self, restored: impl Iterator<Item = &'s StoredState>) -> bool {
        let sources = self.built.stages.iter().filter(|stage| stage.is_source());
        restored.filter(|stored| stored.is_ended_source()).count() == sources.count()
    }

    /// Gives a warning for each damaged checkpoint that is passed over. Fails if there is no older one,
    /// or if going back to it would repeat rows.
    fn may_fall_back(&self, damaged: &[(PathBuf, String)], has_older: bool) -> Result<Vec<String>> {
        let faults = Vec::from_iter(
            damaged
                .iter()
                .map(|(path, why)| format!("{} is damaged: {why}", path.display())),
        );
        let way_out = match &self.repeats {
            _ if faults.is_empty() => return Ok(faults),
            _ if !has_older => {
                "There is no older one. To start from the beginning, empty the directory, and move the outputs away. \
                 To start from a savepoint, empty it, and give `--start-from` and `--take-over-outputs`".into()
            }
            Some(sink) => format!(
                "Going back to an older one would repeat rows in {sink}. To accept that, remove what is damaged"
            ),
            None => {
                return Ok(faults
                    .into_iter()
                    .map(|fault| fault + "; going back to an older one")
                    .collect());
            }
        };
        Err(refusal(format!("{}. {way_out}", faults.join("; "))))
    }

    /// The labels of the stages that the checkpoint has no state for. A new operator without an id gives
    /// an error: such operators are named by their order, so it may have shifted the others' names.
    fn newcomers(&self, checkpoint: &Checkpoint) -> impl Iterator<Item = Result<&Label>> {
        let is_new = |label: &Label| {
            !checkpoint.is_initial
                && !checkpoint.states.iter().any(|stored| is_same(label, &stored.label))
        };
        let stages = self.labels.iter().zip(&self.built.ids).zip(&self.built.stages);
        stages.filter_map(move |((label, id), stage)| {
            let label = label.as_ref().filter(|label| is_new(label))?;
            if label.class != Class::Operator || id.is_some() || is_junction(&**stage) {
                return Some(Ok(label));
            }
            Some(Err(refusal(format!(
                "the job has more operators without an id than the checkpoint, up to {}; \
                 give the new one an `.id(\"..\")`",
                title(label)
            ))))
        })
    }
}

/// Refuses a `fold`, or a sink whose rows are lost with the process. After a restore, either would give a
/// part of the job's answer as if it were all.
fn refuse_forgetful(stage: &dyn StageFactory, sink: Option<(Site, &str)>) -> Result<()> {
    let fold = stage
        .role()
        .outline()
        .and_then(|outline| outline.find(|name, _| name == "fold"));
    let advice = "keep the total in an aggregate, and write that to a file or a view";
    sink.or(fold.map(|site| (site, advice))).map_or(Ok(()), |(site, advice)| {
        let why = format!(
            "a job with checkpoints cannot have this sink, whose rows would be lost with the process; {advice}"
        );
        Err(Error::invalid(why).in_operator(site))
    })
}

fn is_junction(stage: &dyn StageFactory) -> bool {
    matches!(stage.role(), Role::Junction(..))
}

/// Whether the stage is a junction that stores a broadcast state.
fn is_broadcast(stage: &dyn StageFactory) -> bool {
    stage.exchange(1) == Exchange::Broadcast
}

/// A junction is named after the first operator that it feeds, so an id for that one covers both.
/// If it feeds none, its watermarks do not matter.
fn name_junctions(built: &BuiltJob<'_>, labels: &mut [Option<Label>]) {
    for (id, stage) in built.stages.iter().enumerate().rev() {
        let Role::Junction(outline, ..) = stage.role() else { continue };
        let name = outline.exchanges().into_iter().find_map(|(to, port)| {
            let part = if is_junction(&*built.stages[to]) {
                ["left", "right"][port]
            } else if is_broadcast(&**stage) {
                "broadcast"
            } else {
                "inputs"
            };
            Some(format!("{}/{part}", labels[to].as_ref()?.name))
        });
        labels[id] = labels[id]
            .take()
            .zip(name)
            .map(|(label, name)| Label { name, ..label });
    }
}

/// Whether two labels name the same state.
pub(in crate::engine) fn is_same(a: &Label, b: &Label) -> bool {
    (a.class, &a.name) == (b.class, &b.name)
}

/// How messages name a state: its name, its operator and any parameters.
pub(crate) fn title(label: &Label) -> String {
    let Label { name, operator, parameters, .. } = label;
    if parameters.is_empty() {
        format!("{name:?} (`{operator}`)")
    } else {
        format!("{name:?} (`{operator}`, {parameters})")
    }
}

/// The error for a state that cannot be restored. Pass no `remedy` if `why` already includes one.
pub(in crate::engine) fn refuse(label: &Label, why: Error, remedy: Option<String>) -> Error {
    let refusal = refusal(format!("the state of {} does not fit, since {why}", title(label)));
    remedy.into_iter().fold(refusal, Error::and)
}
