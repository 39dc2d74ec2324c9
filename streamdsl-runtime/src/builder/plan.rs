//! What has been built since the last source or keyed operator.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::facts::SharedGraph;
use super::graph::Graph;
use crate::base::{Data, Key, Site};
use crate::connector::{Decoder, Idleness, SplitReader};
use crate::dataflow::operator::Operator;
use crate::dataflow::{AssignTime, Consumer, Link, MainOrSide, StageId, Then};
use crate::operators::rank::{Ranking, Shortlisted};
use crate::stage::{
    CombinerCell, Exchange, KeyedFactory, MainOnly, MergeFactory, OutputChoice, Router,
    SourceFactory, WithSide,
};
use crate::time::{Grid, Span, Timestamp};

/// The operators that make a stream of `T`, as a type. It cannot be implemented outside this
/// library; write `impl Plan<'a, T>` to take or return a stream without boxing it.
pub trait Plan<'a, T>: Sized + 'a {
    /// Whether it has its own way to a keyed operator that follows at once.
    #[doc(hidden)]
    const HAS_OWN_ROUTERS: bool = false;

    /// Completes the stage, with `next` as the rest of its chain.
    #[doc(hidden)]
    fn attach<C: Consumer<T> + 'a>(self, next: C, graph: &mut Graph<'a>);

    /// Called if it will be attached only later, so that a fork's branches stay in their order.
    #[doc(hidden)]
    fn reserve_stage(&mut self) {}

    /// Called just before the stage of the keyed operator that follows is reserved.
    #[doc(hidden)]
    fn before_exchange(&mut self, _graph: &mut Graph<'a>) {}

    /// Completes the stage with the `router` to that operator, unless the plan has its own way there.
    #[doc(hidden)]
    fn attach_router<C: Consumer<T> + 'a>(self, router: C, graph: &mut Graph<'a>) {
        self.attach(router, graph);
    }

    /// The stage of the source or the keyed operator that this plan ends in, if it ends in one.
    #[doc(hidden)]
    fn stateful_stage(&self) -> Option<StageId> {
        None
    }

    /// For a `top_n` that follows: the plan without rows that cannot be among the best, and the times
    /// that its rows can have.
    #[doc(hidden)]
    fn shortlist<S: PartialOrd + Serialize, F>(
        self,
        _ranking: Ranking<F>,
    ) -> (impl Plan<'a, T>, Grid)
    where
        T: PartialOrd + Serialize,
        F: Fn(&T) -> S + Send + Sync + 'a,
    {
        (self, Grid::EXACT)
    }
}

/// A [`Plan`] that ends in an operator with a second output, of `S`, such as late records.
#[diagnostic::on_unimplemented(
    message = "this operator has no second output",
    label = "nothing before this sets records aside",
    note = "put `with_late()` right after a window's function or a join"
)]
pub trait PlanWithSide<'a, T, S>: Plan<'a, T> {
    #[doc(hidden)]
    fn attach_both<C: Consumer<MainOrSide<T, S>> + 'a>(self, next: C, graph: &mut Graph<'a>);
}

pub(super) struct FromSource<R, D> {
    pub(super) site: Site,
    pub(super) stage: StageId,
    pub(super) reader: R,
    pub(super) decoder: D,
    pub(super) idleness: Idleness,
}

impl<'a, R: SplitReader + 'a, D: Decoder<R::Chunk> + 'a> Plan<'a, D::Item> for FromSource<R, D> {
    fn attach<C: Consumer<D::Item> + 'a>(mut self, chain: C, graph: &mut Graph<'a>) {
        let silence = self.silence(graph).map(Mutex::new);
        graph.fill(
            self.stage,
            SourceFactory {
                silence,
                pauses: false.into(),
                site: self.site,
                reader: Mutex::new(self.reader),
                decoder: self.decoder,
                chain,
                has_ended: false.into(),
            },
        );
    }

    fn stateful_stage(&self) -> Option<StageId> {
        Some(self.stage)
    }
}

/// A plan of `T`, and one more operator.
pub(super) struct After<P, T, X> {
    pub(super) plan: P,
    pub(super) site: Site,
    pub(super) operator: X,
    pub(super) input: PhantomData<fn(T)>,
}

/// An operator that becomes part of the chain.
pub(super) trait Fuse<T> {
    type Out;

    fn before<C: Consumer<Self::Out>>(self, site: Site, next: C) -> impl Consumer<T>;
}

impl<'a, T: 'a, P: Plan<'a, T>, X: Fuse<T> + 'a> Plan<'a, X::Out> for After<P, T, X> {
    fn attach<C: Consumer<X::Out> + 'a>(self, next: C, graph: &mut Graph<'a>) {
        self.plan.attach(self.operator.before(self.site, next), graph);
    }

    fn reserve_stage(&mut self) {
        self.plan.reserve_stage();
    }
}

