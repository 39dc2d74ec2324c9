//! Labels a keyed stage's output with its causes, so that a merge can restore the order that one
//! worker would have produced.
//!
//! The rows travel to the merge as they are, unless the chain
//! [encodes before the merge](Consumer::encodes_before_merge). It then runs here, on each key's
//! worker, and only its sinks' bytes travel.

mod tags;
#[cfg(feature = "cluster")]
mod wire;

use std::collections::VecDeque;
use std::ops::Range;

pub(super) use tags::{Cause, Rank, Run, Tags};

use super::sink::writing_worker;
use crate::blame::catch;
use crate::data::{Data, Key};
use crate::error::Error;
use crate::flow::{
    Batch, Consumer, Cx, EncodedPart, Flow, Meta, Outlet, Outline, Setup, StageId, first_heard,
};
use crate::time::Timestamp;

/// So many rows are gathered at a time, and moved on while they are in the nearest cache.
const BLOCK: usize = 256;

/// A part: some of one worker's output for one piece.
pub(super) struct Tagged<K, O> {
    pub(super) tags: Tags<K>,
    /// Empty if the rows are in `encoded`.
    pub(super) rows: VecDeque<(Timestamp, O)>,
    /// One for each sink of a chain that encodes before the merge.
    pub(super) encoded: Vec<Option<EncodedPart>>,
    /// What stopped the worker. The last tag is this failure's, and has no row.
    pub(super) failure: Option<Error>,
}

impl<K, O> Default for Tagged<K, O> {
    fn default() -> Self {
        Self { tags: Tags::default(), rows: VecDeque::new(), encoded: Vec::new(), failure: None }
    }
}

impl<K: Key, O: Data> Batch for Tagged<K, O> {
    fn clear(&mut self) {
        self.tags.clear();
        self.rows.clear();
        self.failure = None;
    }
}

/// The workers whose output is merged together with one worker's, and those that can merge it.
pub(super) struct MergeGroup {
    pub(super) senders: Range<usize>,
    mergers: Range<usize>,
}

impl MergeGroup {
    /// Rows that only go to sinks stay in their process. If they go on to an exchange as well, they
    /// all meet in the first process, so that a key's rows still reach one part of each sink.
    pub(super) fn of(chain: &Outline, setup: &Setup<'_>) -> Self {
        if chain.stays_in_process() {
            return Self { senders: setup.colleagues(), mergers: setup.colleagues() };
        }
        let mergers = if chain.sinks().is_empty() { setup.workers } else { setup.threads };
        Self { senders: 0..setup.workers, mergers: 0..mergers }
    }

    /// The mergers that write none of the chain's sinks, if there are any.
    fn without_writers(&self, chain: &Outline, setup: &Setup<'_>) -> Option<Vec<usize>> {
        let writers = Vec::from_iter(chain.sinks().iter().map(|&to| writing_worker(to, setup)));
        let others = self.mergers.clone().filter(|worker| !writers.contains(worker));
        Some(Vec::from_iter(others)).filter(|others| !others.is_empty())
    }
}

pub(super) struct Tagger<K, O> {
    /// The latest rows, until they are encoded or moved to the part. Their tags are in the part.
    block: Vec<(Timestamp, O)>,
    block_size: usize,
    part: [Tagged<K, O>; 1],
    part_size: usize,
    outlet: Outlet,
    /// They take turns, a step each.
    mergers: Vec<usize>,
    /// The earliest watermark to pass on. All workers see the same ones, so only one passes any on.
    first_forwarded: Option<Timestamp>,
    /// That in the piece of the present record or advance. The clock's timers have place 0.
    place: u32,
    /// Whether a timer has fired at this place.
    is_firing: bool,
    /// The latest time of such a timer.
    timer: i128,
    /// Whether that timer's key is staged. If not, it is the last key of the part.
    is_key_staged: bool,
    /// Whether the next row belongs to the last run.
    in_run: bool,
    /// Whether the part's last tag is that of a row on which the chain has failed.
    has_failed_row: bool,
}

impl<K: Key, O: Data> Tagger<K, O> {
    pub(super) fn new<C: Consumer<O>>(
        chain: &C,
        state: &mut C::State,
        (merge, group): (StageId, MergeGroup),
        setup: &Setup<'_>,
    ) -> Self {
        let mut mergers = Vec::from_iter(group.mergers.clone());
        let mut forwards_watermarks = setup.worker == group.senders.start;
        if chain.encodes_before_merge() {
            chain.each_sink(state, &mut |sink| sink.keep_rows());
            // Writing costs at least as much as this merge, so a writer has its share of the work.
            mergers = group.without_writers(&chain.outline(), setup).unwrap_or(mergers);
            forwards_watermarks = false;
        }
        let block_size = setup.batch_size.min(BLOCK);
        Self {
            block: Vec::with_capacity(block_size),
            block_size,
            part: Default::default(),
            part_size: setup.batch_size,
            outlet: Outlet::new(merge, setup),
            mergers,
            first_forwarded: forwards_watermarks.then(|| first_heard(chain.grid(setup.grids))),
            place: 0,
            is_firing: false,
            timer: 0,
            is_key_staged: false,
            in_run: false,
            has_failed_row: false,
        }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, place: u32) {
        (self.place, self.is_firing, self.in_run) = (place, false, false);
    }

    /// A timer can set an earlier one for its key, which then fires next. That one keeps the tag of
    /// the timer before it, so that tags never decrease.
    #[inline(always)]
    pub(super) fn firing(&mut self, time: i128, key: &K) {
        if self.is_firing && time < self.timer {
            return;
        }
        self.part[0].tags.keys.stage(key);
        self.is_key_staged = true;
        if !self.is_firing || time > self.timer {
            (self.is_firing, self.timer, self.in_run) = (true, time, false);
        }
    }

