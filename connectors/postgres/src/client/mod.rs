//! A blocking connection, for SQL and for replication.
//!
//! It is our own, on the messages of `postgres-protocol`, since a consistent snapshot needs a slot that is made on a
//! replication connection. tokio-postgres has no such connection, and pgwire-replication sends no command on one.
//!
//! A connection on which anything has failed must be dropped.

mod failure;
mod login;
mod socket;
mod tls;
mod url;
mod wire;

use std::str::FromStr;
use std::sync::Arc;

use postgres_protocol::IsNull;
pub(crate) use postgres_protocol::escape::{escape_identifier, escape_literal};
use postgres_protocol::message::frontend;

pub(crate) use self::failure::{Failure, NOT_PERMITTED, Outcome};
pub(crate) use self::url::Url;
pub(crate) use self::wire::{Fields, GiveUp, Wire, text};

/// Makes every value's text the same in each session, and exact. Also lifts the limits that are meant for people's
/// queries, and makes sure that a commit is on disk.
const SETTINGS: &str = "SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC'; SET IntervalStyle = 'iso_8601'; \
    SET extra_float_digits = 3; SET bytea_output = 'hex'; SET statement_timeout = 0; SET lock_timeout = 0; \
    SET idle_in_transaction_session_timeout = 0; SET default_transaction_isolation = 'read committed'; \
    SELECT pg_catalog.set_config('synchronous_commit', 'local', false) \
    WHERE pg_catalog.current_setting('synchronous_commit') = 'off'";

/// The oldest version that can read a table by ranges of its blocks.
const OLDEST_VERSION: u32 = 14;

/// A database that connections can be made to.
#[derive(Clone)]
pub(crate) struct Server {
    url: Url,
    tls: Option<Arc<rustls::ClientConfig>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Sql,
    /// Such a connection also takes SQL, though no parameters.
    Replication,
}

impl Server {
    pub(crate) fn new(url: Url) -> Result<Self, String> {
        Ok(Self { tls: tls::settings(&url)?, url })
    }

    /// The role that logs in, quoted for SQL.
    pub(crate) fn role(&self) -> String {
        escape_identifier(&self.url.user)
    }

    pub(crate) fn connect(&self, purpose: Purpose, give_up: &GiveUp) -> Outcome<Connection> {
        let mut connection = Connection { wire: login::log_in(self, purpose, give_up)? };
        let version = connection.run("SHOW server_version_num")?.one()?.parse::<u32>(0)? / 10_000;
        if version < OLDEST_VERSION {
            return Err(Failure::Unfit(format!(
                "the server is Postgres {version}, and must be {OLDEST_VERSION} or later"
            )));
        }
        connection.run(SETTINGS)?;
        Ok(connection)
    }
}

pub(crate) struct Connection {
    pub(crate) wire: Wire,
}

impl Connection {
    /// Runs statements that have no parameters.
    pub(crate) fn run(&mut self, sql: &str) -> Outcome<Rows> {
        self.start(sql)?;
        self.rows()
    }

    /// Sends such statements, and leaves the answer to the caller.
    pub(crate) fn start(&mut self, sql: &str) -> Outcome<()> {
        frontend::query(sql, &mut self.wire.output).map_err(unsendable)?;
        self.wire.flush()
    }

    /// Runs the statements that are queued, and then this one. Gives the rows of all.
    pub(crate) fn query(&mut self, sql: &str, parameters: &[&str]) -> Outcome<Rows> {
        self.queue(sql, parameters)?;
        self.run_queued()
    }

    /// Has a statement run with the next `query`, in the same round trip.
    pub(crate) fn queue(&mut self, sql: &str, parameters: &[&str]) -> Outcome<()> {
        let out = &mut self.wire.output;
        frontend::parse("", sql, [], out).map_err(unsendable)?;
        let write = |parameter: &&str, out: &mut bytes::BytesMut| {
            out.extend_from_slice(parameter.as_bytes());
            Ok(IsNull::No)
        };
        frontend::bind("", "", [], parameters, write, [], out)
            .map_err(|_| unsendable("a row is too long"))?;
        frontend::execute("", 0, out).map_err(unsendable)
    }

    pub(crate) fn run_queued(&mut self) -> Outcome<Rows> {
        frontend::sync(&mut self.wire.output);
        self.wire.flush()?;
        self.rows()
    }

    /// Reads until the server is ready again.
    fn rows(&mut self) -> Outcome<Rows> {
        let mut rows = Vec::new();
        loop {
            match self.wire.receive()? {
                (b'D', body) => rows.push(Row::read(Fields(body))?),
                (b'Z', _) => return Ok(Rows(rows)),
                _ => {}
            }
        }
    }
}

/// Says goodbye, so that the server logs no lost connection.
impl Drop for Connection {
    fn drop(&mut self) {
        let mut goodbye = bytes::BytesMut::new();
        frontend::terminate(&mut goodbye);
        let _ = self.wire.socket.write(&goodbye);
    }
}

fn unsendable(why: impl std::fmt::Display) -> Failure {
    Failure::Unfit(format!("cannot send that to the server: {why}"))
}

/// The answer to a query.
pub(crate) struct Rows(pub(crate) Vec<Row>);

impl Rows {
    pub(crate) fn first(self) -> Option<Row> {
        self.0.into_iter().next()
    }

    /// For a query that always gives a row.
    pub(crate) fn one(self) -> Outcome<Row> {
        self.first().ok_or_else(|| Failure::unexpected("no row"))
    }
}

/// The text of each column, or `None` for a null.
pub(crate) struct Row(Vec<Option<String>>);

impl Row {
    fn read(mut fields: Fields<'_>) -> Outcome<Self> {
        let values = (0..fields.u16()?).map(|_| match fields.u32()? {
            u32::MAX => Ok(None),
            len => text(fields.bytes(len as usize)?).map(|value| Some(value.to_owned())),
        });
        values.collect::<Outcome<_>>().map(Self)
    }

    /// Empty for a null.
    pub(crate) fn text(&self, column: usize) -> &str {
        self.0.get(column).and_then(Option::as_deref).unwrap_or_default()
    }

    pub(crate) fn is_true(&self, column: usize) -> bool {
        self.text(column) == "t"
    }

    pub(crate) fn parse<T: FromStr>(&self, column: usize) -> Outcome<T> {
        let text = self.text(column);
        text.parse()
            .map_err(|_| Failure::unexpected(format_args!("{text:?} for a number")))
    }
}
