//! Cuts an output back to a checkpoint's position, after a restore.
//!
//! Only bytes that the job is known to have written are discarded. Any others that must go are copied
//! aside first.

use std::fs;
use std::path::{Path, PathBuf};

use super::aside::set_aside;
use super::journal::{Journal, JournalHistory, Phase, Reach};
use super::names::{self, path_of};
use super::position::{OutputPosition, absolute};
use super::{FileOutput, OutputPart, OutputTarget, claim, has_no_row};
use crate::base::{Error, Result};
use crate::checkpoint::{RestoreContext, Section, refusal};
use crate::connector::OpenContext;

/// What a restore has found, and will do once the sink is opened.
pub(super) struct Rewind {
    /// The position to go back to.
    position: OutputPosition,
    /// How far the output had got by the journal, if that could be read.
    reach: Option<Reach>,
    /// Whether the position's part is still there, and is to be cut back.
    has_part: bool,
    /// The numbers of the job's later parts, which are to be removed.
    later: Vec<u64>,
    /// Whether some of what is taken back may not be the job's own. It is then all copied aside.
    is_in_doubt: bool,
    /// The part to go on with, if the position's part has been moved away or cannot be added to.
    skips_to: Option<u64>,
    /// Whether the parts from there on have other columns.
    has_new_columns: bool,
}

const NEW_FILE: &str = "write the later rows to a new file, once the old one has been moved away";
const NEW_PART: &str = "leave it as it is, and go on in a new part";

impl FileOutput {
    /// Plans the rewind to the position in `section`, and changes no file yet. Gives the `columns` and
    /// `fields` of the rows that the file has.
    ///
    /// `header` is the one that the sink would write now, if it is known before the first row.
    pub(crate) fn restore(
        &mut self,
        section: &Section,
        header: Option<&[u8]>,
        restore_context: &RestoreContext<'_>,
    ) -> Result<(Option<usize>, Vec<String>)> {
        let position: OutputPosition = section.only()?;
        let path = self.file().expect("only a file has a mark");
        let rolls_as_it_did = self.rolls() == (position.part > 0);
        let change = match position.since {
            None if position.path != Some(absolute(path)) || !rolls_as_it_did => {
                return Ok(Default::default());
            }
            None => None,
            Some(_) if !rolls_as_it_did => Some("it rolls and did not, or did and does not"),
            Some(_) => header
                .filter(|header| *header != position.header)
                .map(|_| "its columns have changed"),
        };
        if let Some(change) = change {
            let goes_on = rolls_as_it_did && self.rolls();
            restore_context.allow(
                change,
                "Undo that",
                if goes_on { "go on in a new part" } else { NEW_FILE },
            )?;
            if !self.rolls() {
                check_moved_away(path)?;
            }
            if goes_on {
                let next = position.part + 1;
                self.rewind = Rewind::plan(position, path, restore_context)?.map(|rewind| Rewind {
                    skips_to: rewind.skips_to.or(Some(next)),
                    has_new_columns: true,
                    ..rewind
                });
            }
            return Ok(Default::default());
        }
        let columns = position.since.map(|_| (position.columns, position.fields.clone()));
        self.rewind = Rewind::plan(position, path, restore_context)?;
        Ok(columns.filter(|_| self.rewind.is_some()).unwrap_or_default())
    }

