//! The settings that keep a job's state within a memory budget.

use std::path::PathBuf;
use std::sync::Arc;

use super::Job;
use crate::base::{Result, program_checksum};
use crate::disk::StateFolder;
use crate::engine::core::Settings;
use crate::engine::core::pin::on_all_cores;
use crate::state::Budget;

impl Job<'_> {
    /// Keeps all keyed state of this process within about so many bytes of memory, and the rest on disk. The
    /// output does not change. Checkpoints then write only what has changed. The manual's
    /// `docs/large-state.md` has the details.
    pub fn state_memory(mut self, bytes: usize) -> Self {
        self.settings.state_memory = Some(bytes);
        self
    }

    /// Sets where the state beyond [`state_memory`](Self::state_memory) goes. It should be on a local disk. The
    /// job makes a private folder there, and removes it when it ends. The default is `$TMPDIR`, or else
    /// `/var/tmp`.
    pub fn state_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.settings.access.state_dir = Some(directory.into());
        self
    }

    #[cfg(feature = "cli")]
    pub(crate) fn has_state_memory(&self) -> bool {
        self.settings.state_memory.is_some()
    }
}

/// The job's budget, if it has one, with its folder.
pub(super) fn budget(settings: &Settings<'_>) -> Result<Option<Arc<Budget>>> {
    let Some(bytes) = settings.state_memory else { return Ok(None) };
    let folder =
        StateFolder::create(settings.access.state_dir.as_deref(), |work| on_all_cores(work))?
            .into();
    let has_checkpoints = settings.checkpoint_dir.is_some();
    let program = has_checkpoints.then(program_checksum).flatten();
    let (threads, seed) = (settings.threads, Default::default());
    Ok(Some(Budget { bytes, threads, folder, has_checkpoints, program, seed }.into()))
}
