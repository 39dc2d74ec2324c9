//! The names of a rolling sink's parts.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result};
use crate::io::file::identity::folder;

/// The fewest digits in a part's number.
const DIGITS: usize = 6;

/// What stands before and after the number in a part's name.
fn affixes(path: &Path) -> (OsString, OsString) {
    let mut before = path.file_stem().unwrap_or_default().to_owned();
    before.push("-");
    let after = path
        .extension()
        .map(|extension| [".".as_ref(), extension].join(OsStr::new("")));
    (before, after.unwrap_or_default())
}

/// Part 0 is the one file of a sink that does not roll.
pub(super) fn path_of(path: &Path, part: u64) -> PathBuf {
    if part == 0 {
        return path.into();
    }
    let (mut name, after) = affixes(path);
    name.push(format!("{part:0DIGITS$}"));
    name.push(after);
    path.with_file_name(name)
}

/// The numbers of the parts that exist, in order.
pub(super) fn existing(path: &Path) -> Result<Vec<u64>> {
    let (before, after) = affixes(path);
    let number_in = |name: &OsStr| {
        let rest = name.as_encoded_bytes().strip_prefix(before.as_encoded_bytes())?;
        let digits = rest.strip_suffix(after.as_encoded_bytes())?;
        let number = str::from_utf8(digits).ok()?.parse::<u64>().ok()?;
        (format!("{number:0DIGITS$}").as_bytes() == digits).then_some(number)
    };
    let failed = |cause| Error::io(format_args!("cannot create {}", path.display()), cause);
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder(path)).map_err(failed)? {
        numbers.extend(number_in(&entry.map_err(failed)?.file_name()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}
