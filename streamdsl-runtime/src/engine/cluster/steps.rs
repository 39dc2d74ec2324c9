//! The steps that are under way, as one process's workers share them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::follower::Follower;
use super::leader::Leader;
use super::link::Peers;
use super::message::{RunEnd, StepOrder};
use super::parcel::StepHeader;
use crate::base::Position;
use crate::checkpoint::Snapshot;
use crate::connector::{Division, PeerMessage};
use crate::dataflow::partitions::PartitionProgress;
use crate::dataflow::{Partitions, StageId, Step};
use crate::engine::core::SharedJob;
use crate::engine::core::network::AdmittedWork;
use crate::engine::core::worker::StageSlot;
use crate::time::Timestamp;

/// Admits steps for all workers of this process, and keeps each until it is done in every process.
pub(super) struct SharedSteps<'j> {
    pub(super) shared: &'j SharedJob<'j>,
    pub(super) peers: &'j Peers<'j>,
    /// For each stage, how its input is divided among the processes.
    pub(super) divisions: Vec<Division>,
    /// The sources that are divided by partition.
    pub(super) partitioned: Vec<(StageId, Arc<Partitions>)>,
    /// Its lock lets one worker at a time admit steps.
    role: Mutex<ProcessRole>,
    /// The number of the next step to admit. No worker of this process will start an earlier one.
    next: AtomicU64,
    /// The ticket of each step, until timely says that the step is done. Dropping a ticket tells the
    /// coordinator so.
    tickets: Mutex<VecDeque<(u64, Box<dyn Send + Sync>)>>,
    /// The snapshots under way, by step. A step's batch can arrive before its order, and both must find
    /// the same snapshot.
    snapshots: Mutex<BTreeMap<u64, Arc<Snapshot>>>,
}

enum ProcessRole {
    Leader(Leader),
    Follower(Follower),
}

/// A step that this process has admitted. Every process admits every step, but only its owner starts it.
pub(super) struct AdmittedStep {
    pub(super) order: StepOrder,
    /// The position of the step's first record, if its chunk was read here.
    pub(super) origin: Option<Position>,
    pub(super) ticket: Box<dyn Send + Sync>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'j> SharedSteps<'j> {
    pub(super) fn new(
        shared: &'j SharedJob<'j>,
        peers: &'j Peers<'j>,
        divisions: Vec<Division>,
        has_news: Arc<AtomicBool>,
    ) -> Self {
        let stages = &shared.built.stages;
        let partitioned = (0..stages.len())
            .filter(|&id| divisions[id] == Division::Partitions)
            .filter_map(|id| Some((id, stages[id].partitions()?)));
        let role = Mutex::new(match shared.share.process {
            0 => ProcessRole::Leader(Leader::new(stages.len(), shared.share.processes)),
            _ => ProcessRole::Follower(Follower::new(stages.len(), has_news)),
        });
        let (partitioned, (next, tickets, snapshots)) = (partitioned.collect(), Default::default());
        Self { shared, peers, divisions, partitioned, role, next, tickets, snapshots }
    }

    /// Admits steps until one is this process's to run, and gives that one.
    pub(super) fn admit(&self, stages: &mut [StageSlot<'_>]) -> Option<AdmittedWork> {
        let role = &mut *lock(&self.role);
        loop {
            let AdmittedStep { order, origin, ticket } = match role {
                ProcessRole::Leader(leader) => leader.take(self, stages),
                ProcessRole::Follower(follower) => follower.take(self, stages),
            }?;
            let number = self.next();
            lock(&self.tickets).push_back((number, ticket));
            self.next.store(number + 1, SeqCst);
            self.shared.coordinator.signals.wake_all();
            if order.owner == self.shared.share.process {
                let header = StepHeader::new(
                    number,
                    origin.as_ref(),
                    order.now,
                    order.saves,
                    order.idle_inputs,
                );
                return Some((self.open(&header), order.source));
            }
        }
    }

    pub(super) fn next(&self) -> u64 {
        self.next.load(SeqCst)
    }

    /// Makes a separate `Step` for one stage on one worker. Its last reference is dropped when that stage
    /// is through with it, which is how `Dataflow` knows to release the capability.
    pub(super) fn open(&self, header: &StepHeader) -> Arc<Step> {
        let (number, now) = (header.number, header.now());
        let snapshot = header.saves.then(|| self.snapshot(number, now));
        let (origin, idle_inputs) = (header.origin(), header.idle_inputs.clone());
        Arc::new(Step {
            number,
            origin,
            now,
            watermark: None,
            idle_inputs,
            // A source that has them is refused on a cluster.
            transactions: crate::dataflow::Transactions::Absent,
            snapshot,
            _ticket: Box::new(()),
        })
    }

    /// The step's snapshot, which is created on first use.
    pub(super) fn snapshot(&self, step: u64, now: Timestamp) -> Arc<Snapshot> {
        lock(&self.snapshots)
            .entry(step)
            .or_insert_with(|| Arc::new(Snapshot::new(now)))
            .clone()
    }

    pub(super) fn set_snapshot(&self, step: u64, snapshot: Arc<Snapshot>) {
        lock(&self.snapshots).insert(step, snapshot);
    }

    /// Drops the tickets and snapshots of the steps before `oldest`, which are done in every process.
    pub(super) fn release_before(&self, oldest: u64) {
        lock(&self.snapshots).retain(|&step, _| step >= oldest);
        let mut tickets = lock(&self.tickets);
        while tickets.pop_front_if(|(step, _)| *step < oldest).is_some() {}
    }

    /// This process's progress in each source where it differs from `reported`, which is brought up to
    /// date.
    pub(super) fn changed_progress(
        &self,
        reported: &mut [Option<PartitionProgress>],
    ) -> Vec<(StageId, PartitionProgress)> {
        let all_progress = self
            .partitioned
            .iter()
            .map(|(id, partitions)| (*id, partitions.lock().progress()));
        all_progress
            .filter(|(id, now)| reported[*id].replace(now.clone()).as_ref() != Some(now))
            .collect()
    }

    /// Notes another process's progress in its partitions of a source.
    pub(super) fn record_progress(
        &self,
        source: StageId,
        process: usize,
        progress: PartitionProgress,
    ) {
        if let Some((_, partitions)) = self.partitioned.iter().find(|(id, _)| *id == source) {
            partitions.lock().elsewhere.entry(process).insert_entry(progress);
        }
    }

    /// What this process's readers have for those of other processes: the source, the process, and
    /// the message.
    pub(super) fn messages_from_readers(
        &self,
    ) -> impl Iterator<Item = (StageId, usize, PeerMessage)> {
        let is_dealt = |source: &StageId| matches!(self.divisions[*source], Division::Chunks(_));
        (0..self.divisions.len()).filter(is_dealt).flat_map(|source| {
            let messages = self.shared.built.stages[source].take_messages();
            messages
                .into_iter()
                .map(move |(process, message)| (source, process, message))
        })
    }

    pub(super) fn give_to_reader(&self, source: StageId, message: PeerMessage) {
        let received = self.shared.built.stages[source].receive(message);
        received.unwrap_or_else(|error| self.shared.coordinator.abort(error));
    }

    /// Call this once the workers have ended.
    pub(super) fn end(&self) -> RunEnd {
        match &*lock(&self.role) {
            ProcessRole::Leader(leader) => leader.end(self),
            ProcessRole::Follower(follower) => follower.end.unwrap_or_default(),
        }
    }
}
