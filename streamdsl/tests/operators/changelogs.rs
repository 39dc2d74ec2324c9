//! Aggregates over an input with retractions: every output, applied, is the table from scratch.

use std::collections::BTreeMap;

use fastrand::Rng;
use streamdsl::prelude::*;

use crate::support::*;

/// Sets the row with this `id`, or deletes it if it has no group.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Write {
    id: u8,
    group: Option<u8>,
    value: Option<f64>,
}

fn set(id: u8, value: impl Into<Option<f64>>) -> Write {
    Write { id, group: Some(0), value: value.into() }
}

fn delete(id: u8) -> Write {
    Write { id, group: None, value: None }
}

#[aggregate(input = Write)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Latest {
    #[last]
    write: Write,
}

#[aggregate(input = Write)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stats {
    #[count]
    rows: usize,
    #[count(value)]
    values: usize,
    #[sum(value)]
    sum: Option<f64>,
    #[sum(id, filter = |w| w.value.is_some())]
    ids: u32,
    #[mean(value)]
    mean: Option<f64>,
    #[min(value)]
    min: Option<f64>,
    #[max(value)]
    max: Option<f64>,
}

#[table_aggregate(input = Write, top = 2, by = value)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Top2 {
    id: u8,
    #[value(|w| w.value.unwrap_or(0.0))]
    value: f64,
    #[rank]
    rank: u8,
}

struct Outputs<R> {
    full: Vec<Change<(u8, R)>>,
    net: Vec<Change<(u8, R)>>,
    upserts: Vec<Change<(u8, R)>>,
}

macro_rules! pipeline {
    ($name:ident, $operator:ident, $aggregate:ident, $key:expr) => {
        fn $name(writes: &[Write], seed: u64) -> Outputs<$aggregate> {
            let (mut full, mut net, mut upserts) = (Vec::new(), Vec::new(), Vec::new());
            let writes = writes.to_vec();
            let job = stream!({
                let rows = source(writes)
                    .group_by(id)
                    .aggregate(Latest)
                    .map(|row| row.write)
                    .filter(|write| write.group.is_some())
                    .group_by(group = |write| write.group.unwrap())
                    .boxed();
                // Each has its own aggregate, which takes a shortcut if only net changes are read.
                rows.$operator($aggregate as result)
                    .map(|row| (row.group, row.result))
                    .to_changelog_stream()
                    .collect(&mut full);
                rows.$operator($aggregate as result)
                    .net()
                    .map(|row| (row.group, row.result))
                    .to_changelog_stream()
                    .collect(&mut net);
                rows.$operator($aggregate as result)
                    .map(|row| (row.group, row.result))
                    .to_upsert_stream($key)
                    .collect(&mut upserts);
            });
            run_varied(job, seed);
            Outputs { full, net, upserts }
        }
    };
}
pipeline!(stats, aggregate, Stats, |row| row.0);
pipeline!(top2, flat_aggregate, Top2, |row| (row.0, row.1.id));

/// Rows are compared as text, in which a NaN equals a NaN.
fn texts<R: std::fmt::Debug>(rows: impl IntoIterator<Item = R>) -> Vec<String> {
    let mut texts = Vec::from_iter(rows.into_iter().map(|row| format!("{row:?}")));
    texts.sort();
    texts
}

fn apply<R: std::fmt::Debug>(changes: &[Change<R>]) -> Vec<String> {
    let mut table = Vec::new();
    for Change { kind, row } in changes {
        let row = format!("{row:?}");
        if kind.is_add() {
            table.push(row);
        } else {
            let at = table.iter().position(|present| *present == row);
            table.remove(at.unwrap_or_else(|| panic!("{row} is retracted from {table:?}")));
        }
    }
    table.sort();
    table
}

fn apply_by_key<R: std::fmt::Debug, K: Ord>(
    changes: &[Change<R>],
    key: impl Fn(&R) -> K,
) -> Vec<String> {
    let mut table = BTreeMap::new();
    for Change { kind, row } in changes {
        let old = if kind.is_add() { table.insert(key(row), row) } else { table.remove(&key(row)) };
        assert_eq!(old.is_none(), *kind == ChangeKind::Insert, "{kind} {row:?} met {old:?}");
    }
    texts(table.values())
}

fn random_writes(seed: u64) -> Vec<Write> {
    let rng = &mut Rng::with_seed(seed);
    let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e20, -1e20];
    let write = |_| {
        let value = match rng.u8(..10) {
            0 => None,
            1 | 2 => rng.choice(odd),
            _ => Some(rng.i8(-3..4).into()),
        };
        Write { id: rng.u8(..10), group: (rng.u8(..4) > 0).then(|| rng.u8(..3)), value }
    };
    (0..seed % 60).map(write).collect()
}

