//! Tells whether two names, or a name and an open file, are one file.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

/// A file's device and inode. Where there are no such, all files differ by their paths alone.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(super) fn file_id(metadata: &Metadata) -> Option<(u64, u64)> {
    #[cfg(unix)]
    return {
        use std::os::unix::fs::MetadataExt;
        Some((metadata.dev(), metadata.ino()))
    };
    #[cfg(not(unix))]
    return None;
}

/// The same path however it is spelled: absolute, and without links if the file exists.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let resolved = path.canonicalize().or_else(|_| std::path::absolute(path));
    resolved.unwrap_or_else(|_| path.into())
}

pub(super) fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref())
}
