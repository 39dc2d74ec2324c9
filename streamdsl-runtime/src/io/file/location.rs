//! `Location`: the file, the glob or the standard stream that a source or a sink names.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::base::{Error, ErrorKind, Result};

/// A file, several files, or the standard stream: input for a source, and output for a sink.
///
/// It converts from a path. As on a command line, the path `-` is the standard stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location(pub(super) LocationKind);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum LocationKind {
    Standard,
    File(PathBuf),
    #[cfg_attr(not(feature = "glob"), expect(dead_code))]
    Glob(String),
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
/// They are listed when the job starts, and read in the order of their paths. Each has its own
/// header, compression and line numbers. It is an error if there are none.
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

    /// The files to read, in order. `None` is standard input.
    pub(super) fn inputs(&self) -> Result<Vec<Option<PathBuf>>> {
        let files = self.files()?;
        match &self.0 {
            LocationKind::Standard => Ok(vec![None]),
            LocationKind::Glob(pattern) if files.is_empty() => {
                Err(Error::new(ErrorKind::Io, format!("no file matches {pattern:?}")))
            }
            _ => Ok(files.into_iter().map(Some).collect()),
        }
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

/// Shows the location as it is written in a pipeline.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            LocationKind::Standard => f.write_str("\"-\""),
            LocationKind::File(path) => write!(f, "{path:?}"),
            LocationKind::Glob(pattern) => write!(f, "glob({pattern:?})"),
        }
    }
}
