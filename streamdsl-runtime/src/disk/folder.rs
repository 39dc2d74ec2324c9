//! The directory in which one process keeps the state that is not in memory.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

use super::{private_file, private_folder};
use crate::base::{Error, Result};

const PREFIX: &str = "streamdsl-state-";
/// The extension of a file beside the folder, which its process keeps locked. That file is made before the folder
/// and removed after it, so a kill at any moment leaves no folder without one.
const LOCK: &str = "lock";

/// A new private directory, which is removed when this value is dropped. If its process is killed, the next
/// job that keeps state in the same place removes it.
pub(crate) struct StateFolder {
    path: PathBuf,
    _lock: File,
    /// How many files have been named.
    files: AtomicU64,
    /// Runs a closure in which the threads that start are not pinned to the caller's core.
    unpinned: fn(&mut dyn FnMut()),
}

impl StateFolder {
    /// Makes it within `parent`, or else within the system's usual directory.
    pub(crate) fn create(parent: Option<&Path>, unpinned: fn(&mut dyn FnMut())) -> Result<Self> {
        let parent = &parent.map_or_else(default_directory, PathBuf::from);
        let create = || {
            fs::create_dir_all(parent)?;
            remove_abandoned(parent)?;
            let (path, lock) = claim_name(parent)?;
            private_folder(&path).map(|()| (path, lock))
        };
        let (path, lock) = create().map_err(|cause| {
            Error::io(format_args!("cannot keep state in {}", parent.display()), cause)
                .and("Choose another directory with `--state-dir`")
        })?;
        Ok(Self { path, _lock: lock, files: 0.into(), unpinned })
    }

    /// A path in the folder that no file has had.
    pub(crate) fn new_path(&self) -> PathBuf {
        self.path.join(self.files.fetch_add(1, Relaxed).to_string())
    }

    #[cfg(feature = "json")]
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn cannot_write(&self, cause: io::Error) -> Error {
        let remedy = match cause.kind() {
            io::ErrorKind::NotFound => "Keep programs that clean up away from it",
            _ => "Make room there",
        };
        Error::io(format_args!("cannot write state to {}", self.path.display()), cause)
            .and(format_args!("{remedy}, or choose another directory with `--state-dir`"))
    }

    /// Starts a thread for work in the background.
    pub(super) fn spawn<R: Send + 'static>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> Result<JoinHandle<R>> {
        let (mut work, mut started) = (Some(work), None);
        (self.unpinned)(&mut || {
            started = work
                .take()
                .map(|work| thread::Builder::new().name("state".into()).spawn(work));
        });
        started
            .expect("`unpinned` runs its closure")
            .map_err(|cause| Error::io("cannot start a thread to write state", cause))
    }
}

impl Drop for StateFolder {
    fn drop(&mut self) {
        let _ = remove(&self.path);
    }
}

/// Many systems keep `/tmp` in memory, and `/var/tmp` on disk.
fn default_directory() -> PathBuf {
    let on_disk = Path::new("/var/tmp");
    if std::env::var_os("TMPDIR").is_none() && on_disk.is_dir() {
        on_disk.into()
    } else {
        std::env::temp_dir()
    }
}

/// A path for a new folder, and its locked file.
fn claim_name(parent: &Path) -> io::Result<(PathBuf, File)> {
    loop {
        let path = parent.join(format!("{PREFIX}{:016x}", RandomState::new().hash_one(())));
        let lock = private_file()
            .write(true)
            .create_new(true)
            .open(path.with_extension(LOCK))?;
        lock.lock()?;
        // Until it was locked, another job could take the file for abandoned.
        if path.with_extension(LOCK).try_exists()? {
            return Ok((path, lock));
        }
    }
}

/// Removes a folder, if it exists, and then its file.
fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        _ => fs::remove_file(folder.with_extension(LOCK)),
    }
}

/// Removes the folders whose processes have gone. The files of other users cannot be opened, and stay.
fn remove_abandoned(parent: &Path) -> io::Result<()> {
    for entry in fs::read_dir(parent)? {
        let (entry, suffix) = (entry?, format!(".{LOCK}"));
        let name = entry.file_name().display().to_string();
        let number = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(&suffix));
        if number.is_some_and(|number| u64::from_str_radix(number, 16).is_ok())
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(lock) = File::options().write(true).open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = remove(&entry.path().with_extension(""));
        }
    }
    Ok(())
}
