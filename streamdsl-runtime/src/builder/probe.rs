//! Finds the types that `stream!` makes [claims](Claim) about before it calls an operator.
//!
//! A stream's `probe()` gives a [`Probe`], which has the stream's type parameters and no data. The
//! probe's methods pick out the types that one need is about, and `stream!` checks the resulting claim
//! against a trait of `rules::checks`. The macros' `stream/checks.rs` says which method serves which
//! operator.

use std::marker::PhantomData;
use std::ops::Deref;

use super::rules::Captures;
use super::{GroupedTable, KeyedStream, KeyedTable, Stream, Table, WindowedStream};
use crate::base::{Claim, Data, Output};
use crate::dataflow::operator::NoSide;
use crate::operators::aggregate::{Aggregate, Aggregator, Project};
use crate::operators::join::Either;
use crate::operators::table::{Mode, TableAggregate};
use crate::operators::window::{Again, Assigner, Firing, PurgingTrigger, Separately};
use crate::time::Marker;

/// A claim about the type of a value.
pub fn of<X>(_value: &X) -> Claim<X> {
    Claim::NEW
}

/// A claim about a source, of whichever kind it turns out to be.
pub fn source<X, Kind>(_source: &X) -> Claim<X, (Kind,)> {
    Claim::NEW
}

/// A claim about what a closure captures.
pub fn captures<F>(_closure: &F) -> Claim<Captures<F>> {
    Claim::NEW
}

/// Stands for a stream of records `T` with the time marker `M`, and its keys `K` and windows `W` if it
/// has any. `In` is the kind of its windows, or the `Mode` of its groups.
pub struct Probe<T, M, K = (), W = (), In = ()>(pub(super) PhantomData<(T, M, K, W, In)>);

/// Defines methods that give a closure its parameter types, so that it can be checked before its operator
/// takes it. Each returns the closure, and a claim about the type `R` that it produces.
macro_rules! closures {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)? $(, $generic:ident)?;)*) => {$(
        pub fn $name<R, $($generic,)? F>(&self, closure: F) -> (F, Claim<R>)
        where
            F: Fn($($parameter),*) $(-> $result)?,
        {
            (closure, Claim::NEW)
        }
    )*};
}

impl<T, M, K, W, In> Probe<T, M, K, W, In> {
    /// Returns the stream unchanged. If a gate has given the probe an unknown type, the stream's type
    /// becomes unknown too, which silences the rest of the chain.
    pub fn pass<S>(&self, stream: S) -> S {
        stream
    }

