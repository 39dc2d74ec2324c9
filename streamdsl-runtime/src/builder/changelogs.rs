//! The operators that make an updating table of a stream.

use super::probe::Probe;
use super::{KeyedStream, Plan, Stream, Table, Witness};
use crate::base::{Data, Key, Site, checkable};
use crate::dataflow::Unlisted;
use crate::operators::table::{AsRows, Change, LatestBy, Upserts};
use crate::time::TimeMarker;

/// Holds for a [`Change`], as `to_table` and `to_table_by` need of a stream's records.
#[diagnostic::on_unimplemented(
    message = "this operator takes a stream of `Change`s, and the records are `{Self}`",
    label = "needs a `Change`, with a `kind` and a `row`",
    note = "`map` each record to a `Change`; for a table of each key's latest record, use `latest_by(key)`"
)]
pub trait IsChange {
    checkable!();
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<R> IsChange for Change<R> {}

impl<R, M> Probe<Change<R>, M> {
    /// The probe and the witness of the table whose changes the stream has.
    pub fn changed_rows(&self) -> (Probe<R, M>, Witness<R>) {
        (Probe(std::marker::PhantomData), Witness::new())
    }
}

impl<'a, R: 'static, M: TimeMarker, P: Plan<'a, Change<R>>> Stream<'a, Change<R>, M, P> {
    /// Takes the stream as the changelog of a table. Flink's `fromChangelogStream`.
    ///
    /// It keeps no state, so each `-U` and `-D` must have the whole of a row that is in the table. If that is not
    /// sure, use [`to_table_by`](Self::to_table_by).
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// use ChangeKind::{Delete, Insert};
    ///
    /// let view = View::new();
    /// stream!({
    ///     source([(Insert, 'a'), (Insert, 'b'), (Delete, 'a')])
    ///         .map(|(kind, row)| Change { kind, row })
    ///         .to_table()
    ///         .materialize(&view, |row| *row);
    /// })
    /// .run()?;
    /// assert_eq!(Vec::from_iter(view.snapshot().into_values()), ['b']);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn to_table(self) -> Table<'a, R, M, P> {
        self.graph.note_changelog();
        Table(self)
    }

    /// Takes the stream as upserts to a table whose primary key is `key`. In `stream!` this is
    /// `to_table_by(columns)`.
    ///
    /// `+I` and `+U` give the key its row. `-D` and `-U` delete that row, and only their key is read. A change
    /// that leaves the table as it is emits nothing. The operator keeps each row until it is deleted.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// use ChangeKind::{Delete, UpdateAfter};
    ///
    /// stream!({
    ///     source([(UpdateAfter, ('a', 1)), (UpdateAfter, ('a', 2)), (Delete, ('a', 0))])
    ///         .map(|(kind, row)| Change { kind, row })
    ///         .to_table_by(0)
    ///         .to_changelog_stream()
    ///         .map(|change| format!("{} {}", change.kind, change.row.1))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, ["+I 1", "-U 1", "+U 2", "-D 2"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn to_table_by<K: Key, F>(self, key: F) -> Table<'a, R, M, impl Plan<'a, Change<R>>>
    where
        R: Data + PartialEq,
        F: Fn(&R) -> K + Send + Sync + 'a,
    {
        let site = Site::here("to_table_by");
        let upsert = move |Change { kind, row }| (key(&row), kind.is_add().then_some(row));
        let upserts = KeyedStream(self.link(site.name, Unlisted(upsert)));
        Table::kept_by(upserts.exchange(site, Upserts::<_, false>(AsRows::default())), false)
    }
}

impl<'a, R: 'static, M: TimeMarker, P: Plan<'a, R>> Stream<'a, R, M, P> {
    /// A table of each key's latest record. In `stream!` this is `latest_by(columns)`.
    ///
    /// The latest has the greatest timestamp, and of equal ones it is the last to arrive. No record is late. In a
    /// stream without timestamps, it is the last to arrive. The operator keeps one record of each key for ever.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// let view = View::new();
    /// stream!({
    ///     source([('a', 5), ('a', 9), ('a', 7)])
    ///         .event_time(|r| Timestamp::from_secs(r.1), ascending())
    ///         .latest_by(0)
    ///         .materialize(&view, 0);
    /// })
    /// .run()?;
    /// assert_eq!(view.get(&'a'), Some(('a', 9)));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn latest_by<K: Key, F>(self, key: F) -> Table<'a, R, M, impl Plan<'a, Change<R>>>
    where
        R: Data + PartialEq,
        F: Fn(&R) -> K + Send + Sync + 'a,
    {
        let site = Site::here("latest_by");
        let records = KeyedStream(self.link(site.name, Unlisted(move |row| (key(&row), row))));
        Table::kept_by(records.exchange(site, LatestBy { is_timed: M::TIMED }), false)
    }
}
