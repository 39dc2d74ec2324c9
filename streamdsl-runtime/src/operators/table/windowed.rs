//! A table aggregate as a window's function.

use std::borrow::Cow;
use std::marker::PhantomData;

use super::{TableAggregate, TableMerge};
use crate::base::{Data, Result, direct};
use crate::dataflow::operator::short_name;
use crate::operators::aggregate::{Accumulate, Aggregator, Fixed, Merging, Project};
use crate::operators::window::{Call, Window, WindowFunction};

/// A table aggregate that can be used in windows of this `Kind`. Any suits [`Fixed`] windows, and
/// sessions need [`TableMerge`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot merge, which session windows need",
    label = "a record can join two sessions into one",
    note = "add `fn merge(&mut self, other: &Self)` to its `#[table_aggregate]` impl"
)]
pub trait TableMergesIn<Kind>: TableAggregate {
    crate::base::checkable!(Kind);

    #[doc(hidden)]
    fn merge_in(_settings: &Self::Settings, _acc: &mut Self::Acc, _later: &Self::Acc) {
        unreachable!("only sessions merge")
    }
}

#[diagnostic::do_not_recommend]
impl<A: TableAggregate> TableMergesIn<Fixed> for A {}

#[diagnostic::do_not_recommend]
impl<A: TableMerge> TableMergesIn<Merging> for A {
    fn merge_in(settings: &A::Settings, acc: &mut A::Acc, later: &A::Acc) {
        A::merge(settings, acc, later);
    }
}

/// The window function of `flat_aggregate`. It accumulates a window's records, and at a firing emits what
/// `row` makes of each of the aggregate's rows.
pub(crate) struct WindowTable<A: TableAggregate, X, F, Kind> {
    pub(crate) function: Aggregator<A, A::Settings, X>,
    pub(crate) row: F,
    pub(crate) kind: PhantomData<fn(Kind)>,
}

impl<T: Clone, A, X, F: Send + Sync, Kind> Accumulate<T> for WindowTable<A, X, F, Kind>
where
    A: TableMergesIn<Kind>,
    X: Project<T, A::Input>,
{
    type Acc = A::Acc;
    const KEEPS_RECORDS: bool = false;

    fn name(&self) -> Option<&'static str> {
        Some(short_name::<A>())
    }

    fn create(&self) -> A::Acc {
        A::create(&self.function.settings)
    }

    #[inline(always)]
    fn add(&self, acc: &mut A::Acc, record: Cow<'_, T>) {
        self.function
            .part
            .with(&record, |input| A::accumulate(&self.function.settings, acc, input));
    }

    fn merge(&self, acc: &mut A::Acc, later: &A::Acc) {
        A::merge_in(&self.function.settings, acc, later);
    }
}

impl<K, W: Window, T: Clone, O: Data, A, X, F, Kind> WindowFunction<K, W, T>
    for WindowTable<A, X, F, Kind>
where
    A: TableMergesIn<Kind>,
    X: Project<T, A::Input>,
    F: Fn(&K, W, A::Output) -> O + Send + Sync,
{
    type Keeps = Self;
    type Out = O;
    const SEES_WATERMARK: bool = false;

    #[inline(always)]
    fn keeps(&self) -> &Self {
        self
    }

    fn fire(
        &self,
        acc: &A::Acc,
        call: Call<'_, K, W, O>,
        mut emit: impl FnMut(O) -> Result<()>,
    ) -> Result<()> {
        let emit = |row| emit((self.row)(call.key, call.firing.window, row));
        direct(emit, |out| A::emit(&self.function.settings, acc, out))
    }

    fn fire_over(
        &self,
        records: &[T],
        call: Call<'_, K, W, O>,
        emit: impl FnMut(O) -> Result<()>,
    ) -> Result<()> {
        let mut acc = Accumulate::<T>::create(self);
        records
            .iter()
            .for_each(|record| self.add(&mut acc, Cow::Borrowed(record)));
        WindowFunction::<K, W, T>::fire(self, &acc, call, emit)
    }
}
