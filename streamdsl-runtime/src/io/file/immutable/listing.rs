//! Finds the files that a source has now, on a file system or in a bucket.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::{Error, Result};
use crate::checkpoint::FileFingerprint;
use crate::io::file::identity::resolved_ahead;
use crate::io::file::location::LocationKind;
use crate::io::file::options::ReadOptions;
use crate::io::file::resume::FileMark;
use crate::io::file::{FileOptions, Location};
use crate::objects::Access;
#[cfg(feature = "s3")]
use crate::objects::ObjectPath;

/// A watched file with no footer is taken to be still in the writing for so long after its last change.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// One version of one of a source's files.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SourceFile {
    /// Or its URL.
    pub(crate) path: PathBuf,
    pub(crate) size: u64,
    /// An object's ETag, or the checksum in a file's fingerprint.
    pub(crate) version: String,
    pub(super) mark: FileMark,
}

/// Where a source's files are.
#[derive(Clone)]
pub(crate) enum Store {
    Local,
    /// At the source's root.
    #[cfg(feature = "s3")]
    Bucket(ObjectPath),
}

impl SourceFile {
    fn new(path: PathBuf, root: &Path, size: u64, version: String, modified: SystemTime) -> Self {
        // Names count from the source's root, so that the whole can be moved.
        let name = path.strip_prefix(root).unwrap_or(&path).as_os_str();
        let mark = FileMark {
            name: xxh3_64(name.as_encoded_bytes()),
            content: xxh3_64(format!("{size} {version}").as_bytes()),
            modified: modified
                .duration_since(UNIX_EPOCH)
                .map_or(0, |since| since.as_nanos() as u64),
        };
        Self { path, size, version, mark }
    }

    /// Opens a local file, and fails unless it is still this version.
    #[cfg(feature = "parquet")]
    pub(crate) fn open_local(&self) -> io::Result<File> {
        let file = File::open(&self.path)?;
        let found = FileFingerprint::of(&file, u64::MAX)?;
        if (found.len, found.checksum.to_string()) == (self.size, self.version.clone()) {
            return Ok(file);
        }
        Err(io::Error::other(
            "it is not the file that was listed; it has been replaced, or differs between machines",
        ))
    }

    #[cfg(feature = "s3")]
    pub(crate) fn object(&self) -> streamdsl_object_store::Object {
        let (key, version) = (crate::objects::key_in(&self.path), self.version.clone());
        streamdsl_object_store::Object { key, size: self.size, version, modified: UNIX_EPOCH }
    }
}

pub(super) struct Lister {
    location: Location,
    pub(super) reading: ReadOptions,
    pub(super) store: Store,
    /// What a finished file ends with.
    footer: &'static [u8],
    /// The local files of the last listing. One is opened again only if its size or its time has changed.
    known: HashMap<PathBuf, SourceFile>,
}

impl Lister {
    #[cfg_attr(not(feature = "s3"), expect(unused_variables))]
    pub(super) fn new(
        options: &FileOptions,
        footer: &'static [u8],
        access: &Access,
    ) -> Result<Self> {
        let FileOptions { location, reading, .. } = options;
        location.check()?;
        let refuse = |why| Err(Error::invalid(format!("{location}: {why}")));
        let store = match &location.0 {
            kind if kind.is_stream() => return refuse("this format needs a regular file"),
            _ if reading.has_watermark_per_file => {
                return refuse("`watermark_per_file` is not available for objects");
            }
            #[cfg(feature = "s3")]
            _ if location.is_url() => Store::Bucket(ObjectPath::open(&location.root(), access)?),
            _ => Store::Local,
        };
        Ok(Self {
            location: location.clone(),
            reading: *reading,
            store,
            footer,
            known: HashMap::new(),
        })
    }

    /// The longest part of the source's path that has no wildcard, however that is spelled.
    pub(super) fn root(&self) -> String {
        resolved_ahead(&self.location.root()).display().to_string()
    }

    /// The error for a listing that has no file.
    pub(super) fn why_none(&self) -> String {
        match (&self.location.0, self.location.root().display()) {
            (LocationKind::Glob(pattern), _) => format!("no file matches {pattern:?}"),
            (_, url) if self.location.is_url() && self.location.has_wildcard() => {
                format!(
                    "there is no object {url}. To read those that match, write `glob({:?})`",
                    url.to_string()
                )
            }
            (_, url) if self.location.is_url() => {
                format!("there is no object {url}, and none below it")
            }
            (_, folder) => format!("the folder {folder} has no file to read"),
        }
    }

