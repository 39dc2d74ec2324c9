//! The sink's thread, which decides when its changes are staged and when they are published.
//!
//! The changes that are not published are, in their order: the staged batches up to `boundary`, those in `whole`, the
//! staged batches after `boundary`, and those in `open`. Only the first two are of whole source transactions.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use streamdsl_runtime::connector::Transactions;

use super::ledger::{Boundary, Ledger, Publication, Saved};
use super::net::{Cut, Net};
use super::target::Target;
use super::{Commit, Input};
use crate::client::{Connection, Failure, Outcome, Purpose, Server};
use crate::retry::Retry;

/// Changes are staged, or published early, once they take about this much memory.
const BATCH_BYTES: usize = 8 << 20;

/// While more rows are waiting, those that are whole wait at most so long, to share a transaction with them.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

/// The first frees the locks of a job whose machine has vanished. The second makes a wait for somebody else's lock a
/// passing failure, which the status shows.
const LIMITS: &str = "SET idle_in_transaction_session_timeout = '30s'; SET lock_timeout = '2s'";

pub(super) enum Command {
    /// Lines of the encoder's, and the sources' transactions after the last of them.
    Lines(String, Transactions),
    /// Asks for what a checkpoint is to store.
    Prepare(Sender<Saved>),
    /// The checkpoint with this state is on disk.
    Commit(Saved, Sender<()>),
    /// Asks that all be published which may be.
    Flush(Sender<()>),
    /// The answer says whether the rows of an unfinished transaction are lost.
    Close(Sender<bool>),
}

/// What does not change while the sink runs.
pub(super) struct Settings {
    pub(super) server: Server,
    pub(super) retry: Retry,
    pub(super) input: Input,
    pub(super) commit: Option<Commit>,
    pub(super) has_checkpoints: bool,
    /// Whether an insertion may find a row with its key.
    pub(super) overwrites: bool,
    pub(super) target: Arc<OnceLock<Target>>,
}

impl Settings {
    pub(super) fn connect(&self) -> Outcome<Connection> {
        let mut sql = self.server.connect(Purpose::Sql, &self.retry.give_up)?;
        sql.run(LIMITS).map(|_| sql)
    }

    fn target(&self) -> &Target {
        self.target.get().expect("the sink is open")
    }
}

pub(super) struct Publisher {
    settings: Settings,
    connection: Option<Connection>,
    ledger: Ledger,
    /// The number of the last batch.
    written: u64,
    /// That number, as the newest checkpoint on disk has it.
    checkpointed: u64,
    boundary: Boundary,
    whole: Net,
    open: Net,
    /// Whether the ledger's stale rows are due to be removed, with the changes in `whole`.
    removes_stale_rows: bool,
    is_at_once: bool,
}

impl Publisher {
    /// Also publishes what the `restored` checkpoint has staged, since its run may have died before it could.
    pub(super) fn new(
        settings: Settings,
        sql: Connection,
        ledger: Ledger,
        restored: Option<Saved>,
    ) -> Outcome<Self> {
        let (published, checkpointed) =
            (ledger.published, restored.map_or(0, |saved| saved.written));
        let staged = restored
            .map(|saved| saved.whole)
            .filter(|whole| whole.batch > published.batch);
        let mut publisher = Self {
            is_at_once: !settings.has_checkpoints || settings.commit == Some(Commit::AtOnce),
            settings,
            connection: Some(sql),
            ledger,
            written: checkpointed.max(published.batch),
            checkpointed,
            boundary: staged.unwrap_or(published),
            whole: Net::default(),
            open: Net::default(),
            removes_stale_rows: false,
        };
        publisher.publish(publisher.boundary, None)?;
        Ok(publisher)
    }

    /// Carries out commands until one fails, or the sink is closed or dropped.
    pub(super) fn run(mut self, commands: &Receiver<Command>) -> Outcome<()> {
        let mut last_publishing = Instant::now();
        while let Some(command) = self.next_command(commands) {
            match command {
                Command::Lines(lines, transactions) => self.take(&lines, transactions)?,
                Command::Prepare(answer) => _ = answer.send(self.prepare()?),
                Command::Commit(saved, answer) => _ = answer.send(self.commit(saved)?),
                Command::Flush(answer) => _ = answer.send(self.publish_whole()?),
                Command::Close(answer) => {
                    let _ = answer.send(self.close()?);
                    break;
                }
            }
            if commands.is_empty() || last_publishing.elapsed() >= LONGEST_WAIT {
                self.publish_whole()?;
                last_publishing = Instant::now();
            }
        }
        Ok(())
    }

    /// While it waits, it drops a connection that the server has ended.
    fn next_command(&mut self, commands: &Receiver<Command>) -> Option<Command> {
        loop {
            match commands.recv_timeout(Duration::from_millis(200)) {
                Ok(command) => return Some(command),
                Err(_) if (self.settings.retry.give_up)() => return None,
                Err(error) if error.is_disconnected() => return None,
                Err(_) => _ = self.connection.take_if(|sql| sql.wire.check_alive().is_err()),
            }
        }
    }

