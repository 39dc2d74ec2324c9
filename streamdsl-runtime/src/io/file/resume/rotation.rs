//! Goes on with a followed log that may have been rotated since the checkpoint.
//!
//! The old log is sought beside the new one. Its rest is read first, then any logs that were rotated
//! after it, and then the one that is followed.

use std::cmp::Reverse;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::{Present, Remainder};
use crate::checkpoint::{Terms, Witness};
use crate::error::Error;
use crate::io::file::identity::{file_id, folder};
use crate::io::file::known::{inode, modified};

pub(super) fn remainder(
    log: &Path,
    present: Present,
    terms: &Terms<'_>,
) -> Result<Remainder, Error> {
    let failed = |cause| Error::io(format_args!("cannot open {}", log.display()), cause);
    let metadata = log.metadata().map_err(failed)?;
    let witness = present.file.witness.expect("the present file always has one");
    let change = witness.change_in(log)?;
    let is_same_inode =
        |metadata: &Metadata| present.file.inode.is_none_or(|own| Some(own) == inode(metadata));
    let from = |paths| Remainder { done: Vec::new(), present: Some(present.clone()), paths };
    // Every log starts with nothing, or with the same header. Only its records tell it from the next.
    let header_line = present.header.as_ref().map_or(0, |(line, _)| *line);
    let has_records = present.lines > header_line || witness.len >= Witness::SAMPLE;
    if change.is_none() && (has_records || is_same_inode(&metadata)) {
        return Ok(from(vec![log.into()]));
    }

    let mut rotated = rotated_logs(log, &metadata).map_err(failed)?;
    rotated.retain(|(_, metadata)| modified(metadata) >= present.file.modified);
    let mut matches = Vec::new();
    for (at, (path, _)) in rotated.iter().enumerate() {
        matches.extend(witness.change_in(path)?.is_none().then_some(at));
    }
    let renamed = matches.iter().find(|&&at| is_same_inode(&rotated[at].1));
    if let Some(&at) = renamed.or(matches.first()) {
        let paths = rotated.drain(at..).map(|(path, _)| path);
        return Ok(from(paths.chain([log.into()]).collect()));
    }
    let name = log.display();
    terms.allow(
        change.unwrap_or_else(|| format!("{name} has been replaced")),
        &format!("If it was rotated, put the old log beside it, uncompressed, as {name}.1"),
        "give up the rest of the old log, and read the new one from its beginning",
    )?;
    Ok(Remainder { paths: vec![log.into()], ..Remainder::default() })
}

/// Those of `app.log` are named as `app.log.1`, `app.log-20261229.gz` or `app-2026-12-29.log`, and
/// come oldest first.
fn rotated_logs(log: &Path, own: &Metadata) -> std::io::Result<Vec<(PathBuf, Metadata)>> {
    let starts = [log.file_name(), log.file_stem()].map(Option::unwrap_or_default);
    let is_rotated = |path: &Path| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_numbered = |start: &std::ffi::OsStr| {
            let rest = name.strip_prefix(start.as_encoded_bytes());
            matches!(rest, Some([b'.' | b'-' | b'_', b'0'..=b'9', ..]))
        };
        let has_extension = |extension| {
            path.extension() == Some(extension)
                || path.with_extension("").extension() == Some(extension)
        };
        is_numbered(starts[0])
            || (is_numbered(starts[1]) && log.extension().is_some_and(has_extension))
    };
    let mut logs = Vec::new();
    for entry in fs::read_dir(folder(log))? {
        let path = log.with_file_name(entry?.file_name());
        if is_rotated(&path)
            && let Ok(metadata) = path.metadata()
            && metadata.is_file()
            && (file_id(own).is_none() || file_id(&metadata) != file_id(own))
        {
            logs.push((path, metadata));
        }
    }
    // Of two that are equally old, logrotate gives the older one the higher number.
    logs.sort_by_key(|(path, metadata)| (modified(metadata), Reverse(path.clone())));
    Ok(logs)
}
