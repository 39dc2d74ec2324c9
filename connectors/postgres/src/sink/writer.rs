//! The sink, as the engine sees it. It opens the table, and then passes all on to the publisher's thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, Sender};
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::{
    Committer, Ending, Obstacle, OpenContext, Prepared, Recovery, RestoreContext, Result,
    Saved as SavedState, Section, Transactions, WriteContext, Writer,
};

use super::encoder::{Lines, RowEncoder};
use super::ledger::{Claim, Ledger, Saved};
use super::publisher::{Command, Publisher, Settings};
use super::target::Target;
use super::{Input, OtherRows, PostgresTable};
use crate::client::{Connection, Failure, GiveUp, Outcome};
use crate::database::unique_number;
use crate::retry::{FIRST_START, Retry};
use crate::values::Field;

/// How many batches of lines may wait for the publisher.
const QUEUE: usize = 16;

/// The writer of a table in Postgres.
pub struct TableWriter {
    table: PostgresTable,
    input: Input,
    /// Those of the row type, or why it has none.
    fields: Result<Vec<Field>, String>,
    target: Arc<OnceLock<Target>>,
    obstacle: Arc<Obstacle>,
    /// With whether the user has agreed that rows come again.
    restored: Option<(Saved, bool)>,
    /// Present once the sink is open.
    publisher: Option<PublisherLink>,
    /// What the publisher has last been told of the sources' transactions.
    told: Transactions,
    has_lost_rows: bool,
    is_dropped: Arc<AtomicBool>,
}

/// The way to the publisher's thread.
#[derive(Clone)]
struct PublisherLink {
    commands: Sender<Command>,
    subject: String,
    /// Why the thread has ended.
    ending: Arc<OnceLock<Failure>>,
}

/// What a checkpoint has the publisher commit.
pub struct Pending(Saved);

impl TableWriter {
    pub(super) fn new(
        table: PostgresTable,
        input: Input,
        fields: Result<Vec<Field>, String>,
    ) -> Self {
        let (target, obstacle, is_dropped) = Default::default();
        let (restored, publisher, told) = (None, None, Transactions::Open);
        Self {
            table,
            input,
            fields,
            target,
            obstacle,
            restored,
            publisher,
            told,
            has_lost_rows: false,
            is_dropped,
        }
    }

    pub(super) fn encoder(&self) -> RowEncoder {
        RowEncoder(self.target.clone())
    }

    fn publisher(&self) -> &PublisherLink {
        self.publisher.as_ref().expect("the sink is open")
    }

    /// Once the job is told to stop, the sink waits for a server that is at work, though no longer than a stop may
    /// take. It does not wait for one that is away.
    fn give_up(&self, context: &OpenContext) -> GiveUp {
        let (is_stopping, timeout) = (context.is_stopping.clone(), context.stop_timeout);
        let (is_dropped, obstacle, stop) =
            (self.is_dropped.clone(), self.obstacle.clone(), OnceLock::new());
        let is_away = move || obstacle.lock().is_ok_and(|why| why.is_some());
        let is_overdue = move || stop.get_or_init(Instant::now).elapsed() > timeout;
        Arc::new(move || is_dropped.load(SeqCst) || (is_stopping() && (is_overdue() || is_away())))
    }

    /// Checks the table, and takes it or goes on with it.
    fn first_contact(&self, settings: &Settings, claim: &Claim) -> Outcome<(Connection, Ledger)> {
        let (mut sql, role) = (settings.connect()?, settings.server.role());
        let fields = self.fields.as_ref().map_err(|why| Failure::Unfit(why.clone()))?;
        let target = Target::find(&mut sql, &self.table.name, fields, self.input)?;
        let rights: &[&str] = match self.input {
            Input::Stream if claim.clears => &["INSERT", "DELETE"],
            Input::Stream => &["INSERT"],
            _ => &["SELECT", "INSERT", "UPDATE", "DELETE"],
        };
        target.check_rights(&mut sql, &role, rights)?;
        let ledger = match &self.restored {
            Some((saved, may_repeat)) => {
                let repeats = self.input == Input::Stream && (*may_repeat || saved.is_at_once);
                Ledger::resume(&mut sql, &target, &role, saved, repeats)?
            }
            None if claim.is_sole && !claim.clears && has_rows(&mut sql, &target)? => {
                return Err(Failure::Unfit(format!(
                    "{} has rows, and no checkpoint accounts for them. To delete them, pass `--overwrite`, or add \
                     `.replace_rows()` to the sink. To leave them, add `.keep_other_rows()`",
                    target.table.name
                )));
            }
            None => Ledger::begin(&mut sql, &target, &role, claim)?,
        };
        self.target.get_or_init(|| target);
        Ok((sql, ledger))
    }

    fn start(&self, publisher: Publisher, context: &OpenContext) -> Result<PublisherLink> {
        let (commands, queue) = crossbeam_channel::bounded(QUEUE);
        let link = PublisherLink { commands, subject: self.describe(), ending: Arc::default() };
        let (ending, subject) = (link.ending.clone(), link.subject.clone());
        let (deliveries, wake) = (context.deliveries.clone(), context.wake.clone());
        let run = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| publisher.run(&queue)))
                .unwrap_or_else(|_| Err(Failure::Unfit("its thread has panicked".into())));
            ending.get_or_init(|| outcome.clone().err().unwrap_or(Failure::GivenUp));
            if let Err(failure) = outcome {
                deliveries.fail(failure.into_error(subject));
                wake();
            }
        };
        let thread = std::thread::Builder::new().name("postgres".into()).spawn(run);
        thread.map_err(|cause| Error::io("cannot start a sink's thread", cause))?;
        Ok(link)
    }
}

