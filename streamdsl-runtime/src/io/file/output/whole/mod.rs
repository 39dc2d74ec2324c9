//! An output that is one file, or a stream such as standard output.
//!
//! `WholeOutput` writes rows here, and has further methods in these modules:
//!
//! - `open` checks the output and opens its `target`.
//! - `blocks` gathers rows that are to be compressed.
//! - `rewind` cuts the file back to a checkpoint's position after a restore.
//!
//! `replacement` protects a file's old content from a job that fails, and `history` records what the job
//! has written, so that a rewind removes nothing else.

mod blocks;
mod history;
mod open;
mod replacement;
mod rewind;
mod target;

use std::path::Path;

use self::blocks::OpenBlock;
use self::history::{Phase, Recorder};
use self::replacement::Replacement;
use self::rewind::Rewind;
use self::target::Target;
use super::packer::Packer;
use super::saved::{FilePosition, LAYOUT, SavedOutput, absolute};
use super::{Output, Publication};
use crate::base::{ErrorKind, Result};
use crate::checkpoint::{FileFingerprint, RestoreContext, Saved, Section};
use crate::connector::{Boundedness, Ending, OpenContext, Prepared, Recovery};
use crate::formats::{EncodedRows, Packing, PackingScope, SavedColumns};
use crate::io::file::Location;
use crate::io::file::identity::folder;
use crate::io::file::location::LocationKind;
use crate::time::Timestamp;

pub(super) struct WholeOutput {
    location: Location,
    /// What the file starts with, before any compression.
    header: Vec<u8>,
    /// When the first row came, in this run or an earlier one.
    since: Option<Timestamp>,
    /// Present once the sink is open.
    target: Option<Target>,
    block: OpenBlock,
    /// Each block's tag is the time of its first row.
    packer: Packer<Timestamp>,
    /// Whether the job's input may not end.
    is_live: bool,
    /// Present while the job is replacing a file that had content.
    replacement: Option<Replacement>,
    /// What a restore has planned, until the sink is opened.
    rewind: Option<Rewind>,
    /// Present if the job has checkpoints and the output is a regular file.
    recorder: Option<Recorder>,
}

impl WholeOutput {
    pub(super) fn new(location: Location, packing: Option<Packing>) -> Self {
        Self {
            location,
            header: Vec::new(),
            since: None,
            target: None,
            block: None,
            packer: Packer::new(packing),
            is_live: false,
            replacement: None,
            rewind: None,
            recorder: None,
        }
    }

    /// The sink's path, unless it is that of a pipe or a device.
    fn file(&self) -> Option<&Path> {
        let LocationKind::File(path) = &self.location.0 else { return None };
        (!path.exists() || path.is_file()).then_some(path)
    }

    /// Whether rows wait for their block to fill. A format's own blocks end with each batch instead.
    fn holds_rows(&self) -> bool {
        self.packer
            .packing()
            .is_some_and(|packing| packing.scope == PackingScope::File)
    }

    fn blank_file(&self, header: &[u8]) -> Result<Vec<u8>> {
        Packing::blank_file(self.packer.packing(), header)
    }

    /// Writes whole rows or blocks, of which the first came at `time`.
    fn write_through(&mut self, bytes: &[u8], time: Timestamp) -> Result<()> {
        if self.since.is_none() {
            self.since = Some(time);
            if let Some(recorder) = &mut self.recorder {
                recorder
                    .start(&Packing::file_start(self.packer.packing(), &self.header)?, bytes)?;
            }
            self.begin_file()?;
        }
        self.append(bytes)
    }

    /// Makes room in a file that is to be replaced, and writes the header unless that is there.
    fn begin_file(&mut self) -> Result<()> {
        if let Some(Target::File(file)) = &mut self.target
            && let Some(replacement) = self.replacement.take()
        {
            self.replacement = replacement.make_room(file)?;
        }
        if self.target().len() > 0 || self.header.is_empty() {
            return Ok(());
        }
        self.append(&self.blank_file(&self.header)?)
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.note_reach(bytes.len(), Phase::Writing)?;
        self.target().write(bytes)
    }

    /// Tells the journal that so many bytes are about to be added.
    fn note_reach(&mut self, added: usize, phase: Phase) -> Result<()> {
        let len = self.target().len() + added as u64;
        self.recorder
            .iter_mut()
            .try_for_each(|recorder| recorder.reach(len, phase))
    }

    /// Whether the file still has the content that it had before the job.
    fn is_uncut(&self) -> bool {
        matches!(self.replacement, Some(Replacement::Uncut { .. }))
    }

    fn target(&mut self) -> &mut Target {
        self.target.as_mut().expect("a sink is opened first")
    }
}

impl Output for WholeOutput {
    fn recovery(&self) -> Recovery {
        self.file().map_or(Recovery::Repeats, |_| Recovery::Rewinds(LAYOUT))
    }

