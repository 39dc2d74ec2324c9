//! Streams whose plan's type is erased. Such a stream ends in a fork, so it can also feed several
//! branches.

use std::cell::RefCell;
use std::rc::Rc;

use super::facts::SharedGraph;
use super::graph::{Graph, never_sunk};
use super::lineage::Lineage;
use super::{Pipeline, Plan, PlanWithSide, Stream};
use crate::base::Site;
use crate::dataflow::{
    Branch, Consumer, CopyEvents, Fork, MainOrSide, SideSplitter, StageId, copy_events,
};
use crate::time::Marker;

/// The plan of a stream after [`Stream::boxed`].
pub struct Boxed<'a, T> {
    fork: Rc<RefCell<OpenFork<'a, T>>>,
    /// The stage of the keyed operator that the erased plan ends in, if it ends in one.
    stateful_stage: Option<StageId>,
    /// This stream's index among the fork's branches, once one is reserved.
    branch_index: Option<usize>,
}

/// A [`Fork`] that can still get branches.
struct OpenFork<'a, T> {
    /// A branch that has been reserved is `None` until it is attached.
    branches: Vec<Option<Box<dyn Branch<T> + 'a>>>,
    /// Set once the stream is cloned. A fork with one branch copies nothing, so needs no `Clone`.
    copy: Option<CopyEvents<T>>,
}

impl<'a, T: 'static> Plan<'a, T> for Boxed<'a, T> {
    fn attach<C: Consumer<T> + 'a>(mut self, next: C, _graph: &mut Graph<'a>) {
        let branch_index = self.branch_index();
        self.fork.borrow_mut().branches[branch_index] = Some(Box::new(next));
    }

    fn reserve_stage(&mut self) {
        self.branch_index();
    }

    fn stateful_stage(&self) -> Option<StageId> {
        self.stateful_stage
    }
}

impl<T: Clone> Clone for Boxed<'_, T> {
    fn clone(&self) -> Self {
        self.fork.borrow_mut().copy = Some(copy_events);
        Self { fork: self.fork.clone(), stateful_stage: self.stateful_stage, branch_index: None }
    }
}

impl<'a, T: 'static> Boxed<'a, T> {
    /// Has an `id` name `stage`, and not the operator that the erased plan ends in.
    pub(super) fn pass_ids_to(&mut self, stage: Option<StageId>) {
        self.stateful_stage = stage;
    }

    /// This stream's index among the fork's branches. The first call reserves it.
    fn branch_index(&mut self) -> usize {
        *self.branch_index.get_or_insert_with(|| {
            let branches = &mut self.fork.borrow_mut().branches;
            branches.push(None);
            branches.len() - 1
        })
    }

    /// Opens a fork. Returns a plan that adds branches to the fork, and a function that closes the fork
    /// once no more can come.
    fn open(
        site: Site,
        stateful_stage: Option<StageId>,
        lineage: Lineage,
    ) -> (Self, impl FnOnce(&mut Graph<'a>) -> Fork<'a, T>) {
        let empty = || OpenFork { branches: Vec::new(), copy: None };
        let fork = Rc::new(RefCell::new(empty()));
        let plan = Self { fork: fork.clone(), stateful_stage, branch_index: None };
        (plan, move |graph| {
            let OpenFork { branches, copy } = fork.replace(empty());
            let fork = Fork { branches: branches.into_iter().flatten().collect(), copy };
            lineage.add_paths(fork.branches.len() as isize - 1);
            graph.check(site, if fork.branches.is_empty() { Err(never_sunk()) } else { Ok(()) });
            fork
        })
    }
}

