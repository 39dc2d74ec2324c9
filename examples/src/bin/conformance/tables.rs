//! Group aggregates and table aggregates, as changelogs.

use serde_json::{Value, json};
use streamdsl::prelude::*;

use crate::Result;
use crate::case::Case;
use crate::event::Event;
use crate::outcome::{Outcome, Record};
use crate::top2::{IncrementalTop2, NaiveTop2, Top2};

fn change_row(change: Change<impl Serialize>) -> Value {
    let mut row = json!(change.row);
    row["kind"] = json!(change.kind);
    row
}

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    key: Text,
    ts: Timestamp,
    value: f64,
}

pub fn top2<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input::<Reading>()?)
            .group_by(key)
            .flat_aggregate(Top2(value) as (value, rank))
            .select(key, value, rank)
            .to_changelog_stream()
            .map(change_row)
            .for_each(|row| outcome.expected.push(row));
    }))
}

pub fn top2_naive<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input::<Reading>()?)
            .group_by(key)
            .flat_aggregate(NaiveTop2(value) as (value, rank))
            .select(key, value, rank)
            .to_changelog_stream()
            .map(change_row)
            .for_each(|row| outcome.expected.push(row));
    }))
}

pub fn top2_incremental<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input::<Reading>()?)
            .group_by(key)
            .flat_aggregate(IncrementalTop2(value) as (value, rank))
            .select(key, value, rank)
            .to_changelog_stream()
            .map(change_row)
            .for_each(|row| outcome.expected.push(row));
    }))
}

/// A window's result is an append-only stream, so each of its rows is an insertion.
pub fn top2_window<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input::<Reading>()?)
            .event_time(|reading| reading.ts, case.watermarks())
            .group_by(key)
            .window(tumbling(case.span("size")?))
            .flat_aggregate(Top2(value) as (value, rank))
            .select(key, window_start as start, window_end as end, value, rank)
            .map(|row| change_row(Change { kind: ChangeKind::Insert, row }))
            .record(outcome);
    }))
}

#[aggregate(input = i64)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Totals {
    #[count]
    count: i64,
    #[sum]
    sum: i64,
}

pub fn count_sum<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input::<Event>()?)
            .group_by(key)
            .aggregate(Totals(value))
            .select(key, count, sum)
            .to_changelog_stream()
            .map(change_row)
            .for_each(|row| outcome.expected.push(row));
    }))
}

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    key: Text,
    item: Text,
    value: i64,
}

/// Has no count, so that adding 0 leaves its row unchanged.
#[aggregate(input = i64)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Total {
    #[sum]
    total: i64,
}

#[table_aggregate(input = i64, top = 2, by = value)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Greatest {
    #[value(|total| *total)]
    value: i64,
    #[rank]
    rank: u32,
}

pub fn top2_updating<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input::<Sale>()?)
            .group_by(key, item)
            .aggregate(Total(value))
            .select(key, total)
            .group_by(key)
            .flat_aggregate(Greatest(total))
            .select(key, value, rank)
            .to_changelog_stream()
            .map(change_row)
            .for_each(|row| outcome.expected.push(row));
    }))
}

#[derive(Clone, Serialize, Deserialize)]
struct Word {
    word: Text,
}

#[aggregate(input = Text)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Count {
    #[count]
    count: i64,
}

pub fn word_frequency<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input::<Word>()?)
            .group_by(word)
            .aggregate(Count(word))
            .select(word, count as key)
            .group_by(key)
            .aggregate(Count(word))
            .select(key, count as value)
            .to_changelog_stream()
            .map(change_row)
            .for_each(|row| outcome.expected.push(row));
    }))
}
