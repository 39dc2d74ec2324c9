//! What a change does to one key's rows, and to the rows that the join makes of them.

use serde::{Deserialize, Serialize};

use super::EitherChange;
use super::bag::{Bag, Kept};
use super::kinds::{JoinKind, Mirrored};
use crate::base::{Data, Error, ErrorKind, Result};
use crate::operators::join::Either;
use crate::operators::table::Change;
use crate::operators::table::ChangeKind::{self, Delete, Insert};
use crate::state::Pager;

/// How an operator keeps the rows `R` of one side.
pub(super) trait Keeper<R> {
    type Kept: Kept<Row = R>;

    fn keep(&self, row: R) -> Self::Kept;

    /// Whether the row has lost its last partner through an expiry. That emits nothing, so in the join's result
    /// the row is still matched.
    fn is_stranded(&self, kept: &Self::Kept) -> bool;
}

/// One key's rows.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Sides<A: Kept, B: Kept> {
    pub(super) left: Bag<A>,
    pub(super) right: Bag<B>,
}

impl<A: Kept, B: Kept> Default for Sides<A, B> {
    #[inline(always)]
    fn default() -> Self {
        Self { left: Bag::default(), right: Bag::default() }
    }
}

impl<A: Kept, B: Kept> Sides<A, B> {
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.left.is_empty() && self.right.is_empty()
    }

    #[inline(always)]
    pub(super) fn prefetch(&self) {
        self.left.prefetch();
        self.right.prefetch();
    }

    /// The sides as they are to be kept after a restore.
    pub(super) fn restored(mut self) -> Self {
        if Pager::is_at_work() {
            self.left.page_if_long();
            self.right.page_if_long();
        }
        self
    }

    /// Applies a change, and emits the join's. Returns `false` for the retraction of a row that is not there. That
    /// is an error, unless the rows of its side `can_expire`.
    #[inline(always)]
    pub(super) fn apply<J, K>(
        &mut self,
        (join, keeper): (&J, &K),
        change: EitherChange<A::Row, B::Row>,
        can_expire: bool,
        emit: impl FnMut(Change<J::Row>) -> Result<()>,
    ) -> Result<bool>
    where
        J: JoinKind<A::Row, B::Row>,
        K: Keeper<A::Row, Kept = A> + Keeper<B::Row, Kept = B>,
    {
        let Self { left, right } = self;
        let (side, is_applied) = match change {
            Either::Left(change) => {
                ("left", apply((join, keeper), (left, right), change, can_expire, emit)?)
            }
            Either::Right(change) => {
                let join = &Mirrored(join);
                ("right", apply((join, keeper), (right, left), change, can_expire, emit)?)
            }
        };
        if is_applied || can_expire { Ok(is_applied) } else { Err(no_such_row(side)) }
    }
}

/// Applies a change to the side that is `join`'s left. Each of the join's rows is retracted before the one that
/// replaces it is added.
#[inline(always)]
fn apply<A: Kept, B: Kept, J, K>(
    (join, keeper): (&J, &K),
    (own, other): (&mut Bag<A>, &Bag<B>),
    Change { kind, row }: Change<A::Row>,
    can_expire: bool,
    mut emit: impl FnMut(Change<J::Row>) -> Result<()>,
) -> Result<bool>
where
    J: JoinKind<A::Row, B::Row>,
    K: Keeper<A::Row, Kept = A> + Keeper<B::Row, Kept = B>,
{
    let kind = kind_of_output::<_, _, J>(kind);
    let mut emit = |kind, row: Option<J::Row>| row.map_or(Ok(()), |row| emit(Change { kind, row }));
    if kind.is_add() {
        emit(kind, join.left(&row, !other.is_empty()))?;
        let is_first_partner = J::OF_RIGHT && own.is_empty();
        if J::OF_PAIRS || is_first_partner {
            other.try_for_each(|partner| {
                if is_first_partner && !Keeper::<B::Row>::is_stranded(keeper, partner) {
                    emit(Delete, join.right(partner.row(), false))?;
                    emit(Insert, join.right(partner.row(), true))?;
                }
                emit(kind, join.pair(&row, partner.row()))
            })?;
        }
        own.push(Keeper::<A::Row>::keep(keeper, row));
        return Ok(true);
    }

    let Some(removed) = own.remove(&row, !can_expire) else { return Ok(false) };
    let was_matched = !other.is_empty() || Keeper::<A::Row>::is_stranded(keeper, &removed);
    emit(kind, join.left(removed.row(), was_matched))?;
    let was_last_partner = J::OF_RIGHT && own.is_empty();
    if J::OF_PAIRS || was_last_partner {
        other.try_for_each(|partner| {
            emit(kind, join.pair(removed.row(), partner.row()))?;
            if was_last_partner {
                emit(Delete, join.right(partner.row(), true))?;
                emit(Insert, join.right(partner.row(), false))?;
            }
            Ok(())
        })?;
    }
    Ok(true)
}

/// Emits what the join makes of a change whose key is null. No row will ever match it, so it is not kept.
#[inline(always)]
pub(super) fn pass_unmatched<L: Data, R: Data, J: JoinKind<L, R>>(
    join: &J,
    change: &EitherChange<L, R>,
    emit: impl FnOnce(Change<J::Row>) -> Result<()>,
) -> Result<()> {
    let (kind, row) = match change {
        Either::Left(Change { kind, row }) => (kind, join.left(row, false)),
        Either::Right(Change { kind, row }) => (kind, join.right(row, false)),
    };
    row.map_or(Ok(()), |row| emit(Change { kind: kind_of_output::<L, R, J>(*kind), row }))
}

/// An inner join passes an update on as updates. Any other join only inserts and deletes.
#[inline(always)]
fn kind_of_output<L, R, J: JoinKind<L, R>>(input: ChangeKind) -> ChangeKind {
    match input {
        _ if !J::OF_LEFT && !J::OF_RIGHT => input,
        _ if input.is_add() => Insert,
        _ => Delete,
    }
}

#[cold]
fn no_such_row(side: &str) -> Error {
    let why = format!(
        "its {side} input retracts a row that it has not added. A `-U` or `-D` needs the whole row, and \
         each closure must give the same result for it again. If the changes can repeat, or begin after \
         the table did, give them a key, as with `to_table_by(id)`"
    );
    Error::new(ErrorKind::Record, why)
}
