//! `Location`: the file, the glob or the standard stream that a source or a sink names.

use std::fmt;
use std::path::{Path, PathBuf};

use super::order::FileOrder;
use crate::base::{Error, ErrorKind, Result};
use crate::objects::{check_url, is_url, may_have_secret};

/// A file, several files, or the standard stream: input for a source, and output for a sink.
///
/// It converts from a path. As on a command line, the path `-` is the standard stream. With the Cargo feature
/// `s3`, a path or a glob can be a URL such as `s3://bucket/key`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location(pub(super) LocationKind);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum LocationKind {
    Standard,
    File(PathBuf),
    #[cfg_attr(not(feature = "glob"), expect(dead_code))]
    Glob(String),
}

impl LocationKind {
    /// Whether it is standard input, a pipe or a device, which can be read only once.
    pub(super) fn is_stream(&self) -> bool {
        match self {
            Self::Standard => true,
            Self::File(path) => path.exists() && !path.is_file() && !path.is_dir(),
            Self::Glob(_) => false,
        }
    }
}

impl<P: AsRef<Path>> From<P> for Location {
    fn from(path: P) -> Self {
        let path = path.as_ref();
        Self(if path.as_os_str() == "-" {
            LocationKind::Standard
        } else {
            LocationKind::File(path.into())
        })
    }
}

/// The files that match a pattern such as `logs/**/*.csv.gz`, as one input.
///
/// They are read in the order of their paths, with `part-2` before `part-10`. Each has its own header,
/// compression and line numbers. Unless the glob is followed, they are listed when the job starts, and it
/// is an error if there are none.
///
/// As in a shell, a name that starts with a dot matches only a part of the pattern that does. A file
/// with several names is read once.
#[cfg(feature = "glob")]
pub fn glob(pattern: impl Into<String>) -> Location {
    Location(LocationKind::Glob(pattern.into()))
}

impl Location {
    /// Standard input or standard output.
    pub const STANDARD: Self = Self(LocationKind::Standard);

    /// The path or the pattern as it was given.
    fn as_written(&self) -> &Path {
        match &self.0 {
            LocationKind::Standard => "-".as_ref(),
            LocationKind::File(path) => path,
            LocationKind::Glob(pattern) => pattern.as_ref(),
        }
    }

    /// Whether it is in an object store.
    pub(super) fn is_url(&self) -> bool {
        is_url(self.as_written())
    }

    /// Fails if it is a URL that cannot be used.
    pub(super) fn check(&self) -> Result<()> {
        check_url(self.as_written())
    }

    /// The files to read, in order. `None` is standard input.
    pub(super) fn inputs(&self, order: FileOrder) -> Result<Vec<Option<PathBuf>>> {
        let mut files = self.files()?;
        order.sort(&mut files);
        match &self.0 {
            LocationKind::Standard => Ok(vec![None]),
            LocationKind::Glob(pattern) if files.is_empty() => {
                Err(Error::new(ErrorKind::Io, format!("no file matches {pattern:?}")))
            }
            _ => Ok(files.into_iter().map(Some).collect()),
        }
    }

    /// Whether it is a glob or a folder.
    pub(super) fn is_many(&self) -> bool {
        match &self.0 {
            // Only a request could tell.
            _ if self.is_url() => true,
            LocationKind::File(path) => path.is_dir(),
            kind => matches!(kind, LocationKind::Glob(_)),
        }
    }

    /// Like `files`, but a folder stands for the files within it.
    pub(super) fn watched_files(&self) -> Result<Vec<PathBuf>> {
        match &self.0 {
            #[cfg(feature = "glob")]
            LocationKind::File(folder) if folder.is_dir() => super::glob::data_files_in(folder),
            #[cfg(not(feature = "glob"))]
            LocationKind::File(folder) if folder.is_dir() => {
                Err(Error::invalid(super::needs_feature("following a folder", "glob")))
            }
            _ => self.files(),
        }
    }

    /// Whether `watched_files` would have a file at `path`, which need not exist.
    #[cfg_attr(not(feature = "glob"), expect(unused_variables))]
    pub(super) fn would_list(&self, path: &Path) -> bool {
        #[cfg(feature = "glob")]
        return super::glob::would_match(self.wild_part(), &self.root(), path);
        #[cfg(not(feature = "glob"))]
        return false;
    }

    /// The longest part of its path that has no wildcard.
    pub(super) fn root(&self) -> PathBuf {
        match &self.0 {
            LocationKind::Standard => PathBuf::new(),
            LocationKind::File(path) => path.clone(),
            LocationKind::Glob(pattern) => {
                let fixed = &pattern[..pattern.len() - self.wild_part().map_or(0, str::len)];
                if self.is_url() {
                    fixed.into()
                } else {
                    Path::new(".").iter().chain(Path::new(fixed)).collect()
                }
            }
        }
    }

    /// What follows the `root` of a glob, unless that is all.
    pub(super) fn wild_part(&self) -> Option<&str> {
        let LocationKind::Glob(pattern) = &self.0 else { return None };
        let before = &pattern[..pattern.find(WILDCARDS)?];
        Some(&pattern[before.rfind(std::path::is_separator).map_or(0, |at| at + 1)..])
    }

    #[cfg(any(feature = "parquet", feature = "s3"))]
    pub(super) fn has_wildcard(&self) -> bool {
        has_wildcard(self.as_written().as_os_str())
    }

    /// The paths that the location names. There are none for the standard stream, or if a glob matches
    /// nothing.
    pub(super) fn files(&self) -> Result<Vec<PathBuf>> {
        match &self.0 {
            LocationKind::Standard => Ok(Vec::new()),
            LocationKind::File(path) => Ok(vec![path.clone()]),
            #[cfg(feature = "glob")]
            LocationKind::Glob(pattern) => super::glob::matches(pattern),
            #[cfg(not(feature = "glob"))]
            LocationKind::Glob(_) => unreachable!("only `glob` makes one"),
        }
    }
}

const WILDCARDS: [char; 3] = ['*', '?', '['];

#[cfg(feature = "glob")]
pub(super) fn has_wildcard(name: &std::ffi::OsStr) -> bool {
    name.to_string_lossy().contains(WILDCARDS)
}

/// Shows the location as it is written in a pipeline.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            _ if may_have_secret(self.as_written()) => f.write_str("a URL that is not shown"),
            LocationKind::Standard => f.write_str("\"-\""),
            LocationKind::File(path) => write!(f, "{path:?}"),
            LocationKind::Glob(pattern) => write!(f, "glob({pattern:?})"),
        }
    }
}