    closures! {
        owning(T) -> R;
        borrowing(&T) -> R;
        optional(T) -> Option<R>;
        fallible(T) -> Result<R, E>, E;
        field(&mut T) -> &mut R;
        all_to_row(&K, W, &[T]) -> R;
        all_to_rows(&K, Firing<W>, &[T], &mut Output<'_, R>);
    }

    pub fn predicate<F: Fn(&T) -> bool>(&self, closure: F) -> (F, ()) {
        (closure, ())
    }

    pub fn inspector<F: Fn(&T)>(&self, closure: F) -> (F, ()) {
        (closure, ())
    }

    pub fn reducer<F: Fn(T, T) -> T>(&self, closure: F) -> (F, ()) {
        (closure, ())
    }

    pub fn record(&self) -> Claim<T> {
        Claim::NEW
    }

    pub fn value<X>(&self, _argument: &X) -> Claim<X> {
        Claim::NEW
    }

    /// A claim about an argument that must suit the records, such as an assigner or a delta function.
    pub fn for_records<X>(&self, _argument: &X) -> Claim<X, (T,)> {
        Claim::NEW
    }

    pub fn sink<X, Of>(&self, _sink: &X) -> Claim<X, (T, Of)> {
        Claim::NEW
    }

    /// A claim about a trigger or an evictor, which must suit the records and the windows.
    pub fn for_windows<X>(&self, _argument: &X) -> Claim<X, (T, W)> {
        Claim::NEW
    }

    /// A claim about a trigger, which must also suit the kind of the windows.
    pub fn for_their_kind<X>(&self, _argument: &X) -> Claim<X, (T, W, In)> {
        Claim::NEW
    }

    /// A claim about the stream's time marker, which must provide the time that the assigner needs.
    pub fn time<A: Assigner<T>>(&self, _assigner: &A) -> Claim<M, (A::Needs,)>
    where
        T: Data,
    {
        Claim::NEW
    }

    pub fn process<F>(&self, _function: &F) -> Claim<F, (K, T, NoSide, W, In)> {
        Claim::NEW
    }

    pub fn process_with_side<F, Side>(&self, _function: &F) -> Claim<F, (K, T, Side, W, In)> {
        Claim::NEW
    }

    /// A claim about the aggregate inside an [`Aggregator`].
    pub fn function<A, S, P>(&self, _aggregate: &Aggregator<A, S, P>) -> Claim<A> {
        Claim::NEW
    }

    /// A claim about an aggregate, which must suit the kind of the windows or the mode of the groups.
    pub fn function_in<A, S, P>(&self, _aggregate: &Aggregator<A, S, P>) -> Claim<A, (In,)> {
        Claim::NEW
    }

    pub fn aggregate<A: Aggregate, S, P: Project<T, Given>, Given>(
        &self,
        _aggregate: &Aggregator<A, S, P>,
    ) -> Parts<A, (Given, A::Input), (S, A::Settings), Results<K, W, A::Output>> {
        Parts(PhantomData)
    }

    pub fn table_aggregate<A: TableAggregate, S, P: Project<T, Given>, Given>(
        &self,
        _aggregate: &Aggregator<A, S, P>,
    ) -> Parts<A, (Given, A::Input), (S, A::Settings), Results<K, W, A::Output>> {
        Parts(PhantomData)
    }

    pub fn marker(&self) -> Claim<M> {
        Claim::NEW
    }

    /// A claim about whether the stream has timestamps, whether or not its rows are `Repeated`.
    pub fn timed(&self) -> Claim<M::Time>
    where
        M: Marker,
    {
        Claim::NEW
    }

    pub fn trigger<Tr>(&self, _trigger: &Tr) -> TriggerProbe<Tr> {
        TriggerProbe(PhantomData)
    }

    pub fn with<R, N, J>(&self, _other: &Probe<R, N, J>) -> Both<(T, M, K), (R, N, J)> {
        Both(PhantomData)
    }

    pub fn reduced(&self) -> Results<K, W, T> {
        Results(PhantomData)
    }
}

/// Tells `purging(..)` from other triggers. A bound cannot, since users' triggers do not declare a
/// recurrence. Method resolution can: this type has `recurrence` only for a purging trigger, and for any
/// other the call falls through `Deref` to [`AnyTrigger`].
pub struct TriggerProbe<Tr>(PhantomData<Tr>);

impl<Tr> TriggerProbe<PurgingTrigger<Tr>> {
    pub fn recurrence(&self) -> Separately {
        Separately
    }
}

impl<Tr> Deref for TriggerProbe<Tr> {
    type Target = AnyTrigger;

    fn deref(&self) -> &AnyTrigger {
        &AnyTrigger
    }
}

/// The fallback of [`TriggerProbe`], for a trigger that is not known to purge.
pub struct AnyTrigger;

impl AnyTrigger {
    pub fn recurrence(&self) -> Again {
        Again
    }
}

/// Stands for the two inputs of an operator, each as its records, its time marker and its keys.
pub struct Both<Left, Right>(PhantomData<(Left, Right)>);

impl<L, M, K, Right, N, J> Both<(L, M, K), (Right, N, J)> {
    pub fn records(&self) -> Claim<Right, (L,)> {
        Claim::NEW
    }

    pub fn times(&self) -> Claim<N::Time, (M::Time,)>
    where
        M: Marker,
        N: Marker,
    {
        Claim::NEW
    }

    pub fn keys(&self) -> Claim<J, (K,)> {
        Claim::NEW
    }

