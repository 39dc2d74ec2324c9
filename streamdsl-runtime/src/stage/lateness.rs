use crate::base::Position;
use crate::dataflow::{Meta, Step};
use crate::report::{LateRecord, Report};
use crate::time::Timestamp;

/// A keyed stage's watermark, with the record that set it and the records that came too late.
pub(super) struct LateRecords {
    pub(super) watermark: Timestamp,
    /// Set during a step. It becomes `set_at` when the step ends.
    set_by_row: Option<u32>,
    set_at: Option<Position>,
    pub(super) count: u64,
    worst: Option<LateRecord>,
}

impl LateRecords {
    pub(super) fn new() -> Self {
        Self { watermark: Timestamp::MIN, set_by_row: None, set_at: None, count: 0, worst: None }
    }

    /// Whether this watermark is a new one.
    #[inline(always)]
    pub(super) fn advance(&mut self, meta: Meta) -> bool {
        let is_new = meta.time > self.watermark;
        if is_new {
            (self.watermark, self.set_by_row) = (meta.time, Some(meta.row));
        }
        is_new
    }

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

    /// `are_routed` says whether a stream takes the late records.
    pub(super) fn losses(&self, are_routed: bool) -> Report {
        let mut losses = Report::default();
        (losses.late, losses.worst_late) = (self.count, self.worst.clone());
        losses.late_dropped = if are_routed { 0 } else { self.count };
        losses
    }
}
