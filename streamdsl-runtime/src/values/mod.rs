//! What it means for two of a user's values to be the same, and for one to rank before another.
//! Every operator that ranks, compares or counts values goes through this module.
//!
//! - `None` and NaN are missing values. They rank behind every real value, in either direction.
//! - All NaNs are one value, -0.0 is 0.0, and the decimal 1.00 is 1.0.
//! - The order of a set's or a map's entries is no part of its value.
//!
//! `PartialOrd` and `PartialEq` decide wherever they can. They do not show what is inside a value, so the
//! rest is found by walking it with serde (`walk`). `identity` uses that walk for equality and hashing,
//! `order` uses it for ranking, and `null` for the keys of joins.

mod identity;
mod null;
mod order;
mod walk;

pub(crate) use identity::{fingerprint, same, with_identity, with_literal_identity};
pub(crate) use null::is_null;
pub use order::{Sorted, beats};
