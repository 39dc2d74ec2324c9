//! Types that say whether a window can fire more than once on the same records. If it can, its rows are
//! marked `Repeated`, and an operator with state takes them only after `last_firing` or `every_firing`.

use crate::time::{Marker, Repeated, TimeMarker};

/// How a window's firings relate to one another: [`Once`], [`Again`] or [`Separately`].
pub trait Recurrence: 'static {
    /// The marker of the window's rows: `M`, or `Repeated<M>`.
    type Marker<M: TimeMarker>: Marker;
    /// The recurrence of the same window if it allows lateness.
    type WithLateness: Recurrence;

    /// Whether `Marker` is `Repeated`.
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
