//! The context that a process function is given with each record and timer.

use super::key_entry::Timers;
use crate::base::{Collector, Output, opaque_debug};
use crate::dataflow::MainOrSide;
use crate::dataflow::operator::{NoSide, Now};
use crate::time::{TimeDomain, Timestamp};

/// A process function's view of its key and of time, and its way to emit rows `O` and `Side`.
pub struct Context<'c, K, O, Side = NoSide> {
    pub(super) key: &'c K,
    pub(super) time: Timestamp,
    pub(super) now: Now,
    pub(super) timers: &'c mut Timers,
    pub(super) out: Output<'c, MainOrSide<O, Side>>,
}

opaque_debug!(Context<'_, K, O, Side>);

impl<'c, K, O, Side> Context<'c, K, O, Side> {
    /// The key.
    pub fn key(&self) -> &'c K {
        self.key
    }

    /// The timestamp that emitted rows get: that of the record or of the event-time timer. For a
    /// processing-time timer, it is the first time after the watermark.
    pub fn timestamp(&self) -> Timestamp {
        self.time
    }

    /// The current watermark.
    pub fn watermark(&self) -> Timestamp {
        self.now.watermark
    }

    /// The current processing time.
    pub fn processing_time(&self) -> Timestamp {
        self.now.clock
    }

    /// Sets a timer for this key, unless the same timer is set already. A timer in the past fires when time
    /// next advances. A processing-time timer fires once its millisecond is over.
    #[inline]
    pub fn set_timer(&mut self, domain: TimeDomain, time: Timestamp) {
        self.timers.insert((domain, time), ());
    }

    /// Deletes a timer of this key, if it is set.
    #[inline]
    pub fn delete_timer(&mut self, domain: TimeDomain, time: Timestamp) {
        self.timers.remove(&(domain, time));
    }

    /// Emits a row.
    #[inline]
    pub fn collect(&mut self, row: O) {
        self.out.collect(MainOrSide::Main(row));
    }

    /// Emits a row to the side output.
    #[inline]
    pub fn side_output(&mut self, row: Side) {
        self.out.collect(MainOrSide::Side(row));
    }
}

impl<K, O, Side> Collector<O> for Context<'_, K, O, Side> {
    fn collect(&mut self, row: O) {
        Context::collect(self, row);
    }
}
