//! What a checkpoint knows of one input file, so as to find it again under any name.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::identity::{file_id, resolved};
use crate::base::{Error, Result};
use crate::checkpoint::FileFingerprint;

/// An input file, as a checkpoint stores it. Version 1 has only the path, and a fingerprint only for the
/// file that was being read.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct KnownFile {
    pub(super) path: String,
    /// The file's fingerprint. It covers all of a finished file, the part read so far of the present one,
    /// and the start of one that is yet to be read.
    pub(super) witness: Option<FileFingerprint>,
    /// The modification time and the inode both survive a rename, and tell a file from another with the
    /// same bytes.
    pub(super) modified: Option<Duration>,
    pub(super) inode: Option<u64>,
}

impl KnownFile {
    /// Describes an open file, with a fingerprint of its first `len` bytes.
    pub(super) fn of(path: &Path, file: &File, len: u64) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self {
            path: resolved(path).display().to_string(),
            witness: Some(FileFingerprint::of(file, len)?),
            modified: modified(&metadata),
            inode: inode(&metadata),
        })
    }

    /// Opens the file at `path` and describes it, with a fingerprint of its first `len` bytes.
    pub(super) fn at(path: &Path, len: u64) -> Result<Self> {
        File::open(path)
            .and_then(|file| Self::of(path, &file, len))
            .map_err(|cause| Error::io(format_args!("cannot read {}", path.display()), cause))
    }
}

pub(super) fn modified(metadata: &Metadata) -> Option<Duration> {
    metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()
}

/// A file's inode, without the device, whose number can change when the machine restarts.
pub(super) fn inode(metadata: &Metadata) -> Option<u64> {
    file_id(metadata).map(|(_, inode)| inode)
}
