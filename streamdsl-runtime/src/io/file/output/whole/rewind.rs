//! Cuts a file back to a checkpoint's position, after a restore.
//!
//! Only bytes that the job is known to have written are discarded. Any others that must go are copied
//! aside first.

use std::path::Path;

use super::history::{History, Phase};
use super::{Target, WholeOutput};
use crate::base::Result;
use crate::checkpoint::{RestoreContext, StartKind, refusal};
use crate::connector::OpenContext;
use crate::formats::SavedColumns;
use crate::io::file::output::aside::keep_rewound;
use crate::io::file::output::own_file::OwnFile;
use crate::io::file::output::saved::{
    FilePosition, NEW_COLUMNS, NEW_FILE, OTHER_KIND, SavedOutput, absolute,
};

/// What a restore has found, and will do once the sink is opened.
pub(super) struct Rewind {
    /// The position to go back to.
    position: FilePosition,
    has_journal: bool,
    /// Whether some of what is taken back may not be the job's own. It is then all copied aside.
    is_in_doubt: bool,
}

impl Rewind {
    /// The columns of the rows that the file has.
    pub(super) fn columns(&self) -> SavedColumns {
        let FilePosition { since, columns, fields, .. } = &self.position;
        since
            .map(|_| SavedColumns { count: *columns, paths: fields.clone() })
            .unwrap_or_default()
    }
}

impl WholeOutput {
    /// Compares the file and the journal with the checkpoint's position. Gives `None` if the sink is to
    /// start anew.
    pub(super) fn plan_rewind(
        &self,
        saved: SavedOutput,
        header: Option<&[u8]>,
        context: &RestoreContext<'_>,
    ) -> Result<Option<Rewind>> {
        let (path, has_rows) = (self.file().expect("only a file has a state"), saved.has_rows());
        let start_anew = |change: &str, undo| {
            if has_rows {
                context.allow(change, undo, NEW_FILE)?;
                check_moved_away(path)?;
            }
            Ok(None)
        };
        let position = match saved {
            SavedOutput::File(position) if position.part == 0 => position,
            _ => return start_anew(OTHER_KIND, "Undo that"),
        };
        if !has_rows && position.path != Some(absolute(path)) {
            return Ok(None);
        }
        if has_rows && header.is_some_and(|header| header != position.header) {
            return start_anew(NEW_COLUMNS, "Undo that");
        }
        let history = History::read(position.journal.as_deref(), path, context)?;
        if let Some(change) = self.change_in(path, &position, history.as_ref())? {
            return start_anew(&change, "Put it back as it was");
        }
        let is_in_doubt = match &history {
            Some(history) if !context.has_ended => has_additions(path, history, context)?,
            _ => false,
        };
        // After a chosen start, the job may have changed too much to write the same rows again.
        let is_in_doubt = is_in_doubt || context.start_kind != StartKind::Newest;
        Ok(Some(Rewind { position, has_journal: history.is_some(), is_in_doubt }))
    }

    /// How the file differs from what the job wrote, if it does.
    fn change_in(
        &self,
        file: &Path,
        position: &FilePosition,
        history: Option<&History>,
    ) -> Result<Option<String>> {
        if !file.exists() {
            return Ok(position.since.map(|_| format!("{} has gone", file.display())));
        }
        match (position.since, history) {
            (Some(_), _) => position.written.change_in(file),
            (None, Some(history))
                if !history.wrote(file)? && !self.has_no_row(file, &position.header)? =>
            {
                Ok(Some(format!("{} has been replaced", file.display())))
            }
            (None, _) => Ok(None),
        }
    }

    /// Opens the file, and takes back what was written after the checkpoint.
    pub(super) fn go_back(&mut self, rewind: Rewind, context: &mut OpenContext) -> Result<()> {
        let Rewind { position, has_journal, is_in_doubt } = rewind;
        let path = self.file().expect("only a file has a state").to_owned();
        let mut file = OwnFile::claim_for(&path, context)?;
        self.open_journal(position.journal.as_deref(), context)?;
        if (is_in_doubt || context.forgoes_input) && file.len() > position.written.len {
            keep_rewound(file.path(), position.written.len, file.path(), context)?;
        }
        file.cut_to(if position.since.is_some() { position.written.len } else { 0 })?;

        // Until a checkpoint names the new journal, a crash would restore the old position.
        context.needs_checkpoint |= !has_journal;
        if position.since.is_some() {
            (self.since, self.header) = (position.since, position.header);
        }
        self.target = Some(Target::File(file));
        self.note_reach(0, Phase::Writing)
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

/// Whether the file has bytes beyond the journal's reach. They are another program's, unless the machine
/// lost power. After a clean stop they surely are, and the user must accept that they are moved.
fn has_additions(file: &Path, history: &History, context: &RestoreContext<'_>) -> Result<bool> {
    let is_longer = file.metadata().is_ok_and(|file| file.len() > history.reach);
    if is_longer && history.phase == Phase::Closed {
        context.allow(
            format_args!("something has been added to {} since the job stopped", file.display()),
            &format!("Remove what follows its first {} bytes", history.reach),
            "move that to a file in the checkpoint directory",
        )?;
    }
    Ok(is_longer)
}