impl<'a, T: 'static, M, P: Plan<'a, T>> Stream<'a, T, M, P> {
    /// Erases the stream's plan, at the cost of one dynamic call for each few hundred records.
    ///
    /// The result has a type that is easy to write, and can be cloned to feed several branches.
    /// `stream!` does this for a name that is used more than once.
    ///
    /// ```
    /// let (mut all, mut odd) = (Vec::new(), Vec::new());
    /// let pipeline = streamdsl::builder::Pipeline::new();
    /// let numbers = pipeline.source(1..=3).boxed();
    /// numbers.clone().collect(&mut all);
    /// numbers.filter(|n| n % 2 == 1).collect(&mut odd);
    /// pipeline.build().run()?;
    /// assert_eq!((all, odd), (vec![1, 2, 3], vec![1, 3]));
    /// # Ok::<(), streamdsl::Error>(())
    /// ```
    #[track_caller]
    pub fn boxed(self) -> Stream<'a, T, M> {
        let Self { graph, plan, lineage, .. } = self;
        let (boxed, close) =
            Boxed::open(Site::here("boxed"), plan.stateful_stage(), lineage.clone());
        graph
            .borrow_mut()
            .close_later(move |graph| plan.attach(close(graph), graph));
        Stream::new(graph, boxed).with_lineage(lineage)
    }

    /// After a window's function, a join, `matches`, `over`, `top_n` or `distinct_by`, gives its results and the records
    /// that came too late for it. Flink's `sideOutputLateData`. Late records are counted whether or
    /// not they are routed.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new(); let mut aside = Vec::new();
    /// stream!({
    ///     let (sums, late) = source([1, 12, 3])
    ///         .event_time(|s| Timestamp::from_secs(*s), ascending())
    ///         .window_all(tumbling(10s))
    ///         .reduce(|a, b| a + b)
    ///         .with_late();
    ///     sums.collect(&mut rows);
    ///     late.collect(&mut aside);
    /// })
    /// .run()?;
    /// assert_eq!((rows, aside), (vec![1, 12], vec![3]));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn with_late<Late: 'static>(self) -> (Stream<'a, T, M>, Stream<'a, Late, M::Time>)
    where
        M: Marker,
        P: PlanWithSide<'a, T, Late>,
    {
        let Self { graph, plan, lineage, .. } = self;
        let (site, lineages) = (Site::here("with_late"), [lineage, Lineage::default()]);
        main_and_side(graph, site, plan.stateful_stage(), lineages, |next, graph| {
            plan.attach_both(next, graph)
        })
    }

    /// Splits off the second output of the plan's last operator. Returns the main stream and the side
    /// stream.
    pub(super) fn split<S: 'static>(self, site: Site) -> (Stream<'a, T, M>, Stream<'a, S, M>)
    where
        P: PlanWithSide<'a, T, S>,
    {
        let Self { graph, plan, lineage, .. } = self;
        main_and_side(graph, site, plan.stateful_stage(), split_lineage(lineage), |next, graph| {
            plan.attach_both(next, graph)
        })
    }
}

impl<'a, A: 'static, B: 'static, M, P: Plan<'a, MainOrSide<A, B>>>
    Stream<'a, MainOrSide<A, B>, M, P>
{
    /// Splits a stream of [`MainOrSide`] values into the main stream and the side stream. An `id` on
    /// either names `stateful_stage`.
    pub(super) fn divide(
        self,
        site: Site,
        stateful_stage: Option<StageId>,
    ) -> (Stream<'a, A, M>, Stream<'a, B, M>) {
        let Self { graph, plan, lineage, .. } = self;
        main_and_side(graph, site, stateful_stage, split_lineage(lineage), |next, graph| {
            plan.attach(next, graph)
        })
    }
}

/// The lineages of two streams that share out the rows of one.
fn split_lineage(lineage: Lineage) -> [Lineage; 2] {
    lineage.add_paths(1);
    [lineage.clone(), lineage]
}

/// Opens a fork for a main stream and one for a side stream. `attach` is called with both once all their
/// branches are known.
fn main_and_side<'a, A: 'static, B: 'static, M, N>(
    graph: SharedGraph<'a>,
    site: Site,
    stateful_stage: Option<StageId>,
    [of_main, of_side]: [Lineage; 2],
    attach: impl FnOnce(SideSplitter<Fork<'a, A>, Fork<'a, B>>, &mut Graph<'a>) + 'a,
) -> (Stream<'a, A, M>, Stream<'a, B, N>) {
    let (main, close_main) = Boxed::open(site, stateful_stage, of_main.clone());
    let (side, close_side) = Boxed::open(site, stateful_stage, of_side.clone());
    let close =
        move |graph: &mut _| attach(SideSplitter(close_main(graph), close_side(graph)), graph);
    graph.borrow_mut().close_later(close);
    (
        Stream::new(graph.clone(), main).with_lineage(of_main),
        Stream::new(graph, side).with_lineage(of_side),
    )
}

impl<T: Clone, M> Clone for Stream<'_, T, M> {
    fn clone(&self) -> Self {
        Stream::new(self.graph.clone(), self.plan.clone()).with_lineage(self.lineage.clone())
    }
}

/// Stands for `S: Clone`, with an error in the words of streams. The stream is a parameter and not
/// `Self`, since rustc would otherwise suggest borrowing it.
#[diagnostic::on_unimplemented(
    message = "this stream feeds several chains, so its records must be `Clone`",
    label = "each chain gets a copy of every record",
    note = "add `#[derive(Clone)]` to the records' type"
)]
pub trait Shared<S> {
    /// One more handle on the stream.
    fn branch(stream: &S) -> S;
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<S: Clone> Shared<S> for Pipeline<'_> {
    fn branch(stream: &S) -> S {
        stream.clone()
    }
}
