//! A savepoint: a checkpoint directory of one checkpoint, which belongs to the user.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[cfg(feature = "s3")]
use super::in_bucket::savepoint as in_bucket;
use super::store::numbers_in;
use super::{Checkpoint, Store, random_id, refusal, sync};
use crate::base::{Error, Result};
use crate::disk::{private_file, private_folder};
use crate::objects::{Access, canonical, check_url, is_url};

/// The file that tells a savepoint from a job's directory, and its text.
pub(super) const MARK: (&str, &str) =
    ("savepoint", "This directory is a savepoint of streamdsl. Start from it with --start-from.\n");

/// Fails if `directory` is a savepoint, to which a job would add checkpoints until it had replaced it.
#[cfg_attr(not(feature = "s3"), expect(unused_variables))]
pub(crate) fn refuse_savepoint_as_directory(directory: &Path, access: &Access) -> Result<()> {
    let is_savepoint = match directory {
        #[cfg(feature = "s3")]
        url if is_url(url) => in_bucket::is_savepoint(url, access)?,
        _ => fs::read(directory.join(MARK.0)).is_ok_and(|text| text == MARK.1.as_bytes()),
    };
    if is_savepoint {
        return Err(refusal(format!(
            "{} is a savepoint, which no job may change. Give it to `--start-from`, and choose \
             another checkpoint directory",
            directory.display()
        )));
    }
    Ok(())
}

/// Fails unless a job with the checkpoint directory `directory` may create a savepoint at `target`.
#[cfg_attr(not(feature = "s3"), expect(unused_variables))]
pub(crate) fn check_savepoint_target(
    target: &Path,
    directory: &Path,
    access: &Access,
) -> Result<()> {
    check_url(target)?;
    match target {
        #[cfg(feature = "s3")]
        url if is_url(url) => drop(in_bucket::check_vacant(url, access)?),
        _ if target.symlink_metadata().is_ok() => return Err(exists_already()),
        _ => {}
    }
    let nearest = target.ancestors().find_map(|folder| canonical(folder).ok());
    let directory = canonical(directory).ok();
    if nearest
        .zip(directory)
        .is_some_and(|(nearest, own)| nearest.starts_with(own))
    {
        return Err(refusal(
            "it would be within the checkpoint directory, and be removed with that; choose a \
             place outside it",
        ));
    }
    Ok(())
}

pub(super) fn exists_already() -> Error {
    refusal("it exists already; choose another name")
}

/// Copies the newest checkpoint in `directory` to a savepoint at the absolute path `target`. It is written
/// under a hidden name, so after a failure or a crash there is nothing at `target`.
pub(crate) fn write_savepoint(
    directory: &Path,
    target: &Path,
    is_last: bool,
    access: &Access,
) -> Result<()> {
    let (_, mut checkpoint) = read_chosen(directory, access)?;
    checkpoint.history.is_last = is_last;
    check_url(target)?;
    #[cfg(feature = "s3")]
    {
        // The newest checkpoint would otherwise be another run's.
        super::check_owned(directory, access)?;
        if is_url(target) {
            check_savepoint_target(target, directory, access)?;
            return in_bucket::write(&checkpoint, target, access);
        }
    }
    let draft = target.with_file_name(format!(".savepoint-{:016x}.unfinished", random_id()));
    let failed = |cause| Error::io("cannot write it", cause);
    let write = || {
        private_folder(&draft)
            .and_then(|()| write_mark(&draft))
            .map_err(failed)?;
        Store::look_at(&draft, access)?.add(&checkpoint)?;
        check_savepoint_target(target, directory, access)?;
        fs::rename(&draft, target).map_err(failed)?;
        target.parent().map_or(Ok(()), sync).map_err(failed)
    };
    write().inspect_err(|_| drop(fs::remove_dir_all(&draft)))
}

fn write_mark(directory: &Path) -> io::Result<()> {
    let mut file = private_file()
        .write(true)
        .create_new(true)
        .open(directory.join(MARK.0))?;
    file.write_all(MARK.1.as_bytes())?;
    file.sync_all()
}

/// Reads the checkpoint in the file at `path`, or the newest in the directory or savepoint at `path`. If
/// that is damaged, no older one takes its place.
pub(crate) fn read_chosen(path: &Path, access: &Access) -> Result<(PathBuf, Checkpoint)> {
    let is_file = if is_url(path) {
        !numbers_in(&[path.file_name().unwrap_or_default().display().to_string()]).is_empty()
    } else {
        let metadata = path.metadata();
        !metadata
            .map_err(|cause| Error::io(format_args!("cannot read {}", path.display()), cause))?
            .is_dir()
    };
    let mut store =
        if is_file { Store::of_file(path, access)? } else { Store::look_at(path, access)? };
    let found = store.find()?;
    if let Some((path, why)) = found.damaged.first() {
        return Err(refusal(format!("{} is damaged: {why}", path.display())));
    }
    found.whole.ok_or_else(|| {
        refusal(format!(
            "{} is neither a savepoint, a checkpoint directory, nor a file with a name such as \
             checkpoint-0000000007",
            path.display()
        ))
    })
}
