//! State comes back as it was saved, and to the job that it was saved for, or there is an error.

mod aggregates;
#[cfg(feature = "cluster")]
mod cluster;
mod operators;
mod places;
mod printed;
mod round_trips;
mod support;
mod tables;