    /// The files, in the order in which they are to be read.
    pub(super) fn list(&mut self) -> Result<Vec<SourceFile>> {
        let mut files = match &self.store {
            Store::Local => self.list_local()?,
            #[cfg(feature = "s3")]
            Store::Bucket(root) => {
                self.list_objects(root).map_err(|cause| root.cannot("read", cause))?
            }
        };
        let order = self.reading.order;
        files.sort_by_cached_key(|file| {
            order.key(&file.path, || Some(Duration::from_nanos(file.mark.modified)))
        });
        Ok(files)
    }

    fn list_local(&mut self) -> Result<Vec<SourceFile>> {
        let (root, is_many) = (self.location.root(), self.location.is_many());
        let is_watched = self.reading.is_open_ended();
        if is_watched {
            root.metadata().map_err(|cause| {
                Error::io(format_args!("cannot list {}", root.display()), cause)
            })?;
        }
        // A glob's root starts with a dot, and its files' paths need not.
        let root = root.strip_prefix(".").unwrap_or(&root);
        let mut files = Vec::new();
        for path in self.location.watched_files()? {
            match self.describe(&path, root) {
                Ok(file) => files.extend(file),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound && is_watched && is_many => {}
                Err(cause) => {
                    let hint = (self.location.has_wildcard() && !is_many)
                        .then(|| format!("To read the files that match, write `glob({path:?})`"));
                    return Err(hint.into_iter().fold(
                        Error::io(format_args!("cannot open {}", path.display()), cause),
                        Error::and,
                    ));
                }
            }
        }
        if is_watched {
            self.known = files.iter().map(|file| (file.path.clone(), file.clone())).collect();
        }
        Ok(files)
    }

    /// Gives `None` for a watched file that is being written in place.
    fn describe(&self, path: &Path, root: &Path) -> io::Result<Option<SourceFile>> {
        let metadata = path.metadata()?;
        let (size, modified) = (metadata.len(), metadata.modified()?);
        let of_version = |version| SourceFile::new(path.into(), root, size, version, modified);
        if let Some(known) = self
            .known
            .get(path)
            .filter(|known| of_version(known.version.clone()).mark == known.mark)
        {
            return Ok(Some(known.clone()));
        }
        let (mut file, mut end) = (File::open(path)?, vec![0; self.footer.len()]);
        let fingerprint = FileFingerprint::of(&file, size)?;
        let has_footer = file.seek(SeekFrom::Start(size.saturating_sub(end.len() as u64))).and_then(|_| file.read_exact(&mut end)).is_ok()
            && end == self.footer
            // A file starts with the same word.
            && size > end.len() as u64;
        let is_unfinished = !has_footer && !modified.elapsed().is_ok_and(|age| age > LONGEST_PAUSE);
        Ok((!is_unfinished || !self.reading.is_open_ended())
            .then(|| of_version(fingerprint.checksum.to_string())))
    }

    #[cfg(feature = "s3")]
    fn list_objects(&self, root: &ObjectPath) -> io::Result<Vec<SourceFile>> {
        use streamdsl_object_store::{Depth, Object};

        use crate::io::file::glob::Selection;

        let root_url = self.location.root();
        let file = |Object { key, size, version, modified }| {
            // A listing has a finer time than an answer about one object.
            let modified = UNIX_EPOCH
                + Duration::from_secs(
                    modified.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs()),
                );
            SourceFile::new(root.url_of(&key).into(), &root_url, size, version, modified)
        };
        let pattern = self.location.wild_part();
        if pattern.is_none()
            && !root.key.is_empty()
            && !root_url.to_string_lossy().ends_with('/')
            && let Some(object) = root.bucket.find(&root.key)?
        {
            return Ok(vec![file(object)]);
        }
        let selection = Selection::new(pattern).map_err(io::Error::other)?;
        let (start, depth) = pattern.map_or(("", Depth::All), |pattern| {
            let is_deep = pattern.contains('/') || pattern.contains("**");
            (
                pattern.split(['*', '?', '[']).next().unwrap_or_default(),
                if is_deep { Depth::All } else { Depth::OneFolder },
            )
        });
        // Consoles and Hadoop mark a folder by an empty object.
        let listed = root.list_starting(start, depth)?.into_iter();
        Ok(listed
            .filter(|(name, object)| object.size > 0 && selection.has(name.as_ref()))
            .map(|(_, object)| file(object))
            .collect())
    }
}
