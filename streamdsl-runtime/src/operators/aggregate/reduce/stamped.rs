//! The minima and maxima, in a form whose panes can be merged in any order.

use std::borrow::Cow;

use crate::base::Data;
use crate::operators::aggregate::{Accumulate, Annotated, Arrival, Evaluate};

/// A reducer whose result is one of its records, perhaps with a field changed.
pub(super) trait Choose<T: Clone>: Send + Sync {
    /// Reduces `later` into `kept`. Returns whether `later` has replaced `kept` as the record that is
    /// kept.
    fn choose(&self, kept: &mut T, later: Cow<'_, T>) -> bool;
}

/// Wraps a [`Choose`] reducer, and stamps the record that it keeps. A merge can then tell which of two
/// records came first.
pub(super) struct Stamped<R>(pub(super) R);

impl<T: Data, R: Choose<T>> Accumulate<T> for Stamped<R> {
    type Acc = Annotated<T>;
    const IS_STAMPED: bool = true;

    #[inline(always)]
    fn create(&self) -> Annotated<T> {
        Annotated::default()
    }

    #[inline(always)]
    fn add(&self, acc: &mut Annotated<T>, record: Cow<'_, T>) {
        let Some(kept) = &mut acc.value else { return acc.value = Some(record.into_owned()) };
        if self.0.choose(kept, record) {
            acc.note = None;
        }
    }

    #[inline(always)]
    fn stamp(&self, acc: &mut Annotated<T>, arrival: Arrival) -> Option<Arrival> {
        acc.stamp(arrival)
    }

    #[inline]
    fn merge(&self, acc: &mut Annotated<T>, other: &Annotated<T>) {
        let (later, note) = match &other.value {
            None => return,
            Some(_) if acc.value.is_none() || other.is_before(acc) => {
                let Annotated { value, note } = std::mem::replace(acc, other.clone());
                (value.map(Cow::Owned), note)
            }
            Some(record) => (Some(Cow::Borrowed(record)), other.note),
        };
        if let Some((kept, later)) = acc.value.as_mut().zip(later)
            && self.0.choose(kept, later)
        {
            acc.note = note;
        }
    }
}

impl<T: Data, R: Choose<T>> Evaluate<T> for Stamped<R> {
    type Output = T;

    #[inline(always)]
    fn result(&self, acc: &Annotated<T>) -> Option<T> {
        acc.value.clone()
    }
}
