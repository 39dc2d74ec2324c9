//! Tables: aggregates whose results change, and the changelogs that say how.
//!
//! An updating table travels as a stream of [`Change`]s, and a [`View`] holds its current rows. A
//! [`TableAggregate`] gives any number of rows for each key. [`TableMerge`] and [`TableRetract`] add what
//! sessions and updating inputs need.

// `group` and `expiring` have the operators that keep a table, without and with a time to live. Both run a
// `group_function`, which `mode` lets take append-only or updating input.
// `net` and `unique` turn a changelog into net changes or upserts. `windowed` runs a table aggregate in a
// window, and `top` has the accumulators of generated rankings.
// `upserts` makes a changelog of upserts, and `edit` brings it those of a database. `latest` keeps each key's
// latest record, and `row_changes` joins the halves of each update for a sink.
mod change;
mod edit;
mod expiring;
mod group;
mod group_function;
mod latest;
mod mode;
mod net;
#[cfg(feature = "json")]
mod row_changes;
#[doc(hidden)]
pub mod top;
mod unique;
mod upserts;
mod view;
mod windowed;

pub use change::{Change, ChangeKind};
#[doc(hidden)]
pub use edit::Edit;
pub(crate) use edit::SplitEdits;
#[doc(hidden)]
pub use expiring::{GroupLife, Lasting};
pub(crate) use group_function::{GroupAggregate, GroupTableAggregate};
pub(crate) use latest::LatestBy;
#[doc(hidden)]
pub use mode::{AggregatesIn, TableAggregatesIn};
#[doc(hidden)]
pub use mode::{Append, Mode, Updating};
pub(crate) use net::{AsUpserts, Net, Netted, Shaping};
#[cfg(feature = "json")]
#[doc(hidden)]
pub use row_changes::RowChange;
#[cfg(feature = "json")]
pub(crate) use row_changes::{JoinUpdates, UpdatesByKey};
pub(crate) use unique::{UniqueKeys, shared_key};
pub(crate) use upserts::Upserts;
#[doc(hidden)]
pub use upserts::{AsRows, StoredForm};
pub use view::View;
#[doc(hidden)]
pub use windowed::TableMergesIn;
pub(crate) use windowed::WindowTable;

use crate::base::{Collector, Data};
use crate::operators::aggregate::{Aggregator, Definition};

/// Folds records into any number of rows. The equal of Flink's `TableAggregateFunction`.
///
/// `#[table_aggregate]` implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a table aggregate",
    label = "needs `#[table_aggregate]`",
    note = "put `#[table_aggregate]` on an `impl` with `accumulate` and `emit`; an `#[aggregate]` goes to `aggregate`"
)]
pub trait TableAggregate: Sized {
    crate::base::checkable!();

    /// The values that the aggregate takes. Several arguments form a tuple.
    type Input;
    /// The aggregate's parameters that are chosen at run time, or `()`.
    type Settings: Send + Sync;
    /// The accumulator: the state for one key, or for one key and window.
    type Acc: Data;
    /// A row of the result.
    type Output;

    /// Whether [`emit_update`](Self::emit_update) is implemented.
    const EMITS_UPDATES: bool = false;

    /// An empty accumulator.
    fn create(settings: &Self::Settings) -> Self::Acc;

    /// Adds one input.
    fn accumulate(settings: &Self::Settings, acc: &mut Self::Acc, input: &Self::Input);

    /// Emits all rows of the result so far. It must give the same rows until `acc` changes, since
    /// it is called again to retract them.
    fn emit(settings: &Self::Settings, acc: &Self::Acc, out: &mut impl Collector<Self::Output>);

    /// Emits what has changed since the last call. Flink's `emitUpdateWithRetract`.
    fn emit_update(
        _settings: &Self::Settings,
        _acc: &mut Self::Acc,
        _out: &mut impl RetractCollector<Self::Output>,
    ) {
    }

    #[doc(hidden)]
    fn __definition(_settings: &Self::Settings) -> Definition {
        Definition::default()
    }

    /// This aggregate with its settings, to pass to an operator.
    fn with(settings: Self::Settings) -> Aggregator<Self, Self::Settings> {
        Aggregator::with_settings(settings)
    }
}

/// A table aggregate whose accumulators can be combined, as session windows need.
pub trait TableMerge: TableAggregate {
    /// Adds everything in `later` to `acc`.
    fn merge(settings: &Self::Settings, acc: &mut Self::Acc, later: &Self::Acc);
}

/// A table aggregate that can take an input back, as an updating table needs.
pub trait TableRetract: TableAggregate {
    /// The accumulator for an updating input.
    type UpdatingAcc: Data;

    /// An empty accumulator.
    fn create_updating(settings: &Self::Settings) -> Self::UpdatingAcc;

    /// Adds one input.
    fn insert(settings: &Self::Settings, acc: &mut Self::UpdatingAcc, input: &Self::Input);

    /// Takes back an input that was inserted.
    fn retract(settings: &Self::Settings, acc: &mut Self::UpdatingAcc, input: &Self::Input);

    /// Emits all rows of the result so far, under the same rule as [`TableAggregate::emit`].
    fn emit_current(
        settings: &Self::Settings,
        acc: &Self::UpdatingAcc,
        out: &mut impl Collector<Self::Output>,
    );

    /// Emits what has changed since the last call, as [`TableAggregate::emit_update`] does.
    fn emit_current_update(
        _settings: &Self::Settings,
        _acc: &mut Self::UpdatingAcc,
        _out: &mut impl RetractCollector<Self::Output>,
    ) {
    }
}

/// A [`Collector`] that can also take rows back.
pub trait RetractCollector<T>: Collector<T> {
    /// Deletes a row that was collected earlier.
    fn retract(&mut self, row: T);
}
