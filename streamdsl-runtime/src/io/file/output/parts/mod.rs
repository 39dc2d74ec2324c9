//! An output that is a series of parts, each of which appears only once it is finished.
//!
//! ```text
//! rows --> Series --blocks--> Packer --bytes--> Drafts --finished parts--> Publisher
//! ```
//!
//! - `series` rolls parts and keeps one open for each partition. It knows no format and no file system.
//! - `home` is where the drafts and the parts are: `in_folder` or `in_bucket`. `names` names them, and `publisher` notes
//!   which have appeared.
//! - `open` starts the sink. `restore` plans the way back to a checkpoint, and `visible` to one whose parts
//!   were never hidden.
//!
//! With checkpoints, a finished part is published once a checkpoint holds it. The parts that are open at the
//! job's last checkpoint are published as the sink is closed, since no row has come after that.
//!
//! A `single` sink has one part, which gets the sink's own path once the job has ended.

mod home;
#[cfg(feature = "s3")]
mod in_bucket;
mod in_folder;
mod names;
mod open;
mod publisher;
mod restore;
mod series;
mod single;
mod visible;

use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use self::home::{Drafts, Home, home_of};
use self::names::PartNames;
use self::publisher::Published;
pub(in crate::io::file) use self::publisher::Publisher;
use self::restore::Resumption;
pub(crate) use self::series::Rolling;
use self::series::{Destination, MOST_OPEN, Series};
use super::Output;
use super::packer::Packer;
use super::saved::{LAYOUT, PartId, PartProgress, Publication, SavedOutput, SavedParts, absolute};
use crate::base::Result;
use crate::checkpoint::{RestoreContext, Section};
use crate::connector::{Ending, Obstacle, OpenContext, Prepared, Recovery};
use crate::formats::{EncodedRows, Packing, SavedColumns, Sealing};
use crate::io::file::identity::resolved;
use crate::io::file::write_options::WriteOptions;
use crate::objects::{Access, is_url};
use crate::time::Timestamp;

pub(super) struct PartsOutput {
    names: PartNames,
    /// Whether the sink's folder is created if it is missing.
    makes_folder: bool,
    /// Whether the job's input may not end.
    is_live: bool,
    header: Vec<u8>,
    /// The header as a part has it, which may be compressed.
    file_start: Vec<u8>,
    has_earlier_rows: bool,
    /// Whether a job that gives no row leaves a part with only the header, so that readers find a file.
    owes_blank_part: bool,
    series: Series,
    packer: Packer<Destination>,
    /// What a restore has planned, until the sink is opened.
    resumption: Option<Resumption>,
    /// Present while the sink is open.
    folder: Option<OpenFolder>,
    /// The journal's name, if the job has checkpoints.
    journal: Option<String>,
    /// The serial number of the latest checkpoint.
    serial: u64,
    /// Whether a row has come since then.
    is_ahead: bool,
    /// The parts that have been finished since then.
    finished: Vec<PartId>,
    /// Those of earlier checkpoints, until the publisher is known to be done with them.
    prepared: Vec<Publication>,
    /// Whether the sink has been closed, with all of its rows in drafts or parts.
    is_closed: bool,
    /// When `deliver` last had all rows appear.
    delivered: Instant,
    obstacle: Arc<Obstacle>,
}

struct OpenFolder {
    home: Box<dyn Home>,
    drafts: Box<dyn Drafts>,
    publisher: Arc<Publisher>,
}

const OPEN: &str = "a sink is opened first";

impl PartsOutput {
    pub(super) fn new(
        path: PathBuf,
        format_name: &str,
        options: WriteOptions,
        packing: Option<Packing>,
    ) -> Self {
        let has_partitions = !options.partitions.is_empty();
        let is_folder = open::is_folder(&path) || (has_partitions && path.extension().is_none());
        let is_single = !options.has_parts() && !is_folder;
        let mut names = PartNames::new(match path {
            folder if is_folder => open::with_file_name(folder, format_name),
            link if is_single && link.is_symlink() => resolved(&link),
            path => path,
        });
        (names.is_single, names.has_partitions) = (is_single, has_partitions);
        Self {
            names,
            makes_folder: has_partitions || is_folder,
            is_live: false,
            header: Vec::new(),
            file_start: Vec::new(),
            has_earlier_rows: false,
            owes_blank_part: false,
            series: Series::new(options.rolling, packing.as_ref()),
            packer: Packer::new(packing),
            resumption: None,
            folder: None,
            journal: None,
            serial: 0,
            is_ahead: false,
            finished: Vec::new(),
            prepared: Vec::new(),
            is_closed: false,
            delivered: Instant::now(),
            obstacle: Arc::default(),
        }
    }

