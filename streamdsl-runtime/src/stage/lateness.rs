//! Tracks a keyed stage's watermark and its late records, for the job's report.

use crate::base::Position;
use crate::dataflow::{Meta, Step};
use crate::report::{LateRecord, Report};
use crate::time::Timestamp;

/// A keyed stage's watermark, with the record that set it and the records that came too late.
pub(super) struct LateRecords {
    pub(super) watermark: Timestamp,
    /// The row that last moved the watermark, until `locate_watermark` turns it into `set_at`.
    set_by_row: Option<u32>,
    /// The position in the input of the record that last moved the watermark.
    set_at: Option<Position>,
    pub(super) count: u64,
    /// The late record that was furthest behind the watermark.
    worst: Option<LateRecord>,
}

impl LateRecords {
    pub(super) fn new() -> Self {
        Self { watermark: Timestamp::MIN, set_by_row: None, set_at: None, count: 0, worst: None }
    }

    /// Moves the watermark to `meta.time` if that is later, and returns whether it was.
    #[inline(always)]
    pub(super) fn advance(&mut self, meta: Meta) -> bool {
        let is_new = meta.time > self.watermark;
        if is_new {
            (self.watermark, self.set_by_row) = (meta.time, Some(meta.row));
        }
        is_new
    }

    /// Turns `set_by_row` into a position. A row counts from its step's start, so call this within that
    /// step.
    pub(super) fn locate_watermark(&mut self, step: &Step) {
        if let Some(row) = self.set_by_row.take() {
            self.set_at = step.position(row);
        }
    }

    #[cold]
    pub(super) fn count(&mut self, record: Meta, step: &Step) {
        self.count += 1;
        if self
            .worst
            .as_ref()
            .is_none_or(|worst| worst.behind() < self.watermark - record.time)
        {
            self.locate_watermark(step);
            self.worst = Some(LateRecord {
                timestamp: record.time,
                position: step.position(record.row),
                watermark: self.watermark,
                watermark_position: self.set_at.clone(),
            });
        }
    }

    /// The late records so far, as a report. `are_routed` says whether a stream takes them, or they are
    /// dropped.
    pub(super) fn losses(&self, are_routed: bool) -> Report {
        let mut losses = Report::default();
        (losses.late, losses.worst_late) = (self.count, self.worst.clone());
        losses.late_dropped = if are_routed { 0 } else { self.count };
        losses
    }
}
