//! What the general operator keeps in a window: an accumulator, or with an evictor the records.

use std::borrow::Cow;

use super::function::{AccOf, Call};
use super::{Elements, Evictor, Recurrence, Separately, Window, WindowFunction};
use crate::base::{BoxError, Data, Error, Result};
use crate::operators::aggregate::Accumulate;
use crate::time::Timestamp;

/// How a window of the general operator holds its records: [`NoEvictor`] or [`Evicting`].
pub trait Contents<T: Data, W: Window>: Send + Sync {
    /// What one window holds, if its function's accumulator is `Acc`.
    type Held<Acc: Data>: Data;
    /// How a global window with these contents recurs, given how its trigger does.
    type InGlobal<Re: Recurrence>: Recurrence;

    /// Whether a window holds the records themselves, whatever its function.
    const KEEPS_RECORDS: bool;

    /// The evictor as the user would write it, if there is one.
    fn describe(&self) -> Option<String> {
        None
    }

    fn needs_timestamps(&self) -> bool {
        false
    }

    fn validate(&self) -> Result<(), BoxError> {
        Ok(())
    }

    fn add<A: Accumulate<T>>(
        &self,
        keeps: &A,
        held: &mut Option<Self::Held<A::Acc>>,
        time: Timestamp,
        record: Cow<'_, T>,
    );

    /// Moves a later session's contents into `held`, at the cost that [`Accumulate::absorb`] allows.
    fn absorb<A: Accumulate<T>>(
        keeps: &A,
        held: &mut Self::Held<A::Acc>,
        later: Self::Held<A::Acc>,
        is_later_longer: bool,
    );

    /// Runs the function on the window's contents, unless the window is empty. Under `keep_count`, gives
    /// how many records the function saw, so that the caller can count those that no firing has seen.
    fn fire<K, F: WindowFunction<K, W, T>>(
        &self,
        function: &F,
        held: &mut Option<Self::Held<AccOf<F, K, W, T>>>,
        call: Call<'_, K, W, F::Out>,
        emit: impl FnMut(F::Out) -> Result<()>,
    ) -> Result<Option<usize>>;
}

/// A window that has no evictor.
#[derive(Clone, Copy, Debug)]
pub struct NoEvictor;

impl<T: Data, W: Window> Contents<T, W> for NoEvictor {
    type Held<Acc: Data> = Acc;
    type InGlobal<Re: Recurrence> = Re;

    const KEEPS_RECORDS: bool = false;

    #[inline(always)]
    fn add<A: Accumulate<T>>(
        &self,
        keeps: &A,
        held: &mut Option<A::Acc>,
        _: Timestamp,
        record: Cow<'_, T>,
    ) {
        keeps.add(held.get_or_insert_with(|| keeps.create()), record);
    }

    fn absorb<A: Accumulate<T>>(
        keeps: &A,
        held: &mut A::Acc,
        later: A::Acc,
        is_later_longer: bool,
    ) {
        keeps.absorb(held, later, is_later_longer);
    }

    #[inline(always)]
    fn fire<K, F: WindowFunction<K, W, T>>(
        &self,
        function: &F,
        held: &mut Option<AccOf<F, K, W, T>>,
        call: Call<'_, K, W, F::Out>,
        emit: impl FnMut(F::Out) -> Result<()>,
    ) -> Result<Option<usize>> {
        held.as_ref()
            .map_or(Ok(()), |acc| function.fire(acc, call, emit))
            .map(|()| None)
    }
}

/// A window that has the evictor `E`.
#[derive(Clone, Copy, Debug)]
pub struct Evicting<E>(pub(crate) E);

impl<T: Data, W: Window, E: Evictor<T, W>> Contents<T, W> for Evicting<E> {
    type Held<Acc: Data> = Elements<T>;
    type InGlobal<Re: Recurrence> = Separately;

    const KEEPS_RECORDS: bool = true;

    fn describe(&self) -> Option<String> {
        Some(self.0.describe())
    }

    fn needs_timestamps(&self) -> bool {
        self.0.needs_timestamps()
    }

    fn validate(&self) -> Result<(), BoxError> {
        self.0.validate()
    }

    #[inline(always)]
    fn add<A: Accumulate<T>>(
        &self,
        _: &A,
        held: &mut Option<Elements<T>>,
        time: Timestamp,
        record: Cow<'_, T>,
    ) {
        let elements = held.get_or_insert_with(Elements::new);
        elements.push(time, record.into_owned());
        self.0.evict_early(elements);
    }

    fn absorb<A: Accumulate<T>>(_: &A, held: &mut Elements<T>, later: Elements<T>, _: bool) {
        held.append(later);
    }

    #[inline(always)]
    fn fire<K, F: WindowFunction<K, W, T>>(
        &self,
        function: &F,
        held: &mut Option<Elements<T>>,
        call: Call<'_, K, W, F::Out>,
        emit: impl FnMut(F::Out) -> Result<()>,
    ) -> Result<Option<usize>> {
        let Some(elements) = held else { return Ok(None) };
        let window = call.firing.window;
        self.0.evict_before(elements, window).map_err(Error::function)?;
        let seen = elements.records().len();
        function.fire_over(elements.records(), call, emit)?;
        self.0.evict_after(elements, window).map_err(Error::function)?;
        if elements.records().is_empty() {
            *held = None;
        }
        Ok(E::COUNTS.then_some(seen))
    }
}
