//! Lists the files that a pattern matches.
//!
//! The `glob` crate matches the names. Its own walk is not used, since that passes in silence over
//! names that are not UTF-8 and over some folders that it cannot enter.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind as IoKind;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::identity::{file_id, resolved, resolved_ahead};
use super::location::has_wildcard;
use crate::base::{Error, Result};

/// The files that match `pattern`. A file with several names is listed once.
pub(super) fn matches(pattern: &str) -> Result<Vec<PathBuf>> {
    let parse = |text: &str| {
        Pattern::new(text)
            .map_err(|why| Error::invalid(format!("{pattern:?} is not a glob: {}", why.msg)))
    };
    let mut paths = vec![PathBuf::new()];
    for part in Path::new(pattern).components() {
        let (text, mut found) = (part.as_os_str().to_string_lossy(), Vec::new());
        for path in &paths {
            if text == "**" {
                descend(path, &mut Vec::new(), &mut found)?;
            } else if has_wildcard(part.as_os_str()) {
                let (pattern, options) = (
                    parse(&text)?,
                    MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() },
                );
                let is_match =
                    |name: &OsString| pattern.matches_with(&name.to_string_lossy(), options);
                found.extend(
                    names_in(path)?
                        .into_iter()
                        .filter(is_match)
                        .map(|name| path.join(name)),
                );
            } else {
                let path = path.join(part);
                found.extend(unless_absent(&path, path.symlink_metadata())?.map(|_| path));
            }
        }
        paths = found;
    }
    Ok(distinct_files(paths))
}

/// Whether a source would list a file at `path`, which need not exist. `pattern` is the part of its glob that follows
/// `root`. With none, it has the file `root`, or the data files in that folder.
pub(super) fn would_match(pattern: Option<&str>, root: &Path, path: &Path) -> bool {
    let (path, root) = (resolved_ahead(path), resolved_ahead(root));
    path.strip_prefix(root)
        .is_ok_and(|within| Selection::new(pattern).is_ok_and(|selection| selection.has(within)))
}

/// Chooses among the paths below a folder: those that match a pattern, or else the data files.
pub(super) struct Selection(Option<Pattern>);

impl Selection {
    pub(super) fn new(pattern: Option<&str>) -> Result<Self, String> {
        let parse =
            |text| Pattern::new(text).map_err(|why| format!("{text:?} is not a glob: {}", why.msg));
        pattern.map(parse).transpose().map(Self)
    }

    pub(super) fn has(&self, within: &Path) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            require_literal_leading_dot: true,
            ..MatchOptions::new()
        };
        self.0
            .as_ref()
            .map_or_else(|| is_data(within), |pattern| pattern.matches_path_with(within, options))
    }
}

/// It is false of the paths, within a folder, that writers give to what is not data or not finished, such as
/// `_SUCCESS`, `_temporary/a` and `a.csv.tmp`.
fn is_data(path: &Path) -> bool {
    const UNFINISHED: [&str; 6] = [".tmp", ".part", ".partial", ".filepart", ".crdownload", "~"];
    let is_hidden = |name: &OsStr| name.to_string_lossy().starts_with(['.', '_']);
    !path.iter().any(is_hidden)
        && !UNFINISHED
            .iter()
            .any(|ending| path.to_string_lossy().ends_with(ending))
}

/// The files in `folder` and below it that seem to be finished data.
pub(super) fn data_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut folders, mut paths) = (Vec::new(), Vec::new());
    descend(folder, &mut Vec::new(), &mut folders)?;
    for inner in folders {
        paths.extend(names_in(&inner)?.into_iter().map(|name| inner.join(name)));
    }
    paths.retain(|path| path.strip_prefix(folder).is_ok_and(is_data));
    Ok(distinct_files(paths))
}

/// Leaves out the folders, and all but one of a file's names.
fn distinct_files(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.retain(|path| !path.is_dir() && *path != *"");

    // Of a file's names, keep the one with the fewest symbolic links. The kept name decides where the
    // file comes in the order.
    paths.sort_by_cached_key(|path| {
        (path.ancestors().filter(|part| part.is_symlink()).count(), path.clone())
    });
    paths.dedup();
    let mut seen = HashSet::new();
    paths.retain(|path| {
        let id = path.metadata().ok().and_then(|metadata| file_id(&metadata));
        id.is_none_or(|id| seen.insert(id))
    });
    paths
}

/// Adds `folder` and all the folders within it to `found`. `ancestors` has the folders above it, so that
/// a link back to one of them is not followed for ever.
fn descend(folder: &Path, ancestors: &mut Vec<PathBuf>, found: &mut Vec<PathBuf>) -> Result<()> {
    let own = resolved(&folder.join("."));
    if ancestors.iter().any(|above| above.starts_with(&own)) {
        return Ok(());
    }
    found.push(folder.into());
    ancestors.push(own);
    for name in names_in(folder)? {
        if !name.as_encoded_bytes().starts_with(b".") && folder.join(&name).is_dir() {
            descend(&folder.join(name), ancestors, found)?;
        }
    }
    ancestors.pop();
    Ok(())
}

fn names_in(folder: &Path) -> Result<Vec<OsString>> {
    let names = folder
        .join(".")
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    Ok(unless_absent(folder, names)?.unwrap_or_default())
}

/// Gives `None` if the path does not exist, and fails at any other error.
fn unless_absent<T>(path: &Path, outcome: std::io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Ok(found) => Ok(Some(found)),
        Err(cause) if matches!(cause.kind(), IoKind::NotFound | IoKind::NotADirectory) => Ok(None),
        Err(cause) => Err(Error::io(format_args!("cannot list {}", path.display()), cause)),
    }
}
