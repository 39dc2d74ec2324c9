//! Tumbling and sliding event-time windows under their default rules.
//!
//! State is kept by window and then by key, so a watermark touches only what is due. If the
//! aggregate is commutative, a record goes into one pane, which all of its windows share.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::function::{AccOf, Call};
use super::geometry::{Ends, Geometry};
use super::panes::{Combined, Panes, RunningTotal, TwoStacks};
use super::{Firing, TimeWindow, Timing, Window, WindowFunction};
use crate::aggregate::{Accumulate, Class};
use crate::checkpoint::Encoder;
use crate::data::{Data, Key};
use crate::flow::{Flow, Held};
use crate::operator::{Description, Emit, Keyed, Now, Operator};
use crate::report::Report;
use crate::state::{KeyHint, KeyedState, Lookups, Slot};
use crate::time::{Grid, Timestamp};

pub(super) struct Aligned<F, const OVERLAPS: bool> {
    pub(super) geometry: Geometry,
    pub(super) function: F,
}

pub struct AlignedState<K, Acc: Clone, O> {
    open: OpenPanes<K, Acc>,
    /// At most one of these two is used, by the aggregate's class.
    totals: Panes<K, Acc, RunningTotal<Acc>>,
    stacks: Panes<K, Acc, TwoStacks<Acc>>,
    /// The end of the next window, while closed panes are left.
    next_end: Option<i128>,
    scratch: Scratch<O>,
    between_windows: u64,
    partly_late: u64,
}

/// What a checkpoint has for a key. The numbers are the ends of a pane's first and last window.
#[derive(Serialize, Deserialize)]
pub enum Saved<Acc> {
    Open(i128, i128, Acc),
    /// A pane that is in the running total.
    Closed(i128, Acc),
    /// They are kept as they are, since adding floats up anew could round them otherwise.
    Stacks(TwoStacks<Acc>),
}

struct Scratch<O> {
    order: Vec<Slot>,
    rows: Vec<O>,
}

/// The panes that take records. Without sharing, each is one whole window.
struct OpenPanes<K, Acc> {
    by_ends: BTreeMap<Ends, usize>,
    tables: Vec<KeyedState<K, Acc>>,
    free: Vec<usize>,
    /// The two panes used last, since disorder makes records alternate around a boundary.
    recent: [Recent; 2],
}

#[derive(Clone, Copy)]
struct Recent {
    from: Timestamp,
    to: Timestamp,
    table: usize,
}

impl Recent {
    const NONE: Self = Self { from: Timestamp::MAX, to: Timestamp::MIN, table: 0 };

    #[inline(always)]
    fn holds(&self, time: Timestamp) -> bool {
        self.from <= time && time <= self.to
    }
}

impl<K: Key, Acc> OpenPanes<K, Acc> {
    fn table(&mut self, ends: Ends) -> usize {
        *self.by_ends.entry(ends).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.tables.push(KeyedState::default());
                self.tables.len() - 1
            })
        })
    }

    /// Closes the next pane that is part of the window ending at `end`. The caller must drain it.
    fn close(&mut self, end: i128) -> Option<(Ends, &mut KeyedState<K, Acc>)> {
        let (ends, table) = self
            .by_ends
            .first_entry()
            .filter(|e| e.key().first <= end)?
            .remove_entry();
        self.free.push(table);
        self.recent = [Recent::NONE; 2];
        Some((ends, &mut self.tables[table]))
    }
}

impl<F, const OVERLAPS: bool> Aligned<F, OVERLAPS> {
    const fn class<K, T: Data>() -> Class
    where
        F: WindowFunction<K, TimeWindow, T>,
    {
        if OVERLAPS { F::Keeps::CLASS } else { Class::InOrder }
    }

    #[inline(always)]
    fn add<K: Key, T: Data>(
        &self,
        table: &mut KeyedState<K, AccOf<F, K, TimeWindow, T>>,
        hash: KeyHint,
        key: &K,
        value: Cow<'_, T>,
    ) where
        F: WindowFunction<K, TimeWindow, T>,
    {
        let keeps = self.function.keeps();
        keeps.add(table.get_or_insert(hash, key, || keeps.create()).2, value);
    }

