//! The sink: appends a stream's rows to a table, or keeps a table equal to an updating one.
//!
//! ```text
//! encoder --lines--> writer --commands--> publisher --SQL--> the table
//! any worker         in order             own thread
//! ```
//!
//! - `target` checks the table, and says where each field goes. The `encoder` makes a line of each row.
//! - `net` reduces lines to a *batch*, which has at most one change for each key, and `apply` makes SQL of that.
//! - `publisher` decides when batches are written, and `ledger` is its bookkeeping in the database, by which each is
//!   written exactly once.

mod apply;
mod encoder;
mod ledger;
mod net;
mod publisher;
mod staged;
mod target;
mod writer;

use serde::Serialize;
use serde::de::DeserializeOwned;
use streamdsl_runtime::builder::{IntoTableSink, Plan, Table};
use streamdsl_runtime::connector::{IntoSink, Site};
use streamdsl_runtime::table::Change;
use streamdsl_runtime::time::TimeMarker;

use self::encoder::{ChangeEncoder, RowEncoder};
use self::writer::TableWriter;
use crate::Postgres;
use crate::values::fields_of;

/// A table to write to. See [`Postgres::table`].
#[derive(Clone, Debug)]
#[must_use = "give it to `sink`"]
pub struct PostgresTable {
    database: Postgres,
    name: String,
    commit: Option<Commit>,
    other_rows: Option<OtherRows>,
}

/// When a job with checkpoints commits its rows. One without them commits at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// At the end of each source transaction. After a crash, an updating table's changes since the checkpoint are
    /// taken back as the new ones are written, and appended rows come again. It is the default for an updating table
    /// in a job that follows Postgres.
    AtOnce,
    /// Once a checkpoint holds the rows, so that each is written once. It is the default otherwise.
    AtCheckpoints,
}

/// What becomes of the rows that the table has when a job first starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OtherRows {
    Replaced,
    Kept,
}

/// What the sink's input is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Stream,
    Table,
    /// A table with a time to live, in which a row can be inserted again.
    ExpiringTable,
}

impl PostgresTable {
    pub(crate) fn new(database: Postgres, name: String) -> Self {
        Self { database, name, commit: None, other_rows: None }
    }

    /// Chooses when rows are committed.
    pub fn commit(mut self, when: Commit) -> Self {
        self.commit = Some(when);
        self
    }

    /// Deletes the rows that the table has when the job first starts, in the transaction that writes its first rows.
    /// By default, an updating table is refused unless the table is empty.
    pub fn replace_rows(mut self) -> Self {
        self.other_rows = Some(OtherRows::Replaced);
        self
    }

    /// For an updating table: leaves the rows with other keys alone, and overwrites those with its own.
    pub fn keep_other_rows(mut self) -> Self {
        self.other_rows = Some(OtherRows::Kept);
        self
    }
}

impl<T: Serialize + DeserializeOwned> IntoSink<T> for PostgresTable {
    type Encoder = RowEncoder;
    type Writer = TableWriter;

    fn into_sink_parts(self, _site: Site) -> (RowEncoder, TableWriter) {
        let writer = TableWriter::new(self, Input::Stream, fields_of::<T>());
        (writer.encoder(), writer)
    }
}

#[diagnostic::do_not_recommend]
impl<R: Serialize + DeserializeOwned + 'static> IntoTableSink<R> for PostgresTable {
    fn take_table<'a, M: TimeMarker, P: Plan<'a, Change<R>>>(self, table: Table<'a, R, M, P>) {
        table.__copy_to(|rows_expire| {
            let input = if rows_expire { Input::ExpiringTable } else { Input::Table };
            ChangeSink(TableWriter::new(self, input, fields_of::<R>()))
        });
    }
}

/// The sink of an updating table's changes.
struct ChangeSink(TableWriter);

impl<R: Serialize> IntoSink<Change<R>> for ChangeSink {
    type Encoder = ChangeEncoder;
    type Writer = TableWriter;

    fn into_sink_parts(self, _site: Site) -> (ChangeEncoder, TableWriter) {
        (ChangeEncoder(self.0.encoder()), self.0)
    }
}
