//! The built-in triggers.

use super::{Action, MergeTrigger, Trigger, TriggerContext, Window};
use crate::base::{BoxError, Data};
use crate::operators::delta::{DeltaFunction, Move, movement};
use crate::time::{IntoSpan, Parameter, Span, TimeDomain, Timestamp};

type Decision = Result<Action, BoxError>;

#[inline(always)]
fn fire_if(condition: bool) -> Decision {
    Ok(if condition { Action::Fire } else { Action::Continue })
}

/// Says whether the watermark has reached the window's end. If not, sets a timer for that end.
#[inline(always)]
fn await_end<W: Window>(ctx: &mut TriggerContext<'_, W>) -> bool {
    let end = ctx.window().max_timestamp();
    let has_ended = end <= ctx.watermark();
    if !has_ended {
        ctx.set_timer(TimeDomain::Event, end);
    }
    has_ended
}

/// Fires when the watermark reaches the window's end, and for each late record after that. The
/// default of event-time windows.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventTimeTrigger;

impl<T, W: Window> Trigger<T, W> for EventTimeTrigger {
    type State = ();

    fn describe(&self) -> Option<String> {
        None
    }

    #[inline(always)]
    fn on_record(
        &self,
        _: &T,
        _: Timestamp,
        _: &mut Option<()>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Decision {
        fire_if(await_end(ctx))
    }

    #[inline]
    fn on_timer(
        &self,
        _: TimeDomain,
        _: Timestamp,
        _: &mut Option<()>,
        _: &mut TriggerContext<'_, W>,
    ) -> Decision {
        Ok(Action::Fire)
    }
}

impl<T, W: Window> MergeTrigger<T, W> for EventTimeTrigger {
    fn merge(&self, (): (), (): ()) {}
}

/// Fires when the clock passes the window's end. The default of processing-time windows.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProcessingTimeTrigger;

impl<T, W: Window> Trigger<T, W> for ProcessingTimeTrigger {
    type State = ();
    const USES_EVENT_TIME: bool = false;

    fn describe(&self) -> Option<String> {
        None
    }

    #[inline(always)]
    fn on_record(
        &self,
        _: &T,
        _: Timestamp,
        _: &mut Option<()>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Decision {
        ctx.set_timer(TimeDomain::Processing, ctx.window().max_timestamp());
        Ok(Action::Continue)
    }

    #[inline]
    fn on_timer(
        &self,
        _: TimeDomain,
        _: Timestamp,
        _: &mut Option<()>,
        _: &mut TriggerContext<'_, W>,
    ) -> Decision {
        Ok(Action::Fire)
    }
}

impl<T, W: Window> MergeTrigger<T, W> for ProcessingTimeTrigger {
    fn merge(&self, (): (), (): ()) {}
}

/// Never fires. The default of global windows.
#[derive(Clone, Copy, Debug, Default)]
pub struct NeverTrigger;

impl<T, W> Trigger<T, W> for NeverTrigger {
    type State = ();
    const USES_EVENT_TIME: bool = false;

    fn describe(&self) -> Option<String> {
        None
    }

    fn on_record(
        &self,
        _: &T,
        _: Timestamp,
        _: &mut Option<()>,
        _: &mut TriggerContext<'_, W>,
    ) -> Decision {
        Ok(Action::Continue)
    }
}

/// The trigger that [`count`] makes.
#[derive(Clone, Copy, Debug)]
pub struct CountTrigger(u64);

/// Fires at every `records`-th record. Flink's `CountTrigger`.
pub fn count(records: u64) -> CountTrigger {
    CountTrigger(records)
}

impl<T, W> Trigger<T, W> for CountTrigger {
    type State = u64;
    const IGNORES_WINDOW: bool = true;
    const USES_EVENT_TIME: bool = false;

    fn describe(&self) -> Option<String> {
        Some(format!("count({})", self.0))
    }

    fn validate(&self) -> Result<(), BoxError> {
        if self.0 > 0 {
            Ok(())
        } else {
            Err("the count of records must be positive, but is 0".into())
        }
    }

    #[inline(always)]
    fn on_record(
        &self,
        _: &T,
        _: Timestamp,
        seen: &mut Option<u64>,
        _: &mut TriggerContext<'_, W>,
    ) -> Decision {
        *seen = Some(seen.unwrap_or(0) + 1).filter(|&seen| seen < self.0);
        fire_if(seen.is_none())
    }
}

impl<T, W> MergeTrigger<T, W> for CountTrigger {
    fn merge(&self, earlier: u64, later: u64) -> u64 {
        earlier + later
    }
}

/// The trigger that [`continuous`] makes.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ContinuousTrigger {
    interval: Parameter,
    domain: TimeDomain,
}

/// Fires at each multiple of `interval` in event time, and at the window's end. Flink's
/// `ContinuousEventTimeTrigger`.
///
/// A global window fires once when the input ends, where Flink would fire for ever.
pub fn continuous(interval: impl IntoSpan) -> ContinuousTrigger {
    ContinuousTrigger { interval: interval.into_parameter(), domain: TimeDomain::Event }
}

impl ContinuousTrigger {
    /// Fires by the clock, and not by event time. Flink's `ContinuousProcessingTimeTrigger`.
    pub fn processing_time(self) -> Self {
        Self { domain: TimeDomain::Processing, ..self }
    }

    #[inline(always)]
    fn schedule<W: Window>(&self, after: Timestamp, ctx: &mut TriggerContext<'_, W>) -> Timestamp {
        let next = (after + self.interval.span).min(ctx.window().max_timestamp());
        ctx.set_timer(self.domain, next);
        next
    }
}

impl<T, W: Window> Trigger<T, W> for ContinuousTrigger {
    /// The time of the next firing.
    type State = Timestamp;

