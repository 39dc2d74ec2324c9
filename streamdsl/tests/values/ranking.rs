//! `None` and NaN rank last, in every operator that has a best value and in either direction.

use std::cmp::{Ordering, Reverse};
use std::fmt::Debug;

use ordered_float::OrderedFloat;
use streamdsl::Data;
use streamdsl::aggregate::Retract;
use streamdsl::prelude::*;
use streamdsl::table::TableRetract;

use crate::support::{NAN, assert_shows, orders, result_of};

trait Score: Data + PartialOrd + Debug + Sync {}

impl<V: Data + PartialOrd + Debug + Sync> Score for V {}

#[aggregate(input = V)]
struct Extremes<V: Score> {
    #[min]
    min: V,
    #[max]
    max: V,
}

#[aggregate(input = (V,))]
struct Winners<V: Score> {
    #[min_by(0, value = 0)]
    min: V,
    #[max_by(0, value = 0)]
    max: V,
}

#[table_aggregate(input = (V,), bottom = 9, by = value)]
struct Bottom<V: Score> {
    #[value(0)]
    value: V,
}

#[table_aggregate(input = (V,), top = 9, by = value)]
struct Top<V: Score> {
    #[value(0)]
    value: V,
}

/// The rows over an append-only input, and over an updating one.
fn rows_of<V: Score, A: TableRetract<Input = (V,), Settings = ()>>(
    values: &[V],
) -> [Vec<A::Output>; 2] {
    let (mut plain, mut updating) = (A::create(&()), A::create_updating(&()));
    for value in values {
        A::accumulate(&(), &mut plain, &(value.clone(),));
        A::insert(&(), &mut updating, &(value.clone(),));
    }
    let mut rows = [Vec::new(), Vec::new()];
    A::emit(&(), &plain, &mut rows[0]);
    A::emit_current(&(), &updating, &mut rows[1]);
    rows
}

/// Checks the aggregates, for every order of arrival. Both lists are best first.
#[track_caller]
fn assert_ranks<V: Score>(least: &[V], greatest: &[V]) {
    let best = (&least[0], &greatest[0]);
    for values in orders(least) {
        let Extremes { min, max } = result_of::<Extremes<V>>(&values);
        assert_shows((min, max), best);
        let records = Vec::from_iter(values.iter().map(|value| (value.clone(),)));
        let Winners { min, max } = result_of::<Winners<V>>(&records);
        assert_shows((min, max), best);

        let mut acc = Extremes::<V>::create_updating(&());
        values.iter().for_each(|value| Extremes::insert(&(), &mut acc, value));
        for value in greatest {
            assert_shows(Extremes::<V>::current(&(), &acc).max, value);
            Extremes::retract(&(), &mut acc, value);
        }
        for rows in rows_of::<V, Bottom<V>>(&values) {
            assert_shows(Vec::from_iter(rows.iter().map(|row| &row.value)), least);
        }
        for rows in rows_of::<V, Top<V>>(&values) {
            assert_shows(Vec::from_iter(rows.iter().map(|row| &row.value)), greatest);
        }
    }
}

#[test]
fn nan_is_last() {
    let inf = f64::INFINITY;
    assert_ranks(&[-inf, 1.0, inf, -NAN], &[inf, 1.0, -inf, NAN]);
    assert_ranks(&[1.0, 2.0, f32::NAN], &[2.0, 1.0, f32::NAN]);
    assert_ranks(&[2.0, 1.0, NAN].map(Reverse), &[1.0, 2.0, NAN].map(Reverse));
}

#[test]
fn none_is_last_and_behind_nan() {
    let least = [Some(1.0), Some(3.0), Some(NAN), None];
    let greatest = [Some(3.0), Some(1.0), Some(NAN), None];
    assert_ranks(&least, &greatest);
    assert_ranks(&greatest.map(Reverse), &least.map(Reverse));
}

#[test]
fn a_missing_part_loses_only_where_the_earlier_parts_tie() {
    let [a, b, c, d] = [(1, Some(5)), (1, None), (2, Some(0)), (2, None)];
    assert_ranks(&[a, b, c, d], &[c, d, a, b]);
    let [a, b, c, d, e] = [(1.0, 5.0), (1.0, NAN), (2.0, NAN), (NAN, 0.0), (NAN, 7.0)];
    assert_ranks(&[a, b, c, d, e], &[c, a, b, e, d]);
    let reversed = |pairs: [(f64, f64); 5]| pairs.map(Reverse);
    assert_ranks(&reversed([c, a, b, e, d]), &reversed([a, b, c, d, e]));
    let [a, b] = [(NAN, Reverse("a".to_owned())), (NAN, Reverse("b".to_owned()))];
    assert_ranks(&[b.clone(), a.clone()], &[a, b]);
    let lists = [vec![], vec![Some(1)], vec![None]];
    assert_ranks(&lists, &[vec![Some(1)], vec![None], vec![]]);
}

