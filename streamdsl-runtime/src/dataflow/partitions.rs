//! Event time in a source whose partitions are read side by side.
//!
//! A chunk holds records of one partition. Any worker stamps them, and reports the newest timestamp
//! here. A step may move time only as far as every other partition had got when it started, and all
//! that had been reported by then was in earlier steps.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::dataflow::{ChunkKeys, TableUse};
use crate::time::{Span, Timestamp};

/// One partition of a source, in a job's status.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartitionStatus {
    /// As in `topic clicks, partition 0`.
    pub name: Arc<str>,
    /// The offset of the next message.
    pub offset: i64,
    /// How many offsets that is from the partition's end, if that is known.
    pub lag: Option<u64>,
    /// The greatest timestamp that it has had in this run.
    pub newest: Option<Timestamp>,
    /// Whether the watermark does not wait for it, since it is idle or has been read to its end.
    pub is_idle: bool,
    /// Whether it is not being read, since it is too far ahead of another.
    pub is_paused: bool,
}

impl fmt::Display for PartitionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.newest {
            Some(newest) => write!(f, "{}, which is at {newest}", self.name)?,
            None => write!(f, "{}, which has had no record", self.name)?,
        }
        self.lag.map_or(Ok(()), |lag| write!(f, ", with a lag of {lag}"))
    }
}

#[derive(Default)]
pub struct Partitions(Mutex<PartitionTable>);

#[derive(Default)]
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub(crate) struct PartitionTable {
    pub(crate) all: Vec<PartitionState>,
    /// For each `event_time` that reads this source, how far its steps have moved time.
    announced: Vec<Timestamp>,
    /// How far time has gone on by the clock, while every partition is idle.
    pub(crate) quiet: Span,
    /// The slowest of the partitions that have messages waiting.
    pub(crate) behind: Option<Timestamp>,
    pub(crate) has_caught_up: bool,
    pub(crate) has_ended: bool,
    pub(crate) table_use: TableUse,
    /// For a lookup's table: those of the chunk that has just been polled, until its step begins.
    pub(crate) polled_keys: Option<ChunkKeys>,
    /// By process, the partitions that others read. All that these tell of was in earlier steps too.
    pub(crate) elsewhere: BTreeMap<usize, PartitionProgress>,
}

/// How far one process has got with its partitions, as the others need to know it. The default holds
/// time back.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PartitionProgress {
    /// For each `event_time`: that of its slowest partition, or if all are idle, of its fastest.
    newest: Vec<Timestamp>,
    /// If all are idle, for how long they have been quiet.
    quiet: Option<Span>,
    pub(crate) behind: Option<Timestamp>,
    pub(crate) has_caught_up: bool,
    pub(crate) has_ended: bool,
}

impl PartitionProgress {
    fn newest(&self, clock: usize) -> Timestamp {
        self.newest.get(clock).copied().unwrap_or(Timestamp::MIN)
    }
}

pub(crate) struct PartitionState {
    pub(crate) status: PartitionStatus,
    /// The offset after its last message, as far as that is known.
    pub(crate) end: Option<i64>,
    /// By each `event_time`.
    newest: Vec<Timestamp>,
}

impl Partitions {
    pub(crate) fn lock(&self) -> MutexGuard<'_, PartitionTable> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Each partition, and the one that time waits for, if another is ahead of it.
    pub(crate) fn status(&self) -> (Vec<PartitionStatus>, Option<usize>) {
        let status = |PartitionState { status, end, .. }: &PartitionState| PartitionStatus {
            lag: end.map(|end| (end - status.offset).max(0).cast_unsigned()),
            ..status.clone()
        };
        let all = Vec::from_iter(self.lock().all.iter().map(status));
        let fastest = all.iter().map(|partition| partition.newest).max().flatten();
        let behind = (0..all.len()).filter(|&at| !all[at].is_idle && all[at].newest < fastest);
        let slowest = behind.min_by_key(|&at| all[at].newest);
        (all, slowest)
    }
}

impl PartitionState {
    fn newest(&self, clock: usize) -> Timestamp {
        self.newest.get(clock).copied().unwrap_or(Timestamp::MIN)
    }
}

impl PartitionTable {
    pub(crate) fn add(&mut self, name: Arc<str>, offset: i64) -> &mut PartitionState {
        let status = PartitionStatus {
            name,
            offset,
            lag: None,
            newest: None,
            is_idle: false,
            is_paused: false,
        };
        self.all
            .push_mut(PartitionState { status, end: None, newest: Vec::new() })
    }

    /// Whether anything waits for a watermark from this source.
    pub(crate) fn are_timed(&self) -> bool {
        !self.announced.is_empty()
    }
}

impl PartitionTable {
    /// The times of this process's partitions that are not idle, leaving one out.
    fn awaited(&self, clock: usize, except: Option<usize>) -> impl Iterator<Item = Timestamp> {
        let lanes = self.all.iter().enumerate();
        let lanes = lanes.filter(move |(at, lane)| Some(*at) != except && !lane.status.is_idle);
        lanes.map(move |(_, lane)| lane.newest(clock))
    }

