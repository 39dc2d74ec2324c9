//! A file source's position as a checkpoint stores it, and what is left to read from there today.
//!
//! Files are known by their bytes, so they may be moved, and a glob may be spelled otherwise. No record
//! is read twice or passed over unless the user has accepted that.
//!
//! `listing` finds the checkpoint's files among today's. For files that are followed, `live` does so instead.

mod immutable;
mod listing;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(super) use self::immutable::Ledger;
#[cfg(any(feature = "parquet", feature = "s3"))]
pub(super) use self::immutable::{FileMark, FilePlace};
use self::listing::{Listing, Sought};
use super::Location;
use super::block_cutter::SplitPosition;
use super::bytes::{Compression, InputFile};
use super::known::KnownFile;
use super::live::LivePosition;
use super::location::LocationKind;
use super::options::ReadOptions;
use super::scan::LineEnd;
use crate::base::{Error, Position, Result, Unit};
use crate::checkpoint::RestoreContext;
use crate::formats::{Block, Header};

/// The layout's name in checkpoints, which must not change.
pub(super) const LAYOUT: &str = "places in files";

/// The layout of a source at `location`, or why that source cannot be read again after a restore.
pub(super) fn layout(location: &Location) -> Result<&'static str, &'static str> {
    match &location.0 {
        LocationKind::Standard => Err("save it to a file, and read or follow that"),
        location if location.is_stream() => Err("it is not a regular file"),
        _ => Ok(LAYOUT),
    }
}

/// A file source's position, as a checkpoint stores it.
#[derive(Default, Serialize, Deserialize)]
pub struct Resumption {
    /// The files that have been read whole.
    pub(super) done: Vec<KnownFile>,
    pub(super) present: Option<Present>,
    /// The files that had been listed and not yet begun.
    pub(super) unread: Vec<KnownFile>,
    /// Present if the files were followed. `done` and `unread` are then empty.
    pub(super) live: Option<LivePosition>,
    /// Present if the files were objects. All else is then empty.
    #[serde(default)]
    pub(super) objects: Option<Ledger>,
}

/// The file that is being read, and how far.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Present {
    pub(super) file: KnownFile,
    pub(super) offset: u64,
    pub(super) lines: u64,
    pub(super) line_end: LineEnd,
    /// The header's line number and its bytes.
    pub(super) header: Option<(u64, Vec<u8>)>,
    /// Whether the file had been read to what was then its end.
    pub(super) is_at_end: bool,
    /// Whether a watched file has been seen to grow, as a log does.
    #[serde(default)]
    pub(super) has_grown: bool,
    /// The path of the watched log that this file is an old rotation of.
    pub(super) log: Option<String>,
}

/// What a restored source is to read.
#[derive(Default)]
pub(super) struct Remainder {
    /// The files that earlier runs have read whole. Those that have gone stay listed, as they may come
    /// back, unless the job is one that is run again and again.
    pub(super) done: Vec<KnownFile>,
    /// The position in the first of `paths`, unless that file is read from its beginning.
    pub(super) present: Option<Present>,
    /// The files to read, in order.
    pub(super) paths: Vec<PathBuf>,
}

impl Resumption {
    /// The position `at` in this run's `inputs`. `earlier` are the files that were done before this run.
    pub(super) fn new(
        earlier: &[KnownFile],
        inputs: &[InputFile],
        at: &SplitPosition,
    ) -> Result<Self> {
        let (done, rest) = inputs.split_at(at.file);
        let done = done.iter().filter_map(|input| input.finished.get());
        let present = rest.first().map(|input| Present::new(input, at)).transpose()?;
        Ok(Self {
            done: earlier.iter().chain(done).cloned().collect(),
            present,
            unread: rest.iter().skip(1).filter_map(|input| input.known.clone()).collect(),
            live: None,
            objects: None,
        })
    }

    /// Whether this is a place in the kind of files that `location` has. If it is not, the user must accept that the source
    /// starts anew.
    pub(super) fn is_for(&self, location: &Location, context: &RestoreContext<'_>) -> Result<bool> {
        location.check()?;
        let change = match (self.objects.is_some(), location.is_url()) {
            (true, false) => "it has read objects, and now reads files",
            (false, true) => "it has read files, and now reads objects",
            _ => return Ok(true),
        };
        context
            .allow(change, "Undo that", "read them from their beginning")
            .map(|()| false)
    }

    /// Matches the stored files with those at `location` now. Any change that would skip or repeat
    /// records needs the user's consent.
    pub(super) fn remainder(
        self,
        location: &Location,
        reading: ReadOptions,
        restore_context: &RestoreContext<'_>,
    ) -> Result<Remainder> {
        let known = self.done.len() + usize::from(self.present.is_some()) + self.unread.len();
        let mut listing = Listing::of(location, known)?;
        let mut remainder = Remainder::default();
        let mut gone = Vec::new();
        for file in self.done {
            match listing.take(&file, Sought::Whole)? {
                Ok(path) => remainder.done.push(still_whole(file, &path, restore_context)?),
                Err(None) => {
                    gone.push(file.clone());
                    remainder.done.extend((!reading.expects_more).then_some(file));
                }
                Err(Some(change)) if restore_context.has_ended => {
                    restore_context.allow(change, PUT_BACK, PASS_OVER)?
                }
                Err(Some(change)) => restore_context.allow(change, PUT_BACK, READ_ANEW)?,
            }
        }
        if let Some(present) = self.present {
            remainder.go_on_with(present, &mut listing, reading, restore_context)?;
        }
        let mut unread = Vec::new();
        for file in &self.unread {
            match listing.take(file, Sought::Start)? {
                Ok(path) => unread.push(path),
                Err(Some(_)) if restore_context.awaits_repair => {}
                Err(Some(change)) => restore_context.allow(change, PUT_BACK, READ_ANEW)?,
                Err(None) => {
                    let change = format!("{} was yet to be read, and has gone", file.path);
                    restore_context.allow(change, PUT_BACK, "go on without it")?;
                }
            }
        }
        for file in &gone {
            if let Some(copy) = listing.possible_copy_of(file, remainder.paths.first())? {
                let change = format!(
                    "{} may be a copy of {}, which has been read",
                    copy.display(),
                    file.path
                );
                restore_context.allow(change, "If it is, move it away", "read it as a new file")?;
            }
        }
        let new = listing.rest();
        if restore_context.has_ended {
            for path in new {
                let change = format!("its input had ended, and {} is new", path.display());
                restore_context.allow(change, "Move that away", PASS_OVER)?;
                remainder.done.push(KnownFile::at(&path, u64::MAX)?);
            }
            return Ok(remainder);
        }
        unread.extend(new);
        reading.order.sort(&mut unread);
        remainder.paths.extend(unread);
        Ok(remainder)
    }
}

