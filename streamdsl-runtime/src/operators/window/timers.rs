//! The timers that triggers set: those of one window, and the agenda of all the windows of a key.

use serde::{Deserialize, Serialize};

use super::{TimeWindow, Window};
use crate::state::OrderedMap;
use crate::time::{TimeDomain, Timestamp};

pub(super) type Timer = (TimeDomain, Timestamp);

/// One window's timers. Most triggers set one for the window's end and at most one other, which `Few` holds
/// without an allocation.
///
/// Each method takes the window's last timestamp as `end`.
#[derive(Serialize, Deserialize)]
pub(super) enum WindowTimers {
    Few {
        /// Whether there is an event-time timer at `end`.
        at_end: bool,
        /// The domain of the other timer, if there is one.
        domain: Option<TimeDomain>,
        /// The time of the other timer.
        time: Timestamp,
    },
    Many(Box<OrderedMap<Timer, ()>>),
}

impl WindowTimers {
    pub(super) const NONE: Self = Self::Few { at_end: false, domain: None, time: Timestamp::MIN };

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Few { at_end, domain, .. } => !at_end && domain.is_none(),
            Self::Many(timers) => timers.is_empty(),
        }
    }

    /// Sets a timer, and says whether it is new.
    #[inline(always)]
    pub(super) fn insert(&mut self, timer: Timer, end: Timestamp) -> bool {
        match self {
            Self::Few { at_end, .. } if timer == (TimeDomain::Event, end) => {
                !std::mem::replace(at_end, true)
            }
            Self::Few { domain: domain @ None, time, .. } => {
                (*domain, *time) = (Some(timer.0), timer.1);
                true
            }
            Self::Few { domain: Some(domain), time, .. } if timer == (*domain, *time) => false,
            _ => self.insert_among_many(timer, end),
        }
    }

    #[inline(never)]
    fn insert_among_many(&mut self, timer: Timer, end: Timestamp) -> bool {
        if let Self::Many(timers) = self {
            let before = timers.len();
            timers.insert(timer, ());
            return timers.len() > before;
        }
        let mut timers = OrderedMap::default();
        self.for_each(end, |old| timers.insert(old, ()));
        timers.insert(timer, ());
        *self = Self::Many(timers.into());
        true
    }

    /// Deletes a timer, and says whether it was set.
    #[inline(always)]
    pub(super) fn remove(&mut self, timer: Timer, end: Timestamp) -> bool {
        match self {
            Self::Few { at_end, .. } if timer == (TimeDomain::Event, end) => std::mem::take(at_end),
            Self::Few { domain, time, .. } => {
                domain.take_if(|domain| timer == (*domain, *time)).is_some()
            }
            Self::Many(timers) => timers.remove(&timer).is_some(),
        }
    }

    /// Visits the timers in no particular order.
    #[inline(always)]
    pub(super) fn for_each(&self, end: Timestamp, mut visit: impl FnMut(Timer)) {
        match *self {
            Self::Few { at_end, domain, time } => {
                if let Some(domain) = domain {
                    visit((domain, time));
                }
                if at_end {
                    visit((TimeDomain::Event, end));
                }
            }
            Self::Many(ref timers) => timers.iter().for_each(|(&timer, ())| visit(timer)),
        }
    }
}

/// The timers of all the windows of a key, in the order in which they fire.
///
/// The agenda leaves out a timer that is due just when its window expires, such as the timer for the end of
/// a window with no allowed lateness. Windows expire in order, so such a timer is found through its window.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Agenda {
    timers: OrderedMap<(TimeDomain, Timestamp, TimeWindow), ()>,
    /// A copy of the first timer, so that finding the keys that are due need not load `timers`.
    first: Option<Timer>,
    /// Whether the agenda has ever had a processing-time timer. If not, no search for one is needed.
    has_clock_timer: bool,
}

impl Agenda {
    /// The time of the first timer of a domain.
    #[inline(always)]
    pub(super) fn first_time(&self, domain: TimeDomain) -> Option<Timestamp> {
        match self.first? {
            (of, time) if of == domain => Some(time),
            _ if domain == TimeDomain::Event || !self.has_clock_timer => None,
            _ => self.first_after_event_time().map(|(time, _)| time),
        }
    }

    /// The window of the first timer of a domain, which must have a timer.
    #[inline(always)]
    pub(super) fn first_window(&self, domain: TimeDomain) -> Option<TimeWindow> {
        match self.timers.first()? {
            (&(of, _, window), ()) if of == domain => Some(window),
            _ => self.first_after_event_time().map(|(_, window)| window),
        }
    }

    /// The first processing-time timer. Such timers sort after all event-time timers.
    #[inline]
    fn first_after_event_time(&self) -> Option<(Timestamp, TimeWindow)> {
        let least = TimeWindow { start: Timestamp::MIN, end: Timestamp::MIN };
        let mut timers = self.timers.range((TimeDomain::Processing, Timestamp::MIN, least)..);
        timers.next().map(|(&(_, time, window), ())| (time, window))
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, count: usize) {
        self.timers.prefetch_first(count);
    }

    #[inline(always)]
    fn insert(&mut self, (domain, time): Timer, window: TimeWindow) {
        self.first = Some(self.first.map_or((domain, time), |first| first.min((domain, time))));
        self.has_clock_timer |= domain == TimeDomain::Processing;
        self.timers.insert((domain, time, window), ());
    }

    #[inline(always)]
    fn remove(&mut self, (domain, time): Timer, window: TimeWindow) {
        let entry = (domain, time, window);
        if self.timers.pop_first_if(|first, ()| *first == entry).is_none() {
            self.timers.remove(&entry);
        }
        self.first = self.timers.first().map(|(&(domain, time, _), ())| (domain, time));
    }
}

/// Changes a window's timers, and makes the same changes in its key's agenda.
pub(super) struct TimerEditor<'t> {
    pub(super) window: TimeWindow,
    /// When the window expires. A timer for that very time is left out of the agenda.
    pub(super) expiry: Option<Timer>,
    pub(super) timers: &'t mut WindowTimers,
    pub(super) agenda: &'t mut Agenda,
    /// Whether a new timer has been set, for which the key may have to wake sooner.
    pub(super) has_set: bool,
}

impl TimerEditor<'_> {
    #[inline(always)]
    pub(super) fn set(&mut self, timer: Timer) {
        if self.timers.insert(timer, self.window.max_timestamp()) {
            self.has_set = true;
            if Some(timer) != self.expiry {
                self.agenda.insert(timer, self.window);
            }
        }
    }

    /// Deletes a timer, and says whether it was set.
    #[inline(always)]
    pub(super) fn delete(&mut self, timer: Timer) -> bool {
        let was_set = self.timers.remove(timer, self.window.max_timestamp());
        if was_set && Some(timer) != self.expiry {
            self.agenda.remove(timer, self.window);
        }
        was_set
    }

    #[inline(always)]
    pub(super) fn delete_all(&mut self) {
        let timers = std::mem::replace(self.timers, WindowTimers::NONE);
        timers.for_each(self.window.max_timestamp(), |timer| {
            if Some(timer) != self.expiry {
                self.agenda.remove(timer, self.window);
            }
        });
    }
}
