//! Which values come back as they were, which are converted, and which are refused.

use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use rust_decimal::Decimal;
use serde::de::DeserializeOwned;
use streamdsl::prelude::*;

use crate::support::{Folder, USUAL, refused, rows, says, write};

#[track_caller]
fn comes_back<T>(all: &[T])
where
    T: Clone + Debug + PartialEq + Send + Serialize + DeserializeOwned + 'static,
{
    let folder = Folder::new();
    write(all, parquet(folder.path("out.parquet")), USUAL).unwrap();
    assert_eq!(rows(|| parquet::<T>(folder.path("out.parquet"))), all);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    Sale,
    Refund,
}

#[test]
fn each_scalar_comes_back_at_its_extremes() {
    comes_back(&[(i8::MIN, i16::MIN, i32::MIN, i64::MIN), (i8::MAX, i16::MAX, i32::MAX, i64::MAX)]);
    comes_back(&[(0, 0, 0, 0), (u8::MAX, u16::MAX, u32::MAX, u64::MAX)]);
    comes_back(&[(true, f32::MIN_POSITIVE, f64::INFINITY, 'é', -(10_i128.pow(38) - 1))]);
    comes_back(&[(Text::from(""), "a\0\n🦀".repeat(9000), vec![0_u8, 255], Kind::Refund)]);
    comes_back(&[(Timestamp::from_millis(-1), Span::from_millis(5), uuid::Uuid::from_u128(7))]);
    comes_back(&[None, Some(Decimal::new(-12_345, 3))]);
    let time: jiff::Timestamp = "1969-07-20T20:17:40.123456Z".parse().unwrap();
    let civil: jiff::civil::DateTime = "2024-02-29T23:59:59.5".parse().unwrap();
    comes_back(&[time]);
    comes_back(&[(civil, civil.date(), civil.time())]);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Nested {
    id: u32,
    grid: Option<Vec<Option<Vec<Option<i32>>>>>,
    lines: Vec<Line>,
    by_name: BTreeMap<String, Option<Line>>,
    best: Option<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Line {
    price: Option<f64>,
    tags: Vec<Text>,
}

fn maybe<T>(random: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (random.u8(..3) > 0).then(|| make(random))
}

fn some<T>(random: &mut Rng, make: impl Fn(&mut Rng) -> T) -> Vec<T> {
    (0..random.u8(..4)).map(|_| make(random)).collect()
}

#[test]
fn nested_values_come_back_whatever_is_null_or_empty() {
    let line = |r: &mut Rng| Line {
        price: maybe(r, Rng::f64),
        tags: some(r, |r| r.u8(..9).to_string().into()),
    };
    let r = &mut Rng::with_seed(1);
    comes_back(&Vec::from_iter((0..3000).map(|id| {
        Nested {
            id,
            grid: maybe(r, |r| some(r, |r| maybe(r, |r| some(r, |r| maybe(r, |r| r.i32(..)))))),
            lines: some(r, line),
            by_name: some(r, |r| (r.u8(..).to_string(), maybe(r, line)))
                .into_iter()
                .collect(),
            best: maybe(r, line),
        }
    })));
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    shop: i32,
    name: Option<String>,
    price: f64,
    time: Timestamp,
}

fn sales() -> [Sale; 2] {
    let time = Timestamp::from_secs(1_709_251_200);
    [
        Sale { shop: 7, name: Some("tea".into()), price: 2.499, time },
        Sale { shop: 300, name: None, price: -1.0, time },
    ]
}

#[test]
fn fields_are_found_by_name_and_widened() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Other {
        time: String,
        note: Option<String>,
        #[serde(rename = "shop")]
        store: f64,
        price: Decimal,
    }
    let folder = Folder::new();
    write(&sales(), parquet(folder.path("a.parquet")).decimal("price", 9, 2).date("time"), USUAL)
        .unwrap();
    let other = |store, cents| Other {
        time: "2024-03-01".into(),
        note: None,
        store,
        price: Decimal::new(cents, 2),
    };
    assert_eq!(
        rows(|| parquet::<Other>(folder.path("a.parquet"))),
        [other(7.0, 250), other(300.0, -100)]
    );
}

#[test]
fn a_misfit_names_the_file_the_column_and_both_types() {
    macro_rules! refuses {
        ($path:expr, $field:ident: $type:ty, $rows:expr, $words:expr) => {{
            #[derive(Debug, PartialEq, Deserialize)]
            struct One {
                $field: $type,
            }
            assert_eq!(refused(|| parquet::<One>($path), $words).len(), $rows);
        }};
    }
    let folder = Folder::new();
    let path = &folder.path("a.parquet");
    write(&sales(), parquet(path), USUAL).unwrap();
    refuses!(path, name: u32, 0, &["a.parquet", "name", "`string`", "`u32`"]);
    refuses!(path, price: i64, 0, &["a.parquet", "price", "`double`", "`i64`"]);
    refuses!(path, shop: String, 0, &["a.parquet", "shop", "`int32`", "`String`"]);
    refuses!(path, time: Vec<i64>, 0, &["a.parquet", "time", "timestamp", "`Vec`"]);
    refuses!(path, shop: u8, 1, &["a.parquet", " 2", "shop", "300", "u8"]);
    refuses!(path, name: String, 1, &["a.parquet", " 2", "name", "null", "Option"]);
    refuses!(path, colour: String, 0, &["a.parquet", "colour", "price"]);
}

#[test]
fn what_parquet_cannot_hold_is_refused_and_nothing_is_written() {
    #[derive(Clone, Serialize, Deserialize)]
    enum Either {
        Left(u8),
    }
    let folder = Folder::new();
    let path = &folder.path("out.parquet");
    says(write(&[Either::Left(1)], parquet(path), USUAL).unwrap_err(), &["`Left`", "no unions"]);
    says(
        write(&sales(), parquet(path).decimal("cost", 9, 2), USUAL).unwrap_err(),
        &["no field `cost`"],
    );
    says(
        write(&sales(), parquet(path).decimal("shop", 2, 0), USUAL).unwrap_err(),
        &["shop", "300"],
    );
    let exact = [(Decimal::new(1234, 3),)];
    says(write(&exact, parquet(path).decimal("f0", 9, 2), USUAL).unwrap_err(), &["1.234"]);
    assert_eq!(folder.contents(), []);
}
