//! Routes the records that have found nothing in a lookup or a temporal join.

use std::marker::PhantomData;

use super::graph::Graph;
use super::plan::FromOperator;
use super::{Plan, PlanWithSide, Stream};
use crate::base::{Data, Key, Result, Site};
use crate::dataflow::operator::Operator;
use crate::dataflow::{Consumer, Link, MainOrSide, StageId, Then, Unlisted};

/// A [`Plan`] that ends in an operator whose records of `Miss` can find nothing.
#[diagnostic::on_unimplemented(
    message = "this operator has no misses",
    label = "nothing before this looks records up",
    note = "put `with_misses()` right after a `lookup` or a `temporal_join`"
)]
pub trait PlanWithMisses<'a, T, Miss>: Plan<'a, T> {
    #[doc(hidden)]
    fn attach_with_misses<C: Consumer<MainOrSide<T, Miss>> + 'a>(
        self,
        next: C,
        graph: &mut Graph<'a>,
    );
}

/// A lookup's misses are its side output.
impl<'a, K: Key, T: Data, Op: Operator<K, T> + 'a> PlanWithMisses<'a, Op::Out, Op::Side>
    for FromOperator<'a, K, T, Op>
{
    fn attach_with_misses<C: Consumer<MainOrSide<Op::Out, Op::Side>> + 'a>(
        self,
        next: C,
        graph: &mut Graph<'a>,
    ) {
        self.attach_both(next, graph);
    }
}

/// The plan of an operator that emits its misses among its rows. They are dropped unless they are routed.
pub(super) struct MissesAmongRows<P, Miss> {
    pub(super) plan: P,
    pub(super) site: Site,
    pub(super) misses: PhantomData<fn(Miss)>,
}

impl<'a, T, Miss: 'a, P: Plan<'a, MainOrSide<T, Miss>>> Plan<'a, T> for MissesAmongRows<P, Miss> {
    fn attach<C: Consumer<T> + 'a>(self, next: C, graph: &mut Graph<'a>) {
        self.plan
            .attach(Then { site: self.site, link: DropMisses, next }, graph);
    }

    fn stateful_stage(&self) -> Option<StageId> {
        self.plan.stateful_stage()
    }
}

impl<'a, T, Miss: 'a, P: Plan<'a, MainOrSide<T, Miss>>> PlanWithMisses<'a, T, Miss>
    for MissesAmongRows<P, Miss>
{
    fn attach_with_misses<C: Consumer<MainOrSide<T, Miss>> + 'a>(
        self,
        next: C,
        graph: &mut Graph<'a>,
    ) {
        self.plan.attach(next, graph);
    }
}

impl<'a, T: 'a, Miss: 'a, Late: 'a, P> PlanWithSide<'a, T, Late> for MissesAmongRows<P, Miss>
where
    P: PlanWithSide<'a, MainOrSide<T, Miss>, Late>,
{
    fn attach_both<C: Consumer<MainOrSide<T, Late>> + 'a>(self, next: C, graph: &mut Graph<'a>) {
        let site = self.site;
        let misses_outermost = Unlisted(|output| match output {
            MainOrSide::Main(MainOrSide::Main(row)) => MainOrSide::Main(MainOrSide::Main(row)),
            MainOrSide::Main(MainOrSide::Side(miss)) => MainOrSide::Side(miss),
            MainOrSide::Side(late) => MainOrSide::Main(MainOrSide::Side(late)),
        });
        let next = Then { site, link: DropMisses, next };
        self.plan
            .attach_both(Then { site, link: misses_outermost, next }, graph);
    }
}

struct DropMisses;

impl<T, Miss> Link<MainOrSide<T, Miss>> for DropMisses {
    type Out = T;
    const ONE_TO_ONE: bool = false;
    const LISTED: bool = false;

    #[inline(always)]
    fn apply(
        &self,
        output: MainOrSide<T, Miss>,
        mut emit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        if let MainOrSide::Main(row) = output { emit(row) } else { Ok(()) }
    }
}

/// The plan of the rows and the misses of `P`.
struct RowsAndMisses<P>(P);

impl<'a, T, Miss, P: PlanWithMisses<'a, T, Miss>> Plan<'a, MainOrSide<T, Miss>>
    for RowsAndMisses<P>
{
    fn attach<C: Consumer<MainOrSide<T, Miss>> + 'a>(self, next: C, graph: &mut Graph<'a>) {
        self.0.attach_with_misses(next, graph);
    }
}

impl<'a, T: 'static, M, P: Plan<'a, T>> Stream<'a, T, M, P> {
    /// After a [`lookup`](super::KeyedStream::lookup) or a
    /// [`temporal_join`](super::KeyedStream::temporal_join), gives its rows and the records that found
    /// nothing. Such misses are counted whether or not they are routed.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new(); let mut aside = Vec::new();
    /// stream!({
    ///     let prices = source([('a', 20)]).key_by(0);
    ///     let (costs, unpriced) = source([('a', 3), ('b', 1)])
    ///         .key_by(0)
    ///         .lookup(prices, |order, price| order.1 * price.1)
    ///         .with_misses();
    ///     costs.collect(&mut rows);
    ///     unpriced.collect(&mut aside);
    /// })
    /// .run()?;
    /// assert_eq!((rows, aside), (vec![60], vec![('b', 1)]));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn with_misses<Miss: 'static>(self) -> (Stream<'a, T, M>, Stream<'a, Miss, M>)
    where
        P: PlanWithMisses<'a, T, Miss>,
    {
        let Self { graph, plan, lineage, .. } = self;
        let stage = plan.stateful_stage();
        let both = Stream::new(graph, RowsAndMisses(plan)).with_lineage(lineage);
        both.divide(Site::here("with_misses"), stage)
    }
}
