//! Temporal joins, outer interval joins and aggregates that retract, against plain models of them.

#[expect(dead_code, reason = "only some of it is needed here")]
#[path = "../checkpoints/support.rs"]
mod checkpoints;
mod outer;
mod retracting;
mod support;
mod temporal;
