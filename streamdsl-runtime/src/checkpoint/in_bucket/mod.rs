//! A checkpoint directory in an object store.
//!
//! - `folder` keeps its files.
//! - `ownership` lets a newer run take it from an older one.
//! - `request` carries a request for a savepoint to the job, and `savepoint` writes one to a bucket.
//! - `record` is a small object that two processes may try to change at once.

mod folder;
mod ownership;
mod record;
pub(super) mod request;
pub(super) mod savepoint;

pub(super) use folder::BucketFolder;
pub(crate) use ownership::check_owned;
pub(super) use ownership::{Ownership, confirmed_numbers};
pub(crate) use record::Record;
