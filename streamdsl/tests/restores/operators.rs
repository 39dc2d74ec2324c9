//! Changes to what an operator reads of its records.

use streamdsl::builder::Pipeline;
use streamdsl::prelude::*;

use crate::support::{Sale, Version, cannot_be_accepted, is_refused, restores, upgrade, version};

const BY_USER: Version = version!(key_by(user).sum(price).map(|s| s.price));

#[test]
fn another_key_is_refused() {
    let why = "its key was `user`, and is now `item`";
    is_refused(BY_USER, version!(key_by(item).sum(price).map(|s| s.price)), why);
    is_refused(BY_USER, version!(key_by(|s| s.item).sum(price).map(|s| s.price)), why);
    is_refused(
        BY_USER,
        version!(key_by(|s| s.user % 10).sum(price).map(|s| s.price)),
        "is now `a function of user`",
    );
    cannot_be_accepted(
        version!(key_by(user, item).sum(price).map(|s| s.price)),
        version!(key_by(|s| (s.item, s.user)).sum(price).map(|s| s.price)),
        "its key was `user, item`, and is now `item, user`",
    );
}

#[test]
fn a_key_whose_values_need_not_move_can_be_accepted() {
    is_refused(
        version!(map(|s| (s.user, s.item, s.price)).key_by(0, 1).sum(2).map(|s| s.2)),
        version!(map(|s| (s.item, s.user, s.price)).key_by(1, 0).sum(2).map(|s| s.2)),
        "its key was `0, 1`, and is now `1, 0`",
    );

    #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
    struct Old {
        buyer: u32,
        item: u32,
    }
    #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
    struct New {
        #[serde(alias = "buyer")]
        user: u32,
        item: u32,
    }
    is_refused(
        version!(
            key_by(|s| Old { buyer: s.user, item: s.item })
                .sum(price)
                .map(|s| s.price)
        ),
        version!(
            key_by(|s| New { user: s.user, item: s.item })
                .sum(price)
                .map(|s| s.price)
        ),
        "its key was `{ user, item }`",
    );
}

#[test]
fn an_accepted_change_keeps_the_state() {
    let new = version!(key_by(|s| s.item - 1).sum(price).map(|s| s.price));
    assert_eq!(upgrade(BY_USER, |ends| new(ends).accept_change("operator-1")).unwrap(), [30]);
    assert!(upgrade(BY_USER, |ends| new(ends).accept_change("operator-2")).is_err());
}

#[test]
fn the_same_job_in_other_words_restores() {
    let reworded = version!(
        filter(|sale| sale.qty > 0)
            .key_by(|&Sale { user, .. }| user)
            .sum(|sale| sale.price)
            .id("operator-1")
            .map(|sale| sale.price)
    );
    restores(BY_USER, reworded, &[30]);
    restores(
        version!(key_by(|s| s.user % 2).sum(price).map(|s| s.price)),
        version!(key_by(|sale| sale.user & 1).sum(price).map(|s| s.price)),
        &[30],
    );
}

#[test]
fn a_job_can_move_between_the_macro_and_the_builder() {
    let built: Version = |ends| {
        let pipeline = Pipeline::new();
        let totals = pipeline
            .source(ends.sales.clone())
            .key_by(|s| s.user)
            .sum(|s| &mut s.price);
        totals.map(|s| s.price).sink(ends.rows.clone());
        pipeline.build()
    };
    restores(BY_USER, built, &[30]);
    restores(built, BY_USER, &[30]);
}

#[test]
fn a_key_reaches_each_branch_of_a_named_stream() {
    macro_rules! branches {
        ($key:ident) => {
            |ends| {
                stream!({
                    let keyed = source(ends.sales.clone()).key_by($key);
                    keyed.max(qty).id("most").for_each(drop);
                    keyed.sum(price).id("total").for_each(drop);
                })
            }
        };
    }
    for name in ["\"most\" (`max`)", "\"total\" (`sum`)"] {
        is_refused(branches!(user), branches!(item), name);
    }
}

#[test]
fn another_field_or_score_is_refused() {
    is_refused(
        BY_USER,
        version!(key_by(user).sum(qty).map(|s| s.price)),
        "its field was `price`, and is now `qty`",
    );
    is_refused(
        version!(key_by(user).max_by(price).map(|s| s.price)),
        version!(key_by(user).max_by(|s| -s.price).map(|s| s.price)),
        "its score was `price`, and is now `a function of price`",
    );
    is_refused(
        version!(
            select(user, price as amount)
                .key_by(user)
                .sum(amount)
                .map(|s| s.amount)
        ),
        version!(select(user, qty as amount).key_by(user).sum(amount).map(|s| s.amount)),
        "its column `amount` was `price`, and is now `qty`",
    );
}

#[test]
fn another_event_time_is_refused_by_the_first_operator_that_uses_time() {
    macro_rules! best {
        ($time:ident, $score:ident) => {
            version!(
                event_time(|s| s.$time, max_delay(5s))
                    .key_by(user)
                    .sum(qty)
                    .key_by(user)
                    .window(tumbling(10s))
                    .sum(price)
                    .top_n(1, $score)
                    .map(|(_, s)| s.price)
            )
        };
    }
    let old = best!(ordered, price);
    restores(old, old, &[20]);
    is_refused(
        old,
        best!(shipped, price),
        "\"operator-2\" (`sum`, tumbling(10s)) does not fit, since its event time was `ordered`",
    );
    is_refused(old, best!(ordered, qty), "its score was `price`, and is now `qty`");
}

#[test]
fn another_key_or_limit_for_duplicates_is_refused() {
    macro_rules! distinct {
        ($key:ident, $seconds:literal) => {
            version!(
                event_time(|s| s.ordered, ascending())
                    .distinct_by($key, Span::from_secs($seconds))
                    .map(|s| s.price)
            )
        };
    }
    let old = distinct!(user, 10);
    restores(old, old, &[]);
    is_refused(old, distinct!(item, 10), "its key was `user`, and is now `item`");
    is_refused(old, distinct!(user, 20), "its limit was `within 10s`, and is now `within 20s`");
}

#[test]
fn another_key_of_a_joins_second_input_is_refused() {
    macro_rules! joined {
        ($key:ident) => {
            |ends| {
                stream!({
                    source(ends.sales.clone())
                        .key_by(user)
                        .connect(source(ends.refunds.clone()).key_by($key))
                        .reduce(|first, _| first)
                        .for_each(drop);
                })
            }
        };
    }
    is_refused(joined!(user), joined!(item), "its key of input 2 was `user`, and is now `item`");
}

#[test]
fn a_users_own_method_can_have_an_operators_name() {
    struct Count(i64);
    impl Count {
        fn print(self) {
            assert_eq!(self.0, 7);
        }
    }
    let job = stream!({
        source(1..=3)
            .pipe(|numbers| {
                numbers.for_each(drop);
                Count(7)
            })
            .print();
    });
    assert_eq!(job.run().unwrap().records_in, 3);
}
