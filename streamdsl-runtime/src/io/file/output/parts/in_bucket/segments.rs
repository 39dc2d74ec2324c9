//! Keeps the drafts of a sink in segments: objects that hold the blocks of all drafts, as they come.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use streamdsl_object_store::{Bytes, Pending};

use crate::base::{Error, ErrorKind, Result};
use crate::io::file::output::saved::{Extent, SegmentId};
use crate::objects::ObjectPath;

/// A segment is sent once it has so many bytes, or at a checkpoint.
const SEGMENT_SIZE: usize = 4 << 20;
const MOST_UNDER_WAY: usize = 3;
/// So many bytes of the newest segments stay in memory. A part that is finished soon need not be fetched.
const MOST_KEPT: usize = 16 << 20;
/// With more extents than this, the checkpoints grow long.
const MOST_EXTENTS: usize = 200_000;

pub(super) fn segment_name(SegmentId(run, index): SegmentId) -> String {
    format!("{run:016x}-{index:08}")
}

pub(super) fn segment_named(name: &str) -> Option<SegmentId> {
    let (run, index) = name.split_once('-')?;
    Some(SegmentId(u64::from_str_radix(run, 16).ok()?, index.parse().ok()?))
}

/// Shared by the writer, which adds to drafts, and the publisher, which reads and releases them.
pub(super) struct Segments {
    folder: ObjectPath,
    index: Mutex<Index>,
    /// The segments on their way, oldest first, or why one has not arrived.
    sent: Mutex<Result<VecDeque<Pending<()>>, String>>,
}

struct Index {
    /// By the part's number.
    drafts: BTreeMap<u64, Vec<Extent>>,
    /// How many extents are in each segment.
    uses: BTreeMap<SegmentId, usize>,
    /// How many extents the open drafts have got in this run.
    extents: usize,
    /// The segment that takes the next bytes, and those that it has.
    next: SegmentId,
    filling: Vec<u8>,
    kept: BTreeMap<SegmentId, Bytes>,
}

