//! What operators need of a user's types, each with its error in the words of streams.
//!
//! Most needs are public traits, which carry their own error messages. The traits here restate a standard
//! bound, or an equality of two types, so as to give it a message. `Data` and `Key` are restated too,
//! since a `__check` of their own would fail once for each supertrait.

use std::ops::{Add, Sub};

use serde::Serialize;

use crate::base::{Data, Key, checkable};
use crate::operators::aggregate::Aggregator;
use crate::operators::delta::DeltaFunction;
use crate::time::{Repeated, TimeMarker, Timed, Timestamp};

/// Every trait that generated code checks a type for.
pub mod checks {
    pub use super::super::boxed::Shared;
    pub use super::super::call_rule::CallRecord;
    pub use super::super::changelogs::IsChange;
    pub use super::super::gate::{Checked, Unless};
    pub use super::super::probe::{captures, of, source};
    pub use super::super::table_ends::{IntoTable, IntoTableSink};
    pub use super::super::unretractable::*;
    pub use super::{
        Addable, AggregateValue, Captures, Collection, Countable, EventTime, FiresAgain, FiresOnce,
        HasTime, InputOf, IsData, IsKey, IsMean, IsStatistic, Measures, Ordered, Printable,
        Rankable, Records, SameKeys, SameRecords, SameTime, SettingsOf, TableRow, ThreadSafe,
    };
    pub use crate::base::Claim;
    pub use crate::connector::{IntoSink, IntoSource};
    pub use crate::operators::aggregate::fields::{AlwaysFitsIn, FitsIn, Number, Summable};
    pub use crate::operators::aggregate::{Aggregate, MergesIn};
    pub use crate::operators::join::JoinKey;
    pub use crate::operators::over::{AggregatesOver, FrameValue};
    pub use crate::operators::pattern::{CanTimeOut, Complete};
    pub use crate::operators::process::ProcessFunction;
    pub use crate::operators::table::{
        AggregatesIn, TableAggregate, TableAggregatesIn, TableMergesIn,
    };
    pub use crate::operators::window::{Assigner, Evictor, Trigger, TriggersIn, WindowAssigner};
    pub use crate::time::Provides;
}

/// Holds if `Self` and `Other` are the same type. If a rule were implemented directly for equal types,
/// rustc would quote that impl in its error as a near miss.
pub trait Same<Other> {}

impl<X> Same<X> for X {}

/// Defines a trait for each `Name: [bounds], message, label, note;`. Every type that meets the bounds
/// implements it, and any other type gets that error.
macro_rules! rules {
    ($(
        $name:ident $(<$($parameter:ident),*>)?: [$($bound:tt)*],
        $message:literal, $label:literal, $note:literal;
    )*) => {$(
        #[doc = concat!("Stands for `", stringify!($($bound)*), "`.")]
        #[diagnostic::on_unimplemented(message = $message, label = $label, note = $note)]
        pub trait $name $(<$($parameter),*>)? {
            checkable!($($($parameter),*)?);
        }

        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<X: $($bound)*, $($($parameter),*)?> $name $(<$($parameter),*>)? for X {}
    )*};
}

