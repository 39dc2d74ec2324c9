//! Sends only what an aggregate reads of each record to its key's worker.
//!
//! The rest of a record is then dropped where it was decoded, while it is in the cache. Such *narrowing*
//! is ruled out if late records are routed, since they must arrive whole, and only the next builder call
//! shows whether they are. So the plan delays attaching its input, and holds one operator for whole
//! records and one for narrowed records. Only the one that is used is compiled.

use std::marker::PhantomData;

use serde::Serialize;

use super::graph::Graph;
use super::plan::{After, FromOperator, KeyedSlot, Linked};
use super::{KeyedStream, Plan, PlanWithSide, Stream};
use crate::base::{Data, Key, Site};
use crate::dataflow::operator::Operator;
use crate::dataflow::{Consumer, MainOrSide, MapValues, StageId};
use crate::operators::aggregate::Narrowing;
use crate::operators::rank::{Ranking, Shortlisted};
use crate::time::{Grid, Marker};

/// Says whether an operator does nothing with a record but give it to its aggregate. If the operator
/// reads records in any other way, as a custom trigger may, they cannot be narrowed.
pub(super) trait RecordUse {
    const ONLY_AGGREGATES: bool;
}

/// Two forms of one operator: `whole` takes whole records, and `narrow` takes what `narrowing` leaves of
/// them.
pub(super) struct Alternatives<Whole, N, Narrow> {
    pub(super) whole: Whole,
    pub(super) narrowing: N,
    pub(super) narrow: Narrow,
}

/// The plan of a keyed operator whose input is not attached yet, because the choice between its
/// [`Alternatives`] is still open.
pub(super) struct Narrowable<K, T, P, Use, Operators> {
    input: P,
    place: KeyedSlot,
    operators: Operators,
    types: PhantomData<fn(K, T, Use)>,
}

impl<'a, K: Key, T: Data, M: Marker, P: Plan<'a, (K, T)>> KeyedStream<'a, K, T, M, P> {
    /// Like [`exchange`](Self::exchange), but leaves the choice between two operators until the plan is
    /// attached.
    pub(super) fn exchange_narrowed<Use, Whole: Operator<K, T>, N, Narrow, Out>(
        self,
        site: Site,
        operators: Alternatives<Whole, N, Narrow>,
    ) -> Stream<'a, Whole::Out, Out, Narrowable<K, T, P, Use, Alternatives<Whole, N, Narrow>>> {
        let Stream { graph, plan: mut input, lineage, .. } = self.0;
        let place = KeyedSlot::reserve(site, &mut input, &operators.whole, &graph);
        input.reserve_stage();
        Stream::new(graph, Narrowable { input, place, operators, types: PhantomData })
            .with_lineage(lineage)
    }
}

impl<'a, K: Key, T: Data, P, Use, Whole, N, Narrow> Plan<'a, Whole::Out>
    for Narrowable<K, T, P, Use, Alternatives<Whole, N, Narrow>>
where
    P: Plan<'a, (K, T)>,
    Use: RecordUse + 'a,
    Whole: Operator<K, T> + 'a,
    N: Narrowing<T> + 'a,
    Narrow: Operator<K, N::Values, Out = Whole::Out> + 'a,
{
    fn attach<C: Consumer<Whole::Out> + 'a>(self, next: C, graph: &mut Graph<'a>) {
        let Self { input, place, operators: Alternatives { whole, narrowing, narrow }, .. } = self;
        if const { N::PAYS && Use::ONLY_AGGREGATES && !P::HAS_OWN_ROUTERS } {
            let link = Linked(MapValues::<_, false>(move |record| narrowing.narrow(record)));
            let input = After { plan: input, site: place.site, operator: link, input: PhantomData };
            FromOperator::after(input, place, narrow, graph).attach(next, graph);
        } else {
            FromOperator::after(input, place, whole, graph).attach(next, graph);
        }
    }

    fn stateful_stage(&self) -> Option<StageId> {
        Some(self.place.stage)
    }

    fn shortlist<S: PartialOrd + Serialize, F>(
        self,
        ranking: Ranking<F>,
    ) -> (impl Plan<'a, Whole::Out>, Grid)
    where
        Whole::Out: PartialOrd + Serialize,
        F: Fn(&Whole::Out) -> S + Send + Sync + 'a,
    {
        let Self { input, place, operators: Alternatives { whole, narrowing, narrow }, types } =
            self;
        let whole = Shortlisted { operator: whole, ranking: ranking.clone() };
        let narrow = Shortlisted { operator: narrow, ranking };
        let grid = whole.times::<K, T>();
        (
            Narrowable {
                input,
                place,
                operators: Alternatives { whole, narrowing, narrow },
                types,
            },
            grid,
        )
    }
}

impl<'a, K: Key, T: Data, P, Use, Whole, N, Narrow> PlanWithSide<'a, Whole::Out, Whole::Side>
    for Narrowable<K, T, P, Use, Alternatives<Whole, N, Narrow>>
where
    P: Plan<'a, (K, T)>,
    Use: RecordUse + 'a,
    Whole: Operator<K, T> + 'a,
    N: Narrowing<T> + 'a,
    Narrow: Operator<K, N::Values, Out = Whole::Out> + 'a,
{
    fn attach_both<C: Consumer<MainOrSide<Whole::Out, Whole::Side>> + 'a>(
        self,
        next: C,
        graph: &mut Graph<'a>,
    ) {
        FromOperator::after(self.input, self.place, self.operators.whole, graph)
            .attach_both(next, graph);
    }
}
