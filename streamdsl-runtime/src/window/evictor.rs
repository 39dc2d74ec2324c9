//! Which records leave a window when it fires.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::delta::{DeltaFunction, is_beyond};
use crate::error::BoxError;
use crate::time::{IntoSpan, Parameter, Timestamp};

/// Removes records from a window `W` for good, each time it fires. An error stops the job.
///
/// A window with an evictor keeps its records, and computes its result anew at each firing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an evictor for records of type `{T}`",
    note = "use `keep_count(..)`, `keep_last(..)` or `keep_within(..)`, or implement `Evictor`"
)]
pub trait Evictor<T, W>: Send + Sync {
    crate::claim::checkable!(T, W);

    /// Whether a record that it removes before any firing has fallen between two count windows.
    #[doc(hidden)]
    const COUNTS: bool = false;

    /// For plans and checkpoints.
    #[doc(hidden)]
    fn describe(&self) -> String {
        "a custom evictor".into()
    }

    /// Whether it is an error to use this on a stream with no `event_time`.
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

    /// Called after each record is added, though not in Flink. Removing here what a firing would
    /// remove anyway bounds a window that seldom fires.
    fn evict_early(&self, _elements: &mut Elements<T>) {}
}

/// A window's records with their timestamps, in the order of arrival.
#[derive(Clone)]
pub struct Elements<T> {
    /// The first `gone` of both are removed already. They are dropped once they are the majority.
    records: Vec<T>,
    times: Vec<Timestamp>,
    gone: usize,
    /// The greatest timestamp so far, which spares a look at the end of `times`.
    newest: Timestamp,
    /// Whether the timestamps are known never to decrease.
    ascending: bool,
}

impl<T> Elements<T> {
    pub(super) fn new() -> Self {
        Self {
            records: Vec::new(),
            times: Vec::new(),
            gone: 0,
            newest: Timestamp::MIN,
            ascending: true,
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, time: Timestamp, record: T) {
        if self.records.len() == self.records.capacity() && self.gone >= self.records.len() / 2 {
            self.compact();
        }
        self.ascending &= self.newest <= time;
        self.newest = self.newest.max(time);
        self.records.push(record);
        self.times.push(time);
    }

    pub(super) fn append(&mut self, mut later: Self) {
        later.compact();
        later
            .times
            .into_iter()
            .zip(later.records)
            .for_each(|(time, record)| self.push(time, record));
    }

    fn compact(&mut self) {
        self.records.drain(..self.gone);
        self.times.drain(..self.gone);
        self.gone = 0;
    }

    /// The records.
    #[inline(always)]
    pub fn records(&self) -> &[T] {
        &self.records[self.gone..]
    }

    /// Their timestamps.
    #[inline(always)]
    pub fn timestamps(&self) -> &[Timestamp] {
        &self.times[self.gone..]
    }

    /// Removes the `count` records that came first, or all if there are fewer.
    #[inline(always)]
    pub fn remove_first(&mut self, count: usize) {
        self.gone += count.min(self.records().len());
    }

    /// Removes the records for which `keep` is false. It sees them in order.
    pub fn retain(&mut self, mut keep: impl FnMut(&T, Timestamp) -> bool) {
        let mut kept = 0;
        for at in self.gone..self.records.len() {
            if keep(&self.records[at], self.times[at]) {
                self.records.swap(kept, at);
                self.times.swap(kept, at);
                kept += 1;
            }
        }
        self.records.truncate(kept);
        self.times.truncate(kept);
        (self.gone, self.ascending) = (0, self.times.is_sorted());
        self.newest = self.times.iter().copied().max().unwrap_or(Timestamp::MIN);
    }
}

/// As a list of timestamps and records.
impl<T: Serialize> Serialize for Elements<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.timestamps().iter().zip(self.records()))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Elements<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut elements = Self::new();
        Vec::deserialize(deserializer)?
            .into_iter()
            .for_each(|(time, record)| elements.push(time, record));
        Ok(elements)
    }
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

/// See [`keep_count`].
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

/// See [`keep_last`].
#[derive(Clone, Copy, Debug)]
pub struct TimeEvictor(Parameter);

/// Keeps the records that are less than `span` older than the window's newest. Flink's
/// `TimeEvictor`.
///
/// Unless it runs [`after`](TimeEvictor::after) the function, it also trims a window between
/// firings, so that one whose trigger stays silent does not grow. That changes no result.
pub fn keep_last(span: impl IntoSpan) -> TimeEvictor {
    TimeEvictor(span.into_parameter())
}

impl TimeEvictor {
    /// Evicts after the window function, and not before it.
    pub fn after(self) -> After<Self> {
        After(self)
    }

    #[inline(always)]
    fn trim<T>(&self, elements: &mut Elements<T>) {
        let times = elements.timestamps();
        let newest = if elements.ascending { times.last() } else { times.iter().max() };
        let Some(newest) = newest else { return };
        let Some(cutoff) = newest.as_millis().checked_sub(self.0.span.as_millis()) else { return };
        if elements.ascending {
            elements.remove_first(times.partition_point(|time| time.as_millis() <= cutoff));
        } else {
            elements.retain(|_, time| time.as_millis() > cutoff);
        }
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
        self.trim(elements);
        Ok(())
    }

    /// Trims when the buffer is full, and makes sure that it is then at most half full.
    #[inline(always)]
    fn evict_early(&self, elements: &mut Elements<T>) {
        if elements.records.len() == elements.records.capacity() {
            self.trim(elements);
            elements.compact();
            elements.records.reserve(elements.records.len());
        }
    }
}

/// See [`keep_within`].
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
        crate::delta::check_threshold(self.threshold)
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
