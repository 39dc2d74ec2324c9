//! The input row of most programs, and the user functions that they share.

use serde_json::{Value, json};
use streamdsl::builder::{KeyedStream, Plan, Stream};
use streamdsl::prelude::*;
use streamdsl::time::{Timed, Untimed};

use crate::case::Case;
use crate::outcome::window_row;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub key: Text,
    pub ts: Timestamp,
    pub value: i64,
}

impl Event {
    /// Takes `key` from one side and `ts` from the other, so that swapped arguments show.
    pub fn plus(self, later: Self) -> Self {
        Self { key: self.key, ts: later.ts, value: self.value + later.value }
    }

    pub fn into_row(self) -> Value {
        json!({ "key": self.key, "event_ts": self.ts, "value": self.value })
    }
}

/// How most programs begin. It is boxed so that they share one compiled source stage.
pub fn by_key<'a>(
    events: Stream<'a, Event, Untimed, impl Plan<'a, Event>>,
    case: &Case,
) -> KeyedStream<'a, Text, Event, Timed> {
    events
        .event_time(|e| e.ts, case.watermarks())
        .key_by(|e| e.key.clone())
        .boxed()
}

#[aggregate(input = Event)]
pub struct Sum {
    #[sum(value)]
    value: i64,
}

pub fn sum_row(key: &Text, window: TimeWindow, sum: Sum) -> Value {
    window_row(key, window, sum.value)
}

#[aggregate(input = Event)]
pub struct Collect {
    #[collect(value)]
    values: Vec<i64>,
}

pub fn collect_row(key: &Text, window: TimeWindow, collected: Collect) -> Value {
    window_row(key, window, collected.values)
}

pub fn values(events: &[Event]) -> Vec<i64> {
    events.iter().map(|e| e.value).collect()
}

/// For windows whose records reach them in an order that Flink does not define.
pub fn sorted_values(events: &[Event]) -> Vec<i64> {
    let mut values = values(events);
    values.sort_unstable();
    values
}

pub fn contents(key: &Text, window: TimeWindow, events: &[Event]) -> Value {
    window_row(key, window, values(events))
}

pub fn global_contents(key: &Text, _window: impl Window, events: &[Event]) -> Value {
    json!({ "key": key, "value": values(events) })
}
