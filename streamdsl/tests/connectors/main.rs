//! The traits that connector crates and formats are written on, as another crate sees them.

mod formats;
mod slow_commits;