    /// The probe of the stream that has the records of both inputs.
    pub fn joined(&self) -> Probe<Either<L, Right>, M, K> {
        Probe(PhantomData)
    }

    closures! {
        pair(&L, &Right) -> R;
        outer_pair(&L, Option<&Right>) -> R;
        right_outer_pair(Option<&L>, &Right) -> R;
        full_outer_pair(Option<&L>, Option<&Right>) -> R;
        found(L, &Right) -> R;
    }

    pub fn in_windows<A: Assigner<Either<L, Right>>>(&self, _: &A) -> Paired<K, A::Window, L, Right>
    where
        Either<L, Right>: Data,
    {
        Paired(PhantomData)
    }
}

/// Stands for the pairs of records that a window join makes rows of.
pub struct Paired<K, W, L, Right>(PhantomData<(K, W, L, Right)>);

impl<K, W, L, Right> Paired<K, W, L, Right> {
    closures! {
        pair(&K, W, &L, &Right) -> R;
    }
}

/// Stands for a call of the aggregate `A`. `Inputs` and `Settings` each pair the type that is given with
/// the type that `A` takes.
pub struct Parts<A, Inputs, Settings, Results>(PhantomData<(A, Inputs, Settings, Results)>);

impl<A, Given, Input, S, Settings, K, W, V>
    Parts<A, (Given, Input), (S, Settings), Results<K, W, V>>
{
    pub fn input(&self) -> Claim<Given, (A, Input)> {
        Claim::NEW
    }

    pub fn settings(&self) -> Claim<S, (A, Settings)> {
        Claim::NEW
    }

    pub fn results(&self) -> Results<K, W, V> {
        Results(PhantomData)
    }
}

/// Stands for the results `V` for keys `K` and windows `W`, before any closure makes rows of them.
pub struct Results<K, W, V>(PhantomData<(K, W, V)>);

impl<K, W, V> Results<K, W, V> {
    pub fn bare(&self) -> Claim<V> {
        Claim::NEW
    }

    closures! {
        with_key(&K, V) -> R;
        to_row(&K, W, V) -> R;
        to_rows(&K, Firing<W>, V, &mut Output<'_, R>);
    }
}

impl<F, K, T, Side, B, R> Claim<F, (K, T, Side, B, R)> {
    /// Returns the streams of `process_with_side` unchanged, and makes the claim's `Side` the type of the
    /// side stream. Otherwise rustc could not infer the claim's `Side` where only the side stream's
    /// consumer decides it.
    pub fn with_side<'a, Main, M>(
        &self,
        streams: (Main, Stream<'a, Side, M>),
    ) -> (Main, Stream<'a, Side, M>) {
        streams
    }
}

impl<T, M, P> Stream<'_, T, M, P> {
    #[doc(hidden)]
    pub fn probe(&self) -> Probe<T, M> {
        Probe(PhantomData)
    }
}

impl<R, M, P> Table<'_, R, M, P> {
    #[doc(hidden)]
    pub fn probe(&self) -> Probe<R, M> {
        Probe(PhantomData)
    }
}

impl<K, T, M, P> KeyedStream<'_, K, T, M, P> {
    #[doc(hidden)]
    pub fn probe(&self) -> Probe<T, M, K> {
        Probe(PhantomData)
    }
}

impl<K, T: Data, M, P, A: Assigner<T>, R> WindowedStream<'_, K, T, M, P, A, R> {
    #[doc(hidden)]
    pub fn probe(&self) -> Probe<T, M, K, A::Window, A::Kind> {
        Probe(PhantomData)
    }
}

impl<K, R: Data, M, U: Mode, P, L> GroupedTable<'_, K, R, M, U, P, L> {
    #[doc(hidden)]
    pub fn probe(&self) -> Probe<R, M, K, (), U> {
        Probe(PhantomData)
    }
}

impl<K, R, M, P> KeyedTable<'_, K, R, M, P> {
    #[doc(hidden)]
    pub fn probe(&self) -> Probe<R, M, K> {
        Probe(PhantomData)
    }
}
