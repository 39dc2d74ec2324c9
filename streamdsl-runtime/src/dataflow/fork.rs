//! Fan-out. A fork buffers a few hundred events and replays them to each branch, so the branches'
//! types are erased at the cost of one dynamic call per buffer.
//!
//! One branch takes the buffered records themselves, and the others get clones. To save clones, those
//! others first run their leading filter, and only the records that pass are cloned. The originals go to
//! the branch whose filter has been passing the most.

use std::any::Any;
use std::mem::ManuallyDrop;

use serde::{Deserialize, Serialize};

use super::{
    Consumer, Meta, Outline, OutlinePart, Setup, SplicedSink, StageMetrics, StepContext,
    first_relevant_watermark,
};
use crate::base::{Result, catch};
use crate::report::Report;
use crate::time::{Grid, Timestamp};

/// The size of a fork's buffer. This many events of a usual size fit in the L1 cache, beside their copies.
const BUFFER: usize = 256;

/// A fork's buffer. Each event is a record, or with `None` a watermark.
pub(crate) type Events<T> = Vec<(Meta, Option<T>)>;

/// The indices in the buffer of the events that one branch gets.
pub(crate) struct Chosen {
    places: [u16; BUFFER],
    len: usize,
}

/// Clones the chosen events. It is a function pointer that is set only when a stream is cloned, so the
/// records of a stream with a single branch need not be `Clone`.
pub(crate) type CopyEvents<T> = fn(&Events<T>, &Chosen, &mut Events<T>);

pub(crate) fn copy_events<T: Clone>(from: &Events<T>, chosen: &Chosen, to: &mut Events<T>) {
    to.clear();
    let places = chosen.places[..chosen.len].iter();
    to.extend(places.map(|&place| from[usize::from(place)].clone()));
}

/// Whether the events that a branch replays have passed its leading filter already (`Chosen`) or not.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Given {
    All,
    Chosen,
}

