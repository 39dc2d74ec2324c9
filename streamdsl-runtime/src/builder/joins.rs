//! Joins of two keyed streams.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::{KeyedStream, Plan, PlanWithMisses, PlanWithSide, Stream};
use crate::base::{Data, Key, Output, Site};
use crate::operators::join::{
    Either, FullOuter, Inner, Interval, IntervalJoin, LeftOuter, Lookup, Pairing, RightOuter,
};
use crate::operators::window::{Assigner, Firing, Full, Plain, Process, Rules};
use crate::stage::InputPolicy;
use crate::time::{Marker, Provides, Span, TimeMarker, Timed};

impl<'a, K: Key, L: Data, M: TimeMarker, P: Plan<'a, (K, L)>> KeyedStream<'a, K, L, M, P> {
    /// Emits a row for each pair of records, one from either stream, that share a key and a window.
    /// When the window fires, each left record meets each right one, both in their order of arrival.
    /// Flink's `join(..).window(..)`.
    ///
    /// For an outer join or another trigger, put a window after [`connect`](Self::connect).
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let payments = source([('a', 4), ('b', 30)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0);
    ///     source([('a', 1), ('b', 2)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .window_join(payments, tumbling(10s), |id, _, order, paid| (*id, paid.1 - order.1))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn window_join<R: Data, Q: Plan<'a, (K, R)>, A, U: Data, F>(
        self,
        right: KeyedStream<'a, K, R, M, Q>,
        assigner: A,
        row: F,
    ) -> Stream<
        'a,
        U,
        <Plain as Rules<Either<L, R>, A>>::Marker,
        impl PlanWithSide<'a, U, Either<L, R>>,
    >
    where
        A: Assigner<Either<L, R>> + 'a,
        M: Provides<A::Needs>,
        F: Fn(&K, A::Window, &L, &R) -> U + Send + Sync + 'a,
    {
        let pairs = move |key: &K,
                          firing: Firing<A::Window>,
                          records: &[Either<L, R>],
                          out: &mut Output<'_, U>| {
            let rights = Vec::from_iter(records.iter().filter_map(Either::right));
            for left in records.iter().filter_map(Either::left) {
                rights
                    .iter()
                    .for_each(|right| out.collect(row(key, firing.window, left, right)));
            }
        };
        self.junction_with(Site::here("connect"), right, InputPolicy::Together)
            .window(assigner)
            .finish("window_join", Full(Process(pairs), PhantomData))
    }
}

impl<'a, K: Key, L: Data, M: Marker, P: Plan<'a, (K, L)>> KeyedStream<'a, K, L, M, P> {
    /// Emits what `row` makes of each record and the latest record of `table` with the same key.
    /// A record that finds none is a miss: it is counted, and
    /// [`with_misses`](Stream::with_misses) routes it.
    ///
    /// This stream's sources wait until the table is loaded: until the table's sources have ended or, for
    /// a topic or a followed file, have given all that they had at the start. To take updates from a
    /// source that may never end, such as a channel, write `initial.followed_by(updates)`. The table has
    /// no part in event time.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let prices = source([('a', 20)]).key_by(0);
    ///     source([('a', 3), ('b', 1)])
    ///         .key_by(0)
    ///         .lookup(prices, |order, price| order.1 * price.1)
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [60]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn lookup<R: Data, N, Q: Plan<'a, (K, R)>, U: Data, F>(
        self,
        table: KeyedStream<'a, K, R, N, Q>,
        row: F,
    ) -> Stream<'a, U, M, impl PlanWithMisses<'a, U, L>>
    where
        F: Fn(L, &R) -> U + Send + Sync + 'a,
    {
        self.look_up(Site::here("lookup"), table, Lookup { entry: |entry: Option<R>| entry, row })
    }

    /// Like [`lookup`](Self::lookup), for a table in which a `None` deletes its key's row.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let prices = source([('a', Some(20)), ('b', Some(5)), ('b', None)])
    ///         .key_by(0)
    ///         .map_values(|entry| entry.1);
    ///     source([('a', 3), ('b', 1)])
    ///         .key_by(0)
    ///         .lookup_with_deletes(prices, |order, price| order.1 * price)
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [60]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn lookup_with_deletes<R: Data, N, Q: Plan<'a, (K, Option<R>)>, U: Data, F>(
        self,
        table: KeyedStream<'a, K, Option<R>, N, Q>,
        row: F,
    ) -> Stream<'a, U, M, impl PlanWithMisses<'a, U, L>>
    where
        F: Fn(L, &R) -> U + Send + Sync + 'a,
    {
        self.look_up(
            Site::here("lookup"),
            table,
            Lookup { entry: Option::<Option<R>>::flatten, row },
        )
    }
}

