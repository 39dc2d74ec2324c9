//! Tables that come from changelogs and from `latest_by`, and joins of tables.

#[expect(dead_code, reason = "only some of it is needed here")]
#[path = "../checkpoints/support.rs"]
mod checkpoints;
mod hot_keys;
mod inputs;
mod joins;
mod model;
mod stored;
mod support;
