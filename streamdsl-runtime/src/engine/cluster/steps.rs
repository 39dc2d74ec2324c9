//! The steps that are under way, as one process's workers share them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::follower::Follower;
use super::leader::Leader;
use super::link::Peers;
use super::message::StepOrder;
use super::parcel::Header;
use crate::base::Position;
use crate::checkpoint::Snapshot;
use crate::connector::Division;
use crate::dataflow::partitions::Standing;
use crate::dataflow::{Partitions, StageId, Step};
use crate::engine::core::Shared;
use crate::engine::core::network::Turn;
use crate::engine::core::worker::Slot;
use crate::time::Timestamp;

pub(super) struct Steps<'j> {
    pub(super) shared: &'j Shared<'j>,
    pub(super) peers: &'j Peers<'j>,
    pub(super) divisions: Vec<Division>,
    /// The sources that are divided by partition.
    pub(super) partitioned: Vec<(StageId, Arc<Partitions>)>,
    part: Mutex<Part>,
    /// No worker of this process will start a step before this one.
    next: AtomicU64,
    /// By step, until timely says that it is done. Dropping one tells the job's control.
    tickets: Mutex<VecDeque<(u64, Box<dyn Send + Sync>)>>,
    /// A batch of a step can come before the order for it, and both need the same snapshot.
    snapshots: Mutex<BTreeMap<u64, Arc<Snapshot>>>,
}

enum Part {
    Leader(Leader),
    Follower(Follower),
}

/// A step that this process has taken up. It runs it only if it is the owner.
pub(super) struct Taken {
    pub(super) order: StepOrder,
    pub(super) origin: Option<Position>,
    pub(super) ticket: Box<dyn Send + Sync>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'j> Steps<'j> {
    pub(super) fn new(
        shared: &'j Shared<'j>,
        peers: &'j Peers<'j>,
        divisions: Vec<Division>,
        has_news: Arc<AtomicBool>,
    ) -> Self {
        let stages = &shared.built.stages;
        let partitioned = (0..stages.len()).filter_map(|id| Some((id, stages[id].partitions()?)));
        let part = Mutex::new(match shared.share.process {
            0 => Part::Leader(Leader::new(stages.len(), shared.share.processes)),
            _ => Part::Follower(Follower::new(stages.len(), has_news)),
        });
        let (partitioned, (next, tickets, snapshots)) = (partitioned.collect(), Default::default());
        Self { shared, peers, divisions, partitioned, part, next, tickets, snapshots }
    }

    /// Takes up steps until one is this process's to run.
    pub(super) fn admit(&self, stages: &mut [Slot<'_>]) -> Option<Turn> {
        let part = &mut *lock(&self.part);
        loop {
            let Taken { order, origin, ticket } = match part {
                Part::Leader(leader) => leader.take(self, stages),
                Part::Follower(follower) => follower.take(self, stages),
            }?;
            let number = self.next();
            lock(&self.tickets).push_back((number, ticket));
            self.next.store(number + 1, SeqCst);
            self.shared.control.signals.wake_all();
            if order.owner == self.shared.share.process {
                let header = Header::new(number, origin.as_ref(), order.now, order.saves);
                return Some((self.open(&header), order.source));
            }
        }
    }

    pub(super) fn next(&self) -> u64 {
        self.next.load(SeqCst)
    }

    /// A step of its own for one stage on one worker, so that it shows when that is through with it.
    pub(super) fn open(&self, header: &Header) -> Arc<Step> {
        let (number, now) = (header.number, header.now());
        let snapshot = header.saves.then(|| self.snapshot(number, now));
        let origin = header.origin();
        Arc::new(Step { number, origin, now, watermark: None, snapshot, _ticket: Box::new(()) })
    }

    pub(super) fn snapshot(&self, step: u64, now: Timestamp) -> Arc<Snapshot> {
        lock(&self.snapshots)
            .entry(step)
            .or_insert_with(|| Arc::new(Snapshot::new(now)))
            .clone()
    }

    pub(super) fn set_snapshot(&self, step: u64, snapshot: Arc<Snapshot>) {
        lock(&self.snapshots).insert(step, snapshot);
    }

    /// All steps before `oldest` are done, in every process.
    pub(super) fn pass(&self, oldest: u64) {
        lock(&self.snapshots).retain(|&step, _| step >= oldest);
        let mut tickets = lock(&self.tickets);
        while tickets.pop_front_if(|(step, _)| *step < oldest).is_some() {}
    }

    /// Where this process stands in each source in which that is no longer as `told`.
    pub(super) fn changes(&self, told: &mut [Option<Standing>]) -> Vec<(StageId, Standing)> {
        let standings = self
            .partitioned
            .iter()
            .map(|(id, lanes)| (*id, lanes.lock().standing()));
        standings
            .filter(|(id, now)| told[*id].replace(now.clone()).as_ref() != Some(now))
            .collect()
    }

    pub(super) fn learn(&self, source: StageId, process: usize, standing: Standing) {
        if let Some((_, partitions)) = self.partitioned.iter().find(|(id, _)| *id == source) {
            partitions.lock().elsewhere.entry(process).insert_entry(standing);
        }
    }

    /// Once the workers have ended. Gives the process that has had the job stop, if one has.
    pub(super) fn end(&self) -> Option<usize> {
        match &*lock(&self.part) {
            Part::Leader(leader) => leader.end(self),
            Part::Follower(follower) => follower.end.flatten(),
        }
    }
}