impl<'a, K: Key, L: Data, P: Plan<'a, (K, L)>> KeyedStream<'a, K, L, Timed, P> {
    /// Emits a row for each pair of records with one key, where the right's timestamp less the
    /// left's is `within` the range: `0s..=15min`. Flink's `intervalJoin`.
    ///
    /// A row is emitted as soon as both records have arrived, with the later of their timestamps. A
    /// record is kept until the watermark has passed the latest time that a partner could have, so for
    /// ever if the range has no end on that side. A record that arrives behind the watermark is late.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let payments = source([('a', 4), ('b', 30)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0);
    ///     source([('a', 1), ('b', 2)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .interval_join(payments, 0s..=5s, |order, paid| (order.0, paid.1))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [('a', 4)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn interval_join<R: Data, Q: Plan<'a, (K, R)>, U: Data, F>(
        self,
        right: KeyedStream<'a, K, R, Timed, Q>,
        within: impl RangeBounds<Span>,
        row: F,
    ) -> Stream<'a, U, Timed, impl PlanWithSide<'a, U, Either<L, R>>>
    where
        F: Fn(&L, &R) -> U + Send + Sync + 'a,
    {
        self.join_within("interval_join", right, Interval::new(&within), Inner(row))
    }

    /// Like [`interval_join`](Self::interval_join), but a left record that finds no partner gives one row
    /// with `None`. That row is emitted at the first time when no partner can come any more, and has that
    /// time as its timestamp.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let payments = source([('a', 4), ('b', 30)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0);
    ///     source([('a', 1), ('b', 2)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .left_interval_join(payments, 0s..=5s, |order, paid| (order.0, paid.is_some()))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [('a', true), ('b', false)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn left_interval_join<R: Data, Q: Plan<'a, (K, R)>, U: Data, F>(
        self,
        right: KeyedStream<'a, K, R, Timed, Q>,
        within: impl RangeBounds<Span>,
        row: F,
    ) -> Stream<'a, U, Timed, impl PlanWithSide<'a, U, Either<L, R>>>
    where
        F: Fn(&L, Option<&R>) -> U + Send + Sync + 'a,
    {
        self.join_within("left_interval_join", right, Interval::new(&within), LeftOuter(row))
    }

    /// Like [`left_interval_join`](Self::left_interval_join), but it is a right record with no partner that
    /// gives a row with `None`.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let payments = source([('a', 4), ('b', 30)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0);
    ///     source([('a', 1), ('b', 2)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .right_interval_join(payments, 0s..=5s, |order, paid| (paid.0, order.is_some()))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [('a', true), ('b', false)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn right_interval_join<R: Data, Q: Plan<'a, (K, R)>, U: Data, F>(
        self,
        right: KeyedStream<'a, K, R, Timed, Q>,
        within: impl RangeBounds<Span>,
        row: F,
    ) -> Stream<'a, U, Timed, impl PlanWithSide<'a, U, Either<L, R>>>
    where
        F: Fn(Option<&L>, &R) -> U + Send + Sync + 'a,
    {
        self.join_within("right_interval_join", right, Interval::new(&within), RightOuter(row))
    }

    /// Like [`left_interval_join`](Self::left_interval_join), but a record of either side that finds no partner
    /// gives a row with `None`. The closure never gets two `None`s.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let payments = source([('a', 4), ('b', 30)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0);
    ///     source([('a', 1), ('b', 2)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .full_interval_join(payments, 0s..=5s, |order, paid| (order.is_some(), paid.is_some()))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [(true, true), (true, false), (false, true)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn full_interval_join<R: Data, Q: Plan<'a, (K, R)>, U: Data, F>(
        self,
        right: KeyedStream<'a, K, R, Timed, Q>,
        within: impl RangeBounds<Span>,
        row: F,
    ) -> Stream<'a, U, Timed, impl PlanWithSide<'a, U, Either<L, R>>>
    where
        F: Fn(Option<&L>, Option<&R>) -> U + Send + Sync + 'a,
    {
        self.join_within("full_interval_join", right, Interval::new(&within), FullOuter(row))
    }

    #[track_caller]
    fn join_within<R: Data, Q: Plan<'a, (K, R)>, F: Pairing<L, R> + 'a>(
        self,
        name: &'static str,
        right: KeyedStream<'a, K, R, Timed, Q>,
        interval: Interval,
        pairing: F,
    ) -> Stream<'a, F::Out, Timed, impl PlanWithSide<'a, F::Out, Either<L, R>>> {
        let site = Site::here(name);
        self.check(site, interval.validate());
        self.junction_with(Site::here("connect"), right, InputPolicy::Together)
            .exchange(site, IntervalJoin { interval, pairing })
    }
}
