//! The source, as the engine sees it. Opening it checks the database, and works out where to start.

use std::hash::BuildHasher;
use std::sync::{Arc, PoisonError};

use streamdsl_runtime::Error;
use streamdsl_runtime::builder::NumberedEdit;
use streamdsl_runtime::connector::{
    Boundedness, IntoSource, Obstacle, OpenContext, Poll, RestoreContext, Result, SourcePosition,
    SplitReader, Transactions, refusal,
};

use super::FollowedTables;
use super::chunks::{Chunk, Chunks, Edits, Saved};
use super::place::{Lsn, Place};
use super::requirements::{check_server, find_tables};
use super::session::Session;
use super::slot::{self, PREFIX, connect_for_replication, read_lsn};
use crate::Postgres;
use crate::client::{Outcome, Purpose};
use crate::database::unique_number;
use crate::retry::{FIRST_START, Retry};

pub(super) struct Reader {
    database: Postgres,
    tables: FollowedTables,
    obstacle: Arc<Obstacle>,
    restored: Option<Saved>,
    starts_over: bool,
    /// Present once the source is open.
    chunks: Option<Chunks>,
}

impl Reader {
    pub(super) fn new(database: Postgres, tables: FollowedTables) -> Self {
        Self {
            database,
            tables,
            obstacle: Arc::default(),
            restored: None,
            starts_over: false,
            chunks: None,
        }
    }

    fn chunks(&mut self) -> &mut Chunks {
        self.chunks.as_mut().expect("the source is open")
    }

    /// Checks all that can be checked at the start. Gives the place to start from, and the end of the log.
    fn first_contact(&self, session: &Session, notes: &mut Vec<String>) -> Outcome<(Saved, Lsn)> {
        let sql = &mut session.server.connect(Purpose::Sql, &session.retry.give_up)?;
        check_server(sql)?;
        connect_for_replication(&session.server, &session.retry.give_up)?;
        let found = find_tables(sql, &session.server.role(), &session.tables)?;
        let mut place = match &self.restored {
            Some(restored) => restored.place.clone(),
            None => self.new_place(session),
        };
        if self.restored.is_none() {
            slot::check_free(sql, &place.slot)?;
        }
        if self.starts_over {
            place.start_over();
            place.publication = self.database.publication.clone().unwrap_or(place.publication);
        }

        // The job may have gained, lost or reordered tables.
        let (stored, mut homes) = (std::mem::take(&mut place.tables), Vec::new());
        for (followed, found) in session.tables.iter().zip(&found) {
            let at = stored.iter().position(|table| table.name == followed.name);
            place
                .tables
                .push(at.map_or_else(|| found.new_place(&followed.name), |at| stored[at].clone()));
            let own = at
                .zip(self.restored.as_ref())
                .map(|(at, restored)| restored.homes[at].clone());
            homes.push(own.unwrap_or_default());
        }
        let found = session.prepare(sql, &mut place)?;
        let log_end = read_lsn(sql.run("SELECT pg_current_wal_flush_lsn()")?.one()?.text(0))?;
        notes.extend(slot::abandoned(sql, &place.slot)?);
        for ((followed, found), place) in session.tables.iter().zip(found).zip(&place.tables) {
            let layout = found.layout(sql, place)?;
            followed.layout.get_or_init(|| layout);
        }
        let records = self.restored.as_ref().map_or(0, |restored| restored.records);
        Ok((Saved { place, homes, records }, log_end))
    }

    /// A publication is named after its tables and role, so that running a job anew leaves no further one.
    fn new_place(&self, session: &Session) -> Place {
        let mut names = Vec::from_iter(session.tables.iter().map(|table| &*table.name));
        names.sort_unstable();
        let digest =
            foldhash::quality::FixedState::default().hash_one((names, session.server.role()));
        let Postgres { slot, publication, .. } = self.database.clone();
        Place {
            slot: slot.unwrap_or_else(|| format!("{PREFIX}{:016x}", unique_number())),
            publication: publication.unwrap_or_else(|| format!("{PREFIX}{digest:016x}")),
            system: String::new(),
            series: 0,
            lsn: None,
            has_stale_rows: false,
            tables: Vec::new(),
        }
    }
}

impl SplitReader for Reader {
    type Chunk = Chunk;
    type Position = Saved;

    fn describe(&self) -> String {
        self.database.to_string()
    }

    fn layout(&self) -> Result<&'static str, &'static str> {
        Ok("a place in Postgres's log")
    }

    fn restore(&mut self, mut positions: Vec<Saved>, _: &RestoreContext<'_>) -> Result<()> {
        self.restored = positions.pop();
        match (&self.database.slot, &self.restored) {
            (Some(slot), Some(Saved { place, .. })) if *slot != place.slot => {
                Err(refusal(format!(
                    "it has read the slot {0}, and is now given {slot}. Write `.slot({0:?})`",
                    place.slot
                )))
            }
            _ => Ok(()),
        }
    }

    fn move_to(&mut self, position: SourcePosition) -> Result<(), &'static str> {
        self.starts_over = position == SourcePosition::Beginning;
        if self.starts_over { Ok(()) } else { Err("`beginning`") }
    }

    fn claims(&self) -> Vec<String> {
        vec![format!("its replication slot in the database {:?}", self.database.name())]
    }

    fn open(&mut self, context: &mut OpenContext) -> Result<()> {
        let subject = self.describe();
        let refuse = |why: &str| Error::invalid(format!("{subject}: {why}"));
        if context.share.processes > 1 {
            return Err(refuse(
                "a cluster cannot keep its transactions whole; run the job as one process",
            ));
        }
        let session = Session {
            server: self.database.server().map_err(|why| refuse(&why))?,
            tables: self.tables.lock().unwrap_or_else(PoisonError::into_inner).clone(),
            has_checkpoints: context.has_checkpoints,
            owns_publication: self.database.publication.is_none(),
            confirmation: Arc::default(),
            retry: Retry {
                subject: subject.clone(),
                obstacle: self.obstacle.clone(),
                give_up: context.is_stopping.clone(),
            },
        };
        let patience = self.restored.is_none().then_some(FIRST_START);
        let contact = session
            .retry
            .run(patience, || self.first_contact(&session, &mut context.notes));
        let (saved, log_end) = contact.map_err(|failure| failure.into_error(&subject))?;

        self.restored = None;
        self.chunks = Some(Chunks::new(session, saved, log_end, context));
        Ok(())
    }

    fn poll(&mut self, chunk: &mut Chunk, most: usize) -> Result<Poll> {
        self.chunks().poll(chunk, most)
    }

    fn position(&mut self) -> Result<Saved> {
        Ok(self.chunks().save())
    }

    fn checkpointed(&mut self) {
        self.chunks().confirm();
    }

    fn close(&mut self) -> Result<()> {
        self.chunks.take().inspect(Chunks::await_confirmation);
        Ok(())
    }

    fn boundedness(&self) -> Boundedness {
        Boundedness::Endless
    }

    fn has_caught_up(&self) -> bool {
        self.chunks.as_ref().is_some_and(Chunks::has_caught_up)
    }

    fn transactions(&self) -> Transactions {
        self.chunks.as_ref().map_or(Transactions::Open, Chunks::transactions)
    }

    fn obstacle(&self) -> Option<Arc<Obstacle>> {
        Some(self.obstacle.clone())
    }
}

impl IntoSource for Reader {
    type Item = NumberedEdit;
    type Reader = Self;
    type Decoder = Edits;

    fn into_source_parts(self) -> (Self, Edits) {
        (self, Edits)
    }
}
