//! Sliding windows whose function is given the records themselves. Each record is kept once.
//!
//! The records of the last window to fire lie in one vector, by key and then by arrival. The next firing
//! moves them to a second vector in one pass, which drops the expired records and merges in the records of
//! the panes that close. Each key's records are then a slice.

use smallvec::SmallVec;

use crate::base::{Key, Result};
use crate::operators::window::geometry::Ends;
use crate::operators::window::panes::OpenPanes;
use crate::state::{KeyHint, Sorter};

/// One key's records in a pane, each with its number in the order of arrival.
type Arrivals<T> = SmallVec<[(u64, T); 1]>;

/// The records of all keys: those in open panes, and those of the last window to fire.
pub(super) struct SharedRecords<K, T> {
    slide: i128,
    pub(super) open: OpenPanes<K, Arrivals<T>>,
    /// The number that the next record gets.
    arrivals: u64,
    /// The entries of the panes that are being closed, each with its `RecordMark::later_windows`.
    entering: Sorter<K, (u32, Arrivals<T>)>,
    /// The last window to fire.
    window: WindowRecords<K, T>,
    /// The buffers in which the next window is built.
    spare: WindowRecords<K, T>,
}

/// One window's records, by key and then by arrival.
struct WindowRecords<K, T> {
    /// The keys in order, each with the count of its records.
    keys: Vec<(K, usize)>,
    records: Vec<T>,
    /// A mark for each of `records`, at the same index.
    marks: Vec<RecordMark>,
}

/// When a record arrived, and how long it is still needed.
#[derive(Clone, Copy)]
struct RecordMark {
    arrival: u64,
    /// How many windows after this one have the record.
    later_windows: u32,
}

impl<K, T> Default for WindowRecords<K, T> {
    fn default() -> Self {
        Self { keys: Vec::new(), records: Vec::new(), marks: Vec::new() }
    }
}

impl<K, T> WindowRecords<K, T> {
    #[inline(always)]
    fn push(&mut self, record: T, mark: RecordMark) {
        self.records.push(record);
        self.marks.push(mark);
    }

    /// Adds a pane's records to those of their key, which start at `start`.
    #[inline(always)]
    fn merge_in(&mut self, start: usize, (later_windows, arrivals): (u32, Arrivals<T>)) {
        let newest = self.marks[start..].last().map(|mark| mark.arrival);
        let is_in_order = newest < arrivals.first().map(|&(arrival, _)| arrival);
        for (arrival, record) in arrivals {
            self.push(record, RecordMark { arrival, later_windows });
        }
        if !is_in_order {
            let mut own =
                Vec::from_iter(self.records.drain(start..).zip(self.marks.drain(start..)));
            own.sort_by_key(|(_, mark)| mark.arrival);
            own.into_iter().for_each(|(record, mark)| self.push(record, mark));
        }
    }
}

impl<K: Key, T> SharedRecords<K, T> {
    pub(super) fn new(slide: i64) -> Self {
        let (open, arrivals, entering, window, spare) = Default::default();
        Self { slide: slide.into(), open, arrivals, entering, window, spare }
    }

    /// How many keys the last window to fire had, or 0 if none of its records is in the next window.
    pub(super) fn keys(&self) -> usize {
        self.window.keys.len()
    }

    /// Adds a record to the pane that has this table.
    #[inline(always)]
    pub(super) fn add(&mut self, table: usize, (hint, key): (KeyHint, &K), record: T) {
        let arrivals = self.open.tables[table].get_or_insert(hint, key, Arrivals::new).2;
        arrivals.push((self.arrivals, record));
        self.arrivals += 1;
    }