pub(super) struct Linked<L>(pub(super) L);

impl<T, L: Link<T>> Fuse<T> for Linked<L> {
    type Out = L::Out;

    fn before<C: Consumer<L::Out>>(self, site: Site, next: C) -> impl Consumer<T> {
        Then { site, link: self.0, next }
    }
}

pub(super) struct Stamped<F>(pub(super) F, pub(super) Option<Span>);

impl<T, F: Fn(&T) -> Timestamp + Send + Sync> Fuse<T> for Stamped<F> {
    type Out = T;

    fn before<C: Consumer<T>>(self, site: Site, next: C) -> impl Consumer<T> {
        AssignTime { site, timestamp: self.0, delay: self.1, next }
    }
}

/// Where a keyed operator is in the source, and in the job.
#[derive(Clone, Copy)]
pub(super) struct KeyedSlot {
    pub(super) site: Site,
    pub(super) stage: StageId,
    merge: StageId,
}

impl KeyedSlot {
    pub(super) fn reserve<'a, K, T: Data, Op: Operator<K, T>>(
        site: Site,
        input: &mut impl Plan<'a, (K, T)>,
        operator: &Op,
        graph: &SharedGraph<'a>,
    ) -> Self {
        input.before_exchange(&mut graph.borrow_mut());
        graph.before_operator(site, std::any::type_name::<(K, T, Op)>(), operator.describe());
        let [stage, merge] = [site; 2].map(|site| graph.borrow_mut().reserve(site));
        Self { site, stage, merge }
    }
}

/// A keyed operator, whose input has been attached.
pub(super) struct FromOperator<'a, K, T, Op> {
    place: KeyedSlot,
    operator: Op,
    /// That of the router before it.
    combiner: CombinerCell<'a, K, T>,
}

impl<'a, K: Key, T: Data, Op: Operator<K, T>> FromOperator<'a, K, T, Op> {
    /// Ends the stage of `input` in an exchange.
    pub(super) fn after(
        input: impl Plan<'a, (K, T)>,
        place: KeyedSlot,
        operator: Op,
        graph: &mut Graph<'a>,
    ) -> Self {
        let combiner = CombinerCell::default();
        let router = Router {
            to: place.stage,
            port: 0,
            exchange: Exchange::for_keys::<K>(),
            keyed: Some(place.stage),
            combiner: combiner.clone(),
        };
        input.attach_router(router, graph);
        Self { place, operator, combiner }
    }

    fn fill<Sh, C>(self, chain: C, graph: &mut Graph<'a>)
    where
        Op: 'a,
        Sh: OutputChoice<Op::Out, Op::Side> + 'a,
        C: Consumer<Sh::Item> + 'a,
    {
        let Self { place: KeyedSlot { site, stage, merge }, operator, combiner } = self;
        let chain = Arc::new(chain);
        graph.fill(
            merge,
            MergeFactory::<K, Sh::Item, C> { chain: chain.clone(), types: PhantomData },
        );
        let (id, operator, types) = (stage, Arc::new(operator), PhantomData);
        let keyed = KeyedFactory::<K, T, Op, Sh, C> { site, id, operator, merge, chain, types };
        keyed.offer_combiner(&combiner);
        graph.fill(stage, keyed);
    }
}

impl<'a, K: Key, T: Data, Op: Operator<K, T> + 'a> Plan<'a, Op::Out>
    for FromOperator<'a, K, T, Op>
{
    fn attach<C: Consumer<Op::Out> + 'a>(self, next: C, graph: &mut Graph<'a>) {
        self.fill::<MainOnly, C>(next, graph);
    }

    fn stateful_stage(&self) -> Option<StageId> {
        Some(self.place.stage)
    }

    fn shortlist<S: PartialOrd + Serialize, F>(
        self,
        ranking: Ranking<F>,
    ) -> (impl Plan<'a, Op::Out>, Grid)
    where
        Op::Out: PartialOrd + Serialize,
        F: Fn(&Op::Out) -> S + Send + Sync + 'a,
    {
        let Self { place, operator, combiner } = self;
        let operator = Shortlisted { operator, ranking };
        let grid = operator.times::<K, T>();
        (FromOperator { place, operator, combiner }, grid)
    }
}

impl<'a, K: Key, T: Data, Op: Operator<K, T> + 'a> PlanWithSide<'a, Op::Out, Op::Side>
    for FromOperator<'a, K, T, Op>
{
    fn attach_both<C: Consumer<MainOrSide<Op::Out, Op::Side>> + 'a>(
        self,
        next: C,
        graph: &mut Graph<'a>,
    ) {
        self.fill::<WithSide, C>(next, graph);
    }
}
