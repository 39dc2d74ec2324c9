//! Where a job's checkpoints are kept: a flat set of named, immutable files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::Result;
use crate::disk::private_file;
use crate::objects::{Access, check_url};

/// Writes a file's content.
pub(crate) type Content<'c> = &'c dyn Fn(&mut dyn Write) -> io::Result<()>;

/// The operations that checkpoints need, all of which an object store has too.
pub(crate) trait Storage: Send + Sync {
    /// The file's path, or its URL.
    fn path(&self, name: &str) -> PathBuf;

    /// The names of all files.
    fn list(&self) -> io::Result<Vec<String>>;

    /// A file's bytes.
    fn open(&self, name: &str) -> io::Result<Box<dyn Read>>;

    /// Adds or replaces a file. After a crash at any point, it is either whole or as it was.
    fn put(&self, name: &str, content: Content<'_>) -> io::Result<()>;

    /// Removes those of the files that exist.
    fn delete(&self, names: &[String]) -> io::Result<()>;
}

/// The storage at a path or a URL, which need not exist.
#[cfg_attr(not(feature = "s3"), expect(unused_variables))]
pub(crate) fn storage_at(directory: &Path, access: &Access) -> Result<Arc<dyn Storage>> {
    check_url(directory)?;
    #[cfg(feature = "s3")]
    if crate::objects::is_url(directory) {
        return Ok(Arc::new(super::in_bucket::BucketFolder::open(directory, access)?));
    }
    Ok(Arc::new(Directory(directory.into())))
}

/// The start of the name that a file has while it is being written.
pub(super) const DRAFT: &str = "draft";

/// A directory of a file system.
struct Directory(PathBuf);

impl Storage for Directory {
    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        if !self.0.try_exists()? {
            return Ok(Vec::new());
        }
        let name = |entry: fs::DirEntry| entry.file_name().display().to_string();
        fs::read_dir(&self.0)?.map(|entry| entry.map(name)).collect()
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(File::open(self.path(name))?))
    }

    fn put(&self, name: &str, content: Content<'_>) -> io::Result<()> {
        // The processes of a cluster write their tables at the same time, so each needs a draft of its own.
        let draft = match name.strip_prefix(super::tables::PREFIX) {
            Some(checksum) => self.path(&format!("{DRAFT}-{checksum}")),
            None => self.path(DRAFT),
        };
        let write = || {
            let file = private_file().write(true).create(true).truncate(true).open(&draft)?;
            let mut out = BufWriter::new(&file);
            content(&mut out)?;
            out.flush()?;
            file.sync_all()?;
            fs::rename(&draft, self.path(name))?;
            sync(&self.0)
        };
        // On a full disk, this gives the room back.
        write().inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    fn delete(&self, names: &[String]) -> io::Result<()> {
        names
            .iter()
            .try_for_each(|name| match fs::remove_file(self.path(name)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            })
    }
}

/// Syncs a file or a directory to disk. Some file systems cannot sync a directory, and a directory that may
/// be entered but not listed cannot be opened. Neither case is an error, since nothing more can be done.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(path).and_then(|file| file.sync_all()) {
        Err(cause)
            if matches!(cause.kind(), InvalidInput | PermissionDenied | Unsupported)
                && path.is_dir() =>
        {
            Ok(())
        }
        synced => synced,
    }
}
