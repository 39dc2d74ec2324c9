//! [`KeyedTable`], which `key_by` makes of a table, for a join.

use super::{Boxed, KeyedStream, Plan, Table, Witness};
use crate::base::{Data, Key, opaque_debug};
use crate::operators::table::Change;
use crate::time::{TimeMarker, Untimed};

/// An updating table of rows `R`, each under the key `K` that it is to be joined by. Rows can share a key.
#[must_use = "`key_by` on a table needs a join after it"]
pub struct KeyedTable<'a, K, R, M = Untimed, P = Boxed<'a, (K, Change<R>)>>(
    pub(super) KeyedStream<'a, K, Change<R>, M, P>,
);

opaque_debug!(KeyedTable<'_, K, R, M, P>);

impl<K: Clone, R: Clone, M> Clone for KeyedTable<'_, K, R, M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<'a, R: Data, M: TimeMarker, P: Plan<'a, Change<R>>> Table<'a, R, M, P> {
    /// Gives each row the key that it is to be joined by. `key` must give the same result again when the row is
    /// retracted.
    #[track_caller]
    pub fn key_by<K: Key, F>(self, key: F) -> KeyedTable<'a, K, R, M, impl Plan<'a, (K, Change<R>)>>
    where
        F: Fn(&R) -> K + Send + Sync + 'a,
    {
        KeyedTable(self.0.keyed("key_by", move |change: &Change<R>| key(&change.row)))
    }

    /// Like [`key_by`](Self::key_by), for a key that is a field. In `stream!` this is `key_by(field)`.
    #[track_caller]
    pub fn key_by_field<K: Key, F>(
        self,
        key: F,
    ) -> KeyedTable<'a, K, R, M, impl Plan<'a, (K, Change<R>)>>
    where
        F: Fn(&R) -> &K + Send + Sync + 'a,
    {
        self.key_by(move |row: &R| key(row).clone())
    }
}

impl<'a, K: Key, R: Data, M: TimeMarker, P: Plan<'a, (K, Change<R>)>> KeyedTable<'a, K, R, M, P> {
    /// Erases the table's plan. See [`Stream::boxed`](super::Stream::boxed).
    #[track_caller]
    pub fn boxed(self) -> KeyedTable<'a, K, R, M> {
        KeyedTable(self.0.boxed())
    }

    #[doc(hidden)]
    pub fn witness(&self) -> Witness<R> {
        Witness::new()
    }
}
