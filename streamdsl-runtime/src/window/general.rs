//! The window operator for any assigner, trigger, evictor and function. It follows Flink's
//! `WindowOperator`, and the faster ones are tested against it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::bounds::Sealed;
use super::contents::Contents;
use super::function::{AccOf, Call};
use super::last_firing::{LastFiring, LastOnly};
use super::trigger::{Timer, WindowTimers};
use super::{
    Action, Assigner, Custom, Firing, NoEvictor, Plain, Rules, TimeWindow, Timing, TriggerContext,
    TriggersIn, Window, WindowFunction,
};
use crate::aggregate::Accumulate;
use crate::checkpoint::Encoder;
use crate::data::{Data, Key};
use crate::error::{BoxError, Error};
use crate::flow::{Flow, Held};
use crate::operator::{Description, Emit, Keyed, Now, Operator};
use crate::report::Report;
use crate::state::{KeyHasher, KeyHint, KeyedState, Lookups, Slot, Timers};
use crate::time::{Grid, Span, TimeDomain, Timestamp};

pub(super) struct General<A, Tr, Ev, F> {
    pub(super) assigner: A,
    pub(super) rules: Custom<Tr, Ev>,
    pub(super) function: F,
    pub(super) last_only: LastOnly,
}

impl<A, F> General<A, (), NoEvictor, F> {
    pub(super) fn plain<T: Data>(assigner: A, function: F) -> General<A, A::Trigger, NoEvictor, F>
    where
        A: Assigner<T>,
    {
        let rules = Rules::<T, A>::into_custom(Plain);
        General { assigner, rules, function, last_only: LastOnly::default() }
    }
}

