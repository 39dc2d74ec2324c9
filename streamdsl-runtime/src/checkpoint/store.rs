//! The directory that holds a job's last few checkpoints.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::Unreadable;
use super::lock::DirectoryLock;
use super::storage::{Storage, storage_at};
use super::{Checkpoint, refusal, tables};
use crate::base::{Error, Result};
use crate::objects::{Access, canonical};

/// How many whole checkpoints stay in the directory.
const KEPT: usize = 3;

/// A checkpoint directory: finds its newest checkpoint, adds new ones and removes old ones.
pub(crate) struct Store {
    directory: PathBuf,
    storage: Arc<dyn Storage>,
    access: Access,
    /// The numbers of the checkpoints in the directory, oldest first.
    numbers: Vec<u64>,
    /// The numbers of the checkpoints that `find` could not read. They do not count towards [`KEPT`].
    damaged: Vec<u64>,
    /// The tables that each checkpoint needs, as far as that is known.
    tables: BTreeMap<u64, Vec<String>>,
    /// `None` if the store comes from `look_at`.
    hold: Option<Box<dyn Hold>>,
}

/// Keeps other jobs from adding checkpoints to a directory, until it is dropped.
pub(super) trait Hold {
    /// Gives the number for a checkpoint that is about to be written. `usual` follows the newest that there is.
    fn begin(&mut self, usual: u64) -> Result<u64>;

    /// That checkpoint has been written. It counts only if this succeeds.
    fn confirm(&mut self) -> Result<()>;
}

/// The newest checkpoint that is whole, and what is wrong with any that are newer.
pub(crate) struct FoundCheckpoints {
    pub(crate) whole: Option<(PathBuf, Checkpoint)>,
    pub(crate) damaged: Vec<(PathBuf, String)>,
}

impl Store {
    /// Creates the directory if need be, and holds it until the store is dropped or the process ends. One in a
    /// bucket is taken from any job that has it.
    pub(crate) fn hold(directory: &Path, access: &Access) -> Result<Self> {
        #[cfg(feature = "s3")]
        if crate::objects::is_url(directory) {
            let (ownership, numbers) = super::in_bucket::Ownership::take(directory, access)?;
            return Ok(Self {
                hold: Some(Box::new(ownership)),
                ..Self::new(directory, access, numbers)?
            });
        }
        let lock = DirectoryLock::take(directory)?;
        Ok(Self { hold: Some(Box::new(lock)), ..Self::look_at(directory, access)? })
    }

    /// Lists the directory's checkpoints, without creating, locking or changing anything.
    pub(crate) fn look_at(directory: &Path, access: &Access) -> Result<Self> {
        #[cfg(feature = "s3")]
        if crate::objects::is_url(directory) {
            return Self::new(
                directory,
                access,
                super::in_bucket::confirmed_numbers(directory, access)?,
            );
        }
        let names = storage_at(directory, access)?.list();
        Self::new(
            directory,
            access,
            numbers_in(&names.map_err(|cause| cannot("list", directory, cause))?),
        )
    }

    fn new(directory: &Path, access: &Access, numbers: Vec<u64>) -> Result<Self> {
        let (storage, access) = (storage_at(directory, access)?, access.clone());
        let (damaged, tables, hold) = Default::default();
        Ok(Self { directory: directory.into(), storage, access, numbers, damaged, tables, hold })
    }

    /// As [`look_at`](Self::look_at) for the directory that has the file at `path`, but with that
    /// checkpoint alone. The store is empty unless the file is named as a checkpoint is.
    pub(crate) fn of_file(path: &Path, access: &Access) -> Result<Self> {
        let path = canonical(path).map_err(|cause| cannot("read", path, cause))?;
        let mut store = Self::look_at(path.parent().unwrap_or(&path), access)?;
        store.numbers.retain(|&number| path.ends_with(file_name(number)));
        Ok(store)
    }

    /// Reads the newest checkpoint that is whole. A damaged one is passed over, but one of a newer format
    /// is an error.
    pub(crate) fn find(&mut self) -> Result<FoundCheckpoints> {
        let mut damaged = Vec::new();
        for &number in self.numbers.iter().rev() {
            let path = self.storage.path(&file_name(number));
            match self.read(number)? {
                Ok(checkpoint) => {
                    return Ok(FoundCheckpoints { whole: Some((path, checkpoint)), damaged });
                }
                Err(why) => {
                    self.damaged.push(number);
                    damaged.push((path, why));
                }
            }
        }
        Ok(FoundCheckpoints { whole: None, damaged })
    }