    /// Takes a row. If it returns `true`, `pass_on` must be called before the next.
    #[inline(always)]
    pub(super) fn push(&mut self, meta: Meta, value: O) -> bool {
        self.tag_row(meta.row);
        self.block.push((meta.time, value));
        self.block.len() >= self.block_size
    }

    #[inline(always)]
    fn tag_row(&mut self, origin: u32) {
        if !self.in_run {
            let rank = if self.is_firing {
                Rank::new(self.place, Cause::Timer, self.timer)
            } else {
                Rank::new(self.place, Cause::Record, 0)
            };
            self.start_run(rank, origin);
            self.in_run = true;
        }
        if self.is_firing {
            let keys = &mut self.part[0].tags.keys;
            if !std::mem::take(&mut self.is_key_staged) {
                keys.stage_last();
            }
            keys.commit();
        }
    }

    #[inline(always)]
    fn start_run(&mut self, rank: Rank, origin: u32) {
        let tags = &mut self.part[0].tags;
        let (first_row, first_key) = (tags.rows + self.block.len() as u32, tags.keys.len() as u32);
        tags.runs.push(Run { rank, origin, first_row, first_key });
    }

    #[inline]
    pub(super) fn watermark(&mut self, meta: Meta) {
        if self.first_forwarded.is_some_and(|first| meta.time >= first) {
            self.start_run(Rank::new(self.place, Cause::Watermark, meta.time.wide()), meta.row);
            self.in_run = false;
        }
    }

    /// Empties the block, and sends the part if that has filled it.
    #[inline(never)]
    pub(super) fn pass_on<C: Consumer<O>>(
        &mut self,
        chain: &C,
        state: &mut C::State,
        origin: u32,
        cx: &mut Cx<'_>,
    ) -> Flow {
        self.empty_block(chain, state, cx)?;
        let tags = &self.part[0].tags;
        if (tags.rows as usize) < self.part_size {
            return Ok(());
        }
        // The timer may have more rows to come, which the next part needs its key for.
        let key = tags.keys.as_slice().last().filter(|_| self.is_firing).cloned();
        self.send(chain, state, false, cx)?;
        if let Some(key) = key {
            self.firing(self.timer, &key);
        }
        cx.go_on(origin)
    }

    pub(super) fn end_piece<C: Consumer<O>>(
        &mut self,
        chain: &C,
        state: &mut C::State,
        ends_step: bool,
        cx: &mut Cx<'_>,
    ) -> Flow {
        self.empty_block(chain, state, cx)?;
        self.begin(0);
        self.part[0].tags.ends_piece = true;
        self.send(chain, state, ends_step, cx)
    }

    /// Leaves a failure to the merge, which raises it after everything that comes before it.
    pub(super) fn fail<C: Consumer<O>>(
        &mut self,
        chain: &C,
        state: &mut C::State,
        error: Error,
        cx: &mut Cx<'_>,
    ) -> Flow {
        // The block's rows came before the failure, so one that the chain fails on takes its place.
        let error = self.empty_block(chain, state, cx).err().unwrap_or(error);
        if !self.has_failed_row {
            // The merge can take this origin for all workers' rows of the firing.
            self.tag_row(error.row().unwrap_or(0));
            self.part[0].tags.rows += 1;
        }
        let [part] = &mut self.part;
        (part.failure, part.tags.ends_piece) = (Some(error), false);
        self.send(chain, state, true, cx)
    }

    fn empty_block<C: Consumer<O>>(
        &mut self,
        chain: &C,
        state: &mut C::State,
        cx: &mut Cx<'_>,
    ) -> Flow {
        if self.block.is_empty() {
            return Ok(());
        }
        let [Tagged { tags, rows, .. }] = &mut self.part;
        let first = tags.rows;
        tags.rows += self.block.len() as u32;
        if !chain.encodes_before_merge() {
            rows.extend(self.block.drain(..));
            return Ok(());
        }
        let Err(mut error) = catch(|| encode_block(chain, state, &mut self.block, first, cx))
        else {
            return Ok(());
        };
        // A fork may still hold earlier rows. Each failure empties a fork's buffer, so this ends.
        while let Err(other) = catch(|| chain.flush(state, cx)) {
            error = std::cmp::min_by_key(error, other, Error::row);
        }
        self.has_failed_row = true;
        let origin = tags.end_with(error.row().unwrap_or(first));
        Err(error.moved_to_row(origin))
    }

    fn send<C: Consumer<O>>(
        &mut self,
        chain: &C,
        state: &mut C::State,
        last: bool,
        cx: &mut Cx<'_>,
    ) -> Flow {
        if chain.encodes_before_merge() {
            let [Tagged { tags, encoded, .. }] = &mut self.part;
            let mut sinks = 0;
            chain.each_sink(state, &mut |sink| {
                if sinks == encoded.len() {
                    encoded.push(None);
                }
                sink.hand_over(tags.rows, &mut encoded[sinks]);
                sinks += 1;
            });
        }
        self.in_run = false;
        let merger = self.mergers[(cx.step.number % self.mergers.len() as u64) as usize];
        self.outlet.send(merger, &mut self.part, last, cx)
    }
}

/// Runs the chain on rows whose indices in their part count from `first`.
#[inline(never)]
fn encode_block<O, C: Consumer<O>>(
    chain: &C,
    state: &mut C::State,
    block: &mut Vec<(Timestamp, O)>,
    first: u32,
    cx: &mut Cx<'_>,
) -> Flow {
    for ((time, value), row) in block.drain(..).zip(first..) {
        chain.record(state, Meta { time, row }, value, cx)?;
    }
    chain.flush(state, cx)
}