pub struct GeneralState<K, W, H, S, O> {
    windows: KeyedState<(K, W), Open<H, S, O>>,
    /// For sessions only: each key's windows, by their start.
    sessions: KeyedState<K, BTreeMap<Timestamp, TimeWindow>>,
    /// The triggers' timers, and one for each window's expiry.
    timers: Timers<(K, W)>,
    hasher: KeyHasher,
    changed_timers: Vec<Timer>,
    rows: Vec<O>,
    between_windows: u64,
    partly_late: u64,
    unfired: u64,
    /// Whether rows wait for their window's expiry, in case a later firing replaces them.
    keeps_last: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Open<H, S, O> {
    held: Option<H>,
    trigger: Option<S>,
    timers: WindowTimers,
    /// The records added since the last firing.
    unfired: u64,
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    last: Option<Box<LastFiring<O>>>,
}

/// An open window of the operator with these contents, trigger state and function.
type OpenIn<K, W, T, Ev, S, F> =
    Open<<Ev as Contents<T, W>>::Held<AccOf<F, K, W, T>>, S, <F as WindowFunction<K, W, T>>::Out>;

/// The operator at work on one worker's state.
struct Run<'r, K, T, A, Tr, Ev, F>
where
    K: Key,
    T: Data,
    A: Assigner<T>,
    Tr: TriggersIn<T, A::Window, A::Kind>,
    Ev: Contents<T, A::Window>,
    F: WindowFunction<K, A::Window, T>,
{
    operator: &'r General<A, Tr, Ev, F>,
    state: &'r mut <General<A, Tr, Ev, F> as Operator<K, T>>::State,
    now: Now,
}

/// The hash of a key paired with a window. For the global window it is the key's own.
#[inline(always)]
fn paired<W: Window>(key: KeyHint, window: W) -> KeyHint {
    if size_of::<W>() == 0 {
        return key;
    }
    let TimeWindow { start, end } = window.bounds();
    key.hash
        .with(start.as_millis() as u64 ^ (end.as_millis() as u64).rotate_left(32))
        .into()
}

impl<K, T, A, Tr, Ev, F> Run<'_, K, T, A, Tr, Ev, F>
where
    K: Key,
    T: Data,
    A: Assigner<T>,
    Tr: TriggersIn<T, A::Window, A::Kind>,
    Ev: Contents<T, A::Window>,
    F: WindowFunction<K, A::Window, T>,
{
    /// When the window stops taking records and is freed. A global window never is, unless it must
    /// emit its last firing when the input ends.
    #[inline(always)]
    fn expiry(&self, window: A::Window) -> Option<Timer> {
        match A::DOMAIN {
            Some(domain @ TimeDomain::Event) => {
                Some((domain, window.max_timestamp() + self.operator.rules.lateness.span))
            }
            Some(domain @ TimeDomain::Processing) => Some((domain, window.max_timestamp())),
            None => self.state.keeps_last.then_some((TimeDomain::Event, Timestamp::MAX)),
        }
    }

    #[inline(always)]
    fn has_expired(&self, window: A::Window) -> bool {
        A::DOMAIN == Some(TimeDomain::Event)
            && self
                .expiry(window)
                .is_some_and(|(_, time)| time <= self.now.watermark)
    }

    #[inline(always)]
    fn record(&mut self, record: Keyed<'_, K, T>, out: &mut impl Emit<K, F::Out, T>) -> Flow {
        let Keyed { time, hash, key, value } = record;
        let by = if A::DOMAIN == Some(TimeDomain::Processing) { self.now.clock } else { time };
        // Each window is held back until the next is known, so that the last can take the record.
        let (mut last, mut has_missed) = (None, false);
        for window in self.operator.assigner.assign(&value, by)? {
            let window = if A::MERGES { self.merge(hash, key, window)? } else { window };
            if self.has_expired(window) {
                has_missed = true;
            } else if let Some(earlier) = last.replace(window) {
                self.add(hash, (key.clone(), earlier), time, Cow::Borrowed(&value), out)?;
            }
        }
        self.state.partly_late += u64::from(has_missed && last.is_some());
        match last {
            Some(window) => self.add(hash, (key.clone(), window), time, value, out),
            None if A::DOMAIN == Some(TimeDomain::Event)
                && time + self.operator.rules.lateness.span <= self.now.watermark =>
            {
                out.late(time, value.into_owned())
            }
            None => {
                self.state.between_windows += 1;
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn open(&mut self, hash: KeyHint, owner: (K, A::Window)) -> Slot {
        let (window, mut is_new) = (owner.1, false);
        let slot = self.state.windows.slot(paired(hash, window), owner, || {
            is_new = true;
            Open { held: None, trigger: None, timers: WindowTimers::new(), unfired: 0, last: None }
        });
        if is_new && let Some((domain, time)) = self.expiry(window) {
            self.state
                .timers
                .set(domain, time, self.state.windows.entry(slot).key.clone());
        }
        slot
    }

    /// Removes a window and its timers.
    fn close(&mut self, slot: Slot) -> OpenIn<K, A::Window, T, Ev, Tr::State, F> {
        let entry = self.state.windows.remove(slot);
        for (domain, time) in entry.value.timers.iter().copied().chain(self.expiry(entry.key.1)) {
            self.state.timers.delete(domain, time, entry.key.clone());
        }
        entry.value
    }

    /// Calls the trigger, and carries out what it did to its timers.
    #[inline(always)]
    fn consult<R>(
        &mut self,
        slot: Slot,
        call: impl FnOnce(
            &Tr,
            &mut Option<Tr::State>,
            &mut TriggerContext<'_, A::Window>,
        ) -> Result<R, BoxError>,
    ) -> Result<R, Error> {
        let (&(_, window), open) = self.state.windows.at(slot);
        let (timers, changed) = (&mut open.timers, &mut self.state.changed_timers);
        let ctx = &mut TriggerContext { window, now: self.now, timers, changed };
        let result = call(&self.operator.rules.trigger, &mut open.trigger, ctx);
        if !self.state.changed_timers.is_empty() {
            self.queue_timers(slot);
        }
        result.map_err(Error::function)
    }

    #[inline(never)]
    fn queue_timers(&mut self, slot: Slot) {
        let expiry = self.expiry(self.state.windows.entry(slot).key.1);
        let GeneralState { windows, timers, changed_timers, .. } = &mut *self.state;
        let (owner, open) = windows.at(slot);
        for (domain, time) in changed_timers.drain(..).filter(|&timer| Some(timer) != expiry) {
            match open.timers.binary_search(&(domain, time)) {
                Ok(_) => timers.set(domain, time, owner.clone()),
                Err(_) => timers.delete(domain, time, owner.clone()),
            }
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        hash: KeyHint,
        owner: (K, A::Window),
        time: Timestamp,
        value: Cow<'_, T>,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Flow {
        let has_ended =
            A::DOMAIN == Some(TimeDomain::Event) && owner.1.max_timestamp() <= self.now.watermark;
        let slot = self.open(hash, owner);
        let action = self.consult(
            slot,
            #[inline(always)]
            |trigger, state, ctx| trigger.on_record(&value, time, state, ctx),
        )?;
        let (General { rules, function, .. }, open) =
            (self.operator, self.state.windows.at(slot).1);
        rules.evictor.add(function.keeps(), &mut open.held, time, value);
        open.unfired += 1;
        if action == Action::Continue {
            return Ok(());
        }
        self.act(slot, action, if has_ended { Timing::Late } else { Timing::Early }, out)
    }

    #[inline(always)]
    fn act(
        &mut self,
        slot: Slot,
        action: Action,
        timing: Timing,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Flow {
        let ((key, window), open) = self.state.windows.at(slot);
        if matches!(action, Action::Fire | Action::FireAndPurge) {
            let firing = Firing { window: *window, watermark: self.now.watermark, timing };
            let call = Call { key, firing, buffer: &mut self.state.rows };
            let General { rules, function, .. } = self.operator;
            let seen = if self.state.keeps_last && open.held.is_some() {
                let last = open.last.get_or_insert_default();
                last.supersede(open.unfired)?;
                let keep = |row| {
                    last.rows.push(row);
                    Ok(())
                };
                rules.evictor.fire(function, &mut open.held, call, keep)?
            } else {
                // Rows that a restored job had held back are replaced by these.
                open.last.take_if(|_| open.held.is_some());
                let emit = |row| out.emit(window.max_timestamp(), row);
                rules.evictor.fire(function, &mut open.held, call, emit)?
            };
            // More new records than the function saw: the rest were evicted before any firing.
            let new = std::mem::take(&mut open.unfired);
            self.state.between_windows += seen.map_or(0, |seen| new.saturating_sub(seen as u64));
        }
        if matches!(action, Action::Purge | Action::FireAndPurge) {
            open.held = None;
            open.last.iter_mut().for_each(|last| last.is_purged = true);
            self.state.unfired += std::mem::take(&mut open.unfired);
        }
        // Nothing else would free a global window.
        if A::DOMAIN.is_none()
            && open.held.is_none()
            && open.trigger.is_none()
            && open.timers.is_empty()
            && !self.state.keeps_last
        {
            self.close(slot);
        }
        Ok(())
    }

    /// Joins a record's own session with those that it touches, and returns the result.
    fn merge(&mut self, hash: KeyHint, key: &K, own: A::Window) -> Result<A::Window, Error> {
        let sessions = self
            .state
            .sessions
            .find(hash, key)
            .map(|slot| &self.state.sessions.entry(slot).value);
        let before = sessions
            .into_iter()
            .flat_map(|sessions| sessions.range(..=own.bounds().end).rev());
        let touched: smallvec::SmallVec<[TimeWindow; 2]> = before
            .map(|(_, &session)| session)
            .take_while(|s| s.touches(own.bounds()))
            .collect();
        let bounds = touched
            .iter()
            .fold(own.bounds(), |cover, &session| cover.cover(session));
        let merged = A::Window::from_bounds(bounds);
        if self.has_expired(merged) || touched[..] == [bounds] {
            return Ok(merged);
        }

        let slot = self.state.sessions.slot(hash, key.clone(), BTreeMap::new);
        let sessions = self.state.sessions.at(slot).1;
        touched.iter().for_each(|session| _ = sessions.remove(&session.start));
        sessions.insert(bounds.start, bounds);
        if touched.is_empty() {
            return Ok(merged);
        }

        let (mut held, mut unfired, mut last) = (None, 0, None::<Box<LastFiring<F::Out>>>);
        let mut states = smallvec::SmallVec::<[Tr::State; 2]>::new();
        for &session in touched.iter().rev() {
            let owner = (key.clone(), A::Window::from_bounds(session));
            let slot = self.state.windows.find(paired(hash, owner.1), &owner);
            let old = self.close(slot.expect("a listed session is open"));
            match (&mut held, old.held) {
                (Some(held), Some(later)) => Ev::merge(self.operator.function.keeps(), held, later),
                (None, first) => held = first,
                (Some(_), None) => {}
            }
            states.extend(old.trigger);
            unfired += old.unfired;
            if let Some(later) = old.last {
                last.get_or_insert_default().merge(*later);
            }
        }
        let slot = self.open(hash, (key.clone(), merged));
        let trigger =
            self.consult(slot, |trigger, _, ctx| trigger.merge_all(states.into_iter(), ctx))?;
        let open = self.state.windows.at(slot).1;
        (open.held, open.trigger, open.unfired, open.last) = (held, trigger, unfired, last);
        Ok(merged)
    }

    fn fire_timers(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Flow {
        while let Some((time, owner)) = self.state.timers.pop_due(domain, until) {
            let (hash, window) = (self.state.hasher.hash(&owner.0).into(), owner.1);
            out.firing(time.wide(), &owner.0);
            let slot = self.state.windows.find(paired(hash, window), &owner);
            let slot = slot.expect("a window outlives its timers");
            let timers = &mut self.state.windows.at(slot).1.timers;
            if let Ok(at) = timers.binary_search(&(domain, time)) {
                timers.remove(at);
                let action = self.consult(slot, |trigger, state, ctx| {
                    trigger.on_timer(domain, time, state, ctx)
                })?;
                self.act(slot, action, self.timing(window, domain, time), out)?;
            }
            if self.expiry(window) == Some((domain, time)) {
                let Open { unfired, last, .. } = self.close(slot);
                self.state.unfired += unfired;
                self.forget_session(hash, &owner.0, window);
                let mut rows = last.into_iter().flat_map(|last| last.rows);
                rows.try_for_each(|row| out.emit(window.max_timestamp(), row))?;
            }
        }
        Ok(())
    }

    fn timing(&self, window: A::Window, domain: TimeDomain, timer: Timestamp) -> Timing {
        let end = window.max_timestamp();
        match A::DOMAIN.unwrap_or(TimeDomain::Event) {
            own if own == domain && timer == end => Timing::OnTime,
            own if own == domain && timer > end => Timing::Late,
            TimeDomain::Event if domain == TimeDomain::Processing && end <= self.now.watermark => {
                Timing::Late
            }
            _ => Timing::Early,
        }
    }

    fn forget_session(&mut self, hash: KeyHint, key: &K, window: A::Window) {
        if A::MERGES
            && let Some(slot) = self.state.sessions.find(hash, key)
        {
            let sessions = self.state.sessions.at(slot).1;
            sessions.remove(&window.bounds().start);
            if sessions.is_empty() {
                self.state.sessions.remove(slot);
            }
        }
    }
}

impl<K, T, A, Tr, Ev, F> Operator<K, T> for General<A, Tr, Ev, F>
where
    K: Key,
    T: Data,
    A: Assigner<T>,
    Tr: TriggersIn<T, A::Window, A::Kind>,
    Ev: Contents<T, A::Window>,
    F: WindowFunction<K, A::Window, T>,
{
    type Out = F::Out;
    type Side = T;
    type State = GeneralState<K, A::Window, Ev::Held<AccOf<F, K, A::Window, T>>, Tr::State, F::Out>;
    type Saved = (A::Window, OpenIn<K, A::Window, T, Ev, Tr::State, F>);

    const KEEPS_RECORDS: bool = true;

    fn state(&self) -> Self::State {
        GeneralState {
            windows: KeyedState::default(),
            sessions: KeyedState::default(),
            timers: Timers::default(),
            hasher: KeyHasher::default(),
            changed_timers: Vec::new(),
            rows: Vec::new(),
            between_windows: 0,
            partly_late: 0,
            unfired: 0,
            keeps_last: self.last_only.is_set(),
        }
    }

    fn describe(&self) -> Description {
        let Custom { trigger, evictor, lateness, .. } = &self.rules;
        let lateness =
            (lateness.span > Span::ZERO).then(|| format!("allowed_lateness({})", lateness.span));
        let parameters =
            [Some(self.assigner.describe()), trigger.describe(), evictor.describe(), lateness];
        let why = match A::DOMAIN {
            _ if A::IS_IRREGULAR => "its windows differ in length",
            Some(TimeDomain::Event) => "it has a trigger, an evictor or allowed lateness",
            Some(TimeDomain::Processing) => "its windows follow the clock",
            None => "its windows are global",
        };
        Description {
            parameters: Vec::from_iter(parameters.into_iter().flatten()).join(", "),
            function: self.function.keeps().name().unwrap_or_default().into(),
            layout: "windows with triggers",
            strategy: format!("general, with state and timers for each key and window: {why}"),
        }
    }

    fn held(&self, state: &Self::State) -> Held {
        let keys = if A::MERGES {
            Some(state.sessions.len())
        } else {
            A::DOMAIN.is_none().then(|| state.windows.len())
        };
        Held { keys, windows: Some(state.windows.len()), next_firing: state.timers.next_event() }
    }

    fn save(&self, state: &Self::State, out: &mut Encoder) -> Flow {
        state
            .windows
            .iter()
            .try_for_each(|((key, window), open)| out.entry(key, &(window, open)))
    }

    fn restore(
        &self,
        state: &mut Self::State,
        (hash, key): (KeyHint, K),
        (window, open): Self::Saved,
        watermark: Timestamp,
    ) {
        if A::MERGES {
            let sessions = state.sessions.get_or_insert(hash, &key, BTreeMap::new).2;
            sessions.insert(window.bounds().start, window.bounds());
        }
        for &(domain, time) in &open.timers {
            state.timers.set(domain, time, (key.clone(), window));
        }
        let now = Now { watermark, clock: Timestamp::MIN };
        let slot = Run { operator: self, state, now }.open(hash, (key, window));
        *state.windows.at(slot).1 = open;
    }

    fn grid(&self) -> Grid {
        let listens =
            A::DOMAIN == Some(TimeDomain::Event) || Tr::USES_EVENT_TIME || F::SEES_WATERMARK;
        if listens || self.last_only.is_set() { Grid::EXACT } else { Grid::Never }
    }

    /// Only for a global window does the key alone say where the state is.
    #[inline(always)]
    fn lookups<'s>(&self, state: &'s Self::State) -> Option<Lookups<'s>> {
        A::DOMAIN.is_none().then(|| state.windows.lookups())
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        record: Keyed<'_, K, T>,
        now: Now,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Flow {
        Run { operator: self, state, now }.record(record, out)
    }

    fn watermark<E: Emit<K, F::Out, T>>(
        &self,
        state: &mut Self::State,
        now: Now,
        out: &mut E,
    ) -> Flow {
        Run { operator: self, state, now }.fire_timers(TimeDomain::Event, now.watermark, out)
    }

    fn alarm(&self, state: &mut Self::State, now: Now, out: &mut impl Emit<K, F::Out, T>) -> Flow {
        Run { operator: self, state, now }.fire_timers(TimeDomain::Processing, now.clock, out)
    }

    fn next_alarm(&self, state: &Self::State) -> Option<Timestamp> {
        state.timers.next_processing()
    }

    fn count_losses(&self, state: &Self::State, report: &mut Report) {
        report.between_windows += state.between_windows;
        report.partly_late += state.partly_late;
        report.unfired += state.unfired;
    }

    fn count_pending(&self, state: &Self::State, report: &mut Report) {
        let windows = state.windows.values();
        let pending =
            windows.map(|open| open.unfired + open.last.as_ref().map_or(0, |l| l.records));
        report.unfired += pending.sum::<u64>();
    }
}