#[test]
fn nan_in_a_struct_is_last() {
    #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
    struct Grade {
        mean: f64,
        votes: u32,
    }
    let [a, b, c, d] =
        [(1.0, 9), (2.0, 1), (NAN, 1), (NAN, 2)].map(|(mean, votes)| Grade { mean, votes });
    assert_ranks(&[a, b, c, d], &[b, a, d, c]);
}

#[test]
fn nan_is_last_though_its_type_has_it_greatest() {
    let [one, two, nan] = [1.0, 2.0, NAN].map(OrderedFloat);
    assert_ranks(&[one, two, nan], &[two, one, nan]);
    assert_ranks(&[two, one, nan].map(Reverse), &[one, two, nan].map(Reverse));
    assert_ranks(&[Some(one), Some(nan), None], &[Some(one), Some(nan), None]);
    let [a, b, c, d] = [(1, two), (1, nan), (2, one), (2, nan)];
    assert_ranks(&[a, b, c, d], &[c, d, a, b]);

    #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
    struct Grade {
        mean: OrderedFloat<f64>,
        votes: u32,
    }
    let [a, b, c, d] =
        [(one, 9), (two, 1), (nan, 1), (nan, 2)].map(|(mean, votes)| Grade { mean, votes });
    assert_ranks(&[a, b, c, d], &[b, a, d, c]);
}

#[test]
fn a_hand_written_order_is_not_overruled_by_a_none_that_it_ignores() {
    #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
    struct Offer {
        coupon: Option<u8>,
        price: u32,
    }
    impl PartialOrd for Offer {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            self.price.partial_cmp(&other.price)
        }
    }
    let [a, b, c] =
        [(None, 1), (Some(0), 2), (None, 3)].map(|(coupon, price)| Offer { coupon, price });
    assert_ranks(&[a, b, c], &[c, b, a]);
}

#[test]
fn reducers_pass_over_missing_values() {
    for values in orders(&[Some(3.0), None, Some(NAN), Some(1.0)]) {
        let mut rows: [Vec<(Option<f64>,)>; 7] = Default::default();
        let [min, max, min_by, max_by, last_min, reversed, evicted] = &mut rows;
        let job = stream!({
            let keyed = source(values).map(|value| (value,)).key_by(|_| ());
            keyed.count_window(4).min(0).collect(min);
            keyed.count_window(4).max(0).collect(max);
            keyed.count_window(4).min_by(0).collect(min_by);
            keyed.count_window(4).max_by(0).collect(max_by);
            keyed.count_window(4).min_by_last(0).collect(last_min);
            keyed.count_window(4).max_by(|r| Reverse(r.0)).collect(reversed);
            keyed.count_window(4, every = 4).max_by_last(0).collect(evicted);
        });
        job.threads(1).run().unwrap();
        assert_eq!(rows, [1.0, 3.0, 1.0, 3.0, 1.0, 1.0, 3.0].map(|best| vec![(Some(best),)]));
    }
}

#[test]
fn zeros_tie_so_the_first_stays() {
    let Extremes { min, max } = result_of::<Extremes<f64>>(&[-0.0, 0.0]);
    assert_shows((min, max), (-0.0, -0.0));
}

#[test]
fn top_n_ranks_missing_scores_last_in_both_directions() {
    let scores =
        [('a', None), ('b', Some(NAN)), ('c', Some(2.0)), ('d', Some(-0.0)), ('e', Some(0.0))];
    for threads in [1, 3] {
        let (mut greatest, mut least) = (Vec::new(), Vec::new());
        let job = stream!({
            let rows = source(scores)
                .event_time(|_| Timestamp::from_secs(1), ascending())
                .key_by(0)
                .window(tumbling(1min))
                .max_by(1);
            rows.top_n(5, 1).map(|(_, row)| row.0).collect(&mut greatest);
            rows.top_n(5, |row| Reverse(row.1))
                .map(|(_, row)| row.0)
                .collect(&mut least);
        });
        job.threads(threads).run().unwrap();
        assert_eq!([greatest, least].map(String::from_iter), ["cdeba", "decba"]);
    }
}

#[test]
fn a_ranking_that_was_saved_with_none_in_front_is_put_in_order() {
    type Ranking = Bottom<Option<u8>>;
    let mut acc = serde_json::from_str("[[null, null], [3, null]]").unwrap();
    Ranking::accumulate(&(), &mut acc, &(Some(5),));
    let mut rows = Vec::new();
    Ranking::emit(&(), &acc, &mut rows);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.value)), [Some(3), Some(5), None]);
}

#[test]
fn a_quantile_of_only_nans_is_nan() {
    #[aggregate(input = f64)]
    struct Highest {
        #[quantile(q = 1.0)]
        value: f64,
    }
    assert_eq!(result_of::<Highest>(&[NAN, 4.0, NAN]).value, 4.0);
    assert!(result_of::<Highest>(&[NAN]).value.is_nan());
}
