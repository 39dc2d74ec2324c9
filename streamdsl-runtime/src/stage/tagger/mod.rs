//! Tags a keyed stage's output with its causes, so that a merge can restore the order that one worker would
//! have produced. `tags` defines the tags, and `wire` encodes tagged rows for another process.
//!
//! The rows travel to the merge as they are, unless the chain [encodes before the
//! merge](Consumer::encodes_before_merge). Such a chain runs here, on each key's worker, and only its
//! sinks' bytes travel.

mod tags;
#[cfg(feature = "cluster")]
mod wire;

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::Range;

pub(super) use tags::{Cause, Rank, TaggedRun, Tags};

use super::sink::writing_worker;
use crate::base::{Data, Error, Key, Result, catch};
use crate::dataflow::{
    Batch, Consumer, EncodedPart, Meta, Outlet, Outline, Setup, StageId, StepContext, Stride,
    first_relevant_watermark,
};
use crate::time::Timestamp;

/// How many rows are gathered before they are moved to the part. That many stay in the L1 cache.
const BLOCK: usize = 256;

/// The batch that travels to a merge, called a *part*: some or all of one worker's output for one piece.
pub(super) struct Tagged<K, O> {
    pub(super) tags: Tags<K>,
    /// The rows with their timestamps. It is empty if the rows are in `encoded`.
    pub(super) rows: VecDeque<(Timestamp, O)>,
    /// The encoded rows for each sink, if the chain encodes before the merge.
    pub(super) encoded: Vec<Option<EncodedPart>>,
    /// The error that stopped the worker, if any. The last tag then belongs to this failure, and has no
    /// row.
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

/// The workers whose output is merged into one sequence (`senders`), and those that may merge it
/// (`mergers`).
pub(super) struct MergeGroup {
    pub(super) senders: Range<usize>,
    mergers: Range<usize>,
}

impl MergeGroup {
    /// The group that this worker is in. Rows that only go to sinks stay in their process. Rows that go to
    /// an exchange are merged across all processes. If they go to sinks as well, that happens in the first
    /// process, so that a key's rows still reach one part of each sink.
    pub(super) fn of(chain: &Outline, setup: &Setup<'_>) -> Self {
        if chain.stays_in_process() {
            return Self { senders: setup.local_workers(), mergers: setup.local_workers() };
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

/// Tags one worker's output of a keyed stage, and sends it to the merge in parts.
pub(super) struct Tagger<K, O> {
    /// Whether the chain encodes before the merge, and so runs on this worker.
    pub(super) runs_chain: bool,
    /// Whether the chain is running now. If it fails, the error's row is an index in the part, and must be
    /// turned back into a source row.
    is_in_chain: bool,
    /// Unless the chain runs here: the latest rows, until they are moved to the part. Their tags are in the
    /// part already.
    block: Vec<(Timestamp, O)>,
    block_size: usize,
    /// The part being filled. It is an array because an outlet sends a slice of batches.
    part: [Tagged<K, O>; 1],
    /// How many rows fill a part. It adapts to the time that the rows take.
    part_size: Stride,
    outlet: Outlet,
    /// The workers that merge. They take turns, a step each.
    mergers: Vec<usize>,
    /// The earliest watermark to pass on, or `None` to pass on none. All senders see the same watermarks,
    /// so only the first passes any on.
    first_forwarded: Option<Timestamp>,
    /// The place in the piece of the present record or advance. Processing-time timers have place 0.
    place: u32,
    /// Whether a timer has fired at this place.
    is_firing: bool,
    /// The latest time of a timer that has fired at this place.
    timer: i128,
    /// Whether the firing timer's key is staged in the part's keys. If not, it is the part's last key.
    is_key_staged: bool,
    /// Whether the next row belongs to the last run.
    in_run: bool,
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
        let runs_chain = chain.encodes_before_merge();
        if runs_chain {
            chain.each_sink(state, &mut |sink| sink.keep_rows());
            // Writing costs at least as much as this merge, so a writer has its share of the work.
            mergers = group.without_writers(&chain.outline(), setup).unwrap_or(mergers);
            forwards_watermarks = false;
        }
        let block_size = setup.batch_size.min(BLOCK);
        Self {
            runs_chain,
            is_in_chain: false,
            block: Vec::with_capacity(block_size),
            block_size,
            part: Default::default(),
            part_size: Stride::new(setup.batch_size),
            outlet: Outlet::new(merge, setup),
            mergers,
            first_forwarded: forwards_watermarks
                .then(|| first_relevant_watermark(chain.grid(setup.grids))),
            place: 0,
            is_firing: false,
            timer: 0,
            is_key_staged: false,
            in_run: false,
        }
    }

    /// Makes the record or advance at `place` the cause of the rows that follow.
    #[inline(always)]
    pub(super) fn begin(&mut self, place: u32) {
        (self.place, self.is_firing, self.in_run) = (place, false, false);
    }

    /// Makes a timer the cause of the rows that follow. A timer can set an earlier one for its key, which
    /// then fires next. The earlier timer keeps the tag of the one that set it, so that tags never
    /// decrease.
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

    /// Takes a row for the merge. If it returns `true`, `pass_on` must be called before the next.
    #[inline(always)]
    pub(super) fn push(&mut self, meta: Meta, value: O) -> bool {
        // With no cleanup on unwind and no call to grow, the row is built in its place in the block.
        let value = ManuallyDrop::new(value);
        self.tag_row(meta.row);
        assert!(self.block.len() < self.block.capacity());
        self.block.push((meta.time, ManuallyDrop::into_inner(value)));
        self.block.len() >= self.block_size
    }

    /// Replaces `push` if the chain runs here. Tags a row that the caller will give to the chain, and
    /// returns the row's index in the part, which the chain must get as `Meta::row`.
    #[inline(always)]
    pub(super) fn enter_chain(&mut self, origin: u32) -> u32 {
        self.tag_row(origin);
        self.is_in_chain = true;
        self.part[0].tags.rows - 1
    }

    /// Called once the chain has taken the row. If this returns `true`, `pass_on` must be called before the
    /// next.
    #[inline(always)]
    pub(super) fn leave_chain(&mut self) -> bool {
        self.is_in_chain = false;
        self.is_full()
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.part[0].tags.rows as usize >= self.part_size.rows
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
        self.part[0].tags.rows += 1;
    }

    #[inline(always)]
    fn start_run(&mut self, rank: Rank, origin: u32) {
        let tags = &mut self.part[0].tags;
        let (first_row, first_key) = (tags.rows, tags.keys.len() as u32);
        tags.runs.push(TaggedRun { rank, origin, first_row, first_key });
    }

    #[inline]
    pub(super) fn watermark(&mut self, meta: Meta) {
        if self.first_forwarded.is_some_and(|first| meta.time >= first) {
            self.start_run(Rank::new(self.place, Cause::Watermark, meta.time.wide()), meta.row);
            self.in_run = false;
        }
    }

    /// Moves the latest rows to the part, and sends the part if it is full.
    #[inline(never)]
    pub(super) fn pass_on<C: Consumer<O>>(
        &mut self,
        chain: &C,
        state: &mut C::State,
        origin: u32,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.flush(chain, state, cx)?;
        if !self.is_full() {
            return Ok(());
        }
        self.part_size.end(cx)?;
        let tags = &self.part[0].tags;
        // The firing timer may have more rows to come, so the next part needs its key.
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
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.flush(chain, state, cx)?;
        self.begin(0);
        self.part[0].tags.ends_piece = true;
        self.send(chain, state, ends_step, cx)
    }

    /// Sends a failure to the merge, which raises it after all the output that comes before it.
    pub(super) fn fail<C: Consumer<O>>(
        &mut self,
        chain: &C,
        state: &mut C::State,
        mut error: Error,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        let mut of_chain = self.is_in_chain;
        // A fork may still hold earlier rows. If the chain fails on one of them, that failure comes first
        // and replaces this one. Each failure empties a fork's buffer, so the loop ends.
        while let Err(other) = catch(|| self.flush(chain, state, cx)) {
            error = if of_chain { std::cmp::min_by_key(error, other, Error::row) } else { other };
            of_chain = true;
        }
        if of_chain {
            let origin = self.part[0].tags.end_with(error.row().unwrap_or(u32::MAX));
            error = error.moved_to_row(origin);
        } else {
            // The tag needs the true source row: the merge may use it for all workers' rows of the firing.
            self.tag_row(error.row().unwrap_or(0));
        }
        let [part] = &mut self.part;
        (part.failure, part.tags.ends_piece) = (Some(error), false);
        self.send(chain, state, true, cx)
    }

    /// Moves the gathered rows to the part or, if the chain runs here, flushes the chain to its sinks.
    fn flush<C: Consumer<O>>(
        &mut self,
        chain: &C,
        state: &mut C::State,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.part[0].rows.extend(self.block.drain(..));
        if self.runs_chain {
            self.is_in_chain = true;
            chain.flush(state, cx)?;
            self.is_in_chain = false;
        }
        Ok(())
    }

    fn send<C: Consumer<O>>(
        &mut self,
        chain: &C,
        state: &mut C::State,
        last: bool,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if self.runs_chain {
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