    /// A record for another pane than the recent ones, or for several, or for none.
    #[inline(never)]
    fn place<K: Key, T: Data>(
        &self,
        state: &mut AlignedState<K, AccOf<F, K, TimeWindow, T>, F::Out>,
        record: Keyed<'_, K, T>,
        watermark: Timestamp,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Flow
    where
        F: WindowFunction<K, TimeWindow, T>,
    {
        let (Keyed { time, hash, key, value }, open) = (record, &mut state.open);
        let all = self.geometry.ends(time);
        let mut ends = self.geometry.still_open(all, watermark);
        if ends.first > ends.last {
            if time <= watermark {
                return out.late(time, value.into_owned());
            }
            state.between_windows += 1;
            return Ok(());
        }
        let is_partly_late = ends.first > all.first;
        state.partly_late += u64::from(is_partly_late);
        let is_shared = const { !matches!(Self::class::<K, T>(), Class::InOrder) };
        let table = if is_shared || ends.first == ends.last {
            let ((from, to), table) = (self.geometry.slice(all), open.table(ends));
            // The next record that is as late must come here too, to be counted.
            if !is_partly_late {
                open.recent = [Recent { from, to, table }, open.recent[0]];
            }
            table
        } else {
            let last = ends.last;
            ends.last -= 1;
            for end in self.geometry.each_end(ends) {
                let table = open.table(Ends { first: end, last: end });
                self.add(&mut open.tables[table], hash, key, Cow::Borrowed(&value));
            }
            open.table(Ends { first: last, last })
        };
        self.add(&mut open.tables[table], hash, key, value);
        Ok(())
    }

    /// Emits one key's row for the window that ends at `end`.
    #[inline(always)]
    fn fire<K: Key, T: Data>(
        &self,
        (end, firing): (i128, Firing<TimeWindow>),
        key: &K,
        acc: &AccOf<F, K, TimeWindow, T>,
        buffer: &mut Vec<F::Out>,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Flow
    where
        F: WindowFunction<K, TimeWindow, T>,
    {
        out.firing(end - 1, key);
        self.function.fire(
            acc,
            Call { key, firing, buffer },
            #[inline(always)]
            |row| out.emit(firing.max_timestamp(), row),
        )
    }

    /// Fires a window from shared panes, and says whether any are left for the next.
    #[inline(always)]
    fn fire_shared<
        K: Key,
        T: Data,
        C: Combined<AccOf<F, K, TimeWindow, T>>,
        E: Emit<K, F::Out, T>,
    >(
        &self,
        due: (i128, Firing<TimeWindow>),
        open: &mut OpenPanes<K, AccOf<F, K, TimeWindow, T>>,
        panes: &mut Panes<K, AccOf<F, K, TimeWindow, T>, C>,
        Scratch { order, rows }: &mut Scratch<F::Out>,
        out: &mut E,
    ) -> Result<bool, crate::error::Error>
    where
        F: WindowFunction<K, TimeWindow, T>,
    {
        let keeps = self.function.keeps();
        while let Some((ends, pane)) = open.close(due.0) {
            panes.close(keeps, pane, ends.last);
        }
        panes.keys.sweep(
            E::ORDERED.then_some(order),
            #[inline(always)]
            |key, combined| {
                combined.total(
                    keeps,
                    #[inline(always)]
                    |acc| self.fire(due, key, acc, rows, out),
                )
            },
        )?;
        panes.expire(keeps, due.0);
        Ok(panes.keys.len() > 0)
    }
}

impl<K: Key, T: Data, F, const OVERLAPS: bool> Operator<K, T> for Aligned<F, OVERLAPS>
where
    F: WindowFunction<K, TimeWindow, T>,
{
    type Out = F::Out;
    type Side = T;
    type State = AlignedState<K, AccOf<F, K, TimeWindow, T>, F::Out>;
    type Saved = Saved<AccOf<F, K, TimeWindow, T>>;

    const KEEPS_RECORDS: bool = F::Keeps::KEEPS_RECORDS;

    fn state(&self) -> Self::State {
        // `Recent::NONE` points at table 0, for prefetching.
        let (tables, free) = (vec![KeyedState::default()], vec![0]);
        AlignedState {
            open: OpenPanes { by_ends: BTreeMap::new(), tables, free, recent: [Recent::NONE; 2] },
            totals: Panes::default(),
            stacks: Panes::default(),
            next_end: None,
            scratch: Scratch { order: Vec::new(), rows: Vec::new() },
            between_windows: 0,
            partly_late: 0,
        }
    }

    fn describe(&self) -> Description {
        let name = self.function.keeps().name();
        let strategy = match (Self::class::<K, T>(), name) {
            _ if !OVERLAPS => "per window: tumbling windows do not overlap".into(),
            (Class::Invertible, Some(name)) => {
                format!("running total of panes: `{name}` is invertible")
            }
            (Class::Commutative, Some(name)) => {
                format!("shared panes: `{name}` is commutative, but has no exact inverse")
            }
            (_, Some(name)) => format!("per window: `{name}` is order-sensitive"),
            (_, None) => "per window: only a commutative `#[aggregate]` can share panes".into(),
        };
        Description {
            parameters: self.geometry.describe(OVERLAPS),
            function: name.unwrap_or_default().into(),
            strategy,
            layout: match Self::class::<K, T>() {
                Class::InOrder => "whole windows",
                Class::Commutative => "shared panes",
                Class::Invertible => "running totals",
            },
        }
    }

    fn held(&self, state: &Self::State) -> Held {
        let AlignedState { open, totals, stacks, next_end, .. } = state;
        let sizes = || open.by_ends.values().map(|&table| open.tables[table].len());
        let closed = totals.keys.len() + stacks.keys.len();
        let next_end = next_end.or(open.by_ends.first_key_value().map(|(ends, _)| ends.first));
        Held {
            keys: Some(sizes().fold(closed, usize::max)),
            windows: Some(closed + sizes().sum::<usize>()),
            next_firing: next_end.map(|end| self.geometry.window(end).max_timestamp()),
        }
    }

    fn save(&self, state: &Self::State, out: &mut Encoder) -> Flow {
        for (&Ends { first, last }, &table) in &state.open.by_ends {
            state.open.tables[table]
                .iter()
                .try_for_each(|(key, acc)| out.entry(key, &Saved::Open(first, last, acc)))?;
        }
        state
            .totals
            .closed()
            .try_for_each(|(key, last, acc)| out.entry(key, &Saved::Closed(last, acc)))?;
        state
            .stacks
            .keys
            .iter()
            .try_for_each(|(key, stacks)| out.entry(key, &Saved::Stacks(stacks.borrowed())))
    }

    fn restore(
        &self,
        state: &mut Self::State,
        (hash, key): (KeyHint, K),
        saved: Self::Saved,
        watermark: Timestamp,
    ) {
        match saved {
            Saved::Open(first, last, acc) => {
                let table = state.open.table(Ends { first, last });
                state.open.tables[table].slot(hash, key, || acc);
                return;
            }
            Saved::Closed(last, acc) => {
                state.totals.restore(self.function.keeps(), (hash, &key), last, acc)
            }
            Saved::Stacks(stacks) => state.stacks.restore((hash, key), stacks),
        }
        state.next_end = Some(self.geometry.next_end(watermark));
    }

    fn grid(&self) -> Grid {
        self.geometry.grid()
    }

    #[inline(always)]
    fn lookups<'s>(&self, state: &'s Self::State) -> Option<Lookups<'s>> {
        Some(state.open.tables[state.open.recent[0].table].lookups())
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        record: Keyed<'_, K, T>,
        now: Now,
        out: &mut impl Emit<K, F::Out, T>,
    ) -> Flow {
        let recent = &mut state.open.recent;
        if !recent[0].holds(record.time) {
            std::hint::cold_path();
            if !recent[1].holds(record.time) {
                let Keyed { time, hash, key, value } = record;
                return self.place(state, Keyed { time, hash, key, value }, now.watermark, out);
            }
            recent.swap(0, 1);
        }
        let table = &mut state.open.tables[recent[0].table];
        self.add(table, record.hash, record.key, record.value);
        Ok(())
    }

