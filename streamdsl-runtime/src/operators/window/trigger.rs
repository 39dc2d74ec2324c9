//! The traits of triggers, which decide when a window fires. The built-in triggers are in `triggers`.

use super::timers::TimerEditor;
use crate::base::{BoxError, Data, opaque_debug};
use crate::dataflow::operator::Now;
use crate::operators::aggregate::{Fixed, Merging};
use crate::time::{TimeDomain, Timestamp};

/// What a [`Trigger`] has its window do. Flink's `TriggerResult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing.
    Continue,
    /// Emit a result, and keep the records.
    Fire,
    /// Drop the records.
    Purge,
    /// Emit a result, then drop the records.
    FireAndPurge,
}

/// Decides when a window `W` of records `T` fires. It replaces the default trigger, so the window
/// no longer fires at its end unless the trigger says so.
///
/// A trigger has a `state` for each key and window, which starts as `None`. The state and the trigger's
/// timers are freed with the window. An error stops the job.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a trigger for records of type `{T}`",
    note = "use `count(..)`, `continuous(..)`, `delta(..)` or `purging(..)`, or implement `Trigger`"
)]
pub trait Trigger<T, W>: Send + Sync {
    crate::base::checkable!(T, W);

    /// What the trigger remembers for one key and window.
    type State: Data;

    /// The trigger as the user would write it, for plans and checkpoints. `None` for a default trigger.
    #[doc(hidden)]
    fn describe(&self) -> Option<String> {
        Some("a custom trigger".into())
    }

    /// Whether each firing empties the window.
    #[doc(hidden)]
    const PURGES: bool = false;

    /// Whether the trigger never uses its context, and so does the same in all windows with the same
    /// records.
    #[doc(hidden)]
    const IGNORES_WINDOW: bool = false;

    /// Whether the trigger reads the watermark or sets event-time timers. If not, a global window need not
    /// be told of each watermark.
    const USES_EVENT_TIME: bool = true;

    /// Whether it is an error to use this trigger on a stream with no `event_time`.
    fn needs_timestamps(&self) -> bool {
        false
    }

    /// Checks the trigger's parameters before the job starts.
    fn validate(&self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called for each record that is added to the window. `time` is the record's timestamp.
    fn on_record(
        &self,
        record: &T,
        time: Timestamp,
        state: &mut Option<Self::State>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Result<Action, BoxError>;

    /// Called when a timer that this trigger has set is due.
    fn on_timer(
        &self,
        _domain: TimeDomain,
        _time: Timestamp,
        _state: &mut Option<Self::State>,
        _ctx: &mut TriggerContext<'_, W>,
    ) -> Result<Action, BoxError> {
        Ok(Action::Continue)
    }
}

/// A trigger that session windows can use.
pub trait MergeTrigger<T, W>: Trigger<T, W> {
    /// Combines the states of two sessions that are being merged.
    fn merge(&self, earlier: Self::State, later: Self::State) -> Self::State;

    /// Called when a session has grown or been merged. Its old timers are gone, so set new ones here.
    /// `on_record` is then called for the record that caused the change.
    fn on_merge(
        &self,
        _state: &mut Option<Self::State>,
        _ctx: &mut TriggerContext<'_, W>,
    ) -> Result<(), BoxError> {
        Ok(())
    }
}

/// A trigger that can be used in windows of this kind.
#[diagnostic::on_unimplemented(
    message = "this trigger cannot merge, which session windows need",
    label = "a record can join two sessions into one",
    note = "a delta trigger cannot; for a trigger of your own, implement `MergeTrigger`"
)]
pub trait TriggersIn<T, W, Kind>: Trigger<T, W> {
    crate::base::checkable!(T, W, Kind);

    /// Gives a merged session its state, from those of its parts.
    fn merge_all(
        &self,
        _states: impl Iterator<Item = Self::State>,
        _ctx: &mut TriggerContext<'_, W>,
    ) -> Result<Option<Self::State>, BoxError> {
        unreachable!("only sessions merge")
    }
}

#[diagnostic::do_not_recommend]
impl<T, W, Tr: Trigger<T, W>> TriggersIn<T, W, Fixed> for Tr {}

#[diagnostic::do_not_recommend]
impl<T, W, Tr: MergeTrigger<T, W>> TriggersIn<T, W, Merging> for Tr {
    fn merge_all(
        &self,
        states: impl Iterator<Item = Tr::State>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Result<Option<Tr::State>, BoxError> {
        let mut state = states.reduce(|earlier, later| self.merge(earlier, later));
        self.on_merge(&mut state, ctx).map(|()| state)
    }
}

/// A trigger's view of its window and of time.
pub struct TriggerContext<'c, W> {
    pub(super) window: W,
    pub(super) now: Now,
    pub(super) timers: TimerEditor<'c>,
}

opaque_debug!(TriggerContext<'_, W>);

impl<W: Copy> TriggerContext<'_, W> {
    /// The window.
    #[inline]
    pub fn window(&self) -> W {
        self.window
    }

    /// The current watermark.
    #[inline]
    pub fn watermark(&self) -> Timestamp {
        self.now.watermark
    }

    /// The current processing time.
    #[inline]
    pub fn processing_time(&self) -> Timestamp {
        self.now.clock
    }

    /// Sets a timer, unless the same timer is set already. A timer in the past fires when time next
    /// advances.
    #[inline(always)]
    pub fn set_timer(&mut self, domain: TimeDomain, time: Timestamp) {
        self.timers.set((domain, time));
    }

    /// Deletes a timer, if it is set.
    #[inline]
    pub fn delete_timer(&mut self, domain: TimeDomain, time: Timestamp) {
        self.timers.delete((domain, time));
    }
}
