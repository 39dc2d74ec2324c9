//! [`Stream`], with its stateless operators, `event_time` and `key_by`.

use std::marker::PhantomData;

use super::facts::SharedGraph;
use super::lineage::Lineage;
use super::plan::{After, Fuse, Linked, Stamped};
use super::{Boxed, KeyedStream, Plan, WindowedStream, Witness};
use crate::base::{BoxError, Data, Key, Site, opaque_debug};
use crate::dataflow::{Filter, FilterMap, FlatMap, Inspect, KeyByField, Link, Map, TryMap};
use crate::operators::window::{Assigner, Plain};
use crate::time::{Marker, Provides, TimeMarker, Timestamp, Untimed, Watermarks};

/// An append-only stream of `T`. Flink's `DataStream`.
///
/// `M` is its [`Marker`], which says whether it has timestamps, and `P` is its [`Plan`]. Closures may be
/// called on any worker and for records in any order. Only their results are kept in order.
#[must_use = "a stream does nothing until it reaches a sink"]
pub struct Stream<'a, T, M = Untimed, P = Boxed<'a, T>> {
    /// The job that is being built, and the facts noted on this stream for the next state's label.
    pub(super) graph: SharedGraph<'a>,
    pub(super) plan: P,
    pub(super) lineage: Lineage,
    types: PhantomData<fn() -> (T, M)>,
}

opaque_debug!(Stream<'_, T, M, P>);

impl<'a, T, M, P> Stream<'a, T, M, P> {
    pub(super) fn new(graph: SharedGraph<'a>, plan: P) -> Self {
        Self { graph, plan, lineage: Lineage::default(), types: PhantomData }
    }

    pub(super) fn with_lineage(self, lineage: Lineage) -> Self {
        Self { lineage, ..self }
    }

    #[doc(hidden)]
    pub fn witness(&self) -> Witness<T> {
        Witness::new()
    }

    /// Appends `operator` to the stream's chain. `N` is the time marker of the result.
    pub(super) fn then<X: Fuse<T>, N>(
        self,
        site: Site,
        operator: X,
    ) -> Stream<'a, X::Out, N, After<P, T, X>> {
        Stream::new(self.graph, After { plan: self.plan, site, operator, input: PhantomData })
            .with_lineage(self.lineage)
    }

    /// Appends a stateless [`Link`] to the stream's chain, under the operator name `name`.
    #[track_caller]
    pub(super) fn link<L: Link<T>>(
        self,
        name: &'static str,
        link: L,
    ) -> Stream<'a, L::Out, M, After<P, T, Linked<L>>> {
        self.then(Site::here(name), Linked(link))
    }
}

impl<'a, T: 'static, M: Marker, P: Plan<'a, T>> Stream<'a, T, M, P> {
    /// Turns each record into another.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([1, 2]).map(|n| n * 10).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [10, 20]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn map<U, F>(self, function: F) -> Stream<'a, U, M, impl Plan<'a, U>>
    where
        F: Fn(T) -> U + Send + Sync + 'a,
    {
        self.link("map", Map(function))
    }

    /// Keeps the records for which `keep` is true. A dropped record has still advanced the watermark.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source(1..=4).filter(|n| n % 2 == 0).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [2, 4]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn filter<F>(self, keep: F) -> Stream<'a, T, M, impl Plan<'a, T>>
    where
        F: Fn(&T) -> bool + Send + Sync + 'a,
    {
        self.link("filter", Filter(keep))
    }

    /// Turns each record into one or none.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source(["1", "x"]).filter_map(|s| s.parse::<u8>().ok()).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [1]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn filter_map<U, F>(self, function: F) -> Stream<'a, U, M, impl Plan<'a, U>>
    where
        F: Fn(T) -> Option<U> + Send + Sync + 'a,
    {
        self.link("filter_map", FilterMap(function))
    }

