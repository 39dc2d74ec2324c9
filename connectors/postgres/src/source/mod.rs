//! The source: a snapshot of some tables, and then their changes, by logical replication.
//!
//! ```text
//! session --events--> chunks --edits--> each table's stored rows --changes--> the job
//! own thread          in turns          by key
//! ```
//!
//! All of a job's tables share one source, with one slot, so that they are in step. Postgres does not send a changed
//! row's old values, so the job stores each row as text, and `rows` makes the user's type of that.
//!
//! - `reader` opens the source. `requirements` checks the server and the tables, and `slot` looks after the slot and the publication.
//! - `session` is the thread. It reads a `snapshot`, and then the `stream`, whose messages `pgoutput` decodes. Both
//!   put events in its `outbox`.
//! - `place` is what the events so far add up to. A checkpoint stores it, and a new connection goes on from it.
//! - `homes` keeps track of the rows that cannot be stored under their keys.

mod chunks;
mod homes;
mod outbox;
mod pgoutput;
mod place;
mod reader;
mod requirements;
mod rows;
mod session;
mod slot;
mod snapshot;
mod stream;

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use streamdsl_runtime::Data;
use streamdsl_runtime::builder::{IntoTable, Pipeline, Table};

use self::reader::Reader;
use self::rows::{Layout, StoredLines};
use crate::Postgres;
use crate::values::{Field, fields_of};

/// A table's rows `R` and their changes. See [`Postgres::changes`].
#[must_use = "give it to `table_source`"]
pub struct PostgresChanges<R> {
    database: Postgres,
    table: String,
    rows: PhantomData<fn() -> R>,
}

streamdsl_runtime::opaque_debug!(PostgresChanges<R>);

impl<R> PostgresChanges<R> {
    pub(crate) fn new(database: Postgres, table: String) -> Self {
        Self { database, table, rows: PhantomData }
    }
}

/// A table that the job follows.
#[derive(Clone)]
struct Followed {
    /// As the user wrote it.
    name: String,
    /// Those of the row type, or why it has none.
    fields: Result<Vec<Field>, String>,
    /// Set when the source is opened.
    layout: Arc<OnceLock<Layout>>,
}

/// The tables of one source, which are added while the job is built. An edit names its table by its index here.
type FollowedTables = Arc<Mutex<Vec<Followed>>>;

impl<R: Data> IntoTable for PostgresChanges<R> {
    type Row = R;

    fn into_table<'a>(self, pipeline: &Pipeline<'a>) -> Table<'a, R> {
        let Self { database, table: name, .. } = self;
        let identity = format!("{database} {:?} {:?}", database.slot, database.publication);
        let (edits, tables) = pipeline.__shared_source(identity, || {
            let tables = FollowedTables::default();
            (Reader::new(database, tables.clone()), tables)
        });
        let mut tables = tables.lock().unwrap_or_else(PoisonError::into_inner);
        let (number, layout) = (tables.len() as u32, Arc::<OnceLock<Layout>>::default());
        let id = format!("rows of {name}");
        tables.push(Followed { name, fields: fields_of::<R>(), layout: layout.clone() });
        edits
            .filter(move |(table, _)| *table == number)
            .map(|(_, edit)| edit)
            .__stored_as(StoredLines::new(layout), Some(id))
    }
}
