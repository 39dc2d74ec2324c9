//! Matches a checkpoint's states with a job's stages, or says why they do not match.

mod check;
mod fit;

use std::path::PathBuf;

pub use self::check::RestoreCheck;
use self::fit::{changed_facts, fits};
use super::job::Settings;
use crate::blame::catch;
use crate::checkpoint::{Checkpoint, Class, Label, Store, Stored, refusal};
use crate::error::Error;
use crate::escape::escaped;
use crate::flow::{Flow, Setup, StageId};
use crate::report::{Report, SavedLosses};
use crate::stage::{Blueprint, Built, Persistence, Role, Share};
use crate::time::Grid;

/// What each stage starts from.
#[derive(Default)]
pub(super) struct Restored {
    pub(super) states: Vec<Option<Stored>>,
    /// Whether the job goes on from the middle, and whether its sources have ended.
    pub(super) resumes: bool,
    pub(super) is_finished: bool,
    pub(super) warnings: Vec<String>,
    pub(super) losses: SavedLosses,
}

impl Restored {
    /// What a run starts with.
    pub(super) fn report(&self) -> Report {
        let mut report = Report::default();
        report.notes = self.warnings.clone();
        report.earlier = self.resumes.then(|| Box::new(self.losses.clone().into()));
        report
    }
}

pub(super) struct Restorer<'r, 'a> {
    built: &'r Built<'a>,
    /// The names of the states that may be dropped.
    droppable: &'r [String],
    /// The names of the states whose changes the user has accepted.
    accepted: &'r [String],
    share: Share,
    pub(super) labels: Vec<Option<Label>>,
    /// A sink that would show rows twice, were the job to go back further than it must.
    repeats: Option<String>,
}

/// What becomes of one state.
enum Fate {
    /// With the state in today's layout.
    Restored(StageId, Stored),
    Dropped(Error),
    Refused(Error),
}

impl<'r, 'a> Restorer<'r, 'a> {
    /// Fails if a source cannot be read again.
    pub(super) fn new(built: &'r Built<'a>, settings: &'r Settings<'_>) -> Result<Self, Error> {
        let (droppable, share) = (&settings.droppable, settings.share());
        let (mut labels, mut repeats, mut ordinals) = (Vec::new(), None, [0; 3]);
        for (stage, id) in built.stages.iter().zip(&built.ids) {
            let Persistence { mut label, repeats_in, is_by_key } = stage.persistence()?;
            if is_by_key && share.processes > 1 {
                return Err(Error::invalid(
                    "a job of several processes cannot have both a view and checkpoints",
                ));
            }
            repeats = repeats.or(repeats_in);
            if let Some(label) = label.as_mut().filter(|_| !is_junction(&**stage)) {
                // An id can be such a name, so that an operator that has run can be given one.
                let word = ["source", "operator", "sink"][label.class as usize];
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
        fit::add_noted(&mut labels, &built.noted);
        Ok(Self { built, droppable, accepted: &settings.accepted, share, labels, repeats })
    }

    pub(super) fn load(&self, store: &Store) -> Result<Restored, Error> {
        let found = store.find()?;
        let fell_back = self.may_fall_back(&found.damaged, found.whole.is_some())?;
        let Some((path, checkpoint)) = found.whole else { return Ok(Restored::default()) };
        let mut restored = self
            .restore(checkpoint)
            .map_err(|error| error.during(format_args!("cannot restore {}", path.display())))?;
        restored.warnings.splice(..0, fell_back);
        if restored.is_finished {
            tracing::info!(
                "the job has finished already, says {}; to run it anew, empty that directory",
                escaped(&path.to_string_lossy())
            );
        } else if restored.resumes {
            tracing::info!("resuming from {}", escaped(&path.to_string_lossy()));
        }
        Ok(restored)
    }

    /// Gives the sources and sinks their states. The workers decode those of the operators.
    pub(super) fn restore(&self, checkpoint: Checkpoint) -> Result<Restored, Error> {
        let (mut states, mut warnings, mut refusals) =
            (vec![None; self.labels.len()], Vec::new(), Vec::new());
        for stored in &checkpoint.states {
            match self.fate(stored, false) {
                Fate::Restored(stage, stored) => states[stage] = Some(stored),
                Fate::Dropped(why) => warnings
                    .push(format!("the state of {} is dropped: {why}", title(&stored.label))),
                Fate::Refused(_) if checkpoint.is_initial => {}
                Fate::Refused(why) => refusals.push(refuse(&stored.label, why).to_string()),
            }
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
            warnings,
            losses: checkpoint.losses,
        })
    }

    /// Whether every source is restored to its end.
    fn is_finished<'s>(&self, restored: impl Iterator<Item = &'s Stored>) -> bool {
        let sources = self.built.stages.iter().filter(|stage| stage.is_source());
        restored.filter(|stored| stored.is_ended_source()).count() == sources.count()
    }

