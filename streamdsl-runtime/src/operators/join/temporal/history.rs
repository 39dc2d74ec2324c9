//! One key's state in a temporal join.

use serde::{Deserialize, Serialize};

use crate::base::{Data, Result};
use crate::checkpoint::Due;
use crate::operators::join::waiting::{LongSide, SavedSide, Side};
use crate::operators::table::ChangeKind;
use crate::time::Timestamp;

/// A key's version at the watermark, and the records and versions that the watermark has yet to reach.
pub struct History<L, R> {
    /// The version in force, with the time from which it holds.
    current: Option<(Timestamp, R)>,
    records: Side<L>,
    /// A `None` ends the version before it.
    versions: Side<Option<R>>,
    last_change: LastChange,
}

/// What is needed to understand a `-U` that has the time of the row that it takes back.
///
/// A changelog whose times come from its rows stamps every `-U` so, and the row then holds until the time of the
/// `+U`. But if no `+U` follows, the row has left the key at the very time at which it came.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum LastChange {
    #[default]
    Other,
    /// It added a row at this time.
    Added(Timestamp),
    /// It was such a `-U`, which has had no effect yet.
    Undecided(Timestamp),
}

/// What a checkpoint has for a key. A list that has been written as pages is in its `long_` field instead.
#[derive(Serialize, Deserialize)]
pub struct SavedHistory<L, R, LongRecords, LongVersions> {
    current: Option<(Timestamp, R)>,
    records: Vec<(Timestamp, L)>,
    versions: Vec<(Timestamp, Option<R>)>,
    last_change: LastChange,
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    long_records: Option<LongRecords>,
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    long_versions: Option<LongVersions>,
}

/// A [`SavedHistory`] as it is read back.
pub type Restored<L, R> = SavedHistory<L, R, LongSide<L>, LongSide<Option<R>>>;

impl<L, R> Default for History<L, R> {
    fn default() -> Self {
        let (current, records, versions, last_change) = Default::default();
        Self { current, records, versions, last_change }
    }
}

impl<L: Data, R: Data> History<L, R> {
    /// The time of the first record or version that waits.
    #[inline(always)]
    pub(super) fn next_timer(&self) -> Option<Timestamp> {
        let sides = [self.records.times(), self.versions.times()];
        sides.into_iter().flatten().map(|(first, _)| first).min()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.current.is_none() && self.next_timer().is_none()
    }

    #[inline(always)]
    pub(super) fn add_record(&mut self, time: Timestamp, record: L) {
        self.records.insert(time, record);
    }

    /// Whether this change is a `-U` that has the time of the row that it takes back.
    pub(super) fn has_time_of_its_row(&self, kind: ChangeKind, time: Timestamp) -> bool {
        kind == ChangeKind::UpdateBefore && self.last_change == LastChange::Added(time)
    }

    /// Takes a change that the watermark has not reached.
    pub(super) fn add_change(&mut self, time: Timestamp, kind: ChangeKind, row: R) {
        if self.has_time_of_its_row(kind, time) {
            self.last_change = LastChange::Undecided(time);
            return;
        }
        self.note_change(time, kind);
        self.versions.insert(time, kind.is_add().then_some(row));
    }

    /// Takes a change that the watermark has passed. It holds from now on, unless a later version does.
    pub(super) fn add_late_change(&mut self, time: Timestamp, kind: ChangeKind, row: &R) {
        self.note_change(time, kind);
        if self.current.as_ref().is_none_or(|(since, _)| *since <= time) {
            self.current = kind.is_add().then(|| (time, row.clone()));
        }
    }

    fn note_change(&mut self, time: Timestamp, kind: ChangeKind) {
        if let LastChange::Undecided(retracted) = self.last_change
            && kind != ChangeKind::UpdateAfter
        {
            self.versions.insert(retracted, None);
        }
        self.last_change = if kind.is_add() { LastChange::Added(time) } else { LastChange::Other };
    }

    /// Puts the versions of `time` in force, and has each record of that time `meet` the last of them. Nothing
    /// earlier may be waiting.
    #[inline(always)]
    pub(super) fn advance_to(
        &mut self,
        time: Timestamp,
        mut meet: impl FnMut(L, Option<&R>) -> Result<()>,
    ) -> Result<()> {
        while let Some((_, version)) = self.versions.pop_first_if(|own| own <= time) {
            self.current = version.map(|row| (time, row));
        }
        if self.last_change == LastChange::Undecided(time) {
            (self.current, self.last_change) = (None, LastChange::Other);
        }
        while let Some((_, record)) = self.records.pop_first_if(|own| own <= time) {
            meet(record, self.current.as_ref().map(|(_, row)| row))?;
        }
        // A key lives as long as its version, and must not keep the room that a burst has needed.
        if self.next_timer().is_none() {
            (self.records, self.versions) = Default::default();
        }
        Ok(())
    }

    pub(super) fn saved(&self) -> (impl Serialize, Due) {
        let records = SavedSide::of(Some(&self.records), std::iter::empty());
        let versions = SavedSide::of(Some(&self.versions), std::iter::empty());
        let listed = versions.records.iter().map(|&(time, row)| (time, row.as_ref()));
        let saved = SavedHistory {
            current: self.current.as_ref().map(|(since, row)| (*since, row)),
            records: records.records,
            versions: listed.collect(),
            last_change: self.last_change,
            long_records: records.long,
            long_versions: versions.long,
        };
        (saved, Due::at_watermark(self.next_timer()))
    }

    pub(super) fn restored(saved: Restored<L, R>) -> Self {
        Self {
            current: saved.current,
            records: Side::restored(saved.records, saved.long_records),
            versions: Side::restored(saved.versions, saved.long_versions),
            last_change: saved.last_change,
        }
    }
}
