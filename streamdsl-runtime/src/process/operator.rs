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
use crate::state::{KeyHasher, KeyTable, Lead, Lookups, Slot, Timers};
use crate::time::{Grid, Span, TimeDomain, Timestamp};

/// Whose timer it is. At one time, the user's fires first, and still finds the state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    User,
    Expiry,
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
    keys: KeyTable<K, Kept<S>>,
    timers: Timers<(K, Purpose)>,
    hasher: KeyHasher,
    rows: Vec<Split<O, Side>>,
}

/// What a checkpoint has for a key.
#[derive(Serialize, Deserialize)]
pub enum Saved<S> {
    /// With its expiry and the timer for that, if it has a time to live.
    State(S, Option<(Timestamp, Timestamp)>),
    Timer(TimeDomain, Timestamp),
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
        Self { state: None, expires: Timestamp::MIN, timer: None }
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
        let emit = |row| match row {
            Split::Main(row) => out.emit(time, row),
            Split::Side(row) if self.side_is_late => out.late(time, row),
            Split::Side(row) => out.side(time, row),
        };
        buffered(rows, emit, |out| {
            method(&mut kept.state, &mut Context { key, time, now, timers, out: out.reborrow() })
        })?
        .map_err(Error::function)?;

        match (self.time_to_live, &kept.state) {
            (Some(TimeToLive { domain, span }), Some(_)) if is_record || kept.timer.is_none() => {
                // A timer on the clock fires once its millisecond is over.
                let from = if domain == TimeDomain::Event {
                    time
                } else {
                    now.clock - Span::from_millis(1)
                };
                kept.expires = kept.expires.max(from + span.span);
                if kept.timer.is_none() {
                    kept.timer = Some(kept.expires);
                    timers.set(domain, kept.expires, (key.clone(), Purpose::Expiry));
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
            let slot = state.keys.slot(state.hasher.hash(&key), key, Kept::default);
            if purpose == Purpose::User {
                let stamp = match domain {
                    TimeDomain::Event => time,
                    TimeDomain::Processing => now.watermark + Span::from_millis(1),
                };
                self.call(state, (slot, false), (stamp, now), out, |state, ctx| {
                    self.function.on_timer(domain, time, state, ctx)
                })?;
                continue;
            }
            let (key, kept) = state.keys.at(slot);
            if kept.expires > time {
                kept.timer = Some(kept.expires);
                state.timers.set(domain, kept.expires, (key.clone(), Purpose::Expiry));
            } else {
                state.keys.remove(slot);
            }
        }
        Ok(())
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
        let (keys, timers, hasher, rows) = Default::default();
        ProcessState { keys, timers, hasher, rows }
    }

    fn describe(&self) -> Description {
        let parameters = match self.time_to_live.map(|ttl| ttl.domain) {
            None => "",
            Some(TimeDomain::Event) => "expiry by event time",
            Some(TimeDomain::Processing) => "expiry by the clock",
        };
        Description {
            parameters: parameters.into(),
            function: self.detail.clone(),
            strategy: "state and timers for each key".into(),
            layout: "states and timers",
        }
    }

    fn held(&self, state: &Self::State) -> Held {
        Held { keys: Some(state.keys.len()), windows: None, next_firing: state.timers.next_event() }
    }

    fn save(&self, state: &Self::State, out: &mut Encoder) -> Flow {
        for (key, kept) in state.keys.iter() {
            let expiry = kept.timer.map(|timer| (kept.expires, timer));
            kept.state
                .iter()
                .try_for_each(|state| out.entry(key, &Saved::State(state, expiry)))?;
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
        (hash, key): (Lead, K),
        saved: Self::Saved,
        _watermark: Timestamp,
    ) {
        match saved {
            Saved::Timer(domain, time) => state.timers.set(domain, time, (key, Purpose::User)),
            Saved::State(saved, expiry) => {
                if let Some((TimeToLive { domain, .. }, (_, timer))) = self.time_to_live.zip(expiry)
                {
                    state.timers.set(domain, timer, (key.clone(), Purpose::Expiry));
                }
                let (expires, timer) = expiry.unzip();
                state.keys.slot(hash, key, || Kept {
                    state: Some(saved),
                    expires: expires.unwrap_or(Timestamp::MIN),
                    timer,
                });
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
