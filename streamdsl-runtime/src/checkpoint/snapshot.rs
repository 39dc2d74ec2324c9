//! Gathers the stages' states into a checkpoint.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::Serialize;

use super::{
    Checkpoint, Label, Section, StateEncoder, StoreHeader, StoredState, WorkerTables, sync,
};
use crate::base::{Error, Result};
use crate::disk::View;
use crate::report::SavedLosses;
use crate::time::Timestamp;

/// What one worker has saved of one stage.
pub struct Saved {
    section: Section,
    /// For a keyed operator with a memory budget, whose section is empty.
    store: Option<(View, StoreHeader)>,
    pub(crate) watermark: Timestamp,
    /// The files and directories that must be on disk before the checkpoint is.
    pub(crate) relies_on: Vec<PathBuf>,
    /// Waits until what else it relies on has been stored.
    pub(crate) awaits: Option<Box<dyn Fn() -> Result<()> + Send>>,
}

impl Saved {
    /// A state that is one value. [`Section::only`] gives it back.
    pub fn of(value: &impl Serialize) -> Result<Self> {
        Self::new(|out| out.value(value))
    }

    pub(crate) fn new(fill: impl FnOnce(&mut StateEncoder) -> Result<()>) -> Result<Self> {
        let mut encoder = StateEncoder::default();
        fill(&mut encoder).map_err(|why| why.during("cannot save its state"))?;
        Ok(Self::of_section(encoder.finish()))
    }

    pub(crate) fn of_section(section: Section) -> Self {
        Self {
            section,
            store: None,
            watermark: Timestamp::MIN,
            relies_on: Vec::new(),
            awaits: None,
        }
    }

    pub(crate) fn of_store(view: View, header: StoreHeader) -> Self {
        Self { store: Some((view, header)), ..Self::of_section(StateEncoder::default().finish()) }
    }
}

/// A checkpoint in the making. Each stage adds its part as it ends one and the same step.
pub(crate) struct Snapshot {
    taken_at: Timestamp,
    parts: Mutex<Vec<(usize, Saved)>>,
    /// It is set once the step and all before it are done.
    pub(crate) losses: OnceLock<SavedLosses>,
}

impl Snapshot {
    pub(crate) fn new(taken_at: Timestamp) -> Self {
        Self { taken_at, parts: Mutex::default(), losses: OnceLock::new() }
    }

    pub(crate) fn add(&self, stage: usize, saved: Saved) {
        self.parts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((stage, saved));
    }

    /// Syncs what the parts rely on, and puts them under their stages' labels.
    pub(crate) fn complete(
        &self,
        labels: &[Option<Label>],
        is_initial: bool,
    ) -> Result<Checkpoint> {
        let mut parts =
            std::mem::take(&mut *self.parts.lock().unwrap_or_else(PoisonError::into_inner));
        for path in parts.iter().flat_map(|(_, saved)| &saved.relies_on) {
            // A rolling sink's finished part can be moved away at any time.
            if let Err(cause) = sync(path)
                && cause.kind() != ErrorKind::NotFound
            {
                return Err(Error::io(format_args!("cannot sync {}", path.display()), cause));
            }
        }
        parts
            .iter()
            .flat_map(|(_, saved)| &saved.awaits)
            .try_for_each(|wait| wait())?;
        // A junction has no label if nothing after it has state.
        parts.retain(|&(stage, _)| labels[stage].is_some());
        parts.sort_by_key(|&(stage, _)| stage);
        let store = |parts: &[(usize, Saved)]| {
            let label = labels[parts[0].0].clone().expect("the others have been left out");
            let sections = parts.iter().map(|(_, saved)| saved.section.clone()).collect();
            let stores = parts.iter().flat_map(|(_, saved)| &saved.store);
            let tables = stores.map(|(view, header)| WorkerTables::new(view, header.clone()));
            let tables = tables.collect::<Result<_>>()?;
            Ok(StoredState { tables, ..StoredState::new(label, parts[0].1.watermark, sections) })
        };
        let states = parts.chunk_by(|a, b| a.0 == b.0).map(store).collect::<Result<_>>()?;
        let losses = self.losses.get().cloned().unwrap_or_default();
        let (taken_at, history) = (self.taken_at, Default::default());
        Ok(Checkpoint { taken_at, is_initial, awaits_repair: false, states, losses, history })
    }
}
