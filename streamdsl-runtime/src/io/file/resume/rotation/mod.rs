//! Goes on with a followed log that may have been rotated since the checkpoint.
//!
//! The old log is sought beside the new one. Its rest is read first, then any logs that were rotated
//! after it, and then the one that is followed. Where it is in doubt which those are, the user decides.
//!
//! `names` finds the files that look like rotated logs, and `chain` puts the later ones in order.

mod chain;
mod names;

use std::fs::Metadata;
use std::path::Path;

use self::chain::{RotatedFiles, is_copy_of};
use self::names::Rotated;
use super::{Present, Remainder};
use crate::base::{Error, Result};
use crate::checkpoint::{FileFingerprint, RestoreContext};
use crate::io::file::known::{KnownFile, inode, modified};

/// What is left to read of the followed `log`. `present` is the file that the checkpoint was reading, and
/// `done` are the logs that had been read whole.
pub(super) fn remainder(
    log: &Path,
    done: Vec<KnownFile>,
    present: Present,
    restore_context: &RestoreContext<'_>,
) -> Result<Remainder> {
    let failed = |cause| Error::io(format_args!("cannot open {}", log.display()), cause);
    let metadata = log.metadata().map_err(|cause| {
        failed(cause).and("If it has been rotated, start the job once the new log is there")
    })?;
    let rotated = Rotated::beside(log, &metadata).map_err(failed)?;
    let done = match done.into_iter().next_back() {
        Some(last) => check_no_late_lines(last, &rotated, log, restore_context)?,
        None => Vec::new(),
    };
    let search = RotationSearch {
        log,
        metadata: &metadata,
        rotated: &rotated,
        present: &present,
        restore_context,
    };
    let mut paths = Vec::new();
    let present = match search.find()? {
        Whereabouts::InPlace => Some(present),
        Whereabouts::Gone => None,
        Whereabouts::Rotated(old) => {
            let chain = RotatedFiles::after(old, present.file.modified, &rotated, log)?;
            paths.extend([old].into_iter().chain(chain.logs).map(|own| own.path.clone()));
            if let Some((why, undo)) = chain.doubt {
                restore_context.allow(why, undo, &format!("read {paths:?}, and then the log"))?;
            }
            if present.file.inode != inode(&old.metadata) {
                restore_context.forgo_input(format!(
                    "{} was copied to {}; lines that it got after that, and before it was truncated, cannot be read again",
                    log.display(),
                    old.path.display()
                ));
            }
            Some(present)
        }
    };
    paths.push(log.into());
    Ok(Remainder { done, present, paths })
}

/// Where the log that a checkpoint was reading is now.
enum Whereabouts<'r> {
    /// Still at the followed path.
    InPlace,
    /// Renamed or copied to this file.
    Rotated(&'r Rotated),
    /// Not found, and the user has accepted its loss.
    Gone,
}

/// The search for the log that a checkpoint was reading.
struct RotationSearch<'s> {
    /// The followed path. `metadata` is that of the file which is there now.
    log: &'s Path,
    metadata: &'s Metadata,
    rotated: &'s [Rotated],
    present: &'s Present,
    restore_context: &'s RestoreContext<'s>,
}

impl<'s> RotationSearch<'s> {
    fn find(&self) -> Result<Whereabouts<'s>> {
        let KnownFile { witness: fingerprint, inode: own_inode, modified: written, .. } =
            self.present.file;
        let fingerprint = fingerprint.expect("the present file always has one");
        let (name, change) = (self.log.display(), fingerprint.change_in(self.log)?);
        let mut matches = Vec::new();
        for other in self
            .rotated
            .iter()
            .filter(|other| !other.is_compressed && modified(&other.metadata) >= written)
        {
            matches.extend(fingerprint.change_in(&other.path)?.is_none().then_some(other));
        }
        if let Some(renamed) = matches
            .iter()
            .find(|other| own_inode.is_some() && inode(&other.metadata) == own_inode)
        {
            return Ok(Whereabouts::Rotated(renamed));
        }

        // Every log starts with nothing, or with the same header. Only its records tell it from the next.
        let header_line = self.present.header.as_ref().map_or(0, |(line, _)| *line);
        let has_records =
            self.present.lines > header_line || fingerprint.len >= FileFingerprint::SAMPLE;
        let longest = matches.iter().max_by_key(|other| other.metadata.len());
        if let Some(copy) =
            longest.filter(|_| change.is_some() && (has_records || matches.len() == 1))
        {
            return Ok(Whereabouts::Rotated(copy));
        }
        // A file that starts as the old log did, and was written since, is the old log or a later one.
        matches.retain(|other| {
            other.metadata.len() > self.present.offset && modified(&other.metadata) > written
        });
        matches.sort_by_key(|other| modified(&other.metadata));
        for other in matches {
            if !is_copy_of(other, self.log)? && (other.extends_name || other.number().is_none()) {
                let why = format!("{name} may have been rotated to {}", other.path.display());
                self.restore_context.allow(
                    why,
                    "If it has not, move that away",
                    "go on in that file",
                )?;
                return Ok(Whereabouts::Rotated(other));
            }
        }

        let is_same_inode = own_inode.is_none_or(|own| Some(own) == inode(self.metadata));
        let compressed = self.rotated.iter().find(|other| {
            other.is_compressed && other.extends_name && modified(&other.metadata) > written
        });
        let why = match (change, compressed) {
            (Some(change), _) => change,
            (None, _) if has_records => return Ok(Whereabouts::InPlace),
            (None, Some(compressed)) => {
                format!("{name} may have been rotated to {}", compressed.path.display())
            }
            (None, None) if is_same_inode => return Ok(Whereabouts::InPlace),
            (None, None) => format!("{name} has been replaced"),
        };
        self.restore_context.allow(
            why,
            "If it was rotated, put the old log and all later ones beside it, under the names that rotation gave them and with the old one uncompressed",
            "give up the rest of the old log, and read the new one from its beginning",
        )?;
        Ok(Whereabouts::Gone)
    }
}

/// Checks that `last`, the last finished log, has not grown: one writer can add to it after another has
/// begun the new log. Gives what to remember of it, which is nothing if it has gone.
fn check_no_late_lines(
    last: KnownFile,
    rotated: &[Rotated],
    log: &Path,
    restore_context: &RestoreContext<'_>,
) -> Result<Vec<KnownFile>> {
    let is_it = |other: &&Rotated| {
        !other.is_compressed && last.inode.is_some() && inode(&other.metadata) == last.inode
    };
    let Some((old, read)) = rotated.iter().find(is_it).zip(last.witness) else {
        return Ok(Vec::new());
    };
    if old.metadata.len() <= read.len || read.change_in(&old.path)?.is_some() {
        return Ok(vec![last]);
    }
    let undo =
        format!("Move what follows its first {} bytes to the end of {}", read.len, log.display());
    restore_context.allow(super::grown(&old.path), &undo, super::PASS_OVER)?;
    Ok(vec![KnownFile::at(&old.path, u64::MAX)?])
}
