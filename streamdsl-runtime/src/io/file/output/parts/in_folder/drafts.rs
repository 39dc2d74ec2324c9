//! The hidden files in which parts are written.
//!
//! A draft is open only while a block is added to it, so any number of them need one descriptor.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};

use super::outlet::sealing_path;
use crate::base::{Error, ErrorKind, Result};
use crate::checkpoint::Saved;
use crate::connector::OpenContext;
use crate::io::file::output::aside::keep_rewound;
use crate::io::file::output::own_file::{OwnFile, close};
use crate::io::file::output::parts::home::Drafts;
use crate::io::file::output::parts::names::PartNames;
use crate::io::file::output::saved::SavedParts;

/// A sink's drafts, and the lock that keeps other jobs from them.
pub(super) struct DraftFiles {
    names: PartNames,
    lock: OwnFile,
    /// The length that each open part's draft should have, by its number.
    lens: BTreeMap<u64, u64>,
    /// The drafts that have changed since the last checkpoint, if the job has checkpoints.
    unsynced: Option<BTreeSet<u64>>,
}

impl DraftFiles {
    pub(super) fn lock(names: PartNames, context: &mut OpenContext) -> Result<Self> {
        let mut lock = OwnFile::claim_for(&names.lock(), context).map_err(|error| {
            let what = if names.is_single { "the output" } else { "the parts of" };
            error.during(format_args!("{what} {}", names.path().display()))
        })?;
        // Its last holder may have removed it meanwhile.
        lock.check()?;
        let unsynced = context.has_checkpoints.then(BTreeSet::new);
        Ok(Self { names, lock, lens: BTreeMap::new(), unsynced })
    }

    /// Cuts an earlier run's draft back to `len` bytes, and goes on from there. Without a length, it removes
    /// the draft. With `keeps_rows`, what goes is copied aside.
    pub(super) fn rewind(
        &mut self,
        number: u64,
        len: Option<u64>,
        keeps_rows: bool,
        context: &mut OpenContext,
    ) -> Result<()> {
        let (path, kept) = (self.names.draft(number), len.unwrap_or(0));
        let failed = |cause| Error::io(format_args!("cannot cut back {}", path.display()), cause);
        let is_longer = path.metadata().map_err(failed)?.len() > kept;
        if is_longer && keeps_rows {
            keep_rewound(&path, kept, &self.names.part_in_root(number), context)?;
        }
        let Some(len) = len else { return self.discard(number) };
        if is_longer {
            let file = File::options().write(true).open(&path).map_err(failed)?;
            file.set_len(len).map_err(failed)?;
            self.unsynced
                .iter_mut()
                .for_each(|unsynced| _ = unsynced.insert(number));
        }
        self.lens.insert(number, len);
        Ok(())
    }
}

impl Drafts for DraftFiles {
    fn append(&mut self, number: u64, start: &[u8], bytes: &[u8]) -> Result<()> {
        let (path, known) = (self.names.draft(number), self.lens.get(&number).copied());
        let failed = |cause| Error::io(format_args!("cannot write to {}", path.display()), cause);
        let changed = |how| {
            let why = format!("{} was {how} while the job wrote it", path.display());
            Error::new(ErrorKind::Io, why)
        };
        let mut file = match File::options().append(true).create_new(known.is_none()).open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && known.is_some() => {
                return Err(changed("moved or deleted"));
            }
            opened => opened.map_err(failed)?,
        };
        let len = match known {
            Some(len) if file.metadata().map_err(failed)?.len() != len => {
                return Err(changed("changed by another program"));
            }
            Some(len) => len,
            None => file.write_all(start).map(|()| start.len() as u64).map_err(failed)?,
        };
        file.write_all(bytes).and_then(|()| close(file)).map_err(failed)?;
        self.lens.insert(number, len + bytes.len() as u64);
        self.unsynced
            .iter_mut()
            .for_each(|unsynced| _ = unsynced.insert(number));
        Ok(())
    }

    fn len(&self, number: u64) -> u64 {
        self.lens[&number]
    }

    fn end(&mut self, number: u64) {
        self.lens.remove(&number);
    }

    fn save(&mut self, parts: SavedParts) -> Result<Saved> {
        let mut saved = Saved::of(&parts)?;
        let numbers = self.unsynced.as_mut().map(std::mem::take).unwrap_or_default();
        let drafts = numbers.into_iter().map(|number| self.names.draft(number));
        saved.relies_on = drafts.chain([self.names.root().into()]).collect();
        Ok(saved)
    }

    fn discard(&mut self, number: u64) -> Result<()> {
        let path = self.names.draft(number);
        // Only a crash while the draft was being sealed has left this.
        let _ = fs::remove_file(sealing_path(&path));
        fs::remove_file(&path)
            .map_err(|cause| Error::io(format_args!("cannot remove {}", path.display()), cause))
    }

    fn leave(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl Drop for DraftFiles {
    fn drop(&mut self) {
        if self.lock.check().is_ok() {
            let _ = fs::remove_file(self.lock.path());
        }
    }
}
