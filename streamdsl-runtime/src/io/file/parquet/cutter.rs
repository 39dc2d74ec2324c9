//! Opens a Parquet file, and decodes its row groups.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use crate::base::{Error, Position, Result, Unit};
use crate::dataflow::StepLoad;
use crate::formats::parquet::{Array, ParquetFile, RangeSource, RowGroup, RowType};
use crate::io::file::immutable::{Cutter, Part, Piece, Portion, Store, Task};
use crate::io::file::partition::partitions_in;
use crate::io::file::resume::FilePlace;
use crate::io::file::side_by_side::cores;

const MOST_LANES: usize = 8;

pub(super) struct ParquetCutter {
    pub(super) row_type: RowType,
    pub(super) batch_size: usize,
}

/// What all rows of a file have in common.
pub(super) struct FileFacts {
    name: Arc<str>,
    /// The file's number among the source's.
    pub(super) number: usize,
    pub(super) is_quick: bool,
    bytes_per_row: f64,
}

/// Consecutive rows of one file, decoded.
#[derive(Clone)]
pub(super) struct Rows {
    pub(super) file: Arc<FileFacts>,
    pub(super) array: Arc<Array>,
    /// Their indexes in the array.
    pub(super) range: Range<usize>,
    /// How many rows of the file come before them.
    before: u64,
    row_bytes: usize,
}

impl Rows {
    /// That of the first.
    pub(super) fn origin(&self) -> Position {
        Position::new(&self.file.name, Unit::Record, self.before + 1)
    }
}

impl Cutter for ParquetCutter {
    type Piece = Rows;

    fn parts(&self, task: &Task, store: &Store) -> Result<Vec<Part<Rows>>> {
        let (name, passed) =
            (Arc::<str>::from(task.file.path.display().to_string()), task.place.lines);
        let open = || {
            let source: Box<dyn RangeSource> = match store {
                Store::Local => {
                    let file = task
                        .file
                        .open_local()
                        .map_err(|cause| Error::io("cannot open", cause))?;
                    Box::new(LocalFile(file.into(), task.file.size))
                }
                #[cfg(feature = "s3")]
                Store::Bucket(root) => Box::new((root.bucket.clone(), task.file.object())),
            };
            ParquetFile::open(source, &partitions_in(&task.file.path), self.row_type)
        };
        let file = Arc::new(open().map_err(|error| error.during(&name))?);
        let bytes_per_row =
            task.file.size as f64 / file.group_sizes().fold(1, u64::saturating_add) as f64;
        let facts = Arc::new(FileFacts {
            name,
            number: task.number,
            is_quick: file.is_quick(),
            bytes_per_row,
        });

        let (mut parts, mut start) = (Vec::<Part<Rows>>::new(), 0_u64);
        for (index, rows) in file.group_sizes().enumerate() {
            let (before, end) = (passed.max(start), start.saturating_add(rows));
            if before < end {
                let (file, facts, most) = (file.clone(), facts.clone(), self.batch_size);
                let passed = (before - start) as usize;
                let mut group = GroupReader {
                    open: Box::new(move || file.clone().group(index, passed, most)),
                    group: None,
                    facts,
                    before,
                };
                parts.push(Box::new(move || group.next()));
            }
            start = end;
        }
        Ok(parts)
    }

    fn lanes(&self, store: &Store) -> usize {
        if matches!(store, Store::Local) { cores().min(MOST_LANES) } else { MOST_LANES }
    }
}

/// One row group, which is opened only once its lane has started.
struct GroupReader {
    open: Box<dyn Fn() -> io::Result<RowGroup> + Send>,
    group: Option<RowGroup>,
    facts: Arc<FileFacts>,
    before: u64,
}

impl GroupReader {
    fn next(&mut self) -> Result<Option<Rows>> {
        let origin = Position::new(&self.facts.name, Unit::Record, self.before + 1);
        let failed = |cause| Error::io("cannot read", cause).at(Some(origin.clone()));
        let group = match &mut self.group {
            Some(group) => group,
            none => none.insert((self.open)().map_err(failed)?),
        };
        let Some((array, rows)) = group.next_batch().map_err(failed)? else { return Ok(None) };
        let (file, before) = (self.facts.clone(), self.before);
        self.before += rows as u64;
        Ok(Some(Rows {
            file,
            array: array.into(),
            range: 0..rows,
            before,
            row_bytes: group.row_bytes,
        }))
    }
}

impl Piece for Rows {
    type Chunk = Self;

    fn take(&mut self, most: usize) -> Result<Portion<Self>> {
        let records = self.range.len().min(most);
        let chunk = Self { range: self.range.start..self.range.start + records, ..self.clone() };
        (self.range.start, self.before) = (chunk.range.end, self.before + records as u64);
        let offset = (self.before as f64 * self.file.bytes_per_row) as u64;
        let end = FilePlace { offset, lines: self.before, ..FilePlace::default() };
        Ok(Portion {
            origin: chunk.origin(),
            chunk,
            load: StepLoad { records, bytes: records * self.row_bytes },
            end,
        })
    }

    fn is_empty(&self) -> bool {
        self.range.is_empty()
    }
}

/// With its size.
struct LocalFile(Mutex<File>, u64);

impl RangeSource for LocalFile {
    fn size(&self) -> u64 {
        self.1
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let (file, len) =
            (&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner), range.end - range.start);
        let mut bytes = Vec::with_capacity(len as usize);
        file.seek(SeekFrom::Start(range.start))?;
        if (file.take(len).read_to_end(&mut bytes)? as u64) < len {
            return Err(io::Error::other("the file was truncated while it was read"));
        }
        Ok(bytes.into())
    }

    fn best_read(&self) -> u64 {
        1 << 20
    }
}

#[cfg(feature = "s3")]
impl RangeSource for (streamdsl_object_store::Bucket, streamdsl_object_store::Object) {
    fn size(&self) -> u64 {
        self.1.size
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.0.read_range(&self.1, range)
    }

    fn best_read(&self) -> u64 {
        4 << 20
    }
}
