//! Opens a sink's output. Nothing that is there is cut until the job has rows to put in its place.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use same_file::Handle;

use super::journal::Journal;
use super::names::{self, path_of};
use super::own_file::OwnFile;
use super::replacement::Replacement;
use super::{Output, Part, Target};
use crate::base::{Error, ErrorKind, Flow};
use crate::checkpoint::refusal;
use crate::connector::{Extent, Opening, UsedFile};
use crate::io::file::Options;
use crate::io::file::bytes::Compression;
use crate::io::file::location::Place;
use crate::time::Span;

impl Output {
    /// `header` is empty if there is none, or if only a row can tell it.
    pub(crate) fn open(&mut self, header: &[u8], opening: &mut Opening) -> Flow {
        self.check_options()?;
        if opening.is_finished {
            return Ok(());
        }
        match self.rewind.take() {
            Some(rewind) => self.go_back(rewind, header, opening)?,
            None => {
                self.header = header.into();
                let target = self.open_anew(opening)?;
                self.part = Some(Part { target, number: self.rolls().into(), since: None });
            }
        }
        if self.is_uncut() {
            return Ok(());
        }
        match self.begin_part() {
            // The first row will find that out again, when the job's other sinks can go on.
            Err(error) if error.kind() == ErrorKind::OutputClosed => Ok(()),
            begun => begun,
        }
    }

    /// As `Writer::check_start`.
    pub(crate) fn check_start(&self, header: &[u8], directory: &Path, overwrites: bool) -> Flow {
        match self.file().filter(|_| self.rewind.is_none()) {
            Some(path) if self.rolls() => check_no_parts(path, header),
            Some(path) if !overwrites && path.exists() && !has_no_row(path, header) => {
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

    fn check_options(&self) -> Flow {
        self.options.check_sink()?;
        let Options { location, roll_size, roll_every, .. } = &self.options;
        let why = match &location.0 {
            _ if *roll_size == Some(0) || roll_every.is_some_and(|span| span <= Span::ZERO) => {
                "the size or interval of its parts must be above zero"
            }
            Place::Glob(_) => "a glob is only for a source",
            Place::Standard if self.rolls() => "only a file can be rolled",
            Place::File(path) if Compression::of(path).is_some() => {
                "the name is that of a compressed file, and sinks do not compress"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("cannot write to {location}: {why}")))
    }

    fn open_anew(&mut self, opening: &mut Opening) -> Result<Target, Error> {
        let stream = |name: String, bytes| Target::Stream { name, bytes, len: 0 };
        let path = match &self.options.location.0 {
            Place::File(path) if opening.has_checkpoints || !is_standard_output(path) => {
                path.clone()
            }
            _ => {
                check_unclaimed("standard output", Handle::stdout(), opening)?;
                return Ok(stream("standard output".into(), Box::new(io::stdout())));
            }
        };
        if self.file().is_none() {
            let name = path.display().to_string();
            let bytes = File::create(&path)
                .map_err(|why| Error::io(format_args!("cannot create {name}"), why))?;
            return Ok(stream(name, Box::new(bytes)));
        }
        let file = if self.rolls() {
            self.first_part(&path, opening)?
        } else {
            self.whole_file(&path, opening)?
        };
        self.open_journal(&Journal::new_name(), opening)?;
        opening.needs_checkpoint = true;
        Ok(Target::File(file))
    }

    fn whole_file(&mut self, path: &Path, opening: &mut Opening) -> Result<OwnFile, Error> {
        let old = claim(path, opening)?;
        if old.len() == 0 {
            return Ok(old);
        }
        let mut extent = opening.extent;
        if let Some(directory) = &opening.checkpoint_dir {
            self.check_start(&self.header, directory, opening.overwrites)?;
            extent = Extent::Endless;
        }
        let (replacement, file) = Replacement::of(old, extent, &mut opening.notes)?;
        self.replacement = Some(replacement);
        Ok(file)
    }

    fn first_part(&self, path: &Path, opening: &mut Opening) -> Result<OwnFile, Error> {
        check_no_parts(path, &self.header)?;
        let mut first = claim(&path_of(path, 1), opening)?;
        first.cut_to(0).map(|()| first)
    }

    pub(super) fn claim_part(&self, number: u64, opening: &mut Opening) -> Result<OwnFile, Error> {
        refuse_rows(claim(&path_of(self.file().expect("only a file has parts"), number), opening)?)
    }

    pub(super) fn open_journal(&mut self, name: &str, opening: &Opening) -> Flow {
        let directory = opening.checkpoint_dir.as_ref();
        self.journal = directory
            .map(|directory| Journal::open(directory, name))
            .transpose()?;
        Ok(())
    }
}

/// Parts that exist are an archive or an input. Neither may be replaced, or be mixed with new ones.
/// A first part with no row in it is neither: a job that was killed as it started leaves one.
fn check_no_parts(path: &Path, header: &[u8]) -> Flow {
    let mut existing = names::existing(path)?;
    // Such a number is a date, in the name of a file that has nothing to do with the job.
    existing.retain(|&number| number < 10_000_000);
    let is_unused = existing == [1] && has_no_row(&path_of(path, 1), header);
    existing.last().filter(|_| !is_unused).map_or(Ok(()), |&number| {
        Err(Error::invalid(format!(
            "cannot write the parts of {}: {} exists; move the old parts away, or choose another name",
            path.display(),
            path_of(path, number).display(),
        )))
    })
}

/// As `/dev/stdout` is, even when that is redirected to a regular file.
fn is_standard_output(path: &Path) -> bool {
    path.is_file() && path.starts_with("/dev") && is_same(Handle::from_path(path), Handle::stdout())
}

fn is_same(a: io::Result<Handle>, b: io::Result<Handle>) -> bool {
    matches!((a, b), (Ok(a), Ok(b)) if a == b)
}

pub(super) fn has_no_row(file: &Path, header: &[u8]) -> bool {
    file.metadata().is_ok_and(|file| file.len() <= header.len() as u64)
        && fs::read(file).is_ok_and(|bytes| header.starts_with(&bytes))
}

/// For a part that the job is about to begin.
pub(super) fn refuse_rows(part: OwnFile) -> Result<OwnFile, Error> {
    if part.len() == 0 {
        return Ok(part);
    }
    let why = format!(
        "cannot create {}: a file that this job did not write has that name; move it away",
        part.name()
    );
    Err(Error::new(ErrorKind::Io, why))
}

/// Opens a file that nothing else in the job uses, and keeps it from being used again.
pub(super) fn claim(path: &Path, opening: &mut Opening) -> Result<OwnFile, Error> {
    if path.is_file() {
        check_unclaimed(&path.display().to_string(), Handle::from_path(path), opening)?;
    }
    let file = OwnFile::claim(path)?;
    opening.files.push(UsedFile::File(path.into()));
    Ok(file)
}

fn check_unclaimed(name: &str, file: io::Result<Handle>, opening: &Opening) -> Flow {
    let is_regular = |file: &Handle| file.as_file().metadata().is_ok_and(|file| file.is_file());
    if file.is_ok_and(|file| is_regular(&file) && opening.files.iter().any(|c| c.covers(&file))) {
        let why = format!("cannot write to {name}: this job reads or writes it already");
        return Err(Error::invalid(why));
    }
    Ok(())
}