pub(super) const PUT_BACK: &str = "Put the file back as it was";
pub(super) const READ_ANEW: &str = "read the one that is there now from its beginning";
pub(super) const PASS_OVER: &str = "go on without reading that";

/// What to remember of a file that was read to its end, and is now at `path`. If it has grown since, the
/// user must accept that the new part is not read.
fn still_whole(
    file: KnownFile,
    path: &Path,
    restore_context: &RestoreContext<'_>,
) -> Result<KnownFile> {
    if Compression::of(path).is_some() && Compression::of(file.path.as_ref()).is_none() {
        return Ok(file);
    }
    let now = KnownFile::at(path, u64::MAX)?;
    if let Some((read, _)) = file.witness.zip(now.witness).filter(|(read, now)| now.len > read.len)
    {
        let undo = format!("Move what follows its first {} bytes to another file", read.len);
        restore_context.allow(grown(path), &undo, PASS_OVER)?;
    }
    Ok(now)
}

fn grown(path: &Path) -> String {
    format!("{} had been read to its end, and has grown", path.display())
}

impl Remainder {
    /// Finds the file that the checkpoint was reading, and makes it the first to read if it can go on.
    fn go_on_with(
        &mut self,
        present: Present,
        listing: &mut Listing,
        reading: ReadOptions,
        restore_context: &RestoreContext<'_>,
    ) -> Result<()> {
        let file = &present.file;
        match listing.take(file, Sought::ReadPart)? {
            // Only version 1 has a present file once the input has ended. It stored the length of the
            // file's text, and not the length on disk, so the text is compared.
            Ok(path) if restore_context.has_ended => {
                if InputFile::find(Some(path.clone()))?.has_text_after(present.offset, reading)? {
                    restore_context.allow(
                        grown(&path),
                        "Move the new lines to another file",
                        PASS_OVER,
                    )?;
                }
                self.done.push(KnownFile::at(&path, u64::MAX)?);
            }
            Ok(path) => (self.paths, self.present) = (vec![path], Some(present)),
            Err(None) if present.is_at_end || restore_context.has_ended => {
                self.done.push(present.file)
            }
            Err(None) => {
                let change = format!("{} had not been read to its end, and has gone", file.path);
                restore_context.allow(change, PUT_BACK, "go on without the rest of it")?;
            }
            Err(Some(_)) if restore_context.awaits_repair => {}
            Err(Some(change)) => restore_context.allow(change, PUT_BACK, READ_ANEW)?,
        }
        Ok(())
    }
}

impl Present {
    fn new(input: &InputFile, at: &SplitPosition) -> Result<Self> {
        let SplitPosition { offset, ref open, .. } = *at;
        // `offset` counts text, and is not the offset on disk if the file is compressed or transcoded.
        // That is fine, since a fingerprint of any length will do.
        let known = open.as_ref().map(|open| open.known(offset)).transpose();
        let known =
            known.map_err(|cause| Error::io(format_args!("cannot read {}", input.name), cause))?;
        let file = known
            .or_else(|| input.known.clone())
            .expect("with checkpoints, inputs are known");
        let size = open.as_ref().map_or(input.size, |open| Some(open.size()));
        let mut present = Self::at_start(file);
        present.move_to(at);
        Ok(Self { is_at_end: input.compression.is_none() && size == Some(offset), ..present })
    }

    pub(super) fn at_start(file: KnownFile) -> Self {
        let line_end = LineEnd::Unknown;
        Self {
            file,
            offset: 0,
            lines: 0,
            line_end,
            header: None,
            is_at_end: false,
            has_grown: false,
            log: None,
        }
    }

    /// Moves on to the position after a block of the same file.
    pub(super) fn move_to(&mut self, at: &SplitPosition) {
        (self.offset, self.lines, self.line_end) = (at.offset, at.lines, at.line_end);
        if let (None, Some(header)) = (&self.header, &at.header) {
            self.header = Some((header.position.line(), header.block.records().into()));
        }
        self.is_at_end = false;
    }

    /// This position as the cutter needs it. The file is the first of the restored run's inputs.
    pub(super) fn split_position(&self, name: &Arc<str>) -> SplitPosition {
        let header = self
            .header
            .as_ref()
            .map(|(line, bytes)| header_at(name, *line, bytes));
        let Self { offset, lines, line_end, .. } = *self;
        SplitPosition { file: 0, offset, lines, line_end, header, open: None }
    }
}

/// The header that a checkpoint has stored of the file with this `name`.
fn header_at(name: &Arc<str>, line: u64, bytes: &[u8]) -> Arc<Header> {
    let mut block = Block::default();
    block.hold(bytes);
    Arc::new(Header { block, position: Position::new(name, Unit::Line, line) })
}
