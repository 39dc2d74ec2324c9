//! Event-time session windows under their default rules.
//!
//! A key has one timer, and a record that extends a session does not move it. A timer that finds
//! its session extended sets itself again.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::assigner::Gap;
use super::function::{AccOf, Call};
use super::{Firing, TimeWindow, Timing, Window, WindowFunction};
use crate::aggregate::Accumulate;
use crate::checkpoint::Encoder;
use crate::data::{Data, Key};
use crate::flow::{Flow, Held};
use crate::operator::{Description, Emit, Keyed, Now, Operator};
use crate::state::{KeyHint, KeyedState, Lookups, Slot, Wheel};
use crate::time::{Grid, Timestamp};

pub(super) struct Sessions<G, F> {
    pub(super) gap: G,
    pub(super) function: F,
}

pub struct SessionsState<K, Acc, O> {
    keys: KeyedState<K, Open<Acc>>,
    timers: Wheel<Slot>,
    due: Vec<(Timestamp, Slot)>,
    closed: Vec<(K, Session<Acc>)>,
    rows: Vec<O>,
}

struct Session<Acc> {
    window: TimeWindow,
    acc: Acc,
}

/// A key's open sessions, no two of which touch.
struct Open<Acc> {
    latest: Session<Acc>,
    /// By start. Only disorder makes any.
    #[expect(clippy::box_collection, reason = "it keeps the usual entry small")]
    earlier: Option<Box<BTreeMap<Timestamp, Session<Acc>>>>,
    /// The key's timer, which is no later than its first session's end. Others are stale.
    timer: Timestamp,
}

impl<Acc> Open<Acc> {
    /// Adds a record that may start a session, extend one backwards or join several.
    #[inline(never)]
    fn add_anywhere<T: Clone>(
        &mut self,
        keeps: &impl Accumulate<T, Acc = Acc>,
        own: TimeWindow,
        record: Cow<'_, T>,
    ) {
        let fresh = Session { window: own, acc: keeps.create() };
        let latest = std::mem::replace(&mut self.latest, fresh);
        let earlier = self.earlier.get_or_insert_default();
        earlier.insert(latest.window.start, latest);

        let before = earlier.range(..=own.start).next_back();
        let from = before
            .filter(|(_, s)| s.window.touches(own))
            .map_or(own.start, |(start, _)| *start);
        let touched = earlier
            .extract_if(from..=own.end, |_, _| true)
            .map(|(_, session)| session);
        let merged = touched.reduce(|mut merged, later| {
            keeps.merge(&mut merged.acc, &later.acc);
            Session { window: merged.window.cover(later.window), acc: merged.acc }
        });
        if let Some(merged) = merged {
            self.latest = Session { window: merged.window.cover(own), acc: merged.acc };
        }
        keeps.add(&mut self.latest.acc, record);

        if let Some(last) = earlier.last_entry().filter(|last| *last.key() > own.end) {
            let changed = std::mem::replace(&mut self.latest, last.remove());
            earlier.insert(changed.window.start, changed);
        }
    }

    fn touches(&self, own: TimeWindow) -> bool {
        let nearest = self
            .earlier
            .as_ref()
            .and_then(|earlier| earlier.range(..=own.end).next_back());
        self.latest.window.touches(own) || nearest.is_some_and(|(_, s)| s.window.touches(own))
    }
}

