//! Whether a window fires more than once on the same records, as a type. It decides the marker of
//! the window's rows.

use crate::time::{Marker, Repeated, TimeMarker};

pub trait Recurrence: 'static {
    /// The marker of the rows, given their time.
    type Marker<M: TimeMarker>: Marker;
    /// The same window, once it allows lateness.
    type WithLateness: Recurrence;

    const REPEATS: bool = false;
}

/// The window fires once.
pub struct Once;

/// A firing may cover the records of an earlier one.
pub struct Again;

/// Each firing is a result of its own: the window is emptied by it, or slides on by its evictor.
pub struct Separately;

impl Recurrence for Once {
    type Marker<M: TimeMarker> = M;
    type WithLateness = Again;
}

impl Recurrence for Again {
    type Marker<M: TimeMarker> = Repeated<M>;
    type WithLateness = Self;

    const REPEATS: bool = true;
}

impl Recurrence for Separately {
    type Marker<M: TimeMarker> = M;
    type WithLateness = Self;
}
