//! The markers in a stream's type that say whether it has timestamps, and whether its rows repeat.

use std::marker::PhantomData;

/// Marks a stream whose records have timestamps, from `event_time`.
#[derive(Debug)]
pub enum Timed {}

/// Marks a stream that has no timestamps: it has had no `event_time`, or its rows come from a count,
/// global or processing-time window.
#[derive(Debug)]
pub enum Untimed {}

/// Marks the rows of a window that can fire more than once on the same records. `M` is [`Timed`] or
/// [`Untimed`].
///
/// An operator with state would count those records again at each firing, so the stream must first
/// choose [`last_firing`](crate::builder::Stream::last_firing) or
/// [`every_firing`](crate::builder::Stream::every_firing).
#[derive(Debug)]
pub struct Repeated<M>(PhantomData<M>);

/// Keeps other crates from adding markers.
pub trait Sealed {}

impl Sealed for Timed {}
impl Sealed for Untimed {}
impl<M> Sealed for Repeated<M> {}

/// The marker of a stream whose rows do not repeat: [`Timed`] or [`Untimed`].
#[diagnostic::on_unimplemented(
    message = "the window before this operator fires more than once, so its records would count again",
    label = "would take each firing for new records",
    note = "after the window's function, add `.last_firing()` for its final rows, or `.every_firing()` for all of them"
)]
pub trait TimeMarker: Sealed + 'static {
    #[doc(hidden)]
    const TIMED: bool;

    /// `Timed` if both markers are.
    #[doc(hidden)]
    type And<N: TimeMarker>: TimeMarker;
}

#[diagnostic::do_not_recommend]
impl TimeMarker for Timed {
    const TIMED: bool = true;
    type And<N: TimeMarker> = N;
}

#[diagnostic::do_not_recommend]
impl TimeMarker for Untimed {
    const TIMED: bool = false;
    type And<N: TimeMarker> = Self;
}

/// The marker of any stream: a [`TimeMarker`], or one that is [`Repeated`]. It is all that sinks and
/// operators without state need.
pub trait Marker: Sealed + 'static {
    /// The marker without `Repeated`.
    type Time: TimeMarker;
    /// The marker after `event_time`.
    type Stamped: Marker;
    /// The marker of a union with a stream of `N`.
    type Union<N: Marker>: Marker;
}

impl<M: TimeMarker> Marker for M {
    type Time = M;
    type Stamped = Timed;
    type Union<N: Marker> = N;
}

impl<M: TimeMarker> Marker for Repeated<M> {
    type Time = M;
    type Stamped = Repeated<Timed>;
    type Union<N: Marker> = Self;
}

/// The [`TimeNeed`] of a window that works with or without timestamps.
pub enum AnyTime {}

/// What a window needs of its stream's time: [`Timed`] or [`AnyTime`].
pub trait TimeNeed {
    /// The marker of the window's rows. They are [`Timed`] only for an event-time window, since no other
    /// ends at a time that the watermark can be compared with.
    type OfRows: TimeMarker;
}

impl TimeNeed for Timed {
    type OfRows = Timed;
}

impl TimeNeed for AnyTime {
    type OfRows = Untimed;
}

/// Implemented by each marker that meets the `TimeNeed` `Need`. A window that needs event time thus
/// does not compile on a stream without timestamps.
#[diagnostic::on_unimplemented(
    message = "this window needs event time, and the stream has no timestamps",
    label = "needs `event_time` before it",
    note = "add `.event_time(|e| .., ascending())` before `key_by`, or use `.processing_time()` on the window",
    note = "the rows of a count, global or processing-time window need an `event_time` of their own"
)]
pub trait Provides<Need> {
    crate::base::checkable!(Need);
}

#[diagnostic::do_not_recommend]
impl Provides<Timed> for Timed {}

#[diagnostic::do_not_recommend]
impl<M> Provides<AnyTime> for M {}
