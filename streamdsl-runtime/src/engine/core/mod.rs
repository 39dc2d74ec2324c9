//! What both engines are made of: one pinned thread a core, each of which runs every stage.

mod admission;
pub(super) mod checkpoints;
pub(super) mod coordinator;
pub(super) mod network;
pub(crate) mod pacing;
pub(crate) mod pin;
pub(super) mod pool;
mod processing_time;
mod remote;
pub(crate) mod restore;
mod settings;
mod shared;
mod signals;
mod threads;
mod throttle;
pub(super) mod worker;

pub(crate) use self::remote::Remote;
pub(crate) use self::settings::Settings;
pub(crate) use self::shared::SharedJob;
pub(super) use self::threads::run_workers;
