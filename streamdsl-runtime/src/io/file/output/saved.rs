//! What a checkpoint stores of a file sink.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::checkpoint::{FileFingerprint, Section};
use crate::time::Timestamp;

/// Both kinds of output have this layout, so that a change from one to the other can be accepted.
pub(super) const LAYOUT: &str = "a place in a file";

/// The change from one kind of output to the other, and what accepting it does.
pub(super) const OTHER_KIND: &str = "it rolls and did not, or did and does not";
pub(super) const NEW_FILE: &str =
    "write the later rows to a new file, once the old one has been moved away";
pub(super) const NEW_COLUMNS: &str = "its columns have changed";

/// The two forms of the layout.
pub(super) enum SavedOutput {
    File(FilePosition),
    Parts(SavedParts),
}

impl SavedOutput {
    pub(super) fn read(section: &Section) -> Result<Self> {
        section
            .only()
            .map(Self::Parts)
            .or_else(|_| section.only().map(Self::File))
    }

    pub(super) fn has_rows(&self) -> bool {
        match self {
            Self::File(position) => position.since.is_some(),
            Self::Parts(parts) => parts.next > 1,
        }
    }
}

/// How far a file had got. What the job wrote after it is taken back by a restore.
#[derive(Serialize, Deserialize)]
pub(super) struct FilePosition {
    /// The sink's path, stored only while the file has no row by which to recognise it.
    pub(super) path: Option<String>,
    /// 0, unless this is the position of a rolling sink that wrote its parts under their real names.
    pub(super) part: u64,
    /// The length and fingerprint of what the file had.
    pub(super) written: FileFingerprint,
    /// When the file's first row came, or `None` if it had no row.
    pub(super) since: Option<Timestamp>,
    /// Before any compression.
    pub(super) header: Vec<u8>,
    /// The number of cells in each row, if the format has columns.
    pub(super) columns: Option<usize>,
    /// The names of the fields in those columns.
    #[serde(default)]
    pub(super) fields: Vec<String>,
    /// The name of the sink's journal. Version 1 kept none.
    #[serde(default)]
    pub(super) journal: Option<String>,
}

/// The parts that were not visible yet. Those that were are none of the job's business.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedParts {
    pub(super) path: String,
    /// Counts the sink's checkpoints, over all runs.
    pub(super) serial: u64,
    /// The number of the next part to begin.
    pub(super) next: u64,
    /// The parts that took rows, each with the length of its draft.
    pub(super) open: Vec<(PartProgress, u64)>,
    /// The finished parts that waited for this checkpoint, or for the commit of an earlier one.
    pub(super) finished: Vec<Publication>,
    /// These four are as in [`FilePosition`].
    pub(super) header: Vec<u8>,
    pub(super) columns: Option<usize>,
    pub(super) fields: Vec<String>,
    pub(super) journal: Option<String>,
    /// Whether the sink's one part is to have the sink's own path.
    #[serde(default)]
    pub(super) is_single: bool,
    /// For drafts in a bucket: where the bytes of each are, by its number.
    #[serde(default)]
    pub(super) extents: Vec<(u64, Vec<Extent>)>,
}

impl SavedParts {
    /// The numbers of the parts that were not visible yet.
    pub(super) fn numbers(&self) -> impl Iterator<Item = u64> {
        let finished = self.finished.iter().flat_map(|publication| &publication.parts);
        finished
            .chain(self.open.iter().map(|(part, _)| &part.id))
            .map(|id| id.number)
    }
}

/// Some bytes of a draft in a bucket: the segment that has them, their offset there, and their length.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Extent(pub(super) SegmentId, pub(super) u64, pub(super) u64);

/// The run that wrote a segment, and how many it had written before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct SegmentId(pub(super) u64, pub(super) u64);

/// Which part of a sink this is.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PartId {
    /// The partition's folders, with `/` between them. It is empty if the sink has no partitions.
    pub(super) folder: String,
    /// Counts from 1, over all partitions.
    pub(super) number: u64,
}

/// What decides when an open part is finished.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PartProgress {
    pub(super) id: PartId,
    /// The bytes of its rows, before any compression.
    pub(super) size: u64,
    /// When its first row and its latest came.
    pub(super) since: Timestamp,
    pub(super) latest: Timestamp,
}

/// The finished parts that one checkpoint lets appear.
#[derive(Clone, Serialize, Deserialize)]
pub struct Publication {
    /// These two are as that checkpoint has them.
    pub(super) serial: u64,
    pub(super) next: u64,
    pub(super) parts: Vec<PartId>,
}

/// A path as it is stored. It is absolute, or a start in another directory would take the files there for
/// its own.
pub(super) fn absolute(path: &Path) -> String {
    let absolute = crate::objects::absolute(path);
    absolute.as_deref().unwrap_or(path).display().to_string()
}
