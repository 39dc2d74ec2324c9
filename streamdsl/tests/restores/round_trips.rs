//! A type whose serde is no round trip is refused when it is first saved.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rust_decimal::Decimal;
use serde::{Deserializer, Serializer};
use streamdsl::io::TransactionalSink;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, Snapshot, TestSink, TestSource};
use streamdsl::{Data, Error, ErrorKind};

use crate::support::assert_says;

/// Keeps each value under a key of its own, and gives it again when that key comes again.
fn keeper<T: Data>(input: &TestSource<(usize, T)>, rows: &TestSink<T>) -> Job<'static> {
    stream!({
        source(input.clone())
            .key_by(0)
            .map_values(|r| r.1)
            .reduce(|first, _| first)
            .sink(rows.clone());
    })
}

fn save<T: Data>(values: impl IntoIterator<Item = T>) -> Result<Snapshot, Error> {
    let input = TestSource::new();
    let mut harness = Harness::new(keeper(&input, &TestSink::new()))?;
    harness.push(&input, values.into_iter().enumerate())?;
    harness.snapshot()
}

/// What `value` is after a restore. The `other` only asks for it.
fn restored<T: Data>(value: T, other: T) -> T {
    let (input, rows) = (TestSource::new(), TestSink::new());
    let mut harness = Harness::restore(keeper(&input, &rows), &save([value]).unwrap()).unwrap();
    harness.push(&input, [(0, other)]).unwrap();
    rows.take().remove(0)
}

#[track_caller]
pub fn assert_refused<R>(outcome: Result<R, Error>, why: &str) {
    let error = outcome.err().expect("it was saved");
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
    assert_says(&error, "would not come back the same");
    assert_says(&error, why);
}

/// `bad` is found among many that are `good`, and those alone are saved.
#[track_caller]
fn is_found<T: Data>(good: T, bad: T, why: &str) {
    let with = |odd: T| {
        (0..1000).map({
            let good = good.clone();
            move |at| if at == 700 { odd.clone() } else { good.clone() }
        })
    };
    save(with(good.clone())).unwrap();
    assert_refused(save(with(bad)), why);
}