rules! {
    IsData: [Data],
        "`{Self}` cannot be kept as state or sent between workers",
        "needs `Clone`, `Serialize` and `Deserialize`",
        "add `#[derive(Clone, Serialize, Deserialize)]`; `.clone()` a reference, and use `Text` for `&str`";
    IsKey: [Key],
        "`{Self}` cannot be a key",
        "a key needs `Ord`, `Hash`, `Clone`, `Serialize` and `Deserialize`",
        "use an integer, `Text`, a tuple of them, or a type that derives these traits; clone a borrowed field, and round a float to an integer";
    EventTime: [Same<Timestamp>],
        "an event's time must be a `Timestamp`, and this is `{Self}`",
        "its closure gives `{Self}`",
        "say the unit, with `Timestamp::from_secs(..)` or `Timestamp::from_millis(..)`";
    Records: [IntoIterator],
        "`flat_map` needs any number of records, and its closure gives one `{Self}`",
        "needs an iterator or a collection",
        "return the records, as there is no collector here; for exactly one, use `map`";
    Printable: [Serialize],
        "`{Self}` cannot be printed",
        "rows are printed by their `Serialize`",
        "add `#[derive(Serialize)]`, or `map` the rows to strings first";
    Ordered: [PartialOrd + Serialize],
        "`{Self}` has no least or greatest value",
        "needs `PartialOrd` and `Serialize`",
        "compare a number, or add `#[derive(PartialEq, PartialOrd, Serialize)]`";
    TableRow: [Data + PartialEq],
        "`{Self}` cannot be in an updating table",
        "needs `Clone`, `PartialEq`, `Serialize` and `Deserialize`",
        "add `#[derive(Clone, PartialEq, Serialize, Deserialize)]`; a table compares rows to see what has changed";
    InputOf<A, Input>: [Same<Input>],
        "`{A}` takes `{Input}`, and is given `{Self}`",
        "given `{Self}`",
        "name the columns that it takes, as in `Mean(price)`, or `map` the records first";
    SettingsOf<A, Settings>: [Same<Settings>],
        "`{A}` needs its settings, of type `{Settings}`",
        "no settings are given",
        "write `{A}::with(settings)`";
    HasTime: [Same<Timed>],
        "this operator needs event time, and the stream has no timestamps",
        "needs `event_time` before it",
        "add `.event_time(|e| .., ascending())` after the source, or after the last count, global or processing-time window";
    FiresOnce: [TimeMarker],
        "the window before this operator fires more than once, so its records would count again",
        "would take each firing for new records",
        "after the window's function, add `.last_firing()` for its final rows, or `.every_firing()` for all of them";
    SameRecords<Other>: [Same<Other>],
        "this stream has records of `{Self}`, and the first has `{Other}`",
        "has `{Self}`",
        "`map` both to one type; to keep them apart, use `key_by` on both and `connect`";
    SameKeys<Other>: [Same<Other>],
        "this stream has keys of `{Self}`, and the first has `{Other}`",
        "its keys are `{Self}`",
        "have both `key_by`s give the same type";
    SameTime<Other>: [Same<Other>],
        "only one of these two streams has timestamps",
        "this one differs from the first",
        "add `.event_time(|e| .., ascending())` to the one that has none";
    Rankable: [PartialOrd],
        "`{Self}` has no order, by which to break a tie",
        "of two rows with one score, the lesser is first",
        "add `#[derive(PartialEq, PartialOrd)]`";
    Measures<T>: [DeltaFunction<T>],
        "this cannot measure the delta between two `{T}`",
        "needs a delta function",
        "use a closure `|old, new| ..` that gives an `f64`, or a distance such as `euclidean(fields(x, y))`";
    Addable: [Data + Default + Add<Output = X> + Sub<Output = X>],
        "`{Self}` cannot be summed",
        "a sum needs `+`, `-`, `Default`, `Clone`, `Serialize` and `Deserialize`",
        "sum a number; to keep all the values, use `#[collect(..)]`";
    IsStatistic: [Same<f64>],
        "`{Self}` cannot hold this statistic",
        "it is an `f64`, even of integers",
        "make the field an `f64`";
    Countable: [TryFrom<u64>],
        "`{Self}` cannot hold a count",
        "a count is an integer",
        "make the field a `u64`";
    IsMean: [Same<f64>],
        "`{Self}` cannot hold a mean",
        "a mean is an `f64`, even of integers",
        "make the field an `f64`";
    Collection: [IntoIterator<Item: Data> + FromIterator<<X as IntoIterator>::Item>],
        "`{Self}` cannot hold the collected values",
        "needs a collection, of values that are `Clone`, `Serialize` and `Deserialize`",
        "make the field a `Vec<..>`, and derive those traits for its values";
}

/// Holds for the time marker of a stream that is [`Repeated`], as `last_firing` needs.
#[diagnostic::on_unimplemented(
    message = "no row of this stream is replaced by a later firing",
    label = "there is no last firing to take",
    note = "remove `last_firing()`: it is for a window with allowed lateness, or with a trigger that does not purge"
)]
pub trait FiresAgain {
    checkable!();
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<M> FiresAgain for Repeated<M> {}

/// Holds for an [`Aggregator`], which is the form in which operators take an aggregate.
#[diagnostic::on_unimplemented(
    message = "this is not how an aggregate is passed",
    label = "expected an aggregate's name",
    note = "write its type alone, as in `aggregate(Views)`, or `Views::with(settings)`; for a closure, use `reduce`"
)]
pub trait AggregateValue {
    checkable!();
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<A, S, P> AggregateValue for Aggregator<A, S, P> {}

/// Stands for what the closure `F` captures. If the check were on the closure itself, rustc would suggest
/// calling it.
pub struct Captures<F>(F);

/// Stands for `Send + Sync`.
#[diagnostic::on_unimplemented(
    message = "this closure captures a value that cannot be shared between threads",
    label = "all workers call its closure at once",
    note = "use `Arc` in place of `Rc`, and an atomic or a `Mutex` in place of `Cell` or `RefCell`"
)]
pub trait ThreadSafe {
    checkable!();
}

#[diagnostic::do_not_recommend]
impl<F: Send + Sync> ThreadSafe for Captures<F> {}
