//! `#[aggregate]` on a struct.

use std::collections::BTreeSet;

use streamdsl::aggregate::Merge;
use streamdsl::prelude::*;
use streamdsl::{Data, ErrorKind};

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    item: String,
    price: f64,
    units: u8,
    coupon: Option<i32>,
    shelf: (u8, [i16; 2]),
}

fn sales() -> Vec<Sale> {
    let sale = |item: &str, price, units, coupon| {
        let shelf = (1, [0, i16::from(units)]);
        Sale { item: item.into(), price, units, coupon, shelf }
    };
    vec![
        sale("tea", 2.0, 200, None),
        sale("jam", 8.0, 100, Some(-5)),
        sale("rye", 2.0, 1, Some(9)),
        sale("jam", 8.0, 3, None),
    ]
}

#[aggregate(input = Sale)]
#[derive(Debug, PartialEq)]
struct EveryKind {
    #[count]
    sales: u32,
    #[sum(units)]
    units: u64,
    #[mean(units)]
    mean: f64,
    #[min(price)]
    least: f64,
    #[max(item)]
    greatest: String,
    #[min_by(price)]
    cheapest: Sale,
    #[max_by(price, value = units)]
    units_of_dearest: u8,
    #[first(item)]
    first: String,
    #[last(units)]
    last: u8,
    #[collect(units)]
    all: Vec<u8>,
    #[collect(item)]
    distinct: BTreeSet<String>,
}

#[test]
fn every_kind_of_field_is_computed_and_ties_go_to_the_first() {
    let expected = EveryKind {
        sales: 4,
        units: 304,
        mean: 76.0,
        least: 2.0,
        greatest: "tea".into(),
        cheapest: sales().remove(0),
        units_of_dearest: 100,
        first: "tea".into(),
        last: 3,
        all: vec![200, 100, 1, 3],
        distinct: ["jam", "rye", "tea"].map(String::from).into(),
    };
    assert_eq!(result_of::<EveryKind>(&sales()), expected);
}

#[aggregate(input = Sale)]
#[derive(Debug, Default, PartialEq)]
struct Filtered {
    #[count(filter = |s| s.item == "jam")]
    count: u64,
    #[sum(units, filter = |s| s.item == "jam")]
    sum: u32,
    #[mean(units, filter = |s| s.item == "jam")]
    mean: Option<f64>,
    #[min(price, filter = |s| s.item == "jam")]
    min: Option<f64>,
    #[max(units, filter = |s| s.item == "jam")]
    max: Option<u8>,
    #[min_by(units, value = item, filter = |s| s.item == "jam")]
    min_by: Option<String>,
    #[max_by(units, value = coupon, filter = |s| s.item == "jam")]
    max_by: Option<i32>,
    #[first(units, filter = |s| s.item == "jam")]
    first: Option<u8>,
    #[last(units, filter = |s| s.units > 50 && s.item == "jam")]
    last: Option<u8>,
    #[collect(units, filter = |s| s.item == "jam")]
    all: Vec<u8>,
}

#[test]
fn a_filter_applies_to_its_own_field() {
    let expected = Filtered {
        count: 2,
        sum: 103,
        mean: Some(51.5),
        min: Some(8.0),
        max: Some(100),
        min_by: Some("jam".into()),
        max_by: Some(-5),
        first: Some(100),
        last: Some(100),
        all: vec![100, 3],
    };
    assert_eq!(result_of::<Filtered>(&sales()), expected);
    assert_eq!(result_of::<Filtered>(&sales()[..1]), Filtered::default());
}

#[aggregate(input = Sale)]
#[derive(Debug, Default, PartialEq)]
struct Coupons {
    #[count(coupon)]
    count: u64,
    #[sum(coupon)]
    sum: Option<i64>,
    #[sum(coupon)]
    sum_or_zero: i64,
    #[mean(coupon)]
    mean: Option<f64>,
    #[min(coupon)]
    min: Option<i32>,
    #[max(coupon)]
    max: Option<i32>,
    #[min_by(coupon, value = item)]
    min_by: Option<String>,
    #[first(coupon)]
    first: Option<i32>,
    #[last(coupon)]
    last: Option<i32>,
    #[collect(coupon)]
    all: Vec<i32>,
}

#[test]
fn absent_operands_are_skipped() {
    let expected = Coupons {
        count: 2,
        sum: Some(4),
        sum_or_zero: 4,
        mean: Some(2.0),
        min: Some(-5),
        max: Some(9),
        min_by: Some("jam".into()),
        first: Some(-5),
        last: Some(9),
        all: vec![-5, 9],
    };
    assert_eq!(result_of::<Coupons>(&sales()), expected);
    assert_eq!(result_of::<Coupons>(&sales()[..1]), Coupons::default());
}

