//! The merge stage, which sorts the workers' output for a step by tag. The result is what one worker would
//! have produced, and to the next stage it looks like a source's.
//!
//! Each worker's parts wait in a queue, called a *lane*. First `order` works out the order of their rows
//! from the tags, with a `loser_tree`. Then the merge runs the chain on the rows in that order or, if the
//! chain has already run on the keys' workers, has each sink copy its bytes in that order. A worker's
//! failure has a tag too, and is raised after the rows that precede it.

mod loser_tree;
mod order;

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

use smallvec::SmallVec;

use self::order::{WATERMARK, merge_runs};
use super::tagger::{MergeGroup, Tagged};
use super::{Progress, Role, Stage, StageFactory, fail};
use crate::base::{Data, Key, Result, catch};
use crate::dataflow::{Consumer, Envelope, Host, Meta, Pick, Setup, StageMetrics, StepContext};
use crate::report::Report;

/// A list with one item for each lane.
type PerLane<T> = SmallVec<[T; 16]>;

/// The factory of a merge stage. It shares its chain with the keyed stage before it.
pub(crate) struct MergeFactory<K, O, C> {
    pub(crate) chain: Arc<C>,
    pub(crate) types: PhantomData<fn(K, O)>,
}

impl<K: Key, O: Data, C: Consumer<O>> StageFactory for MergeFactory<K, O, C> {
    fn role(&self) -> Role {
        Role::Merge
    }

    #[cfg(feature = "cluster")]
    fn codec(&self) -> Option<super::Codec> {
        Some(super::Codec::of::<Tagged<K, O>>())
    }

    fn instantiate(&self, setup: &Setup<'_>) -> Box<dyn Stage + '_> {
        let senders = MergeGroup::of(&self.chain.outline(), setup).senders;
        Box::new(MergeStage::<K, O, C> {
            chain: &*self.chain,
            state: self.chain.state(setup),
            first: senders.start,
            lanes: senders.map(|_| VecDeque::new()).collect(),
            picks: Vec::new(),
            types: PhantomData,
        })
    }
}

struct MergeStage<'s, K, O, C: Consumer<O>> {
    chain: &'s C,
    state: C::State,
    /// The number of the worker that fills the first lane.
    first: usize,
    /// What each worker has sent. The first envelopes of all lanes are of the same piece.
    lanes: Vec<VecDeque<Envelope>>,
    picks: Vec<Pick>,
    types: PhantomData<(K, O)>,
}

impl<K: Key, O: Data, C: Consumer<O>> MergeStage<'_, K, O, C> {
    /// Passes rows on until the piece is done or a lane needs its next part. Every lane must have a part.
    fn merge(&mut self, cx: &mut StepContext<'_>) -> Result<()> {
        let Self { chain, state, lanes, picks, .. } = self;
        let mut parts: PerLane<&mut Tagged<K, O>> =
            lanes.iter_mut().map(|lane| lane[0].permit.batch()).collect();
        picks.clear();
        let used_up = merge_runs(&PerLane::from_iter(parts.iter().map(|part| &part.tags)), picks);
        let failure = used_up.and_then(|lane| parts[lane].failure.take());
        if failure.is_some() {
            picks.pop();
        }
        if chain.encodes_before_merge() {
            splice_merged(*chain, state, &parts, picks, cx)?;
        } else {
            run_merged(*chain, state, &mut parts, picks, cx)?;
        }
        failure.map_or(Ok(()), Err)?;
        drop(parts);

        if let Some(lane) = used_up {
            lanes[lane].pop_front();
            return Ok(());
        }
        let ends_step = lanes[0][0].last;
        lanes.iter_mut().for_each(|lane| drop(lane.pop_front()));
        if ends_step { chain.end_step(state, cx) } else { Ok(()) }
    }
}

/// Runs the chain on the picked rows.
#[inline(never)]
fn run_merged<K, O, C: Consumer<O>>(
    chain: &C,
    state: &mut C::State,
    parts: &mut [&mut Tagged<K, O>],
    picks: &[Pick],
    cx: &mut StepContext<'_>,
) -> Result<()> {
    for &Pick { lane, index, origin: row } in picks {
        if lane == WATERMARK {
            let time = parts[0].tags.runs[index as usize].rank.time();
            chain.watermark(state, Meta { time, row }, cx)?;
        } else {
            let (time, value) = parts[lane as usize].rows.pop_front().expect("a tag has its row");
            chain.record(state, Meta { time, row }, value, cx)?;
        }
    }
    Ok(())
}

/// Has each sink copy the picked rows. If one sink fails, the others still get theirs.
fn splice_merged<K, O, C: Consumer<O>>(
    chain: &C,
    state: &mut C::State,
    parts: &[&mut Tagged<K, O>],
    picks: &[Pick],
    cx: &mut StepContext<'_>,
) -> Result<()> {
    let (mut at, mut failure) = (0, None);
    chain.each_sink(state, &mut |sink| {
        let lanes = PerLane::from_iter(parts.iter().flat_map(|part| &part.encoded[at]));
        let error = sink.splice(&lanes, picks, cx).err();
        (at, failure) = (at + 1, failure.take().or(error));
    });
    failure.map_or(Ok(()), Err)
}

impl<K: Key, O: Data, C: Consumer<O>> Stage for MergeStage<'_, K, O, C> {
    fn work(&mut self, host: &mut dyn Host) -> Progress {
        while let Some(envelope) = host.receive() {
            self.lanes[envelope.from - self.first].push_back(envelope);
        }
        if self.lanes.iter().any(VecDeque::is_empty) {
            return Progress::Idle;
        }
        let step = self.lanes[0][0].step.clone();
        if host.is_cancelled(&step) {
            return Progress::Idle;
        }
        let cx = &mut StepContext { step: &step, host };
        match catch(|| self.merge(cx)) {
            Ok(()) => Progress::Worked,
            Err(error) => fail(self.chain, &mut self.state, error, cx),
        }
    }

    fn add_metrics(&self, metrics: &mut StageMetrics) {
        self.chain.add_metrics(&self.state, metrics);
    }

    fn finish(self: Box<Self>, report: &mut Report) {
        self.chain.finish(self.state, report);
    }
}
