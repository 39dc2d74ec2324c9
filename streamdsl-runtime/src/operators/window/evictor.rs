//! Which records leave a window when it fires.

use super::Elements;
use crate::base::BoxError;
use crate::operators::delta::{DeltaFunction, is_beyond};
use crate::time::{IntoSpan, Parameter};

/// Removes records from a window `W` for good, each time it fires. An error stops the job.
///
/// A window with an evictor keeps its records, and computes its result anew at each firing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an evictor for records of type `{T}`",
    note = "use `keep_count(..)`, `keep_last(..)` or `keep_within(..)`, or implement `Evictor`"
)]
pub trait Evictor<T, W>: Send + Sync {
    crate::base::checkable!(T, W);

    /// Whether the evictor keeps a number of records, as in a sliding count window. A record that it
    /// removes before any firing is then counted as between windows.
    #[doc(hidden)]
    const COUNTS: bool = false;

    /// The evictor as the user would write it, for plans and checkpoints.
    #[doc(hidden)]
    fn describe(&self) -> String {
        "a custom evictor".into()
    }

    /// Whether it is an error to use this evictor on a stream with no `event_time`.
    fn needs_timestamps(&self) -> bool {
        false
    }

    /// Checks the evictor's parameters before the job starts.
    fn validate(&self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called before the window function.
    fn evict_before(&self, _elements: &mut Elements<T>, _window: W) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called after the window function.
    fn evict_after(&self, _elements: &mut Elements<T>, _window: W) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called after each record is added. Flink has no such call. Removing here what a firing would remove
    /// anyway keeps a window that seldom fires from growing.
    fn evict_early(&self, _elements: &mut Elements<T>) {}
}

/// Runs one of the built-in evictors after the window function. Flink's `doEvictAfter`.
#[derive(Clone, Copy, Debug)]
pub struct After<E>(E);

impl<T, W, E: Evictor<T, W>> Evictor<T, W> for After<E> {
    fn describe(&self) -> String {
        format!("{}.after()", self.0.describe())
    }

    fn needs_timestamps(&self) -> bool {
        self.0.needs_timestamps()
    }

    fn validate(&self) -> Result<(), BoxError> {
        self.0.validate()
    }

    fn evict_after(&self, elements: &mut Elements<T>, window: W) -> Result<(), BoxError> {
        self.0.evict_before(elements, window)
    }
}

/// The evictor that [`keep_count`] makes.
#[derive(Clone, Copy, Debug)]
pub struct CountEvictor(u64);

/// Keeps the `records` that came last. Flink's `CountEvictor`.
pub fn keep_count(records: u64) -> CountEvictor {
    CountEvictor(records)
}

impl CountEvictor {
    /// Evicts after the window function, and not before it.
    pub fn after(self) -> After<Self> {
        After(self)
    }

    #[inline]
    fn trim<T>(&self, elements: &mut Elements<T>) {
        let keep = usize::try_from(self.0).unwrap_or(usize::MAX);
        elements.remove_first(elements.records().len().saturating_sub(keep));
    }
}

impl<T, W> Evictor<T, W> for CountEvictor {
    const COUNTS: bool = true;

    fn describe(&self) -> String {
        format!("keep_count({})", self.0)
    }

    #[inline]
    fn evict_before(&self, elements: &mut Elements<T>, _window: W) -> Result<(), BoxError> {
        self.trim(elements);
        Ok(())
    }

    #[inline]
    fn evict_early(&self, elements: &mut Elements<T>) {
        self.trim(elements);
    }
}

/// The evictor that [`keep_last`] makes.
#[derive(Clone, Copy, Debug)]
pub struct TimeEvictor(Parameter);

/// Keeps the records that are less than `span` older than the window's newest. Flink's
/// `TimeEvictor`.
///
/// Unless it runs [`after`](TimeEvictor::after) the function, the evictor also trims a window between
/// firings, so that a window that seldom fires does not grow. That changes no result.
pub fn keep_last(span: impl IntoSpan) -> TimeEvictor {
    TimeEvictor(span.into_parameter())
}

impl TimeEvictor {
    /// Evicts after the window function, and not before it.
    pub fn after(self) -> After<Self> {
        After(self)
    }
}

impl<T, W> Evictor<T, W> for TimeEvictor {
    fn describe(&self) -> String {
        format!("keep_last({})", self.0.span)
    }

    fn needs_timestamps(&self) -> bool {
        true
    }

    fn validate(&self) -> Result<(), BoxError> {
        Ok(self.0.not_negative("evictor's span").map(drop)?)
    }

    #[inline(always)]
    fn evict_before(&self, elements: &mut Elements<T>, _window: W) -> Result<(), BoxError> {
        elements.keep_last(self.0.span);
        Ok(())
    }

    /// Trims when the buffer is full, and makes sure that it is then at most half full.
    #[inline(always)]
    fn evict_early(&self, elements: &mut Elements<T>) {
        if elements.is_full() {
            elements.keep_last(self.0.span);
            elements.make_room();
        }
    }
}

/// The evictor that [`keep_within`] makes.
#[derive(Clone, Copy, Debug)]
pub struct DeltaEvictor<D> {
    threshold: f64,
    function: D,
}

/// Keeps the records whose delta to the one that came last is less than `threshold`. Flink's
/// `DeltaEvictor`.
pub fn keep_within<D>(threshold: f64, function: D) -> DeltaEvictor<D> {
    DeltaEvictor { threshold, function }
}

impl<D> DeltaEvictor<D> {
    /// Evicts after the window function, and not before it.
    pub fn after(self) -> After<Self> {
        After(self)
    }
}

impl<T: Clone, W, D: DeltaFunction<T>> Evictor<T, W> for DeltaEvictor<D> {
    fn describe(&self) -> String {
        format!("keep_within({:?}, ..)", self.threshold)
    }

    fn validate(&self) -> Result<(), BoxError> {
        crate::operators::delta::check_threshold(self.threshold)
    }

    fn evict_before(&self, elements: &mut Elements<T>, _window: W) -> Result<(), BoxError> {
        let Some(last) = elements.records().last().cloned() else { return Ok(()) };
        let mut failure = None;
        elements.retain(|record, _| {
            !is_beyond(&self.function, self.threshold, record, &last)
                .map_err(|error| failure.get_or_insert(error))
                .unwrap_or(false)
        });
        failure.map_or(Ok(()), |error| Err(error.into()))
    }
}