    /// Takes back what was written after the checkpoint, and opens the part to go on in.
    pub(super) fn go_back(
        &mut self,
        rewind: Rewind,
        header: &[u8],
        context: &mut OpenContext,
    ) -> Result<()> {
        let Rewind { position, reach, has_part, later, is_in_doubt, skips_to, has_new_columns } =
            rewind;
        let path = self.file().expect("only a file has a mark").to_owned();
        let mut current = has_part
            .then(|| claim(&path_of(&path, position.part), context))
            .transpose()?;
        let name = position.journal.clone().unwrap_or_else(Journal::new_name);
        self.open_journal(&name, context)?;
        if let Some((journal, reach)) = self.journal.as_mut().zip(reach) {
            journal.reach(Reach { phase: Phase::Rewinding, ..reach })?;
        }

        let is_kept = is_in_doubt || context.forgoes_input;
        let mut asides = Vec::new();
        // Copies go to the checkpoint directory. Among the outputs they might be taken for results,
        // though most of their rows are about to come again.
        let directory = context.checkpoint_dir.clone();
        let aside_path = |file: &Path| match directory.as_ref().zip(file.file_name()) {
            Some((directory, name)) => directory.join(name),
            None => file.into(),
        };
        for &number in later.iter().rev() {
            let part = path_of(&path, number);
            let own = claim(&part, context)?;
            asides.extend(
                (is_kept && own.len() > 0)
                    .then(|| set_aside(&part, 0, &aside_path(&part)))
                    .transpose()?,
            );
            fs::remove_file(&part).map_err(|cause| {
                Error::io(format_args!("cannot remove {}", part.display()), cause)
            })?;
        }
        if let Some(file) = &mut current {
            if is_kept && file.len() > position.written.len {
                asides.push(set_aside(
                    file.path(),
                    position.written.len,
                    &aside_path(file.path()),
                )?);
            }
            file.cut_to(if position.since.is_some() { position.written.len } else { 0 })?;
        }
        context.notes.extend(asides.iter().map(|aside: &PathBuf| {
            format!(
                "what followed the checkpoint in the output has been moved to {}",
                aside.display()
            )
        }));

        // Until a checkpoint has the new part or the new journal, a crash would restore the old position.
        context.needs_checkpoint |= skips_to.is_some() || reach.is_none();
        let (number, since) =
            skips_to.map_or((position.part, position.since), |number| (number, None));
        let file = match current.filter(|_| skips_to.is_none()) {
            Some(file) => file,
            None => self.claim_part(number, context)?,
        };
        self.has_rows = position.since.is_some() && !has_new_columns;
        self.header = if self.has_rows { position.header } else { header.into() };
        (self.part, self.unsynced) =
            (Some(OutputPart { target: OutputTarget::File(file), number, since }), number);
        self.note_reach(0)
    }
}

fn check_moved_away(old: &Path) -> Result<()> {
    if old.metadata().is_ok_and(|file| file.len() > 0) {
        return Err(refusal(format!(
            "{} is still in the way of a new file. Move it away",
            old.display()
        )));
    }
    Ok(())
}

impl Rewind {
    /// Compares the files and the journal with the checkpoint's position. Gives `None` if the sink is to
    /// start anew.
    fn plan(
        position: OutputPosition,
        path: &Path,
        restore_context: &RestoreContext<'_>,
    ) -> Result<Option<Self>> {
        let journal = restore_context.directory.zip(position.journal.as_ref());
        let history = journal.map(|(directory, name)| JournalHistory::read(&directory.join(name)));
        let history = history.transpose()?.flatten();
        let file = path_of(path, position.part);
        let has_part = file.exists();
        let reach = history.as_ref().map(|history| history.reach);
        let mut rewind = Self {
            position,
            reach,
            has_part,
            later: Vec::new(),
            is_in_doubt: false,
            skips_to: None,
            has_new_columns: false,
        };

        let (rolls, change) =
            (rewind.position.part > 0, rewind.change_in(&file, history.as_ref())?);
        if let Some(change) = &change {
            if rewind.position.since.is_some() || rolls {
                restore_context.allow(
                    change,
                    "Put it back as it was",
                    if rolls { NEW_PART } else { NEW_FILE },
                )?;
            }
            if !rolls {
                rewind.position.since.map_or(Ok(()), |_| check_moved_away(path))?;
                return Ok(None);
            }
        }
        if rolls {
            rewind.find_later_parts(path, history.as_ref())?;
            rewind.find_moved_parts(path, restore_context)?;
        }
        if change.is_some() {
            rewind.has_part = false;
            rewind.skips_to.get_or_insert(rewind.position.part + 1);
        }
        if !restore_context.has_ended {
            rewind.find_additions(path, restore_context)?;
        }
        Ok(Some(rewind))
    }

