//! Two streams as one.

use std::rc::Rc;

use super::graph::Graph;
use super::{KeyedStream, Plan, Stream};
use crate::data::{Data, Key};
use crate::error::{Error, Site};
use crate::flow::{Consumer, StageId, Unlisted};
use crate::join::Either;
use crate::stage::{Inlet, JunctionBlueprint, Meeting};
use crate::time::{Marker, TimeMarker};

/// A junction, whose inputs have been attached.
pub(super) struct FromJunction {
    site: Site,
    id: StageId,
    meeting: Meeting,
}

impl<'a, T: Data> Plan<'a, T> for FromJunction {
    fn attach<C: Consumer<T> + 'a>(self, chain: C, graph: &mut Graph<'a>) {
        let (Self { site, id, meeting }, (ahead, records)) = (self, Default::default());
        graph.fill(id, JunctionBlueprint::<T, C> { site, id, meeting, ahead, chain, records });
    }
}

impl<'a, T: Data, M: Marker, P: Plan<'a, T>> Stream<'a, T, M, P> {
    /// The records of both streams, each in its own order. The watermark is the lesser of theirs,
    /// and a source that is far ahead in time waits for the other. Flink's `union`.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([1, 11])
    ///         .event_time(|s| Timestamp::from_secs(*s), ascending())
    ///         .union(source([2]).event_time(|s| Timestamp::from_secs(*s), ascending()))
    ///         .window_all(tumbling(10s))
    ///         .reduce(|a, b| a + b)
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [3, 11]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn union<N: Marker<Time = M::Time>, Q: Plan<'a, T>>(
        self,
        other: Stream<'a, T, N, Q>,
    ) -> Stream<'a, T, M::Union<N>, impl Plan<'a, T>> {
        self.meet(Site::here("union"), other, Meeting::Together)
    }

    /// This stream to its end, and then `next`, with no final watermark between them: a window that
    /// is open stays so. The sources of `next` are opened at the start, and not read until then.
    /// Flink's `HybridSource`.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     source([1, 2]).followed_by(source([3])).collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [1, 2, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn followed_by<N: Marker<Time = M::Time>, Q: Plan<'a, T>>(
        self,
        next: Stream<'a, T, N, Q>,
    ) -> Stream<'a, T, M::Union<N>, impl Plan<'a, T>> {
        self.meet(Site::here("followed_by"), next, Meeting::InTurn)
    }

    pub(super) fn meet<N, Met, Q: Plan<'a, T>>(
        self,
        site: Site,
        right: Stream<'a, T, N, Q>,
        meeting: Meeting,
    ) -> Stream<'a, T, Met, FromJunction> {
        let Self { graph: shared, plan, lineage, .. } = self;
        shared.before_junction(&right.graph);
        let graph = &mut *shared.borrow_mut();
        let id = graph.reserve(site);
        plan.attach(Inlet { to: id, port: 0, is_heard: true }, graph);
        if Rc::ptr_eq(&shared, &right.graph) {
            right
                .plan
                .attach(Inlet { to: id, port: 1, is_heard: meeting.hears_right() }, graph);
        } else {
            graph.check(site, Err(Error::invalid("its streams belong to two different jobs")));
        }
        // A lookup's table gives no rows of its own.
        let lineage =
            if meeting == Meeting::Lookup { lineage } else { lineage.union(right.lineage) };
        Stream::new(shared.clone(), FromJunction { site, id, meeting }).with_lineage(lineage)
    }
}

impl<'a, K: Key, T: Data, M: TimeMarker, P: Plan<'a, (K, T)>> KeyedStream<'a, K, T, M, P> {
    /// The records of both streams under their keys, each as an [`Either`]. With
    /// [`process`](Self::process), this is Flink's `connect` and `KeyedCoProcessFunction`; with a
    /// window, its `coGroup`.
    ///
    /// Time is as for [`union`](Stream::union). If only this stream has timestamps, time is its
    /// alone, and a record of `right` gets the first time after the watermark.
    ///
    /// A stream without timestamps is a side input; of two, `right` is. The other stream waits until
    /// it is loaded, unless it is a channel or the like, which might never be.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let refunds = source([('a', 4)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0);
    ///     source([('a', 1), ('a', 2)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .key_by(0)
    ///         .connect(refunds)
    ///         .window(tumbling(10s))
    ///         .apply(|_, _, all| (all.iter().filter_map(Either::left).count(), all.len()))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [(2, 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn connect<R: Data, N: TimeMarker, Q: Plan<'a, (K, R)>>(
        self,
        right: KeyedStream<'a, K, R, N, Q>,
    ) -> KeyedStream<'a, K, Either<T, R>, M, impl Plan<'a, (K, Either<T, R>)>> {
        let meeting = match (M::TIMED, N::TIMED) {
            (true, true) => Meeting::Together,
            (true, false) => Meeting::Beside,
            (false, true) => Meeting::WithSideInput(0),
            (false, false) => Meeting::WithSideInput(1),
        };
        self.meet(Site::here("connect"), right, meeting)
    }
}

impl<'a, K: Key, T: Data, M: Marker, P: Plan<'a, (K, T)>> KeyedStream<'a, K, T, M, P> {
    pub(super) fn meet<R: Data, N, Q: Plan<'a, (K, R)>>(
        self,
        site: Site,
        right: KeyedStream<'a, K, R, N, Q>,
        meeting: Meeting,
    ) -> KeyedStream<'a, K, Either<T, R>, M, FromJunction> {
        let left = self
            .0
            .link("connect", Unlisted(|(key, left)| (key, Either::Left(left))));
        let right = right
            .0
            .link("connect", Unlisted(|(key, right)| (key, Either::Right(right))));
        KeyedStream(left.meet(site, right, meeting))
    }
}
