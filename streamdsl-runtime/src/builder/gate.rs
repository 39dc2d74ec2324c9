//! Ends the checking of a chain, or of an aggregate, at its first type error.
//!
//! An `impl Plan` carries the bounds of the operator that made it, so rustc would report an unmet bound
//! at the operator and again at every later call. `stream!` therefore follows each `__check` with a
//! *gate*: a method of the [`Claim`] that has the trait's name. If the claim holds, the gate returns its
//! argument. If not, the method is found on [`Refused`] instead, and its result has an unknown type.
//! rustc is silent about such a type once it has reported an error.
//!
//! A claim must never ask for more than its operator does, or it would refuse a sound chain.

use std::ops::Deref;

use super::rules::checks::*;
use crate::base::Data;

/// What a [`Claim`] dereferences to. Its gates are found only if the claim does not hold.
pub struct Refused;

impl<X, P> Deref for Claim<X, P> {
    type Target = Refused;

    fn deref(&self) -> &Refused {
        &Refused
    }
}

macro_rules! gates {
    ($($name:ident $(<$($parameter:ident $(: $bound:ident)?),*>)?)*) => {$(
        #[expect(non_snake_case)]
        impl<X, $($($parameter $(: $bound)?),*)?> Claim<X, ($($($parameter,)*)?)>
        where
            X: $name $(<$($parameter),*>)?,
        {
            /// Returns its argument, since the claim holds.
            pub fn $name<S>(&self, passed: S) -> S {
                passed
            }
        }

        #[expect(non_snake_case)]
        impl Refused {
            pub fn $name<S, Unknown>(&self, _stopped: S) -> Unknown {
                unreachable!("a refused chain does not compile")
            }
        }
    )*};
}

gates! {
    IntoSource<Kind> IntoSink<T, Kind> IntoTable IntoTableSink<R>
    Printable Records IsData IsKey TableRow EventTime Ordered Summable
    FiresOnce FiresAgain HasTime SameRecords<Other> SameKeys<Other> SameTime<Other> Rankable Measures<T>
    Assigner<T: Data> Provides<Need> Trigger<T, W> TriggersIn<T, W, Kind> Evictor<T, W> WindowAssigner<T>
    Complete CanTimeOut CallRecord<Record> IsChange JoinKey<Left>
    Aggregate MergesIn<Kind> AggregatesIn<U> FrameValue AggregatesOver<Kind>
    AggregateValue InputOf<A, Input> SettingsOf<A, Settings> ProcessFunction<K, T, Side, B, R>
    TableAggregate TableMergesIn<Kind> TableAggregatesIn<U>
}

/// `X`, or an unknown type if the constant `CHECKS` does not compile. `#[aggregate]` and
/// `#[table_aggregate]` put their checks in that constant, so that a failed check silences later errors.
pub type Checked<X, const CHECKS: bool> = <X as Unless<CHECKS>>::Itself;

/// Makes a type depend on a constant.
pub trait Unless<const CHECKS: bool> {
    /// `Self`.
    type Itself;
}

#[doc(hidden)]
impl<X, const CHECKS: bool> Unless<CHECKS> for X {
    type Itself = X;
}
