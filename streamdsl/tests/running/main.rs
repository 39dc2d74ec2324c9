//! Looking at a job, running it in the background, and testing it, through the public API.

mod explain;
mod handle;
mod harness;
mod holdups;
mod machine;
mod slow;
mod status;
mod support;
mod warnings;
