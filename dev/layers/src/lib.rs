//! Checks that the runtime's folders, and the library's crates, depend on each other one way.
//!
//! `tests/workspace.rs` has the order of the folders, and applies both checks to this repository.

pub mod crates;
pub mod folders;
mod scan;