    /// Visits each key's records in the window that ends at `end`, in the order of the keys.
    #[inline(always)]
    pub(super) fn fire(
        &mut self,
        end: i128,
        mut visit: impl FnMut(&K, &[T]) -> Result<()>,
    ) -> Result<()> {
        self.slide_to(end);
        let WindowRecords { keys, records, marks } = &mut self.window;
        let mut rest = &records[..];
        for (key, count) in &*keys {
            visit(key, rest.split_off(..*count).expect("a key's records are counted"))?;
        }
        if marks.iter().all(|mark| mark.later_windows == 0) {
            keys.clear();
            records.clear();
            marks.clear();
        }
        Ok(())
    }

    /// Makes `window` the window that ends at `end`: drops the expired records, and merges in the panes
    /// that close.
    #[inline(never)]
    fn slide_to(&mut self, end: i128) {
        let Self { slide, open, entering, window, spare, .. } = self;
        while let Some((ends, entries)) = open.close(end) {
            let later_windows = ((ends.last - end) / *slide) as u32;
            entries.for_each(|(key, arrivals)| entering.push(key, (later_windows, arrivals)));
        }
        std::mem::swap(window, spare);
        let mut old_keys = spare.keys.drain(..).peekable();
        let mut old_records = spare.records.drain(..).zip(spare.marks.drain(..));
        let mut entering = entering.drain().peekable();
        loop {
            let start = window.records.len();
            let is_next = |old: &(K, usize)| entering.peek().is_none_or(|new| old.0 <= new.0);
            let key = if let Some((key, count)) = old_keys.next_if(is_next) {
                for (record, mark) in old_records.by_ref().take(count) {
                    if let Some(later_windows) = mark.later_windows.checked_sub(1) {
                        window.push(record, RecordMark { later_windows, ..mark });
                    }
                }
                // Equal keys can differ in what `Eq` ignores. The old key is dropped with its last record,
                // so that a new record brings its own form of the key.
                if window.records.len() == start {
                    continue;
                }
                key
            } else if let Some((key, pane)) = entering.next() {
                window.merge_in(start, pane);
                key
            } else {
                return;
            };
            while let Some((_, pane)) = entering.next_if(|new| new.0 == key) {
                window.merge_in(start, pane);
            }
            window.keys.push((key, window.records.len() - start));
        }
    }

    /// Visits each key's records in the order of arrival, in runs that have the same windows left.
    /// `next_end` is the end of the window after the last to fire.
    pub(super) fn save(
        &self,
        next_end: Option<i128>,
        mut write: impl FnMut(&K, Ends, &mut dyn Iterator<Item = &T>) -> Result<()>,
    ) -> Result<()> {
        let WindowRecords { keys, records, marks } = &self.window;
        // With each record, whether it is in the last window to fire.
        let mut all = Vec::new();
        if let Some(first) = next_end {
            let owners = keys.iter().flat_map(|(key, count)| std::iter::repeat_n(key, *count));
            for ((key, record), mark) in owners.zip(records).zip(marks) {
                let last = first + (i128::from(mark.later_windows) - 1) * self.slide;
                all.extend((last >= first).then_some((
                    key,
                    mark.arrival,
                    Ends { first, last },
                    record,
                    true,
                )));
            }
        }
        for (ends, table) in self.open.iter() {
            for (key, arrivals) in table.iter() {
                all.extend(
                    arrivals
                        .iter()
                        .map(|(arrival, record)| (key, *arrival, ends, record, false)),
                );
            }
        }
        all.sort_unstable_by_key(|&(key, arrival, ..)| (key, arrival));
        for own in all.chunk_by(|a, b| a.0 == b.0) {
            // Equal keys can differ in what `Eq` ignores. The next window's row shows the key that is
            // carried over from the last window, so that form is saved.
            let carried = own.iter().find(|&&(.., has_fired)| has_fired).map(|&(key, ..)| key);
            for run in own.chunk_by(|a, b| a.2 == b.2) {
                let (key, _, ends, ..) = run[0];
                let key = carried.filter(|_| Some(ends.first) == next_end).unwrap_or(key);
                write(key, ends, &mut run.iter().map(|&(.., record, _)| record))?;
            }
        }
        Ok(())
    }
}
