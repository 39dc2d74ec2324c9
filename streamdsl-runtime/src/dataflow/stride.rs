//! Keeps a loop over rows in touch with the engine, however long each row takes.

use std::time::Duration;

use super::StepContext;
use crate::base::Result;

/// A stride should take between these times.
const USUAL: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(40));

/// How many rows a loop takes before it reports again. It reads the clock only then.
pub(crate) struct Stride {
    pub(crate) rows: usize,
    most: usize,
}

impl Stride {
    pub(crate) fn new(most: usize) -> Self {
        Self { rows: 1, most }
    }

    /// To be called after `rows` rows. It fails if the job has been given up.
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