    fn has_checkpoints(&self) -> bool {
        self.journal.is_some()
    }

    fn sealing(&self) -> Option<Sealing> {
        self.packer.packing()?.sealing
    }

    /// Gives the packer the blocks that the series has ended, and writes those that it has packed.
    fn pass_blocks_on(&mut self) -> Result<()> {
        while let Some((destination, block)) = self.series.ready.pop_front() {
            self.packer.push(destination, block);
            while let Some((destination, bytes)) = self.packer.pop_ready()? {
                self.store(destination, &bytes)?;
            }
        }
        Ok(())
    }

    /// Writes all blocks that the series has ended.
    fn drain(&mut self) -> Result<()> {
        self.pass_blocks_on()?;
        while let Some((destination, bytes)) = self.packer.pop()? {
            self.store(destination, &bytes)?;
        }
        Ok(())
    }

    fn store(&mut self, destination: Destination, bytes: &[u8]) -> Result<()> {
        let drafts = &mut self.folder.as_mut().expect(OPEN).drafts;
        let id = match destination {
            Destination::Within(number) => return drafts.append(number, &self.file_start, bytes),
            Destination::End(id) => id,
        };
        drafts.append(id.number, &self.file_start, bytes)?;
        drafts.end(id.number);
        self.finished.push(id);
        Ok(())
    }

    /// Writes all rows to their drafts.
    fn flush(&mut self) -> Result<()> {
        self.series.end_blocks();
        self.drain()
    }

    /// Publishes the parts that have been finished since the last checkpoint. No checkpoint may follow.
    fn publish_finished(&mut self) -> Result<()> {
        let entry = Published { serial: self.serial, is_closed: true, next: self.series.next };
        self.folder
            .as_ref()
            .expect(OPEN)
            .publisher
            .publish(&take(&mut self.finished), entry)
    }

    /// Without checkpoints, a finished part has nothing to wait for.
    fn publish_unless_checkpointed(&mut self) -> Result<()> {
        if self.has_checkpoints() { Ok(()) } else { self.publish_finished() }
    }

    fn publish_blank_part(&mut self) -> Result<()> {
        let OpenFolder { drafts, publisher, .. } = self.folder.as_mut().expect(OPEN);
        drafts.append(1, &Packing::blank_file(self.packer.packing(), &self.header)?, &[])?;
        publisher.publish_as(1, self.names.part(&PartId { folder: String::new(), number: 1 }))
    }
}

impl Output for PartsOutput {
    fn recovery(&self) -> Recovery {
        Recovery::Rewinds(LAYOUT)
    }

    fn restore(
        &mut self,
        state: &Section,
        header: Option<&[u8]>,
        context: &RestoreContext<'_>,
    ) -> Result<SavedColumns> {
        self.resumption = Resumption::plan(
            SavedOutput::read(state)?,
            &self.names,
            self.sealing(),
            header,
            context,
        )?;
        Ok(self
            .resumption
            .as_mut()
            .map(|plan| take(&mut plan.columns))
            .unwrap_or_default())
    }

    fn check_start(&self, _header: &[u8], directory: &Path, overwrites: bool) -> Result<()> {
        if self.resumption.is_some() {
            return Ok(());
        }
        let home = home_of(&self.names, self.sealing(), &Access::default())?;
        open::check_vacant(&*home, &self.names, Some(directory), overwrites)
    }

    fn open(&mut self, header: &[u8], context: &mut OpenContext) -> Result<()> {
        self.open_folder(header, context)
    }

    fn earlier_header(&self) -> Option<&[u8]> {
        self.has_earlier_rows.then_some(&self.header)
    }

    fn publisher(&self) -> Option<Arc<Publisher>> {
        self.folder.as_ref().map(|folder| folder.publisher.clone())
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        is_url(self.names.path()).then(|| self.obstacle.clone())
    }

    fn set_header(&mut self, header: &[u8]) -> Result<()> {
        self.file_start = Packing::file_start(self.packer.packing(), header)?;
        (self.header, self.series.header_len) = (header.into(), header.len());
        Ok(())
    }

