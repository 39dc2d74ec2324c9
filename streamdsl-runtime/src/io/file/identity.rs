//! Tells whether two names, or a name and an open file, are one file.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use crate::objects::{canonical, is_url};

/// A file's device and inode. Gives `None` on a platform without them, where only paths tell files apart.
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

/// Whether an open file no longer has any name.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(super) fn is_deleted(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::nlink(metadata) == 0;
    #[cfg(not(unix))]
    return false;
}

/// The same path however it is spelled: absolute, and without links if the file exists.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let resolved = path.canonicalize().or_else(|_| std::path::absolute(path));
    resolved.unwrap_or_else(|_| path.into())
}

/// As [`resolved`], but the same before and after the file and its folders have been created.
pub(super) fn resolved_ahead(path: &Path) -> PathBuf {
    if is_url(path) {
        return canonical(path).unwrap_or_else(|_| path.into());
    }
    let path = resolved(path);
    let resolve =
        |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
    path.ancestors()
        .find_map(resolve)
        .as_ref()
        .unwrap_or(&path)
        .components()
        .collect()
}

/// The folder that holds `path`, which is `.` for a bare name.
pub(super) fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref())
}