    /// A warning for each checkpoint that is passed over.
    fn may_fall_back(
        &self,
        damaged: &[(PathBuf, &str)],
        has_older: bool,
    ) -> Result<Vec<String>, Error> {
        let faults = Vec::from_iter(
            damaged
                .iter()
                .map(|(path, why)| format!("{} is damaged: {why}", path.display())),
        );
        let way_out = match &self.repeats {
            _ if faults.is_empty() => return Ok(faults),
            _ if !has_older => {
                "There is no older one. To start from the beginning, empty the directory".into()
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

    /// An operator's state is decoded here only if `is_trial`, or to see whether it must be dropped.
    /// A leave to drop is not used on state that fits, so one that is left in a script does no harm.
    fn fate(&self, stored: &Stored, is_trial: bool) -> Fate {
        let may_drop = self.droppable.contains(&stored.label.name);
        let owner = self
            .labels
            .iter()
            .position(|label| label.as_ref().is_some_and(|label| is_same(label, &stored.label)));
        let taken = owner
            .ok_or_else(|| refusal("nothing in the job has that name"))
            .and_then(|stage| {
                let label = self.labels[stage].as_ref().expect("it was found by its label");
                let stored = stored.migrated(label)?;
                fits(&stored.label, label)?;
                if let Some(change) = changed_facts(&stored.label, label, &self.labels)
                    && !self.accepted.contains(&label.name)
                {
                    return Err(refusal(format!(
                        "{change}. If the state is still right, keep it with `--accept-change {:?}`",
                        label.name
                    )));
                }
                let parts = stored.sections.len();
                if stored.label.class == Class::Sink && parts > self.share.processes {
                    return Err(refusal(format!(
                        "{parts} processes wrote a part of it each, and it cannot go on with fewer \
                         (to shrink a job, stop it by a signal, or rows may repeat, and give it \
                         new outputs, or the old ones are replaced)"
                    )));
                }
                if let Some(own) = stored.for_process(self.share.process) {
                    self.built.stages[stage].before_restore(&own, self.accepted.contains(&label.name));
                    catch(|| self.built.stages[stage].restore(&own))?;
                }
                if stored.label.class == Class::Operator && (is_trial || may_drop) {
                    self.decode(stage, &stored)?;
                }
                Ok(Fate::Restored(stage, stored))
            });
        taken.unwrap_or_else(if may_drop { Fate::Dropped } else { Fate::Refused })
    }

    fn decode(&self, stage: StageId, stored: &Stored) -> Flow {
        let (grids, ordered) =
            (&vec![Grid::Never; self.labels.len()], &vec![false; self.labels.len()]);
        let setup =
            &Setup { worker: 0, workers: 1, threads: 1, batch_size: 1, grids, ordered, turn: None };
        catch(|| self.built.stages[stage].instantiate(setup).restore(stored, setup))
    }

    /// The stages that the checkpoint has nothing for. An operator among them must have an id, or
    /// it may be an older one's state that another has taken.
    fn newcomers(&self, checkpoint: &Checkpoint) -> impl Iterator<Item = Result<&Label, Error>> {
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

fn is_junction(stage: &dyn Blueprint) -> bool {
    matches!(stage.role(), Role::Junction(..))
}

/// A junction is named after the first operator that it feeds, so an id for that one covers both.
/// If it feeds none, its watermarks do not matter.
fn name_junctions(built: &Built<'_>, labels: &mut [Option<Label>]) {
    for (id, stage) in built.stages.iter().enumerate().rev() {
        let Role::Junction(outline, ..) = stage.role() else { continue };
        let name = outline.exchanges().into_iter().find_map(|(to, port)| {
            let part =
                if is_junction(&*built.stages[to]) { ["left", "right"][port] } else { "inputs" };
            Some(format!("{}/{part}", labels[to].as_ref()?.name))
        });
        labels[id] = labels[id]
            .take()
            .zip(name)
            .map(|(label, name)| Label { name, ..label });
    }
}

pub(super) fn is_same(a: &Label, b: &Label) -> bool {
    (a.class, &a.name) == (b.class, &b.name)
}

fn title(label: &Label) -> String {
    let Label { name, operator, parameters, .. } = label;
    if parameters.is_empty() {
        format!("{name:?} (`{operator}`)")
    } else {
        format!("{name:?} (`{operator}`, {parameters})")
    }
}

/// Names the state and the choices.
pub(super) fn refuse(label: &Label, why: Error) -> Error {
    let (title, name) = (title(label), &label.name);
    let choice = match label.class {
        Class::Source => "Put the input back, or read this one from its beginning",
        Class::Operator => "Undo the change, or go on without that state",
        Class::Sink => "Undo the change, or start it anew without the earlier rows",
    };
    refusal(format!(
        "the state of {title} does not fit, since {why}. {choice} with `--drop-state {name:?}`"
    ))
}
