//! Joins of updating tables, which keep the rows of both sides. Flink's *regular joins*.
//!
//! - `keys` says which keys can meet, and `kinds` which rows each kind of join has.
//! - `sides` applies a change to one key's two sides, each of which is a `bag` of rows.
//! - `lasting` and `expiring` are the operators, without and with a time to live.

mod bag;
mod expiring;
mod keys;
mod kinds;
mod lasting;
mod sides;

use self::expiring::ExpiringJoin;
pub use self::keys::JoinKey;
pub(crate) use self::kinds::{
    AntiJoin, FullJoin, InnerJoin, JoinKind, LeftJoin, RightJoin, SemiJoin,
};
use self::lasting::LastingJoin;
use super::Either;
use crate::base::{Data, Key};
use crate::dataflow::operator::{NoSide, Operator};
use crate::operators::process::TimeToLive;
use crate::operators::table::{Change, Lasting};

/// The layout of a join whose rows last.
pub(crate) const JOIN_LAYOUT: &str = "the rows of a join";

/// A change to one of a join's inputs.
type EitherChange<L, R> = Either<Change<L>, Change<R>>;

/// The time to live of each input's rows, with the left first.
type Lives = [Option<TimeToLive>; 2];

/// How long the rows of a join's input live: [`Lasting`], or a [`TimeToLive`]. It is a type so that each join
/// compiles only the operator that it runs.
pub trait RowLife: Copy + 'static {
    /// `Lasting` if both are.
    type Or<Other: RowLife>: RowLife;

    type Operator<K: Key, L: Data + PartialEq, R: Data + PartialEq, J: JoinKind<L, R>>: Operator<K, EitherChange<L, R>, Out = Change<J::Row>, Side = NoSide>;

    fn limit(self) -> Option<TimeToLive>;

    fn operator<K: Key, L: Data + PartialEq, R: Data + PartialEq, J: JoinKind<L, R>>(
        kind: J,
        lives: Lives,
    ) -> Self::Operator<K, L, R, J>;
}

impl RowLife for Lasting {
    type Or<Other: RowLife> = Other;
    type Operator<K: Key, L: Data + PartialEq, R: Data + PartialEq, J: JoinKind<L, R>> =
        LastingJoin<J>;

    fn limit(self) -> Option<TimeToLive> {
        None
    }

    fn operator<K: Key, L: Data + PartialEq, R: Data + PartialEq, J: JoinKind<L, R>>(
        kind: J,
        _lives: Lives,
    ) -> LastingJoin<J> {
        LastingJoin(kind)
    }
}

impl RowLife for TimeToLive {
    type Or<Other: RowLife> = Self;
    type Operator<K: Key, L: Data + PartialEq, R: Data + PartialEq, J: JoinKind<L, R>> =
        ExpiringJoin<J>;

    fn limit(self) -> Option<TimeToLive> {
        Some(self)
    }

    fn operator<K: Key, L: Data + PartialEq, R: Data + PartialEq, J: JoinKind<L, R>>(
        kind: J,
        lives: Lives,
    ) -> ExpiringJoin<J> {
        ExpiringJoin { kind, lives }
    }
}