    fn take(&mut self, lines: &str, transactions: Transactions) -> Outcome<()> {
        let Settings { input, commit, .. } = self.settings;
        self.open.add_lines(lines, self.settings.target(), input);
        let point = match transactions {
            Transactions::Open if self.open.bytes() >= BATCH_BYTES => {
                return self.stage_all();
            }
            Transactions::Open => return Ok(()),
            Transactions::Absent => None,
            Transactions::Ended(point) => Some(point),
        };
        self.is_at_once |= commit.is_none() && input != Input::Stream && point.is_some();
        self.removes_stale_rows |=
            self.ledger.has_stale_rows() && self.written == self.ledger.published.batch;
        self.whole.absorb(&mut self.open, input);
        self.boundary = Boundary { batch: self.written, point };
        if self.whole.bytes() >= BATCH_BYTES {
            self.stage_all()?;
        }
        Ok(())
    }

    /// The changes of whole transactions that are in memory, as the next batch.
    fn take_whole(&mut self) -> Outcome<Option<String>> {
        if !std::mem::take(&mut self.removes_stale_rows) && self.whole.is_empty() {
            return Ok(None);
        }
        self.written += 1;
        self.boundary.batch = self.written;
        // A source that has started over gives all rows again, which is how a damaged table is mended.
        let series = |boundary: Boundary| boundary.point.map(|point| point.series);
        let is_same_series = series(self.boundary) == series(self.ledger.published);
        let cut = if is_same_series { Cut::Changed } else { Cut::AllRows };
        self.whole.take_batch(self.settings.target(), cut).map(Some)
    }

    /// Stages all changes that are in memory.
    fn stage_all(&mut self) -> Outcome<()> {
        self.publish_whole()?;
        if let Some(batch) = self.take_whole()? {
            self.stage(&batch)?;
        }
        if !self.open.is_empty() {
            let batch = self.open.take_batch(self.settings.target(), Cut::Open)?;
            self.written += 1;
            self.stage(&batch)?;
        }
        Ok(())
    }

    fn stage(&mut self, batch: &str) -> Outcome<()> {
        let number = self.written;
        self.write(|ledger, sql, _| ledger.stage(sql, number, batch))
    }

    /// After a restore, the table must not go back to an earlier state than a reader may have seen.
    fn would_go_back(&self, boundary: Boundary) -> bool {
        let seen = self
            .ledger
            .published
            .point
            .filter(|_| self.settings.input != Input::Stream);
        boundary
            .point
            .zip(seen)
            .is_some_and(|(point, seen)| point.is_before(seen))
    }

    /// If the sink commits at once, publishes all whole transactions.
    fn publish_whole(&mut self) -> Outcome<()> {
        if !self.is_at_once || self.would_go_back(self.boundary) {
            return Ok(());
        }
        let last = self.take_whole()?;
        self.publish(self.boundary, last.as_deref())
    }

    fn publish(&mut self, through: Boundary, last: Option<&str>) -> Outcome<()> {
        if through.batch <= self.ledger.published.batch || self.would_go_back(through) {
            return Ok(());
        }
        let Settings { input, has_checkpoints, overwrites, .. } = self.settings;
        let settled =
            if has_checkpoints && input != Input::Stream { self.checkpointed } else { u64::MAX };
        let publication = Publication { through, last, settled, input, overwrites };
        self.write(|ledger, sql, target| ledger.publish(sql, target, &publication))
    }

    fn prepare(&mut self) -> Outcome<Saved> {
        self.stage_all()?;
        let Self { ledger: Ledger { id, run, .. }, written, boundary: whole, is_at_once, .. } =
            *self;
        Ok(Saved { id, run, written, whole, is_at_once })
    }

    fn commit(&mut self, saved: Saved) -> Outcome<()> {
        self.checkpointed = saved.written;
        self.publish(saved.whole, None)?;
        let settled = self.checkpointed.min(self.ledger.published.batch);
        // The next publishing trims too, so this is not worth a new connection.
        if settled > self.ledger.trimmed && self.connection.is_some() {
            self.write(|ledger, sql, _| ledger.trim(sql, settled))?;
        }
        Ok(())
    }

    fn close(&mut self) -> Outcome<bool> {
        if self.settings.has_checkpoints {
            return Ok(false);
        }
        self.publish_whole()?;
        if self.connection.is_some() {
            self.write(|ledger, sql, _| ledger.remove(sql))?;
        }
        Ok(!self.open.is_empty() || self.written > self.ledger.published.batch)
    }

    /// Has `transaction` done, on as many connections as that takes.
    fn write(
        &mut self,
        transaction: impl Fn(&Ledger, &mut Connection, &Target) -> Outcome<Ledger>,
    ) -> Outcome<()> {
        let Self { settings, connection, ledger, .. } = self;
        *ledger = settings.retry.run(None, || {
            let mut sql = connection
                .take()
                .map_or_else(|| settings.connect(), Ok::<_, Failure>)?;
            let ledger = transaction(ledger, &mut sql, settings.target())?;
            *connection = Some(sql);
            Ok(ledger)
        })?;
        Ok(())
    }
}
