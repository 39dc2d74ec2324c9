//! What caused each row of one worker's output, in a form that sorts as one worker's output would.
//!
//! Rows sort by the place in the piece of the record or watermark that caused them, then by the time
//! of the timer, then by its key. Consecutive rows that differ only in their keys are one [`TaggedRun`], so
//! the firing of a window for a million keys costs one run and a vector of keys.

use std::cell::Cell;

use crate::state::will_append;
use crate::time::Timestamp;

/// The sort key of a run: a place, a [`Cause`] and a time, packed from the high bits down so that two ranks
/// are compared without a branch. The lowest bits are left for the merge, which puts the lane there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "cluster", serde(from = "(u32, u8, i128)", into = "(u32, u8, i128)"))]
pub(in crate::stage) struct Rank(u128);

/// What has caused a run. At one place, runs come in the order of these variants.
#[derive(Clone, Copy)]
pub(in crate::stage) enum Cause {
    Record,
    Timer,
    /// The watermark itself, which follows the timers that it has fired.
    Watermark,
}

const LANE_BITS: u32 = 16;
/// The bits for a time. It needs more than 64, since a window can end after `Timestamp::MAX`.
const TIME_BITS: u32 = 78;
const CAUSE_SHIFT: u32 = LANE_BITS + TIME_BITS;
const PLACE_SHIFT: u32 = CAUSE_SHIFT + 2;
/// Added to a time, so that none is negative.
const TIME_BIAS: i128 = 1 << (TIME_BITS - 1);

impl Rank {
    /// A rank that sorts after all others. It stands for a lane that has no more runs.
    pub(in crate::stage) const END: Self = Self(u128::MAX);

    #[inline(always)]
    pub(super) fn new(place: u32, cause: Cause, time: i128) -> Self {
        Self::from((place, cause as u8, time))
    }

    #[inline(always)]
    pub(in crate::stage) fn is(self, cause: Cause) -> bool {
        (self.0 >> CAUSE_SHIFT) & 3 == cause as u128
    }

    /// The watermark's time, for a rank whose cause is `Watermark`.
    #[inline]
    pub(in crate::stage) fn time(self) -> Timestamp {
        let (_, _, time) = self.into();
        Timestamp::saturating(time)
    }

    #[inline(always)]
    pub(in crate::stage) fn in_lane(self, lane: usize) -> Self {
        Self(self.0 | lane as u128)
    }

    #[inline(always)]
    pub(in crate::stage) fn lane(self) -> usize {
        self.0 as usize % (1 << LANE_BITS)
    }

    /// Whether the two differ in nothing but their lanes.
    #[inline(always)]
    pub(in crate::stage) fn ties_with(self, other: Self) -> bool {
        (self.0 ^ other.0) >> LANE_BITS == 0
    }
}

impl From<(u32, u8, i128)> for Rank {
    #[inline(always)]
    fn from((place, cause, time): (u32, u8, i128)) -> Self {
        let time = (time.clamp(-TIME_BIAS, TIME_BIAS - 1) + TIME_BIAS) as u128;
        Self(
            u128::from(place) << PLACE_SHIFT | u128::from(cause) << CAUSE_SHIFT | time << LANE_BITS,
        )
    }
}

/// Unpacks the place, the cause and the time. A rank is sent to another process in this form, which is
/// shorter.
impl From<Rank> for (u32, u8, i128) {
    #[inline(always)]
    fn from(Rank(bits): Rank) -> Self {
        let time = ((bits >> LANE_BITS) % (1 << TIME_BITS)) as i128 - TIME_BIAS;
        ((bits >> PLACE_SHIFT) as u32, (bits >> CAUSE_SHIFT) as u8 & 3, time)
    }
}

/// Consecutive rows of one rank. They end where the next run starts. A watermark's run has no rows.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(in crate::stage) struct TaggedRun {
    pub(in crate::stage) rank: Rank,
    /// The source record that caused the rows, as in `Meta::row`.
    pub(in crate::stage) origin: u32,
    pub(in crate::stage) first_row: u32,
    /// The index in `Tags::keys` of the first row's key. Each row of a timer has a key, and no other row
    /// has.
    pub(in crate::stage) first_key: u32,
}

/// The tags of one part.
pub(in crate::stage) struct Tags<K> {
    pub(in crate::stage) runs: Vec<TaggedRun>,
    pub(in crate::stage) keys: Keys<K>,
    /// The number of rows that have been tagged.
    pub(in crate::stage) rows: u32,
    /// Whether this is the worker's last part for the piece. If not, the merge must wait after the last
    /// row.
    pub(in crate::stage) ends_piece: bool,
    /// The first run that the merge has not finished. `next_row` is the first row that it has not taken.
    pub(in crate::stage) next_run: Cell<u32>,
    pub(in crate::stage) next_row: Cell<u32>,
}

impl<K> Default for Tags<K> {
    fn default() -> Self {
        let (runs, next_run, next_row) = Default::default();
        let keys = Keys { slots: Vec::new(), len: 0 };
        Self { runs, keys, rows: 0, ends_piece: false, next_run, next_row }
    }
}

impl<K> Tags<K> {
    pub(super) fn clear(&mut self) {
        self.runs.clear();
        (self.keys.len, self.rows, self.ends_piece) = (0, 0, false);
        (self.next_run, self.next_row) = Default::default();
    }

    /// Drops the tags of all rows after `row`, and gives the last row's origin.
    pub(super) fn end_with(&mut self, row: u32) -> u32 {
        let row = row.min(self.rows - 1);
        self.runs
            .truncate(self.runs.partition_point(|run| run.first_row <= row));
        self.rows = row + 1;
        self.runs.last().expect("each row is in a run").origin
    }
}

/// A list of keys that does not drop them when it is cleared, so that a `String` is copied into an
/// allocation that is already there. A key is *staged* when its timer fires, and *committed* if a row
/// follows.
pub(in crate::stage) struct Keys<K> {
    slots: Vec<K>,
    len: usize,
}

impl<K> From<Vec<K>> for Keys<K> {
    fn from(slots: Vec<K>) -> Self {
        Self { len: slots.len(), slots }
    }
}

impl<K> Keys<K> {
    #[inline(always)]
    pub(in crate::stage) fn as_slice(&self) -> &[K] {
        &self.slots[..self.len]
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }
}

impl<K: Clone> Keys<K> {
    /// Copies `key` behind the last one, in place of any that was staged and not committed.
    #[inline(always)]
    pub(super) fn stage(&mut self, key: &K) {
        match self.slots.get_mut(self.len) {
            Some(slot) => slot.clone_from(key),
            None => self.slots.push(key.clone()),
        }
    }

    /// Stages the last key once more.
    pub(super) fn stage_last(&mut self) {
        match &mut self.slots[self.len - 1..] {
            [last, slot, ..] => slot.clone_from(last),
            _ => self.slots.extend_from_within(self.len - 1..),
        }
    }

    /// Adds the staged key to the list.
    #[inline(always)]
    pub(super) fn commit(&mut self) {
        will_append(self.as_slice());
        self.len += 1;
    }
}
