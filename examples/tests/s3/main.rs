//! Jobs with their inputs, outputs and checkpoints in a bucket, each test on a real MinIO of its own.
#![cfg(unix)]

mod checkpoints;
#[cfg(feature = "cluster")]
mod cluster;
#[allow(dead_code, reason = "it is shared with the tests of clusters")]
#[path = "../cluster/crew.rs"]
mod crew;
mod faults;
#[allow(dead_code, reason = "it is shared with the tests of clusters")]
#[path = "../cluster/hosts.rs"]
mod hosts;
mod kills;
mod proxy;
mod reading;
mod refusals;
#[allow(dead_code, reason = "it is shared with the tests of crashes")]
#[path = "../crashes/rig.rs"]
mod rig;
mod server;
mod stored;
mod support;
mod takeover;
