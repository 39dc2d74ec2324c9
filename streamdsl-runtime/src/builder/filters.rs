//! Operators with state that drop or reorder records: `top_n`, `distinct_by`, `in_time_order` and
//! `deadband`.

use std::sync::Arc;

use serde::Serialize;

use super::{KeyedStream, Plan, PlanWithSide, Stream};
use crate::base::{Data, Error, Key, Site};
use crate::dataflow::Unlisted;
use crate::dataflow::operator::NoSide;
use crate::operators::delta::{DeltaFunction, check_threshold};
use crate::operators::process::{Deadband, DistinctBy, InTimeOrder, ProcessOperator, TimeToLive};
use crate::operators::rank::{Ranking, TopN};
use crate::time::{IntoSpan, Repeated, TimeMarker, Timed};

impl<'a, T: Data, P: Plan<'a, T>> Stream<'a, T, Timed, P> {
    /// After a window's function, keeps the `n` rows of each window that have the greatest `score`, and
    /// gives each as `(rank, row)`, from rank 1. Of two rows with the same score, the lesser row is
    /// first. A score of `None` or NaN ranks last, inside `Reverse` too.
    ///
    /// A window's rows are those that share a timestamp. They are emitted when the watermark reaches that
    /// timestamp, and a row that comes afterwards is late. No worker keeps more than `n` rows of a
    /// window.
    ///
    /// The job refuses to run if the rows are of sessions, of two kinds of windows, or of a window
    /// that is purged at each firing.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([('a', 1), ('b', 2), ('b', 3)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .window(tumbling(10s))
    ///         .apply(|item, _, views| (*item, views.len()))
    ///         .top_n(1, |&(_, views)| views)
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [(1, ('b', 2))]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn top_n<S: PartialOrd + Serialize + 'static, F>(
        self,
        n: usize,
        score: F,
    ) -> Stream<'a, (u64, T), Timed, impl PlanWithSide<'a, (u64, T), T>>
    where
        T: PartialOrd,
        F: Fn(&T) -> S + Send + Sync + 'a,
    {
        let (site, ranking) = (Site::here("top_n"), Ranking { places: n, score: Arc::new(score) });
        self.graph.borrow_mut().check(site, self.lineage.check_ranking());
        let (plan, grid) = self.plan.shortlist(ranking.clone());
        let rows = Stream::<T, Timed, _>::new(self.graph, plan).with_lineage(self.lineage);
        let keyed = KeyedStream(rows.link("top_n", Unlisted(|row| ((), row))));
        if n == 0 {
            keyed.check(site, Err(Error::invalid("the number of rows must be positive, but is 0")));
        }
        keyed.exchange(site, TopN { ranking, grid })
    }

    /// Passes a record, and drops its duplicates: the other records with its `key` whose timestamps are
    /// less than `limit` earlier or later. The record is forgotten when the watermark has passed the last
    /// time that a duplicate could have. So a record whose timestamp the watermark has already reached is
    /// late, unless it is known to be a duplicate.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([('a', 1), ('a', 5), ('a', 11)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .distinct_by(0, 10s)
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [('a', 1), ('a', 11)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn distinct_by<K: Key, F>(
        self,
        key: F,
        limit: impl IntoSpan,
    ) -> Stream<'a, T, Timed, impl PlanWithSide<'a, T, T>>
    where
        F: Fn(&T) -> K + Send + Sync + 'a,
    {
        let (site, limit) = (Site::here("distinct_by"), limit.into_parameter());
        let keyed = self.keyed("key_by", key);
        keyed.check(site, limit.positive("time limit").map(drop));
        keyed.exchange(site, DistinctBy { limit: limit.span })
    }
}

