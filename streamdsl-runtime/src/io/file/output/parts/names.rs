//! The names of a sink's parts, and of its hidden files.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::io::file::bytes::Compression;
use crate::io::file::identity::folder;
use crate::io::file::output::saved::PartId;

/// The fewest digits in a part's number.
const DIGITS: usize = 6;
/// A greater number is a date, in the name of a file that has nothing to do with the job.
const LARGEST_NUMBER: u64 = 9_999_999;
/// The extension of a draft. It keeps out the readers whose `*.csv` matches hidden names too.
const DRAFT: &str = ".unfinished";

/// For the sink's path `lake/out.csv.gz`:
///
/// | File | Path |
/// |---|---|
/// | A part | `lake/shop=7/out-000001.csv.gz` |
/// | Its draft | `lake/.out-000001.csv.gz.unfinished` |
/// | The lock | `lake/.out.csv.gz.lock` |
///
/// All drafts are in one folder, so that a restore need not search the partitions, and a partition's folder
/// appears only with a finished part.
#[derive(Clone)]
pub(super) struct PartNames {
    path: PathBuf,
    /// What stands before and after the number in a part's name.
    before: OsString,
    after: OsString,
    /// Whether the sink has one part, which is to have the sink's own path.
    pub(super) is_single: bool,
    pub(super) has_partitions: bool,
}

impl PartNames {
    pub(super) fn new(path: PathBuf) -> Self {
        let extensions = if Compression::of(&path).is_some() { 2 } else { 1 };
        let (mut stem, mut after) = (path.file_name().unwrap_or_default(), OsString::new());
        for _ in 0..extensions {
            let name = Path::new(stem);
            let Some((rest, extension)) = name.file_stem().zip(name.extension()) else { break };
            (stem, after) = (rest, joined([".".as_ref(), extension, &after]));
        }
        Self {
            before: joined([stem, "-".as_ref()]),
            after,
            path,
            is_single: false,
            has_partitions: false,
        }
    }

    /// The sink's own path.
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that has the drafts, and the parts or their partitions.
    pub(super) fn root(&self) -> &Path {
        folder(&self.path)
    }

    fn name(&self, number: u64) -> OsString {
        joined([&self.before, format!("{number:0DIGITS$}").as_ref(), &self.after])
    }

    pub(super) fn part(&self, id: &PartId) -> PathBuf {
        if self.is_single {
            return self.path.clone();
        }
        self.path
            .with_file_name(Path::new(&id.folder).join(self.name(id.number)))
    }

    /// The part's path if the sink has no partitions.
    pub(super) fn part_in_root(&self, number: u64) -> PathBuf {
        self.path.with_file_name(self.name(number))
    }

    pub(super) fn draft(&self, number: u64) -> PathBuf {
        self.hidden(&self.name(number), DRAFT)
    }

    pub(super) fn lock(&self) -> PathBuf {
        self.hidden(self.path.file_name().unwrap_or_default(), ".lock")
    }

    /// In a bucket, this folder takes the place of the drafts and the lock.
    #[cfg(feature = "s3")]
    pub(super) fn drafts_folder(&self) -> PathBuf {
        self.hidden(self.path.file_name().unwrap_or_default(), DRAFT)
    }

    fn hidden(&self, name: &OsStr, extension: &str) -> PathBuf {
        self.path
            .with_file_name(joined([".".as_ref(), name, extension.as_ref()]))
    }

    /// The number of the draft that has this name, if one has.
    pub(super) fn draft_number(&self, name: &[u8]) -> Option<u64> {
        self.number_in(name.strip_prefix(b".")?.strip_suffix(DRAFT.as_bytes())?)
    }

    /// The number of the part that has this name, if one has.
    pub(super) fn part_number(&self, name: &[u8]) -> Option<u64> {
        self.number_in(name).filter(|&number| number <= LARGEST_NUMBER)
    }

    fn number_in(&self, name: &[u8]) -> Option<u64> {
        let rest = name.strip_prefix(self.before.as_encoded_bytes())?;
        let digits = rest.strip_suffix(self.after.as_encoded_bytes())?;
        let number = str::from_utf8(digits).ok()?.parse::<u64>().ok()?;
        (format!("{number:0DIGITS$}").as_bytes() == digits).then_some(number)
    }
}

fn joined<const N: usize>(pieces: [&OsStr; N]) -> OsString {
    pieces.into_iter().collect()
}
