//! Turns a panic in a user's function into an error that names the operator and the record.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::base::{Error, ErrorKind, Result, Site};

thread_local! {
    /// The innermost operator that the current panic has unwound through.
    static CULPRIT: Cell<Option<(Site, u32)>> = const { Cell::new(None) };
    /// Whether a panic would become an error.
    static IS_CAUGHT: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on behalf of an operator. It costs nothing unless `work` fails or panics.
#[inline(always)]
pub(crate) fn blame<R>(site: &Site, row: u32, work: impl FnOnce() -> Result<R>) -> Result<R> {
    on_behalf_of(site, row, work).map_err(|error| error.in_operator(*site).at_row(row))
}

/// The same, for work that can only fail by panicking.
#[inline(always)]
pub(crate) fn on_behalf_of<R>(site: &Site, row: u32, work: impl FnOnce() -> R) -> R {
    let guard = OnUnwind { site, row };
    let result = work();
    std::mem::forget(guard);
    result
}

struct OnUnwind<'s> {
    site: &'s Site,
    row: u32,
}

impl Drop for OnUnwind<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        note_culprit(self.site, self.row);
    }
}

#[cold]
fn note_culprit(site: &Site, row: u32) {
    CULPRIT.set(CULPRIT.get().or(Some((*site, row))));
}

/// Runs `work`, and returns a panic in it as an error.
pub(crate) fn catch<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let was_caught = IS_CAUGHT.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_CAUGHT.set(was_caught);
    outcome.unwrap_or_else(|payload| Err(panicked(&*payload)))
}

/// Fails from code of our own that cannot return an error, as a sum that overflows must. Within a job,
/// only the job's error tells of it, and no panic is printed.
#[cold]
pub(crate) fn raise(why: String) -> ! {
    if IS_CAUGHT.get() && cfg!(panic = "unwind") {
        resume_unwind(Box::new(Raised(why)));
    }
    panic!("{why}")
}

struct Raised(String);

fn panicked(payload: &(dyn std::any::Any + Send)) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text
        .or(payload.downcast_ref::<&str>().copied())
        .unwrap_or("no message");
    let raised = payload.downcast_ref().map(|Raised(why)| why.clone());
    let error = Error::new(ErrorKind::Panic, raised.unwrap_or_else(|| format!("panicked: {text}")));
    match CULPRIT.take() {
        Some((site, row)) => error.in_operator(site).at_row(row),
        None => error,
    }
}