    /// How the position's own file differs from what the job wrote, if it does.
    fn change_in(&self, file: &Path, history: Option<&JournalHistory>) -> Result<Option<String>> {
        let position = &self.position;
        if !self.has_part {
            let matters = position.part == 0 && position.since.is_some();
            return Ok(matters.then(|| format!("{} has gone", file.display())));
        }
        match (position.since, history) {
            (Some(_), _) => position.written.change_in(file),
            (None, Some(history))
                if !history.wrote(position.part, file)? && !has_no_row(file, &position.header) =>
            {
                Ok(Some(format!("{} has been replaced", file.display())))
            }
            (None, _) => Ok(None),
        }
    }

    /// Finds the parts that the job wrote after the position's. Without a journal, it takes those that
    /// follow without a gap, and notes the doubt.
    fn find_later_parts(&mut self, path: &Path, history: Option<&JournalHistory>) -> Result<()> {
        let later = names::existing(path)?
            .into_iter()
            .filter(|&number| number > self.position.part);
        for number in later {
            let (file, next) =
                (path_of(path, number), self.later.last().unwrap_or(&self.position.part) + 1);
            let is_own = match history {
                Some(history) => {
                    history.wrote(number, &file)?
                        || (number == history.reach.part
                            && has_no_row(&file, &self.position.header))
                }
                None => number == next,
            };
            if is_own {
                self.later.push(number);
            }
        }
        self.is_in_doubt |= history.is_none() && !self.later.is_empty();
        Ok(())
    }

    /// Skips past any parts that have been moved away, which a user may do once the next part has begun
    /// or the job has stopped. Their rows cannot be taken back, and their names are not used again.
    fn find_moved_parts(
        &mut self,
        path: &Path,
        restore_context: &RestoreContext<'_>,
    ) -> Result<()> {
        let OutputPosition { part, written, since, .. } = self.position;
        let last = match self.reach {
            // The last part may have been announced and never made.
            Some(Reach { part: last, len, phase }) if phase != Phase::Rewinding => {
                last.max(part) - u64::from(len == 0 && last > part)
            }
            _ => part,
        };
        let is_there =
            |number| if number == part { self.has_part } else { self.later.contains(&number) };
        let Some(moved) = (part..=last).rfind(|&number| !is_there(number)) else { return Ok(()) };
        let is_at_position = self
            .reach
            .is_some_and(|reach| (reach.part, reach.len) == (part, written.len));
        if !is_at_position {
            restore_context.allow(
                format_args!(
                    "{} has gone, and may have rows from after the checkpoint",
                    path_of(path, moved).display()
                ),
                "Put back the parts that the job wrote last",
                "write those rows again, in new parts",
            )?;
        }
        self.skips_to = (since.is_some() || !is_at_position).then_some(moved + 1);
        Ok(())
    }

    /// Notes bytes beyond the journal's reach. They are another program's, unless the machine lost power.
    /// After a clean stop they surely are, and the user must accept that they are moved.
    fn find_additions(&mut self, path: &Path, restore_context: &RestoreContext<'_>) -> Result<()> {
        let Some(reach) = self.reach else { return Ok(()) };
        let last = path_of(path, reach.part);
        let is_longer = last.metadata().is_ok_and(|file| file.len() > reach.len);
        let is_rewound =
            (reach.part == self.position.part && self.has_part) || self.later.contains(&reach.part);
        if !is_longer || !is_rewound {
            return Ok(());
        }
        self.is_in_doubt = true;
        if reach.phase != Phase::Closed {
            return Ok(());
        }
        restore_context.allow(
            format_args!("something has been added to {} since the job stopped", last.display()),
            &format!("Remove what follows its first {} bytes", reach.len),
            "move that to a file in the checkpoint directory",
        )
    }
}