    fn restore(
        &mut self,
        state: &Section,
        header: Option<&[u8]>,
        context: &RestoreContext<'_>,
    ) -> Result<SavedColumns> {
        self.rewind = self.plan_rewind(SavedOutput::read(state)?, header, context)?;
        Ok(self.rewind.as_ref().map(Rewind::columns).unwrap_or_default())
    }

    fn check_start(&self, header: &[u8], directory: &Path, overwrites: bool) -> Result<()> {
        if overwrites || self.rewind.is_some() {
            return Ok(());
        }
        self.refuse_old_rows(header, directory)
    }

    fn open(&mut self, header: &[u8], context: &mut OpenContext) -> Result<()> {
        if context.is_finished {
            return Ok(());
        }
        self.header = header.into();
        self.is_live = context.boundedness != Boundedness::Bounded;
        match self.rewind.take() {
            Some(rewind) => self.go_back(rewind, context)?,
            None => self.target = Some(self.open_anew(context)?),
        }
        if self.holds_rows() {
            self.packer.start_threads()?;
        }
        if self.is_uncut() {
            return Ok(());
        }
        match self.begin_file() {
            // The pipe's reader has gone. The first row will meet the same error, at a time when the
            // job's other sinks can go on.
            Err(error) if error.kind() == ErrorKind::OutputClosed => Ok(()),
            begun => begun,
        }
    }

    fn earlier_header(&self) -> Option<&[u8]> {
        self.since.map(|_| &self.header[..])
    }

    fn set_header(&mut self, header: &[u8]) -> Result<()> {
        self.header = header.into();
        Ok(())
    }

    fn write(
        &mut self,
        rows: &EncodedRows,
        _folders: Option<&EncodedRows>,
        now: Timestamp,
    ) -> Result<()> {
        match self.packer.packing() {
            _ if rows.ends.is_empty() => Ok(()),
            None => self.write_through(rows.run().bytes(), now),
            Some(packing) => {
                self.fill_blocks(rows.run(), packing.block_size, now)?;
                if self.holds_rows() { Ok(()) } else { self.flush_blocks() }
            }
        }
    }

    fn end_step(&mut self, now: Timestamp) -> Result<Option<Timestamp>> {
        if self.is_live { self.flush_if_due(now) } else { Ok(None) }
    }

    fn deliver(&mut self) -> Result<bool> {
        self.flush_blocks().map(|()| true)
    }

    fn salvage(&mut self) -> Result<()> {
        self.flush_blocks()
    }

    fn prepare(&mut self, columns: SavedColumns) -> Result<Prepared<Publication>> {
        self.flush_blocks()?;
        let Some(path) = self.file().map(Path::to_owned) else { return Ok(Prepared::NOTHING) };
        self.begin_file()?;
        self.note_reach(0, Phase::Writing)?;
        let Some(Target::File(file)) = &mut self.target else {
            unreachable!("it is a regular file")
        };
        file.check()?;
        let mut saved = Saved::of(&FilePosition {
            path: self.since.is_none().then(|| absolute(&path)),
            part: 0,
            written: FileFingerprint::at(file.path(), file.len())?,
            since: self.since,
            header: self.header.clone(),
            columns: columns.count,
            fields: columns.paths,
            journal: self.recorder.as_ref().map(|recorder| recorder.journal.name()),
        })?;
        saved.relies_on = vec![path.clone(), folder(&path).into()];
        Ok(Prepared::state(saved))
    }

    fn close(&mut self) -> Result<()> {
        self.flush_blocks()?;
        // Whether an old file is to be replaced by one with no rows depends on how the job ends. The
        // reader of a pipe may have gone, and a header alone is no loss.
        if self.is_uncut() || !matches!(self.target, Some(Target::File(_))) {
            return Ok(());
        }
        self.begin_file()?;
        // Even with nothing in it, a compressed file has some bytes.
        if self.target().len() == 0 {
            self.append(&self.blank_file(&[])?)?;
        }
        if let Target::File(file) = self.target() {
            file.close()?;
        }
        self.note_reach(0, Phase::Closed)
    }

    fn conclude(&mut self, ending: Ending) -> Result<Option<String>> {
        if self.is_uncut() && ending == Ending::Succeeded {
            self.replacement = Some(Replacement::Uncut { keeps_copy: false });
            self.begin_file()?;
            self.close()?;
        }
        if let Some(recorder) = self
            .recorder
            .take_if(|it| it.is_beside_output && ending == Ending::Succeeded)
        {
            recorder.journal.remove();
        }
        match (self.replacement.take(), self.target.take()) {
            (Some(replacement), Some(Target::File(mut file))) => {
                replacement.conclude(&mut file, ending)
            }
            _ => Ok(None),
        }
    }
}
