//! The reducer `sum`.

use std::borrow::Cow;
use std::marker::PhantomData;

use crate::base::Data;
use crate::operators::aggregate::fields::{Field, Precise, Summable, Total};
use crate::operators::aggregate::{Accumulate, Annotated, Arrival, Evaluate};

/// Keeps the first record, and adds the later ones' field to its own.
pub(crate) struct Sum<F, V>(pub(crate) F, pub(crate) PhantomData<fn(V)>);

/// The first record, with the sum in its field. If that field is an `f32`, the note holds the unrounded
/// sum.
type SumSoFar<T, V> = Annotated<T, <V as Summable>::Precise>;

impl<F, V: Summable> Sum<F, V> {
    /// The running total of `record`: `noted` if there is one, and otherwise the value of the record's
    /// field.
    #[inline(always)]
    fn total<T>(&self, record: &mut T, noted: Option<V::Total>) -> V::Total
    where
        F: Fn(&mut T) -> &mut V,
    {
        noted.unwrap_or_else(|| {
            let mut total = V::Total::default();
            total.add(self.0(record).clone());
            total
        })
    }

    #[inline(always)]
    fn include<T>(&self, acc: &mut SumSoFar<T, V>, mut later: SumSoFar<T, V>)
    where
        F: Fn(&mut T) -> &mut V,
    {
        let Some(first) = &mut acc.value else { return *acc = later };
        let Some(record) = &mut later.value else { return };
        let mut total = self.total(first, acc.note.as_ref().map(Precise::total));
        total.merge(&self.total(record, later.note.as_ref().map(Precise::total)));
        *self.0(first) = total.value();
        acc.note = Precise::keep(total);
    }
}

impl<T: Data, V: Summable, F: Fn(&mut T) -> &mut V + Send + Sync> Accumulate<T> for Sum<F, V> {
    type Acc = SumSoFar<T, V>;

    #[inline(always)]
    fn create(&self) -> Self::Acc {
        Annotated::default()
    }

    #[inline(always)]
    fn add(&self, acc: &mut Self::Acc, record: Cow<'_, T>) {
        self.include(acc, Annotated::new(record.into_owned()));
    }

    fn merge(&self, acc: &mut Self::Acc, later: &Self::Acc) {
        self.include(acc, later.clone());
    }
}

impl<T: Data, V: Summable, F: Fn(&mut T) -> &mut V + Send + Sync> Evaluate<T> for Sum<F, V> {
    type Output = T;

    #[inline(always)]
    fn result(&self, acc: &Self::Acc) -> Option<T> {
        acc.value.clone()
    }

    fn for_panes(self) -> impl Evaluate<T, Output = T> {
        StampedSum(self)
    }
}

/// The form of [`Sum`] for sliding windows. Its note holds the total and the first record's stamp.
///
/// The total is written to the record's field only for a result. The sum of a few panes may overflow that
/// field even though the sum of the whole window does not.
struct StampedSum<F, V>(Sum<F, V>);

impl<T: Data, V: Summable, F> Accumulate<T> for StampedSum<F, V>
where
    F: Fn(&mut T) -> &mut V + Send + Sync,
{
    type Acc = Annotated<T, (V::Total, Option<Arrival>)>;
    const IS_STAMPED: bool = true;

    #[inline(always)]
    fn create(&self) -> Self::Acc {
        Annotated::default()
    }

    #[inline(always)]
    fn add(&self, acc: &mut Self::Acc, record: Cow<'_, T>) {
        let mut record = record.into_owned();
        let Some(first) = &mut acc.value else { return acc.value = Some(record) };
        let (total, _) = acc.note.get_or_insert_with(|| (self.0.total(first, None), None));
        total.add(self.0.0(&mut record).clone());
    }

    #[inline(always)]
    fn stamp(&self, acc: &mut Self::Acc, arrival: Arrival) -> Option<Arrival> {
        let first = acc.value.as_mut()?;
        let (_, own) = acc.note.get_or_insert_with(|| (self.0.total(first, None), None));
        Some(*own.get_or_insert(arrival))
    }

    /// Only panes are merged, and those that have a record have been stamped.
    #[inline]
    fn merge(&self, acc: &mut Self::Acc, other: &Self::Acc) {
        let Some((other_total, other_arrival)) = &other.note else { return };
        let Some((total, arrival)) = &mut acc.note else { return acc.clone_from(other) };
        total.merge(other_total);
        if other_arrival < arrival {
            *arrival = *other_arrival;
            acc.value.clone_from(&other.value);
        }
    }
}

impl<T: Data, V: Summable, F> Evaluate<T> for StampedSum<F, V>
where
    F: Fn(&mut T) -> &mut V + Send + Sync,
{
    type Output = T;

    #[inline(always)]
    fn result(&self, acc: &Self::Acc) -> Option<T> {
        let mut first = acc.value.clone()?;
        if let Some((total, _)) = &acc.note {
            *self.0.0(&mut first) = total.value();
        }
        Some(first)
    }
}
