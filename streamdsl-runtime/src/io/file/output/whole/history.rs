//! What has been written to a file since its last checkpoint, so that a restore takes back that and no more.
//!
//! Each entry of the journal is made before the write that it tells of:
//!
//! ```text
//! journal = reach, start*
//! reach   = 0, length, phase
//! start   = 0, length, checksum of so many of the file's first bytes
//! ```

use std::io::Cursor;
use std::path::Path;

use crate::base::Result;
use crate::checkpoint::{FileFingerprint, RestoreContext};
use crate::io::file::output::journal::{Journal, local_directory};

/// What the sink was doing when it noted how far the file may have got.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// The job was writing. Updates of the reach are not synced, so after a loss of power the output may
    /// be longer than the reach says.
    Writing,
    /// The job has ended or stopped, with the output exactly at the reach.
    Closed,
}

/// Writes a file's history to its journal.
pub(super) struct Recorder {
    pub(super) journal: Journal,
    /// Whether the journal is beside the output, where it is not to stay once the job has succeeded.
    pub(super) is_beside_output: bool,
    /// The phase that was last written. The journal is synced when it changes.
    phase: Option<Phase>,
}

impl Recorder {
    pub(super) fn new(journal: Journal, is_beside_output: bool) -> Self {
        Self { journal, is_beside_output, phase: None }
    }

    /// Records the file's length once the announced write is done.
    pub(super) fn reach(&mut self, len: u64, phase: Phase) -> Result<()> {
        self.journal.set_first([0, len, phase as u64])?;
        if self.phase.replace(phase) == Some(phase) { Ok(()) } else { self.journal.sync() }
    }

    /// Records how the file starts, just before it gets its first row.
    pub(super) fn start(&mut self, header: &[u8], rows: &[u8]) -> Result<()> {
        let bytes = [header, &rows[..rows.len().min(256)]].concat();
        let start = FileFingerprint::of(Cursor::new(bytes), u64::MAX).expect("memory can be read");
        self.journal.append([0, start.len, start.checksum.into()])?;
        self.journal.sync()
    }
}

/// A journal as it was read.
pub(super) struct History {
    /// How long the file may have got.
    pub(super) reach: u64,
    pub(super) phase: Phase,
    /// The first bytes that the job wrote to it.
    start: Option<FileFingerprint>,
}

impl History {
    /// Gives `None` if the journal is damaged or missing.
    pub(super) fn read(
        name: Option<&str>,
        output: &Path,
        context: &RestoreContext<'_>,
    ) -> Result<Option<Self>> {
        let directory = context.directory.map(|directory| local_directory(directory, output));
        Ok(Journal::read(directory.as_deref(), name, &context.access)?.map(
            |([_, reach, phase], start)| Self {
                reach,
                phase: if phase == Phase::Closed as u64 { Phase::Closed } else { Phase::Writing },
                start: start.map(|[_, len, sum]| FileFingerprint { len, checksum: sum as u32 }),
            },
        ))
    }

    /// Whether `file` starts with what the job wrote. If the job died while it wrote, a file that is too
    /// short to compare counts too.
    pub(super) fn wrote(&self, file: &Path) -> Result<bool> {
        let Some(start) = self.start else { return Ok(false) };
        let found = FileFingerprint::at(file, start.len)?;
        Ok(found == start || (found.len < start.len && self.phase != Phase::Closed))
    }
}