    fn fastest(&self, clock: usize) -> Timestamp {
        self.all
            .iter()
            .map(|lane| lane.newest(clock))
            .fold(Timestamp::MIN, Ord::max)
    }

    /// The slowest of all the partitions that are not idle, leaving one out.
    fn least(&self, clock: usize, except: Option<usize>) -> Option<Timestamp> {
        let others = self.elsewhere.values().filter(|other| other.quiet.is_none());
        self.awaited(clock, except)
            .chain(others.map(|other| other.newest(clock)))
            .min()
    }

    /// If all are idle, the fastest counts, so that the order in which they went idle does not.
    fn reached(&self, clock: usize) -> Timestamp {
        self.least(clock, None).unwrap_or_else(|| {
            let others = self.elsewhere.values();
            let fastest = others.clone().map(|other| other.newest(clock));
            let quiet = others.filter_map(|other| other.quiet).fold(self.quiet, Ord::min);
            match fastest.fold(self.fastest(clock), Ord::max) {
                Timestamp::MIN => Timestamp::MIN,
                time => time + quiet,
            }
        })
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn progress(&self) -> PartitionProgress {
        let newest = |clock| self.awaited(clock, None).min().unwrap_or(self.fastest(clock));
        PartitionProgress {
            newest: (0..self.announced.len()).map(newest).collect(),
            quiet: self.all.iter().all(|lane| lane.status.is_idle).then_some(self.quiet),
            behind: self.behind,
            has_caught_up: self.has_caught_up,
            has_ended: self.has_ended,
        }
    }
}

/// What one worker's source stage shares with the `event_time`s and the lookups' tables in its chain.
pub struct PartitionTurn {
    partitions: Arc<Partitions>,
    step: Cell<Option<StepKind>>,
    /// For each `event_time`, how far it may move time in this step.
    limits: RefCell<Vec<Timestamp>>,
    keys: RefCell<Option<ChunkKeys>>,
}

#[derive(Clone, Copy)]
enum StepKind {
    Chunk(usize),
    Time,
}

impl PartitionTurn {
    pub(crate) fn new(partitions: Arc<Partitions>) -> Self {
        Self {
            partitions,
            step: Cell::new(None),
            limits: RefCell::default(),
            keys: RefCell::default(),
        }
    }

    /// Numbers an `event_time`. Every worker does so in the same order.
    pub(crate) fn join(&self) -> usize {
        let (limits, announced) =
            (&mut *self.limits.borrow_mut(), &mut self.partitions.lock().announced);
        limits.push(Timestamp::MIN);
        announced.resize(announced.len().max(limits.len()), Timestamp::MIN);
        limits.len() - 1
    }

    /// Starts a step with a chunk of this partition.
    pub(crate) fn begin_chunk(&self, lane: usize) {
        let mut lanes = self.partitions.lock();
        self.keys.replace(lanes.polled_keys.take());
        for (clock, limit) in self.limits.borrow_mut().iter_mut().enumerate() {
            *limit = lanes.least(clock, Some(lane)).unwrap_or(Timestamp::MAX);
        }
        self.step.set(Some(StepKind::Chunk(lane)));
    }

    /// Starts a step with no records, if time has got further than any step has said.
    pub(crate) fn begin_time(&self) -> bool {
        let (mut lanes, mut has_moved) = (self.partitions.lock(), false);
        for (clock, limit) in self.limits.borrow_mut().iter_mut().enumerate() {
            *limit = lanes.reached(clock).max(lanes.announced[clock]);
            has_moved |= std::mem::replace(&mut lanes.announced[clock], *limit) < *limit;
        }
        self.step.set(has_moved.then_some(StepKind::Time));
        has_moved
    }

    #[inline(never)]
    pub(crate) fn limit(&self, clock: usize) -> Timestamp {
        self.limits.borrow()[clock]
    }

    /// Takes the newest timestamp of the step's records. If the step has none, and is only for time,
    /// gives the time that has been reached.
    pub(crate) fn report(&self, clock: usize, newest: Timestamp) -> Option<Timestamp> {
        let StepKind::Chunk(lane) = self.step.get()? else { return Some(self.limit(clock)) };
        let PartitionTable { all, announced, .. } = &mut *self.partitions.lock();
        let PartitionState { status, newest: known, .. } = &mut all[lane];
        known.resize(announced.len(), Timestamp::MIN);
        known[clock] = known[clock].max(newest);
        status.newest = Some(known[0]).filter(|&time| time > Timestamp::MIN);
        announced[clock] = announced[clock].max(newest.min(self.limit(clock)));
        None
    }

    /// The keys of the step's messages, if the source is a lookup's table.
    pub(crate) fn keys(&self) -> Option<Ref<'_, ChunkKeys>> {
        Ref::filter_map(self.keys.borrow(), Option::as_ref).ok()
    }

    pub(crate) fn end(&self) {
        self.keys.take();
        self.step.set(None);
    }
}
