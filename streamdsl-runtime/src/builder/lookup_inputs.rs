//! Builds the junction that brings a lookup's records and its table together.

use std::marker::PhantomData;

use super::plan::{FromOperator, Fuse};
use super::{KeyedStream, Plan, Stream};
use crate::base::{Data, Key, Site};
use crate::dataflow::operator::Operator;
use crate::dataflow::{Consumer, Unlisted};
use crate::operators::join::{AttachKeys, Either, LookupInput, ResolveTombstones};
use crate::stage::InputPolicy;
use crate::time::Marker;

/// A record to look up, or a row of the table. `None` deletes the key.
type RecordOrRow<L, R> = Either<L, Option<R>>;

impl<'a, K: Key, L: Data, M: Marker, P: Plan<'a, (K, L)>> KeyedStream<'a, K, L, M, P> {
    /// Joins this stream and `table` in a junction, and starts a stage with the lookup `operator`.
    ///
    /// A Kafka tombstone does not say which key of the table it deletes, so a table that can have
    /// tombstones needs a serial junction, which works that out. With any other table, both inputs go
    /// straight to their keys' workers.
    #[track_caller]
    pub(super) fn look_up<R: Data, N, Q: Plan<'a, (K, R)>, Op: Operator<K, RecordOrRow<L, R>>>(
        self,
        site: Site,
        table: KeyedStream<'a, K, R, N, Q>,
        operator: Op,
    ) -> Stream<'a, Op::Out, M, FromOperator<'a, K, RecordOrRow<L, R>, Op>> {
        let connect = Site::here("connect");
        // Only Kafka has tombstones. Without it, the inputs' chains need not be compiled twice.
        if table.0.graph.has_partitions() {
            let records = self
                .0
                .link("connect", Unlisted(|(key, left)| LookupInput::Record(key, left)));
            let rows = table.0.then::<_, N>(site, WithMessageKeys(PhantomData));
            let both = records.junction_with::<_, M, _>(connect, rows, InputPolicy::Lookup);
            KeyedStream(both.then::<_, M>(site, WithTombstonesResolved)).exchange(site, operator)
        } else {
            let rows = table.0.link("connect", Unlisted(|(key, row)| (key, Some(row))));
            self.junction_with(connect, KeyedStream(rows), InputPolicy::Lookup)
                .exchange(site, operator)
        }
    }
}

/// Adds an [`AttachKeys`] to the table's chain, which gives each row the key of its Kafka message.
struct WithMessageKeys<L>(PhantomData<fn(L)>);

impl<K, L, R> Fuse<(K, R)> for WithMessageKeys<L> {
    type Out = LookupInput<K, L, R>;

    fn before<C: Consumer<Self::Out>>(self, _site: Site, next: C) -> impl Consumer<(K, R)> {
        AttachKeys { next, records: self.0 }
    }
}

/// Adds a [`ResolveTombstones`] to the junction's chain, which turns tombstones into deletions.
struct WithTombstonesResolved;

impl<K: Key, L, R> Fuse<LookupInput<K, L, R>> for WithTombstonesResolved {
    type Out = (K, RecordOrRow<L, R>);

    fn before<C: Consumer<Self::Out>>(
        self,
        site: Site,
        next: C,
    ) -> impl Consumer<LookupInput<K, L, R>> {
        ResolveTombstones { site, next }
    }
}