/// Each group's rows after the last write, by their ids.
fn groups(writes: &[Write]) -> BTreeMap<u8, Vec<Write>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for write in BTreeMap::from_iter(writes.iter().map(|w| (w.id, *w))).into_values() {
        write
            .group
            .into_iter()
            .for_each(|group| groups.entry(group).or_default().push(write));
    }
    groups
}

fn stats_from_scratch(rows: &[Write]) -> Stats {
    let mut values = Vec::from_iter(rows.iter().filter_map(|w| w.value));
    values.sort_by(f64::total_cmp);
    // Every finite value is whole, so integers give the exact sum.
    let (finite, others): (Vec<f64>, Vec<f64>) = values.iter().partition(|v| v.is_finite());
    let exact = finite.iter().map(|&v| v as i128).sum::<i128>() as f64;
    let sum = (!values.is_empty()).then(|| others.iter().fold(exact, |sum, v| sum + v));
    Stats {
        rows: rows.len(),
        values: values.len(),
        sum,
        ids: rows
            .iter()
            .filter(|w| w.value.is_some())
            .map(|w| u32::from(w.id))
            .sum(),
        mean: sum.map(|sum| sum / values.len() as f64),
        min: values.first().copied(),
        max: values
            .iter()
            .rfind(|value| !value.is_nan())
            .or(values.last())
            .copied(),
    }
}

#[test]
fn built_in_fields_retract_without_a_trace() {
    for seed in 0..120 {
        let writes = random_writes(seed);
        let expected = texts(groups(&writes).iter().map(|(g, rows)| (g, stats_from_scratch(rows))));
        let Outputs { full, net, upserts } = stats(&writes, seed);
        assert_eq!(apply(&full), expected, "seed {seed}");
        assert_eq!(apply(&net), expected, "seed {seed}");
        assert_eq!(apply_by_key(&upserts, |row| row.0), expected, "seed {seed}");
    }
}

#[test]
fn a_top_two_retracts_without_a_trace() {
    for seed in 0..120 {
        let writes = random_writes(seed);
        let expected = texts(groups(&writes).into_iter().flat_map(|(group, rows)| {
            let mut rows = Vec::from_iter(rows.iter().map(|w| (w.id, w.value.unwrap_or(0.0))));
            rows.sort_by(|a, b| a.1.is_nan().cmp(&b.1.is_nan()).then(b.1.total_cmp(&a.1)));
            let ranked = rows.into_iter().zip(1..=2);
            ranked.map(move |((id, value), rank)| (group, Top2 { id, value, rank }))
        }));
        let Outputs { full, net, upserts } = top2(&writes, seed);
        assert_eq!(apply(&full), expected, "seed {seed}");
        assert_eq!(apply(&net), expected, "seed {seed}");
        assert_eq!(apply_by_key(&upserts, |row| (row.0, row.1.id)), expected, "seed {seed}");
    }
}

#[test]
fn a_row_is_retracted_before_its_replacement_comes() {
    let Outputs { full, net, upserts } = top2(&[set(1, 5.0), set(2, 3.0), set(2, 8.0)], 1);
    let expected =
        texts([(0, Top2 { id: 2, value: 8.0, rank: 1 }), (0, Top2 { id: 1, value: 5.0, rank: 2 })]);
    for changes in [full, net, upserts] {
        assert_eq!(apply_by_key(&changes, |row| row.1.id), expected);
    }
}

#[test]
fn a_row_that_had_dropped_out_returns() {
    let writes = [set(1, 6.0), set(2, 6.0), set(3, 4.0), set(4, 1.0), delete(3), delete(1)];
    assert_eq!(top2(&writes[..5], 1).net, top2(&writes[..4], 1).net);
    let expected =
        texts([(0, Top2 { id: 2, value: 6.0, rank: 1 }), (0, Top2 { id: 4, value: 1.0, rank: 2 })]);
    assert_eq!(apply(&top2(&writes, 1).full), expected);
}

fn sums(writes: &[Write]) -> Vec<String> {
    let show = |change: &Change<(u8, Stats)>| format!("{} {:?}", change.kind, change.row.1.sum);
    stats(writes, 1).upserts.iter().map(show).collect()
}

#[test]
fn a_sum_of_no_values_is_none_until_its_row_is_deleted() {
    let writes = [set(1, None), set(2, 4.0), delete(2), delete(1)];
    assert_eq!(sums(&writes), ["+I None", "+U Some(4.0)", "+U None", "-D None"]);
}

#[test]
fn a_small_value_survives_any_that_is_retracted() {
    for other in [1e20, f64::MAX, f64::INFINITY, f64::NAN] {
        let writes = [set(1, other), set(2, 1.0), set(3, other), delete(1), delete(3)];
        assert_eq!(sums(&writes).last().unwrap(), "+U Some(1.0)", "beside {other}");
    }
}

#[test]
fn a_row_with_a_nan_that_stays_the_same_is_no_net_change() {
    let writes = [set(1, 5.0), set(2, f64::NAN), set(3, f64::NAN)];
    assert_eq!(top2(&writes, 1).net.len(), 2);
}
