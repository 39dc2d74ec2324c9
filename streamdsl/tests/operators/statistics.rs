//! Variances, distinct counts, quantiles, and sums of other numbers.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use rust_decimal::Decimal;
use streamdsl::aggregate::Merge;
use streamdsl::prelude::*;
use streamdsl::testing::check_laws;

use crate::support::{Event, accumulate, at, event, result_of, run, run_varied};

#[aggregate(input = f64)]
#[derive(Debug)]
struct Spread {
    #[variance]
    variance: Option<f64>,
    #[std_dev]
    std_dev: f64,
    #[variance_pop]
    variance_pop: f64,
    #[std_dev_pop]
    std_dev_pop: f64,
}

/// The result of parts that are added apart and then merged.
fn merged<A: Merge<Settings = ()>>(inputs: &[A::Input], part: usize) -> A::Output {
    let mut acc = A::create(&());
    for part in inputs.chunks(part).chain([&[][..]]) {
        A::merge(&(), &mut acc, &accumulate::<A>(&(), part));
    }
    A::result(&(), &acc)
}

#[test]
fn a_variance_keeps_the_spread_of_large_values() {
    let values = [4.0, 7.0, 13.0, 16.0].map(|value| 1e12 + value);
    for spread in [result_of::<Spread>(&values), merged::<Spread>(&values, 2)] {
        assert_eq!((spread.variance, spread.variance_pop), (Some(30.0), 22.5));
        assert_eq!((spread.std_dev, spread.std_dev_pop), (30f64.sqrt(), 22.5f64.sqrt()));
    }
    let one = result_of::<Spread>(&[5.0]);
    assert!(one.variance.is_none() && one.std_dev.is_nan() && one.variance_pop == 0.0, "{one:?}");
    assert!(result_of::<Spread>(&[1.0, f64::INFINITY, 2.0]).variance_pop.is_nan());
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Visitor {
    Guest,
    Robot,
    Member(Text),
}

#[aggregate(input = (Option<Visitor>, u32))]
#[derive(Debug, PartialEq)]
struct Visitors {
    #[count_distinct(0)]
    visitors: u32,
    #[count_distinct(|visit| visit.1 % 2, filter = |visit| visit.1 > 1)]
    parities: u64,
}

#[test]
fn an_exact_distinct_count_skips_nulls_and_obeys_every_law() {
    let member = |name: &str| Some(Visitor::Member(name.into()));
    let visitors =
        [Some(Visitor::Guest), None, Some(Visitor::Robot), member("a"), member("b"), member("a")];
    let visits = Vec::from_iter(visitors.into_iter().zip([1, 2, 4, 2, 1, 6]));
    assert_eq!(result_of::<Visitors>(&visits), Visitors { visitors: 4, parities: 1 });
    assert_eq!(check_laws!(Visitors, visits), ["commutative", "merge", "retract", "subtract"]);
}

#[aggregate(input = u64)]
struct About {
    #[approx_count_distinct]
    distinct: u64,
}

#[test]
fn an_approximate_distinct_count_is_within_its_error_in_any_order() {
    for count in [0, 1, 100, 3000, 20_000, 100_000] {
        let mut values = Vec::from_iter((0..count).chain(0..count / 2));
        let estimate = result_of::<About>(&values).distinct;
        let allowed = if count <= 100 { 0.0 } else { 3.0 * 0.0081 * count as f64 };
        assert!(estimate.abs_diff(count) as f64 <= allowed, "{estimate} for {count}");
        Rng::with_seed(count).shuffle(&mut values);
        assert_eq!(merged::<About>(&values, 2500).distinct, estimate);
    }
}

#[aggregate(input = f64, settings = f64)]
struct AtShare {
    #[quantile(q = |q| *q)]
    value: Option<f64>,
}

#[test]
fn a_quantile_is_within_a_hundredth_of_the_value_at_its_place() {
    let mut random = Rng::with_seed(1);
    for count in [1, 2, 3, 50, 5000] {
        let mut values = Vec::from_iter(
            (0..count).map(|_| (random.f64() - 0.3) * 10f64.powi(random.i32(-3..9))),
        );
        let acc = accumulate::<AtShare>(&0.0, &values);
        values.sort_by(f64::total_cmp);
        for q in [0.0, 0.1, 0.5, 0.9, 0.99, 1.0] {
            let exact = values[(q * (count - 1) as f64) as usize];
            let allowed = if q == 0.0 || q == 1.0 { 0.0 } else { 0.01 * exact.abs() };
            assert!(
                (AtShare::result(&q, &acc).value.unwrap() - exact).abs() <= allowed,
                "{q} of {count}"
            );
        }
    }
}

#[test]
fn a_quantile_skips_nan_and_has_nothing_for_no_values() {
    let acc = accumulate::<AtShare>(&0.0, &[f64::NAN, 0.0, f64::INFINITY, 7.0, f64::NEG_INFINITY]);
    let values = [0.0, 0.25, 0.5, 0.75, 1.0].map(|q| AtShare::result(&q, &acc).value.unwrap());
    assert_eq!(format!("{values:?}"), "[-inf, -inf, 0.0, 7.0, inf]");
    assert_eq!(AtShare::result(&0.5, &AtShare::create(&0.5)).value, None);
}

#[aggregate(input = Event)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sketches {
    #[count_distinct(value)]
    exact: usize,
    #[approx_count_distinct(value)]
    about: usize,
    #[quantile(value, q = 0.5)]
    median: f64,
    #[std_dev_pop(value)]
    spread: f64,
}

#[test]
fn sketches_in_sliding_windows_are_the_same_on_any_threads() {
    let mut random = Rng::with_seed(2);
    let input = Vec::from_iter((0..600).map(|n| event(random.u32(..3), n, random.i64(1..60))));
    let rows = |seed| {
        let mut rows = Vec::new();
        let job = stream!({
            source(input.clone())
                .event_time(|e| at(e.time), ascending())
                .key_by(key)
                .window(sliding(150ms, every = 50ms))
                .aggregate(Sketches, |&key, window, sketches| (key, window.end(), sketches))
                .collect(&mut rows);
        });
        run_varied(job, seed);
        rows
    };
    let expected = rows(0);
    (1..6).for_each(|seed| assert_eq!(rows(seed), expected));
    for (key, end, sketches) in expected {
        let own = input
            .iter()
            .filter(|e| e.key == key && (1..=150).contains(&(end.as_millis() - e.time)));
        let distinct = BTreeSet::from_iter(own.map(|e| e.value)).len();
        assert_eq!((sketches.exact, sketches.about), (distinct, distinct));
    }
}

#[aggregate(input = (Decimal, Option<Duration>))]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Bill {
    #[sum(0)]
    amount: Decimal,
    #[sum(1)]
    time: Option<Duration>,
}

#[test]
fn any_type_that_adds_and_subtracts_is_summed() {
    let items =
        [(10, None), (20, Some(Duration::from_secs(3))), (-5, Some(Duration::from_nanos(1)))];
    let items = items.map(|(cents, time)| (Decimal::new(cents, 2), time));
    let mut rows = Vec::new();
    run(stream!({
        source(items).key_by(|_| ()).aggregate(Bill).collect(&mut rows);
    }));
    assert_eq!(rows[0], Bill { amount: Decimal::new(1, 1), time: None });
    assert_eq!(rows[2], Bill { amount: Decimal::new(25, 2), time: Some(Duration::new(3, 1)) });
    assert_eq!(check_laws!(Bill, items), ["commutative", "merge", "retract"]);
}
