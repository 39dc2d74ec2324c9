//! The rule under "Comparison" in the corpus's README.

use std::collections::BTreeMap;

use serde_json::{Value, json};

fn same(flink: &Value, ours: &Value) -> bool {
    match (flink, ours) {
        (Value::Object(flink), Value::Object(ours)) if flink.contains_key("error") => {
            ours.contains_key("error")
        }
        (Value::Object(flink), Value::Object(ours)) => {
            flink.len() == ours.len()
                && flink
                    .iter()
                    .all(|(name, a)| ours.get(name).is_some_and(|b| same(a, b)))
        }
        (Value::Array(flink), Value::Array(ours)) => same_rows(flink, ours),
        _ if flink.is_f64() => flink
            .as_f64()
            .zip(ours.as_f64())
            .is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * a.abs().max(b.abs()).max(1.0)),
        _ => flink == ours,
    }
}

fn same_rows(flink: &[Value], ours: &[Value]) -> bool {
    flink.len() == ours.len() && flink.iter().zip(ours).all(|(a, b)| same(a, b))
}

/// The first group in which two lists of rows differ.
pub fn difference(flink: &Value, ours: &Value) -> Option<String> {
    let mut groups = BTreeMap::<String, [Vec<Value>; 2]>::new();
    for (side, rows) in [flink, ours].into_iter().enumerate() {
        let Some(rows) = rows.as_array() else { return Some(format!("{rows} is not a list")) };
        for row in rows {
            let group = json!([row["key"], row["start"], row["end"]]).to_string();
            groups.entry(group).or_default()[side].push(row.clone());
        }
    }
    let (group, [flink, ours]) = groups.iter().find(|(_, [a, b])| !same_rows(a, b))?;
    Some(format!("group {group}: Flink {}, got {}", json!(flink), json!(ours)))
}

/// The same, but a key's neighbouring rows with one timestamp may come in any order.
pub fn difference_but_for_ties(flink: &Value, ours: &Value) -> Option<String> {
    let sorted = |rows: &Value| {
        let mut rows = rows.as_array()?.clone();
        rows.sort_by_key(|row| row["key"].to_string());
        for ties in rows.chunk_by_mut(|a, b| (&a["key"], &a["ts"]) == (&b["key"], &b["ts"])) {
            ties.sort_by_key(Value::to_string);
        }
        Some(rows)
    };
    difference(&json!(sorted(flink)), &json!(sorted(ours)))
}

/// The same, but all rows may come in any order.
pub fn difference_but_for_order(flink: &Value, ours: &Value) -> Option<String> {
    let sorted = |rows: &Value| {
        let mut rows = rows.as_array()?.clone();
        rows.iter_mut().for_each(Value::sort_all_objects);
        rows.sort_by_cached_key(Value::to_string);
        Some(rows)
    };
    difference(&json!(sorted(flink)), &json!(sorted(ours)))
}

#[test]
fn a_multiset_has_no_order_but_counts_its_copies() {
    let [a, b] = [1, 2].map(|value| json!({ "key": "a", "value": value }));
    assert_eq!(difference_but_for_order(&json!([a, b, a]), &json!([b, a, a])), None);
    assert!(difference_but_for_order(&json!([a, b, a]), &json!([b, a, b])).is_some());
}

#[test]
fn only_ties_may_trade_places() {
    let [a, b, c] = [(1, 'a'), (1, 'b'), (2, 'c')].map(|(ts, v)| json!({ "ts": ts, "value": v }));
    assert_eq!(difference_but_for_ties(&json!([a, b, c]), &json!([b, a, c])), None);
    assert!(difference_but_for_ties(&json!([a, b, c]), &json!([a, c, b])).is_some());
}

#[test]
fn order_matters_only_within_a_group() {
    let [a1, a2, b] = [("a", 1), ("a", 2), ("b", 1)].map(|(k, v)| json!({ "key": k, "value": v }));
    assert_eq!(difference(&json!([a1, b, a2]), &json!([b, a1, a2])), None);
    assert!(difference(&json!([a1, a2]), &json!([a2, a1])).is_some());
}

#[test]
fn nothing_may_be_missing_or_extra() {
    let (a, b) = (json!({ "key": "a" }), json!({ "key": "b" }));
    for more in [json!([a, a]), json!([a, b]), json!([{ "key": "a", "ts": 1 }])] {
        assert!(difference(&json!([a]), &more).is_some(), "{more}");
        assert!(difference(&more, &json!([a])).is_some(), "{more}");
    }
    assert!(difference(&json!([]), &Value::Null).is_some());
}

#[test]
fn only_floats_and_errors_are_compared_loosely() {
    assert!(same(&json!(1.0), &json!(1.0 + 1e-10)));
    assert!(!same(&json!(1.0), &json!(1.0 + 1e-8)));
    assert!(!same(&json!(i64::MAX), &json!(i64::MAX - 1)));
    assert!(!same(&json!("NaN"), &json!("Infinity")));
    assert!(same(&json!({ "error": "one" }), &json!({ "error": "another" })));
    assert!(!same(&json!({ "error": "one" }), &json!({ "value": 0.0 })));
}
