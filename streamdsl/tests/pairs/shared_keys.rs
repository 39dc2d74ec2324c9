//! Upserts and views, when two rows of the table share the key.

use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSource};

use crate::support::{SETTINGS, assert_says, failure, run};

/// A shop, an item and an amount.
type Sale = (char, u8, u32);

#[aggregate(input = u32)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Total {
    #[sum]
    total: u32,
}

/// Totals by shop and item, written by shop alone.
fn by_shop<'a>(
    sales: impl streamdsl::io::IntoSource<Item = Sale>,
    view: Option<&View<char, Sale>>,
) -> Job<'a> {
    stream!({
        let totals = source(sales)
            .group_by(0 as shop, 1 as item)
            .aggregate(Total(2))
            .map(|row| (row.shop, row.item, row.total))
            .filter(|row| row.2 < 100);
        if let Some(view) = view {
            totals.materialize(view, 0);
        } else {
            totals.to_upsert_stream(0).for_each(drop);
        }
    })
}

#[test]
fn a_second_row_with_one_key_stops_the_job() {
    for view in [None, Some(&View::new())] {
        let error = failure(by_shop([('a', 1, 5), ('b', 1, 5), ('a', 1, 5), ('a', 2, 5)], view));
        assert_eq!(error.position().unwrap().line(), 4, "{error}");
        assert_says(error, "two rows of the table have the same key");
    }
}

#[test]
fn a_key_is_free_again_once_its_row_has_gone_and_in_a_new_job() {
    let view = View::new();
    for setting in SETTINGS {
        for view in [None, Some(&view)] {
            run(by_shop([('a', 1, 5), ('a', 1, 100), ('a', 2, 7)], view), setting);
        }
        assert_eq!(view.get(&'a'), Some(('a', 2, 7)));
    }
}

#[test]
fn the_first_row_may_be_from_before_a_restore() {
    for view in [None, Some(&View::new())] {
        let sales = TestSource::new();
        let mut first = Harness::new(by_shop(sales.clone(), view)).unwrap();
        first.push(&sales, [('a', 1, 5)]).unwrap();
        let (snapshot, sales) = (first.snapshot().unwrap(), TestSource::new());
        let mut second = Harness::restore(by_shop(sales.clone(), view), &snapshot).unwrap();
        second.push(&sales, [('a', 1, 5)]).unwrap();
        assert_says(second.push(&sales, [('a', 2, 5)]).unwrap_err(), "the same key");
    }
}

#[table_aggregate(input = u32, top = 2, by = score)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Best {
    #[rank]
    rank: u8,
    #[value(|score| *score)]
    score: u32,
}

#[test]
fn a_ranking_needs_its_rank_in_the_key() {
    let job = |has_rank: bool| {
        stream!({
            source([('a', 1u32), ('a', 2)])
                .group_by(0 as shop)
                .flat_aggregate(Best(1))
                .to_upsert_stream(move |row| (row.shop, has_rank.then_some(row.rank)))
                .for_each(drop);
        })
    };
    assert_says(failure(job(false)), "the same key");
    assert_eq!(run(job(true), SETTINGS[1]).records_out, 3);
}
