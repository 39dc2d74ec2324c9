//! Ends the checking of a chain, or of an aggregate, at its first type error.
//!
//! An `impl Plan` carries the bounds of the operator that made it, so rustc would report an unmet
//! one at the operator and again at every later step. `stream!` therefore follows each `__check`
//! with the claim's method of the trait's name. If the claim holds, that is the identity. If not,
//! the method is found on [`Refused`] and its result is of unknown type, about which rustc is
//! silent once it has reported an error.
//!
//! A claim must never ask for more than its operator does, or it would refuse a sound chain.

use std::ops::Deref;

use super::rules::checks::*;
use crate::base::Data;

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
            /// The identity, since the claim holds.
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
    IntoSource<Kind> IntoSink<T, Kind> Printable Records IsData IsKey TableRow EventTime Ordered Summable
    FiresOnce FiresAgain HasTime SameRecords<Other> SameKeys<Other> SameTime<Other> Rankable Measures<T>
    Assigner<T: Data> Provides<Need> Trigger<T, W> TriggersIn<T, W, Kind> Evictor<T, W>
    AggregateValue InputOf<A, Input> SettingsOf<A, Settings> ProcessFunction<K, T, Side>
    Aggregate MergesIn<Kind> AggregatesIn<U>
    TableAggregate TableMergesIn<Kind> TableAggregatesIn<U>
}

/// `X`, or an unknown type if the constant does not compile. The attributes put their checks there.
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