/// A [`Consumer`] with its type erased. Its methods are the consumer's, but take a buffer of events at a
/// time.
pub(crate) trait Branch<T>: Send + Sync {
    fn state(&self, setup: &Setup<'_>) -> Box<dyn Any>;
    fn grid(&self, stages: &[Grid]) -> Grid;
    /// Adds to `chosen` every watermark, and each record that the branch's leading filter admits.
    fn choose(&self, state: &mut dyn Any, events: &Events<T>, chosen: &mut Chosen);
    /// Drains `events` into the branch, and returns how many of them its leading filter has admitted.
    fn replay(
        &self,
        state: &mut dyn Any,
        events: &mut Events<T>,
        given: Given,
        cx: &mut StepContext<'_>,
    ) -> Result<usize>;
    fn end_step(&self, state: &mut dyn Any, cx: &mut StepContext<'_>) -> Result<()>;
    fn encodes_before_merge(&self) -> bool;
    fn flush(&self, state: &mut dyn Any, cx: &mut StepContext<'_>) -> Result<()>;
    fn each_sink(&self, state: &mut dyn Any, visit: &mut dyn FnMut(&mut dyn SplicedSink));
    fn outline(&self) -> Outline;
    fn add_metrics(&self, state: &dyn Any, metrics: &mut StageMetrics) -> u64;
    fn finish(&self, state: Box<dyn Any>, report: &mut Report);
}

const OWN_STATE: &str = "a branch is given the state that it made";

impl<T, C: Consumer<T>> Branch<T> for C {
    fn state(&self, setup: &Setup<'_>) -> Box<dyn Any> {
        Box::new(Consumer::state(self, setup))
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        Consumer::grid(self, stages)
    }

    fn choose(&self, state: &mut dyn Any, events: &Events<T>, chosen: &mut Chosen) {
        let state = state.downcast_mut().expect(OWN_STATE);
        for (place, (meta, record)) in events.iter().enumerate() {
            // This has no `if` on the filter's answer, which the processor may find hard to predict.
            let is_chosen = record.as_ref().is_none_or(|value| self.admits(state, *meta, value));
            chosen.places[chosen.len % BUFFER] = place as u16;
            chosen.len += usize::from(is_chosen);
        }
    }

    fn replay(
        &self,
        state: &mut dyn Any,
        events: &mut Events<T>,
        given: Given,
        cx: &mut StepContext<'_>,
    ) -> Result<usize> {
        let (state, mut admitted) = (state.downcast_mut().expect(OWN_STATE), events.len());
        for (meta, record) in events.drain(..) {
            match record {
                Some(value) if given == Given::Chosen || self.admits(state, meta, &value) => {
                    self.record_admitted(state, meta, value, cx)?;
                }
                Some(_) => admitted -= 1,
                None => self.watermark(state, meta, cx)?,
            }
        }
        Ok(admitted)
    }

    fn end_step(&self, state: &mut dyn Any, cx: &mut StepContext<'_>) -> Result<()> {
        Consumer::end_step(self, state.downcast_mut().expect(OWN_STATE), cx)
    }

    fn encodes_before_merge(&self) -> bool {
        Consumer::encodes_before_merge(self)
    }

    fn flush(&self, state: &mut dyn Any, cx: &mut StepContext<'_>) -> Result<()> {
        Consumer::flush(self, state.downcast_mut().expect(OWN_STATE), cx)
    }

    fn each_sink(&self, state: &mut dyn Any, visit: &mut dyn FnMut(&mut dyn SplicedSink)) {
        Consumer::each_sink(self, state.downcast_mut().expect(OWN_STATE), visit);
    }

    fn outline(&self) -> Outline {
        Consumer::outline(self)
    }

    fn add_metrics(&self, state: &dyn Any, metrics: &mut StageMetrics) -> u64 {
        Consumer::add_metrics(self, state.downcast_ref().expect(OWN_STATE), metrics)
    }

    fn finish(&self, state: Box<dyn Any>, report: &mut Report) {
        Consumer::finish(self, *state.downcast().expect(OWN_STATE), report);
    }
}

/// The part of a chain that gives every record and watermark to each of several branches.
pub(crate) struct Fork<'a, T> {
    pub(crate) branches: Vec<Box<dyn Branch<T> + 'a>>,
    pub(crate) copy: Option<CopyEvents<T>>,
}

/// One worker's state for a [`Fork`].
pub struct ForkState<T> {
    /// The buffer. It is replayed as soon as it is full, so it always has room for one more event.
    events: Events<T>,
    /// The clones for the branch that is being replayed.
    copied: Events<T>,
    branches: Vec<Box<dyn Any>>,
    /// The branch that takes the original records, and so needs no clones.
    owning_branch: usize,
    /// The earliest watermark that any branch acts on. Earlier ones are not buffered.
    first_relevant_watermark: Timestamp,
}

impl<T> Fork<'_, T> {
    #[inline(always)]
    fn push(
        &self,
        state: &mut ForkState<T>,
        meta: Meta,
        record: Option<T>,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        // With no cleanup on unwind and no call to grow, the record is built in its place in the
        // buffer, and not first on the stack.
        let record = ManuallyDrop::new(record);
        assert!(state.events.len() < state.events.capacity());
        state.events.push((meta, ManuallyDrop::into_inner(record)));
        if state.events.len() < BUFFER { Ok(()) } else { self.replay(state, cx) }
    }

    /// Gives every branch the whole buffer, even if one fails, and returns the earliest failure.
    #[inline(never)]
    fn replay(&self, state: &mut ForkState<T>, cx: &mut StepContext<'_>) -> Result<()> {
        let ForkState { events, copied, branches, owning_branch, .. } = state;
        let (mut failures, mut most, mut next_owner) = (Vec::new(), 0, *owning_branch);
        for at in (0..branches.len()).filter(|at| at != owning_branch) {
            let (branch, state) = (&self.branches[at], &mut *branches[at]);
            let copy = self.copy.expect("only a stream that was cloned has several branches");
            let chosen = &mut Chosen { places: [0; BUFFER], len: 0 };
            let choice = catch(|| {
                branch.choose(state, events, chosen);
                Ok(())
            });
            // If the filter has panicked, the records before the panic are still replayed, and one of them
            // may fail first.
            let replay = catch(|| {
                copy(events, chosen, copied);
                branch.replay(state, copied, Given::Chosen, cx).map(drop)
            });
            failures.extend(replay.and(choice).err().map(|error| (at, error)));
            if chosen.len > most {
                (most, next_owner) = (chosen.len, at);
            }
        }
        match catch(|| {
            self.branches[*owning_branch].replay(
                &mut *branches[*owning_branch],
                events,
                Given::All,
                cx,
            )
        }) {
            Ok(taken) if most > 2 * taken => *owning_branch = next_owner,
            Ok(_) => {}
            Err(error) => failures.push((*owning_branch, error)),
        }
        let earliest = failures.into_iter().min_by_key(|(at, error)| (error.row(), *at));
        earliest.map_or(Ok(()), |(_, error)| Err(error))
    }
}

impl<T: 'static> Consumer<T> for Fork<'_, T> {
    type State = ForkState<T>;
    const ORDERED: bool = true;

    fn state(&self, setup: &Setup<'_>) -> ForkState<T> {
        let branches = self.branches.iter().map(|branch| branch.state(setup)).collect();
        let first_relevant_watermark = first_relevant_watermark(Consumer::grid(self, setup.grids));
        ForkState {
            events: Vec::with_capacity(BUFFER),
            copied: Vec::new(),
            owning_branch: self.branches.len() - 1,
            branches,
            first_relevant_watermark,
        }
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        self.branches
            .iter()
            .map(|branch| branch.grid(stages))
            .fold(Grid::Never, Grid::and)
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut ForkState<T>,
        meta: Meta,
        value: T,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.push(state, meta, Some(value), cx)
    }

    #[inline(always)]
    fn watermark(
        &self,
        state: &mut ForkState<T>,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        if meta.time < state.first_relevant_watermark {
            Ok(())
        } else {
            self.push(state, meta, None, cx)
        }
    }

