use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::{Context, ProcessFunction, TimeToLive};
use crate::checkpoint::Encoder;
use crate::collector::buffered;
use crate::data::{Data, Key};
use crate::error::{BoxError, Error};
use crate::flow::{Flow, Held, Split};
use crate::operator::{Description, Emit, Keyed, Now, Operator, short_name};
use crate::report::Report;
use crate::state::{KeyHasher, KeyHint, KeyedState, Lookups, Slot, Timers};
use crate::time::{Grid, Span, TimeDomain, Timestamp};

/// Whose timer it is. At one time, the user's fires first, and still finds the state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    User,
    Expiry,
    /// Frees one of the expired states.
    ForgetExpired,
}

pub(crate) struct ProcessOperator<F, Side> {
    function: F,
    /// What the plan shows of the function. It is not in checkpoints, so it may change.
    detail: String,
    time_to_live: Option<TimeToLive>,
    side_is_late: bool,
    side: PhantomData<fn(Side)>,
}

pub struct ProcessState<K, S, O, Side> {
    keys: KeyedState<K, Kept<S>>,
    /// By key and expiry, the states that a record has found expired before the watermark did. The
    /// timers that were due in their lifetimes have yet to fire, and must still find them.
    expired: BTreeMap<(K, Timestamp), Option<S>>,
    timers: Timers<(K, Purpose)>,
    hasher: KeyHasher,
    rows: Vec<Split<O, Side>>,
}

/// What a checkpoint has for a key.
#[derive(Serialize, Deserialize)]
pub enum Saved<S> {
    State(S, Option<Expiry>),
    Timer(TimeDomain, Timestamp),
    Expired(Option<S>, Timestamp),
}

/// When a saved state expires.
#[derive(Serialize, Deserialize)]
pub struct Expiry {
    domain: TimeDomain,
    at: Timestamp,
    /// The time to live that gave it, which the first release did not save.
    span: Option<Span>,
}

impl Expiry {
    /// The expiry under a time to live that may have changed, if it can be told.
    fn under(self, now: TimeToLive) -> Option<Timestamp> {
        let change = self.span.map_or(Span::ZERO, |was| now.span.span - was);
        (self.domain == now.domain).then_some(self.at + change)
    }
}

/// The expiry of a state whose life begins when time next advances. It was restored without an
/// expiry, or comes from a side input that was read before there was a watermark.
const NOT_BEGUN: Timestamp = Timestamp::MIN;

impl TimeToLive {
    /// The expiry of a state that is used now, at this event time.
    #[inline(always)]
    fn expiry(self, time: Timestamp, now: Now) -> Timestamp {
        match self.domain {
            TimeDomain::Event if time <= Timestamp::MIN + Span::from_millis(1) => NOT_BEGUN,
            TimeDomain::Event => time + self.span.span,
            // A timer on the clock fires once its millisecond is over.
            TimeDomain::Processing => now.clock - Span::from_millis(1) + self.span.span,
        }
    }
}

struct Kept<S> {
    /// `None` only while the function runs.
    state: Option<S>,
    expires: Timestamp,
    /// The expiry timer, which is not moved by each record. It sets itself again if it is early.
    timer: Option<Timestamp>,
}

impl<S> Default for Kept<S> {
    fn default() -> Self {
        Self { state: None, expires: NOT_BEGUN, timer: None }
    }
}

impl<F, Side: Data> ProcessOperator<F, Side> {
    pub(crate) fn new<K, T>(function: F) -> Self
    where
        F: ProcessFunction<K, T, Side>,
    {
        Self {
            time_to_live: function.time_to_live(),
            function,
            detail: short_name::<F>().into(),
            side_is_late: false,
            side: PhantomData,
        }
    }

    pub(crate) fn shown_as(self, detail: String) -> Self {
        Self { detail, ..self }
    }

    pub(crate) fn counting_side_as_late(self) -> Self {
        Self { side_is_late: true, ..self }
    }

    pub(crate) fn validate(&self, timed: bool) -> Flow {
        match self.time_to_live {
            Some(TimeToLive { domain: TimeDomain::Event, .. }) if !timed => Err(Error::invalid(
                "a time to live in event time needs timestamps: add `event_time`",
            )),
            Some(TimeToLive { span, .. }) => span.positive("time to live").map(drop),
            None => Ok(()),
        }
    }

