//! A sink's file in the checkpoint directory, which tells a restore what the sink has done since.
//!
//! An entry is four little-endian `u64`s, of which the last is the CRC-32 of the others. The first entry is
//! overwritten, and others are appended. Each kind of output gives the numbers its own meaning.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::{Error, Result};
use crate::checkpoint::{Storage, random_id, storage_at};
use crate::disk::{private_file, private_folder};
use crate::io::file::identity::folder;
use crate::objects::{Access, is_url};

pub(super) type JournalEntry = [u64; 3];

const ENTRY_SIZE: u64 = 32;

fn encoded(entry: JournalEntry) -> Vec<u8> {
    let mut bytes = entry.map(u64::to_le_bytes).concat();
    bytes.extend(u64::from(crc32fast::hash(&bytes)).to_le_bytes());
    bytes
}

fn decoded(bytes: &[u8; ENTRY_SIZE as usize]) -> Option<JournalEntry> {
    let entry = std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
    (encoded(entry) == bytes).then_some(entry)
}

/// Where the job keeps files about `output` that must be on a file system. That is its checkpoint `directory`, unless that
/// is in a bucket. It is then a hidden folder beside the output, whose fate such files share.
pub(super) fn local_directory(directory: &Path, output: &Path) -> PathBuf {
    if is_url(directory) { folder(output).join(".streamdsl") } else { directory.into() }
}

/// A journal that is open for writing.
pub(super) struct Journal {
    path: PathBuf,
    medium: Medium,
}

enum Medium {
    File(File),
    /// An object, which is written whole at each `sync`, and so has only a first entry.
    Object(Arc<dyn Storage>, JournalEntry),
}

impl Journal {
    /// The first entry of the journal with this name, and its last whole one after that. Gives `None` if
    /// the journal is damaged or missing, as when only a checkpoint's file has been kept.
    pub(super) fn read(
        directory: Option<&Path>,
        name: Option<&str>,
        access: &Access,
    ) -> Result<Option<(JournalEntry, Option<JournalEntry>)>> {
        let Some((directory, name)) = directory.zip(name) else { return Ok(None) };
        let (storage, mut bytes) = (storage_at(directory, access)?, Vec::new());
        match storage.open(name).and_then(|mut file| file.read_to_end(&mut bytes)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|cause| {
                Error::io(format_args!("cannot read {}", storage.path(name).display()), cause)
            })?,
        };
        let mut entries = bytes.as_chunks().0.iter().map(decoded);
        Ok(entries
            .next()
            .flatten()
            .map(|first| (first, entries.flatten().next_back())))
    }

    /// A name that no other sink, process or job has.
    pub(super) fn new_name() -> String {
        format!("output-{:016x}", random_id())
    }

    /// Opens the journal with this name, which need not exist.
    pub(super) fn open(directory: &Path, name: &str, access: &Access) -> Result<Self> {
        let path = directory.join(name);
        if is_url(directory) {
            return Ok(Self {
                path,
                medium: Medium::Object(storage_at(directory, access)?, [0; 3]),
            });
        }
        let open = || {
            private_folder(directory)?;
            let file = private_file().write(true).create(true).truncate(false).open(&path)?;
            // A crash can leave a part of an entry.
            let entries = file.metadata()?.len() / ENTRY_SIZE;
            file.set_len(entries.max(1) * ENTRY_SIZE).map(|()| file)
        };
        let file = open().map_err(|cause| failed(&path, cause))?;
        Ok(Self { path, medium: Medium::File(file) })
    }

    pub(super) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().display().to_string()
    }

    pub(super) fn set_first(&mut self, entry: JournalEntry) -> Result<()> {
        self.put(SeekFrom::Start(0), entry)
    }

    /// Only for a journal in a [`local_directory`].
    pub(super) fn append(&mut self, entry: JournalEntry) -> Result<()> {
        debug_assert!(matches!(self.medium, Medium::File(_)));
        self.put(SeekFrom::End(0), entry)
    }

    pub(super) fn sync(&self) -> Result<()> {
        let synced = match &self.medium {
            Medium::File(file) => file.sync_data(),
            Medium::Object(storage, first) => {
                storage.put(&self.name(), &|out| out.write_all(&encoded(*first)))
            }
        };
        synced.map_err(|cause| failed(&self.path, cause))
    }

    /// Removes a journal that is beside its output, and its folder if that is then empty.
    pub(super) fn remove(self) {
        let _ = fs::remove_file(&self.path).and_then(|()| fs::remove_dir(folder(&self.path)));
    }

    fn put(&mut self, at: SeekFrom, entry: JournalEntry) -> Result<()> {
        match &mut self.medium {
            Medium::File(file) => {
                let put = file.seek(at).and_then(|_| file.write_all(&encoded(entry)));
                put.map_err(|cause| failed(&self.path, cause))?;
            }
            Medium::Object(_, first) => *first = entry,
        }
        Ok(())
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    Error::io(format_args!("cannot write {}", path.display()), cause)
}
