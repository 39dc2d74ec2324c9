//! What the general operator keeps for one key: its open windows and their timers.

use serde::{Deserialize, Serialize};

use crate::state::OrderedMap;
use crate::time::{Span, TimeDomain, Timestamp};
use crate::window::Window;
use crate::window::last_firing::LastFiring;
use crate::window::timers::{Agenda, Timer, TimerEditor, WindowTimers};

/// When windows stop taking records and are freed.
#[derive(Clone, Copy)]
pub(super) struct Expiry {
    /// `None` if they never are.
    pub(super) domain: Option<TimeDomain>,
    /// How long after a window's last timestamp.
    pub(super) delay: Span,
}

impl Expiry {
    #[inline(always)]
    pub(super) fn of(self, window: impl Window) -> Option<Timer> {
        self.domain
            .map(|domain| (domain, window.max_timestamp() + self.delay))
    }
}

/// An open window, with contents `H`, a trigger's state `S` and rows `O`.
#[derive(Serialize, Deserialize)]
pub(super) struct Open<H, S, O> {
    pub(super) held: Option<H>,
    pub(super) trigger: Option<S>,
    pub(super) timers: WindowTimers,
    /// The records added since the last firing.
    pub(super) unfired: u64,
    pub(super) last: Option<Box<LastFiring<O>>>,
}

impl<H, S, O> Open<H, S, O> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { held: None, trigger: None, timers: WindowTimers::NONE, unfired: 0, last: None }
    }

    /// Whether a new window could take its place.
    #[inline(always)]
    pub(super) fn is_blank(&self) -> bool {
        self.held.is_none() && self.trigger.is_none() && self.timers.is_empty()
    }
}

/// One key's open windows. There is at least one, except while the operator works on the key.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "W: Window, Open<H, S, O>: Deserialize<'de>"))]
pub(super) struct KeyWindows<W: Window, H, S, O> {
    /// No window lies within another, so they end and expire in this order too.
    pub(super) open: OrderedMap<W, Open<H, S, O>>,
    pub(super) agenda: Agenda,
    /// When the first window expires. It is copied here so that finding the keys that are due does
    /// not load their windows.
    first_expiry: Timestamp,
}

/// The next thing that is due in a key.
#[derive(Clone, Copy)]
pub(super) enum Due<W> {
    /// The first window expires.
    Expiry,
    /// A timer of this window fires.
    Timer(W),
}

impl<W: Window, H, S, O> KeyWindows<W, H, S, O> {
    #[inline(always)]
    pub(super) fn with_capacity(windows: usize) -> Self {
        Self {
            open: OrderedMap::with_capacity(windows),
            agenda: Agenda::default(),
            first_expiry: Timestamp::MAX,
        }
    }

    /// It must be called once windows have been added or removed.
    #[inline(always)]
    pub(super) fn note_first_expiry(&mut self, expiry: Expiry) {
        if let Some((_, time)) = self.open.first().and_then(|(&first, _)| expiry.of(first)) {
            self.first_expiry = time;
        }
    }

    /// What is due next in a domain, by time and then by window.
    #[inline(always)]
    pub(super) fn next_due(
        &self,
        domain: TimeDomain,
        expiry: Expiry,
    ) -> Option<(Timestamp, Due<W>)> {
        let expires = expiry.domain == Some(domain) && !self.open.is_empty();
        match self.agenda.first(domain) {
            Some((time, window)) if !expires || time < self.first_expiry => {
                Some((time, Due::Timer(W::from_bounds(window))))
            }
            _ => expires.then_some((self.first_expiry, Due::Expiry)),
        }
    }

    #[inline(always)]
    pub(super) fn next_timer(&self, domain: TimeDomain, expiry: Expiry) -> Option<Timestamp> {
        self.next_due(domain, expiry).map(|(time, _)| time)
    }

    /// Starts to load what a firing reads first. An expiry also reads the second window's bounds.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        self.open.prefetch_first(2);
        self.agenda.prefetch();
    }
}

/// An open window, with the parts of its key's state that go with it.
pub(super) struct Entry<'e, K, W, H, S, O> {
    pub(super) key: &'e K,
    pub(super) window: W,
    pub(super) open: &'e mut Open<H, S, O>,
    pub(super) agenda: &'e mut Agenda,
}

impl<K, W: Window, H, S, O> Entry<'_, K, W, H, S, O> {
    #[inline(always)]
    pub(super) fn timers(&mut self, expiry: Expiry) -> TimerEditor<'_> {
        self.trigger_and_timers(expiry).1
    }

    #[inline(always)]
    pub(super) fn trigger_and_timers(
        &mut self,
        expiry: Expiry,
    ) -> (&mut Option<S>, TimerEditor<'_>) {
        let timers = TimerEditor {
            window: self.window.bounds(),
            expiry: expiry.of(self.window),
            timers: &mut self.open.timers,
            agenda: self.agenda,
            has_set: false,
        };
        (&mut self.open.trigger, timers)
    }
}