pub fn cents<'de, D: Deserializer<'de>>(from: D) -> Result<i64, D::Error> {
    i64::deserialize(from).map(|cents| cents / 100)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Payment {
    #[serde(deserialize_with = "cents")]
    eur: i64,
}

#[test]
fn a_field_that_is_read_as_another_value() {
    let why =
        "`Payment` would not come back the same: the field `eur` is read back as another value";
    is_found(Payment { eur: 0 }, Payment { eur: 500 }, why);
    is_found(None, Some(Box::new(Payment { eur: 500 })), why);

    #[derive(Clone, Serialize, Deserialize)]
    struct Eur(#[serde(deserialize_with = "cents")] i64);
    is_found(Eur(0), Eur(500), "`Eur`");

    #[derive(Clone, Serialize, Deserialize)]
    enum Event {
        Seen(u8),
        Paid(#[serde(deserialize_with = "cents")] i64),
    }
    is_found(Event::Seen(1), Event::Paid(500), "`Event`");
}

#[test]
fn a_type_that_first_shows_in_a_list_a_map_or_a_wrapper() {
    let paid = |eur| Payment { eur };
    is_found((1, vec![]), (1, vec![paid(500)]), "`Payment`");
    is_found(HashMap::new(), HashMap::from([(1, paid(500))]), "`Payment`");
    is_found(std::cmp::Reverse(paid(0)), std::cmp::Reverse(paid(500)), "`Payment`");
}

#[test]
fn a_derived_type_is_not_read_back_each_time() {
    static DEFAULTS: AtomicUsize = AtomicUsize::new(0);
    fn count_a_read() -> PhantomData<Payment> {
        DEFAULTS.fetch_add(1, Relaxed);
        PhantomData
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Order {
        id: u64,
        refund: Option<Payment>,
        #[serde(skip, default = "count_a_read")]
        _read: PhantomData<Payment>,
    }
    save((0..20_000).map(|id| Order { id, refund: None, _read: PhantomData })).unwrap();
    assert!((1..300).contains(&DEFAULTS.load(Relaxed)), "{DEFAULTS:?}");
}

#[test]
fn a_field_that_is_written_as_another_value() {
    fn doubled<S: Serializer>(value: &i64, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_i64(value * 2)
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Score {
        #[serde(serialize_with = "doubled")]
        points: i64,
    }
    is_found(Score { points: 0 }, Score { points: 1 }, "the field `points`");
}

#[test]
fn a_conversion_that_changes_some_values() {
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(from = "u8", into = "u8")]
    struct Percent(u8);
    impl From<u8> for Percent {
        fn from(value: u8) -> Self {
            Self(value.min(100))
        }
    }
    impl From<Percent> for u8 {
        fn from(value: Percent) -> Self {
            value.0
        }
    }
    is_found(vec![Percent(100)], vec![Percent(101)], "`Percent`");
}

#[test]
fn what_could_never_be_opened() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Renamed {
        #[serde(rename(deserialize = "Total"))]
        total: u8,
    }
    assert_refused(save([Renamed { total: 1 }]), "the field `total` is written, but not read");

    #[derive(Clone, Serialize, Deserialize)]
    struct Tagged {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tags: Vec<u8>,
    }
    is_found(Tagged { tags: vec![1] }, Tagged { tags: vec![] }, "the field `tags` is not written");

    #[derive(Clone, Serialize, Deserialize)]
    struct Flat {
        id: u8,
        #[serde(flatten)]
        others: HashMap<String, u8>,
    }
    let flat = |name: &str| Flat { id: 1, others: [(name.into(), 2)].into() };
    is_found(flat("size"), flat("id"), "duplicate field `id`");
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
enum Who {
    User(u32),
    Shop(u32),
}

#[test]
fn an_untagged_variant_that_is_read_as_another() {
    is_found(Who::User(7), Who::Shop(7), "`Who`");

    #[derive(Clone, Serialize, Deserialize)]
    struct Visit {
        who: Who,
        others: Vec<Who>,
    }
    let visit = |who, other| Visit { who, others: vec![other] };
    is_found(
        visit(Who::User(7), Who::User(8)),
        visit(Who::Shop(7), Who::User(8)),
        "the field `who`",
    );
    assert_refused(save([visit(Who::User(7), Who::Shop(8))]), "the field `others`");

    #[derive(Clone, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Number {
        Short(u16),
        Long(u64),
    }
    is_found(Some(Number::Long(1 << 20)), Some(Number::Long(1)), "`Number`");
    save([Some(Number::Short(1))]).unwrap();
}

#[test]
fn a_key_that_is_read_as_another() {
    fn count<K: Data + Ord + Hash>(keys: Vec<K>) -> Result<Snapshot, Error> {
        let input = TestSource::<K>::new();
        let mut harness = Harness::new(stream!({
            source(input.clone())
                .key_by(|key| key.clone())
                .map_values(|_| 1)
                .sum(|n| n)
                .for_each(drop);
        }))?;
        harness.push(&input, keys)?;
        harness.snapshot()
    }
    count(vec![Some(Who::User(7))]).unwrap();
    assert_refused(count(vec![Some(Who::User(7)), Some(Who::Shop(7))]), "read back as another key");

    #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
    struct Account {
        number: u64,
        bank: char,
        #[serde(skip)]
        is_joint: bool,
    }
    let accounts = (0..1000).map(|number| Account { number, bank: 'a', is_joint: number == 700 });
    assert_refused(count(accounts.collect()), "`Account`");
}

#[test]
fn a_field_that_serde_skips() {
    macro_rules! is_hidden {
        ($($definition:tt)*) => {{
            #[derive(Clone, Default, Serialize, Deserialize)]
            #[allow(dead_code)]
            struct Tally $($definition)*
            assert_refused(save([vec![Tally::default()]]), "`Tally` would not come back the same: it has a field");
        }};
    }
    is_hidden!({ total: i64, #[serde(skip)] seen: u64 });
    is_hidden!({ #[serde(skip)] seen: u8 });
    is_hidden!({ total: i64, key: u8, #[serde(skip)] seen: u32 });
    is_hidden!({ name: String, #[serde(skip_serializing, default)] seen: Vec<u8> });
    is_hidden!({ #[serde(with = "plain")] total: i64, #[serde(skip)] seen: u64 });
    is_hidden!((u32, #[serde(skip)] u32););
}

mod plain {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &i64, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(value)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<i64, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

#[test]
fn a_transient_field_starts_again() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Cached {
        total: i64,
        #[serde(default, skip_serializing_if = "streamdsl::transient")]
        cache: u64,
    }
    let back = restored(Cached { total: 1, cache: 2 }, Cached { total: 3, cache: 4 });
    assert_eq!(back, Cached { total: 1, cache: 0 });
}

#[test]
fn a_foreign_type_with_a_skipped_field_can_be_wrapped() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Foreign {
        total: i64,
        #[serde(skip)]
        _cache: u64,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Own {
        #[serde(serialize_with = "streamdsl::with_transient_fields")]
        foreign: Foreign,
    }
    let own = |total| Own { foreign: Foreign { total, _cache: 1 } };
    assert_eq!(restored(own(1), own(2)).foreign.total, 1);
}

#[test]
fn a_decimal_zero_may_lose_its_sign() {
    let zero = -Decimal::new(0, 2);
    assert_eq!(zero.to_string(), "-0.00");
    assert_eq!(restored(zero, Decimal::ONE), Decimal::ZERO);

    #[aggregate(input = Decimal)]
    struct Refunds {
        #[sum]
        total: Decimal,
        #[last]
        last: Decimal,
    }
    let input = TestSource::<Decimal>::new();
    let mut harness = Harness::new(stream!({
        source(input.clone())
            .key_by(|_| ())
            .aggregate(Refunds, |_, row| row.total + row.last)
            .for_each(drop);
    }))
    .unwrap();
    harness.push(&input, [zero]).unwrap();
    harness.snapshot().unwrap();
}

#[test]
fn a_foreign_type_that_is_read_in_another_form_can_be_wrapped() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Foreign(#[serde(deserialize_with = "lower_case")] String);
    fn lower_case<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
        String::deserialize(from).map(|text| text.to_lowercase())
    }
    let host = || Foreign("Example.org".into());
    assert_refused(save([host()]), "streamdsl::with_transient_fields");

    #[derive(Clone, Serialize, Deserialize)]
    struct Own {
        #[serde(serialize_with = "streamdsl::with_transient_fields")]
        host: Foreign,
        paid: Payment,
    }
    let own = |eur| Own { host: host(), paid: Payment { eur } };
    assert_eq!(restored(own(0), own(1)).host.0, "example.org");
    assert_refused(save([own(500)]), "`Payment` would not come back the same: the field `eur`");
}

#[test]
fn what_only_looks_different_is_saved() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[repr(C)]
    struct Padded(u8, u64, u8);
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[repr(align(64))]
    struct Aligned {
        value: u8,
        #[serde(skip)]
        marker: PhantomData<u64>,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Mixed {
        sets: HashMap<u32, HashSet<u32>>,
        #[serde(with = "plain")]
        spelled: i64,
        flag: bool,
        padded: (Padded, Aligned),
        range: std::ops::RangeInclusive<u32>,
        wait: std::time::Duration,
    }
    let mixed = |spelled| Mixed {
        sets: (0..40).map(|n| (n, (0..n).collect())).collect(),
        spelled,
        flag: true,
        padded: (Padded(1, 2, 3), Aligned { value: 4, marker: PhantomData }),
        range: 1..=2,
        wait: std::time::Duration::from_millis(1500),
    };
    let (back, nan) = restored((mixed(1), f64::NAN), (mixed(2), 0.0));
    assert_eq!((back, nan.is_nan()), (mixed(1), true));
}

#[test]
fn sketches_are_saved_beside_a_users_record() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Request {
        user: u32,
        #[serde(with = "plain")]
        millis: i64,
    }
    #[aggregate(input = Request)]
    struct Stats {
        #[approx_count_distinct(user)]
        users: u64,
        #[count_distinct(user)]
        exact: u64,
        #[quantile(millis, q = 0.5)]
        _median: f64,
        #[max_by(millis, value = user)]
        slowest: u32,
    }
    let (input, rows) = (TestSource::<Request>::new(), TestSink::new());
    let job = || {
        stream!({
            source(input.clone())
                .key_by(|r| r.user.ilog2())
                .aggregate(Stats, |_, stats| (stats.users, stats.exact, stats.slowest))
                .sink(rows.clone());
        })
    };
    let mut harness = Harness::new(job()).unwrap();
    harness
        .push(&input, (1..8192).map(|user| Request { user, millis: user.into() }))
        .unwrap();
    let mut harness = Harness::restore(job(), &harness.snapshot().unwrap()).unwrap();
    harness.push(&input, [Request { user: 4, millis: 0 }]).unwrap();
    assert_eq!(rows.take().pop(), Some((4, 4, 7)));
}

#[test]
fn every_kind_of_state_is_checked() {
    #[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
    struct Paid(#[serde(deserialize_with = "cents")] i64);

    struct Ledger;
    impl TransactionalSink<Paid> for Ledger {
        type Transaction = Paid;

        fn recover(&mut self, _: Option<Paid>) -> Result<(), BoxError> {
            Ok(())
        }

        fn write(&mut self, _: Paid) -> Result<(), BoxError> {
            Ok(())
        }

        fn prepare(&mut self) -> Result<Paid, BoxError> {
            Ok(Paid(500))
        }

        fn commit(&mut self, _: Paid) -> Result<(), BoxError> {
            panic!("a transaction that was not saved is committed")
        }
    }

    #[aggregate(input = i64)]
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Total {
        #[sum]
        total: i64,
    }

    let (input, view) = (TestSource::<Paid>::new(), View::new());
    let operators = [
        "sum",
        "sum",
        "apply",
        "in_time_order",
        "top_n",
        "interval_join",
        "lookup",
        "materialize",
        "sink",
    ];
    for (at, operator) in operators.into_iter().enumerate() {
        let job = stream!({
            let paid = source(input.clone()).event_time(|_| Timestamp::from_secs(1), ascending());
            if at == 0 {
                paid.window_all(tumbling(10s)).sum(0).for_each(drop);
            } else if at == 1 {
                paid.window_all(session(10s)).sum(0).for_each(drop);
            } else if at == 2 {
                paid.window_all(tumbling(10s))
                    .evictor(keep_count(5))
                    .apply(|_, _, all| all.len())
                    .for_each(drop);
            } else if at == 3 {
                paid.key_by(|_| ())
                    .in_time_order()
                    .map_values(|p| p.0)
                    .sum(|n| n)
                    .for_each(drop);
            } else if at == 4 {
                paid.pipe(|paid| paid.top_n(1, |p| p.0)).for_each(drop);
            } else if at == 5 {
                paid.key_by(|_| ())
                    .interval_join(paid.key_by(|_| ()), 0s..5s, |_, _| 0)
                    .for_each(drop);
            } else if at == 6 {
                source(TestSource::<u8>::new())
                    .key_by(|_| ())
                    .lookup(paid.key_by(|_| ()), |_, _| 0)
                    .for_each(drop);
            } else if at == 7 {
                paid.group_by(all = |_| ())
                    .aggregate(Total(0))
                    .map(|row| Paid(row.total))
                    .materialize(&view, 0);
            } else {
                paid.sink(Ledger);
            }
        });
        let mut harness = Harness::new(job).unwrap();
        harness.push(&input, [Paid(500)]).unwrap();
        let why = "`Paid` would not come back";
        let error = harness.snapshot().unwrap_err();
        assert_says(&error, why);
        assert_says(&error, &format!("`{operator}`"));
    }
}

#[test]
fn a_type_for_reading_a_file_is_fine_if_it_is_not_kept() {
    let (input, rows) = (TestSource::<Payment>::new(), TestSink::new());
    let job = || {
        stream!({
            source(input.clone())
                .map(|p| p.eur)
                .key_by(|_| ())
                .sum(|eur| eur)
                .sink(rows.clone());
        })
    };
    let mut harness = Harness::new(job()).unwrap();
    harness.push(&input, [Payment { eur: 500 }]).unwrap();
    let mut harness = Harness::restore(job(), &harness.snapshot().unwrap()).unwrap();
    harness.push(&input, [Payment { eur: 1 }]).unwrap();
    assert_eq!(rows.take(), [500, 501]);
}
