//! Keeps a sink from replacing a file that its own job reads or writes.

use std::path::PathBuf;

use same_file::Handle;

/// A regular file that the job uses, and which no sink may therefore replace.
///
/// It holds no handle, since a glob can match more files than a process may have open.
pub enum UsedFile {
    File(PathBuf),
    StandardInput,
}

impl UsedFile {
    pub(crate) fn covers(&self, file: &Handle) -> bool {
        let own = match self {
            Self::File(path) => Handle::from_path(path),
            Self::StandardInput => Handle::stdin(),
        };
        own.is_ok_and(|own| own == *file)
    }
}
