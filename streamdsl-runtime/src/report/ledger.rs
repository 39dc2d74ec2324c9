//! The ledger, in which all workers of a process enter their losses: late, bad and other lost records.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Report;

/// A process's losses so far. Steps run side by side, so the entries of each unfinished step are kept
/// apart. A checkpoint that counted a later step's losses would count them twice after a restore.
#[derive(Default)]
pub(crate) struct Ledger(Mutex<LedgerEntries>);

#[derive(Default)]
struct LedgerEntries {
    /// The sum for the steps that are done, and for what belongs to no step.
    settled: Report,
    /// The entries that are not yet settled, each with the number of its step.
    pending: Vec<(u64, Report)>,
}

impl Ledger {
    fn entries(&self) -> MutexGuard<'_, LedgerEntries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Enters what belongs to no step, such as the losses of earlier runs.
    pub(crate) fn add_outside_steps(&self, report: Report) {
        self.entries().settled.absorb(report);
    }

    /// Adds a sentence to the job's warnings.
    pub(crate) fn note(&self, warning: String) {
        self.entries().settled.notes.push(warning);
    }

    pub(crate) fn enter(&self, step: u64, losses: Report) {
        self.entries().pending.push((step, losses));
    }

    /// Settles the entries of the steps before `step`, which must all be done, and shows `read` the settled
    /// sum.
    pub(crate) fn settle_before<R>(&self, step: u64, read: impl FnOnce(&Report) -> R) -> R {
        let LedgerEntries { settled, pending } = &mut *self.entries();
        for (_, losses) in pending.extract_if(.., |(own, _)| *own < step) {
            settled.absorb(losses);
        }
        read(settled)
    }

    /// All losses so far, including those of the steps that are under way.
    pub(crate) fn total(&self) -> Report {
        let LedgerEntries { settled, pending } = &*self.entries();
        let mut total = settled.clone();
        pending.iter().for_each(|(_, losses)| total.absorb(losses.clone()));
        total
    }
}
