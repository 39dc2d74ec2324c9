//! Changes to what an aggregate computes.

use std::collections::HashMap;

use streamdsl::aggregate::Aggregator;
use streamdsl::builder::Pipeline;
use streamdsl::prelude::*;

use crate::support::{Sale, Version, cannot_be_accepted, is_refused, restores, upgrade, version};

/// It uses the builder, since an aggregate's own facts need no `stream!`.
macro_rules! total {
    ($name:ident, $($function:tt)*) => {
        |ends| {
            #[aggregate(input = Sale)]
            struct $name {
                #[$($function)*]
                total: i64,
            }
            let pipeline = Pipeline::new();
            let keyed = pipeline.source(ends.sales.clone()).key_by(|s| s.user);
            let totals = keyed.aggregate_apply(Aggregator::<$name>::new(), |_, row| row.total);
            totals.sink(ends.rows.clone());
            pipeline.build()
        }
    };
}

#[test]
fn another_operand_or_filter_is_refused() {
    let old: Version = total!(Total, sum(price));
    restores(old, total!(Renamed, sum(|sale| sale.price)), &[30]);
    is_refused(old, total!(Total, sum(qty)), "operand for `total` was `price`, and is now `qty`");
    is_refused(
        old,
        total!(Total, sum(price, filter = |s| s.qty > 5)),
        "filter for `total` was `none`, and is now `a function of qty`",
    );
}

#[test]
fn another_quantile_takes_effect() {
    macro_rules! quantile {
        ($q:literal) => {{
            #[aggregate(input = Sale)]
            struct Price {
                #[quantile(price, q = $q)]
                price: f64,
            }
            version!(key_by(user).aggregate(Price, |_, row| row.price.round() as i64))
        }};
    }
    restores(quantile!(1.0), quantile!(0.0), &[10]);
}

#[aggregate(input = i64)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Sum {
    #[sum]
    sum: i64,
}

#[test]
fn other_columns_are_refused() {
    macro_rules! table {
        ($key:ident, $input:ident, $view_key:tt) => {
            |ends| {
                let view = View::new();
                stream!({
                    source(ends.sales.clone())
                        .group_by($key as key)
                        .aggregate(Sum($input))
                        .map(|row| (i64::from(row.key), row.sum))
                        .materialize(&view, $view_key);
                })
            }
        };
    }
    let old: Version = table!(user, price, 0);
    restores(old, old, &[]);
    is_refused(old, table!(item, price, 0), "its key was `user`, and is now `item`");
    is_refused(old, table!(user, qty, 0), "its input was `price`, and is now `qty`");
    is_refused(old, table!(user, price, 1), "its key was `0`, and is now `1`");
}

#[test]
fn another_ranking_is_refused() {
    macro_rules! ranking {
        ($end:ident = $rows:literal, $second:ident, $third:ident) => {{
            #[table_aggregate(input = Sale, $end = $rows, by = price)]
            struct Best {
                $second: u32,
                price: i64,
                $third: u32,
            }
            version!(
                event_time(|s| s.ordered, ascending())
                    .window_all(tumbling(10s))
                    .flat_aggregate(Best, |_, _, best| best.price
                        + i64::from(best.user * best.item))
            )
        }};
    }
    let old = ranking!(top = 2, user, item);
    restores(old, old, &[22, 12]);
    is_refused(
        old,
        ranking!(bottom = 2, user, item),
        "is now `bottom by price, then user, then item`",
    );
    cannot_be_accepted(
        old,
        ranking!(top = 2, item, user),
        "its order of fields was `price, user, item`, and is now `price, item, user`",
    );
    is_refused(old, ranking!(top = 3, user, item), "its number of rows was `2`, and is now `3`");
}

#[test]
fn a_rankings_field_can_be_renamed_but_not_ranked_by() {
    macro_rules! ranking {
        ($by:ident, $count:ident) => {{
            #[table_aggregate(input = Sale, top = 2, by = $by)]
            struct Best {
                price: i64,
                #[value(qty)]
                $count: i64,
            }
            version!(
                key_by(user)
                    .count_window(2)
                    .flat_aggregate(Best, |_, _, best| best.price * 10 + best.$count)
            )
        }};
    }
    let old = ranking!(price, qty);
    restores(old, ranking!(price, pieces), &[203, 103]);
    cannot_be_accepted(old, ranking!(qty, qty), "so stored values would go to other fields");
}

#[test]
fn a_new_field_is_named_as_it_is_written() {
    #[aggregate(input = Sale)]
    struct More {
        #[sum(price)]
        total: i64,
        #[max(price)]
        most: i64,
    }
    let new = version!(key_by(user).aggregate(More, |_, row| row.total + row.most));
    #[aggregate(input = Sale)]
    struct Total {
        #[sum(price)]
        total: i64,
    }
    let old = version!(key_by(user).aggregate(Total, |_, row| row.total));
    let error = upgrade(old, new).unwrap_err().to_string();
    assert!(error.contains("field `#[max] most` is new") && !error.contains("serde"), "{error}");
}

#[test]
fn an_impl_can_be_renamed_or_edited_but_not_replaced() {
    macro_rules! folded {
        ($name:ident, $method:ident) => {{
            #[derive(Clone, Default, Serialize, Deserialize)]
            struct $name(i64);

            #[aggregate]
            impl $name {
                fn add(&mut self, value: i64) {
                    self.0 = self.0.$method(value);
                }

                fn result(&self) -> i64 {
                    self.0
                }
            }
            version!(key_by(user).aggregate($name(price)))
        }};
    }
    let old = folded!(Total, wrapping_add);
    restores(old, folded!(Renamed, wrapping_add), &[30]);
    restores(old, folded!(Total, saturating_add), &[30]);
    is_refused(old, folded!(Greatest, max), "its aggregate was `Total`, and is now `Greatest`");
}

#[test]
fn other_settings_are_refused() {
    #[derive(Debug)]
    struct Rates {
        by_item: HashMap<u32, i64>,
        round: fn(i64) -> i64,
    }
    #[aggregate(input = Sale, settings = Rates)]
    struct Tax {
        #[sum(|sale, rates| (rates.round)(sale.price * rates.by_item[&sale.item]))]
        tax: i64,
    }
    fn rates(rate: i64) -> Rates {
        Rates { by_item: (0..50).map(|item| (item, rate)).collect(), round: i64::abs }
    }
    let old = version!(key_by(user).aggregate(Tax::with(rates(2)), |_, row| row.tax));
    restores(
        old,
        version!(key_by(user).aggregate(Tax::with(rates(1 + 1)), |_, row| row.tax)),
        &[60],
    );
    is_refused(
        old,
        version!(key_by(user).aggregate(Tax::with(rates(3)), |_, row| row.tax)),
        "its value of settings was `checksum ",
    );
}

#[test]
fn settings_that_are_not_debug_are_known_by_their_literals() {
    struct Limit(i64);
    #[aggregate(input = Sale, settings = Limit)]
    struct Above {
        #[count(filter = |sale, limit| sale.price > limit.0)]
        count: i64,
    }
    let old = version!(key_by(user).aggregate(Above::with(Limit(-1000)), |_, row| row.count));
    let new = version!(key_by(user).aggregate(Above::with(Limit(-1_000i64)), |_, row| row.count));
    restores(old, new, &[2]);
    is_refused(
        old,
        version!(key_by(user).aggregate(Above::with(Limit(15)), |_, row| row.count)),
        "its settings as written was `-1000`, and is now `15`",
    );
}
