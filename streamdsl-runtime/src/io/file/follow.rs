//! Reads a file that grows.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::bytes::ReadProgress;
use super::open_file::OpenFile;

/// How long to sleep at the end of the file before looking for more.
const PAUSE: Duration = Duration::from_millis(20);

/// For how long a file is followed.
#[derive(Clone)]
pub(super) enum Following {
    ForEver,
    /// For a rotated log: until the new log, at this path, has bytes. Its writer may add to the old one
    /// until then.
    UntilNext(PathBuf),
}

/// A reader that waits at the end of a file for more. It fails if the file is truncated or replaced.
pub(super) struct Follow {
    pub(super) following: Following,
    pub(super) file: Arc<OpenFile>,
    pub(super) progress: Arc<ReadProgress>,
    /// Whether the file's path led nowhere at the last look.
    pub(super) is_lost: bool,
}

/// Adds advice on rotation to an error that says that the file has changed. Other errors pass as they
/// are.
fn with_advice(change: io::Error) -> io::Error {
    if change.kind() != io::ErrorKind::Other {
        return change;
    }
    io::Error::other(format!(
        "{change}; if it was rotated, a job with checkpoints goes on at its next start"
    ))
}

impl Read for Follow {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut is_replaced = false;
        while !self.progress.is_abandoned.load(Relaxed) {
            let is_over = match &self.following {
                Following::ForEver => false,
                Following::UntilNext(log) => log.metadata().is_ok_and(|log| log.len() > 0),
            };
            match self.file.read(buffer).map_err(with_advice)? {
                0 if is_over => return Ok(0),
                0 if is_replaced => {
                    return Err(with_advice(io::Error::other(
                        "the file was replaced while it was followed",
                    )));
                }
                0 => {}
                read => return Ok(read),
            }
            if !self.progress.has_met_end.swap(true, SeqCst) {
                self.progress.wake.get().inspect(|wake| wake());
            }
            is_replaced = self.file.is_replaced()?;
            let lost = self.file.lost_path();
            if std::mem::replace(&mut self.is_lost, lost.is_some()) != self.is_lost {
                self.progress.note_obstacle(lost.map(|path| {
                    format!(
                        "{} has been deleted or moved, and none has taken its place",
                        path.display()
                    )
                }));
            }
            std::thread::sleep(PAUSE);
        }
        Err(io::Error::other("the job has ended"))
    }
}
