//! The source's thread. After a passing failure it connects again, and goes on from the place of its outbox.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::Followed;
use super::outbox::Outbox;
use super::place::{Event, Lsn, Place, Unread};
use super::requirements::{Found, READ_ANEW, check_server, find_tables, reconcile};
use super::slot::{self, PREFIX, connect_for_replication};
use super::snapshot::Snapshot;
use super::stream::Stream;
use crate::client::{Connection, Failure, Outcome, Purpose, Server};
use crate::database::unique_number;
use crate::retry::Retry;

/// How often the tables are looked at for a change that the log does not show, such as a table that is replaced.
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Up to where the server may free its log.
#[derive(Default)]
pub(super) struct Confirmation {
    /// What a checkpoint holds, or in a job without those, what it has been given.
    pub(super) allowed: AtomicU64,
    /// What the server has been told.
    pub(super) sent: AtomicU64,
}

/// What stays the same from one connection to the next.
pub(super) struct Session {
    pub(super) server: Server,
    pub(super) tables: Vec<Followed>,
    /// Without checkpoints, the slot is a temporary one, and ends with its connection.
    pub(super) has_checkpoints: bool,
    /// Whether the job may make and change its publication.
    pub(super) owns_publication: bool,
    pub(super) confirmation: Arc<Confirmation>,
    pub(super) retry: Retry,
}

impl Session {
    /// Checks that the job can go on from `place`, which it brings up to date with the tables.
    pub(super) fn prepare(&self, sql: &mut Connection, place: &mut Place) -> Outcome<Vec<Found>> {
        let system = check_server(sql)?;
        let tables = find_tables(sql, &self.server.role(), &self.tables)?;
        if place.lsn.is_some() && place.system != system {
            return Err(Failure::Unfit(format!(
                "this is not the server that the job has followed. {READ_ANEW}"
            )));
        }
        place.system = system;
        reconcile(place, &tables)?;
        if let Some(lsn) = place.lsn {
            slot::check_kept(sql, &place.slot, lsn)?;
        }
        slot::publish(sql, place, &tables, self.owns_publication)?;
        Ok(tables)
    }

    pub(super) fn run(self, mut outbox: Outbox) {
        let failure = loop {
            if let Err(failure) = self.retry.run(None, || self.follow(&mut outbox)) {
                break failure;
            }
        };
        if !matches!(failure, Failure::GivenUp) {
            outbox.fail(failure.into_error(&self.retry.subject));
        }
    }

    /// Reads until something fails.
    fn follow(&self, outbox: &mut Outbox) -> Outcome<()> {
        let sql = &mut self.server.connect(Purpose::Sql, &self.retry.give_up)?;
        let mut place = outbox.place().clone();
        if !self.has_checkpoints {
            place.start_over();
        }
        let tables = &self.prepare(sql, &mut place)?;
        let is_new = place.lsn.is_none();
        outbox.push(Event::Place(place.into()));

        let mut connection = self.connect()?;
        if is_new {
            connection = self
                .make_slot(sql, connection, tables, outbox)?
                .read(tables, outbox)?;
        } else if outbox.place().has_unread_rows() {
            let snapshot = self.begin_snapshot(self.connect()?, None, tables)?;
            self.read_log(sql, connection, (tables, outbox), snapshot.lsn)?;
            snapshot.read(tables, outbox)?;
            connection = self.connect()?;
        }
        self.read_log(sql, connection, (tables, outbox), Lsn::MAX)
    }

    fn connect(&self) -> Outcome<Connection> {
        connect_for_replication(&self.server, &self.retry.give_up)
    }

    /// With no `slot`, this makes a temporary one just for its snapshot.
    fn begin_snapshot(
        &self,
        connection: Connection,
        slot: Option<&str>,
        tables: &[Found],
    ) -> Outcome<Snapshot> {
        let waits = "the snapshot waits for the server's transactions that were under way when it began, which \
                     `pg_stat_activity` lists";
        let shown = self.retry.show(Some(format!("{}: {waits}", self.retry.subject)));
        let own = format!("{PREFIX}snapshot_{:016x}", unique_number());
        let is_temporary = slot.is_none() || !self.has_checkpoints;
        let snapshot = Snapshot::begin(connection, slot.unwrap_or(&own), is_temporary, tables);
        self.retry.show(shown.filter(|_| snapshot.is_err()));
        snapshot
    }

    /// A slot that is there already was made by a run that has checkpointed nothing of it.
    fn make_slot(
        &self,
        sql: &mut Connection,
        connection: Connection,
        tables: &[Found],
        outbox: &mut Outbox,
    ) -> Outcome<Snapshot> {
        let slot = outbox.place().slot.clone();
        slot::drop_if_there(sql, &slot)?;
        let snapshot = self.begin_snapshot(connection, Some(&slot), tables)?;
        if outbox.place().has_stale_rows {
            (0..tables.len()).for_each(|table| outbox.push(Event::Forget(table as u32)));
        }
        self.confirmation.allowed.store(0, SeqCst);
        outbox.amend(|place| {
            (place.series, place.lsn, place.has_stale_rows) =
                (unique_number(), Some(snapshot.lsn), false);
            for table in &mut place.tables {
                (table.unread, table.taken) = (Some(Unread::default()), 0);
            }
        });
        Ok(snapshot)
    }

    fn read_log(
        &self,
        sql: &mut Connection,
        connection: Connection,
        (tables, outbox): (&[Found], &mut Outbox),
        until: Lsn,
    ) -> Outcome<()> {
        let (mut place, mut last_look) = (outbox.place().clone(), Instant::now());
        let mut watch = |has_news: bool| {
            // A server that shuts down ends this connection first. It then waits for the other to confirm all of the
            // log, which a job whose sink is on that server never would.
            sql.wire.check_alive()?;
            if has_news || last_look.elapsed() >= LOOK_EVERY {
                last_look = Instant::now();
                let now = find_tables(sql, &self.server.role(), &self.tables)?;
                if let Some(table) = reconcile(&mut place, &now)? {
                    return Err(Failure::Passing(format!(
                        "{table} has been altered, and is read again"
                    )));
                }
                slot::publish(sql, &mut place, &now, false)?;
            }
            Ok(())
        };
        let stream = Stream::start(connection, (tables, outbox), &self.confirmation, &mut watch)?;
        self.retry.show(None);
        stream.read_until(until)
    }
}
