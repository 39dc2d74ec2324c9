//! States that are known by their order, and trade places.

use streamdsl::builder::Pipeline;
use streamdsl::prelude::*;

use crate::support::{Ends, Version, is_refused, restores};

/// Two chains that differ only inside a closure. The sums of the second go to the sink.
macro_rules! two_chains {
    ($first:literal $(as $first_id:literal)?, $second:literal $(as $second_id:literal)?) => {
        |ends| {
            stream!({
                let prices = source(ends.sales.clone()).map(|s| s.price);
                prices.map(|p| p * $first).key_by(|_| ()).reduce(|a, b| a + b)$(.id($first_id))?.for_each(drop);
                prices.map(|p| p * $second).key_by(|_| ()).reduce(|a, b| a + b)$(.id($second_id))?.sink(ends.rows.clone());
            })
        }
    };
}

#[test]
fn two_chains_without_ids_cannot_trade_places() {
    let old: Version = two_chains!(1, 100);
    is_refused(old, two_chains!(100, 1), "what had that name is now \"operator-2\"");
    restores(old, two_chains!(100 as "operator-2", 1 as "operator-1"), &[30]);
}

#[test]
fn chains_can_be_edited_where_they_are() {
    restores(two_chains!(1, 100), two_chains!(2, 200), &[5000]);
    restores(two_chains!(1, 1), two_chains!(1, 2), &[50]);
}

#[test]
fn two_sources_cannot_trade_places() {
    macro_rules! in_order {
        ($first:ident, $second:ident) => {
            |ends| {
                stream!({
                    source(ends.$first.clone()).for_each(drop);
                    source(ends.$second.clone()).for_each(drop);
                })
            }
        };
    }
    is_refused(in_order!(sales, refunds), in_order!(refunds, sales), "is now \"source-2\"");
}

#[test]
fn the_sides_of_a_join_cannot_trade_places() {
    fn join(ends: &Ends, is_swapped: bool) -> Job<'static> {
        let pipeline = Pipeline::new();
        let mut sides = [&ends.sales, &ends.refunds].map(|side| {
            let timed = pipeline.source(side.clone()).event_time(|s| s.ordered, ascending());
            timed.key_by(|s| s.user).boxed()
        });
        sides.rotate_left(is_swapped.into());
        let [left, right] = sides;
        let pairs =
            left.interval_join(right, Span::ZERO..Span::from_secs(5), |a, b| a.price - b.price);
        pairs.id("pairs").for_each(drop);
        pipeline.build()
    }
    restores(|ends| join(ends, true), |ends| join(ends, true), &[]);
    is_refused(
        |ends| join(ends, false),
        |ends| join(ends, true),
        "its two inputs have traded places",
    );
}
