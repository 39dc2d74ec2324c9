//! How another process asks for a savepoint if the checkpoint directory is in a bucket: by the object `request`.
//!
//! A request is addressed to one run, so one that has been abandoned does not stop a later run.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Record;
use crate::base::Result;
use crate::checkpoint::SavepointWish;
use crate::objects::{Access, ObjectPath};

const NAME: &str = "request";

#[derive(Serialize, Deserialize)]
struct Request {
    run: u64,
    target: PathBuf,
    stops: bool,
    progress: Progress,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Progress {
    Asked,
    Taken,
    Written,
    Failed(String),
}

/// The request for this run, if one has come since the last call.
pub(in crate::checkpoint) fn take_request(
    directory: &Path,
    access: &Access,
) -> Result<Option<SavepointWish>> {
    let (mut record, request) =
        Record::read::<Request>(ObjectPath::open(directory, access)?.join(NAME))?;
    let is_new = |request: &Request| {
        Some(&request.run) == access.run.get() && request.progress == Progress::Asked
    };
    let Some(request) = request.filter(is_new) else { return Ok(None) };
    let taken = Request { progress: Progress::Taken, ..request };
    if !record.write(&taken)? {
        return Ok(None);
    }
    let (target, stops) = (taken.target.clone(), taken.stops);
    let answer = move |outcome: Result<()>| {
        let progress = outcome
            .map_or_else(|error| Progress::Failed(error.to_string()), |()| Progress::Written);
        if let Err(error) = record.write(&Request { progress, ..taken }) {
            tracing::warn!("cannot answer the request for a savepoint: {error}");
        }
    };
    Ok(Some(SavepointWish { target, stops, answer: Box::new(answer) }))
}

/// Has the job that runs on `directory` write a savepoint at `target`, and waits for that. Gives `false` if no job
/// runs there.
#[cfg(feature = "cli")]
pub(in crate::checkpoint) fn ask(directory: &Path, target: PathBuf, stops: bool) -> Result<bool> {
    use std::time::{Duration, Instant};

    use super::ownership::Owner;
    use crate::checkpoint::refusal;

    const LOOK_EVERY: Duration = Duration::from_millis(200);
    /// A run that has been killed still seems to be running.
    const LONGEST_SILENCE: Duration = Duration::from_secs(60);

    let folder = ObjectPath::open(directory, &Access::default())?;
    let running = || -> Result<_> {
        Ok(Owner::read(&folder)?
            .1
            .filter(|owner| owner.is_running)
            .map(|owner| owner.run))
    };
    let Some(run) = running()? else { return Ok(false) };
    let (mut record, earlier) = Record::read::<Request>(folder.join(NAME))?;
    let is_busy = earlier.is_some_and(|it| {
        it.run == run && matches!(it.progress, Progress::Asked | Progress::Taken)
    });
    if is_busy
        || !record.write(&Request {
            run,
            target: target.clone(),
            stops,
            progress: Progress::Asked,
        })?
    {
        return Err(refusal("another request for a savepoint has yet to be answered"));
    }
    tracing::info!("waiting for the job, or for a minute if it has been killed");
    let mut silent_since = Instant::now();
    loop {
        std::thread::sleep(LOOK_EVERY);
        // A job answers before it lets go of its directory.
        let is_running = running()? == Some(run);
        let (record, request) = Record::read::<Request>(folder.join(NAME))?;
        let is_waiting = is_running && silent_since.elapsed() < LONGEST_SILENCE;
        let outcome = match request.filter(|it| it.target == target).map(|it| it.progress) {
            None => {
                return Err(refusal(
                    "another request has taken this one's place; see the job's own messages",
                ));
            }
            Some(Progress::Taken) if is_running => {
                silent_since = Instant::now();
                continue;
            }
            Some(Progress::Asked) if is_waiting => continue,
            Some(Progress::Written) if stops && is_waiting => continue,
            Some(Progress::Written) => Ok(true),
            Some(Progress::Failed(why)) => Err(refusal(why)),
            Some(_) if is_running => Err(refusal(
                "the job has not answered within a minute; it has been killed, or is still restoring",
            )),
            Some(_) => Err(refusal("the job has ended without answering; see its own messages")),
        };
        return record.remove().and(outcome);
    }
}
