//! What the benchmarks' programs share.

pub mod clicks;
#[allow(missing_docs, reason = "`benches/README.md` defines the jobs")]
pub mod everyday;
pub mod nexmark;
pub mod process;
pub mod revenue;
pub mod summary;
