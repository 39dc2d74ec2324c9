//! Says in a type whether a table's input is append-only or updating, and picks the aggregate's functions
//! for each case.

use super::{Change, RetractCollector, TableAggregate, TableRetract};
use crate::base::{Collector, Data};
use crate::operators::aggregate::{Aggregate, Retract};

/// Marks rows that are only ever added.
#[derive(Debug)]
pub enum Append {}

/// Marks rows that can be taken back.
#[derive(Debug)]
pub enum Updating {}

/// Keeps other crates from implementing `Mode`.
pub trait Sealed {}

impl Sealed for Append {}
impl Sealed for Updating {}

/// Whether the rows of an input can be taken back: `Append` or `Updating`.
pub trait Mode: Sealed + 'static {
    #[doc(hidden)]
    const RETRACTS: bool;

    /// The form in which a row travels: bare if rows are only added, and otherwise in a [`Change`].
    #[doc(hidden)]
    type Item<R: Data>: Data;

    /// Returns whether the item adds its row (as opposed to retracting it), and the row.
    #[doc(hidden)]
    fn open<R: Data>(item: &Self::Item<R>) -> (bool, &R);

    #[doc(hidden)]
    fn map<R: Data, S: Data>(item: Self::Item<R>, function: impl FnOnce(R) -> S) -> Self::Item<S>;
}

impl Mode for Append {
    const RETRACTS: bool = false;
    type Item<R: Data> = R;

    #[inline(always)]
    fn open<R: Data>(row: &R) -> (bool, &R) {
        (true, row)
    }

    #[inline(always)]
    fn map<R: Data, S: Data>(row: R, function: impl FnOnce(R) -> S) -> S {
        function(row)
    }
}

impl Mode for Updating {
    const RETRACTS: bool = true;
    type Item<R: Data> = Change<R>;

    #[inline(always)]
    fn open<R: Data>(change: &Change<R>) -> (bool, &R) {
        (change.kind.is_add(), &change.row)
    }

    #[inline(always)]
    fn map<R: Data, S: Data>(change: Change<R>, function: impl FnOnce(R) -> S) -> Change<S> {
        Change { kind: change.kind, row: function(change.row) }
    }
}

/// An aggregate that can take an input whose `Mode` is `U`. The methods forward to [`Aggregate`] for
/// `Append`, and to [`Retract`] for `Updating`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot retract, and its input is an updating table",
    label = "rows from an earlier aggregate can be taken back",
    note = "add `fn retract(&mut self, ..)` to its `#[aggregate]` impl; on a struct, first, last, min_by, max_by and approx_count_distinct cannot retract"
)]
pub trait AggregatesIn<U>: Aggregate {
    crate::base::checkable!(U);

    #[doc(hidden)]
    type State: Data;

    #[doc(hidden)]
    fn start(settings: &Self::Settings) -> Self::State;
    #[doc(hidden)]
    fn apply(settings: &Self::Settings, state: &mut Self::State, is_add: bool, input: &Self::Input);
    #[doc(hidden)]
    fn value(settings: &Self::Settings, state: &Self::State) -> Self::Output;
}

#[diagnostic::do_not_recommend]
impl<A: Aggregate> AggregatesIn<Append> for A {
    type State = A::Acc;

    fn start(settings: &A::Settings) -> A::Acc {
        A::create(settings)
    }

    #[inline(always)]
    fn apply(settings: &A::Settings, acc: &mut A::Acc, _is_add: bool, input: &A::Input) {
        A::add(settings, acc, input);
    }

    #[inline(always)]
    fn value(settings: &A::Settings, acc: &A::Acc) -> A::Output {
        A::result(settings, acc)
    }
}

#[diagnostic::do_not_recommend]
impl<A: Retract> AggregatesIn<Updating> for A {
    type State = A::UpdatingAcc;

    fn start(settings: &A::Settings) -> Self::State {
        A::create_updating(settings)
    }

    #[inline(always)]
    fn apply(settings: &A::Settings, acc: &mut Self::State, is_add: bool, input: &A::Input) {
        if is_add { A::insert(settings, acc, input) } else { A::retract(settings, acc, input) }
    }

    #[inline(always)]
    fn value(settings: &A::Settings, acc: &Self::State) -> A::Output {
        A::current(settings, acc)
    }
}

/// A table aggregate that can take an input whose `Mode` is `U`. The methods forward to
/// [`TableAggregate`] for `Append`, and to [`TableRetract`] for `Updating`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot retract, and its input is an updating table",
    label = "rows from an earlier aggregate can be taken back",
    note = "add `fn retract(&mut self, ..)` to its `#[table_aggregate]` impl"
)]
pub trait TableAggregatesIn<U>: TableAggregate {
    crate::base::checkable!(U);

    #[doc(hidden)]
    type State: Data;

    #[doc(hidden)]
    fn start(settings: &Self::Settings) -> Self::State;
    #[doc(hidden)]
    fn apply(settings: &Self::Settings, state: &mut Self::State, is_add: bool, input: &Self::Input);
    #[doc(hidden)]
    fn rows(settings: &Self::Settings, state: &Self::State, out: &mut impl Collector<Self::Output>);
    #[doc(hidden)]
    fn updates(
        settings: &Self::Settings,
        state: &mut Self::State,
        out: &mut impl RetractCollector<Self::Output>,
    );
}

#[diagnostic::do_not_recommend]
impl<A: TableAggregate> TableAggregatesIn<Append> for A {
    type State = A::Acc;

    fn start(settings: &A::Settings) -> A::Acc {
        A::create(settings)
    }

    #[inline(always)]
    fn apply(settings: &A::Settings, acc: &mut A::Acc, _is_add: bool, input: &A::Input) {
        A::accumulate(settings, acc, input);
    }

    #[inline(always)]
    fn rows(settings: &A::Settings, acc: &A::Acc, out: &mut impl Collector<A::Output>) {
        A::emit(settings, acc, out);
    }

    #[inline(always)]
    fn updates(
        settings: &A::Settings,
        acc: &mut A::Acc,
        out: &mut impl RetractCollector<A::Output>,
    ) {
        A::emit_update(settings, acc, out);
    }
}

#[diagnostic::do_not_recommend]
impl<A: TableRetract> TableAggregatesIn<Updating> for A {
    type State = A::UpdatingAcc;

    fn start(settings: &A::Settings) -> Self::State {
        A::create_updating(settings)
    }

    #[inline(always)]
    fn apply(settings: &A::Settings, acc: &mut Self::State, is_add: bool, input: &A::Input) {
        if is_add { A::insert(settings, acc, input) } else { A::retract(settings, acc, input) }
    }

    #[inline(always)]
    fn rows(settings: &A::Settings, acc: &Self::State, out: &mut impl Collector<A::Output>) {
        A::emit_current(settings, acc, out);
    }

    #[inline(always)]
    fn updates(
        settings: &A::Settings,
        acc: &mut Self::State,
        out: &mut impl RetractCollector<A::Output>,
    ) {
        A::emit_current_update(settings, acc, out);
    }
}
