//! Keeps a second job out of a checkpoint directory.
//!
//! The file `lock` is locked, as a network file system needs, and so is the directory, which outlasts
//! that file. A server can also forget a lock, so the file names its holder, who looks before each write.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::Path;

use super::private_file;

pub(super) struct Lock {
    files: [Option<File>; 2],
    /// What it has written in the file.
    token: String,
}

impl Lock {
    /// Gives `None` if another job has the directory.
    pub(super) fn take(directory: &Path) -> io::Result<Option<Self>> {
        let folder = File::open(directory).ok();
        if let Some(Err(TryLockError::WouldBlock)) = folder.as_ref().map(File::try_lock) {
            return Ok(None);
        }
        let mut file = private_file()
            .append(true)
            .create(true)
            .open(directory.join("lock"))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Ok(()) => {}
        }
        let token = format!("{:016x}\n", RandomState::new().hash_one(std::process::id()));
        file.set_len(0)?;
        file.write_all(token.as_bytes())?;
        file.sync_data()?;
        Ok(Some(Self { files: [folder, Some(file)], token }))
    }

    /// Whether the directory is still this job's. It takes it anew if that has been emptied.
    pub(super) fn renew(&mut self, directory: &Path) -> io::Result<bool> {
        match fs::read(directory.join("lock")) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                self.release();
                Ok(Self::take(directory)?.map(|anew| *self = anew).is_some())
            }
            token => Ok(token? == self.token.as_bytes()),
        }
    }

    /// Closing would not do: a child process that is being started has copies of the descriptors.
    fn release(&self) {
        self.files.iter().flatten().for_each(|file| drop(file.unlock()));
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.release();
    }
}