    /// Turns each record into any number of records, which are passed on as the iterator yields them.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source(["to be", "or"]).flat_map(|line| line.split(' ')).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, ["to", "be", "or"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn flat_map<I: IntoIterator, F>(
        self,
        function: F,
    ) -> Stream<'a, I::Item, M, impl Plan<'a, I::Item>>
    where
        F: Fn(T) -> I + Send + Sync + 'a,
    {
        self.link("flat_map", FlatMap(function))
    }

    /// Turns each record into another, or stops the job with the error and the record's position.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source(["1", "2"]).try_map(|s| s.parse::<u8>()).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [1, 2]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn try_map<U, E: Into<BoxError>, F>(self, function: F) -> Stream<'a, U, M, impl Plan<'a, U>>
    where
        F: Fn(T) -> Result<U, E> + Send + Sync + 'a,
    {
        self.link("try_map", TryMap(function))
    }

    /// Shows each record to `function`, and passes it on.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([1, 2]).inspect(|n| eprintln!("saw {n}")).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [1, 2]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn inspect<F>(self, function: F) -> Stream<'a, T, M, impl Plan<'a, T>>
    where
        F: Fn(&T) + Send + Sync + 'a,
    {
        self.link("inspect", Inspect(function))
    }

    /// Hands the stream to `piece`, so that a piece of pipeline can be written as a function.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// use streamdsl::builder::{Plan, Stream};
    /// use streamdsl::time::Untimed;
    ///
    /// fn doubled<'a>(numbers: Stream<'a, u8, Untimed, impl Plan<'a, u8>>) -> Stream<'a, u8> {
    ///     numbers.map(|n| n * 2).boxed()
    /// }
    /// stream!({
    ///     source([1, 2]).pipe(doubled).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [2, 4]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn pipe<R>(self, piece: impl FnOnce(Self) -> R) -> R {
        piece(self)
    }

    /// Gives each record a timestamp, and follows it with a watermark. Flink's
    /// `assignTimestampsAndWatermarks`.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([1, 11, 9, 13, 8])
    ///         .event_time(|s| Timestamp::from_secs(*s), max_delay(2s))
    ///         .window_all(tumbling(10s))
    ///         .apply(|_, _, all| all.to_vec())
    ///         .collect(&mut rows);
    /// })
    /// .drop_late()
    /// .run()?;
    /// assert_eq!(rows, [[1, 9], [11, 13]]); // 8 was late
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn event_time<F>(
        mut self,
        timestamp: F,
        watermarks: Watermarks,
    ) -> Stream<'a, T, M::Stamped, impl Plan<'a, T>>
    where
        F: Fn(&T) -> Timestamp + Send + Sync + 'a,
    {
        let site = Site::here("event_time");
        if let Some(delay) = watermarks.delay {
            self.graph
                .borrow_mut()
                .check(site, delay.not_negative("maximum delay").map(drop));
        }
        self.lineage = self.lineage.restamped();
        self.then(site, Stamped(timestamp, watermarks.delay.map(|delay| delay.span)))
    }

    /// Groups the records by `key`, for a window or another operator with state. Each key belongs
    /// to one worker, and its records stay in order.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([('a', 1), ('b', 5), ('a', 2)]).key_by(|r| r.0).sum(1).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [('a', 1), ('b', 5), ('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn key_by<K: Key, F>(self, key: F) -> KeyedStream<'a, K, T, M, impl Plan<'a, (K, T)>>
    where
        T: Data,
        F: Fn(&T) -> K + Send + Sync + 'a,
    {
        self.keyed("key_by", key)
    }

    /// Like [`key_by`](Self::key_by), for a key that the record holds, so that a `String` key is not
    /// cloned. In `stream!` this is `key_by(field)`.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([('a', 1), ('b', 5), ('a', 2)]).key_by(0).sum(1).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [('a', 1), ('b', 5), ('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn key_by_field<K: Key, F>(self, key: F) -> KeyedStream<'a, K, T, M, impl Plan<'a, (K, T)>>
    where
        T: Data,
        F: Fn(&T) -> &K + Send + Sync + 'a,
    {
        KeyedStream(self.link("key_by", KeyByField(key, PhantomData)))
    }

    /// Pairs each record with its key, under the operator name `name`.
    #[track_caller]
    pub(super) fn keyed<K, F>(
        self,
        name: &'static str,
        key: F,
    ) -> KeyedStream<'a, K, T, M, impl Plan<'a, (K, T)>>
    where
        F: Fn(&T) -> K + Send + Sync + 'a,
    {
        KeyedStream(self.link(name, Map(move |record| (key(&record), record))))
    }
}

impl<'a, T: 'static, M: TimeMarker, P: Plan<'a, T>> Stream<'a, T, M, P> {
    /// Puts all records into windows under the one key `()`, and so on one worker.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([1, 2, 11])
    ///         .event_time(|s| Timestamp::from_secs(*s), ascending())
    ///         .window_all(tumbling(10s))
    ///         .reduce(|a, b| a + b)
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [3, 11]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn window_all<A>(
        self,
        assigner: A,
    ) -> WindowedStream<'a, (), T, M, impl Plan<'a, ((), T)>, A, Plain>
    where
        T: Data,
        A: Assigner<T> + 'a,
        M: Provides<A::Needs>,
    {
        self.keyed("window_all", |_: &T| ()).window(assigner)
    }
}