    #[inline(always)]
    fn watermark<E: Emit<K, F::Out, T>>(
        &self,
        state: &mut Self::State,
        now: Now,
        out: &mut E,
    ) -> Flow {
        let AlignedState { open, totals, stacks, next_end, scratch, .. } = state;
        while let Some(end) =
            next_end.or(open.by_ends.first_key_value().map(|(ends, _)| ends.first))
        {
            let window = self.geometry.window(end);
            if window.max_timestamp() > now.watermark {
                break;
            }
            let due = (end, Firing { window, watermark: now.watermark, timing: Timing::OnTime });
            let more = if const { matches!(Self::class::<K, T>(), Class::Invertible) } {
                self.fire_shared(due, open, totals, scratch, out)?
            } else if const { matches!(Self::class::<K, T>(), Class::Commutative) } {
                self.fire_shared(due, open, stacks, scratch, out)?
            } else {
                let (_, table) = open.close(end).expect("the window that is due is open");
                let Scratch { order, rows } = scratch;
                table.sweep(E::ORDERED.then_some(order), |key, acc| {
                    self.fire(due, key, acc, rows, out)
                })?;
                table.drain();
                false
            };
            *next_end = more.then(|| end + i128::from(self.geometry.slide()));
        }
        Ok(())
    }

    fn count_losses(&self, state: &Self::State, report: &mut Report) {
        report.between_windows += state.between_windows;
        report.partly_late += state.partly_late;
    }
}