    /// Reads a checkpoint and checks its tables, or says what is damaged.
    fn read(&self, number: u64) -> Result<Result<Checkpoint, String>> {
        let (name, mut bytes) = (file_name(number), Vec::new());
        let path = self.storage.path(&name);
        let read = self
            .storage
            .open(&name)
            .and_then(|mut file| file.read_to_end(&mut bytes));
        read.map_err(|cause| cannot("read", &path, cause))?;
        match Checkpoint::read(bytes) {
            Ok(mut checkpoint) => Ok(checkpoint
                .open_tables(&self.storage, &self.access, true)?
                .map(|()| checkpoint)),
            Err(Unreadable::Damaged(why)) => Ok(Err(why.into())),
            Err(newer) => Err(refusal(format!("cannot restore {}: {newer}", path.display()))),
        }
    }

    /// Writes a checkpoint, and removes those older than the newest [`KEPT`] whole ones. After a crash at
    /// any point, the new checkpoint is either whole or absent.
    pub(crate) fn add(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let usual = self.numbers.last().map_or(0, |last| last + 1);
        let number = self.hold.as_mut().map_or(Ok(usual), |hold| hold.begin(usual))?;
        let path = self.storage.path(&file_name(number));
        checkpoint.put_tables(&*self.storage)?;
        self.storage
            .put(&file_name(number), &|out| checkpoint.write(out))
            .map_err(|cause| cannot("write", &path, cause))?;
        // What is listed after the confirmation may be the work of a job that has taken over.
        let present = self
            .storage
            .list()
            .map_err(|cause| cannot("list", &self.directory, cause))?;
        self.hold.iter_mut().try_for_each(|hold| hold.confirm())?;
        tracing::debug!(path = %path.display(), "a checkpoint is written");

        self.numbers.push(number);
        self.tables.insert(number, checkpoint.table_names().collect());
        let mut whole =
            (0..self.numbers.len()).filter(|&at| !self.damaged.contains(&self.numbers[at]));
        let first_kept = whole.nth_back(KEPT - 1).unwrap_or(0);
        self.numbers.drain(..first_kept);
        self.tables.retain(|number, _| self.numbers.contains(number));
        let old = numbers_in(&present)
            .into_iter()
            .filter(|old| *old < number && !self.numbers.contains(old));
        let mut unused = Vec::from_iter(old.map(file_name));
        unused.extend(self.unused_tables(present)?);
        self.storage
            .delete(&unused)
            .map_err(|cause| cannot("remove old files from", &self.directory, cause))
    }

    /// Among `names`, the tables that no whole checkpoint needs, and those that a crash has left unfinished.
    fn unused_tables(&mut self, names: Vec<String>) -> Result<HashSet<String>> {
        let is_table = |name: &String| {
            let checksum = name.strip_prefix(tables::PREFIX).or(name.strip_prefix("draft-"));
            checksum.is_some_and(|hex| hex.len() == 32 && u128::from_str_radix(hex, 16).is_ok())
        };
        let mut unused = HashSet::from_iter(names.into_iter().filter(is_table));
        for &number in self.numbers.iter().filter(|number| !self.damaged.contains(number)) {
            if !unused.is_empty() && !self.tables.contains_key(&number) {
                let name = file_name(number);
                let used = match self.storage.open(&name).and_then(Checkpoint::table_names_in) {
                    Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
                    read => {
                        read.map_err(|cause| cannot("read", &self.storage.path(&name), cause))?
                    }
                };
                self.tables.insert(number, used.unwrap_or_default());
            }
            self.tables
                .get(&number)
                .into_iter()
                .flatten()
                .for_each(|name| _ = unused.remove(name));
        }
        Ok(unused)
    }
}

fn file_name(number: u64) -> String {
    format!("checkpoint-{number:010}")
}

/// The numbers of the checkpoints among these files, in order.
pub(super) fn numbers_in(names: &[String]) -> Vec<u64> {
    let mut numbers = Vec::from_iter(names.iter().filter_map(|name| {
        let number = name.strip_prefix("checkpoint-")?.parse().ok();
        number.filter(|&number| file_name(number) == *name)
    }));
    numbers.sort_unstable();
    numbers
}

pub(super) fn cannot(action: &str, path: &Path, cause: io::Error) -> Error {
    Error::io(format_args!("cannot {action} {}", path.display()), cause)
}
