//! Makes a loop over rows report to the engine at a steady pace, however long each row takes. Without that,
//! a long firing would look stuck, and would overrun a stop's timeout.

use std::time::Duration;

use super::StepContext;
use crate::base::Result;

/// The least and the most time that one stride should take.
const USUAL: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(40));

/// How many rows a loop takes between two reports to the engine. The clock is read only at a report, and
/// the number adapts to the time that the last stride took.
pub(crate) struct Stride {
    pub(crate) rows: usize,
    most: usize,
}

impl Stride {
    pub(crate) fn new(most: usize) -> Self {
        Self { rows: 1, most }
    }

    /// Reports progress and adapts `rows`. Call it after every `rows` rows. Fails if the step is cancelled.
    pub(crate) fn end(&mut self, cx: &mut StepContext<'_>) -> Result<()> {
        let took = cx.host.show_progress(cx.step)?;
        if took < USUAL.0 {
            self.rows = (2 * self.rows).min(self.most);
        } else if took > USUAL.1 {
            self.rows = 1 + (self.rows as f64 * USUAL.0.div_duration_f64(took)) as usize;
        }
        Ok(())
    }
}
