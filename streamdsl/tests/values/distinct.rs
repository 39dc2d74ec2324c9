//! Equal values count once, however they look.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::marker::PhantomData;

use rust_decimal::Decimal;
use streamdsl::aggregate::Retract;
use streamdsl::prelude::*;

use crate::support::{NAN, result_of};

#[aggregate(input = V)]
struct Counts<V: Serialize + 'static> {
    #[count_distinct]
    exact: u64,
    #[approx_count_distinct]
    estimate: u64,
    #[collect(|_| PhantomData::<fn(V)>, filter = |_| false)]
    of: Vec<PhantomData<fn(V)>>,
}

#[track_caller]
fn assert_counts<V: Serialize + 'static>(values: &[V], expected: u64) {
    let Counts { exact, estimate, of } = result_of::<Counts<V>>(values);
    assert_eq!((exact, estimate, of.len()), (expected, expected, 0));
}

fn decimal(text: &str) -> Decimal {
    text.parse().unwrap()
}

#[test]
fn zeros_are_one_value_and_so_are_nans() {
    assert_counts(&[0.0, -0.0], 1);
    assert_counts(&[NAN, -NAN, f64::from_bits(NAN.to_bits() + 1)], 1);
    assert_counts(&[0.0, -0.0, f32::NAN, -f32::NAN, 1.0], 3);
    assert_counts(&[('a', vec![Some(0.0)]), ('a', vec![Some(-0.0)]), ('a', vec![None])], 2);
}

#[test]
fn sets_and_maps_have_no_order_and_lists_have() {
    #[derive(PartialEq, Eq, Hash, Serialize)]
    enum Tag {
        New,
        Used,
        Size(u8),
    }
    #[derive(Serialize)]
    struct Labelled {
        id: u8,
        #[serde(flatten)]
        labels: HashMap<String, u8>,
    }
    fn twenty<V>(make: impl Fn(u8) -> V) -> Vec<V> {
        (0..20).map(|n| make(n % 2)).collect()
    }
    let labels = |n| HashMap::from_iter((0..9).map(|key| (key.to_string(), key * n)));
    assert_counts(&twenty(|n| HashSet::<u8>::from_iter(n..9)), 2);
    assert_counts(&twenty(|n| HashSet::from([Tag::New, Tag::Used, Tag::Size(n)])), 2);
    assert_counts(&twenty(|n| (Some(labels(n)), [labels(1)])), 2);
    assert_counts(&twenty(|n| Labelled { id: 1, labels: labels(n) }), 2);
    assert_counts(&[HashMap::from([(1, 2), (3, 4)]), HashMap::from([(1, 4), (3, 2)])], 2);
    assert_counts(&[vec![1, 2], vec![2, 1]], 2);
    assert_counts(&[vec![BTreeSet::from([1]), [2].into()], vec![[2].into(), [1].into()]], 2);
}

#[test]
fn trailing_zeros_matter_in_text_and_not_in_decimals() {
    let spellings = ["1", "1.0", "1.00", "10", "10.0", "0", "-0.00", "0.10", "0.1"];
    assert_counts(&spellings.map(decimal), 4);
    assert_counts(&spellings.map(|text| ('a', Some(Box::new(decimal(text))))), 4);
    assert_counts(&spellings, 9);
    assert_counts(&["1.0", "1.00"].map(|text| (decimal("2.0"), text)), 2);
}

#[aggregate(input = f64)]
struct Floats {
    #[count_distinct]
    n: u64,
}

#[test]
fn a_value_is_retracted_by_an_equal_one() {
    let mut acc = Floats::create_updating(&());
    [0.0, NAN, 1.0]
        .iter()
        .for_each(|value| Floats::insert(&(), &mut acc, value));
    [-0.0, -NAN]
        .iter()
        .for_each(|value| Floats::retract(&(), &mut acc, value));
    assert_eq!(Floats::current(&(), &acc).n, 1);
}

/// An accumulator whose field `n` holds these identities.
fn saved<Acc: for<'de> Deserialize<'de>>(identities: &[&[u8]]) -> Acc {
    use serde::de::IntoDeserializer;
    let counts = BTreeMap::from_iter(identities.iter().map(|&identity| (identity, 1u64)));
    let fields = BTreeMap::from([("n:count_distinct", vec![counts])]);
    let restored: Result<_, serde::de::value::Error> = Acc::deserialize(fields.into_deserializer());
    restored.unwrap()
}

#[test]
fn values_from_a_version_1_checkpoint_are_known_again() {
    #[derive(Serialize)]
    struct Lot {
        id: i32,
        sizes: BTreeMap<u8, bool>,
        price: Decimal,
    }
    #[aggregate(input = Lot)]
    struct Lots {
        #[count_distinct]
        n: u64,
    }
    let start = b"\x0d\x0e\x00\x06\xc7\x01\x0e\x01\x0c\x05\x01\x02\x05\x02\x01\x10\x0e\x02\x09\x04";
    let identity = |price: &[u8]| [start, price, b"\x10id\xffsizes\xffprice\xff"].concat();
    let mut acc = saved(&[&identity(b"1.25"), &identity(b"1.50")]);
    for price in ["1.25", "1.50"].map(decimal) {
        Lots::add(&(), &mut acc, &Lot { id: -200, sizes: [(1, true), (2, false)].into(), price });
    }
    assert_eq!(Lots::result(&(), &acc).n, 2);

    let mut acc = saved(&[b"\x08\0\0\0\0\0\0\0\x80"]);
    Floats::retract(&(), &mut acc, &-0.0);
    assert_eq!(Floats::current(&(), &acc).n, 0);
}
