//! Makes finished parts appear.
//!
//! From then on a part belongs to whoever watches the folder, and may be gone at once. So a restore cannot
//! ask the folder what has been published. It asks the journal, whose one entry is a [`Published`].

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};

use super::home::Outlet;
use super::names::PartNames;
use crate::base::Result;
use crate::checkpoint::RestoreContext;
use crate::connector::Committer;
use crate::io::file::output::journal::Journal;
use crate::io::file::output::saved::{PartId, Publication};

/// The newest checkpoint whose parts have begun to appear. Later ones compare greater.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct Published {
    pub(super) serial: u64,
    /// Whether the job ended or stopped at that checkpoint, and so published its open parts too.
    pub(super) is_closed: bool,
    /// No part from this number on has appeared.
    pub(super) next: u64,
}

impl Published {
    /// Gives `None` if the journal is damaged or missing.
    pub(super) fn read(name: Option<&str>, context: &RestoreContext<'_>) -> Result<Option<Self>> {
        let entry =
            Journal::read(context.directory, name, &context.access)?.map(|(first, _)| first);
        Ok(entry.map(|[serial, next, closed]| Self { serial, is_closed: closed == 1, next }))
    }

    fn write(self, journal: &mut Journal) -> Result<()> {
        journal.set_first([self.serial, self.next, self.is_closed.into()])?;
        journal.sync()
    }
}

/// Shared by a sink's writer and the thread that writes checkpoints.
pub(in crate::io::file) struct Publisher {
    names: PartNames,
    outlet: Arc<dyn Outlet>,
    /// The journal and its entry, if the job has checkpoints.
    journal: Option<Mutex<(Journal, Published)>>,
    /// The serial number of the newest checkpoint whose finished parts have all appeared for good.
    committed: AtomicU64,
}

impl Publisher {
    /// `found` is what the journal has, if it is whole. `serial` is that of the restored checkpoint.
    pub(super) fn new(
        names: PartNames,
        outlet: Arc<dyn Outlet>,
        mut journal: Option<Journal>,
        found: Option<Published>,
        serial: u64,
    ) -> Result<Self> {
        let entry = found.unwrap_or_default();
        if let (Some(journal), None) = (&mut journal, found) {
            entry.write(journal)?;
        }
        let journal = journal.map(|journal| Mutex::new((journal, entry)));
        Ok(Self { names, outlet, journal, committed: serial.into() })
    }

    pub(super) fn committed(&self) -> u64 {
        self.committed.load(SeqCst)
    }

    /// Publishes parts, which a checkpoint holds if the job has any. Once this returns, later checkpoints may forget them.
    pub(super) fn publish(&self, parts: &[PartId], entry: Published) -> Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        if let Some(journal) = &self.journal {
            let (journal, written) = &mut *journal.lock().unwrap_or_else(PoisonError::into_inner);
            if entry > *written {
                entry.write(journal)?;
                *written = entry;
            }
        }
        self.outlet
            .publish(&Vec::from_iter(parts.iter().map(|id| (id.number, self.names.part(id)))))
    }

    /// Publishes a part that no checkpoint holds, under any path.
    pub(super) fn publish_as(&self, number: u64, path: PathBuf) -> Result<()> {
        self.outlet.publish(&[(number, path)])
    }
}

impl Committer<Publication> for Arc<Publisher> {
    fn commit(&mut self, Publication { serial, next, parts }: Publication) -> Result<()> {
        self.publish(&parts, Published { serial, is_closed: false, next })?;
        self.committed.store(serial, SeqCst);
        Ok(())
    }
}
