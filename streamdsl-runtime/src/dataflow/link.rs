//! The stateless operators, such as `map` and `filter`. They leave timestamps and watermarks alone.

use std::any::Any;
use std::marker::PhantomData;

use super::{Consumer, Meta, Outline, Setup, SplicedSink, StageMetrics, StepContext};
use crate::base::{BoxError, Error, Result, Site, as_str, blame, is_string, on_behalf_of};
use crate::report::Report;
use crate::time::Grid;

/// A stateless operator, which turns one record into any number of records. [`Then`] puts it in a chain.
pub trait Link<T>: Send + Sync {
    type Out;

    /// Whether the link has no side effects, so that its output is all that shows which records it got.
    const PURE: bool = true;

    /// Whether the link gives one record for each. It then needs no counter, and reports the next one's
    /// count.
    const ONE_TO_ONE: bool = true;

    /// Whether the link is shown as an operator in the job's plan and status.
    const LISTED: bool = true;

    /// Whether the link can give more than one record for one.
    const EXPANDS: bool = false;

    /// Whether the link takes keyed records, and gives one for each with the same key.
    const KEEPS_KEY: bool = false;

    /// Whether the record is passed to `apply`. Only `filter` refuses any.
    #[inline(always)]
    fn admits(&self, _value: &T) -> bool {
        true
    }

    fn apply(&self, value: T, emit: impl FnMut(Self::Out) -> Result<()>) -> Result<()>;

    /// The key that `apply` would clone from the record, if that is a `String`. An exchange can take the
    /// text directly, which saves the clone's allocation.
    #[inline(always)]
    fn string_key<'v>(&self, _value: &'v T) -> Option<&'v str> {
        None
    }

    /// Replaces `apply` once an exchange has taken the `string_key`: pairs the record with an empty key.
    fn with_empty_key(&self, _value: T) -> Self::Out {
        unreachable!("the link has no key")
    }
}

/// A link, and the rest of the chain.
pub(crate) struct Then<L, C> {
    pub(crate) site: Site,
    pub(crate) link: L,
    pub(crate) next: C,
}

impl<T, L: Link<T>, C: Consumer<L::Out>> Consumer<T> for Then<L, C> {
    /// The number of records taken (0 for a `ONE_TO_ONE` link), and the state of the rest of the chain.
    type State = (u64, C::State);
    const ORDERED: bool = C::ORDERED;
    const NETTED: bool = L::PURE && C::NETTED;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        (0, self.next.state(setup))
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        self.next.grid(stages)
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        value: T,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if self.admits(state, meta, &value) {
            self.record_admitted(state, meta, value, cx)
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn admits(&self, (taken, _): &mut Self::State, meta: Meta, value: &T) -> bool {
        if !L::ONE_TO_ONE {
            *taken += 1;
        }
        on_behalf_of(
            &self.site,
            meta.row,
            #[inline(always)]
            || self.link.admits(value),
        )
    }

    #[inline(always)]
    fn record_admitted(
        &self,
        (_, state): &mut Self::State,
        meta: Meta,
        value: T,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        blame(
            &self.site,
            meta.row,
            #[inline(always)]
            || {
                if let Some(key) = self.link.string_key(&value)
                    && self.next.take_next_key(state, key)
                {
                    return self.next.record(state, meta, self.link.with_empty_key(value), cx);
                }
                self.link.apply(
                    value,
                    #[inline(always)]
                    |out| self.next.record(state, meta, out, cx),
                )
            },
        )
    }

    #[inline(always)]
    fn take_next_key(&self, (_, state): &mut Self::State, key: &str) -> bool {
        L::KEEPS_KEY && self.next.take_next_key(state, key)
    }

    #[inline(always)]
    fn watermark(
        &self,
        (_, state): &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.next.watermark(state, meta, cx)
    }

    fn end_step(&self, (_, state): &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        self.next.end_step(state, cx)
    }

    #[inline(always)]
    fn encodes_before_merge(&self) -> bool {
        // Encoded rows are sent on only between two rows of the keyed operator. A link that expands could
        // fill memory from one such row.
        L::PURE && !L::EXPANDS && self.next.encodes_before_merge()
    }

    fn flush(&self, (_, state): &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        self.next.flush(state, cx)
    }

    fn each_sink(&self, (_, state): &mut Self::State, visit: &mut dyn FnMut(&mut dyn SplicedSink)) {
        self.next.each_sink(state, visit);
    }

    fn outline(&self) -> Outline {
        let next = self.next.outline();
        if L::LISTED { Outline::operator(self.site, "", next) } else { next }
    }

    fn add_metrics(&self, (taken, state): &Self::State, metrics: &mut StageMetrics) -> u64 {
        let given = self.next.add_metrics(state, metrics);
        if L::LISTED { metrics.took(if L::ONE_TO_ONE { given } else { *taken }) } else { given }
    }

    fn finish(&self, (_, state): Self::State, report: &mut Report) {
        self.next.finish(state, report);
    }
}

pub(crate) struct Map<F>(pub(crate) F);

impl<T, U, F: Fn(T) -> U + Send + Sync> Link<T> for Map<F> {
    type Out = U;

