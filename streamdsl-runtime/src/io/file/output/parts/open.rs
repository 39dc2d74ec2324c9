//! Opens a sink of parts, anew or from a checkpoint.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::home::{Home, home_of};
use super::names::PartNames;
use super::publisher::{Published, Publisher};
use super::restore::Resumption;
use super::series::Rolling;
use super::{OpenFolder, PartsOutput};
use crate::base::{Error, Result};
use crate::checkpoint::refusal;
use crate::connector::{Boundedness, OpenContext};
use crate::io::file::output::Output;
use crate::io::file::output::journal::Journal;
use crate::io::file::output::saved::PartId;
use crate::objects::is_bucket;
use crate::time::Span;

/// How long a live job's part waits for a row, unless the sink says when to roll.
const USUAL_IDLE: Span = Span::from_mins(1);
/// How long a live job's part takes rows, if nothing else would ever finish a busy partition's.
pub(super) const USUAL_AGE: Span = Span::from_mins(10);

/// Whether `path` can only be that of a folder.
pub(super) fn is_folder(path: &Path) -> bool {
    path.to_string_lossy().ends_with(std::path::is_separator) || path.is_dir() || is_bucket(path)
}

/// The path that the parts in a folder are named after, if the user has given only that.
pub(super) fn with_file_name(folder: PathBuf, format_name: &str) -> PathBuf {
    folder
        .join("part")
        .with_extension(if format_name == "lines" { "txt" } else { format_name })
}

/// Fails if parts of this name exist. They are an archive or an input, and may be neither replaced nor mixed
/// with new ones. Drafts may hold the only copy of their rows.
///
/// A single file is guarded as one that is written in place: only if the job has a checkpoint `directory`.
pub(super) fn check_vacant(
    home: &dyn Home,
    names: &PartNames,
    directory: Option<&Path>,
    overwrites: bool,
) -> Result<()> {
    let path = names.path().display();
    if names.is_single {
        let Some(directory) = directory.filter(|_| !overwrites) else { return Ok(()) };
        let found =
            if home.has(names.path())? { Some(names.path().into()) } else { home.any_draft()? };
        return found.map_or(Ok(()), |found| {
            Err(refusal(format!(
                "{} exists, and no checkpoint in {} accounts for it. If the job has run before, check that \
                 directory's name. Otherwise move it away, or pass `--overwrite` (`Job::overwrite`) to replace it",
                found.display(),
                directory.display(),
            )))
        });
    }
    let why = if let Some((_, part)) = home.last_part()? {
        format!("{} exists; move the old parts away, or choose another name", part.display())
    } else if let Some(draft) = home.any_draft()? {
        format!(
            "an earlier run has left {} unfinished, and no checkpoint accounts for it. If that run \
             had checkpoints, check their directory's name. Otherwise move away or remove the \
             hidden files that are named like it",
            draft.display()
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("cannot write the parts of {path}: {why}")))
}

impl PartsOutput {
    pub(super) fn open_folder(&mut self, header: &[u8], context: &mut OpenContext) -> Result<()> {
        self.is_live = context.boundedness != Boundedness::Bounded;
        let resumption = self.resumption.take();
        self.settle_kind(resumption.as_ref(), context);
        let (names, is_new) = (self.names.clone(), resumption.is_none());
        let home = home_of(&names, self.sealing(), &context.access.noting_in(&self.obstacle))?;
        if context.is_finished && home.is_tidy()? {
            return Ok(());
        }
        let folder = if self.names.has_partitions { "name=value" } else { "" };
        context.check_unwatched(&names.part(&PartId { folder: folder.into(), number: 1 }))?;

        let mut plan = resumption.unwrap_or(Resumption {
            next: 1,
            makes_folder: self.makes_folder,
            ..Default::default()
        });
        let (directory, overwrites) = (context.checkpoint_dir.clone(), context.overwrites);
        plan.journal = directory
            .as_ref()
            .map(|_| plan.journal.take().unwrap_or_else(Journal::new_name));
        let check = || {
            if is_new {
                check_vacant(&*home, &names, directory.as_deref(), overwrites)
            } else {
                Ok(())
            }
        };
        let (drafts, outlet) = home.open(&mut plan, &check, context)?;

        let open =
            |(directory, name): (&Path, &str)| Journal::open(directory, name, &context.access);
        let journal = directory
            .as_deref()
            .zip(plan.journal.as_deref())
            .map(open)
            .transpose()?;
        let publisher =
            Arc::new(Publisher::new(names.clone(), outlet, journal, plan.published, plan.serial)?);
        let has_had_output = context.is_finished && (!names.is_single || home.has(names.path())?);
        self.folder = Some(OpenFolder { home, drafts, publisher: publisher.clone() });
        publisher.publish(
            &plan.finished,
            Published { serial: plan.serial, is_closed: false, next: plan.next },
        )?;

        // Until a checkpoint names the journal and the path, a restore would not know the drafts as its own.
        context.needs_checkpoint |= plan.published.is_none() || plan.is_in_doubt;
        (self.journal, self.serial, self.series.next) = (plan.journal, plan.serial, plan.next);
        self.has_earlier_rows = plan.header.is_some();
        self.owes_blank_part = plan.next == 1 && !self.names.has_partitions && !has_had_output;
        self.set_header(plan.header.as_deref().unwrap_or(header))?;
        plan.open.into_iter().for_each(|(part, _)| self.series.resume(part));
        if plan.finishes_open {
            self.series.finish_all();
        }
        self.packer.start_threads()
    }

    /// Decides whether the sink is single, and else when its parts are finished.
    fn settle_kind(&mut self, resumption: Option<&Resumption>, context: &mut OpenContext) {
        if let Some(plan) = resumption {
            self.names.is_single = plan.is_single;
        } else if self.names.is_single && context.boundedness == Boundedness::Endless {
            self.names.is_single = false;
            context.notes.push(format!(
                "{} could appear only once the input has ended, so the rows go to parts such as {}",
                self.names.path().display(),
                self.names.part_in_root(1).display()
            ));
        }
        if !self.names.is_single {
            self.series.rolling = self.rolling_with_defaults(context.has_checkpoints);
        }
    }

    /// The user's limits, and those without which rows might stay hidden for ever, or the checkpoints of a
    /// long job might list every partition.
    fn rolling_with_defaults(&self, has_checkpoints: bool) -> Rolling {
        let Rolling { size, every, idle } = self.series.rolling;
        let needs_idle =
            every.is_none() && (self.is_live || (self.names.has_partitions && has_checkpoints));
        let needs_age = self.is_live && size.is_none() && idle.is_none();
        Rolling {
            size,
            every: every.or(needs_age.then_some(USUAL_AGE)),
            idle: idle.or(needs_idle.then_some(USUAL_IDLE)),
        }
    }
}
