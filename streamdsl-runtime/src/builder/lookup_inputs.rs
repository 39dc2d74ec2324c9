//! The junction before a lookup.

use std::marker::PhantomData;

use super::plan::Fuse;
use super::{KeyedStream, Plan};
use crate::data::{Data, Key};
use crate::error::Site;
use crate::flow::{Consumer, Unlisted};
use crate::join::{AttachKeys, Either, LookupInput, ResolveTombstones};
use crate::stage::Meeting;
use crate::time::Marker;

/// A record to look up, or a row of the table. `None` deletes the key.
type Input<L, R> = Either<L, Option<R>>;

impl<'a, K: Key, L: Data, M: Marker, P: Plan<'a, (K, L)>> KeyedStream<'a, K, L, M, P> {
    /// `site` is the lookup's.
    #[track_caller]
    pub(super) fn meet_table<R: Data, N, Q: Plan<'a, (K, R)>>(
        self,
        site: Site,
        table: KeyedStream<'a, K, R, N, Q>,
    ) -> KeyedStream<'a, K, Input<L, R>, M, impl Plan<'a, (K, Input<L, R>)>> {
        let records = self
            .0
            .link("connect", Unlisted(|(key, left)| LookupInput::Record(key, left)));
        let rows = table.0.then::<_, N>(site, WithKeys(PhantomData));
        KeyedStream(
            records
                .meet::<_, M, _>(Site::here("connect"), rows, Meeting::Lookup)
                .then(site, Resolved),
        )
    }
}

struct WithKeys<L>(PhantomData<fn(L)>);

impl<K, L, R> Fuse<(K, R)> for WithKeys<L> {
    type Out = LookupInput<K, L, R>;

    fn before<C: Consumer<Self::Out>>(self, _site: Site, next: C) -> impl Consumer<(K, R)> {
        AttachKeys { next, records: self.0 }
    }
}

struct Resolved;

impl<K: Key, L, R> Fuse<LookupInput<K, L, R>> for Resolved {
    type Out = (K, Input<L, R>);

    fn before<C: Consumer<Self::Out>>(
        self,
        site: Site,
        next: C,
    ) -> impl Consumer<LookupInput<K, L, R>> {
        ResolveTombstones { site, next }
    }
}
