//! The rows of inner and outer joins.

use super::sides::KeptRight;
use crate::base::Data;

/// Makes the rows of a join.
pub(crate) trait Pairing<L, R>: Send + Sync {
    type Out: Data;
    type Right: KeptRight<R>;

    /// Whether a left record with no partner gives a row.
    const EMITS_LONE_LEFT: bool = false;
    /// Whether a right record with no partner gives a row.
    const EMITS_LONE_RIGHT: bool = false;
    const IS_OUTER: bool = Self::EMITS_LONE_LEFT || Self::EMITS_LONE_RIGHT;

    fn pair(&self, left: &L, right: &R) -> Self::Out;

    /// The row for a left record that has found no partner, if the join gives one.
    #[inline(always)]
    fn lone_left(&self, _left: &L) -> Option<Self::Out> {
        None
    }

    /// The row for a right record that has found no partner, if the join gives one.
    #[inline(always)]
    fn lone_right(&self, _right: &R) -> Option<Self::Out> {
        None
    }
}

/// An inner join's closure: only pairs give rows.
pub(crate) struct Inner<F>(pub(crate) F);

impl<L, R: Data, U: Data, F: Fn(&L, &R) -> U + Send + Sync> Pairing<L, R> for Inner<F> {
    type Out = U;
    type Right = R;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> U {
        self.0(left, right)
    }
}

/// A left outer join's closure, which gets `None` for a left record that has had no partner.
pub(crate) struct LeftOuter<F>(pub(crate) F);

impl<L, R: Data, U: Data, F> Pairing<L, R> for LeftOuter<F>
where
    F: Fn(&L, Option<&R>) -> U + Send + Sync,
{
    type Out = U;
    type Right = R;
    const EMITS_LONE_LEFT: bool = true;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> U {
        self.0(left, Some(right))
    }

    fn lone_left(&self, left: &L) -> Option<U> {
        Some(self.0(left, None))
    }
}

/// A right outer join's closure, which gets `None` for a right record that has had no partner.
pub(crate) struct RightOuter<F>(pub(crate) F);

impl<L, R: Data, U: Data, F> Pairing<L, R> for RightOuter<F>
where
    F: Fn(Option<&L>, &R) -> U + Send + Sync,
{
    type Out = U;
    type Right = (R, bool);
    const EMITS_LONE_RIGHT: bool = true;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> U {
        self.0(Some(left), right)
    }

    fn lone_right(&self, right: &R) -> Option<U> {
        Some(self.0(None, right))
    }
}

/// A full outer join's closure, which gets one `None` for a record that has had no partner.
pub(crate) struct FullOuter<F>(pub(crate) F);

impl<L, R: Data, U: Data, F> Pairing<L, R> for FullOuter<F>
where
    F: Fn(Option<&L>, Option<&R>) -> U + Send + Sync,
{
    type Out = U;
    type Right = (R, bool);
    const EMITS_LONE_LEFT: bool = true;
    const EMITS_LONE_RIGHT: bool = true;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> U {
        self.0(Some(left), Some(right))
    }

    fn lone_left(&self, left: &L) -> Option<U> {
        Some(self.0(Some(left), None))
    }

    fn lone_right(&self, right: &R) -> Option<U> {
        Some(self.0(None, Some(right)))
    }
}
