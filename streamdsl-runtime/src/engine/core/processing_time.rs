//! Derives processing time, which never decreases, from a clock that can be set back.
//!
//! Going back with the clock would fire windows twice, and waiting for it would fire none for that
//! long. So processing time runs on, a tenth slower than the clock, until the two meet.

use crate::time::{Span, Timestamp};

/// A step back by less than this is not worth a warning.
const NOTABLE: Span = Span::from_secs(1);

/// Gives each step its processing time.
pub(super) struct StepClock {
    now: Timestamp,
    last_reading: Timestamp,
    /// While the clock is behind: its first reading since it last stepped back, and the processing time
    /// then.
    anchor: Option<(Timestamp, Timestamp)>,
    has_warned: bool,
}

impl StepClock {
    /// A clock that gives no time before `earliest`.
    pub(super) fn new(earliest: Timestamp) -> Self {
        Self { now: earliest, last_reading: Timestamp::MAX, anchor: None, has_warned: false }
    }

    /// The processing time when the system's clock shows `reading`. `warn` is called at most once in a run.
    pub(super) fn advance(&mut self, reading: Timestamp, warn: impl FnOnce(String)) -> Timestamp {
        let has_stepped_back = reading < std::mem::replace(&mut self.last_reading, reading);
        if reading >= self.now {
            (self.now, self.anchor) = (reading, None);
            return reading;
        }
        let kept = self.anchor.filter(|_| !has_stepped_back);
        let (first_reading, then) = *self.anchor.insert(kept.unwrap_or((reading, self.now)));
        let passed = reading - first_reading;
        self.now = then + passed - Span::from_millis(passed.as_millis() / 10);
        if self.now - reading >= NOTABLE && !std::mem::replace(&mut self.has_warned, true) {
            warn(format!(
                "the clock has gone back to {reading}, and processing time had reached {}. That \
                 runs on a tenth slower until they meet, so that no window or timer fires twice",
                self.now
            ));
        }
        self.now
    }
}
