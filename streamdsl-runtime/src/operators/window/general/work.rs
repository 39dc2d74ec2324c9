//! What the handling of records and of timers shares: asking the trigger, and doing what it says.

use super::windows::{KeyWindows, WindowEntry, WindowExpiry};
use super::{General, WorkerTotals};
use crate::base::{BoxError, Data, Error, Key, Result};
use crate::dataflow::operator::{Emit, Now};
use crate::operators::window::contents::Contents;
use crate::operators::window::function::{AccOf, Call};
use crate::operators::window::{
    Action, Assigner, Firing, Timing, Trigger, TriggerContext, TriggersIn, Window, WindowFunction,
};
use crate::state::{Slot, TimedState};
use crate::time::TimeDomain;

/// What a window of records `T` holds, under the evictor `Ev` and the function `F`.
pub(super) type HeldIn<K, W, T, Ev, F> = <Ev as Contents<T, W>>::Held<AccOf<F, K, W, T>>;

pub(super) type EntryIn<'e, K, W, T, Tr, Ev, F> = WindowEntry<
    'e,
    K,
    W,
    HeldIn<K, W, T, Ev, F>,
    <Tr as Trigger<T, W>>::State,
    <F as WindowFunction<K, W, T>>::Out,
>;

pub(super) type WindowsIn<K, W, T, Tr, Ev, F> = KeyWindows<
    W,
    HeldIn<K, W, T, Ev, F>,
    <Tr as Trigger<T, W>>::State,
    <F as WindowFunction<K, W, T>>::Out,
>;

pub(super) type KeysIn<K, W, T, Tr, Ev, F> = TimedState<K, WindowsIn<K, W, T, Tr, Ev, F>>;

/// The operator with the parts of its state that it needs while it handles one record, or one advance of
/// time.
pub(super) struct WindowWork<'r, K, T, A, Tr, Ev, F>
where
    T: Data,
    A: Assigner<T>,
    F: WindowFunction<K, A::Window, T>,
{
    pub(super) operator: &'r General<A, Tr, Ev, F>,
    pub(super) totals: &'r mut WorkerTotals,
    /// A buffer for the rows that the function collects.
    pub(super) rows: &'r mut Vec<F::Out>,
    pub(super) now: Now,
    /// Whether the key at hand has gained a window or a timer, and so may have to wake sooner.
    pub(super) needs_rescheduling: bool,
}

impl<K, T, A, Tr, Ev, F> WindowWork<'_, K, T, A, Tr, Ev, F>
where
    K: Key,
    T: Data,
    A: Assigner<T>,
    Tr: TriggersIn<T, A::Window, A::Kind>,
    Ev: Contents<T, A::Window>,
    F: WindowFunction<K, A::Window, T>,
{
    #[inline(always)]
    pub(super) fn expiry(&self) -> WindowExpiry {
        self.operator.expiry(self.totals)
    }

    /// Calls one of the trigger's methods with a window's state and context, and notes whether it has set a
    /// timer.
    #[inline(always)]
    pub(super) fn call_trigger<R>(
        &mut self,
        entry: &mut EntryIn<'_, K, A::Window, T, Tr, Ev, F>,
        call: impl FnOnce(
            &Tr,
            &mut Option<Tr::State>,
            &mut TriggerContext<'_, A::Window>,
        ) -> Result<R, BoxError>,
    ) -> Result<R> {
        let window = entry.window;
        let (state, timers) = entry.trigger_and_timers(self.expiry());
        let ctx = &mut TriggerContext { window, now: self.now, timers };
        let result = call(&self.operator.rules.trigger, state, ctx);
        if ctx.timers.has_set {
            (self.needs_rescheduling, self.totals.has_had_timers) = (true, true);
        }
        result.map_err(Error::function)
    }

    /// Fires or purges a window, as its trigger has asked.
    #[inline(always)]
    pub(super) fn act(
        &mut self,
        entry: &mut EntryIn<'_, K, A::Window, T, Tr, Ev, F>,
        action: Action,
        timing: Timing,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Result<()> {
        let (key, window, open) = (entry.key, entry.window, &mut *entry.open);
        if matches!(action, Action::Fire | Action::FireAndPurge) {
            let firing = Firing { window, watermark: self.now.watermark, timing };
            let call = Call { key, firing, buffer: self.rows };
            let General { rules, function, .. } = self.operator;
            let seen = if self.totals.holds_rows && open.held.is_some() {
                let last = open.last.get_or_insert_default();
                last.supersede(open.unfired)?;
                let keep = |row| {
                    last.rows.push(row);
                    Ok(())
                };
                rules.evictor.fire(function, &mut open.held, call, keep)?
            } else {
                // A restored checkpoint may have held rows back for this window. This firing replaces them.
                open.last.take_if(|_| open.held.is_some());
                let emit = |row| out.emit(window.max_timestamp(), row);
                rules.evictor.fire(function, &mut open.held, call, emit)?
            };
            // If the window has had more new records than the function saw, the rest were evicted before
            // any firing.
            let new = std::mem::take(&mut open.unfired);
            self.totals.between_windows += seen.map_or(0, |seen| new.saturating_sub(seen as u64));
        }
        if matches!(action, Action::Purge | Action::FireAndPurge) {
            open.held = None;
            open.last.iter_mut().for_each(|last| last.is_purged = true);
            self.totals.unfired += std::mem::take(&mut open.unfired) * open.windows();
        }
        Ok(())
    }

    /// Whether this window is blank and never expires. It must then be freed now, since nothing else would
    /// free it.
    #[inline(always)]
    pub(super) fn can_free_now(&self, entry: &EntryIn<'_, K, A::Window, T, Tr, Ev, F>) -> bool {
        self.expiry().domain.is_none() && entry.open.is_blank()
    }

    /// Sets the wake-ups of the key in `slot`, for its next timer in each domain.
    #[inline(always)]
    pub(super) fn schedule(&self, keys: &mut KeysIn<K, A::Window, T, Tr, Ev, F>, slot: Slot) {
        let (windows, expiry) = (keys.at(slot).1, self.expiry());
        let event = windows.next_timer(TimeDomain::Event, expiry);
        let processing = windows.next_timer(TimeDomain::Processing, expiry);
        if let Some(time) = event {
            keys.wake_at(slot, TimeDomain::Event, time);
        }
        if let Some(time) = processing {
            keys.wake_at(slot, TimeDomain::Processing, time);
        }
    }
}
