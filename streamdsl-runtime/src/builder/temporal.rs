//! Temporal joins, and the two kinds of input that they take versions from.

use std::marker::PhantomData;

use super::misses::MissesAmongRows;
use super::{KeyedStream, KeyedTable, Plan, PlanWithMisses, PlanWithSide, Stream};
use crate::base::{Data, Key, Site};
use crate::operators::join::{Either, Inner, LeftOuter, Pairing, TemporalJoin, Version};
use crate::operators::table::Change;
use crate::stage::InputPolicy;
use crate::time::Timed;

/// The second input of a [`temporal_join`](KeyedStream::temporal_join): a [`KeyedTable`], or a [`KeyedStream`]
/// whose every record is a new version. Either must have timestamps.
#[diagnostic::on_unimplemented(
    message = "this cannot give versions for keys of `{K}`",
    label = "needs a keyed table or a keyed stream, with timestamps",
    note = "give it an `event_time`, and then a `key_by` like that of the first stream"
)]
pub trait Versions<'a, K>: 'a {
    /// A version.
    type Row: Data;
    /// What `with_late` gives for a late version: a table's [`Change`], or a stream's record.
    type Record: Version<Self::Row>;
    #[doc(hidden)]
    type Plan: Plan<'a, (K, Self::Record)>;

    #[doc(hidden)]
    fn into_records(self) -> KeyedStream<'a, K, Self::Record, Timed, Self::Plan>;
}

#[diagnostic::do_not_recommend]
impl<'a, K: Key, R: Data, P: Plan<'a, (K, R)>> Versions<'a, K> for KeyedStream<'a, K, R, Timed, P> {
    type Row = R;
    type Record = R;
    type Plan = P;

    fn into_records(self) -> Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<'a, K: Key, R: Data, P: Plan<'a, (K, Change<R>)>> Versions<'a, K>
    for KeyedTable<'a, K, R, Timed, P>
{
    type Row = R;
    type Record = Change<R>;
    type Plan = P;

    fn into_records(self) -> KeyedStream<'a, K, Change<R>, Timed, P> {
        self.0
    }
}

impl<'a, K: Key, L: Data, P: Plan<'a, (K, L)>> KeyedStream<'a, K, L, Timed, P> {
    /// Emits what `row` makes of each record and the version that its key had at the record's time. Flink's
    /// `JOIN .. FOR SYSTEM_TIME AS OF`.
    ///
    /// A version holds from its own timestamp until that of its key's next change. A record waits for the
    /// watermark, and its row has its timestamp. A record that finds no version is a miss: it is counted, and
    /// [`with_misses`](Stream::with_misses) routes it. Each key's latest version is kept until it is deleted.
    ///
    /// A record or a version is late if the watermark has reached its time. A late record gives no row. A late
    /// version still serves the records that have not been joined yet.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let prices = source([('a', 0, 20), ('a', 5, 30)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0);
    ///     source([('a', 4), ('b', 4), ('a', 5)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .temporal_join(prices, |order, price| (order.1, price.2))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [(4, 20), (5, 30)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn temporal_join<V: Versions<'a, K>, U: Data, F>(
        self,
        versions: V,
        row: F,
    ) -> Stream<
        'a,
        U,
        Timed,
        impl PlanWithSide<'a, U, Either<L, V::Record>> + PlanWithMisses<'a, U, L>,
    >
    where
        F: Fn(&L, &V::Row) -> U + Send + Sync + 'a,
    {
        self.join_versions("temporal_join", versions, Inner(row))
    }

    /// Like [`temporal_join`](Self::temporal_join), but a record that finds no version gives a row with `None`,
    /// and is no miss.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let prices = source([('a', 5, 30)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0);
    ///     source([('a', 4), ('a', 5)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .left_temporal_join(prices, |_, price| price.map(|price| price.2))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [None, Some(30)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn left_temporal_join<V: Versions<'a, K>, U: Data, F>(
        self,
        versions: V,
        row: F,
    ) -> Stream<'a, U, Timed, impl PlanWithSide<'a, U, Either<L, V::Record>>>
    where
        F: Fn(&L, Option<&V::Row>) -> U + Send + Sync + 'a,
    {
        self.join_versions("left_temporal_join", versions, LeftOuter(row))
    }

    #[track_caller]
    fn join_versions<V: Versions<'a, K>, F: Pairing<L, V::Row> + 'a>(
        self,
        name: &'static str,
        versions: V,
        pairing: F,
    ) -> Stream<
        'a,
        F::Out,
        Timed,
        impl PlanWithSide<'a, F::Out, Either<L, V::Record>> + PlanWithMisses<'a, F::Out, L>,
    > {
        let site = Site::here(name);
        let operator = TemporalJoin::<F, V::Row> { pairing, rows: PhantomData };
        let Stream { graph, plan, lineage, .. } = self
            .junction_with(Site::here("connect"), versions.into_records(), InputPolicy::Together)
            .exchange::<_, Timed>(site, operator);
        Stream::new(graph, MissesAmongRows { plan, site, misses: PhantomData })
            .with_lineage(lineage)
    }
}
