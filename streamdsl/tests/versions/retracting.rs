//! The fields of `#[aggregate]`, and rankings, on an updating table.

use fastrand::Rng;
use streamdsl::aggregate::{Aggregate, Retract};
use streamdsl::prelude::*;
use streamdsl::table::ChangeKind::{Delete, Insert};
use streamdsl::table::{Change, View};
use streamdsl::testing::check_laws;

use crate::support::{Ends, Event, Subject};

#[aggregate(input = f64)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Statistics {
    #[sum]
    sum: f64,
    #[mean]
    mean: Option<f64>,
    #[variance]
    variance: Option<f64>,
    #[std_dev]
    std_dev: Option<f64>,
    #[variance_pop]
    variance_pop: Option<f64>,
    #[std_dev_pop]
    std_dev_pop: Option<f64>,
    #[min]
    min: Option<f64>,
    #[max]
    max: Option<f64>,
    #[quantile(q = 0.5)]
    median: Option<f64>,
    #[count_distinct]
    distinct: u64,
    #[collect]
    all: Vec<f64>,
}

/// The result once `passing` values have come among those that are `kept`, and gone again.
fn after(kept: &[f64], passing: &[f64], random: &mut Rng) -> Statistics {
    let (mut all, mut acc) = ([kept, passing].concat(), Statistics::create_updating(&()));
    random.shuffle(&mut all);
    all.iter().for_each(|value| Statistics::insert(&(), &mut acc, value));
    passing
        .iter()
        .for_each(|value| Statistics::retract(&(), &mut acc, value));
    Statistics::current(&(), &acc)
}

fn of(values: &[f64]) -> Statistics {
    after(values, &[], &mut Rng::with_seed(0))
}

#[track_caller]
fn assert_near(got: Option<f64>, wanted: f64, error: f64) {
    assert!((got.unwrap() - wanted).abs() <= wanted.abs() * error, "{got:?} is not {wanted}");
}

const AWKWARD: [f64; 12] = [
    1e18,
    -1e100,
    1e129,
    3e130,
    1e200,
    f64::MAX,
    f64::MIN,
    1e-200,
    5e-324,
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
];

#[test]
fn a_retracted_value_leaves_no_trace() {
    let random = &mut Rng::with_seed(1);
    for round in 0..300 {
        let base = [0.0, 1e9, -1e15, 1e140][round % 4];
        let kept = Vec::from_iter(
            (0..round % 7).map(|_| base * (1.0 + random.f64() * 1e-12) + random.f64()),
        );
        let passing =
            Vec::from_iter((0..6).map(|_| random.choice(AWKWARD).unwrap() * random.f64()));
        assert_eq!(after(&kept, &passing, random), of(&kept), "{kept:?} {passing:?}");
    }
}

#[test]
fn the_spread_of_large_and_close_values_is_exact() {
    let random = &mut Rng::with_seed(2);
    for count in 2..60 {
        // Each value is a whole number of 1,024ths past a billion, so integers can give the true answer.
        let noise = Vec::from_iter((0..count).map(|_| random.i64(-50..50)));
        let values = Vec::from_iter(noise.iter().map(|&n| 1e9 + n as f64 / 1024.0));
        let (sum, squares) = noise.iter().fold((0, 0), |(s, q), n| (s + n, q + n * n));
        let distances = (count * squares - sum * sum) as f64 / (count << 20) as f64;
        let (sample, population) = (distances / (count - 1) as f64, distances / count as f64);
        let got = after(&values, &AWKWARD, random);
        assert_near(got.variance, sample, 1e-15);
        assert_near(got.std_dev, sample.sqrt(), 1e-15);
        assert_near(got.variance_pop, population, 1e-15);
        assert_near(got.std_dev_pop, population.sqrt(), 1e-15);
        assert_eq!(got.sum, count as f64 * 1e9 + sum as f64 / 1024.0);
        assert_near(got.mean, got.sum / count as f64, 0.0);
    }
}

#[test]
fn the_spread_of_extreme_values() {
    assert_eq!(of(&[1e300; 3]).variance, Some(0.0));
    assert_eq!(of(&[0.1; 7]).variance, Some(0.0));
    assert_eq!(of(&[-1e300, 1e300]).variance, Some(f64::INFINITY));
    assert_near(of(&[-1e300, 1e300]).std_dev_pop, 1e300, 1e-15);
    assert_near(of(&[5e129, 2e130]).std_dev_pop, 7.5e129, 1e-15);
    assert_eq!((of(&[3.0]).variance, of(&[3.0]).variance_pop), (None, Some(0.0)));
    for odd in [f64::NAN, f64::INFINITY] {
        assert!(of(&[1.0, odd]).variance.unwrap().is_nan());
    }
}