impl Segments {
    /// `drafts` are those of earlier runs.
    pub(super) fn new(folder: ObjectPath, run: u64, drafts: BTreeMap<u64, Vec<Extent>>) -> Self {
        let mut uses = BTreeMap::new();
        drafts
            .values()
            .flatten()
            .for_each(|Extent(segment, ..)| *uses.entry(*segment).or_default() += 1);
        let (extents, next) = (0, SegmentId(run, 0));
        let index =
            Index { drafts, uses, extents, next, filling: Vec::new(), kept: BTreeMap::new() };
        Self { folder, index: index.into(), sent: Ok(VecDeque::new()).into() }
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds `bytes` to a draft. A new one gets `start` before them.
    pub(super) fn append(&self, number: u64, start: &[u8], bytes: &[u8]) -> Result<()> {
        let mut guard = self.index();
        let Index { drafts, uses, extents, next, filling, .. } = &mut *guard;
        let (offset, start) =
            (filling.len() as u64, if drafts.contains_key(&number) { &[] } else { start });
        filling.extend_from_slice(start);
        filling.extend_from_slice(bytes);
        let (draft, added) = (drafts.entry(number).or_default(), filling.len() as u64 - offset);
        match draft.last_mut() {
            _ if added == 0 => {}
            Some(Extent(segment, at, len)) if segment == next && *at + *len == offset => {
                *len += added
            }
            _ => {
                draft.push(Extent(*next, offset, added));
                *uses.entry(*next).or_default() += 1;
                *extents += 1;
            }
        }
        let is_full = filling.len() >= SEGMENT_SIZE;
        drop(guard);
        if is_full { self.send() } else { Ok(()) }
    }

    /// Starts to send all bytes that are only in memory.
    pub(super) fn send(&self) -> Result<()> {
        let mut sent = self.await_all_but(MOST_UNDER_WAY - 1)?;
        let Index { next, filling, kept, .. } = &mut *self.index();
        if let (Ok(sent), false) = (&mut *sent, filling.is_empty()) {
            let bytes = Bytes::from(std::mem::take(filling).into_boxed_slice());
            sent.push_back(
                self.folder
                    .bucket
                    .put(&self.folder.key_of(&segment_name(*next)), bytes.clone()),
            );
            kept.insert(*next, bytes);
            next.1 += 1;
        }
        while kept.values().map(Bytes::len).sum::<usize>() > MOST_KEPT {
            kept.pop_first();
        }
        Ok(())
    }

    /// Waits until the bucket has all segments that have been sent.
    pub(super) fn settle(&self) -> Result<()> {
        self.await_all_but(0).map(drop)
    }

    fn await_all_but(
        &self,
        left: usize,
    ) -> Result<MutexGuard<'_, Result<VecDeque<Pending<()>>, String>>> {
        let mut sent = self.sent.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let under_way = sent.as_mut().map_err(|why| Error::new(ErrorKind::Io, &*why))?;
            if under_way.len() <= left {
                return Ok(sent);
            }
            if let Some(Err(cause)) = under_way.pop_front().map(Pending::wait) {
                *sent = Err(self.folder.cannot("write to", cause).to_string());
            }
        }
    }

    /// Gives `None` if the draft has been released.
    pub(super) fn extents(&self, number: u64) -> Option<Vec<Extent>> {
        self.index().drafts.get(&number).cloned()
    }

    pub(super) fn len(&self, number: u64) -> u64 {
        self.index()
            .drafts
            .get(&number)
            .into_iter()
            .flatten()
            .map(|Extent(.., len)| len)
            .sum()
    }

    /// Nothing more is added to this draft.
    pub(super) fn end(&self, number: u64) {
        let index = &mut *self.index();
        index.extents = index
            .extents
            .saturating_sub(index.drafts.get(&number).map_or(0, Vec::len));
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.index().extents > MOST_EXTENTS
    }

    pub(super) fn has_drafts(&self) -> bool {
        !self.index().drafts.is_empty()
    }

    /// Forgets some drafts, and removes the segments that no other is in.
    pub(super) fn release(&self, numbers: impl Iterator<Item = u64>) -> Result<()> {
        let (mut index, mut unused) = (self.index(), Vec::new());
        let Index { drafts, uses, next, filling, kept, .. } = &mut *index;
        for Extent(segment, ..) in numbers.filter_map(|number| drafts.remove(&number)).flatten() {
            if uses.entry(segment).and_modify(|count| *count -= 1).or_default() == &0 {
                uses.remove(&segment);
                kept.remove(&segment);
                if segment == *next { filling.clear() } else { unused.push(segment) }
            }
        }
        drop(index);
        self.remove(unused)
    }

    /// Removes segments from the bucket.
    pub(super) fn remove(&self, segments: impl IntoIterator<Item = SegmentId>) -> Result<()> {
        let keys = Vec::from_iter(
            segments
                .into_iter()
                .map(|segment| self.folder.key_of(&segment_name(segment))),
        );
        if !keys.is_empty() {
            // One that arrived afterwards would stay.
            self.settle()?;
        }
        self.folder
            .bucket
            .delete(&keys)
            .map_err(|cause| self.folder.cannot("clean up", cause))
    }

    /// A finished draft's bytes.
    pub(super) fn read(&self, number: u64) -> DraftReader<'_> {
        DraftReader {
            segments: self,
            unasked: self.extents(number).unwrap_or_default().into(),
            ahead: VecDeque::new(),
            present: Bytes::new(),
        }
    }

    fn fetch(&self, Extent(segment, offset, len): Extent) -> Fetch {
        let (index, range) = (self.index(), offset as usize..(offset + len) as usize);
        match index.kept.get(&segment) {
            Some(bytes) => Fetch::Ready(bytes.slice(range)),
            None if segment == index.next => {
                Fetch::Ready(Bytes::copy_from_slice(&index.filling[range]))
            }
            None => Fetch::Asked(self.folder.bucket.get_range(
                &self.folder.key_of(&segment_name(segment)),
                None,
                offset..offset + len,
            )),
        }
    }
}

enum Fetch {
    Ready(Bytes),
    Asked(Pending<Bytes>),
}

/// Reads a draft, with its next extents on their way.
pub(super) struct DraftReader<'s> {
    segments: &'s Segments,
    unasked: VecDeque<Extent>,
    /// Each with its length.
    ahead: VecDeque<(u64, Fetch)>,
    present: Bytes,
}

impl Read for DraftReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const MOST_AHEAD: (usize, u64) = (8, 4 << 20);
        if self.present.is_empty() {
            while self.ahead.len() < MOST_AHEAD.0
                && self.ahead.iter().map(|(len, _)| len).sum::<u64>() < MOST_AHEAD.1
                && let Some(extent) = self.unasked.pop_front()
            {
                self.ahead.push_back((extent.2, self.segments.fetch(extent)));
            }
            self.present = match self.ahead.pop_front() {
                None => return Ok(0),
                Some((_, Fetch::Ready(bytes))) => bytes,
                Some((len, Fetch::Asked(bytes))) => match bytes.wait()? {
                    bytes if bytes.len() as u64 == len => bytes,
                    _ => {
                        return Err(io::Error::other(
                            "a hidden object with its rows has been cut short",
                        ));
                    }
                },
            };
        }
        let bytes = self.present.split_to(buffer.len().min(self.present.len()));
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}
