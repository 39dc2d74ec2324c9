//! What runs a job's stages. Only this module knows of worker threads.

#[cfg(feature = "cluster")]
mod cluster;
mod handle;
mod job;
mod local;
mod pacing;
mod restore;

#[cfg(feature = "cluster")]
pub use cluster::Cluster;
pub use handle::JobHandle;
pub use job::Job;
pub use local::pin::on_all_cores;
pub(crate) use local::{Remote, Stepper};
pub use restore::RestoreCheck;