    fn write(
        &mut self,
        rows: &EncodedRows,
        folders: Option<&EncodedRows>,
        now: Timestamp,
    ) -> Result<()> {
        let mut rows = rows.run();
        if rows.rows() == 0 {
            return Ok(());
        }
        (self.is_ahead, self.owes_blank_part) = (true, false);
        self.series.finish_due(now);
        let Some(folders) = folders else {
            self.series.add(b"", rows, now);
            return self.pass_blocks_on();
        };
        let mut folders = folders.run().each_row().take(rows.rows()).peekable();
        while let Some(folder) = folders.next() {
            let alike = std::iter::from_fn(|| folders.next_if_eq(&folder)).count();
            self.series.add(folder, rows.take(1 + alike), now);
        }
        self.pass_blocks_on()
    }

    fn end_step(&mut self, now: Timestamp) -> Result<Option<Timestamp>> {
        let due = self.series.finish_due(now);
        if !self.names.is_single && self.folder.as_ref().expect(OPEN).drafts.is_crowded() {
            self.series.finish_all();
            self.drain()?;
        }
        self.pass_blocks_on()?;
        // No further step may come to take a part's last block from the packer.
        if self.is_live && self.packer.tags().any(|to| matches!(to, Destination::End(_))) {
            self.drain()?;
        }
        self.publish_unless_checkpointed().map(|()| due)
    }

    fn is_full(&self) -> bool {
        self.finished.len() >= MOST_OPEN
    }

    fn deliver(&mut self) -> Result<bool> {
        // A user can take the rows from a draft that is a file in the sink's format. Any other must first appear.
        let is_legible = self.sealing().is_none() && !is_url(self.names.path());
        if self.folder.is_some() && !is_legible && self.series.has_open() {
            let pause = self.series.rolling.every.unwrap_or(open::USUAL_AGE);
            if self.names.is_single || self.delivered.elapsed() < pause.as_duration() {
                return Ok(false);
            }
            self.series.finish_all();
        }
        self.delivered = Instant::now();
        if self.folder.is_some() {
            self.flush().and_then(|()| self.publish_unless_checkpointed())?;
        }
        Ok(true)
    }

    fn prepare(&mut self, columns: SavedColumns) -> Result<Prepared<Publication>> {
        self.flush()?;
        (self.serial, self.is_ahead) = (self.serial + 1, false);
        let (serial, next) = (self.serial, self.series.next);
        let publication = Publication { serial, next, parts: take(&mut self.finished) };
        let OpenFolder { drafts, publisher, .. } = self.folder.as_mut().expect(OPEN);
        self.prepared.push(publication.clone());
        let committed = publisher.committed();
        self.prepared
            .retain(|earlier| earlier.serial > committed && !earlier.parts.is_empty());

        let with_len = |part: PartProgress| {
            let len = drafts.len(part.id.number);
            (part, len)
        };
        let parts = SavedParts {
            path: absolute(self.names.path()),
            serial,
            next,
            open: self.series.open_parts().into_iter().map(with_len).collect(),
            finished: self.prepared.clone(),
            header: self.header.clone(),
            columns: columns.count,
            fields: columns.paths,
            journal: self.journal.clone(),
            is_single: self.names.is_single,
            extents: Vec::new(),
        };
        Ok(Prepared { state: Some(drafts.save(parts)?), pending: Some(publication) })
    }

    fn close(&mut self) -> Result<()> {
        let Some(publisher) = self.publisher() else { return Ok(()) };
        // Rows that no checkpoint holds stay hidden, since a restore will write them again.
        if self.has_checkpoints() && (self.is_ahead || publisher.committed() < self.serial) {
            return Ok(());
        }
        self.series.finish_all();
        self.drain()?;
        self.is_closed = true;
        // What becomes of a single part depends on how the job ends.
        if self.names.is_single { Ok(()) } else { self.publish_finished() }
    }

    fn salvage(&mut self) -> Result<()> {
        // If the failed job's input is then given up, a restore copies these rows aside.
        if self.has_checkpoints() { self.flush() } else { self.close() }
    }

    fn conclude(&mut self, ending: Ending) -> Result<Option<String>> {
        let note = match ending {
            _ if self.folder.is_none() => return Ok(None),
            Ending::Succeeded if self.owes_blank_part => self.publish_blank_part().map(|()| None),
            _ if self.names.is_single => self.conclude_single(ending),
            _ => Ok(None),
        };
        let left = self.folder.take().expect(OPEN).drafts.leave();
        // After a failure, its cause is the news. The next run cleans up.
        note.and_then(|note| {
            left.or_else(|error| if ending == Ending::Failed { Ok(()) } else { Err(error) })
                .map(|()| note)
        })
    }
}
