//! Decides which part each row goes to, and when a part is finished. It knows no format and no file system.
//!
//! Apart from what the clock and the checkpoints cause, each decision depends on the rows alone, and not on
//! how they are batched.

use std::collections::VecDeque;
use std::mem::take;

use foldhash::HashMap;

use crate::formats::{Packing, PackingScope, RowBlock, RowRun};
use crate::io::file::output::saved::{PartId, PartProgress};
use crate::time::{Span, Timestamp};

/// With so many parts open, a new one finishes the quarter of them that have waited longest for a row.
pub(super) const MOST_OPEN: usize = 1 << 16;
/// The bytes of rows that all parts together may keep in memory. Beyond that, they all end their blocks.
const MOST_HELD: usize = 32 << 20;
/// The size of a block that is not packed.
const PLAIN_BLOCK_SIZE: usize = 256 << 10;
/// For each so many open parts, a millisecond passes between two searches for those that are due.
const PARTS_PER_MILLI: usize = 256;

/// When a part is finished.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rolling {
    /// Before a row that would bring it over so many bytes.
    pub(crate) size: Option<u64>,
    /// This long after its first row.
    pub(crate) every: Option<Span>,
    /// This long after its latest row.
    pub(crate) idle: Option<Span>,
}

impl Rolling {
    fn deadline(self, part: &PartProgress) -> Option<Timestamp> {
        let by_age = self.every.map(|span| part.since + span);
        by_age
            .into_iter()
            .chain(self.idle.map(|span| part.latest + span))
            .min()
    }
}

/// Where a block of rows goes.
pub(super) enum Destination {
    /// To the part with this number.
    Within(u64),
    /// To the end of this part, which is then finished.
    End(PartId),
}

/// The open parts of a sink, at most one for each partition.
pub(super) struct Series {
    pub(super) rolling: Rolling,
    /// What the header takes of each part's size.
    pub(super) header_len: usize,
    /// The number of the next part.
    pub(super) next: u64,
    /// The blocks to write, in order.
    pub(super) ready: VecDeque<(Destination, RowBlock)>,
    /// By the partition's folder.
    open: HashMap<Box<[u8]>, OpenPart>,
    block_size: usize,
    /// What the format adds to each block.
    overhead: usize,
    /// The bytes in the open parts' blocks.
    held: usize,
    /// The rows of this run so far.
    rows: u64,
    /// No part is finished by the clock before this time.
    due: Option<Timestamp>,
}

struct OpenPart {
    progress: PartProgress,
    /// The rows that have yet to be written.
    block: RowBlock,
    /// The number of its latest row, among all of this run.
    latest_row: u64,
}

impl OpenPart {
    fn end_block(&mut self) -> (Destination, RowBlock) {
        (Destination::Within(self.progress.id.number), take(&mut self.block))
    }
}

impl Series {
    pub(super) fn new(rolling: Rolling, packing: Option<&Packing>) -> Self {
        Self {
            rolling,
            header_len: 0,
            next: 1,
            ready: VecDeque::new(),
            open: HashMap::default(),
            block_size: packing.map_or(PLAIN_BLOCK_SIZE, |packing| packing.block_size),
            overhead: match packing.map(|packing| packing.scope) {
                Some(PackingScope::Rows { overhead }) => overhead,
                _ => 0,
            },
            held: 0,
            rows: 0,
            due: None,
        }
    }

