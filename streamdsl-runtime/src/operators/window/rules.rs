//! A window's *rules*: its trigger, evictor and allowed lateness. Their type chooses the operator.

use std::marker::PhantomData;

use super::bounds::Sealed;
use super::contents::Contents;
use super::general::General;
use super::recurrence::Once;
use super::{
    Again, Assigner, LastOnly, NoEvictor, Recurrence, Trigger, TriggersIn, WindowFunction,
};
use crate::base::{BoxError, Data, Error, Key, Result};
use crate::dataflow::operator::Operator;
use crate::time::{Marker, Parameter, Span, TimeNeed};

/// The default trigger, no evictor and no allowed lateness.
#[derive(Clone, Copy, Debug)]
pub struct Plain;

/// The default trigger and no evictor, with an allowed lateness.
#[derive(Clone, Copy, Debug)]
pub struct Lenient(Parameter);

/// Any trigger, evictor and allowed lateness. `Re` says whether the trigger and the lateness can make a
/// window fire again on the same records.
#[derive(Clone, Copy, Debug)]
pub struct Custom<Tr, Ev, Re = Once> {
    pub(crate) trigger: Tr,
    pub(crate) evictor: Ev,
    pub(crate) lateness: Parameter,
    recurrence: PhantomData<fn() -> Re>,
}

impl<Tr, Ev, Re> Custom<Tr, Ev, Re> {
    pub(crate) fn new(trigger: Tr, evictor: Ev, lateness: Parameter) -> Self {
        Self { trigger, evictor, lateness, recurrence: PhantomData }
    }
}

/// How the windows `W` of records `T` recur, given their evictor and the recurrence `Re` that their trigger
/// and lateness cause.
type RecurrenceIn<T, W, Ev, Re> =
    <W as Sealed>::Recurrence<Re, <Ev as Contents<T, W>>::InGlobal<Re>>;

/// The time marker of the rows that the windows of the assigner `A` give.
type TimeOf<T, A> = <<A as Assigner<T>>::Needs as TimeNeed>::OfRows;

/// A window's trigger, evictor and allowed lateness: [`Plain`], `Lenient` or [`Custom`].
pub trait Rules<T: Data, A: Assigner<T>>: Sized {
    #[doc(hidden)]
    type Trigger: TriggersIn<T, A::Window, A::Kind>;
    #[doc(hidden)]
    type Evictor: Contents<T, A::Window>;
    #[doc(hidden)]
    type Recurrence: Recurrence;
    /// These rules, once they allow lateness.
    #[doc(hidden)]
    type WithLateness: Rules<T, A>;
    /// The marker of the window's rows.
    type Marker: Marker;
    /// Whether `Marker` is `Repeated`.
    #[doc(hidden)]
    const REPEATS: bool = false;
    /// Whether `for_any` gives the same rules as these. Only then may a record be cut down to its
    /// aggregate's operands before the exchange.
    #[doc(hidden)]
    const IGNORE_RECORDS: bool = true;

    /// These rules for another type of records. They are the same only if `IGNORE_RECORDS`.
    #[doc(hidden)]
    fn for_any<U: Data, B: Assigner<U>>(&self) -> impl Rules<U, B> + use<Self, T, A, U, B> {
        Plain
    }

    #[doc(hidden)]
    fn into_custom(self) -> Custom<Self::Trigger, Self::Evictor, Self::Recurrence>;

    #[doc(hidden)]
    fn with_lateness(self, lateness: Parameter) -> Self::WithLateness;

    #[doc(hidden)]
    fn lateness(&self) -> Span {
        Span::ZERO
    }

    #[doc(hidden)]
    fn validate(&self, _timed: bool) -> Result<()> {
        Ok(())
    }

    /// The fastest operator for the assigner's windows under these rules.
    #[doc(hidden)]
    fn operator<K: Key, F: WindowFunction<K, A::Window, T>>(
        self,
        assigner: A,
        function: F,
        last_only: LastOnly,
    ) -> impl Operator<K, T, Out = F::Out, Side = T>;
}

