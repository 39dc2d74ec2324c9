//! Which types of key the two sides of a join can have.

use crate::base::{Key, checkable};

/// Holds for the key of a join's right side if it can meet the left side's. They must be one type, or one must
/// be an `Option` of the other.
#[diagnostic::on_unimplemented(
    message = "this side of the join has keys of `{Self}`, and the first has `{Left}`",
    label = "its keys are `{Self}`",
    note = "have both `key_by`s give the same type; one may give an `Option` of it"
)]
pub trait JoinKey<Left>: Sized {
    checkable!(Left);

    /// The type that both sides are keyed by.
    #[doc(hidden)]
    type Common: Key;

    #[doc(hidden)]
    fn of_left(key: Left) -> Self::Common;

    #[doc(hidden)]
    fn of_right(key: Self) -> Self::Common;
}

#[diagnostic::do_not_recommend]
impl<K: Key> JoinKey<K> for K {
    type Common = K;

    #[inline(always)]
    fn of_left(key: K) -> K {
        key
    }

    #[inline(always)]
    fn of_right(key: K) -> K {
        key
    }
}

#[diagnostic::do_not_recommend]
impl<K: Key> JoinKey<Option<K>> for K {
    type Common = Option<K>;

    #[inline(always)]
    fn of_left(key: Option<K>) -> Option<K> {
        key
    }

    #[inline(always)]
    fn of_right(key: K) -> Option<K> {
        Some(key)
    }
}

#[diagnostic::do_not_recommend]
impl<K: Key> JoinKey<K> for Option<K> {
    type Common = Option<K>;

    #[inline(always)]
    fn of_left(key: K) -> Option<K> {
        Some(key)
    }

    #[inline(always)]
    fn of_right(key: Option<K>) -> Option<K> {
        key
    }
}
