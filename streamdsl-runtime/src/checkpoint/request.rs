//! How another process asks a running job for a savepoint: by a file in the job's checkpoint directory.
//!
//! ```text
//! request = status, u32 length, UTF-8 text, padding
//! ```
//!
//! The text is the savepoint's path. The job answers in place, so that it needs no room on a full disk, and
//! changes the status last. The asking process keeps the file locked, and removes it. One that is not locked
//! has been abandoned, and must not stop a job that starts later.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::base::Result;
use crate::objects::{Access, is_url};

const PREFIX: &str = "request-";
const FILE_SIZE: usize = 8192;
/// The bytes before the text.
const HEADER_SIZE: usize = 5;

/// The statuses.
const SAVE: u8 = b'S';
const SAVE_AND_STOP: u8 = b'T';
const WRITTEN: u8 = b'W';
const FAILED: u8 = b'F';

/// A savepoint that someone is waiting for.
pub(crate) struct SavepointWish {
    /// An absolute path, or a URL.
    pub(crate) target: PathBuf,
    pub(crate) stops: bool,
    pub(crate) answer: Box<dyn FnOnce(Result<()>) + Send>,
}

/// A request that the job has yet to answer.
struct RequestFile {
    file: File,
    target: PathBuf,
    stops: bool,
}

impl RequestFile {
    /// Gives `None` unless someone is waiting for an answer to the request at `path`.
    fn open(path: &Path, directory: &Path) -> Option<Self> {
        path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        let file = File::options().read(true).write(true).open(path).ok()?;
        // Others may be able to write to the directory, and must not get at the job's state.
        if owner(file.metadata()) != owner(directory.join("lock").metadata()) {
            return None;
        }
        if !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            let _ = fs::remove_file(path);
            return None;
        }
        let (status, text) = read(&file).ok()?;
        let stops = status == SAVE_AND_STOP;
        (stops || status == SAVE).then(|| Self { file, target: text.into(), stops })
    }

    fn into_wish(self) -> SavepointWish {
        let (target, stops) = (self.target.clone(), self.stops);
        SavepointWish { target, stops, answer: Box::new(|outcome| self.answer(outcome)) }
    }

    fn answer(self, outcome: Result<()>) {
        let written = match outcome {
            Ok(()) => write(&self.file, WRITTEN, ""),
            Err(error) => write(&self.file, FAILED, &error.to_string()),
        };
        if let Err(cause) = written {
            tracing::warn!("cannot answer the request for a savepoint: {cause}");
        }
    }
}

/// Finds the requests that come to a checkpoint directory, each of them once.
pub(crate) struct RequestWatch {
    taken: BTreeSet<OsString>,
    last_look: Instant,
}

impl RequestWatch {
    /// How often a directory is searched. A request to a bucket costs money.
    pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(200);
    const LOOK_IN_BUCKET_EVERY: Duration = Duration::from_secs(1);

    pub(crate) fn new() -> Self {
        Self { taken: BTreeSet::new(), last_look: Instant::now() }
    }

    /// Gives the new requests, if a look is due. It fails if the directory has been taken over, of which an idle job
    /// would not learn otherwise.
    #[cfg_attr(not(feature = "s3"), expect(unused_variables))]
    pub(crate) fn look(&mut self, directory: &Path, access: &Access) -> Result<Vec<SavepointWish>> {
        let pause = if is_url(directory) { Self::LOOK_IN_BUCKET_EVERY } else { Self::LOOK_EVERY };
        if self.last_look.elapsed() < pause {
            return Ok(Vec::new());
        }
        let requests = match directory {
            #[cfg(feature = "s3")]
            url if is_url(url) => {
                super::check_owned(url, access)?;
                Vec::from_iter(super::in_bucket::request::take_request(url, access)?)
            }
            _ => self.files_in(directory),
        };
        self.last_look = Instant::now();
        Ok(requests)
    }

    /// A directory that cannot be listed has no requests. The next checkpoint reports what is wrong.
    fn files_in(&mut self, directory: &Path) -> Vec<SavepointWish> {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let mut requests = Vec::new();
        for name in entries.map(|entry| entry.file_name()) {
            let number = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
            if number.is_some_and(|hex| hex.len() == 16 && u64::from_str_radix(hex, 16).is_ok())
                && !self.taken.contains(&name)
                && let Some(request) = RequestFile::open(&directory.join(&name), directory)
            {
                self.taken.insert(name);
                requests.push(request.into_wish());
            }
        }
        requests
    }
}

fn write(mut file: &File, status: u8, text: &str) -> io::Result<()> {
    let text = &text[..text.floor_char_boundary(FILE_SIZE - HEADER_SIZE)];
    file.seek(SeekFrom::Start(1))?;
    file.write_all(&[&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat())?;
    file.rewind()?;
    file.write_all(&[status])
}

/// Reads the status before the text, which is then the text that goes with an answer's status.
fn read(mut file: &File) -> io::Result<(u8, String)> {
    let (mut status, mut len, mut text) = ([0], [0; 4], Vec::new());
    file.rewind()?;
    file.read_exact(&mut status)?;
    file.read_exact(&mut len)?;
    file.take(u32::from_le_bytes(len).into()).read_to_end(&mut text)?;
    Ok((status[0], String::from_utf8_lossy(&text).into()))
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn owner(metadata: io::Result<fs::Metadata>) -> Option<u32> {
    #[cfg(unix)]
    return metadata.ok().as_ref().map(std::os::unix::fs::MetadataExt::uid);
    #[cfg(not(unix))]
    return None;
}

#[cfg(feature = "cli")]
pub(crate) mod asking;
