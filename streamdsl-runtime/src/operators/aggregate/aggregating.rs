//! Adapts a user's [`Aggregate`] to [`Accumulate`], so that it takes either whole records or only their
//! operands.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::mem::needs_drop;
use std::sync::Arc;

use super::{
    Accumulate, Aggregate, Aggregator, Arrival, Class, Evaluate, MergesIn, Operands, Project,
};
use crate::base::Data;
use crate::dataflow::operator::short_name;

/// An [`Aggregator`] as an [`Accumulate`], for windows of one `Kind`. `F` says what it is given: whole
/// records ([`AsRecords`]) or their operands ([`AsOperands`]).
pub(crate) struct Aggregating<A: Aggregate, P, Kind, F = AsRecords> {
    function: Arc<Aggregator<A, A::Settings, P>>,
    adder: F,
    kind: PhantomData<fn(Kind)>,
}

/// A way to add a `T`, which is a record or its operands, to the accumulator of the aggregate `A`. `P`
/// finds the aggregate's input in a record.
pub(crate) trait AddsRecord<T, A: Aggregate, P>: Send + Sync {
    fn add(&self, function: &Aggregator<A, A::Settings, P>, acc: &mut A::Acc, input: &T);
}

/// Adds whole records, by the aggregate's own `add`.
pub(crate) struct AsRecords;

impl<T, A: Aggregate, P: Project<T, A::Input>> AddsRecord<T, A, P> for AsRecords {
    #[inline(always)]
    fn add(&self, function: &Aggregator<A, A::Settings, P>, acc: &mut A::Acc, record: &T) {
        function
            .part
            .with(record, |input| A::add(&function.settings, acc, input));
    }
}

/// Adds operands that were read from the record before the exchange.
pub(crate) struct AsOperands<O>(O);

impl<A: Aggregate, P, O: Operands<A>> AddsRecord<O::Values, A, P> for AsOperands<O> {
    #[inline(always)]
    fn add(&self, _: &Aggregator<A, A::Settings, P>, acc: &mut A::Acc, values: &O::Values) {
        self.0.add(acc, values);
    }
}

/// Cuts a record `T` down to what its operator reads.
pub(crate) trait Narrowing<T>: Send + Sync {
    type Values: Data;

    /// Whether narrowing is possible, and leaves less to send than the whole record. `narrow` may be
    /// called only if this is true.
    const PAYS: bool;

    fn narrow(&self, record: T) -> Self::Values;
}

impl<A: Aggregate, P, Kind> Aggregating<A, P, Kind> {
    pub(crate) fn new(function: Aggregator<A, A::Settings, P>) -> Self {
        Self { function: Arc::new(function), adder: AsRecords, kind: PhantomData }
    }

    /// The same aggregate, taking operands in place of records. The result is also the [`Narrowing`] that
    /// reads the operands from a record.
    pub(crate) fn for_operands<O>(&self, operands: O) -> Aggregating<A, P, Kind, AsOperands<O>> {
        Aggregating {
            function: self.function.clone(),
            adder: AsOperands(operands),
            kind: PhantomData,
        }
    }
}

impl<T, A: Aggregate, P: Project<T, A::Input>, Kind, O: Operands<A>> Narrowing<T>
    for Aggregating<A, P, Kind, AsOperands<O>>
{
    type Values = O::Values;

    // A user's projection closure rules narrowing out: it could fail on a record that turns out to be
    // late, so it must run after the exchange. So do operands that own memory, which would be cloned
    // twice.
    const PAYS: bool = O::ARE_KNOWN
        && P::IS_WHOLE
        && !needs_drop::<O::Values>()
        && (needs_drop::<T>() || size_of::<O::Values>() < size_of::<T>());

    #[inline(always)]
    fn narrow(&self, record: T) -> O::Values {
        self.function.part.with(&record, |input| self.adder.0.read(input))
    }
}

impl<T: Clone, A: MergesIn<Kind>, P: Send + Sync, Kind, F: AddsRecord<T, A, P>> Accumulate<T>
    for Aggregating<A, P, Kind, F>
{
    type Acc = A::Acc;
    const CLASS: Class = A::ALGEBRA.class;
    const IS_EXACT: bool = A::ALGEBRA.is_exact;
    const IS_STAMPED: bool = A::ALGEBRA.is_of_fields && matches!(A::ALGEBRA.class, Class::InOrder);
    const HAS_BULK: bool = A::ALGEBRA.has_bulk;
    const KEEPS_RECORDS: bool = false;

    fn name(&self) -> Option<&'static str> {
        Some(short_name::<A>())
    }

    #[inline(always)]
    fn create(&self) -> A::Acc {
        A::create(&self.function.settings)
    }

    #[inline(always)]
    fn add(&self, acc: &mut A::Acc, record: Cow<'_, T>) {
        self.adder.add(&self.function, acc, &record);
    }

    #[inline(always)]
    fn merge(&self, acc: &mut A::Acc, later: &A::Acc) {
        A::merge_in(&self.function.settings, acc, later);
    }

    fn absorb(&self, acc: &mut A::Acc, mut later: A::Acc, is_later_longer: bool) {
        // Merge the smaller accumulator into the larger, if the order does not matter. The size of a
        // hand-written accumulator is unknown, but the longer session's is usually the larger.
        let may_swap = !A::ALGEBRA.is_of_fields && A::ALGEBRA.class != Class::InOrder;
        if may_swap && needs_drop::<A::Acc>() && is_later_longer {
            std::mem::swap(acc, &mut later);
        }
        A::absorb_in(&self.function.settings, acc, later);
    }

    #[inline(always)]
    fn stamp(&self, acc: &mut A::Acc, arrival: Arrival) -> Option<Arrival> {
        A::__stamp(acc, arrival)
    }

    #[inline(always)]
    fn swap_bulk(&self, acc: &mut A::Acc, other: &mut A::Acc) {
        A::__swap_bulk(acc, other);
    }

    #[inline(always)]
    fn subtract_bulk(&self, acc: &mut A::Acc, part: &A::Acc) {
        A::__subtract_bulk(acc, part);
    }

    #[inline(always)]
    fn subtract(&self, acc: &mut A::Acc, part: &A::Acc) {
        let subtract = A::ALGEBRA
            .subtract
            .expect("only an invertible aggregate is subtracted from");
        subtract(&self.function.settings, acc, part);
    }
}

impl<T: Clone, A: MergesIn<Kind>, P: Send + Sync, Kind, F: AddsRecord<T, A, P>> Evaluate<T>
    for Aggregating<A, P, Kind, F>
{
    type Output = A::Output;

    #[inline(always)]
    fn result(&self, acc: &A::Acc) -> Option<A::Output> {
        Some(A::result(&self.function.settings, acc))
    }
}
