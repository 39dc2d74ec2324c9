//! The sources and sinks of whole tables, such as a database's.

use std::any::Any;
use std::rc::Rc;

use super::plan::Fuse;
use super::{KeyedStream, Pipeline, Plan, Stream, Table};
use crate::base::{Data, Key, Site, Text, checkable};
use crate::connector::{IntoSink, IntoSource};
use crate::dataflow::Consumer;
use crate::operators::table::{Change, Edit, SplitEdits, StoredForm, Upserts};
use crate::time::{TimeMarker, Untimed};

/// What `table_source(..)` takes: the changes of a database's table. Only streamdsl's own crates implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the source of a table",
    note = "it takes `db.changes::<Row>(name)` or Debezium's events, with a `Row` that derives `Clone`, `PartialEq`, `Serialize` and `Deserialize`; for anything else, use `source(..)`"
)]
pub trait IntoTable {
    checkable!();

    /// The type of the rows.
    type Row: 'static;

    #[doc(hidden)]
    #[track_caller]
    fn into_table<'a>(self, pipeline: &Pipeline<'a>) -> Table<'a, Self::Row>;
}

/// What a table's `sink(..)` takes: an output that can take rows back. Only streamdsl's own crates implement it.
#[diagnostic::on_unimplemented(
    message = "this sink only appends, and its input is an updating table",
    label = "cannot take a row back",
    note = "add `.to_changelog_stream()`, `.to_retract_stream()` or `.to_upsert_stream(key)` before it"
)]
pub trait IntoTableSink<R> {
    checkable!(R);

    #[doc(hidden)]
    #[track_caller]
    fn take_table<'a, M: TimeMarker, P: Plan<'a, Change<R>>>(self, table: Table<'a, R, M, P>)
    where
        Self: 'a;
}

/// An edit as a database's source gives it: the number of its table, and its key and row in the source's own
/// form.
pub type NumberedEdit = (u32, Edit<Text, Text>);

/// One source that has the edits of several tables, in one order.
pub(super) struct SharedSource<'a> {
    name: String,
    edits: Stream<'a, NumberedEdit>,
    tables: Rc<dyn Any>,
}

impl<'a> Pipeline<'a> {
    /// Starts an updating table. An `id` after it names its source.
    #[track_caller]
    pub fn table_source<S: IntoTable>(&self, source: S) -> Table<'a, S::Row> {
        source.into_table(self)
    }

    /// A branch of the job's source of this `name`, and what that source keeps its list of tables in. The first
    /// call for a name has `make` give both.
    #[doc(hidden)]
    #[track_caller]
    pub fn __shared_source<S: IntoSource<Item = NumberedEdit>, L: Any>(
        &self,
        name: String,
        make: impl FnOnce() -> (S, L),
    ) -> (Stream<'a, NumberedEdit>, Rc<L>) {
        let mut sources = self.shared_sources.borrow_mut();
        // Which table comes first must not matter to the states after the source.
        self.graph.forget_notes();
        let at = match sources.iter().position(|source| source.name == name) {
            Some(at) => at,
            None => {
                let (source, tables) = make();
                let edits = self.source(source).boxed();
                sources.push(SharedSource { name, edits, tables: Rc::new(tables) });
                sources.len() - 1
            }
        };
        let tables = sources[at]
            .tables
            .clone()
            .downcast()
            .expect("a name has one kind of source");
        (sources[at].edits.clone(), tables)
    }
}

/// Adds a [`SplitEdits`] to a chain.
struct Splitting;

impl<K, V> Fuse<Edit<K, V>> for Splitting {
    type Out = (K, Option<V>);

    fn before<C: Consumer<Self::Out>>(self, _site: Site, next: C) -> impl Consumer<Edit<K, V>> {
        SplitEdits(next)
    }
}

impl<'a, K: Key, V: Data + PartialEq, P: Plan<'a, Edit<K, V>>> Stream<'a, Edit<K, V>, Untimed, P> {
    /// For an [`IntoTable`]: the table that these edits make. Its stored rows get the `id`, or with `None` the
    /// first of `table-rows-1`, `table-rows-2` and so on that is free.
    #[doc(hidden)]
    #[track_caller]
    pub fn __stored_as<F: StoredForm<V> + 'a>(
        self,
        form: F,
        id: Option<String>,
    ) -> Table<'a, F::Row> {
        let (site, source) = (Site::here("table_source"), self.graph.unnamed_source());
        let changes = KeyedStream(self.then::<_, Untimed>(site, Splitting))
            .exchange(site, Upserts::<F, true>(form));
        let id = id.unwrap_or_else(|| changes.graph.borrow().ids.first_free("table-rows"));
        let mut table = Table::kept_by(changes.id(id), false).boxed();
        table.0.plan.pass_ids_to(source);
        table
    }
}

impl<'a, R: 'static, M: TimeMarker, P: Plan<'a, Change<R>>> Table<'a, R, M, P> {
    /// Writes the table to a sink that can take rows back, such as a table in Postgres.
    #[track_caller]
    pub fn sink<S: IntoTableSink<R> + 'a>(self, sink: S) {
        sink.take_table(self);
    }

    /// For an [`IntoTableSink`] that keeps a copy of the table, and so must start and be dropped together with
    /// it. `sink` is told whether a row can be inserted again without having been retracted.
    #[doc(hidden)]
    #[track_caller]
    pub fn __copy_to<S>(self, sink: impl FnOnce(bool) -> S)
    where
        S: IntoSink<Change<R>, Encoder: 'a, Writer: 'a>,
    {
        let sink = sink(self.0.graph.groups_expire());
        self.0.graph.before_view();
        self.0.sink(sink);
    }
}
