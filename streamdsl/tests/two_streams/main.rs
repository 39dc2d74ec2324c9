//! Unions, joins and lookups, and how their inputs take turns.

mod joins;
mod lookups;
mod ports;
mod support;
mod turns;
mod unions;