    #[inline(always)]
    fn apply(&self, value: T, mut emit: impl FnMut(U) -> Result<()>) -> Result<()> {
        emit(self.0(value))
    }
}

/// Pairs each record with a clone of one of its fields, as its key.
pub(crate) struct KeyByField<F, K>(pub(crate) F, pub(crate) PhantomData<fn() -> K>);

impl<T, K: Clone + 'static, F: Fn(&T) -> &K + Send + Sync> Link<T> for KeyByField<F, K> {
    type Out = (K, T);

    #[inline(always)]
    fn apply(&self, value: T, mut emit: impl FnMut((K, T)) -> Result<()>) -> Result<()> {
        emit((self.0(&value).clone(), value))
    }

    #[inline(always)]
    fn string_key<'v>(&self, value: &'v T) -> Option<&'v str> {
        is_string::<K>().then(|| self.0(value)).and_then(as_str)
    }

    #[inline(always)]
    fn with_empty_key(&self, value: T) -> (K, T) {
        let empty: &mut dyn Any = &mut Some(String::new());
        let key = empty.downcast_mut().and_then(Option::take);
        (key.expect("the key is a `String`"), value)
    }
}

/// Maps a keyed record, and leaves its key alone.
pub(crate) struct MapValues<F, const LISTED: bool>(pub(crate) F);

impl<K, T, U, F: Fn(T) -> U + Send + Sync, const LISTED: bool> Link<(K, T)>
    for MapValues<F, LISTED>
{
    type Out = (K, U);
    const LISTED: bool = LISTED;
    const KEEPS_KEY: bool = true;

    #[inline(always)]
    fn apply(
        &self,
        (key, value): (K, T),
        mut emit: impl FnMut((K, U)) -> Result<()>,
    ) -> Result<()> {
        emit((key, self.0(value)))
    }
}

/// A map that is part of another operator, and so is not shown in the job's plan.
pub(crate) struct Unlisted<F>(pub(crate) F);

impl<T, U, F: Fn(T) -> U + Send + Sync> Link<T> for Unlisted<F> {
    type Out = U;
    const LISTED: bool = false;

    #[inline(always)]
    fn apply(&self, value: T, mut emit: impl FnMut(U) -> Result<()>) -> Result<()> {
        emit(self.0(value))
    }
}

pub(crate) struct Filter<F>(pub(crate) F);

impl<T, F: Fn(&T) -> bool + Send + Sync> Link<T> for Filter<F> {
    type Out = T;
    const ONE_TO_ONE: bool = false;

    #[inline(always)]
    fn admits(&self, value: &T) -> bool {
        self.0(value)
    }

    #[inline(always)]
    fn apply(&self, value: T, mut emit: impl FnMut(T) -> Result<()>) -> Result<()> {
        emit(value)
    }
}

pub(crate) struct FilterMap<F>(pub(crate) F);

impl<T, U, F: Fn(T) -> Option<U> + Send + Sync> Link<T> for FilterMap<F> {
    type Out = U;
    const ONE_TO_ONE: bool = false;

    #[inline(always)]
    fn apply(&self, value: T, emit: impl FnMut(U) -> Result<()>) -> Result<()> {
        self.0(value).map_or(Ok(()), emit)
    }
}

pub(crate) struct FlatMap<F>(pub(crate) F);

impl<T, I: IntoIterator, F: Fn(T) -> I + Send + Sync> Link<T> for FlatMap<F> {
    type Out = I::Item;
    const ONE_TO_ONE: bool = false;
    const EXPANDS: bool = true;

    #[inline(always)]
    fn apply(&self, value: T, emit: impl FnMut(I::Item) -> Result<()>) -> Result<()> {
        self.0(value).into_iter().try_for_each(emit)
    }
}

pub(crate) struct TryMap<F>(pub(crate) F);

impl<T, U, E: Into<BoxError>, F: Fn(T) -> Result<U, E> + Send + Sync> Link<T> for TryMap<F> {
    type Out = U;

    #[inline(always)]
    fn apply(&self, value: T, mut emit: impl FnMut(U) -> Result<()>) -> Result<()> {
        emit(self.0(value).map_err(Error::function)?)
    }
}

pub(crate) struct Inspect<F>(pub(crate) F);

impl<T, F: Fn(&T) + Send + Sync> Link<T> for Inspect<F> {
    type Out = T;
    const PURE: bool = false;

    #[inline(always)]
    fn apply(&self, value: T, mut emit: impl FnMut(T) -> Result<()>) -> Result<()> {
        self.0(&value);
        emit(value)
    }
}
