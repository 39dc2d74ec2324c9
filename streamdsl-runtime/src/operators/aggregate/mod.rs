//! Aggregates: the traits that `#[aggregate]` implements, and the values that operators take.
//!
//! An [`Aggregate`] folds inputs into an accumulator and computes a result from it. [`Merge`],
//! [`Subtract`] and [`Retract`] add what sessions, running totals and updating tables need, and an
//! [`Algebra`] declares which laws hold. An [`Aggregator`] is an aggregate with its settings, ready to be
//! passed to an operator.

// Operators see only the traits of `accumulate`. `aggregating` adapts a user's aggregate to them, and
// `reduce` implements them for `reduce`, `sum`, `min` and the like. Generated code uses `fields`,
// `operands` and `definition`. `rolling` is the operator for a keyed stream with no window.
mod accumulate;
mod aggregating;
mod aggregator;
mod algebra;
mod annotated;
mod definition;
#[doc(hidden)]
pub mod fields;
mod operands;
mod reduce;
mod rolling;

pub(crate) use accumulate::{Accumulate, Evaluate};
#[doc(hidden)]
pub use accumulate::{Fixed, MergesIn, Merging};
pub(crate) use aggregating::{Aggregating, Narrowing};
pub use aggregator::Aggregator;
#[doc(hidden)]
pub use aggregator::{Columns, Project, Whole};
pub use algebra::{Algebra, Class};
use annotated::Annotated;
#[doc(hidden)]
pub use annotated::Arrival;
#[doc(hidden)]
pub use definition::{Definition, PrintSettings, Unprintable};
#[doc(hidden)]
pub use operands::{Operands, operands};
pub(crate) use reduce::{Extreme, ExtremeBy, InPlace, Reduce, Sum};
pub(crate) use rolling::Rolling;

use crate::base::Data;
#[doc(hidden)]
pub use crate::checkpoint::{NotDebug, StateType};

/// Folds records into a result. The equal of Flink's `AggregateFunction`.
///
/// `#[aggregate]` implements this. There is one [`Settings`](Self::Settings) value for the whole job, and
/// one [`Acc`](Self::Acc) for each key and window.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an aggregate",
    label = "needs `#[aggregate]`",
    note = "put `#[aggregate(input = ..)]` on the struct, or `#[aggregate]` on an `impl` with `add` and `result`"
)]
pub trait Aggregate: Sized {
    crate::base::checkable!();

    /// The values that the aggregate takes.
    type Input;
    /// The aggregate's parameters that are chosen at run time, or `()`.
    type Settings: Send + Sync;
    /// The accumulator: the state for one key and window.
    type Acc: Data;
    /// The result.
    type Output;

    /// What the engine may do besides adding records in their order of arrival.
    const ALGEBRA: Algebra<Self> = Algebra::IN_ORDER;

    /// An empty accumulator.
    fn create(settings: &Self::Settings) -> Self::Acc;

    /// Adds one input.
    fn add(settings: &Self::Settings, acc: &mut Self::Acc, input: &Self::Input);

    /// The result so far.
    fn result(settings: &Self::Settings, acc: &Self::Acc) -> Self::Output;

    #[doc(hidden)]
    fn __definition(_settings: &Self::Settings) -> Definition {
        Definition::default()
    }

    #[doc(hidden)]
    fn __operands() -> impl Operands<Self> {
        operands::Unknown
    }

    // Each of these three implements the method of `Accumulate` that has its name.
    #[doc(hidden)]
    fn __stamp(_acc: &mut Self::Acc, _arrival: Arrival) -> Option<Arrival> {
        None
    }

    #[doc(hidden)]
    fn __swap_bulk(_acc: &mut Self::Acc, _other: &mut Self::Acc) {}

    #[doc(hidden)]
    fn __subtract_bulk(_acc: &mut Self::Acc, _part: &Self::Acc) {}

    /// This aggregate with its settings, to pass to an operator.
    fn with(settings: Self::Settings) -> Aggregator<Self, Self::Settings> {
        Aggregator::with_settings(settings)
    }
}

/// An aggregate whose accumulators can be combined, as session windows need.
pub trait Merge: Aggregate {
    /// Adds everything in `later` to `acc`.
    fn merge(settings: &Self::Settings, acc: &mut Self::Acc, later: &Self::Acc);

    #[doc(hidden)]
    fn __absorb(settings: &Self::Settings, acc: &mut Self::Acc, later: Self::Acc) {
        Self::merge(settings, acc, &later);
    }
}

/// An aggregate whose [`Merge`] can be undone.
pub trait Subtract: Merge {
    /// Takes out of `acc` a `part` that was merged into it.
    fn subtract(settings: &Self::Settings, acc: &mut Self::Acc, part: &Self::Acc);
}

/// An aggregate that can take an input back, as an updating table needs.
///
/// It has a separate accumulator for such inputs, which may need more state: a maximum must then remember
/// every value.
pub trait Retract: Aggregate {
    /// The accumulator for an updating input.
    type UpdatingAcc: Data;

    /// An empty accumulator.
    fn create_updating(settings: &Self::Settings) -> Self::UpdatingAcc;

    /// Adds one input.
    fn insert(settings: &Self::Settings, acc: &mut Self::UpdatingAcc, input: &Self::Input);

    /// Takes back an input that was inserted.
    fn retract(settings: &Self::Settings, acc: &mut Self::UpdatingAcc, input: &Self::Input);

    /// The result so far.
    fn current(settings: &Self::Settings, acc: &Self::UpdatingAcc) -> Self::Output;
}
