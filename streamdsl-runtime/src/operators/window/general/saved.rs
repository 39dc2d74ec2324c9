//! An open window as a checkpoint has it, in the layout `windows with triggers`.

use serde::{Deserialize, Serialize};

use super::windows::{OpenWindow, WindowEntry, WindowExpiry};
use crate::operators::window::Window;
use crate::operators::window::last_firing::LastFiring;
use crate::operators::window::timers::Timer;

/// A window's stored form. The fields mean what they do in [`OpenWindow`], and are borrowed for writing.
#[derive(Serialize, Deserialize)]
pub struct SavedWindow<H, S, L> {
    held: Option<H>,
    trigger: Option<S>,
    /// The window's timers, sorted.
    timers: Vec<Timer>,
    unfired: u64,
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    last: Option<L>,
}

impl<'o, H, S, O> SavedWindow<&'o H, &'o S, &'o LastFiring<O>> {
    pub(super) fn of(window: impl Window, open: &'o OpenWindow<H, S, O>) -> Self {
        let mut timers = Vec::new();
        open.timers
            .for_each(window.max_timestamp(), |timer| timers.push(timer));
        timers.sort_unstable();
        Self {
            held: open.held.as_ref(),
            trigger: open.trigger.as_ref(),
            timers,
            unfired: open.unfired,
            last: open.last.as_deref(),
        }
    }
}

impl<H, S, O> SavedWindow<H, S, LastFiring<O>> {
    pub(super) fn has_timers(&self) -> bool {
        !self.timers.is_empty()
    }

    /// Puts the saved state into a newly opened window, and sets its timers.
    pub(super) fn restore<K>(
        self,
        mut entry: WindowEntry<'_, K, impl Window, H, S, O>,
        expiry: WindowExpiry,
    ) {
        let Self { held, trigger, timers, unfired, last } = self;
        *entry.open =
            OpenWindow { held, trigger, unfired, last: last.map(Box::new), ..OpenWindow::new() };
        timers.into_iter().for_each(|timer| entry.timers(expiry).set(timer));
    }
}
