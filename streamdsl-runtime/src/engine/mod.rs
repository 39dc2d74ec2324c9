//! What runs a job's stages. Only this folder knows of worker threads.
//!
//! `core` has the workers and all that they share. `local` and `cluster` each give those workers a
//! `Network`, and neither imports the other.

#[cfg(feature = "cluster")]
pub(crate) mod cluster;
pub(crate) mod core;
pub(crate) mod local;
