//! The joins that keep the rows of both sides, and give an updating table.

use super::{ExpiringTable, KeyedPreparedStream, KeyedStream, KeyedTable, Plan, Table};
use crate::base::{Data, Key, Site};
use crate::dataflow::{MapValues, Unlisted};
use crate::operators::join::{
    AntiJoin, Either, FullJoin, InnerJoin, JoinKey, JoinKind, LeftJoin, RightJoin, RowLife,
    SemiJoin,
};
use crate::operators::process::TimeToLive;
use crate::operators::table::{Change, ChangeKind, Lasting};
use crate::stage::{Exchange, InputPolicy};
use crate::time::TimeMarker;

/// One side of a [`join`](KeyedTable::join): a table or a stream after `key_by`, with or without a
/// `time_to_live`. It cannot be implemented outside this library.
#[diagnostic::on_unimplemented(
    message = "this cannot be one side of a join",
    label = "needs a table or a stream, after `key_by`",
    note = "add `.key_by(..)`; the rows must derive `Clone`, `PartialEq`, `Serialize` and `Deserialize`"
)]
pub trait JoinSide<'a>: 'a {
    /// The type of the keys.
    type Key: Key;
    /// The type of the rows.
    type Row: Data + PartialEq;
    /// Whether the rows have timestamps.
    type Time: TimeMarker;

    #[doc(hidden)]
    type Life: RowLife;

    #[doc(hidden)]
    fn life(&self) -> Self::Life;

    #[doc(hidden)]
    #[track_caller]
    fn into_table(
        self,
    ) -> KeyedTable<'a, Self::Key, Self::Row, Self::Time, impl Plan<'a, KeyedChange<'a, Self>>>;
}

type KeyedChange<'a, S> = (<S as JoinSide<'a>>::Key, Change<<S as JoinSide<'a>>::Row>);

/// The marker of a join's result, which has timestamps if both sides do.
type TimeOfBoth<'a, M, S> = <M as TimeMarker>::And<<S as JoinSide<'a>>::Time>;

/// Builds a join of any kind.
#[track_caller]
fn join_as<'a, A, B, J>(
    name: &'static str,
    (left, right): (A, B),
    kind: J,
) -> Table<'a, J::Row, TimeOfBoth<'a, A::Time, B>, impl Plan<'a, Change<J::Row>>>
where
    A: JoinSide<'a>,
    B: JoinSide<'a, Key: JoinKey<A::Key>>,
    J: JoinKind<A::Row, B::Row> + 'a,
{
    let (site, lives) = (Site::here(name), [left.life().limit(), right.life().limit()]);
    let (KeyedTable(left), KeyedTable(right)) = (left.into_table(), right.into_table());
    for life in lives.iter().flatten() {
        left.check(site, life.validate(A::Time::TIMED && B::Time::TIMED));
    }
    let call = left.0.graph.last_call();
    let rows_expire = lives.iter().any(Option::is_some)
        || left.0.graph.groups_expire()
        || right.0.graph.groups_expire();

    let from_left = |(key, change)| (B::Key::of_left(key), Either::Left(change));
    let from_right = |(key, change)| (B::Key::of_right(key), Either::Right(change));
    let left = left.0.link("connect", Unlisted(from_left));
    let right = right.0.link("connect", Unlisted(from_right));
    let exchanges = [Exchange::for_keys::<<B::Key as JoinKey<A::Key>>::Common>(); 2];
    let both =
        left.parallel_junction(Site::here("connect"), right, InputPolicy::Together, exchanges, ());

    let operator = <<A::Life as RowLife>::Or<B::Life>>::operator(kind, lives);
    let table = Table::kept_by(both.exchange(site, operator), rows_expire);
    table.0.graph.note_join(name, call);
    table
}

