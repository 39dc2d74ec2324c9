//! Reducers, whose state is one record: `reduce`, `sum`, `min`, `max`, `min_by` and `max_by`.
//!
//! [`InPlace`] adapts a [`Reducer`] to the traits that operators use. `sum` implements those traits
//! itself, since it may keep a total beside the record. `stamped` has the minima and maxima for sliding
//! windows.

use std::borrow::Cow;
use std::marker::PhantomData;

use serde::Serialize;

use super::{Accumulate, Evaluate};
use crate::base::Data;
use crate::values::beats;

mod stamped;
mod sum;

use stamped::{Choose, Stamped};
pub(crate) use sum::Sum;

/// Combines the record so far with a later one.
pub trait Reducer<T: Data>: Send + Sync + Sized {
    fn reduce(&self, so_far: &mut Option<T>, later: Cow<'_, T>);

    #[inline]
    fn reduce_all(&self, records: &[T]) -> Option<T> {
        let mut so_far = None;
        records
            .iter()
            .for_each(|record| self.reduce(&mut so_far, Cow::Borrowed(record)));
        so_far
    }

    /// The form of this reducer that sliding windows use. See [`Evaluate::for_panes`].
    fn for_panes(self) -> impl Evaluate<T, Output = T> {
        InPlace(self)
    }
}

/// Adapts a [`Reducer`] to [`Accumulate`] and [`Evaluate`]. The accumulator is the record so far.
pub(crate) struct InPlace<R>(pub(crate) R);

impl<T: Data, R: Reducer<T>> Accumulate<T> for InPlace<R> {
    type Acc = Option<T>;

    #[inline(always)]
    fn create(&self) -> Option<T> {
        None
    }

    #[inline(always)]
    fn add(&self, acc: &mut Option<T>, record: Cow<'_, T>) {
        self.0.reduce(acc, record);
    }

    fn merge(&self, acc: &mut Option<T>, later: &Option<T>) {
        later
            .iter()
            .for_each(|later| self.0.reduce(acc, Cow::Borrowed(later)));
    }
}

impl<T: Data, R: Reducer<T>> Evaluate<T> for InPlace<R> {
    type Output = T;

    #[inline(always)]
    fn result(&self, acc: &Option<T>) -> Option<T> {
        acc.clone()
    }

    #[inline(always)]
    fn result_over(&self, records: &[T]) -> Option<T> {
        self.0.reduce_all(records)
    }

    fn for_panes(self) -> impl Evaluate<T, Output = T> {
        self.0.for_panes()
    }
}

/// The reducer of `reduce`: the user's closure.
pub(crate) struct Reduce<F>(pub(crate) F);

impl<T: Data, F: Fn(T, T) -> T + Send + Sync> Reducer<T> for Reduce<F> {
    #[inline(always)]
    fn reduce(&self, so_far: &mut Option<T>, later: Cow<'_, T>) {
        *so_far = Some(match so_far.take() {
            Some(earlier) => self.0(earlier, later.into_owned()),
            None => later.into_owned(),
        });
    }
}

/// The reducer of `min` and `max`. It keeps the first record, and sets one field of it to the least or
/// greatest value seen in that field.
pub(crate) struct Extreme<F, V, const MAX: bool>(pub(crate) F, pub(crate) PhantomData<fn(V)>);

impl<T: Clone, V: PartialOrd + Serialize, F, const MAX: bool> Choose<T> for Extreme<F, V, MAX>
where
    F: Fn(&mut T) -> &mut V + Send + Sync,
{
    #[inline(always)]
    fn choose(&self, first: &mut T, later: Cow<'_, T>) -> bool {
        let mut later = later.into_owned();
        let (best, other) = (self.0(first), self.0(&mut later));
        if beats::<V, MAX>(other, best) {
            std::mem::swap(best, other);
        }
        false
    }
}

impl<T: Data, V: PartialOrd + Serialize, F, const MAX: bool> Reducer<T> for Extreme<F, V, MAX>
where
    F: Fn(&mut T) -> &mut V + Send + Sync,
{
    #[inline(always)]
    fn reduce(&self, so_far: &mut Option<T>, later: Cow<'_, T>) {
        let Some(first) = so_far else { return *so_far = Some(later.into_owned()) };
        self.choose(first, later);
    }

    fn for_panes(self) -> impl Evaluate<T, Output = T> {
        Stamped(self)
    }
}

/// The reducer of `min_by` and `max_by`. It keeps the whole record with the least or greatest score. In a
/// tie it keeps the last record if `LAST`, and otherwise the first.
pub(crate) struct ExtremeBy<F, const MAX: bool, const LAST: bool>(pub(crate) F);

impl<F, const MAX: bool, const LAST: bool> ExtremeBy<F, MAX, LAST> {
    #[inline(always)]
    fn replaces<V: PartialOrd + Serialize>(later: &V, best: &V) -> bool {
        if LAST { !beats::<V, MAX>(best, later) } else { beats::<V, MAX>(later, best) }
    }
}

impl<T: Clone, V: PartialOrd + Serialize, F, const MAX: bool, const LAST: bool> Choose<T>
    for ExtremeBy<F, MAX, LAST>
where
    F: Fn(&T) -> V + Send + Sync,
{
    #[inline(always)]
    fn choose(&self, best: &mut T, later: Cow<'_, T>) -> bool {
        let replaces = Self::replaces(&self.0(&later), &self.0(best));
        if replaces {
            *best = later.into_owned();
        }
        replaces
    }
}

impl<T: Data, V: PartialOrd + Serialize, F, const MAX: bool, const LAST: bool> Reducer<T>
    for ExtremeBy<F, MAX, LAST>
where
    F: Fn(&T) -> V + Send + Sync,
{
    #[inline(always)]
    fn reduce(&self, so_far: &mut Option<T>, later: Cow<'_, T>) {
        let Some(best) = so_far else { return *so_far = Some(later.into_owned()) };
        self.choose(best, later);
    }

    fn for_panes(self) -> impl Evaluate<T, Output = T> {
        Stamped(self)
    }

    #[inline(always)]
    fn reduce_all(&self, records: &[T]) -> Option<T> {
        // Carry the best score along, so that no comparison waits to load it from the record.
        let better = |best: (V, _), later: (V, _)| {
            std::hint::select_unpredictable(Self::replaces(&later.0, &best.0), later, best)
        };
        let scored = records.iter().map(|record| (self.0(record), record));
        scored.reduce(better).map(|(_, record)| record.clone())
    }
}