    /// A failed replay leaves the step open. The stage reports the failure and calls this again.
    fn end_step(&self, state: &mut ForkState<T>, cx: &mut StepContext<'_>) -> Result<()> {
        self.replay(state, cx)?;
        let mut branches = self.branches.iter().zip(&mut state.branches);
        branches.try_for_each(|(branch, state)| branch.end_step(&mut **state, cx))
    }

    fn encodes_before_merge(&self) -> bool {
        self.branches.iter().all(|branch| branch.encodes_before_merge())
    }

    /// After a failure the stage calls this again, as it does `end_step`.
    fn flush(&self, state: &mut ForkState<T>, cx: &mut StepContext<'_>) -> Result<()> {
        if !state.events.is_empty() {
            self.replay(state, cx)?;
        }
        let mut branches = self.branches.iter().zip(&mut state.branches);
        branches.try_for_each(|(branch, state)| branch.flush(&mut **state, cx))
    }

    fn each_sink(&self, state: &mut ForkState<T>, visit: &mut dyn FnMut(&mut dyn SplicedSink)) {
        for (branch, state) in self.branches.iter().zip(&mut state.branches) {
            branch.each_sink(&mut **state, visit);
        }
    }

    fn outline(&self) -> Outline {
        Outline {
            part: OutlinePart::Fork,
            next: self.branches.iter().map(|branch| branch.outline()).collect(),
        }
    }

    fn add_metrics(&self, state: &ForkState<T>, metrics: &mut StageMetrics) -> u64 {
        let branches = self.branches.iter().zip(&state.branches);
        let taken = branches
            .map(|(branch, state)| branch.add_metrics(&**state, metrics))
            .max();
        metrics.took(taken.unwrap_or(0))
    }

    fn finish(&self, state: ForkState<T>, report: &mut Report) {
        for (branch, state) in self.branches.iter().zip(state.branches) {
            branch.finish(state, report);
        }
    }
}

/// A row of an operator's main output or of its side output.
#[derive(Clone, Serialize, Deserialize)]
pub enum MainOrSide<A, B> {
    Main(A),
    Side(B),
}

/// Sends the main rows of a [`MainOrSide`] stream to one chain, and the side rows to another.
pub(crate) struct SideSplitter<M, S>(pub(crate) M, pub(crate) S);

impl<A, B, M: Consumer<A>, S: Consumer<B>> Consumer<MainOrSide<A, B>> for SideSplitter<M, S> {
    type State = (M::State, S::State);
    const ORDERED: bool = M::ORDERED || S::ORDERED;

    fn state(&self, setup: &Setup<'_>) -> Self::State {
        (Consumer::state(&self.0, setup), Consumer::state(&self.1, setup))
    }

    fn grid(&self, stages: &[Grid]) -> Grid {
        Consumer::grid(&self.0, stages).and(Consumer::grid(&self.1, stages))
    }

    #[inline(always)]
    fn record(
        &self,
        state: &mut Self::State,
        meta: Meta,
        row: MainOrSide<A, B>,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        match row {
            MainOrSide::Main(value) => self.0.record(&mut state.0, meta, value, cx),
            MainOrSide::Side(value) => self.1.record(&mut state.1, meta, value, cx),
        }
    }

    fn watermark(
        &self,
        state: &mut Self::State,
        meta: Meta,
        cx: &mut StepContext<'_>,
    ) -> Result<()> {
        self.0.watermark(&mut state.0, meta, cx)?;
        self.1.watermark(&mut state.1, meta, cx)
    }

    fn end_step(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        Consumer::end_step(&self.0, &mut state.0, cx)?;
        Consumer::end_step(&self.1, &mut state.1, cx)
    }

    fn encodes_before_merge(&self) -> bool {
        Consumer::encodes_before_merge(&self.0) && Consumer::encodes_before_merge(&self.1)
    }

    fn flush(&self, state: &mut Self::State, cx: &mut StepContext<'_>) -> Result<()> {
        Consumer::flush(&self.0, &mut state.0, cx)?;
        Consumer::flush(&self.1, &mut state.1, cx)
    }

    fn each_sink(&self, state: &mut Self::State, visit: &mut dyn FnMut(&mut dyn SplicedSink)) {
        Consumer::each_sink(&self.0, &mut state.0, visit);
        Consumer::each_sink(&self.1, &mut state.1, visit);
    }

    fn outline(&self) -> Outline {
        Outline {
            part: OutlinePart::Sides,
            next: vec![Consumer::outline(&self.0), Consumer::outline(&self.1)],
        }
    }

    fn add_metrics(&self, state: &Self::State, metrics: &mut StageMetrics) -> u64 {
        let taken = Consumer::add_metrics(&self.0, &state.0, metrics)
            + Consumer::add_metrics(&self.1, &state.1, metrics);
        metrics.took(taken)
    }

    fn finish(&self, state: Self::State, report: &mut Report) {
        Consumer::finish(&self.0, state.0, report);
        Consumer::finish(&self.1, state.1, report);
    }
}
