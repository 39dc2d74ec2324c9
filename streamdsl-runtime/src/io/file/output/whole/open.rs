//! Opens a sink's output. Nothing that is there is cut until the job has rows to put in its place.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use same_file::Handle;

use super::history::Recorder;
use super::replacement::Replacement;
use super::{Target, WholeOutput};
use crate::base::{Error, Result};
use crate::checkpoint::refusal;
use crate::connector::{Boundedness, OpenContext};
use crate::io::file::location::LocationKind;
use crate::io::file::output::Output;
use crate::io::file::output::journal::{Journal, local_directory};
use crate::io::file::output::own_file::{OwnFile, check_unclaimed};
use crate::objects::is_url;

impl WholeOutput {
    /// Fails if the file has rows, for which no checkpoint in `directory` accounts.
    pub(super) fn refuse_old_rows(&self, header: &[u8], directory: &Path) -> Result<()> {
        match self.file() {
            Some(path) if path.exists() && !self.has_no_row(path, header)? => {
                Err(refusal(format!(
                    "{} has rows, and no checkpoint in {} accounts for them. If the job has run \
                     before, check that directory's name. Otherwise move the file away, or pass \
                     `--overwrite` (`Job::overwrite`) to replace it",
                    path.display(),
                    directory.display(),
                )))
            }
            _ => Ok(()),
        }
    }

    /// Whether `file` holds nothing but `header`, or the start of it.
    pub(super) fn has_no_row(&self, file: &Path, header: &[u8]) -> Result<bool> {
        let blank = self.blank_file(header)?;
        Ok(file.metadata().is_ok_and(|file| file.len() <= blank.len() as u64)
            && fs::read(file).is_ok_and(|bytes| blank.starts_with(&bytes)))
    }

    /// Opens an output that no checkpoint has a position in.
    pub(super) fn open_anew(&mut self, context: &mut OpenContext) -> Result<Target> {
        let stream = |name: String, bytes| Target::Stream { name, bytes, len: 0 };
        let path = match &self.location.0 {
            LocationKind::File(path) if context.has_checkpoints || !is_standard_output(path) => {
                path.clone()
            }
            _ => {
                check_unclaimed("standard output", Handle::stdout(), context)?;
                return Ok(stream("standard output".into(), Box::new(io::stdout())));
            }
        };
        if self.file().is_none() {
            let name = path.display().to_string();
            let bytes = File::create(&path)
                .map_err(|why| Error::io(format_args!("cannot create {name}"), why))?;
            return Ok(stream(name, Box::new(bytes)));
        }
        let file = self.open_file(&path, context)?;
        self.open_journal(None, context)?;
        context.needs_checkpoint = true;
        Ok(Target::File(file))
    }

    /// Opens the file, and plans the replacement of any old content.
    fn open_file(&mut self, path: &Path, context: &mut OpenContext) -> Result<OwnFile> {
        let old = OwnFile::claim_for(path, context)?;
        if old.len() == 0 {
            return Ok(old);
        }
        let mut boundedness = context.boundedness;
        if let Some(directory) = &context.checkpoint_dir {
            self.check_start(&self.header, directory, context.overwrites)?;
            boundedness = Boundedness::Endless;
        }
        let (replacement, file) = Replacement::of(old, boundedness, &mut context.notes)?;
        self.replacement = Some(replacement);
        Ok(file)
    }

    pub(super) fn open_journal(&mut self, name: Option<&str>, context: &OpenContext) -> Result<()> {
        if let Some((directory, output)) = context.checkpoint_dir.as_ref().zip(self.file()) {
            let name = name.map_or_else(Journal::new_name, String::from);
            let journal =
                Journal::open(&local_directory(directory, output), &name, &context.access)?;
            self.recorder = Some(Recorder::new(journal, is_url(directory)));
        }
        Ok(())
    }
}

/// Whether `path` is a name such as `/dev/stdout`, for a standard output that is redirected to a regular
/// file.
fn is_standard_output(path: &Path) -> bool {
    path.is_file() && path.starts_with("/dev") && is_same(Handle::from_path(path), Handle::stdout())
}

fn is_same(a: io::Result<Handle>, b: io::Result<Handle>) -> bool {
    matches!((a, b), (Ok(a), Ok(b)) if a == b)
}
