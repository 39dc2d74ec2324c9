//! An aggregate as a value that can be passed to an operator, and how it finds its input in a record.

use std::marker::PhantomData;

use crate::base::opaque_debug;

/// The aggregate or table aggregate `A` as a value: with its settings `S`, and the part `P` of each
/// record that it is given.
///
/// | In `stream!` | With the builder |
/// |---|---|
/// | `Views` | `Aggregator::<Views>::new()` |
/// | `Top::with(n)` | `Top::with(n)` |
/// | `Mean(price)` | `Aggregator::<Mean>::new().on(\|r: &Order\| r.price)` |
#[must_use]
pub struct Aggregator<A, S = (), P = Whole> {
    pub(crate) settings: S,
    pub(crate) part: P,
    pub(crate) aggregate: PhantomData<fn() -> A>,
}

opaque_debug!(Aggregator<A, S, P>);

impl<A> Aggregator<A> {
    /// An aggregate that has no settings.
    pub const fn new() -> Self {
        Self::with_settings(())
    }
}

impl<A> Default for Aggregator<A> {
    fn default() -> Self {
        Self::new()
    }
}

impl<A, S> Aggregator<A, S> {
    pub(crate) const fn with_settings(settings: S) -> Self {
        Self { settings, part: Whole, aggregate: PhantomData }
    }

    /// Passes the aggregate what `input` computes from each record, in place of the record itself.
    pub fn on<T, I, F: Fn(&T) -> I + Send + Sync>(self, input: F) -> Aggregator<A, S, Columns<F>> {
        Aggregator { settings: self.settings, part: Columns(input), aggregate: PhantomData }
    }
}

/// The whole record is the aggregate's input.
#[derive(Clone, Copy, Debug)]
pub struct Whole;

/// A function of the record is the aggregate's input.
#[derive(Clone, Copy, Debug)]
pub struct Columns<F>(F);

/// Finds an aggregate's input `I` in a record `T`.
#[diagnostic::on_unimplemented(
    message = "this aggregate takes `{I}`, which is not what it is given here",
    label = "the stream's records are `{T}`",
    note = "name the columns that it takes, as in `Mean(price)`, or `map` the records first"
)]
pub trait Project<T, I>: Send + Sync {
    /// Whether the input is the record itself, so that finding it runs no user code.
    #[doc(hidden)]
    const IS_WHOLE: bool = false;

    #[doc(hidden)]
    fn with<R>(&self, record: &T, visit: impl FnOnce(&I) -> R) -> R;

    #[doc(hidden)]
    fn take(&self, record: T) -> I;
}

#[diagnostic::do_not_recommend]
impl<T> Project<T, T> for Whole {
    const IS_WHOLE: bool = true;

    #[inline(always)]
    fn with<R>(&self, record: &T, visit: impl FnOnce(&T) -> R) -> R {
        visit(record)
    }

    #[inline(always)]
    fn take(&self, record: T) -> T {
        record
    }
}

#[diagnostic::do_not_recommend]
impl<T, I, F: Fn(&T) -> I + Send + Sync> Project<T, I> for Columns<F> {
    #[inline(always)]
    fn with<R>(&self, record: &T, visit: impl FnOnce(&I) -> R) -> R {
        visit(&self.0(record))
    }

    #[inline(always)]
    fn take(&self, record: T) -> I {
        self.0(&record)
    }
}
