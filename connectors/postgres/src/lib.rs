//! Tables in Postgres as sources and sinks.
//!
//! Start with [`postgres`]. The manual's `docs/postgres.md` describes both.

// - `database` is the handle that users start from.
// - `source` follows tables, and `sink` writes one. Each has a thread of its own for the server.
// - `client` is the connection, and `retry` makes a new one after a passing failure.
// - `catalog` asks the server what a table is like.
// - `values` turns the text of a column into a field and back, and checks that their types fit.

mod catalog;
mod client;
mod database;
mod retry;
mod sink;
mod source;
mod values;

pub use database::{Postgres, postgres};
pub use sink::{Commit, PostgresTable};
pub use source::PostgresChanges;
