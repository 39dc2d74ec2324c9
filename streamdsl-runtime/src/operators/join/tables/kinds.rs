//! The six kinds of join, as the rows that each has.

use crate::base::Data;

/// The rows of a join. Some come from a pair of rows with one key, and some from one row and whether it is
/// *matched*: whether the other side has any row with its key.
pub trait JoinKind<L, R>: Send + Sync {
    type Row: Data;

    /// Whether `pair` can give a row.
    const OF_PAIRS: bool = false;
    /// Whether `left` can.
    const OF_LEFT: bool = false;
    /// Whether `right` can.
    const OF_RIGHT: bool = false;

    #[inline(always)]
    fn pair(&self, _left: &L, _right: &R) -> Option<Self::Row> {
        None
    }

    #[inline(always)]
    fn left(&self, _left: &L, _is_matched: bool) -> Option<Self::Row> {
        None
    }

    #[inline(always)]
    fn right(&self, _right: &R, _is_matched: bool) -> Option<Self::Row> {
        None
    }
}

pub(crate) struct InnerJoin<F>(pub(crate) F);

impl<L, R, O: Data, F: Fn(&L, &R) -> O + Send + Sync> JoinKind<L, R> for InnerJoin<F> {
    type Row = O;
    const OF_PAIRS: bool = true;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> Option<O> {
        Some(self.0(left, right))
    }
}

pub(crate) struct LeftJoin<F>(pub(crate) F);

impl<L, R, O: Data, F: Fn(&L, Option<&R>) -> O + Send + Sync> JoinKind<L, R> for LeftJoin<F> {
    type Row = O;
    const OF_PAIRS: bool = true;
    const OF_LEFT: bool = true;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> Option<O> {
        Some(self.0(left, Some(right)))
    }

    #[inline(always)]
    fn left(&self, left: &L, is_matched: bool) -> Option<O> {
        (!is_matched).then(|| self.0(left, None))
    }
}

pub(crate) struct RightJoin<F>(pub(crate) F);

impl<L, R, O: Data, F: Fn(Option<&L>, &R) -> O + Send + Sync> JoinKind<L, R> for RightJoin<F> {
    type Row = O;
    const OF_PAIRS: bool = true;
    const OF_RIGHT: bool = true;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> Option<O> {
        Some(self.0(Some(left), right))
    }

    #[inline(always)]
    fn right(&self, right: &R, is_matched: bool) -> Option<O> {
        (!is_matched).then(|| self.0(None, right))
    }
}

pub(crate) struct FullJoin<F>(pub(crate) F);

impl<L, R, O: Data, F> JoinKind<L, R> for FullJoin<F>
where
    F: Fn(Option<&L>, Option<&R>) -> O + Send + Sync,
{
    type Row = O;
    const OF_PAIRS: bool = true;
    const OF_LEFT: bool = true;
    const OF_RIGHT: bool = true;

    #[inline(always)]
    fn pair(&self, left: &L, right: &R) -> Option<O> {
        Some(self.0(Some(left), Some(right)))
    }

    #[inline(always)]
    fn left(&self, left: &L, is_matched: bool) -> Option<O> {
        (!is_matched).then(|| self.0(Some(left), None))
    }

    #[inline(always)]
    fn right(&self, right: &R, is_matched: bool) -> Option<O> {
        (!is_matched).then(|| self.0(None, Some(right)))
    }
}

pub(crate) struct SemiJoin;

impl<L: Data, R> JoinKind<L, R> for SemiJoin {
    type Row = L;
    const OF_LEFT: bool = true;

    #[inline(always)]
    fn left(&self, left: &L, is_matched: bool) -> Option<L> {
        is_matched.then(|| left.clone())
    }
}

pub(crate) struct AntiJoin;

impl<L: Data, R> JoinKind<L, R> for AntiJoin {
    type Row = L;
    const OF_LEFT: bool = true;

    #[inline(always)]
    fn left(&self, left: &L, is_matched: bool) -> Option<L> {
        (!is_matched).then(|| left.clone())
    }
}

/// The same join with its sides exchanged, so that one piece of code serves the changes of both.
pub(super) struct Mirrored<'j, J>(pub(super) &'j J);

impl<L, R, J: JoinKind<L, R>> JoinKind<R, L> for Mirrored<'_, J> {
    type Row = J::Row;
    const OF_PAIRS: bool = J::OF_PAIRS;
    const OF_LEFT: bool = J::OF_RIGHT;
    const OF_RIGHT: bool = J::OF_LEFT;

    #[inline(always)]
    fn pair(&self, right: &R, left: &L) -> Option<J::Row> {
        self.0.pair(left, right)
    }

    #[inline(always)]
    fn left(&self, right: &R, is_matched: bool) -> Option<J::Row> {
        self.0.right(right, is_matched)
    }

    #[inline(always)]
    fn right(&self, left: &L, is_matched: bool) -> Option<J::Row> {
        self.0.left(left, is_matched)
    }
}