impl<'a, T: Data, P: Plan<'a, T>> Stream<'a, T, Repeated<Timed>, P> {
    /// After a window that fires more than once, ranks the rows of its
    /// [`last_firing`](Self::last_firing).
    #[track_caller]
    pub fn top_n<S: PartialOrd + Serialize + 'static, F>(
        self,
        n: usize,
        score: F,
    ) -> Stream<'a, (u64, T), Timed, impl PlanWithSide<'a, (u64, T), T>>
    where
        T: PartialOrd,
        F: Fn(&T) -> S + Send + Sync + 'a,
    {
        // Check before `last_firing` does, so that a refusal names the operator that the user wrote.
        self.graph
            .borrow_mut()
            .check(Site::here("top_n"), self.lineage.check_ranking());
        self.last_firing().top_n(n, score)
    }
}

impl<'a, K: Key, T: Data, P: Plan<'a, (K, T)>> KeyedStream<'a, K, T, Timed, P> {
    /// Holds each record until the watermark reaches its timestamp, so that a key's records go on in the
    /// order of their timestamps, and then of their arrival. A record whose timestamp the watermark has
    /// already reached is late.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([3, 1, 2])
    ///         .event_time(|s| Timestamp::from_secs(*s), max_delay(5s))
    ///         .key_by(|_| ())
    ///         .in_time_order()
    ///         .reduce(|a, b| a * 10 + b)
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [1, 12, 123]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn in_time_order(self) -> KeyedStream<'a, K, T, Timed, impl PlanWithSide<'a, (K, T), T>> {
        let operator = ProcessOperator::new::<K, T>(InTimeOrder).counting_side_as_late();
        KeyedStream(self.exchange(Site::here("in_time_order"), operator.shown_as(String::new())))
    }
}

impl<'a, K: Key, T: Data, M: TimeMarker, P: Plan<'a, (K, T)>> KeyedStream<'a, K, T, M, P> {
    /// Passes a key's first record, and then each record whose delta from the last one passed is greater
    /// than `threshold`. Each key's last passed record is kept until the job ends.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([20.0f64, 20.4, 20.6, 21.0])
    ///         .key_by(|_| ())
    ///         .deadband(0.5, |last, next| (next - last).abs())
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [20.0, 20.6]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn deadband<D: DeltaFunction<T> + 'a>(
        self,
        threshold: f64,
        function: D,
    ) -> Stream<'a, T, M, impl Plan<'a, T>> {
        self.run_deadband(Deadband { threshold, function, time_to_live: None })
    }

    /// Like [`deadband`](Self::deadband), but a key that has been quiet for `time_to_live` is forgotten,
    /// so its next record passes. In `stream!` this is a third argument of `deadband`.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([('a', 1, 20.0), ('a', 2, 20.0), ('b', 70, 5.0), ('a', 71, 20.0)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .deadband(0.5, euclidean(fields(2)), TimeToLive::event_time(1min))
    ///         .map(|r| r.1)
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [1, 70, 71]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn expiring_deadband<D: DeltaFunction<T> + 'a>(
        self,
        threshold: f64,
        function: D,
        time_to_live: TimeToLive,
    ) -> Stream<'a, T, M, impl Plan<'a, T>> {
        self.run_deadband(Deadband { threshold, function, time_to_live: Some(time_to_live) })
    }

    #[track_caller]
    fn run_deadband<D: DeltaFunction<T> + 'a>(
        self,
        deadband: Deadband<D>,
    ) -> Stream<'a, T, M, impl Plan<'a, T>> {
        let (site, valid) = (Site::here("deadband"), check_threshold(deadband.threshold));
        self.check(site, valid.map_err(|why| Error::invalid(why.to_string())));
        let detail = format!("over {}", deadband.threshold);
        let operator = ProcessOperator::<_, NoSide>::new::<K, T>(deadband).shown_as(detail);
        self.check(site, operator.validate(M::TIMED));
        self.exchange(site, operator)
    }

    /// After [`in_time_order`](Self::in_time_order), gives its records and those that came too late.
    #[track_caller]
    pub fn with_late(self) -> (KeyedStream<'a, K, T, M>, Stream<'a, T, M>)
    where
        P: PlanWithSide<'a, (K, T), T>,
    {
        let (ordered, late) = self.0.with_late();
        (KeyedStream(ordered), late)
    }
}
