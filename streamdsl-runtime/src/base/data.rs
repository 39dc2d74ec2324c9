//! What a type must be able to do to travel between workers or to be kept as state.

use std::any::{Any, TypeId};
use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A type that can be sent to another worker or kept as state: `Clone`, `Send` and serde.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be kept as state or sent between workers",
    label = "needs `Clone`, `Serialize` and `Deserialize`",
    note = "add `#[derive(Clone, Serialize, Deserialize)]`; `.clone()` a reference, and use `Text` for `&str`"
)]
pub trait Data: Clone + Send + Serialize + DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Serialize + DeserializeOwned + 'static> Data for T {}

/// A type that records can be grouped by: [`Data`] that is also `Ord` and `Hash`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "a key needs `Ord`, `Hash`, `Clone`, `Serialize` and `Deserialize`",
    note = "use an integer, `Text`, a tuple of them, or a type that derives these traits; round a float to an integer first"
)]
pub trait Key: Data + Ord + Hash {}

#[diagnostic::do_not_recommend]
impl<T: Data + Ord + Hash> Key for T {}

/// Whether `K` is `String`. That is the commonest key that owns memory, so it has fast paths to be sent,
/// hashed and compared. For any other type, those paths compile to nothing.
#[inline(always)]
pub(crate) fn is_string<K: 'static>() -> bool {
    TypeId::of::<K>() == TypeId::of::<String>()
}

/// The key's text, if `K` is `String`.
#[inline(always)]
pub(crate) fn as_str<K: 'static>(key: &K) -> Option<&str> {
    (key as &dyn Any).downcast_ref().map(String::as_str)
}