/// Defines the six joins, for a left side whose keys are `K` and whose rows are `L`.
macro_rules! joins {
    () => {
        /// A table with what `row` makes of each pair of rows that share a key. SQL's `JOIN`. See [`KeyedTable`]
        /// for the rules of all joins.
        #[track_caller]
        pub fn join<S, O: Data, F>(
            self,
            right: S,
            row: F,
        ) -> Table<'a, O, TimeOfBoth<'a, M, S>, impl Plan<'a, Change<O>>>
        where
            L: PartialEq,
            S: JoinSide<'a, Key: JoinKey<K>>,
            F: Fn(&L, &S::Row) -> O + Send + Sync + 'a,
        {
            join_as("join", (self, right), InnerJoin(row))
        }

        /// Like [`join`](Self::join), with one more row for each left row that has no partner. SQL's `LEFT JOIN`.
        #[track_caller]
        pub fn left_join<S, O: Data, F>(
            self,
            right: S,
            row: F,
        ) -> Table<'a, O, TimeOfBoth<'a, M, S>, impl Plan<'a, Change<O>>>
        where
            L: PartialEq,
            S: JoinSide<'a, Key: JoinKey<K>>,
            F: Fn(&L, Option<&S::Row>) -> O + Send + Sync + 'a,
        {
            join_as("left_join", (self, right), LeftJoin(row))
        }

        /// Like [`join`](Self::join), with one more row for each right row that has no partner. SQL's
        /// `RIGHT JOIN`.
        #[track_caller]
        pub fn right_join<S, O: Data, F>(
            self,
            right: S,
            row: F,
        ) -> Table<'a, O, TimeOfBoth<'a, M, S>, impl Plan<'a, Change<O>>>
        where
            L: PartialEq,
            S: JoinSide<'a, Key: JoinKey<K>>,
            F: Fn(Option<&L>, &S::Row) -> O + Send + Sync + 'a,
        {
            join_as("right_join", (self, right), RightJoin(row))
        }

        /// Like [`join`](Self::join), with one more row for each row of either side that has no partner. SQL's
        /// `FULL JOIN`. `row` never gets two `None`s.
        #[track_caller]
        pub fn full_join<S, O: Data, F>(
            self,
            right: S,
            row: F,
        ) -> Table<'a, O, TimeOfBoth<'a, M, S>, impl Plan<'a, Change<O>>>
        where
            L: PartialEq,
            S: JoinSide<'a, Key: JoinKey<K>>,
            F: Fn(Option<&L>, Option<&S::Row>) -> O + Send + Sync + 'a,
        {
            join_as("full_join", (self, right), FullJoin(row))
        }

        /// A table of the left rows that have a partner, however many. SQL's `EXISTS`.
        #[track_caller]
        pub fn semi_join<S>(
            self,
            right: S,
        ) -> Table<'a, L, TimeOfBoth<'a, M, S>, impl Plan<'a, Change<L>>>
        where
            L: PartialEq,
            S: JoinSide<'a, Key: JoinKey<K>>,
        {
            join_as("semi_join", (self, right), SemiJoin)
        }

        /// A table of the left rows that have no partner. SQL's `NOT EXISTS`.
        #[track_caller]
        pub fn anti_join<S>(
            self,
            right: S,
        ) -> Table<'a, L, TimeOfBoth<'a, M, S>, impl Plan<'a, Change<L>>>
        where
            L: PartialEq,
            S: JoinSide<'a, Key: JoinKey<K>>,
        {
            join_as("anti_join", (self, right), AntiJoin)
        }
    };
}

/// Makes each `Type<records of its plan>: Life = life, table;` a side of a join, and gives it the joins.
macro_rules! sides {
    ($($side:ident<$record:ty>: $life:ty = |$this:ident| $get_life:expr, $table:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, K: Key, L: Data + PartialEq, M: TimeMarker, P: Plan<'a, (K, $record)>> JoinSide<'a>
            for $side<'a, K, L, M, P>
        {
            type Key = K;
            type Row = L;
            type Time = M;
            type Life = $life;

            fn life(&$this) -> $life {
                $get_life
            }

            fn into_table($this) -> KeyedTable<'a, K, L, M, impl Plan<'a, (K, Change<L>)>> {
                $table
            }
        }

        impl<'a, K: Key, L: Data, M: TimeMarker, P: Plan<'a, (K, $record)>> $side<'a, K, L, M, P> {
            joins!();
        }
    )*};
}

sides! {
    KeyedTable<Change<L>>: Lasting = |self| Lasting, self;
    ExpiringTable<Change<L>>: TimeToLive = |self| self.life, self.table;
    KeyedStream<L>: Lasting = |self| Lasting, as_insertions(self);
    // With no broadcast state and no resource, only `time_to_live` can have made it.
    KeyedPreparedStream<L>: TimeToLive =
        |self| self.time_to_live.expect("it has a time to live"), as_insertions(self.input);
}

/// Takes a stream as a table to which rows are only added.
#[track_caller]
fn as_insertions<'a, K: Key, R: Data, M: TimeMarker, P: Plan<'a, (K, R)>>(
    records: KeyedStream<'a, K, R, M, P>,
) -> KeyedTable<'a, K, R, M, impl Plan<'a, (K, Change<R>)>> {
    let insert = MapValues::<_, false>(|row| Change { kind: ChangeKind::Insert, row });
    KeyedTable(KeyedStream(records.0.link("connect", insert)))
}
