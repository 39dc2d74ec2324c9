//! [`Postgres`], the handle from which sources and sinks are made.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use crate::client::{Server, Url};
use crate::{PostgresChanges, PostgresTable};

/// A database, by a URL such as `postgres://app@db.example.com:5432/shop`. Nothing is contacted until the job
/// starts, and a mistake in the URL is reported then.
///
/// ```no_run
/// # use streamdsl_postgres::postgres;
/// # #[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
/// # struct Order { id: i64, cents: i64 }
/// let db = postgres("postgres://app@localhost/shop");
/// let (orders, copy) = (db.changes::<Order>("orders"), db.table("copy_of_orders"));
/// ```
pub fn postgres(url: impl AsRef<str>) -> Postgres {
    Postgres { url: Url::parse(url.as_ref()), slot: None, publication: None }
}

/// A database. See [`postgres`].
#[derive(Clone)]
#[must_use]
pub struct Postgres {
    /// Or else what is wrong with it.
    url: Result<Url, String>,
    pub(crate) slot: Option<String>,
    pub(crate) publication: Option<String>,
}

impl Postgres {
    /// The password, in place of one in the URL or in `PGPASSWORD`.
    pub fn password(mut self, password: impl Into<String>) -> Self {
        if let Ok(url) = &mut self.url {
            url.password = Some(password.into());
        }
        self
    }

    /// The name of the replication slot that the job makes. By default, it makes one up.
    pub fn slot(mut self, name: impl Into<String>) -> Self {
        self.slot = Some(name.into());
        self
    }

    /// A publication that has the job's tables, for a role that may not make one.
    pub fn publication(mut self, name: impl Into<String>) -> Self {
        self.publication = Some(name.into());
        self
    }

    /// A table's rows and then its changes, for `table_source`. Each field of `R` is read from the column of
    /// its name. All tables that a job follows in one database are in step with each other.
    ///
    /// `table` is written as in SQL: `orders`, `shop.orders` or `"Orders"`.
    pub fn changes<R>(&self, table: impl Into<String>) -> PostgresChanges<R> {
        PostgresChanges::new(self.clone(), table.into())
    }

    /// An existing table, for `sink`. A stream's rows are appended to it, and an updating table is kept equal
    /// to it, by its primary key. Each field goes to the column of its name.
    pub fn table(&self, table: impl Into<String>) -> PostgresTable {
        PostgresTable::new(self.clone(), table.into())
    }

    pub(crate) fn server(&self) -> Result<Server, String> {
        Server::new(self.url.clone()?)
    }

    /// The database's name, for texts that a checkpoint stores. Its address may change.
    pub(crate) fn name(&self) -> &str {
        self.url.as_ref().map_or("", |url| &url.database)
    }
}

/// The address and the database, with no password.
impl fmt::Display for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.url {
            Ok(url) => write!(f, "postgres {url}"),
            Err(_) => f.write_str("postgres"),
        }
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A random number, to tell what one job makes in a database from what others do.
pub(crate) fn unique_number() -> u64 {
    RandomState::new().hash_one(())
}
