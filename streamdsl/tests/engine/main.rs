//! The engine, the sources and the sinks, through the public API.

mod csv_errors;
mod csv_numbers;
mod csv_rows;
mod determinism;
mod exchange;
mod failures;
mod liveness;
mod report;
mod sinks;
mod support;
mod syntax;
mod text;
mod time;
