//! Starts a table at Debezium's events, and ends one in them.

use super::plan::Fuse;
use super::table::Netting;
use super::{IntoTable, IntoTableSink, Pipeline, Plan, Stream, Table};
use crate::base::{Data, Site};
use crate::checkpoint::subject;
use crate::dataflow::{Consumer, FlatMap};
use crate::formats::debezium::{
    AsEdits, AsEvents, Completing, DebeziumEvent, Edits, EventReader, EventSource, EventWriter,
};
#[cfg(feature = "avro")]
use crate::io::DebeziumAvro;
use crate::io::DebeziumJson;
use crate::operators::table::{Change, JoinUpdates, RowChange, UpdatesByKey};
use crate::time::TimeMarker;

impl<'a> Pipeline<'a> {
    /// For an [`IntoTable`]: the table that these events describe.
    #[doc(hidden)]
    #[track_caller]
    pub fn __debezium_table<R: Data + PartialEq>(
        &self,
        events: impl EventSource + 'a,
    ) -> Table<'a, R> {
        let EventReader { options, times } = events.reader();
        let Some(key) = options.key.as_ref().map(|columns| columns.join(", ")) else {
            let events = self.source(events.read_as::<AsEvents<R, false>>());
            let source = events.graph.unnamed_source();
            let changes = events.link("table_source", FlatMap(DebeziumEvent::changes));
            let mut table = changes.to_table().boxed();
            table.0.plan.pass_ids_to(source);
            return table;
        };
        let form = Completing::new(times.clone(), events.skips_bad_records());
        let edits = self.source(events.read_as::<AsEdits<R>>());
        edits.graph.note_fact(subject::KEY, &key);
        edits
            .link("table_source", FlatMap(Edits::each))
            .__stored_as(form, None)
    }
}

/// Adds a [`JoinUpdates`] to a chain.
struct Joining;

impl<R: 'static> Fuse<Change<R>> for Joining {
    type Out = RowChange<R>;

    fn before<C: Consumer<Self::Out>>(self, _site: Site, next: C) -> impl Consumer<Change<R>> {
        JoinUpdates(next)
    }
}

impl<'a, R: Data + PartialEq, M: TimeMarker, P: Plan<'a, Change<R>>> Table<'a, R, M, P> {
    /// For an [`IntoTableSink`]: a record for each event that `writer` is to write.
    #[doc(hidden)]
    #[track_caller]
    pub fn __debezium_events(
        self,
        writer: &EventWriter,
    ) -> Stream<'a, RowChange<R>, M, impl Plan<'a, RowChange<R>> + use<'a, R, M, P>> {
        let (site, mut changes) = (Site::here("sink"), self.to_changelog_stream().boxed());
        if writer.has_key() {
            let writer = writer.clone();
            let by_key = Netting(UpdatesByKey(move |row: &R| writer.key_text(row)));
            changes = changes.then(Site::here("net"), by_key).boxed();
        }
        changes.then(site, Joining)
    }
}

/// Makes a file's builder the source and the sink of a table.
macro_rules! table_ends {
    ($file:ident) => {
        #[diagnostic::do_not_recommend]
        impl<R: Data + PartialEq> IntoTable for $file<R> {
            type Row = R;

            fn into_table<'a>(self, pipeline: &Pipeline<'a>) -> Table<'a, R> {
                pipeline.__debezium_table(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<R: Data + PartialEq> IntoTableSink<R> for $file<R> {
            fn take_table<'a, M: TimeMarker, P: Plan<'a, Change<R>>>(
                self,
                table: Table<'a, R, M, P>,
            ) {
                let (writer, parts) = self.into_sink();
                table.__debezium_events(&writer).write(Site::here("sink"), parts);
            }
        }
    };
}

table_ends!(DebeziumJson);
#[cfg(feature = "avro")]
table_ends!(DebeziumAvro);
