//! The two types of window, and what a window's function is told about a firing.

use std::fmt::Debug;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::Recurrence;
use crate::base::Data;
use crate::time::{Span, Timestamp};

/// The part of [`Window`] that users cannot name, which keeps them from implementing that trait.
pub trait Sealed {
    /// Chooses `Own` for a time window, and `IfGlobal` for the global window. A global window has no bounds
    /// but those that its evictor gives it, so the evictor decides how it recurs.
    type Recurrence<Own: Recurrence, IfGlobal: Recurrence>: Recurrence;

    /// The window's start and end. A global window spans all of time.
    fn bounds(self) -> TimeWindow;
    fn from_bounds(bounds: TimeWindow) -> Self;
}

/// A [`TimeWindow`] or the [`GlobalWindow`].
pub trait Window: Data + Copy + Ord + Debug + Sync + Sealed {
    /// The last time that belongs to the window, which in event time is its rows' timestamp.
    #[inline(always)]
    fn max_timestamp(&self) -> Timestamp {
        // A window that is cut off by the end of time holds that time too.
        match self.bounds().end {
            Timestamp::MAX => Timestamp::MAX,
            end => end - Span::from_millis(1),
        }
    }
}

/// The times from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TimeWindow {
    pub(super) start: Timestamp,
    pub(super) end: Timestamp,
}

impl TimeWindow {
    /// The first time in the window.
    #[inline(always)]
    pub fn start(&self) -> Timestamp {
        self.start
    }

    /// The first time after the window.
    #[inline(always)]
    pub fn end(&self) -> Timestamp {
        self.end
    }

    /// Whether two windows overlap, or one ends where the other starts. Such sessions are merged.
    #[inline(always)]
    pub(super) fn touches(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    pub(super) fn is_longer_than(self, other: Self) -> bool {
        self.end - self.start > other.end - other.start
    }

    /// The smallest window that contains both.
    #[inline(always)]
    pub(super) fn cover(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

impl Window for TimeWindow {}

impl Sealed for TimeWindow {
    type Recurrence<Own: Recurrence, IfGlobal: Recurrence> = Own;

    #[inline(always)]
    fn bounds(self) -> Self {
        self
    }

    #[inline(always)]
    fn from_bounds(bounds: Self) -> Self {
        bounds
    }
}

/// The one window that holds all of a key's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GlobalWindow;

impl Window for GlobalWindow {}

impl Sealed for GlobalWindow {
    type Recurrence<Own: Recurrence, IfGlobal: Recurrence> = IfGlobal;

    #[inline(always)]
    fn bounds(self) -> TimeWindow {
        TimeWindow { start: Timestamp::MIN, end: Timestamp::MAX }
    }

    #[inline(always)]
    fn from_bounds(_bounds: TimeWindow) -> Self {
        Self
    }
}

/// When a window fires, measured against its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Timing {
    /// Before time has reached the window's end.
    Early,
    /// Because time has reached the window's end.
    OnTime,
    /// After time has reached the window's end, within the allowed lateness.
    Late,
}

/// One firing of a window, as a `process` function sees it. It derefs to the window.
#[derive(Clone, Copy, Debug)]
pub struct Firing<W> {
    pub(crate) window: W,
    pub(super) watermark: Timestamp,
    pub(super) timing: Timing,
}

impl<W: Copy> Firing<W> {
    /// The window.
    pub fn window(&self) -> W {
        self.window
    }

    /// The current watermark.
    pub fn watermark(&self) -> Timestamp {
        self.watermark
    }

    /// Whether this firing is early, on time or late.
    pub fn timing(&self) -> Timing {
        self.timing
    }
}

impl<W> Deref for Firing<W> {
    type Target = W;

    fn deref(&self) -> &W {
        &self.window
    }
}