#[test]
fn merging_at_any_cut_equals_adding_in_order() {
    fn check<A: Merge<Input = Sale, Settings = (), Output: PartialEq + std::fmt::Debug>>() {
        let sales = sales();
        for cut in 0..=sales.len() {
            let mut acc = accumulate::<A>(&(), &sales[..cut]);
            A::merge(&(), &mut acc, &accumulate::<A>(&(), &sales[cut..]));
            assert_eq!(A::result(&(), &acc), result_of::<A>(&sales), "cut at {cut}");
        }
    }
    check::<EveryKind>();
    check::<Filtered>();
    check::<Coupons>();
}

#[aggregate(input = Sale)]
#[derive(Debug, PartialEq)]
struct Computed {
    #[sum(|s| s.price * f64::from(s.units))]
    revenue: f64,
    #[sum(shelf.1[1])]
    nested: i32,
    #[sum(|s| 1.5s * i64::from(s.shelf.0))]
    handling: Span,
    #[min_by(|s| s.item.as_str(), value = |s| s.item.to_uppercase())]
    alphabetical: String,
    #[max(|s| s.coupon.map(i32::abs))]
    greatest_coupon: Option<i32>,
}

#[test]
fn an_operand_can_be_a_closure_or_a_nested_field() {
    let expected = Computed {
        revenue: 1226.0,
        nested: 304,
        handling: Span::from_secs(6),
        alphabetical: "JAM".into(),
        greatest_coupon: Some(9),
    };
    assert_eq!(result_of::<Computed>(&sales()), expected);
}

#[aggregate(input = (char, (u8, u8)))]
struct Inner {
    #[sum(1.0)]
    sum: u8,
}

#[test]
fn an_operand_can_be_in_a_tuple_within_a_tuple() {
    assert_eq!(result_of::<Inner>(&[('a', (1, 10)), ('b', (2, 20))]).sum, 3);
}

#[aggregate(input = V)]
#[derive(Debug, PartialEq)]
struct Range<V>
where
    V: Data + PartialOrd,
{
    #[min]
    low: V,
    #[max]
    high: V,
}

#[aggregate(input = (L, i64))]
#[derive(Debug, PartialEq)]
struct Winner<L: Data, const BAR: i64> {
    #[max_by(1, value = 0)]
    label: L,
    #[count(filter = |pair| pair.1 > BAR)]
    above: u8,
}

#[test]
fn a_struct_can_be_generic() {
    assert_eq!(result_of::<Range<char>>(&['m', 'z', 'a']), Range { low: 'a', high: 'z' });
    let pairs = [('a', 1), ('b', 7), ('c', 4)];
    assert_eq!(result_of::<Winner<char, 3>>(&pairs), Winner { label: 'b', above: 2 });
}

#[test]
fn nan_loses_wherever_it_comes() {
    for turn in 0..3 {
        let mut inputs = [f64::NAN, f64::INFINITY, -1.0];
        inputs.rotate_left(turn);
        let Range { low, high } = result_of::<Range<f64>>(&inputs);
        assert!(low == -1.0 && high == f64::INFINITY, "{inputs:?} gave {low} and {high}");
    }
    assert!(result_of::<Range<f64>>(&[-f64::NAN]).low.is_nan());
}

struct Tariff {
    free_below: i64,
    rate: i64,
}

#[aggregate(input = Event, settings = Tariff)]
struct Bill {
    #[sum(
        |e, tariff| (e.value * tariff.rate) as i8,
        filter = |e, tariff| e.value >= tariff.free_below
    )]
    due: i8,
}

fn bills(values: [i64; 3]) -> Result<Vec<i8>, streamdsl::Error> {
    let mut rows = Vec::new();
    let job = stream!({
        source(values.map(|value| event(0, 0, value)))
            .key_by(|e| e.key)
            .count_window(3)
            .aggregate(Bill::with(Tariff { free_below: -70, rate: 2 }), |_, _, bill| bill.due)
            .collect(&mut rows);
    });
    job.threads(1).pin(false).run().map(|_| rows)
}

#[test]
fn closures_see_the_settings() {
    assert_eq!(bills([1, -71, 4]).unwrap(), [10]);
}

#[test]
fn a_sum_that_does_not_fit_stops_the_job_and_a_partial_one_does_not() {
    assert_eq!(bills([60, 60, -60]).unwrap(), [120]);
    let error = bills([60, 3, 1]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panic);
    assert!(error.to_string().contains("the sum does not fit in `i8`"), "{error}");
}

#[test]
#[should_panic = "the count does not fit in `u8`"]
fn a_count_does_not_wrap() {
    result_of::<Winner<char, 0>>(&[('a', 1); 256]);
}
