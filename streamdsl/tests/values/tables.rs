//! A row that holds a NaN is the same as itself, and equal keys make one group.

use rust_decimal::Decimal;
use streamdsl::prelude::*;

use crate::support::{NAN, assert_shows};

#[aggregate(input = f64)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Total {
    #[sum]
    total: f64,
}

#[table_aggregate(input = f64, top = 40, by = value)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Leader {
    #[value(|value| *value)]
    value: f64,
}

#[test]
fn a_result_that_stays_nan_has_not_changed() {
    let mut changes = Vec::new();
    let job = stream!({
        source([NAN, 1.0, -NAN])
            .group_by(all = |_| ())
            .aggregate(Total)
            .map(|row| row.total)
            .to_retract_stream()
            .collect(&mut changes);
    });
    job.run().unwrap();
    assert_shows(changes, [(true, NAN)]);
}

#[test]
fn rows_with_nans_and_zeros_cancel_in_a_long_changelog() {
    let values = Vec::from_iter([NAN, -0.0, -NAN, 0.0, 1.0].into_iter().cycle().take(30));
    let mut changes = Vec::new();
    let job = stream!({
        source(values)
            .group_by(all = |_| ())
            .flat_aggregate(Leader)
            .net()
            .to_retract_stream()
            .map(|change| change.0)
            .collect(&mut changes);
    });
    job.run().unwrap();
    assert_eq!(changes, [true; 30]);
}

#[test]
fn a_group_keeps_the_first_spelling_of_its_key() {
    let prices = ["1.0", "2.00", "1.00", "2", "1"].map(|text| text.parse::<Decimal>().unwrap());
    for threads in [1, 2, 5] {
        let view = View::new();
        let job = stream!({
            source(prices)
                .group_by(price = |price| *price)
                .aggregate(Total(|_| 1.0))
                .map(|row| (row.price, row.total))
                .materialize(&view, 0);
        });
        job.threads(threads).batch_size(1).run().unwrap();
        assert_eq!(format!("{:?}", view.snapshot()), "{1.0: (1.0, 3.0), 2.00: (2.00, 2.0)}");
    }
}
