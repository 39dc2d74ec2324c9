//! A job's state as JSON Lines: printing it from a checkpoint, and starting from a file of it.

use std::io::Write;
use std::path::PathBuf;

use super::Job;
use crate::base::{Error, Result, escaped};
use crate::checkpoint::{Checkpoint, Store, refusal};
use crate::engine::core::restore::initial::keyed_operators;
use crate::engine::core::restore::title;

impl Job<'_> {
    /// Writes the state of this `name` in the newest checkpoint to `out` as JSON Lines, and gives the
    /// number of lines. It does not run the job, changes nothing, and works while another job holds the
    /// checkpoint directory. The manual's `docs/inspecting-state.md` describes the lines.
    ///
    /// With a `key`, only that key's lines are written. Give it as JSON, as the lines show it. Text needs
    /// no quotes.
    ///
    /// # Errors
    ///
    /// If the job is invalid, there is no checkpoint, or `out` fails. If the checkpoint has no state of
    /// this name, the error lists those that it has.
    pub fn print_state(
        self,
        name: &str,
        key: Option<&str>,
        mut out: impl Write,
    ) -> Result<u64, Error> {
        self.print_state_to(name, key, &mut out)
    }

    /// Gives the operator of this `name` its first state from a file of JSON Lines, in the form that
    /// [`print_state`](Self::print_state) writes. The file is read only if the job restores no state for
    /// that operator. The manual's `docs/inspecting-state.md` says which operators take one.
    pub fn initial_state(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.settings.initial_states.push((name.into(), path.into()));
        self
    }

    fn print_state_to(self, name: &str, key: Option<&str>, out: &mut dyn Write) -> Result<u64> {
        let found = self.checkpoint_to_print();
        let operators = keyed_operators(&self.built?)?;
        let (path, checkpoint) = found?;
        let Some(stored) = checkpoint.states.iter().find(|stored| stored.label.name == name) else {
            let titles =
                Vec::from_iter(checkpoint.states.iter().map(|stored| title(&stored.label)));
            let when = if checkpoint.is_initial { ", from before the first record," } else { "" };
            return Err(Error::invalid(format!(
                "{}{when} has no state named {name:?}. It has {}",
                path.display(),
                titles.join(", ")
            )));
        };
        // An old layout is printed as today's, which is the one that `initial_state` reads.
        match operators.values().find(|(label, _)| label.name == name) {
            Some((label, _)) => stored.migrated(label)?.print(key, out),
            None => stored.print(key, out),
        }
    }

    /// The newest checkpoint that is whole, and its path.
    fn checkpoint_to_print(&self) -> Result<(PathBuf, Checkpoint)> {
        let Some(directory) = &self.settings.checkpoint_dir else {
            return Err(Error::invalid("the job has no checkpoint directory"));
        };
        let found = Store::look_at(directory, &self.settings.access)?.find()?;
        for (path, why) in &found.damaged {
            tracing::warn!("{} is damaged: {why}", escaped(&path.to_string_lossy()));
        }
        let lacks =
            if found.damaged.is_empty() { "no checkpoint" } else { "only damaged checkpoints" };
        found
            .whole
            .ok_or_else(|| refusal(format!("{} has {lacks}", directory.display())))
    }
}
