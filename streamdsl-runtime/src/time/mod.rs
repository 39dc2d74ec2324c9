//! Points and lengths of time, watermarks and clocks.

mod clock;
mod format;
mod grid;
mod marker;
pub(crate) mod partitions;
mod span;
mod timestamp;
mod watermark;
mod wire;
mod zone;

pub use clock::{Clock, ManualClock, SystemClock};
pub use format::Epoch;
pub(crate) use format::{Spelled, Spelling, TimeFormat, check_pattern, find_zone};
pub(crate) use grid::Grid;
pub(crate) use marker::AnyTime;
#[doc(hidden)]
pub use marker::Provides;
pub use marker::{TimeMarker, Timed, Untimed};
pub(crate) use partitions::{Partitions, Turn};
pub(crate) use span::Parameter;
pub use span::{IntoSpan, ParseSpanError, Span};
pub use timestamp::Timestamp;
pub use watermark::{Watermarks, ascending, end_of_input, max_delay};
pub use zone::Zone;

/// Which of the two notions of time a timer or a window follows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum TimeDomain {
    /// The records' own timestamps, as tracked by the watermark.
    Event,
    /// The job's [`Clock`].
    Processing,
}
