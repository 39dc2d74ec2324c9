//! The Postgres source and sink, each test on a real server of its own.

mod kills;
mod outages;
mod refusals;
mod relay;
mod security;
mod sink;
mod snapshots;
mod source;
mod stored;
mod support;
mod types;
