//! [`KeyedTable`], which `key_by` makes of a table, for a join.

use super::probe::Probe;
use super::{Boxed, KeyedStream, Note, Plan, Table, Witness};
use crate::base::{Data, Key, opaque_debug};
use crate::operators::process::TimeToLive;
use crate::operators::table::Change;
use crate::time::{TimeMarker, Untimed};

/// An updating table of rows `R`, each under the key `K` that it is to be joined by. Rows can share a key.
///
/// Either side of a join can also be a [`KeyedStream`], as a table to which rows are only added. For all joins:
///
/// - Equal rows multiply, and a retraction removes one copy.
/// - The keys must be one type, or one an `Option` of the other. `None` matches nothing, also within a tuple.
/// - Each row is kept until it is retracted, unless its side has a [`time_to_live`](Self::time_to_live).
/// - The job stops if a side without a time to live retracts a row that it has not added.
/// - A closure must give the same result again when its row is retracted.
///
/// ```
/// # use streamdsl::prelude::*;
/// let view = View::new();
/// stream!({
///     let prices = source([('a', 20), ('a', 30)]).latest_by(0).key_by(0);
///     source([(1, 'a'), (2, 'b')])
///         .latest_by(0)
///         .key_by(1)
///         .left_join(prices, |order, price| (order.0, price.map(|price| price.1)))
///         .materialize(&view, 0);
/// })
/// .run()?;
/// assert_eq!(Vec::from_iter(view.snapshot().into_values()), [(1, Some(30)), (2, None)]);
/// # Ok::<(), BoxError>(())
/// ```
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
        self.0.graph.note_table_operator("key_by");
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

    /// Has the join forget each of this side's rows `life` after it was added. Flink's `STATE_TTL` hint.
    ///
    /// An expiry emits nothing, so what the join has made of the row stays in the result. The row meets no later
    /// partner, and its retraction is ignored and counted.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// stream!({
    ///     let all = source([("offer", 0), ("bid", 10), ("bid", 100), ("bid", 110)])
    ///         .map(|(what, at)| (what == "offer", at))
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending());
    ///     all.filter(|r| r.0)
    ///         .latest_by(0)
    ///         .key_by(|_| ())
    ///         .time_to_live(TimeToLive::event_time(1min))
    ///         .join(all.filter(|r| !r.0).key_by(|_| ()), |_, bid| bid.1)
    ///         .to_retract_stream()
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [(true, 10), (true, 100)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn time_to_live(self, life: TimeToLive) -> ExpiringTable<'a, K, R, M, P> {
        ExpiringTable { table: self, life }
    }

    #[doc(hidden)]
    pub fn witness(&self) -> Witness<R> {
        Witness::new()
    }
}

/// A [`KeyedTable`] whose rows have a [time to live](KeyedTable::time_to_live) in the join that follows.
#[must_use = "`key_by` on a table needs a join after it"]
pub struct ExpiringTable<'a, K, R, M = Untimed, P = Boxed<'a, (K, Change<R>)>> {
    pub(super) table: KeyedTable<'a, K, R, M, P>,
    pub(super) life: TimeToLive,
}

opaque_debug!(ExpiringTable<'_, K, R, M, P>);

impl<K: Clone, R: Clone, M> Clone for ExpiringTable<'_, K, R, M> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), life: self.life }
    }
}

impl<'a, K: Key, R: Data, M: TimeMarker, P: Plan<'a, (K, Change<R>)>>
    ExpiringTable<'a, K, R, M, P>
{
    /// Erases the table's plan. See [`Stream::boxed`](super::Stream::boxed).
    #[track_caller]
    pub fn boxed(self) -> ExpiringTable<'a, K, R, M> {
        self.table.boxed().time_to_live(self.life)
    }

    #[doc(hidden)]
    pub fn probe(&self) -> Probe<R, M, K> {
        self.table.probe()
    }

    #[doc(hidden)]
    pub fn __note(&self, note: &Note) {
        self.table.__note(note);
    }
}