    fn describe(&self) -> Option<String> {
        let domain = if self.domain == TimeDomain::Event { "" } else { ".processing_time()" };
        Some(format!("continuous({}){domain}", self.interval.span))
    }

    fn needs_timestamps(&self) -> bool {
        self.domain == TimeDomain::Event
    }

    fn validate(&self) -> Result<(), BoxError> {
        Ok(self.interval.positive("trigger interval").map(drop)?)
    }

    #[inline(always)]
    fn on_record(
        &self,
        _: &T,
        time: Timestamp,
        next: &mut Option<Timestamp>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Decision {
        let time = match self.domain {
            TimeDomain::Event if await_end(ctx) => return Ok(Action::Fire),
            TimeDomain::Event => time,
            TimeDomain::Processing => ctx.processing_time(),
        };
        if next.is_none() {
            // `%` rounds towards zero, as in Flink, so for a negative time the first boundary is skipped.
            let past = Span::from_millis(time.as_millis() % self.interval.span.as_millis());
            *next = Some(self.schedule(time - past, ctx));
        }
        Ok(Action::Continue)
    }

    #[inline(always)]
    fn on_timer(
        &self,
        _: TimeDomain,
        time: Timestamp,
        next: &mut Option<Timestamp>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Decision {
        let end = ctx.window().max_timestamp();
        if time < end {
            let is_endless = end == Timestamp::MAX && ctx.watermark() == Timestamp::MAX;
            if is_endless && self.domain == TimeDomain::Event {
                return Ok(Action::Continue);
            }
            *next = Some(self.schedule(time, ctx));
        }
        Ok(Action::Fire)
    }
}

impl<T, W: Window> MergeTrigger<T, W> for ContinuousTrigger {
    fn merge(&self, earlier: Timestamp, later: Timestamp) -> Timestamp {
        earlier.min(later)
    }

    fn on_merge(
        &self,
        next: &mut Option<Timestamp>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Result<(), BoxError> {
        next.inspect(|&next| ctx.set_timer(self.domain, next));
        Ok(())
    }
}

/// The trigger that [`delta`] makes.
#[derive(Clone, Copy, Debug)]
pub struct DeltaTrigger<D> {
    threshold: f64,
    function: D,
}

/// Fires when a record's delta from the one that last fired is greater than `threshold`. The first
/// record only sets that baseline. Flink's `DeltaTrigger`.
pub fn delta<D>(threshold: f64, function: D) -> DeltaTrigger<D> {
    DeltaTrigger { threshold, function }
}

impl<T: Data, W, D: DeltaFunction<T>> Trigger<T, W> for DeltaTrigger<D> {
    type State = T;
    const IGNORES_WINDOW: bool = true;
    const USES_EVENT_TIME: bool = false;

    fn describe(&self) -> Option<String> {
        Some(format!("delta({:?}, ..)", self.threshold))
    }

    fn validate(&self) -> Result<(), BoxError> {
        crate::operators::delta::check_threshold(self.threshold)
    }

    #[inline(always)]
    fn on_record(
        &self,
        record: &T,
        _: Timestamp,
        baseline: &mut Option<T>,
        _: &mut TriggerContext<'_, W>,
    ) -> Decision {
        let Some(baseline) = baseline else {
            *baseline = Some(record.clone());
            return Ok(Action::Continue);
        };
        let moved = movement(&self.function, self.threshold, baseline, record)?;
        if moved != Move::Within {
            baseline.clone_from(record);
        }
        fire_if(moved == Move::Beyond)
    }
}

/// The trigger that [`purging`] makes.
#[derive(Clone, Copy, Debug)]
pub struct PurgingTrigger<Tr>(Tr);

/// Fires when `trigger` does, and then empties the window. Flink's `PurgingTrigger`.
pub fn purging<Tr>(trigger: Tr) -> PurgingTrigger<Tr> {
    PurgingTrigger(trigger)
}

#[inline(always)]
fn and_purge(action: Action) -> Action {
    if action == Action::Fire { Action::FireAndPurge } else { action }
}

impl<T, W, Tr: Trigger<T, W>> Trigger<T, W> for PurgingTrigger<Tr> {
    type State = Tr::State;
    const PURGES: bool = true;
    const IGNORES_WINDOW: bool = Tr::IGNORES_WINDOW;
    const USES_EVENT_TIME: bool = Tr::USES_EVENT_TIME;

    fn describe(&self) -> Option<String> {
        Some(format!("purging({})", self.0.describe().unwrap_or_default()))
    }

    fn needs_timestamps(&self) -> bool {
        self.0.needs_timestamps()
    }

    fn validate(&self) -> Result<(), BoxError> {
        self.0.validate()
    }

    #[inline(always)]
    fn on_record(
        &self,
        record: &T,
        time: Timestamp,
        state: &mut Option<Tr::State>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Decision {
        self.0.on_record(record, time, state, ctx).map(and_purge)
    }

    #[inline]
    fn on_timer(
        &self,
        domain: TimeDomain,
        time: Timestamp,
        state: &mut Option<Tr::State>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Decision {
        self.0.on_timer(domain, time, state, ctx).map(and_purge)
    }
}

impl<T, W, Tr: MergeTrigger<T, W>> MergeTrigger<T, W> for PurgingTrigger<Tr> {
    fn merge(&self, earlier: Tr::State, later: Tr::State) -> Tr::State {
        self.0.merge(earlier, later)
    }

    fn on_merge(
        &self,
        state: &mut Option<Tr::State>,
        ctx: &mut TriggerContext<'_, W>,
    ) -> Result<(), BoxError> {
        self.0.on_merge(state, ctx)
    }
}
