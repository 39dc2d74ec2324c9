//! Chooses the checkpoint that a run starts from, if the user has named one.
//!
//! The job's own checkpoints record that it has started from there, so the order is carried out only once.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Restored, Restorer};
use crate::base::{Error, Result, escaped};
use crate::checkpoint::{
    Checkpoint, FoundCheckpoints, JobHistory, PastStart, StartKind, is_in_use, random_id,
    read_chosen, refusal, would_repeat,
};
use crate::objects::{canonical, is_url};

/// What the user has said of where to start. The methods of `Job` describe each setting.
#[derive(Default)]
pub(crate) struct StartSettings {
    pub(crate) from: Option<PathBuf>,
    pub(crate) repeats_rows: bool,
    pub(crate) takes_over: bool,
    /// Each is a source's name, and its position as the user wrote it.
    pub(crate) moves: Vec<(String, String)>,
}

impl StartSettings {
    pub(in crate::engine) fn check(&self, has_checkpoints: bool) -> Result<()> {
        let setting = match self {
            _ if has_checkpoints => return Ok(()),
            Self { from: Some(_), .. } => "start_from",
            Self { moves, .. } if !moves.is_empty() => "move_source",
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("`{setting}` needs a checkpoint directory of the job's own")))
    }
}

/// What this run does of all that. A cluster's leader decides it for all processes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::engine) struct StartPlan {
    pub(super) kind: StartKind,
    /// Whether the checkpoint is one that the user has named, and the job has not started from before.
    is_chosen: bool,
    /// The folder that has the chosen checkpoint and its tables, if the job restores that one.
    pub(in crate::engine) chosen_folder: Option<String>,
    /// For a second job, what the first has said of itself.
    first_job: Option<JobHistory>,
    /// The moves that no earlier run has made.
    pub(in crate::engine) moves: Vec<(String, String)>,
    /// Sentences on what is done, and on the orders that have been carried out before.
    pub(super) remarks: Vec<String>,
}

impl Restorer<'_, '_> {
    /// Gives what the job is to restore, which is `own` unless the user has named another checkpoint. Also
    /// moves the sources, and sets the plan and the history.
    pub(super) fn choose_start(&mut self, own: FoundCheckpoints) -> Result<FoundCheckpoints> {
        let claims = std::mem::take(&mut self.history.claims);
        if let Some((_, newest)) = &own.whole {
            self.history = newest.history.clone();
        }
        self.history.claims = claims;
        self.history.directory = self.directory.map(spelled_out).unwrap_or_default();
        let found = match &self.asked.from {
            // If all its checkpoints are damaged, nothing says whether the job has started from there.
            Some(path) if own.whole.is_some() || own.damaged.is_empty() => {
                self.choose(path, own).map_err(|why| {
                    why.during(format_args!("cannot start from {}", path.display()))
                })?
            }
            _ => own,
        };
        self.history.job.get_or_insert_with(random_id);
        self.plan_moves(found.whole.as_ref().map(|(_, checkpoint)| checkpoint))?;
        Ok(found)
    }

    /// Takes the place of `choose_start` in a cluster's other processes, which have outputs of their own.
    #[cfg(feature = "cluster")]
    pub(in crate::engine) fn follow_plan(&mut self, plan: StartPlan) -> Result<()> {
        let mut first = plan.first_job.iter();
        first
            .try_for_each(|first| self.check_apart_from(first))
            .map_err(|why| why.during("cannot start from the chosen checkpoint"))?;
        self.plan = plan;
        self.move_sources()
    }

    fn choose(&mut self, path: &Path, own: FoundCheckpoints) -> Result<FoundCheckpoints> {
        let (name, starts) = (spelled_out(path), &self.history.starts);
        let done_before = format!(
            "the job has started from {} before, and goes on from its own newest checkpoint",
            path.display()
        );
        if starts.iter().any(|start| start.path == name) {
            self.plan.remarks.push(done_before);
            return Ok(own);
        }
        let (file, chosen) = read_chosen(path, self.access)?;
        let id = chosen.history.checkpoint;
        let is_renamed = id.is_some() && starts.iter().any(|start| start.checkpoint == id);
        self.history.starts.push(PastStart { path: name, checkpoint: id });
        self.plan.is_chosen = true;
        if is_renamed {
            self.plan.remarks.push(done_before);
            return Ok(own);
        }

        self.plan.kind = match &own.whole {
            Some(newest) => {
                self.kind_beside_own(newest, own.damaged.is_empty(), (&file, &chosen))?
            }
            None if self.asked.takes_over => self.take_over(&chosen.history)?,
            None => self
                .check_apart_from(&chosen.history)
                .map(|()| StartKind::SecondJob)?,
        };
        let remark = match (self.plan.kind, &self.repeats) {
            (StartKind::Newest, _) => return Ok(own),
            (StartKind::Rewind { may_repeat: false, .. }, Some(sink)) => {
                return Err(would_repeat(sink));
            }
            (StartKind::Rewind { .. }, _) => "the job goes back to",
            (StartKind::Handover, _) => "the job takes over from",
            (StartKind::SecondJob, _) => "a second job, with outputs of its own, starts from",
        };
        self.plan.remarks.push(format!("{remark} {}", path.display()));
        self.plan.first_job =
            (self.plan.kind == StartKind::SecondJob).then(|| chosen.history.clone());
        let real_file = canonical(&file).ok();
        self.plan.chosen_folder = real_file.as_deref().and_then(Path::parent).map(spelled_out);
        self.history.go_back_to(&chosen.history);
        self.history.moves.extend(chosen.history.moves.iter().cloned());
        Ok(FoundCheckpoints { whole: Some((file, chosen)), damaged: Vec::new() })
    }

