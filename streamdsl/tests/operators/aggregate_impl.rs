//! `#[aggregate]` on an `impl`.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use streamdsl::Key;
use streamdsl::prelude::*;

use crate::support::*;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Weighted {
    sum: i64,
    weight: i64,
}

#[aggregate]
impl Weighted {
    fn add(&mut self, value: i64, weight: &i64) {
        self.sum += value * weight;
        self.weight += weight;
    }

    fn retract(&mut self, value: i64, weight: &i64) {
        self.add(value, &-weight);
    }

    fn merge(&mut self, other: &Self) {
        self.sum += other.sum;
        self.weight += other.weight;
    }

    fn result(&self) -> f64 {
        self.sum as f64 / self.weight as f64
    }
}

#[test]
fn several_arguments_come_from_columns_and_sessions_merge() {
    let mut rows = Vec::new();
    run(stream!({
        source([event(0, 1, 10), event(0, 9, 20), event(0, 5, 40), event(0, 30, 7)])
            .event_time(|e| at(e.time), max_delay(10ms))
            .key_by(|e| e.key)
            .window(session(4ms))
            .aggregate(Weighted(value, time), |_, window, mean| (bounds(window), mean))
            .collect(&mut rows);
    }));
    assert_eq!(rows, [((1, 13), 26.0), ((30, 34), 7.0)]);
}

#[test]
fn retract_is_used_over_an_updating_table() {
    let view = View::new();
    run(stream!({
        source([event(1, 0, 10), event(2, 0, 40), event(1, 0, 20)])
            .group_by(key)
            .aggregate(Totals)
            .group_by(all = |_| ())
            .aggregate(Weighted(sum, |row| row.count as i64) as mean)
            .materialize(&view, all);
    }));
    assert_eq!(view.get(&()).unwrap().mean, 100.0 / 3.0);
}

#[derive(Clone, Serialize, Deserialize)]
struct Distinct<V: Ord>(BTreeSet<V>);

#[aggregate]
impl<V: Key> Distinct<V> {
    fn create() -> Self {
        Self(BTreeSet::new())
    }

    fn add(&mut self, value: &V) {
        self.0.insert(value.clone());
    }

    fn result(&self) -> usize {
        self.0.len()
    }
}

#[test]
fn a_generic_impl_rolls_with_no_window() {
    let mut rows = Vec::new();
    run(stream!({
        source([event(1, 0, 5), event(2, 0, 5), event(1, 0, 5), event(1, 0, 6)])
            .key_by(|e| e.key)
            .aggregate(Distinct::<i64>(value), |key, distinct| (*key, distinct))
            .collect(&mut rows);
    }));
    assert_eq!(rows, [(1, 1), (2, 1), (1, 1), (1, 2)]);
}

struct Terms {
    opening: i64,
    fee: i64,
    currency: &'static str,
}

#[derive(Clone, Serialize, Deserialize)]
struct Balance(i64);

#[aggregate(settings = Terms)]
impl Balance {
    fn create(terms: &Terms) -> Self {
        Self(terms.opening)
    }

    fn add(&mut self, amount: i64, terms: &Terms) {
        self.0 += amount - terms.fee;
    }

    fn result(&self, terms: &Terms) -> String {
        format!("{} {}", self.0, terms.currency)
    }
}

#[test]
fn each_method_can_take_the_settings() {
    let (terms, mut rows) = (Terms { opening: 100, fee: 1, currency: "kr" }, Vec::new());
    run(stream!({
        source(events([10, 20]))
            .key_by(|e| e.key)
            .aggregate(Balance::with(terms)(value))
            .collect(&mut rows);
    }));
    assert_eq!(rows, ["109 kr", "128 kr"]);
}

/// How often the engine has called each method.
#[derive(Default)]
struct Calls {
    adds: AtomicU64,
    subtractions: AtomicU64,
}

/// Runs a sum with these laws over windows that overlap tenfold, and gives the rows and the calls.
macro_rules! sliding_sum {
    ($($law:ident)?) => {{
        static CALLS: std::sync::LazyLock<Calls> = std::sync::LazyLock::new(Calls::default);

        #[derive(Clone, Default, Serialize, Deserialize)]
        struct Sum(i64);

        #[aggregate($($law)?)]
        impl Sum {
            fn add(&mut self, event: &Event) {
                CALLS.adds.fetch_add(1, Relaxed);
                self.0 += event.value;
            }

            fn merge(&mut self, other: &Self) {
                self.0 += other.0;
            }

            fn subtract(&mut self, other: &Self) {
                CALLS.subtractions.fetch_add(1, Relaxed);
                self.0 -= other.0;
            }

            fn result(&self) -> i64 {
                self.0
            }
        }

        let mut rows = Vec::new();
        run(stream!({
            source(events(0..20))
                .event_time(|e| at(e.time), ascending())
                .window_all(sliding(10ms, every = 1ms))
                .aggregate(Sum)
                .collect(&mut rows);
        }));
        (rows, CALLS.adds.load(Relaxed), CALLS.subtractions.load(Relaxed))
    }};
}

#[test]
fn only_a_declared_law_lets_sliding_windows_share_work() {
    let sums = Vec::from_iter((1..30).map(|end| ((end - 10).max(0)..end.min(20)).sum::<i64>()));
    assert_eq!(sliding_sum!(), (sums.clone(), 200, 0));
    assert_eq!(sliding_sum!(commutative), (sums.clone(), 20, 0));
    // The last pane goes with its total, and needs no subtracting.
    assert_eq!(sliding_sum!(invertible), (sums, 20, 19));
}