#[test]
fn the_results_are_those_of_an_append_only_input() {
    let random = &mut Rng::with_seed(3);
    for count in 2..80 {
        let mut values = Vec::from_iter((0..count).map(|_| f64::from(random.i32(-900..900)) / 8.0));
        let mut acc = Statistics::create(&());
        values.iter().for_each(|value| Statistics::add(&(), &mut acc, value));
        let (wanted, mut got) =
            (Statistics::result(&(), &acc), after(&values, &values[1..], random));
        assert_eq!(
            (got.sum, got.mean, got.min, got.max, got.distinct),
            (wanted.sum, wanted.mean, wanted.min, wanted.max, wanted.distinct)
        );
        assert_near(got.variance, wanted.variance.unwrap(), 1e-12);
        values.sort_by(f64::total_cmp);
        got.all.sort_by(f64::total_cmp);
        assert_eq!(got.all, values);
        assert_near(got.median, values[(count - 1) / 2], 0.008);
    }
}

#[test]
fn a_quantile_leaves_out_nans_and_keeps_infinities() {
    assert_eq!(of(&[f64::NAN, f64::NAN, 1.0]).median, Some(1.0));
    assert!(of(&[f64::NAN]).median.unwrap().is_nan());
    assert_eq!(of(&[f64::NEG_INFINITY, 1.0]).median, Some(f64::NEG_INFINITY));
    assert_near(of(&[f64::MAX]).median, f64::MAX, 0.008);
}

#[aggregate(input = u8)]
#[derive(Debug, PartialEq)]
struct Values {
    #[collect]
    all: Vec<u8>,
    #[quantile(q = 0.5)]
    median: f64,
}

#[test]
fn a_collection_does_not_show_which_copy_was_retracted() {
    assert_eq!(check_laws!(Values, [1, 2, 255]), ["merge", "retract"]);
}

/// Rows with ids from 100 stay. The others come, and then go again.
fn comings_and_goings() -> Vec<Event> {
    let event = |id: u32, kind| Event { id, key: (id % 4) as u8, time: 0, kind: Some(kind) };
    let comings = (0..40).flat_map(|id| [event(id, Insert), event(id + 100, Insert)]);
    comings.chain((0..40).map(|id| event(id, Delete))).collect()
}

fn value(event: &Event) -> f64 {
    let is_awkward = event.id < 100 && event.id.is_multiple_of(2);
    if is_awkward { AWKWARD[event.id as usize / 2 % 12] } else { 1e9 + f64::from(event.id) / 7.0 }
}

fn statistics(Ends { events, gate, rows, .. }: Ends) -> Job<'static> {
    stream!({
        source(replayable(events))
            .inspect(move |_| gate.pass())
            .map(|event| Change { kind: event.kind.unwrap(), row: (event.key, value(&event)) })
            .to_table()
            .group_by(key = |row| row.0)
            .aggregate(Statistics(1), |key, statistics| format!("{key} {statistics:?}"))
            .to_changelog_stream()
            .map(|change| format!("{} {}", change.kind, change.row))
            .sink(rows);
    })
}

#[test]
fn a_table_ends_with_the_statistics_of_its_rows() {
    let events = comings_and_goings();
    let (written, _) = Subject::new(&events, &statistics).run_every_way();
    for key in 0..4 {
        let kept = events.iter().filter(|event| event.key == key && event.id >= 100);
        let wanted = format!("+U {key} {:?}", of(&Vec::from_iter(kept.map(value))));
        let last = written
            .rows
            .iter()
            .rfind(|row| row[3..].starts_with(&key.to_string()));
        assert_eq!(last, Some(&wanted));
    }
}

#[test]
fn a_stored_checkpoint_opens() {
    Subject::new(&comings_and_goings(), &statistics).assert_goes_on_from("retracting-statistics");
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Order {
    shop: u8,
    cents: Option<i64>,
}

#[aggregate(input = Order)]
struct Revenue {
    #[count]
    orders: i64,
    #[count(cents)]
    priced: i64,
    #[sum(cents)]
    cents: Option<i64>,
}

#[table_aggregate(input = Order, top = 2, by = cents)]
struct Dearest {
    #[rank]
    rank: u8,
    cents: Option<i64>,
}

#[test]
fn nulls_follow_sql_and_rank_last() {
    let changes = [
        (Insert, 1, None),
        (Insert, 1, Some(5)),
        (Delete, 1, Some(5)),
        (Insert, 2, Some(9)),
        (Insert, 2, Some(9)),
        (Insert, 2, None),
        (Insert, 2, Some(-9)),
        (Delete, 2, Some(9)),
    ];
    let (totals, dearest) = (View::new(), View::new());
    let job = stream!({
        let orders = source(changes)
            .map(|(kind, shop, cents)| Change { kind, row: Order { shop, cents } })
            .to_table();
        orders
            .group_by(shop)
            .aggregate(Revenue, |shop, revenue| {
                (*shop, revenue.orders, revenue.priced, revenue.cents)
            })
            .materialize(&totals, |row| row.0);
        orders
            .group_by(shop)
            .flat_aggregate(Dearest, |shop, order| (*shop, order.rank, order.cents))
            .materialize(&dearest, |row| (row.0, row.1));
    });
    job.pin(false).run().unwrap();
    assert_eq!(
        Vec::from_iter(totals.snapshot().into_values()),
        [(1, 1, 0, None), (2, 3, 2, Some(0))]
    );
    assert_eq!(
        Vec::from_iter(dearest.snapshot().into_values()),
        [(1, 1, None), (2, 1, Some(9)), (2, 2, Some(-9))]
    );
}
