//! What a checkpoint stores of files that never change. `io/file/immutable` uses it, in the builds that have that.

use serde::{Deserialize, Serialize};

use crate::io::file::scan::LineEnd;

/// How far a source has got in such files.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// The source's path up to its first wildcard.
    pub(crate) root: String,
    /// The files that have been read whole.
    pub(crate) done: Vec<FileMark>,
    /// The others that had been listed, in order, with their paths.
    pub(crate) pending: Vec<(String, FileMark)>,
    /// The place in the first of those.
    pub(crate) place: FilePlace,
}

/// Tells a file from all others, in few bytes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "[u64; 3]", into = "[u64; 3]")]
pub(crate) struct FileMark {
    /// The XXH3 of its path from the source's root.
    pub(crate) name: u64,
    /// The XXH3 of its size and its version.
    pub(crate) content: u64,
    /// When it was written, in nanoseconds.
    pub(crate) modified: u64,
}

impl From<[u64; 3]> for FileMark {
    fn from([name, content, modified]: [u64; 3]) -> Self {
        Self { name, content, modified }
    }
}

impl From<FileMark> for [u64; 3] {
    fn from(FileMark { name, content, modified }: FileMark) -> Self {
        [name, content, modified]
    }
}

/// A place in one file. The default is its start.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FilePlace {
    /// The bytes before it. In Parquet, that is an estimate for the progress bar.
    pub(crate) offset: u64,
    /// The lines or the records before it.
    pub(crate) lines: u64,
    pub(in crate::io::file) line_end: LineEnd,
    /// The header's line number and its bytes.
    pub(crate) header: Option<(u64, serde_bytes::ByteBuf)>,
    /// In Avro, how many records of the block at that place have been read.
    pub(crate) taken: usize,
}

#[cfg(feature = "s3")]
mod of_objects {
    use std::sync::Arc;

    use super::FilePlace;
    use crate::io::file::block_cutter::SplitPosition;
    use crate::io::file::resume::header_at;

    impl FilePlace {
        pub(in crate::io::file) fn of(at: &SplitPosition) -> Self {
            let header = at
                .header
                .as_ref()
                .map(|header| (header.position.line(), header.block.records().to_vec().into()));
            Self { offset: at.offset, lines: at.lines, line_end: at.line_end, header, taken: 0 }
        }

        /// This place as a cutter needs it, whose only input is the file of this `name`.
        pub(in crate::io::file) fn split_position(&self, name: &Arc<str>) -> SplitPosition {
            let header = self
                .header
                .as_ref()
                .map(|(line, bytes)| header_at(name, *line, bytes));
            let Self { offset, lines, line_end, .. } = *self;
            SplitPosition { file: 0, offset, lines, line_end, header, open: None }
        }
    }
}
