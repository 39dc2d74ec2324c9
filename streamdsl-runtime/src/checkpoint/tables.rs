//! The state that a worker with a memory budget has saved: tables, which lie beside the checkpoint's file
//! and are shared with other checkpoints.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::storage::Storage;
use super::{Checkpoint, Due, Section, SectionStream};
use crate::base::{Error, Result};
use crate::disk::{Run, RunSize, StateFolder, TableFile, TableId, View, damaged, private_file};
use crate::objects::{Access, is_url};

/// How the name of a table's file starts. Its checksum follows.
pub(super) const PREFIX: &str = "table-";
/// About how many bytes of entries are read as one section.
const SECTION: usize = 1 << 20;

/// One worker's store for one operator.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WorkerTables {
    /// Oldest first.
    runs: Vec<StoredRun>,
    pub(crate) header: StoreHeader,
}

/// What a store needs besides its runs.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoreHeader {
    /// The names of fields and variants, to which the buckets refer by number.
    pub(crate) names: Vec<String>,
    pub(crate) live: RunSize,
    pub(crate) next_page: u64,
    /// A checksum of all that decides which bucket a key is in, on which worker, and when it is due. A
    /// worker that has the same can take the tables as they are.
    pub(crate) maker: Option<u64>,
    /// The seed of the keys' hashes, unless it comes from a cluster's secret.
    pub(crate) seed: Option<[u64; 2]>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredRun {
    size: RunSize,
    tables: Vec<StoredTable>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredTable {
    id: TableId,
    /// `None` from when the checkpoint is read until its tables are opened.
    #[serde(skip)]
    source: Option<TableSource>,
}

#[derive(Clone)]
enum TableSource {
    File(Arc<TableFile>),
    Object(Arc<TableObject>),
}

/// A table in a bucket. It is fetched only if it is read, since it may be another process's.
struct TableObject {
    storage: Arc<dyn Storage>,
    access: Access,
    fetched: Mutex<Option<Arc<TableFile>>>,
}

impl TableObject {
    fn fetched(&self) -> MutexGuard<'_, Option<Arc<TableFile>>> {
        self.fetched.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl StoredTable {
    fn name(&self) -> String {
        format!("{PREFIX}{:032x}", self.id.checksum)
    }

    fn source(&self) -> &TableSource {
        self.source
            .as_ref()
            .expect("a checkpoint's tables are opened before they are used")
    }

    /// The table on the local disk.
    fn file(&self) -> Result<Arc<TableFile>> {
        let object = match self.source() {
            TableSource::File(file) => return Ok(file.clone()),
            TableSource::Object(object) => object,
        };
        let mut fetched = object.fetched();
        let fetch = || self.copy_into(&object.access.scratch()?, self.stored_in(&*object.storage));
        let file = fetched.take().map_or_else(fetch, Ok)?;
        Ok(fetched.insert(file).clone())
    }

    fn stored_in(&self, storage: &dyn Storage) -> TableBytes {
        (storage.path(&self.name()), storage.open(&self.name()))
    }

    /// Its bytes, from the nearest place that has them.
    fn bytes(&self) -> TableBytes {
        let on_disk = |file: &TableFile| -> TableBytes {
            (file.path().into(), File::open(file.path()).map(|file| Box::new(file) as _))
        };
        match self.source() {
            TableSource::File(file) => on_disk(file),
            TableSource::Object(object) => object
                .fetched()
                .as_deref()
                .map_or_else(|| self.stored_in(&*object.storage), on_disk),
        }
    }

    /// Copies the table, and fails with `InvalidData` if it is damaged.
    fn copy(&self, (path, from): TableBytes, to: &mut dyn Write) -> io::Result<()> {
        let in_source = |cause: io::Error| {
            io::Error::new(cause.kind(), format!("cannot read {}: {cause}", path.display()))
        };
        let mut from = io::BufReader::with_capacity(1 << 18, from.map_err(in_source)?);
        let mut checksum = Xxh3Default::new();
        while let block @ [_, ..] = io::BufRead::fill_buf(&mut from).map_err(in_source)? {
            checksum.update(block);
            to.write_all(block)?;
            let len = block.len();
            io::BufRead::consume(&mut from, len);
        }
        if checksum.digest128() == self.id.checksum {
            return Ok(());
        }
        Err(in_source(damaged()))
    }

    fn copy_into(&self, folder: &Arc<StateFolder>, from: TableBytes) -> Result<Arc<TableFile>> {
        let (path, is_fetched) = (folder.new_path(), is_url(&from.0));
        let file = private_file().write(true).create_new(true).open(&path);
        file.and_then(|mut file| self.copy(from, &mut file))
            .map_err(|cause| match cause.kind() {
                kind if is_fetched && kind != io::ErrorKind::StorageFull => {
                    Error::io("cannot fetch state", cause)
                }
                _ => folder.cannot_write(cause),
            })?;
        Ok(TableFile::open(path, self.id, Some(folder.clone()))?.into())
    }
}

/// Where a table is read from, and the outcome of opening that.
type TableBytes = (PathBuf, io::Result<Box<dyn Read>>);

impl WorkerTables {
    /// Writes those of the view's runs that are still in memory.
    pub(super) fn new(view: &View, header: StoreHeader) -> Result<Self> {
        let stored = |file: Arc<TableFile>| StoredTable {
            id: file.id,
            source: Some(TableSource::File(file)),
        };
        let run = |run: &Arc<Run>| {
            Ok(StoredRun {
                size: run.size,
                tables: run.tables()?.into_iter().map(stored).collect(),
            })
        };
        Ok(Self { runs: view.runs.iter().map(run).collect::<Result<_>>()?, header })
    }

    /// Reads the tables where they are, unless that is in a bucket.
    pub(crate) fn view(&self) -> Result<View> {
        let run = |run: &StoredRun| {
            let tables = run.tables.iter().map(StoredTable::file).collect::<Result<_>>()?;
            Ok(Run::on_disk(tables, run.size).into())
        };
        Ok(View { runs: self.runs.iter().map(run).collect::<Result<_>>()? })
    }

    /// Copies the tables into `folder`, and reads them there. `go_on` is called before each.
    pub(crate) fn copy_to(
        &self,
        folder: &Arc<StateFolder>,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<View> {
        let mut copies = self.clone();
        for table in copies.runs.iter_mut().flat_map(|run| &mut run.tables) {
            go_on()?;
            table.source = Some(TableSource::File(table.copy_into(folder, table.bytes())?));
        }
        copies.view()
    }
}

impl SectionStream for WorkerTables {
    /// Long maps and lists are read whole, from their pages.
    fn each(&self, take: &mut dyn FnMut(&Section) -> Result<()>) -> Result<()> {
        let (view, mut bytes) = (self.view()?, Vec::new());
        let mut buckets = view.buckets().peekable();
        while let Some(bucket) = buckets.next() {
            bytes.extend_from_slice(Due::split_bucket(&bucket?.1)?.1);
            if bytes.len() >= SECTION || buckets.peek().is_none() {
                let section = Section::new(self.header.names.clone(), std::mem::take(&mut bytes));
                take(&section.with_pages_from(&view)?)?;
            }
        }
        Ok(())
    }
}

impl Checkpoint {
    fn tables(&self) -> impl Iterator<Item = &StoredTable> {
        let runs = self
            .states
            .iter()
            .flat_map(|state| &state.tables)
            .flat_map(|own| &own.runs);
        runs.flat_map(|run| &run.tables)
    }

    /// The files that the checkpoint needs beside its own.
    pub(super) fn table_names(&self) -> impl Iterator<Item = String> {
        self.tables().map(StoredTable::name)
    }

    /// Opens the tables of a checkpoint that has been read from `storage`, and checks all their bytes if
    /// `verifies`. Says what is wrong if one is missing or damaged. One in a bucket is checked only as it is fetched.
    pub(crate) fn open_tables(
        &mut self,
        storage: &Arc<dyn Storage>,
        access: &Access,
        verifies: bool,
    ) -> Result<Result<(), String>> {
        let cannot_check = |cause| Error::io("cannot check a checkpoint's files", cause);
        let is_listed = is_url(&storage.path("")) && self.tables().next().is_some();
        let listed = is_listed.then(|| storage.list()).transpose().map_err(cannot_check)?;
        let runs = self.states.iter_mut().flat_map(|state| &mut state.tables);
        let tables = runs.flat_map(|own| &mut own.runs).flat_map(|run| &mut run.tables);
        for table in tables.filter(|table| table.source.is_none()) {
            let name = table.name();
            let checked = match &listed {
                Some(listed) => listed
                    .contains(&name)
                    .then_some(())
                    .ok_or(io::ErrorKind::NotFound.into()),
                None if verifies => table.copy(table.stored_in(&**storage), &mut io::sink()),
                None => storage.open(&name).map(drop),
            };
            match checked {
                Ok(()) if is_listed => {
                    let object = TableObject {
                        storage: storage.clone(),
                        access: access.clone(),
                        fetched: None.into(),
                    };
                    table.source = Some(TableSource::Object(object.into()));
                }
                Ok(()) => {
                    let file = TableFile::open(storage.path(&name), table.id, None)?;
                    table.source = Some(TableSource::File(file.into()));
                }
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    return Ok(Err(format!("its file {name} is missing")));
                }
                Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                    return Ok(Err(format!("its file {name} does not match its checksum")));
                }
                Err(cause) => return Err(cannot_check(cause)),
            }
        }
        Ok(Ok(()))
    }

    /// Copies to `storage` the tables that it lacks.
    pub(crate) fn put_tables(&self, storage: &dyn Storage) -> Result<()> {
        let cannot = |name: &str, cause| {
            Error::io(format_args!("cannot write {}", storage.path(name).display()), cause)
        };
        if self.tables().next().is_none() {
            return Ok(());
        }
        let present = storage.list().map_err(|cause| cannot("", cause))?;
        for table in self.tables().filter(|table| !present.contains(&table.name())) {
            let copy = |to: &mut dyn Write| table.copy(table.bytes(), to);
            storage
                .put(&table.name(), &copy)
                .map_err(|cause| cannot(&table.name(), cause))?;
        }
        Ok(())
    }
}
