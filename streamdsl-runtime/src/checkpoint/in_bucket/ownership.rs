//! Decides which run may add checkpoints to a directory in a bucket. No clock has a part in that.
//!
//! The object `owner` names that run. A run confirms each checkpoint by changing it, which fails once a newer run has.
//! The older run may still write the file of the checkpoint that it was at, so the newer one declares that number void.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{BucketFolder, Record};
use crate::base::{Error, Result};
use crate::checkpoint::storage::Storage;
use crate::checkpoint::store::{Hold, numbers_in};
use crate::checkpoint::{random_id, refusal};
use crate::objects::{Access, ObjectPath, is_url};

/// What the object `owner` says.
#[derive(Serialize, Deserialize)]
pub(super) struct Owner {
    pub(super) run: u64,
    /// It stays `true` if the run is killed.
    pub(super) is_running: bool,
    /// The number of the run's next checkpoint, which does not count yet.
    next: u64,
    /// The numbers at which earlier runs were cut short. A file with one of them is no checkpoint.
    void: Vec<u64>,
}

impl Owner {
    pub(super) fn read(directory: &ObjectPath) -> Result<(Record, Option<Self>)> {
        Record::read(directory.join("owner"))
    }
}

/// One look at a directory.
struct Survey {
    record: Record,
    names: Vec<String>,
    /// The numbers of the checkpoints that count, in order.
    confirmed: Vec<u64>,
    /// The numbers that do not, or will not if their files come.
    void: Vec<u64>,
}

impl Survey {
    /// If the owner is unchanged afterwards, the listing has all that it has confirmed.
    fn of(folder: &BucketFolder) -> Result<Self> {
        let (record, owner) = Owner::read(&folder.0)?;
        let names = folder.list().map_err(|cause| folder.0.cannot("list", cause))?;
        let void = owner.map_or(Vec::new(), |owner| [owner.void, vec![owner.next]].concat());
        let confirmed = numbers_in(&names)
            .into_iter()
            .filter(|number| !void.contains(number))
            .collect();
        Ok(Self { record, names, confirmed, void })
    }
}

/// The numbers of the checkpoints in a directory, in order.
pub(in crate::checkpoint) fn confirmed_numbers(
    directory: &Path,
    access: &Access,
) -> Result<Vec<u64>> {
    Ok(Survey::of(&BucketFolder::open(directory, access)?)?.confirmed)
}

/// One run's hold on a directory in a bucket.
pub(in crate::checkpoint) struct Ownership {
    directory: PathBuf,
    record: Record,
    owner: Owner,
}

impl Ownership {
    /// Takes the directory from whichever run has it. Also gives the numbers of its checkpoints.
    pub(in crate::checkpoint) fn take(
        directory: &Path,
        access: &Access,
    ) -> Result<(Self, Vec<u64>)> {
        let (folder, run) =
            (BucketFolder::open(directory, access)?, *access.run.get_or_init(random_id));
        loop {
            let Survey { mut record, names, confirmed, mut void } = Survey::of(&folder)?;
            let next = confirmed.iter().chain(&void).max().map_or(0, |last| last + 1);
            // A file that is older than several checkpoints is never restored, and goes with the next of them.
            void.retain(|number| {
                confirmed.len() < 3 || *number > confirmed[0] || numbers_in(&names).contains(number)
            });
            let owner = Owner { run, is_running: true, next, void };
            // This fails if the older run has just confirmed a checkpoint, which the next survey then has.
            if record.write_first(&owner)? {
                let ownership = Self { directory: directory.into(), record, owner };
                folder
                    .abort_uploads(&names)
                    .map_err(|cause| folder.0.cannot("clean up", cause))?;
                return Ok((ownership, confirmed));
            }
        }
    }
}

impl Hold for Ownership {
    fn begin(&mut self, _usual: u64) -> Result<u64> {
        Ok(self.owner.next)
    }

    fn confirm(&mut self) -> Result<()> {
        self.owner.next += 1;
        let is_confirmed = self.record.write(&self.owner);
        // After a failure, `drop` must not confirm the checkpoint after all.
        self.owner.is_running = matches!(is_confirmed, Ok(true));
        is_confirmed?.then_some(()).ok_or_else(|| taken_over(&self.directory))
    }
}

/// Tells those who ask for a savepoint that no job will answer. Nothing else depends on it.
impl Drop for Ownership {
    fn drop(&mut self) {
        if std::mem::take(&mut self.owner.is_running) {
            let _ = self.record.write(&self.owner);
        }
    }
}

/// Fails if `directory` is in a bucket, and a newer run has taken it from this job.
pub(crate) fn check_owned(directory: &Path, access: &Access) -> Result<()> {
    let Some(&run) = access.run.get().filter(|_| is_url(directory)) else { return Ok(()) };
    let (_, owner) = Owner::read(&ObjectPath::open(directory, access)?)?;
    owner
        .filter(|owner| owner.run == run)
        .map(drop)
        .ok_or_else(|| taken_over(directory))
}

fn taken_over(directory: &Path) -> Error {
    refusal(format!(
        "a newer run has taken over the checkpoint directory {}, or it has been emptied. This run ends, \
         and must not be started again while that one runs",
        directory.display()
    ))
}
