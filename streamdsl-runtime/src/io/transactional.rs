//! Sinks of a user's own that take part in checkpoints.

use std::collections::VecDeque;

use super::kind::Transactional;
use super::{IntoSink, Rows};
use crate::base::{BoxError, Data, Error, Result, Site, blame};
use crate::checkpoint::{RestoreContext, Saved, Section};
use crate::connector::{OpenContext, Recovery, WriteContext, Writer};

/// A sink of your own that shows each row exactly once, across crashes. Flink's
/// `TwoPhaseCommittingSink`.
///
/// It stages the rows out of sight. At each checkpoint it is asked to [`prepare`](Self::prepare)
/// them, and once the checkpoint is on disk, to [`commit`](Self::commit) them. In a job without
/// checkpoints, both happen once, at the end. No two calls overlap, and an error stops the job.
pub trait TransactionalSink<T>: Send {
    /// What it takes to commit some rows, in this process or a later one. It is kept in the
    /// checkpoint, and may be the rows themselves.
    type Transaction: Data;

    /// Called once, before any row. It must commit `restored` unless that has been done, and then
    /// discard whatever else an earlier process has staged or prepared.
    fn recover(&mut self, restored: Option<Self::Transaction>) -> Result<(), BoxError>;

    /// Stages one row.
    fn write(&mut self, row: T) -> Result<(), BoxError>;

    /// Makes the rows since the last call safe from a crash, but not yet visible. There may be none.
    /// Further rows can come before these are committed.
    fn prepare(&mut self) -> Result<Self::Transaction, BoxError>;

    /// Makes the rows visible. Transactions come in the order in which they were prepared.
    fn commit(&mut self, transaction: Self::Transaction) -> Result<(), BoxError>;

    /// One line that names the sink in messages. The default is the type's name.
    fn describe(&self) -> String {
        std::any::type_name::<Self>().into()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + 'static, S: TransactionalSink<T>> IntoSink<T, Transactional> for S {
    type Encoder = Rows;
    type Writer = TwoPhases<S, S::Transaction>;

    fn split(self, site: Site) -> (Rows, Self::Writer) {
        (Rows, TwoPhases { site, sink: self, prepared: VecDeque::new(), has_staged: false })
    }
}

pub struct TwoPhases<S, X> {
    site: Site,
    sink: S,
    /// Before the sink is opened, this holds the restored one.
    prepared: VecDeque<X>,
    has_staged: bool,
}

impl<S, X> TwoPhases<S, X> {
    fn call<R>(
        &mut self,
        row: u32,
        method: impl FnOnce(&mut S) -> Result<R, BoxError>,
    ) -> Result<R> {
        blame(&self.site, row, || method(&mut self.sink).map_err(Error::function))
    }
}

impl<T, S: TransactionalSink<T>> Writer<Vec<(u32, T)>> for TwoPhases<S, S::Transaction> {
    fn describe(&self) -> String {
        self.sink.describe()
    }

    fn recovery(&self) -> Recovery {
        Recovery::Commits("a transaction")
    }

    fn restore(&mut self, section: &Section, _restore_context: &RestoreContext<'_>) -> Result<()> {
        self.prepared = [section.only()?].into();
        Ok(())
    }

    fn open(&mut self, _context: &mut OpenContext) -> Result<()> {
        let restored = self.prepared.pop_front();
        self.call(0, |sink| sink.recover(restored))
    }

    fn write(&mut self, batch: &mut Vec<(u32, T)>, mut piece: WriteContext<'_>) -> Result<()> {
        self.has_staged |= !batch.is_empty();
        piece.each_row(batch, |row, value| self.call(row, |sink| sink.write(value)))
    }

    fn save(&mut self) -> Result<Option<Saved>> {
        let transaction = self.call(0, S::prepare)?;
        let saved = Saved::new(|out| {
            out.read_back_as::<(), S::Transaction, T>();
            out.checked(&transaction)
        })?;
        self.prepared.push_back(transaction);
        self.has_staged = false;
        Ok(Some(saved))
    }

    fn commit(&mut self) -> Result<()> {
        let transaction = self.prepared.pop_front().expect("a checkpoint has prepared one");
        self.call(0, |sink| sink.commit(transaction))
    }

    fn close(&mut self) -> Result<()> {
        if !self.has_staged {
            return Ok(());
        }
        self.call(0, |sink| sink.prepare().and_then(|transaction| sink.commit(transaction)))
    }
}
