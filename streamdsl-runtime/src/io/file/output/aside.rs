//! Keeps rows that must not stay in an output, in a file of their own.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::journal::local_directory;
use crate::base::{Error, Result};
use crate::connector::OpenContext;
use crate::disk::private_folder;
use crate::io::file::identity::folder;

/// Copies what a restore is about to take out of `output`, and notes where it is. That is in the checkpoint
/// directory: among the outputs it might be taken for a result, though most of its rows will come again.
pub(super) fn keep_rewound(
    from: &Path,
    skipped: u64,
    output: &Path,
    context: &mut OpenContext,
) -> Result<()> {
    let directory = context.checkpoint_dir.as_ref().zip(output.file_name());
    let named_after = directory
        .map_or(output.into(), |(directory, name)| local_directory(directory, output).join(name));
    // A failure shows as the copy is made.
    let _ = private_folder(folder(&named_after));
    let copy = set_aside(from, skipped, &named_after)?;
    context.notes.push(format!(
        "what followed the checkpoint in the output has been moved to {}",
        copy.display()
    ));
    Ok(())
}

/// Copies `from`, but for its first `skipped` bytes, to a new file that is named after `output`. That
/// of `out.csv` is `out.csv.incomplete`, with a number if the name is taken.
pub(super) fn set_aside(from: &Path, skipped: u64, output: &Path) -> Result<PathBuf> {
    let copy = || {
        let mut rows = File::open(from)?;
        rows.seek(SeekFrom::Start(skipped))?;
        let (path, mut file) = create(output, "incomplete")?;
        // The rows are as private as the output is.
        fs::set_permissions(&path, rows.metadata()?.permissions())?;
        io::copy(&mut rows, &mut file)?;
        file.sync_all().map(|()| path)
    };
    copy()
        .map_err(|cause| Error::io(format_args!("cannot keep a copy of {}", from.display()), cause))
}

/// Renames one of the job's hidden files to `out.csv.WORD`, gives it the permissions of `output`, and
/// returns its path. The file stays where it is if that fails.
pub(super) fn move_aside(from: &Path, output: &Path, word: &str) -> PathBuf {
    let Ok((path, _)) = create(output, word) else { return from.into() };
    let _ = output
        .metadata()
        .and_then(|own| fs::set_permissions(from, own.permissions()));
    if fs::rename(from, &path).is_ok() {
        return path;
    }
    let _ = fs::remove_file(path);
    from.into()
}

/// Creates `output` with the added extension `word`, or `word-2` and so on if that name is taken.
fn create(output: &Path, word: &str) -> io::Result<(PathBuf, File)> {
    let mut path = output.with_added_extension(word);
    for number in 2.. {
        match File::create_new(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                path = output.with_added_extension(format!("{word}-{number}"));
            }
            created => return created.map(|file| (path, file)),
        }
    }
    unreachable!("a folder has fewer files")
}
