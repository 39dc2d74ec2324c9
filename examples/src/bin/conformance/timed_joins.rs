//! SQL's temporal and outer interval joins. A case has one input, whose rows say which side they are from.

use serde_json::{Value, json};
use streamdsl::prelude::*;
use streamdsl::table::{Change, ChangeKind};

use crate::Result;
use crate::case::Case;
use crate::event::{Event, by_key};
use crate::outcome::{Outcome, Record};

#[derive(Clone, Deserialize)]
struct Sided {
    side: Text,
    /// Only versions have one.
    kind: Option<ChangeKind>,
    #[serde(flatten)]
    event: Event,
}

impl Sided {
    fn event_of(self, side: &str) -> Option<Event> {
        (self.side == side).then_some(self.event)
    }
}

fn row(left: Option<&Event>, right: Option<&Event>) -> Value {
    let [left_value, right_value] = [left, right].map(|event| event.map(|event| event.value));
    json!({ "key": left.or(right).map(|event| &event.key), "left": left_value, "right": right_value })
}

pub fn temporal<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    let is_left = match &*case.param::<String>("type")? {
        "inner" => false,
        "left" => true,
        other => return Err(format!("unknown join `{other}`").into()),
    };
    Ok(stream!({
        let rows = source(case.input::<Sided>()?);
        let versions = rows
            .filter_map(|row| Some(Change { kind: row.kind?, row: row.event_of("right")? }))
            .event_time(|change| change.row.ts, case.watermarks())
            .to_table()
            .key_by(key);
        let records = rows
            .filter_map(|row| row.event_of("left"))
            .pipe(|left| by_key(left, case));
        if is_left {
            records
                .left_temporal_join(versions, |left, right| row(Some(left), right))
                .record(outcome);
        } else {
            records
                .temporal_join(versions, |left, right| row(Some(left), Some(right)))
                .record(outcome);
        }
    }))
}

pub fn interval_outer<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    let (join, within) = (case.param::<String>("type")?, case.span("lower")?..=case.span("upper")?);
    if !["left", "right", "full"].contains(&&*join) {
        return Err(format!("unknown join `{join}`").into());
    }
    Ok(stream!({
        let rows = source(case.input::<Sided>()?);
        let right = rows
            .filter_map(|row| row.event_of("right"))
            .pipe(|right| by_key(right, case));
        let left = rows
            .filter_map(|row| row.event_of("left"))
            .pipe(|left| by_key(left, case));
        if join == "left" {
            left.left_interval_join(right, within, |left, right| row(Some(left), right))
                .for_each(|row| outcome.expected.push(row));
        } else if join == "right" {
            left.right_interval_join(right, within, |left, right| row(left, Some(right)))
                .for_each(|row| outcome.expected.push(row));
        } else {
            left.full_interval_join(right, within, row)
                .for_each(|row| outcome.expected.push(row));
        }
    }))
}
