//! The side of the process that asks for a savepoint.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{FAILED, FILE_SIZE, PREFIX, SAVE, SAVE_AND_STOP, WRITTEN, read, write};
use crate::base::{Error, Result};
use crate::checkpoint::{is_in_use, random_id, refusal};
use crate::disk::private_file;
use crate::objects::{absolute, check_url};

const LOOK_EVERY: Duration = Duration::from_millis(10);
/// How long to wait for a job to let go of its directory, once it has stopped at a savepoint.
const LONGEST_STOP: Duration = Duration::from_secs(60);

/// Has the job that runs on `directory` write a savepoint at `target`, and waits for that. If the job
/// `stops`, this also waits until another can start.
pub(crate) fn ask_for_savepoint(directory: &Path, target: &Path, stops: bool) -> Result<()> {
    check_url(target)?;
    let absolute = absolute(target).ok();
    let Some(text) = absolute.as_deref().and_then(Path::to_str) else {
        return Err(Error::invalid("a savepoint's path must be UTF-8 text, and not empty"));
    };
    let failed =
        |cause| Error::io(format_args!("cannot ask the job on {}", directory.display()), cause);
    let no_job = || {
        refusal(format!(
            "no job is running on the checkpoint directory {0}. Check its name, and in a cluster \
             ask on the machine of process 0. A job that has stopped needs no savepoint: \
             `--start-from {0}` takes its last checkpoint",
            directory.display()
        ))
    };
    #[cfg(feature = "s3")]
    if crate::objects::is_url(directory) {
        let is_written = crate::checkpoint::in_bucket::request::ask(directory, text.into(), stops)?;
        return is_written.then_some(()).ok_or_else(no_job);
    }
    if !is_in_use(directory).map_err(failed)? {
        return Err(no_job());
    }
    let status = if stops { SAVE_AND_STOP } else { SAVE };
    let request = OwnRequest::post(directory, status, text).map_err(failed)?;
    loop {
        // A job answers before it lets go of its directory.
        let is_running = is_in_use(directory).map_err(failed)?;
        match read(&request.file).map_err(failed)? {
            (WRITTEN, _) if stops && is_running => return await_end(directory).map_err(failed),
            (WRITTEN, _) => return Ok(()),
            (FAILED, why) => return Err(refusal(why)),
            _ if is_running => sleep(LOOK_EVERY),
            _ => return Err(refusal("the job has ended without answering; see its own messages")),
        }
    }
}

fn await_end(directory: &Path) -> io::Result<()> {
    let start = Instant::now();
    while is_in_use(directory)? {
        if start.elapsed() > LONGEST_STOP {
            return Err(io::Error::other(
                "the savepoint is written, but the job has not ended, or has been started again",
            ));
        }
        sleep(LOOK_EVERY);
    }
    Ok(())
}

/// A request's file, which is locked until it is dropped, and then removed.
struct OwnRequest {
    path: PathBuf,
    file: File,
}

impl OwnRequest {
    /// The file gets its real name only once it is whole and locked.
    fn post(directory: &Path, status: u8, text: &str) -> io::Result<Self> {
        let path = directory.join(format!("{PREFIX}{:016x}", random_id()));
        let draft = path.with_extension("draft");
        let file = private_file().read(true).write(true).create_new(true).open(&draft)?;
        let mut request = Self { path: draft, file };
        // The job must be able to read a request from the superuser.
        #[cfg(unix)]
        {
            let job_user = super::owner(directory.join("lock").metadata());
            if job_user != super::owner(request.file.metadata()) {
                std::os::unix::fs::fchown(&request.file, job_user, None)?;
            }
        }
        request.file.lock()?;
        request.file.write_all(&[0; FILE_SIZE])?;
        write(&request.file, status, text)?;
        fs::rename(&request.path, &path)?;
        request.path = path;
        Ok(request)
    }
}

impl Drop for OwnRequest {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