    /// Takes rows of one partition.
    #[inline]
    pub(super) fn add(&mut self, folder: &[u8], mut rows: RowRun<'_>, now: Timestamp) {
        while rows.rows() > 0 {
            let Some(part) = self.open.get_mut(folder) else {
                self.begin(folder, now);
                continue;
            };
            let overhead = if part.block.is_empty() { self.overhead } else { 0 };
            let used = part.progress.size + (self.header_len + overhead) as u64;
            let in_part = self.rolling.size.map_or(u64::MAX, |size| size.saturating_sub(used));
            let in_part = usize::try_from(in_part).unwrap_or(usize::MAX);
            let in_block = self.block_size.saturating_sub(part.block.bytes.len());
            let in_memory = MOST_HELD.saturating_sub(self.held);

            let room = in_part.min(in_block).min(in_memory);
            let fitting = if rows.bytes().len() <= room { rows.rows() } else { rows.fitting(room) };
            if fitting == 0 && part.progress.size > 0 && rows.fitting(in_part) == 0 {
                let part = self.open.remove(folder).expect("it has just been found");
                self.finish(part);
            } else if fitting == 0 && !part.block.is_empty() && rows.fitting(in_block) == 0 {
                self.held -= part.block.bytes.len();
                self.ready.push_back(part.end_block());
            } else if fitting == 0 && self.held > 0 && rows.fitting(in_memory) == 0 {
                self.end_blocks();
            } else {
                let taken = rows.take(fitting.max(1));
                self.held += taken.bytes().len();
                self.rows += taken.rows() as u64;
                part.progress.size += (overhead + taken.bytes().len()) as u64;
                (part.progress.latest, part.latest_row) = (now, self.rows);
                part.block.add(taken);
            }
        }
    }

    #[cold]
    fn begin(&mut self, folder: &[u8], now: Timestamp) {
        if self.open.len() >= MOST_OPEN {
            let rank = |part: &OpenPart| (part.latest_row, part.progress.id.number);
            let mut ranks = Vec::from_iter(self.open.values().map(rank));
            let first_kept = *ranks.select_nth_unstable(MOST_OPEN / 4).1;
            self.finish_if(|part| rank(part) < first_kept);
        }
        let id = PartId { folder: String::from_utf8_lossy(folder).into(), number: self.next };
        self.next += 1;
        self.resume(PartProgress { id, size: 0, since: now, latest: now });
    }

    /// Makes this the open part of its partition.
    pub(super) fn resume(&mut self, progress: PartProgress) {
        self.due = self.due.into_iter().chain(self.rolling.deadline(&progress)).min();
        let folder = progress.id.folder.as_bytes().into();
        self.open
            .insert(folder, OpenPart { progress, block: RowBlock::default(), latest_row: 0 });
    }

    fn finish(&mut self, part: OpenPart) {
        self.held -= part.block.bytes.len();
        self.ready.push_back((Destination::End(part.progress.id), part.block));
    }

    fn finish_if(&mut self, is_over: impl Fn(&OpenPart) -> bool) {
        let over = self.open.extract_if(|_, part| is_over(part));
        let mut over = Vec::from_iter(over.map(|(_, part)| part));
        over.sort_unstable_by_key(|part| part.progress.id.number);
        over.into_iter().for_each(|part| self.finish(part));
    }

    pub(super) fn finish_all(&mut self) {
        self.finish_if(|_| true);
    }

    /// Finishes the parts whose time has come, and gives the time at which to look again.
    pub(super) fn finish_due(&mut self, now: Timestamp) -> Option<Timestamp> {
        if self.due.is_some_and(|due| due <= now) {
            let rolling = self.rolling;
            let deadline = |part: &OpenPart| rolling.deadline(&part.progress);
            self.finish_if(|part| deadline(part).is_some_and(|deadline| deadline <= now));
            // Each of many parts may have a deadline of its own, and this looks at them all.
            let pause = Span::from_millis((self.open.len() / PARTS_PER_MILLI) as i64);
            self.due = self
                .open
                .values()
                .filter_map(deadline)
                .min()
                .map(|due| due.max(now + pause));
        }
        self.due
    }

    /// Makes all rows ready to be written.
    pub(super) fn end_blocks(&mut self) {
        let holding = self.open.values_mut().filter(|part| !part.block.is_empty());
        self.ready.extend(holding.map(OpenPart::end_block));
        self.held = 0;
    }

    pub(super) fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// The open parts, in the order of their numbers.
    pub(super) fn open_parts(&self) -> Vec<PartProgress> {
        let mut parts = Vec::from_iter(self.open.values().map(|part| part.progress.clone()));
        parts.sort_unstable_by_key(|part| part.id.number);
        parts
    }
}