    /// For a job that has checkpoints, of which `newest` is the newest whole one.
    fn kind_beside_own(
        &self,
        (newest_file, newest): &(PathBuf, Checkpoint),
        is_undamaged: bool,
        (file, chosen): (&Path, &Checkpoint),
    ) -> Result<StartKind> {
        let (own, its) = (&newest.history, &chosen.history);
        let [newest_file, file] = [newest_file, file].map(|file| canonical(file).ok());
        let folder = |file: &Option<PathBuf>| Some(file.as_ref()?.parent()?.to_owned());
        // Version 1 has no ids, so its checkpoints are known by their places.
        let is_own =
            (its.job.is_some() && its.job == own.job) || folder(&file) == folder(&newest_file);
        if !is_own {
            return Err(refusal(format!(
                "{} has the checkpoints of another job. Give this one an empty checkpoint directory",
                self.history.directory
            )));
        }
        let is_newest =
            (its.checkpoint.is_some() && its.checkpoint == own.checkpoint) || file == newest_file;
        Ok(if is_newest && is_undamaged { StartKind::Newest } else { self.rewind_to(its) })
    }

    /// A job that stops publishes all of its rows, so no rewind can undo the savepoint that it stopped at.
    fn rewind_to(&self, chosen: &JobHistory) -> StartKind {
        let is_undone = self.history.has_undone(chosen) && !chosen.is_last;
        StartKind::Rewind { may_repeat: self.asked.repeats_rows, is_undone }
    }

    /// Makes this job the one that has taken the checkpoint, which must not be running.
    fn take_over(&mut self, first: &JobHistory) -> Result<StartKind> {
        let is_elsewhere = !first.directory.is_empty()
            && canonical(first.directory.as_ref()).ok()
                != canonical(self.history.directory.as_ref()).ok();
        if is_elsewhere && is_in_use(first.directory.as_ref()).unwrap_or(false) {
            return Err(refusal(format!(
                "the job that took it is still running on {}. Stop that job before this one takes \
                 over its outputs",
                first.directory
            )));
        }
        self.history.job = first.job;
        Ok(if first.is_last { StartKind::Handover } else { self.rewind_to(first) })
    }

    /// Fails if this job would use anything that the job which has taken the checkpoint uses.
    fn check_apart_from(&self, first: &JobHistory) -> Result<()> {
        const TAKE_OVER: &str = "If the first job has ended for good, `--take-over-outputs` lets \
                                 this one go on in its place";
        let own = &self.history.claims;
        if first.job.is_none() && !own.is_empty() {
            return Err(refusal(format!(
                "it is too old to say which outputs its job has, so a second job cannot keep clear \
                 of them. Run the first job with this release, and take a savepoint. {TAKE_OVER}"
            )));
        }
        let shared = Vec::from_iter(own.intersection(&first.claims).map(String::as_str));
        if shared.is_empty() {
            return Ok(());
        }
        Err(refusal(format!(
            "with a checkpoint directory of its own this is a second job, and it would share {} \
             with the first. Give it its own. To take the first job back instead, use that job's \
             directory, {}. {TAKE_OVER}",
            shared.join(" and "),
            first.directory,
        )))
    }
}

impl Restored {
    /// Takes the plan that the restore has followed. A checkpoint must record it before any record is read.
    pub(in crate::engine) fn started_by(mut self, plan: StartPlan) -> Self {
        for remark in &plan.remarks {
            tracing::info!("{}", escaped(remark));
        }
        self.has_changed |= plan.is_chosen || !plan.moves.is_empty();
        self.forgoes_input |= !plan.moves.is_empty();
        Self { start: plan, ..self }
    }
}

/// An absolute path in its plainest spelling. Links stay, since one may later lead to a newer savepoint.
fn spelled_out(path: &Path) -> String {
    if is_url(path) {
        return canonical(path).as_deref().unwrap_or(path).display().to_string();
    }
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    PathBuf::from_iter(absolute.components()).display().to_string()
}
