//! Tables that come from changelogs and from `latest_by`, and joins of them.

use serde_json::{Value, json};
use streamdsl::builder::{KeyedTable, Stream, Table};
use streamdsl::prelude::*;
use streamdsl::time::TimeMarker;

use crate::Result;
use crate::case::Case;
use crate::event::Event;
use crate::outcome::Outcome;

/// An entry of a changelog. Only the input of a join has a `side`.
#[derive(Clone, Deserialize)]
struct Entry {
    side: Option<Text>,
    kind: ChangeKind,
    #[serde(flatten)]
    row: Row,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Row {
    key: Option<Text>,
    value: Option<i64>,
}

impl Entry {
    fn change(self) -> Change<Row> {
        Change { kind: self.kind, row: self.row }
    }
}

/// Records each change as a row with a column `kind`.
fn record_changes<'a>(table: Table<'a, Value, impl TimeMarker>, outcome: &'a mut Outcome) {
    table.to_changelog_stream().for_each(|Change { kind, mut row }| {
        row["kind"] = json!(kind);
        outcome.expected.push(row);
    });
}

/// Applies each change to the outcome, which is then the final table.
fn record_rows<'a>(table: Table<'a, Value>, outcome: &'a mut Outcome) {
    let rows = &mut outcome.expected;
    table.to_retract_stream().for_each(|(is_add, row)| {
        if is_add {
            rows.push(row);
        } else {
            let at = rows.iter().rposition(|other| *other == row);
            rows.remove(at.expect("only a row of the table is retracted"));
        }
    });
}

#[aggregate(input = Option<i64>)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Summary {
    #[count(|_| ())]
    count: i64,
    #[sum]
    sum: Option<i64>,
    #[min]
    min: Option<i64>,
    #[max]
    max: Option<i64>,
}

pub fn sum<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input()?)
            .map(Entry::change)
            .to_table()
            .group_by(key)
            .aggregate(Summary(value))
            .select(key, count, sum, min, max)
            .map(|row| json!(row))
            .pipe(|table| record_changes(table.boxed(), outcome));
    }))
}

pub fn upsert<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input()?)
            .map(Entry::change)
            .to_table_by(key)
            .map(|row| json!(row))
            .pipe(|table| record_changes(table.boxed(), outcome));
    }))
}

pub fn latest<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input::<Event>()?)
            .event_time(|event| event.ts, case.watermarks())
            .latest_by(key)
            .map(|event| json!({ "key": event.key, "event_ts": event.ts, "value": event.value }))
            .pipe(|table| record_changes(table.boxed(), outcome));
    }))
}

/// A row of a join, with the values of its two sides.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Pair {
    key: Option<Text>,
    left: Option<i64>,
    right: Option<i64>,
}

impl Pair {
    fn of(left: Option<&Row>, right: Option<&Row>) -> Self {
        Self {
            key: left.or(right).and_then(|row| row.key.clone()),
            left: left.and_then(|row| row.value),
            right: right.and_then(|row| row.value),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum JoinType {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

fn side<'a>(entries: Stream<'a, Entry>, side: &'static str) -> KeyedTable<'a, Option<Text>, Row> {
    let own = entries.filter(move |entry| entry.side.as_deref() == Some(side));
    own.map(Entry::change)
        .to_table()
        .key_by(|row| row.key.clone())
        .boxed()
}

fn joined(entries: Stream<'_, Entry>, join_type: JoinType) -> Table<'_, Pair> {
    let (left, right) = (side(entries.clone(), "left"), side(entries, "right"));
    let alone = |row: Row| Pair::of(Some(&row), None);
    match join_type {
        JoinType::Inner => left.join(right, |l, r| Pair::of(Some(l), Some(r))).boxed(),
        JoinType::Left => left.left_join(right, |l, r| Pair::of(Some(l), r)).boxed(),
        JoinType::Right => left.right_join(right, |l, r| Pair::of(l, Some(r))).boxed(),
        JoinType::Full => left.full_join(right, Pair::of).boxed(),
        JoinType::Semi => left.semi_join(right).map(alone).boxed(),
        JoinType::Anti => left.anti_join(right).map(alone).boxed(),
    }
}

pub fn join<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    let join_type = case.param("type")?;
    Ok(stream!({
        source(case.input()?)
            .pipe(|entries| joined(entries.boxed(), join_type))
            .map(move |pair| match join_type {
                JoinType::Semi | JoinType::Anti => json!({ "key": pair.key, "left": pair.left }),
                _ => json!(pair),
            })
            .pipe(|table| record_rows(table.boxed(), outcome));
    }))
}

pub fn join_sum<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    let join_type = case.param("type")?;
    Ok(stream!({
        source(case.input()?)
            .pipe(|entries| joined(entries.boxed(), join_type))
            .group_by(right as key)
            .aggregate(Summary(left))
            .select(key, count, sum)
            .map(|row| json!(row))
            .pipe(|table| record_rows(table.boxed(), outcome));
    }))
}
