//! Turns a panic in a user's function into an error that names the operator and the record.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::base::{Error, ErrorKind, Result, Site};

thread_local! {
    /// The innermost operator that the current panic has unwound through, and the row that it was at.
    static CULPRIT: Cell<Option<(Site, u32)>> = const { Cell::new(None) };
    /// Whether this thread is within [`catch`], so that a panic would become an error.
    static IS_CAUGHT: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and has any error or panic in it name the operator at `site` and the record at `row`. This
/// costs nothing unless `work` fails or panics.
#[inline(always)]
pub(crate) fn blame<R>(site: &Site, row: u32, work: impl FnOnce() -> Result<R>) -> Result<R> {
    on_behalf_of(site, row, work).map_err(|error| error.in_operator(*site).at_row(row))
}

/// Runs `work`, which returns no error, and has any panic in it name the operator and the record.
#[inline(always)]
pub(crate) fn on_behalf_of<R>(site: &Site, row: u32, work: impl FnOnce() -> R) -> R {
    let guard = OnUnwind { site, row };
    let result = work();
    std::mem::forget(guard);
    result
}

/// Notes the culprit if it is dropped, which only a panic does.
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

/// Fails from library code that cannot return an error, such as a sum that overflows. Within [`catch`],
/// this unwinds without printing a panic, and `why` becomes the job's error. Elsewhere it panics.
#[cold]
pub(crate) fn raise(why: String) -> ! {
    if IS_CAUGHT.get() && cfg!(panic = "unwind") {
        resume_unwind(Box::new(Raised(why)));
    }
    panic!("{why}")
}

/// The payload with which [`raise`] unwinds.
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