fn has_rows(sql: &mut Connection, target: &Target) -> Outcome<bool> {
    Ok(sql
        .run(&format!("SELECT FROM {} LIMIT 1", target.table.name))?
        .first()
        .is_some())
}

impl Writer<Lines> for TableWriter {
    type Pending = Pending;

    fn describe(&self) -> String {
        format!("{}, table {}", self.table.database, self.table.name)
    }

    fn recovery(&self) -> Recovery {
        match self.input {
            Input::Stream => Recovery::Commits("rows appended in Postgres"),
            Input::Table | Input::ExpiringTable => Recovery::Commits("a table kept in Postgres"),
        }
    }

    fn claims(&self) -> Vec<String> {
        vec![format!(
            "the table {} in the database {:?}",
            self.table.name,
            self.table.database.name()
        )]
    }

    fn restore(&mut self, state: &Section, context: &RestoreContext<'_>) -> Result<()> {
        self.restored =
            if state.is_empty() { None } else { Some((state.only()?, context.may_repeat_rows())) };
        Ok(())
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        let subject = self.describe();
        let refuse = |why: &str| Error::invalid(format!("{subject}: {why}"));
        if context.share.processes > 1 {
            return Err(refuse(
                "a cluster cannot write in one transaction; run the job as one process",
            ));
        }
        let other_rows = self.table.other_rows;
        let is_sole = self.input != Input::Stream && other_rows != Some(OtherRows::Kept);
        let clears = other_rows == Some(OtherRows::Replaced) || (is_sole && context.overwrites);
        let claim = Claim { id: (unique_number() >> 1).cast_signed(), clears, is_sole };
        let settings = Settings {
            server: self.table.database.server().map_err(|why| refuse(&why))?,
            retry: Retry {
                subject: subject.clone(),
                obstacle: self.obstacle.clone(),
                give_up: self.give_up(context),
            },
            input: self.input,
            commit: self.table.commit,
            has_checkpoints: context.has_checkpoints,
            overwrites: self.input == Input::ExpiringTable
                || (self.input == Input::Table && !is_sole),
            target: self.target.clone(),
        };
        let patience = self.restored.is_none().then_some(FIRST_START);
        let publisher = (settings.retry.run(patience, || self.first_contact(&settings, &claim)))
            .and_then(|(sql, ledger)| {
                Publisher::new(settings, sql, ledger, self.restored.map(|(saved, _)| saved))
            })
            .map_err(|failure| failure.into_error(&subject))?;
        let link = self.start(publisher, context)?;
        self.publisher = Some(link.clone());
        context.deliveries.add_sink(move || link.ask(Command::Flush));
        Ok(())
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        Some(self.obstacle.clone())
    }

    fn committer<'w>(&self) -> Option<Box<dyn Committer<Pending> + 'w>> {
        Some(Box::new(self.publisher().clone()))
    }

    fn write(&mut self, lines: &mut Lines, context: WriteContext<'_>) -> Result<()> {
        let transactions = context.transactions();
        if std::mem::replace(&mut self.told, transactions) == transactions && lines.text.is_empty()
        {
            return Ok(());
        }
        let next = String::with_capacity(lines.text.len());
        self.publisher()
            .tell(Command::Lines(std::mem::replace(&mut lines.text, next), transactions))
    }

    fn prepare(&mut self) -> Result<Prepared<Pending>> {
        let saved = self.publisher().ask(Command::Prepare)?;
        Ok(Prepared { state: Some(SavedState::of(&saved)?), pending: Some(Pending(saved)) })
    }

    fn close(&mut self) -> Result<()> {
        self.has_lost_rows = self.publisher().ask(Command::Close)?;
        Ok(())
    }

    fn conclude(&mut self, _: Ending) -> Result<Option<String>> {
        let note = || {
            format!(
                "{}: the job has stopped within a source transaction, which is left out",
                self.describe()
            )
        };
        Ok(self.has_lost_rows.then(note))
    }
}

impl Drop for TableWriter {
    fn drop(&mut self) {
        self.is_dropped.store(true, SeqCst);
    }
}

impl PublisherLink {
    /// Waits for room in the queue.
    fn tell(&self, command: Command) -> Result<()> {
        self.commands.send(command).map_err(|_| self.error())
    }

    fn ask<A>(&self, command: impl FnOnce(Sender<A>) -> Command) -> Result<A> {
        let (sender, answer) = crossbeam_channel::bounded(1);
        self.tell(command(sender))?;
        loop {
            match answer.recv_timeout(Duration::from_millis(100)) {
                Ok(answer) => return Ok(answer),
                // A command that is left in the queue is neither answered nor dropped.
                Err(RecvTimeoutError::Timeout) if self.ending.get().is_none() => {}
                Err(_) => return answer.try_recv().map_err(|_| self.error()),
            }
        }
    }

    /// For a thread that has ended, or is about to.
    fn error(&self) -> Error {
        self.ending.wait().clone().into_error(&self.subject)
    }
}

impl Committer<Pending> for PublisherLink {
    fn commit(&mut self, Pending(saved): Pending) -> Result<()> {
        self.ask(|answer| Command::Commit(saved, answer))
    }
}