    /// Runs one of the function's methods on `own`, and emits its rows.
    #[inline(always)]
    fn run<K: Key, S, O>(
        &self,
        (key, own): (&K, &mut Option<S>),
        (timers, rows): (&mut Timers<(K, Purpose)>, &mut Vec<Split<O, Side>>),
        (time, now): (Timestamp, Now),
        out: &mut impl Emit<K, O, Side>,
        method: impl FnOnce(&mut Option<S>, &mut Context<'_, K, O, Side>) -> Result<(), BoxError>,
    ) -> Flow {
        let emit = |row| match row {
            Split::Main(row) => out.emit(time, row),
            Split::Side(row) if self.side_is_late => out.late(time, row),
            Split::Side(row) => out.side(time, row),
        };
        buffered(rows, emit, |out| {
            method(own, &mut Context { key, time, now, timers, out: out.reborrow() })
        })?
        .map_err(Error::function)
    }

    /// Runs one of the function's methods for the key in `slot`, and frees the key if it can.
    /// Only a record prolongs the life of state that exists.
    #[inline(always)]
    fn call<K: Key, S, O>(
        &self,
        state: &mut ProcessState<K, S, O, Side>,
        (slot, is_record): (Slot, bool),
        (time, now): (Timestamp, Now),
        out: &mut impl Emit<K, O, Side>,
        method: impl FnOnce(&mut Option<S>, &mut Context<'_, K, O, Side>) -> Result<(), BoxError>,
    ) -> Flow {
        let ProcessState { keys, timers, rows, .. } = state;
        let (key, kept) = keys.at(slot);
        self.run((key, &mut kept.state), (timers, rows), (time, now), out, method)?;

        match (self.time_to_live, &kept.state) {
            (Some(time_to_live), Some(_)) if is_record || kept.timer.is_none() => {
                kept.expires = kept.expires.max(time_to_live.expiry(time, now));
                if kept.timer.is_none() {
                    kept.timer = Some(kept.expires);
                    timers.set(time_to_live.domain, kept.expires, (key.clone(), Purpose::Expiry));
                }
            }
            (_, Some(_)) => {}
            (time_to_live, None) => {
                let entry = keys.remove(slot);
                if let Some((TimeToLive { domain, .. }, timer)) =
                    time_to_live.zip(entry.value.timer)
                {
                    timers.delete(domain, timer, (entry.key, Purpose::Expiry));
                }
            }
        }
        Ok(())
    }

    /// A record comes before the watermark that it causes, so it may be the first to show that its
    /// key's state has expired.
    fn expire_before<K: Key, S, O>(
        state: &mut ProcessState<K, S, O, Side>,
        slot: Slot,
        time: Timestamp,
    ) {
        let (key, kept) = state.keys.at(slot);
        if kept.expires != NOT_BEGUN && kept.expires < time {
            state.expired.insert((key.clone(), kept.expires), kept.state.take());
            state.timers.set(
                TimeDomain::Event,
                kept.expires,
                (key.clone(), Purpose::ForgetExpired),
            );
        }
    }

    fn fire_timers<K: Key, T>(
        &self,
        state: &mut ProcessState<K, F::State, F::Output, Side>,
        (domain, until): (TimeDomain, Timestamp),
        now: Now,
        out: &mut impl Emit<K, F::Output, Side>,
    ) -> Flow
    where
        F: ProcessFunction<K, T, Side>,
    {
        while let Some((time, (key, purpose))) = state.timers.pop_due(domain, until) {
            out.firing(time.wide(), &key);
            match purpose {
                Purpose::User => self.fire_users_timer(state, key, (domain, time), now, out)?,
                Purpose::Expiry => self.expire(state, key, (domain, time), now),
                Purpose::ForgetExpired => _ = state.expired.remove(&(key, time)),
            }
        }
        Ok(())
    }

    fn fire_users_timer<K: Key, T>(
        &self,
        state: &mut ProcessState<K, F::State, F::Output, Side>,
        key: K,
        (domain, time): (TimeDomain, Timestamp),
        now: Now,
        out: &mut impl Emit<K, F::Output, Side>,
    ) -> Flow
    where
        F: ProcessFunction<K, T, Side>,
    {
        let on_timer = |state: &mut _, ctx: &mut Context<'_, _, _, _>| {
            self.function.on_timer(domain, time, state, ctx)
        };
        let ProcessState { expired, timers, rows, .. } = state;
        if domain == TimeDomain::Event
            && !expired.is_empty()
            && let Some(((owner, _), own)) = expired.range_mut((key.clone(), time)..).next()
            && *owner == key
        {
            return self.run((&key, own), (timers, rows), (time, now), out, on_timer);
        }
        let stamp = match domain {
            TimeDomain::Event => time,
            TimeDomain::Processing => now.watermark + Span::from_millis(1),
        };
        let slot = state.keys.slot(state.hasher.hash(&key), key, Kept::default);
        self.call(state, (slot, false), (stamp, now), out, on_timer)
    }

    /// Frees the key, or sets its expiry timer again if that was early.
    fn expire<K: Key, S, O>(
        &self,
        state: &mut ProcessState<K, S, O, Side>,
        key: K,
        (domain, time): (TimeDomain, Timestamp),
        now: Now,
    ) {
        let slot = state.keys.slot(state.hasher.hash(&key), key, Kept::default);
        let (key, kept) = state.keys.at(slot);
        if let Some(time_to_live) = self.time_to_live.filter(|_| kept.expires == NOT_BEGUN) {
            kept.expires = time_to_live.expiry(now.watermark + Span::from_millis(1), now);
        }
        if kept.expires > time {
            kept.timer = Some(kept.expires);
            state.timers.set(domain, kept.expires, (key.clone(), Purpose::Expiry));
        } else {
            state.keys.remove(slot);
        }
    }
}

impl<K: Key, T: Clone, Side: Data, F: ProcessFunction<K, T, Side>> Operator<K, T>
    for ProcessOperator<F, Side>
{
    type Out = F::Output;
    type Side = Side;
    type State = ProcessState<K, F::State, F::Output, Side>;
    type Saved = Saved<F::State>;

    const KEEPS_RECORDS: bool = true;

    fn state(&self) -> Self::State {
        let (keys, expired, timers, hasher, rows) = Default::default();
        ProcessState { keys, expired, timers, hasher, rows }
    }

    fn describe(&self) -> Description {
        let expiry = match self.time_to_live.map(|ttl| ttl.domain) {
            None => "",
            Some(TimeDomain::Event) => ", with expiry by event time",
            Some(TimeDomain::Processing) => ", with expiry by the clock",
        };
        Description {
            parameters: String::new(),
            function: self.detail.clone(),
            strategy: format!("state and timers for each key{expiry}"),
            layout: "states and timers",
        }
    }

    fn held(&self, state: &Self::State) -> Held {
        Held { keys: Some(state.keys.len()), windows: None, next_firing: state.timers.next_event() }
    }

    fn save(&self, state: &Self::State, out: &mut Encoder) -> Flow {
        for (key, kept) in state.keys.iter() {
            let time_to_live = self.time_to_live.filter(|_| kept.expires != NOT_BEGUN);
            let expiry = time_to_live.map(|TimeToLive { domain, span }| Expiry {
                domain,
                at: kept.expires,
                span: Some(span.span),
            });
            if let Some(own) = &kept.state {
                out.entry(key, &Saved::State(own, expiry))?;
            }
        }
        for ((key, expiry), own) in &state.expired {
            out.entry(key, &Saved::Expired(own.as_ref(), *expiry))?;
        }
        let mut own = state
            .timers
            .iter()
            .filter(|(_, _, (_, purpose))| *purpose == Purpose::User);
        own.try_for_each(|(domain, time, (key, _))| {
            out.entry(key, &Saved::<()>::Timer(domain, time))
        })
    }

    fn restore(
        &self,
        state: &mut Self::State,
        (hash, key): (KeyHint, K),
        saved: Self::Saved,
        _watermark: Timestamp,
    ) {
        match saved {
            Saved::Timer(domain, time) => state.timers.set(domain, time, (key, Purpose::User)),
            Saved::State(own, expiry) => {
                let mut kept = Kept { state: Some(own), ..Kept::default() };
                if let Some(time_to_live) = self.time_to_live {
                    let expires = expiry.and_then(|expiry| expiry.under(time_to_live));
                    kept.expires = expires.unwrap_or(NOT_BEGUN);
                    kept.timer = Some(kept.expires);
                    state.timers.set(
                        time_to_live.domain,
                        kept.expires,
                        (key.clone(), Purpose::Expiry),
                    );
                }
                state.keys.slot(hash, key, || kept);
            }
            Saved::Expired(own, expiry) => {
                state
                    .timers
                    .set(TimeDomain::Event, expiry, (key.clone(), Purpose::ForgetExpired));
                state.expired.insert((key, expiry), own);
            }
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
        out: &mut impl Emit<K, F::Output, Side>,
    ) -> Flow {
        let slot = state.keys.get_or_insert(record.hash, record.key, Kept::default).0;
        if let Some(TimeToLive { domain: TimeDomain::Event, .. }) = self.time_to_live {
            Self::expire_before(state, slot, record.time);
        }
        self.call(state, (slot, true), (record.time, now), out, |state, ctx| {
            self.function.on_record(record.value.into_owned(), state, ctx)
        })
    }

    fn watermark<E: Emit<K, F::Output, Side>>(
        &self,
        state: &mut Self::State,
        now: Now,
        out: &mut E,
    ) -> Flow {
        self.fire_timers(state, (TimeDomain::Event, now.watermark), now, out)
    }

    fn alarm(
        &self,
        state: &mut Self::State,
        now: Now,
        out: &mut impl Emit<K, F::Output, Side>,
    ) -> Flow {
        self.fire_timers(state, (TimeDomain::Processing, now.clock), now, out)
    }

    fn next_alarm(&self, state: &Self::State) -> Option<Timestamp> {
        state.timers.next_processing()
    }

    fn count_pending(&self, state: &Self::State, report: &mut Report) {
        let timers = state.timers.iter();
        report.unfired_timers +=
            timers.filter(|(.., (_, purpose))| *purpose == Purpose::User).count() as u64;
    }
}
