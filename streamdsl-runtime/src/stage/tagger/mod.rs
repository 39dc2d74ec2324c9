//! Labels a keyed stage's output with its causes, so that a merge can restore the order that one
//! worker would have produced.

#[cfg(feature = "cluster")]
mod wire;

use std::collections::VecDeque;
use std::ops::Range;

use crate::data::{Data, Key};
use crate::error::Error;
use crate::flow::{Batch, Cx, Flow, Meta, Outlet, Outline, Setup, StageId};
use crate::time::Timestamp;

/// Sorts as the outputs of a single worker would. No two workers make equal tags.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Tag<K> {
    /// The place in the piece of the record or advance. The clock's timers have place 0.
    place: u32,
    pub(super) cause: Cause<K>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Cause<K> {
    Record,
    Timer(i128, K),
    /// The watermark itself, which follows the timers that it fired.
    Watermark(Timestamp),
}

/// Consecutive rows with one tag.
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Run<K> {
    pub(super) tag: Tag<K>,
    pub(super) row: u32,
    pub(super) len: u32,
}

/// Some of one worker's output for one piece.
pub(super) struct Tagged<K, O> {
    pub(super) runs: VecDeque<Run<K>>,
    pub(super) rows: VecDeque<(Timestamp, O)>,
    /// Whether this is the end of the worker's output for the piece.
    pub(super) ends_piece: bool,
    /// What stopped the worker, right after the last run.
    pub(super) failure: Option<Error>,
}

impl<K, O> Default for Tagged<K, O> {
    fn default() -> Self {
        Self { runs: VecDeque::new(), rows: VecDeque::new(), ends_piece: false, failure: None }
    }
}

impl<K: Key, O: Data> Batch for Tagged<K, O> {
    fn clear(&mut self) {
        self.runs.clear();
        self.rows.clear();
        (self.ends_piece, self.failure) = (false, None);
    }
}

/// The workers whose output is merged together with one worker's, and those that take turns at it.
pub(super) struct Crew {
    pub(super) senders: Range<usize>,
    mergers: Range<usize>,
}

impl Crew {
    /// Rows that only go to sinks stay in their process. If they go on to an exchange as well, they
    /// all meet in the first process, so that a key's rows still reach one part of each sink.
    pub(super) fn of(chain: &Outline, setup: &Setup<'_>) -> Self {
        if chain.stays_in_process() {
            return Self { senders: setup.colleagues(), mergers: setup.colleagues() };
        }
        let mergers = if chain.sinks().is_empty() { setup.workers } else { setup.threads };
        Self { senders: 0..setup.workers, mergers: 0..mergers }
    }
}

pub(super) struct Tagger<K, O> {
    part: [Tagged<K, O>; 1],
    outlet: Outlet,
    mergers: Range<usize>,
    /// All workers see the same watermarks, so one of them forwards them.
    forwards_watermarks: bool,
    part_size: usize,
    tag: Tag<K>,
    /// Whether the last run has `tag`.
    in_run: bool,
}

impl<K: Key, O: Data> Tagger<K, O> {
    pub(super) fn new(merge: StageId, crew: Crew, setup: &Setup<'_>) -> Self {
        Self {
            part: Default::default(),
            outlet: Outlet::new(merge, setup),
            mergers: crew.mergers,
            forwards_watermarks: setup.worker == crew.senders.start,
            part_size: setup.batch_size,
            tag: Tag { place: 0, cause: Cause::Record },
            in_run: false,
        }
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, place: u32) {
        (self.tag, self.in_run) = (Tag { place, cause: Cause::Record }, false);
    }

    /// A timer can set an earlier one, which then fires next. It keeps the tag of the latest timer
    /// before it, so that tags never decrease.
    #[inline(always)]
    pub(super) fn firing(&mut self, time: i128, key: &K) {
        if !matches!(&self.tag.cause, Cause::Timer(t, k) if (*t, k) >= (time, key)) {
            (self.tag.cause, self.in_run) = (Cause::Timer(time, key.clone()), false);
        }
    }

    #[inline(always)]
    fn start_run(&mut self, row: u32) {
        self.part[0]
            .runs
            .push_back(Run { tag: self.tag.clone(), row, len: 0 });
        self.in_run = true;
    }

    #[inline(always)]
    pub(super) fn push(&mut self, meta: Meta, value: O, cx: &mut Cx<'_>) -> Flow {
        if !self.in_run {
            self.start_run(meta.row);
        }
        let [part] = &mut self.part;
        part.runs.back_mut().expect("a run was started").len += 1;
        part.rows.push_back((meta.time, value));
        if part.rows.len() < self.part_size {
            Ok(())
        } else {
            self.send(false, cx).and_then(|()| cx.go_on(meta.row))
        }
    }

    #[inline]
    pub(super) fn watermark(&mut self, meta: Meta) {
        if self.forwards_watermarks {
            self.tag.cause = Cause::Watermark(meta.time);
            self.start_run(meta.row);
        }
    }

    pub(super) fn end_piece(&mut self, ends_step: bool, cx: &mut Cx<'_>) -> Flow {
        self.part[0].ends_piece = true;
        self.send(ends_step, cx)
    }

    /// Leaves a failure to the merge, which raises it after everything that comes before it.
    pub(super) fn fail(&mut self, error: Error, cx: &mut Cx<'_>) -> Flow {
        self.start_run(0);
        self.part[0].failure = Some(error);
        self.end_piece(true, cx)
    }

    fn send(&mut self, last: bool, cx: &mut Cx<'_>) -> Flow {
        self.in_run = false;
        let merger = self.mergers.start + (cx.step.number % self.mergers.len() as u64) as usize;
        self.outlet.send(merger, &mut self.part, last, cx)
    }
}
