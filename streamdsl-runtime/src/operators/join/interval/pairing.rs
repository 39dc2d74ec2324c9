//! The rows of inner and outer joins.

use crate::base::Data;

/// Makes the rows of a join.
pub(crate) trait Pairing<L, R>: Send + Sync {
    type Out: Data;

    /// Whether a left record with no partner gives a row.
    const IS_OUTER: bool;

    fn pair(&self, left: &L, right: &R) -> Self::Out;

    /// The row for a left record that has expired without a partner, if the join gives one.
    fn alone(&self, left: &L) -> Option<Self::Out>;
}

/// An inner join's closure: only pairs give rows.
pub(crate) struct Inner<F>(pub(crate) F);

impl<L, R, U: Data, F: Fn(&L, &R) -> U + Send + Sync> Pairing<L, R> for Inner<F> {
    type Out = U;
    const IS_OUTER: bool = false;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> U {
        self.0(left, right)
    }

    #[inline(always)]
    fn alone(&self, _left: &L) -> Option<U> {
        None
    }
}

/// A left outer join's closure, which gets `None` for a left record that has had no partner.
pub(crate) struct LeftOuter<F>(pub(crate) F);

impl<L, R, U: Data, F: Fn(&L, Option<&R>) -> U + Send + Sync> Pairing<L, R> for LeftOuter<F> {
    type Out = U;
    const IS_OUTER: bool = true;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> U {
        self.0(left, Some(right))
    }

    fn alone(&self, left: &L) -> Option<U> {
        Some(self.0(left, None))
    }
}
