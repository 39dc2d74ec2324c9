//! Keeps a second job out of a checkpoint directory.
//!
//! There are three guards. The file `lock` is locked, since a network file system needs a file. The
//! directory is locked too, in case that file is deleted. And since a file server can forget a lock, a job
//! writes a random signature into the file after its first checkpoint, and checks the file before each
//! checkpoint.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::storage::DRAFT;
use super::store::{Hold, cannot};
use super::{refusal, sync};
use crate::base::{Error, Result};
use crate::disk::{make_private, private_file, private_folder};

/// One job's hold on a checkpoint directory of a file system, until this value is dropped.
pub(super) struct DirectoryLock {
    directory: PathBuf,
    lock: Lock,
}

impl DirectoryLock {
    /// Creates the directory if need be.
    pub(super) fn take(directory: &Path) -> Result<Self> {
        let failed = |cause| cannot("keep checkpoints in", directory, cause);
        private_folder(directory)
            .and_then(|()| sync(&directory.join("..")))
            .map_err(failed)?;
        let lock = Lock::take(directory)
            .map_err(failed)?
            .ok_or_else(|| in_use(directory))?;
        make_all_private(directory).map_err(failed)?;
        Ok(Self { directory: directory.into(), lock })
    }
}

impl Hold for DirectoryLock {
    fn begin(&mut self, usual: u64) -> Result<u64> {
        let is_held = self
            .lock
            .renew(&self.directory)
            .map_err(|cause| cannot("keep checkpoints in", &self.directory, cause))?;
        is_held.then_some(usual).ok_or_else(|| in_use(&self.directory))
    }

    fn confirm(&mut self) -> Result<()> {
        self.lock
            .sign()
            .map_err(|cause| cannot("keep checkpoints in", &self.directory, cause))
    }
}

fn in_use(directory: &Path) -> Error {
    refusal(format!(
        "another job is using the checkpoint directory {}; stop it, or choose another directory",
        directory.display()
    ))
}

/// Makes the job's own files in the directory private, and the directory too unless it holds other files.
fn make_all_private(directory: &Path) -> io::Result<()> {
    let mut is_shared = false;
    for entry in fs::read_dir(directory)? {
        let name = entry?.file_name().display().to_string();
        let is_numbered = |(word, number): (&str, &str)| {
            ["checkpoint", "output", "table", DRAFT].contains(&word)
                && u128::from_str_radix(number, 16).is_ok()
        };
        if [DRAFT, "lock"].contains(&&*name) || name.split_once('-').is_some_and(is_numbered) {
            make_private(&directory.join(name));
        } else {
            is_shared = true;
        }
    }
    if !is_shared {
        make_private(directory);
    }
    Ok(())
}

struct Lock {
    /// The directory itself, if it can be opened as a file.
    folder: Option<File>,
    file: File,
    /// What the file `lock` should hold: the text that was found there, until this job signs.
    signature: Vec<u8>,
    has_signed: bool,
}

impl Lock {
    /// Gives `None` if another job has the directory.
    fn take(directory: &Path) -> io::Result<Option<Self>> {
        let folder = File::open(directory).ok();
        if let Some(Err(TryLockError::WouldBlock)) = folder.as_ref().map(File::try_lock) {
            return Ok(None);
        }
        let mut file = private_file()
            .read(true)
            .append(true)
            .create(true)
            .open(directory.join("lock"))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Ok(()) => {}
        }
        let mut signature = Vec::new();
        file.read_to_end(&mut signature)?;
        Ok(Some(Self { folder, file, signature, has_signed: false }))
    }

    /// Writes this job's signature, on the first call only. Any other job that believes it has the
    /// directory will then fail to `renew`.
    fn sign(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_signed, true) {
            self.signature = RandomState::new().hash_one(std::process::id()).to_string().into();
            self.file.set_len(0)?;
            self.file.write_all(&self.signature)?;
            self.file.sync_data()?;
        }
        Ok(())
    }

    /// Whether the directory is still this job's. If the file `lock` has been deleted, the lock is taken
    /// anew.
    fn renew(&mut self, directory: &Path) -> io::Result<bool> {
        match fs::read(directory.join("lock")) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                self.release();
                Ok(Self::take(directory)?.map(|anew| *self = anew).is_some())
            }
            signature => Ok(signature? == self.signature),
        }
    }

    /// Unlocks both files. Closing them is not enough: a child process that is being started has copies of
    /// the descriptors, which would keep the locks.
    fn release(&self) {
        self.folder
            .iter()
            .chain([&self.file])
            .for_each(|file| drop(file.unlock()));
    }
}

/// Whether a job has the directory now. If none has, this holds the lock for an instant.
pub(crate) fn is_in_use(directory: &Path) -> io::Result<bool> {
    let file = match File::open(directory.join("lock")) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(false),
        file => file?,
    };
    match file.try_lock_shared() {
        Ok(()) => file.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.release();
    }
}