impl<K: Key, T: Data, G: Gap<T>, F: WindowFunction<K, TimeWindow, T>> Operator<K, T>
    for Sessions<G, F>
{
    type Out = F::Out;
    type Side = T;
    type State = SessionsState<K, AccOf<F, K, TimeWindow, T>, F::Out>;
    type Saved = (TimeWindow, AccOf<F, K, TimeWindow, T>);

    const KEEPS_RECORDS: bool = F::Keeps::KEEPS_RECORDS;

    fn state(&self) -> Self::State {
        let (keys, timers) = Default::default();
        SessionsState { keys, timers, due: Vec::new(), closed: Vec::new(), rows: Vec::new() }
    }

    fn describe(&self) -> Description {
        Description {
            parameters: self.gap.describe(),
            function: self.function.keeps().name().unwrap_or_default().into(),
            strategy: "sessions: one timer for each key, which records do not move".into(),
            layout: "sessions",
        }
    }

    fn held(&self, state: &Self::State) -> Held {
        Held {
            keys: Some(state.keys.len()),
            windows: Some(state.keys.len()),
            next_firing: state.timers.next(),
        }
    }

    fn save(&self, state: &Self::State, out: &mut Encoder) -> Flow {
        state.keys.iter().try_for_each(|(key, open)| {
            let mut sessions = open
                .earlier
                .iter()
                .flat_map(|earlier| earlier.values())
                .chain([&open.latest]);
            sessions.try_for_each(|session| out.entry(key, &(session.window, &session.acc)))
        })
    }

    fn restore(
        &self,
        state: &mut Self::State,
        (hash, key): (KeyHint, K),
        (window, acc): Self::Saved,
        _watermark: Timestamp,
    ) {
        let (mut session, due) = (Session { window, acc }, window.max_timestamp());
        let Some(slot) = state.keys.find(hash, &key) else {
            let slot =
                state
                    .keys
                    .slot(hash, key, || Open { latest: session, earlier: None, timer: due });
            return state.timers.set(due, slot);
        };
        let open = state.keys.at(slot).1;
        if session.window > open.latest.window {
            std::mem::swap(&mut session, &mut open.latest);
        }
        open.earlier
            .get_or_insert_default()
            .insert(session.window.start, session);
        if due < open.timer {
            open.timer = due;
            state.timers.set(due, slot);
        }
    }

    fn grid(&self) -> Grid {
        Grid::EXACT
    }

    #[inline(always)]
    fn lookups<'s>(&self, state: &'s Self::State) -> Option<Lookups<'s>> {
        Some(state.keys.lookups())
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        record: Keyed<'_, K, T>,
        now: Now,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Flow {
        let (Keyed { time, hash, key, value }, keeps) = (record, self.function.keeps());
        let SessionsState { keys, timers, .. } = state;
        let own = self.gap.window(&value, time)?;
        let due = own.max_timestamp();
        // An open session rescues a record that would be late alone.
        let is_late = due <= now.watermark;
        if is_late
            && !keys
                .find(hash, key)
                .is_some_and(|slot| keys.entry(slot).value.touches(own))
        {
            return out.late(time, value.into_owned());
        }

        let mut is_new = false;
        let (slot, _, open) = keys.get_or_insert(hash, key, || {
            is_new = true;
            let latest = Session { window: own, acc: keeps.create() };
            Open { latest, earlier: None, timer: due }
        });
        let latest = &mut open.latest;
        if latest.window.start <= time && time <= latest.window.end {
            latest.window.end = latest.window.end.max(own.end);
            keeps.add(&mut latest.acc, value);
        } else {
            open.add_anywhere(keeps, own, value);
            // A rescued record has joined a session that the timer covers already.
            is_new = !is_late && due < open.timer;
            open.timer = if is_new { due } else { open.timer };
        }
        if is_new {
            timers.set(due, slot);
        }
        Ok(())
    }

    #[inline(always)]
    fn watermark<E: Emit<K, F::Out, T>>(
        &self,
        state: &mut Self::State,
        now: Now,
        out: &mut E,
    ) -> Flow {
        let SessionsState { keys, timers, due, closed, rows } = state;
        let is_due = |window: TimeWindow| window.max_timestamp() <= now.watermark;
        timers.advance(now.watermark, due);
        due.iter().take(256).for_each(|&(_, slot)| keys.prefetch_slot(slot));
        // Keys that are left with no session stay in `due`, to be removed once that is prefetched.
        due.retain(|&(time, slot)| {
            let Some((key, open)) = keys.try_at(slot).filter(|(_, open)| open.timer == time) else {
                return false;
            };
            let mut first = open.latest.window;
            if let Some(earlier) = &mut open.earlier {
                while let Some(session) = earlier.first_entry().filter(|s| is_due(s.get().window)) {
                    closed.push((key.clone(), session.remove()));
                }
                first = earlier.first_key_value().map_or(first, |(_, session)| session.window);
            }
            if is_due(first) {
                // No timer is ever set for this time, so a stale twin of this one finds nothing.
                open.timer = Timestamp::MIN;
                keys.prefetch(keys.entry(slot).hash);
            } else {
                open.timer = first.max_timestamp();
                timers.set(open.timer, slot);
            }
            is_due(first)
        });
        closed.extend(
            due.drain(..)
                .map(|(_, slot)| keys.remove(slot))
                .map(|entry| (entry.key, entry.value.latest)),
        );
        if E::ORDERED {
            closed.sort_unstable_by(|(a, s), (b, t)| (s.window.end, a).cmp(&(t.window.end, b)));
        }
        closed.drain(..).try_for_each(|(key, Session { window, acc })| {
            let time = window.max_timestamp();
            out.firing(time.wide(), &key);
            let firing = Firing { window, watermark: now.watermark, timing: Timing::OnTime };
            self.function
                .fire(&acc, Call { key: &key, firing, buffer: rows }, |row| out.emit(time, row))
        })
    }
}
