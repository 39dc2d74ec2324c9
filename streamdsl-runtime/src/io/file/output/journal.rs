//! What a sink has written since its last checkpoint, so that a restore takes back that and no more.
//!
//! The journal is a file in the checkpoint directory, and each entry is made before the write that it
//! tells of. An entry is four little-endian `u64`s, of which the last is the CRC-32 of the others:
//!
//! ```text
//! journal = reach, start*
//! reach   = part, length, phase, CRC
//! start   = part, length, checksum of so many of its first bytes, CRC
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Cursor, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::base::{Error, Result};
use crate::checkpoint::{FileFingerprint, private_file, private_folder};

type JournalEntry = [u64; 3];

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

/// How far the output may have got: the last part, and its length once the announced write is done.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reach {
    pub(super) part: u64,
    pub(super) len: u64,
    pub(super) phase: Phase,
}

/// What the sink was doing when it wrote its `Reach`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// The job was writing. Updates of the reach are not synced, so after a loss of power the output may
    /// be longer than the reach says.
    Writing,
    /// The job has ended or stopped, with the output exactly at the reach.
    Closed,
    /// A restore has begun to remove parts, so those that are missing were not moved away.
    Rewinding,
}

/// A journal that is open for writing.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
    /// The phase that was last written. The journal is synced when it changes.
    phase: Option<Phase>,
}

/// A journal as it was read.
pub(super) struct JournalHistory {
    pub(super) reach: Reach,
    /// For each part, the first bytes that the job wrote to it.
    pub(super) starts: BTreeMap<u64, FileFingerprint>,
}

impl JournalHistory {
    /// Gives `None` if the journal is damaged or missing, as when only a checkpoint's file has been kept.
    pub(super) fn read(path: &Path) -> Result<Option<Self>> {
        let bytes = match fs::read(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|cause| {
                Error::io(format_args!("cannot read {}", path.display()), cause)
            })?,
        };
        let mut entries = bytes.as_chunks().0.iter().map(decoded);
        let Some(Some([part, len, phase])) = entries.next() else { return Ok(None) };
        let phases = [Phase::Writing, Phase::Closed, Phase::Rewinding];
        let phase = phases
            .into_iter()
            .find(|known| *known as u64 == phase)
            .unwrap_or(Phase::Writing);
        let start = |[part, len, checksum]: JournalEntry| {
            (part, FileFingerprint { len, checksum: checksum as u32 })
        };
        Ok(Some(Self {
            reach: Reach { part, len, phase },
            starts: entries.flatten().map(start).collect(),
        }))
    }

    /// Whether `file` starts with what the job wrote to `part`. If the job died while it wrote that part,
    /// a file that is too short to compare counts too.
    pub(super) fn wrote(&self, part: u64, file: &Path) -> Result<bool> {
        let Some(&start) = self.starts.get(&part) else { return Ok(false) };
        let found = FileFingerprint::at(file, start.len)?;
        let is_torn = part == self.reach.part && self.reach.phase != Phase::Closed;
        Ok(found == start || (found.len < start.len && is_torn))
    }
}

impl Journal {
    /// A name that no other sink, process or earlier job has.
    pub(super) fn new_name() -> String {
        format!("output-{:016x}", std::hash::RandomState::new().hash_one(()))
    }

    pub(super) fn open(directory: &Path, name: &str) -> Result<Self> {
        let path = directory.join(name);
        let open = || {
            private_folder(directory)?;
            let file = private_file().write(true).create(true).truncate(false).open(&path)?;
            // A crash can leave a part of an entry.
            let entries = file.metadata()?.len() / ENTRY_SIZE;
            file.set_len(entries.max(1) * ENTRY_SIZE).map(|()| file)
        };
        let file = open().map_err(|cause| failed(&path, cause))?;
        Ok(Self { path, file, phase: None })
    }

    pub(super) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().display().to_string()
    }

    /// Overwrites the journal's first entry with a new reach.
    pub(super) fn reach(&mut self, Reach { part, len, phase }: Reach) -> Result<()> {
        let is_new_phase = self.phase.replace(phase) != Some(phase);
        self.put(SeekFrom::Start(0), [part, len, phase as u64], is_new_phase)
    }

    /// Records how `part` starts, just before it gets its first row.
    pub(super) fn start(&mut self, part: u64, header: &[u8], rows: &[u8]) -> Result<()> {
        let bytes = [header, &rows[..rows.len().min(256)]].concat();
        let start = FileFingerprint::of(Cursor::new(bytes), u64::MAX).expect("memory can be read");
        self.put(SeekFrom::End(0), [part, start.len, start.checksum.into()], true)
    }

    fn put(&mut self, at: SeekFrom, entry: JournalEntry, syncs: bool) -> Result<()> {
        let mut put = || {
            self.file.seek(at)?;
            self.file.write_all(&encoded(entry))?;
            if syncs { self.file.sync_data() } else { Ok(()) }
        };
        put().map_err(|cause| failed(&self.path, cause))
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    Error::io(format_args!("cannot write {}", path.display()), cause)
}
