//! [`Table`], with its operators and the ways to turn its changes into a stream or a view.

use std::sync::Arc;

use super::plan::Fuse;
use super::{Boxed, KeyedStream, Plan, Stream, Witness};
use crate::base::{Data, Key, Site, opaque_debug};
use crate::connector::Rows;
use crate::dataflow::{Consumer, Map, Unlisted};
use crate::io::ViewWriter;
use crate::operators::table::{AsUpserts, Change, Net, Netted, Shaping, UniqueKeys, View};
use crate::time::{TimeMarker, Untimed};

/// An updating table of rows `R`. It comes from a changelog, from `latest_by`, from a join, or from an
/// aggregate with no window.
///
/// Its rows can be taken back, so it cannot go to a sink as it is. Choose how its changes are
/// written with one of the `to_` methods, or [`materialize`](Self::materialize) it.
#[must_use = "a table does nothing until it reaches a sink"]
pub struct Table<'a, R, M = Untimed, P = Boxed<'a, Change<R>>>(
    pub(super) Stream<'a, Change<R>, M, P>,
);

opaque_debug!(Table<'_, R, M, P>);

impl<R: Clone, M> Clone for Table<'_, R, M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Adds a [`Net`] to a chain, with the [`Shaping`] `S`.
pub(super) struct Netting<S>(pub(super) S);

impl<R: Data + PartialEq, S: Shaping<R>> Fuse<Change<R>> for Netting<S> {
    type Out = Change<R>;

    fn before<C: Consumer<Change<R>>>(self, site: Site, next: C) -> impl Consumer<Change<R>> {
        Net { site, shaping: self.0, next }
    }
}

impl<'a, R: 'static, M: TimeMarker, P: Plan<'a, Change<R>>> Table<'a, R, M, P> {
    /// Wraps the output of a keyed operator as a table, and notes which stage keeps the table's state.
    pub(super) fn kept_by(changes: Stream<'a, Change<R>, M, P>, groups_expire: bool) -> Self {
        changes.graph.note_table(changes.plan.stateful_stage());
        changes.graph.note_expiry(groups_expire);
        Self(changes)
    }

    /// Erases the table's plan. See [`Stream::boxed`].
    #[track_caller]
    pub fn boxed(self) -> Table<'a, R, M> {
        Table(self.0.boxed())
    }

    #[doc(hidden)]
    pub fn witness(&self) -> Witness<R> {
        Witness::new()
    }

    /// Hands the table to `piece`, so that a piece of pipeline can be written as a function.
    pub fn pipe<O>(self, piece: impl FnOnce(Self) -> O) -> O {
        piece(self)
    }

    /// Turns each row into another. `function` must give the same result again when the row is retracted.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// # #[aggregate(input = i64)]
    /// # #[derive(Clone, PartialEq, Serialize, Deserialize)]
    /// # struct Total { #[sum] sum: i64 }
    /// stream!({
    ///     source([('a', 2i64), ('a', 3)])
    ///         .group_by(0 as shop)
    ///         .aggregate(Total(1))
    ///         .map(|row| row.sum * 100)
    ///         .to_retract_stream()
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [(true, 200), (false, 200), (true, 500)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn map<O: 'static, F>(self, function: F) -> Table<'a, O, M, impl Plan<'a, Change<O>>>
    where
        F: Fn(R) -> O + Send + Sync + 'a,
    {
        self.0.graph.note_table_operator("map");
        Table(self.0.map(
            #[inline(always)]
            move |Change { kind, row }| Change { kind, row: function(row) },
        ))
    }

    /// Keeps the rows for which `keep` is true. `keep` must give the same answer again when a row is
    /// retracted.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// # #[aggregate(input = i64)]
    /// # #[derive(Clone, PartialEq, Serialize, Deserialize)]
    /// # struct Total { #[sum] sum: i64 }
    /// stream!({
    ///     source([('a', 2i64), ('a', 3)])
    ///         .group_by(0 as shop)
    ///         .aggregate(Total(1))
    ///         .map(|row| row.sum)
    ///         .filter(|sum| *sum < 5)
    ///         .to_retract_stream()
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [(true, 2), (false, 2)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn filter<F>(self, keep: F) -> Table<'a, R, M, impl Plan<'a, Change<R>>>
    where
        F: Fn(&R) -> bool + Send + Sync + 'a,
    {
        self.0.graph.note_table_operator("filter");
        Table(self.0.filter(move |change| keep(&change.row)))
    }

    /// Keeps only the net effect of each input record: the rows that it deletes (`-D`), and then
    /// those that it inserts (`+I`). Rows that come and go again, or go and come back, are left out.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// # #[table_aggregate(input = i64, top = 2, by = score)]
    /// # #[derive(Clone, PartialEq, Serialize, Deserialize)]
    /// # struct Best {
    /// #     #[value(|score| *score)]
    /// #     score: i64,
    /// # }
    /// stream!({
    ///     source([('a', 2i64), ('a', 3)])
    ///         .group_by(0 as shop)
    ///         .flat_aggregate(Best(1))
    ///         .map(|row| row.score)
    ///         .net()
    ///         .to_retract_stream()
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [(true, 2), (true, 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn net(self) -> Table<'a, R, M, impl Plan<'a, Change<R>>>
    where
        R: Data + PartialEq,
    {
        Table(self.0.then(Site::here("net"), Netting(Netted)))
    }

    /// The changes, as `+I`, `-U`, `+U` and `-D`. Flink's `toChangelogStream`.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// # #[aggregate(input = i64)]
    /// # #[derive(Clone, PartialEq, Serialize, Deserialize)]
    /// # struct Total { #[sum] sum: i64 }
    /// stream!({
    ///     source([('a', 2i64), ('a', 3)])
    ///         .group_by(0 as shop)
    ///         .aggregate(Total(1))
    ///         .to_changelog_stream()
    ///         .map(|change| format!("{} {}", change.kind, change.row.sum))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, ["+I 2", "-U 2", "+U 5"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn to_changelog_stream(self) -> Stream<'a, Change<R>, M, P> {
        self.0.graph.note_table(None);
        self.0
    }

    /// The changes, as `(true, row)` to add and `(false, row)` to retract. Flink's `toRetractStream`.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// # #[aggregate(input = i64)]
    /// # #[derive(Clone, PartialEq, Serialize, Deserialize)]
    /// # struct Total { #[sum] sum: i64 }
    /// stream!({
    ///     source([('a', 2i64), ('a', 3)])
    ///         .group_by(0 as shop)
    ///         .aggregate(Total(1))
    ///         .map(|row| row.sum)
    ///         .to_retract_stream()
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, [(true, 2), (false, 2), (true, 5)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn to_retract_stream(self) -> Stream<'a, (bool, R), M, impl Plan<'a, (bool, R)>> {
        self.to_changelog_stream().link(
            "to_retract_stream",
            Map(
                #[inline(always)]
                |change: Change<R>| (change.kind.is_add(), change.row),
            ),
        )
    }

    /// The net changes by a `key` that no two rows share: `+I` for a new key, `+U` for a key's new
    /// row and `-D` for a key that is gone. In `stream!` this is `to_upsert_stream(columns)`.
    ///
    /// The operator remembers which keys have a row, and stops the job if a key gets a second row.
    /// After a time to live, of groups or in a join, it remembers and checks nothing.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # let mut rows = Vec::new();
    /// # #[aggregate(input = i64)]
    /// # #[derive(Clone, PartialEq, Serialize, Deserialize)]
    /// # struct Total { #[sum] sum: i64 }
    /// stream!({
    ///     source([('a', 2i64), ('a', 3)])
    ///         .group_by(0 as shop)
    ///         .aggregate(Total(1))
    ///         .to_upsert_stream(shop)
    ///         .map(|change| format!("{} {}", change.kind, change.row.sum))
    ///         .collect(&mut rows);
    /// })
    /// .run()?;
    /// assert_eq!(rows, ["+I 2", "+U 5"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn to_upsert_stream<K: Key, F>(
        self,
        key: F,
    ) -> Stream<'a, Change<R>, M, impl Plan<'a, Change<R>>>
    where
        R: Data + PartialEq,
        F: Fn(&R) -> K + Send + Sync + 'a,
    {
        let site = Site::here("to_upsert_stream");
        let unique = UniqueKeys { is_checked: !self.0.graph.groups_expire() };
        let upserts = self.keyed_upserts(site, Arc::new(key));
        let checked = KeyedStream(upserts).exchange(site, unique);
        // Give this state an id. Operators without one are known by their number, which would otherwise
        // shift.
        let id = checked.graph.borrow().ids.first_free("upsert-keys");
        checked.id(id)
    }

    /// Nets the changes into upserts by `key`, and pairs each with its key.
    #[track_caller]
    fn keyed_upserts<K: Ord + 'static, F>(
        self,
        site: Site,
        key: Arc<F>,
    ) -> Stream<'a, (K, Change<R>), M, impl Plan<'a, (K, Change<R>)>>
    where
        R: Data + PartialEq,
        F: Fn(&R) -> K + Send + Sync + 'a,
    {
        let of_row = key.clone();
        let upserts = Netting(AsUpserts(move |row: &R| of_row(row)));
        let with_key = Unlisted(move |change: Change<R>| (key(&change.row), change));
        self.0.then::<_, M>(site, upserts).link(site.name, with_key)
    }

    /// Keeps `view` equal to the table, with each row under its `key`. The job stops if two rows share a
    /// key. In `stream!` this is `materialize(&view, columns)`.
    ///
    /// ```
    /// # use streamdsl::prelude::*;
    /// # #[aggregate(input = i64)]
    /// # #[derive(Clone, PartialEq, Serialize, Deserialize)]
    /// # struct Total { #[sum] sum: i64 }
    /// let view = View::new();
    /// stream!({
    ///     source([('a', 2i64), ('a', 3)])
    ///         .group_by(0 as shop)
    ///         .aggregate(Total(1))
    ///         .map(|row| (row.shop, row.sum))
    ///         .materialize(&view, 0);
    /// })
    /// .run()?;
    /// assert_eq!(view.get(&'a'), Some(('a', 5)));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn materialize<K: Ord + Send + Sync + 'static, F>(self, view: &View<K, R>, key: F)
    where
        R: Data + PartialEq + Sync,
        F: Fn(&R) -> K + Send + Sync + 'a,
    {
        let groups_expire = self.0.graph.groups_expire();
        self.0.graph.before_view();
        let key = Arc::new(key);
        let of_row = key.clone();
        let writer = ViewWriter::new(view.clone(), move |row: &R| of_row(row), groups_expire);
        let upserts = self.keyed_upserts(Site::here("to_upsert_stream"), key);
        upserts.write(Site::here("materialize"), (Rows, writer));
    }
}