impl<T: Data, A: Assigner<T>> Rules<T, A> for Plain {
    type Trigger = A::Trigger;
    type Evictor = NoEvictor;
    type Recurrence = Once;
    type WithLateness = Lenient;
    type Marker = TimeOf<T, A>;

    fn into_custom(self) -> Custom<A::Trigger, NoEvictor> {
        Custom::new(A::Trigger::default(), NoEvictor, Parameter::ZERO)
    }

    fn with_lateness(self, lateness: Parameter) -> Lenient {
        Lenient(lateness)
    }

    fn operator<K: Key, F: WindowFunction<K, A::Window, T>>(
        self,
        assigner: A,
        function: F,
        _last_only: LastOnly,
    ) -> impl Operator<K, T, Out = F::Out, Side = T> {
        assigner.operator(function)
    }
}

impl<T: Data, A: Assigner<T>> Rules<T, A> for Lenient {
    type Trigger = A::Trigger;
    type Evictor = NoEvictor;
    type Recurrence = Again;
    type WithLateness = Self;
    type Marker = <Again as Recurrence>::Marker<TimeOf<T, A>>;
    const REPEATS: bool = true;

    fn for_any<U: Data, B: Assigner<U>>(&self) -> impl Rules<U, B> + use<T, A, U, B> {
        *self
    }

    fn into_custom(self) -> Custom<A::Trigger, NoEvictor, Again> {
        Custom::new(A::Trigger::default(), NoEvictor, self.0)
    }

    fn with_lateness(self, lateness: Parameter) -> Self {
        Self(lateness)
    }

    fn lateness(&self) -> Span {
        self.0.span
    }

    fn validate(&self, _timed: bool) -> Result<()> {
        self.0.not_negative("allowed lateness").map(drop)
    }

    fn operator<K: Key, F: WindowFunction<K, A::Window, T>>(
        self,
        assigner: A,
        function: F,
        last_only: LastOnly,
    ) -> impl Operator<K, T, Out = F::Out, Side = T> {
        assigner.lenient_operator(function, self.0, last_only)
    }
}

impl<T: Data, A: Assigner<T>, Tr, Ev, Re: Recurrence> Rules<T, A> for Custom<Tr, Ev, Re>
where
    Tr: TriggersIn<T, A::Window, A::Kind>,
    Ev: Contents<T, A::Window>,
{
    type Trigger = Tr;
    type Evictor = Ev;
    type Recurrence = Re;
    type WithLateness = Custom<Tr, Ev, Re::WithLateness>;
    type Marker = <RecurrenceIn<T, A::Window, Ev, Re> as Recurrence>::Marker<TimeOf<T, A>>;
    const REPEATS: bool = <RecurrenceIn<T, A::Window, Ev, Re>>::REPEATS;
    const IGNORE_RECORDS: bool = false;

    fn into_custom(self) -> Self {
        self
    }

    fn with_lateness(self, lateness: Parameter) -> Self::WithLateness {
        Custom::new(self.trigger, self.evictor, lateness)
    }

    fn lateness(&self) -> Span {
        self.lateness.span
    }

    fn validate(&self, timed: bool) -> Result<()> {
        let invalid = |error: BoxError| Error::invalid(error.to_string());
        self.lateness.not_negative("allowed lateness")?;
        Trigger::validate(&self.trigger).map_err(invalid)?;
        self.evictor.validate().map_err(invalid)?;
        if !timed && (self.evictor.needs_timestamps() || self.trigger.needs_timestamps()) {
            return Err(Error::invalid(
                "this trigger or evictor needs timestamps: add `event_time`",
            ));
        }
        Ok(())
    }

    fn operator<K: Key, F: WindowFunction<K, A::Window, T>>(
        self,
        assigner: A,
        function: F,
        last_only: LastOnly,
    ) -> impl Operator<K, T, Out = F::Out, Side = T> {
        let rules = Custom::new(self.trigger, self.evictor, self.lateness);
        General { assigner, rules, function, last_only }
    }
}
