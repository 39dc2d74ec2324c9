//! Reads the log from a replication connection, and tells the server how much of it may be freed.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use postgres_protocol::message::frontend::CopyData;

use super::outbox::Outbox;
use super::pgoutput::{Decoder, Message};
use super::place::{Change, Event, Lsn, Unread, spell_lsn};
use super::requirements::Found;
use super::session::Confirmation;
use crate::client::{Connection, Failure, Fields, Outcome, escape_identifier};

/// How often the server hears from the job, and how often a quiet log moves the place on.
const PULSE: Duration = Duration::from_secs(1);

/// After a read that has found little, the next waits so long. The server sends each message alone, and waking the
/// workers for each would take more time than the messages do.
const GATHER: Duration = Duration::from_millis(1);

pub(super) struct Stream<'s> {
    feedback: Feedback<'s>,
    tables: &'s [Found],
    outbox: &'s mut Outbox,
    decoder: Decoder,
    /// For each table, how many of its next changes the job has had before.
    repeats: Vec<u64>,
    is_in_transaction: bool,
    /// When the place was last moved on without a change.
    last_quiet_move: Option<Instant>,
    /// Reading stops before the transactions from here on.
    until: Lsn,
}

/// The connection, and what it has been told.
struct Feedback<'s> {
    connection: Connection,
    confirmation: &'s Confirmation,
    /// It is called with each pulse, and with `true` before the changes of a table that may have been altered. Its
    /// failure ends the stream.
    watch: &'s mut dyn FnMut(bool) -> Outcome<()>,
    /// All transactions before this have been received.
    received: Lsn,
    next_pulse: Instant,
}

impl<'s> Stream<'s> {
    /// Starts to read after the place of the `outbox`.
    pub(super) fn start(
        mut connection: Connection,
        (tables, outbox): (&'s [Found], &'s mut Outbox),
        confirmation: &'s Confirmation,
        watch: &'s mut dyn FnMut(bool) -> Outcome<()>,
    ) -> Outcome<Self> {
        let place = outbox.place();
        let received = place.lsn.expect("the slot has been made");
        // A replication command has no `E'..'`, and takes a backslash as it is.
        let publication = escape_identifier(&place.publication).replace('\'', "''");
        connection.start(&format!(
            "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names '{publication}')",
            escape_identifier(&place.slot),
            spell_lsn(received),
        ))?;
        while connection.wire.receive()?.0 != b'W' {}
        Ok(Self {
            feedback: Feedback {
                connection,
                confirmation,
                watch,
                received,
                next_pulse: Instant::now(),
            },
            tables,
            decoder: Decoder::default(),
            repeats: place.tables.iter().map(|table| table.taken).collect(),
            outbox,
            is_in_transaction: false,
            last_quiet_move: None,
            until: Lsn::MAX,
        })
    }

    /// Reads the transactions that have committed before `until`.
    pub(super) fn read_until(mut self, until: Lsn) -> Outcome<()> {
        self.until = until;
        let mut last_read = Instant::now();
        while self.feedback.received < until {
            if self.outbox.is_full() || !self.feedback.connection.wire.has_message() {
                let is_trickle = !self.outbox.is_full();
                self.outbox.send(|| self.feedback.attend())?;
                self.feedback.attend()?;
                if is_trickle {
                    std::thread::sleep(GATHER.saturating_sub(last_read.elapsed()));
                    self.feedback.connection.wire.fill()?;
                    last_read = Instant::now();
                }
            }
            if self.feedback.connection.wire.has_message() {
                self.take_message()?;
            }
        }
        self.outbox.push(Event::Commit(until));
        Ok(())
    }

    #[inline]
    fn take_message(&mut self) -> Outcome<()> {
        let mut fields = match self.feedback.connection.wire.receive()? {
            (b'd', body) => Fields(body),
            (b'c' | b'C', _) => {
                return Err(Failure::Passing("the server has ended the replication".into()));
            }
            _ => return Ok(()),
        };
        if fields.u8()? == b'k' {
            let (sent, _time, wants_answer) = (fields.u64()?, fields.u64()?, fields.u8()? == 1);
            if !self.is_in_transaction {
                self.reach(sent);
            }
            return if wants_answer { self.feedback.report(false) } else { Ok(()) };
        }
        let _positions_and_time = fields.bytes(24)?;
        match self.decoder.decode(fields.0, self.outbox.place(), self.tables)? {
            Message::Begin(commit) if commit >= self.until => self.feedback.received = self.until,
            Message::Begin(_) => self.is_in_transaction = true,
            Message::Commit(end) => {
                self.is_in_transaction = false;
                self.reach(end);
            }
            Message::Change { table, change, is_whole } => {
                if !is_whole {
                    self.read_again_if_unread(table as usize);
                }
                self.push(table, change);
            }
            Message::Truncate(tables) => tables
                .into_iter()
                .for_each(|table| self.push(table, Change::Truncate)),
            Message::Described => (self.feedback.watch)(true)?,
            Message::Other => {}
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, table: u32, change: Change) {
        match &mut self.repeats[table as usize] {
            0 => self.outbox.push(Event::Change(table, change)),
            repeats => *repeats -= 1,
        }
    }

    /// An update that lacks a value may have moved a row that the job does not have to a block that it has read.
    fn read_again_if_unread(&mut self, table: usize) {
        if self.outbox.place().tables[table]
            .unread
            .is_some_and(|unread| unread.first_block > 0)
        {
            self.outbox
                .amend(|place| place.tables[table].unread = Some(Unread::default()));
        }
    }

    /// All transactions before `lsn` have come. Without a change of the job's tables, the place follows only now and
    /// then, which is enough for the log to be freed.
    fn reach(&mut self, lsn: Lsn) {
        self.feedback.received = self.feedback.received.max(lsn.min(self.until));
        let (place, lsn) = (self.outbox.place(), self.feedback.received);
        if self.repeats.iter().any(|&repeats| repeats > 0) || place.lsn >= Some(lsn) {
            return;
        }
        if place.tables.iter().all(|table| table.taken == 0) {
            if self.last_quiet_move.is_some_and(|last| last.elapsed() < PULSE) {
                return;
            }
            self.last_quiet_move = Some(Instant::now());
        }
        self.outbox.push(Event::Commit(lsn));
    }
}

impl Feedback<'_> {
    /// Does what is due, whether messages come or not.
    fn attend(&mut self) -> Outcome<()> {
        let Confirmation { allowed, sent } = self.confirmation;
        if allowed.load(SeqCst) > sent.load(SeqCst) {
            self.report(false)?;
        }
        self.connection.wire.go_on()?;
        if Instant::now() >= self.next_pulse {
            self.next_pulse = Instant::now() + PULSE;
            (self.watch)(false)?;
            self.report(true)?;
        }
        Ok(())
    }

    /// Sends a standby status update. If it `asks`, the server answers with how far it has read its log.
    fn report(&mut self, asks: bool) -> Outcome<()> {
        let confirmed = self.confirmation.allowed.load(SeqCst);
        let mut status = vec![b'r'];
        // What is written, flushed and applied, and a time that only the server's statistics show.
        for field in [self.received, confirmed, confirmed, 0] {
            status.extend(field.to_be_bytes());
        }
        status.push(asks.into());
        CopyData::new(&status[..])?.write(&mut self.connection.wire.output);
        self.connection.wire.flush()?;
        self.confirmation.sent.store(confirmed, SeqCst);
        Ok(())
    }
}
