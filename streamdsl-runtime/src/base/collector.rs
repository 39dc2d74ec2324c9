//! How a user's function emits any number of rows.

use crate::base::{Result, opaque_debug};

/// Takes the rows that a function emits.
pub trait Collector<T> {
    /// Emits one row.
    fn collect(&mut self, row: T);
}

/// A `Vec` collects rows too, so that a function can be tested outside a job.
impl<T> Collector<T> for Vec<T> {
    #[inline]
    fn collect(&mut self, row: T) {
        self.push(row);
    }
}

/// The [`Collector`] that closures are given.
///
/// A closure cannot be generic over what follows it in the pipeline, so its rows wait in a small
/// buffer. The rows are handed on when the buffer is full and when the closure returns.
pub struct Output<'a, T> {
    rows: &'a mut Vec<T>,
    /// Hands the buffered rows on, and leaves the buffer empty.
    spill: &'a mut dyn FnMut(&mut Vec<T>),
}

opaque_debug!(Output<'_, T>);

impl<T> Output<'_, T> {
    const CAPACITY: usize = 1024;

    pub(crate) fn reborrow(&mut self) -> Output<'_, T> {
        Output { rows: self.rows, spill: self.spill }
    }

    /// Emits one row.
    #[inline]
    pub fn collect(&mut self, row: T) {
        self.rows.push(row);
        if self.rows.len() == Self::CAPACITY {
            (self.spill)(self.rows);
        }
    }
}

impl<T> Collector<T> for Output<'_, T> {
    #[inline]
    fn collect(&mut self, row: T) {
        Output::collect(self, row);
    }
}

/// Lends `fill` an [`Output`] on the empty buffer `rows`, and passes what it collects to `emit`.
#[inline(always)]
pub(crate) fn buffered<T, R>(
    rows: &mut Vec<T>,
    emit: impl FnMut(T) -> Result<()>,
    fill: impl FnOnce(&mut Output<'_, T>) -> R,
) -> Result<R, crate::base::Error> {
    let mut downstream = Forward { emit, outcome: Ok(()) };
    let mut spill = |rows: &mut Vec<T>| rows.drain(..).for_each(|row| downstream.collect(row));
    let result = fill(&mut Output { rows, spill: &mut spill });
    if !rows.is_empty() {
        spill(rows);
    }
    downstream.outcome.map(|()| result)
}

/// Lends `fill` a collector that passes each row straight to `emit`.
#[inline(always)]
pub(crate) fn direct<E>(emit: E, fill: impl FnOnce(&mut Forward<E>)) -> Result<()> {
    let mut downstream = Forward { emit, outcome: Ok(()) };
    fill(&mut downstream);
    downstream.outcome
}

/// A collector that passes each row to `emit`. `collect` cannot return an error, so this keeps the first
/// failure, and discards the rows that follow it.
pub(crate) struct Forward<E> {
    emit: E,
    outcome: Result<()>,
}

impl<T, E: FnMut(T) -> Result<()>> Collector<T> for Forward<E> {
    #[inline(always)]
    fn collect(&mut self, row: T) {
        if self.outcome.is_ok() {
            self.outcome = (self.emit)(row);
        }
    }
}
