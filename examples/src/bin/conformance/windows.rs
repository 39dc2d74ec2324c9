//! Time, session and count windows under their default triggers.

use serde_json::{Value, json};
use streamdsl::prelude::*;

use crate::Result;
use crate::case::Case;
use crate::event::{
    Collect, Event, Sum, by_key, collect_row, contents, global_contents, sorted_values, sum_row,
};
use crate::outcome::{Outcome, Record, window_row};

pub fn tumbling_process<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        let windows = source(case.input()?)
            .pipe(|events| by_key(events, case))
            .window(case.tumbling()?);
        if let Some(lateness) = case.lateness()? {
            windows
                .allowed_lateness(lateness)
                .apply(contents)
                .record_with_late(outcome);
        } else {
            windows.apply(contents).record_with_late(outcome);
        }
    }))
}

pub fn sliding_sum<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        let windows = source(case.input()?)
            .pipe(|events| by_key(events, case))
            .window(case.sliding()?);
        if let Some(lateness) = case.lateness()? {
            windows
                .allowed_lateness(lateness)
                .aggregate(Sum, sum_row)
                .record_with_late(outcome);
        } else {
            windows.aggregate(Sum, sum_row).record_with_late(outcome);
        }
    }))
}

pub fn sliding_ordered<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        let windows = source(case.input()?)
            .pipe(|events| by_key(events, case))
            .window(case.sliding()?);
        if let Some(lateness) = case.lateness()? {
            windows
                .allowed_lateness(lateness)
                .aggregate(Collect, collect_row)
                .record(outcome);
        } else {
            windows.aggregate(Collect, collect_row).record(outcome);
        }
    }))
}

#[aggregate(input = Event)]
#[derive(Clone, Serialize, Deserialize)]
struct Average {
    #[mean(value)]
    value: f64,
}

pub fn all_average<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input::<Event>()?)
            .event_time(|e| e.ts, case.watermarks())
            .window_all(case.sliding()?)
            .aggregate(Average)
            .map(|average| json!({ "value": average.value }))
            .record(outcome);
    }))
}

pub fn session_sum<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        let windows = source(case.input()?)
            .pipe(|events| by_key(events, case))
            .window(session(case.span("gap")?));
        if let Some(lateness) = case.lateness()? {
            windows
                .allowed_lateness(lateness)
                .aggregate(Sum, sum_row)
                .record_with_late(outcome);
        } else {
            windows.aggregate(Sum, sum_row).record_with_late(outcome);
        }
    }))
}

fn sorted_contents(key: &Text, window: TimeWindow, events: &[Event]) -> Value {
    window_row(key, window, sorted_values(events))
}

pub fn session_dynamic<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        let windows = source(case.input()?)
            .pipe(|events| by_key(events, case))
            .window(session_by(|e| Span::from_millis(e.value)));
        if let Some(lateness) = case.lateness()? {
            windows
                .allowed_lateness(lateness)
                .apply(sorted_contents)
                .record_with_late(outcome);
        } else {
            windows.apply(sorted_contents).record_with_late(outcome);
        }
    }))
}

pub fn count_tumbling<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input()?)
            .pipe(|events| by_key(events, case))
            .count_window(case.param("size")?)
            .reduce(Event::plus)
            .map(Event::into_row)
            .record(outcome);
    }))
}

pub fn count_sliding<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        source(case.input()?)
            .pipe(|events| by_key(events, case))
            .count_window(case.param("size")?, every = case.param("slide")?)
            .apply(global_contents)
            .record(outcome);
    }))
}

fn outer_row(_key: &(), window: TimeWindow, sums: &[Event]) -> Value {
    json!({ "start": window.start(), "end": window.end(), "value": sorted_values(sums) })
}

pub fn window_chain<'a>(case: &Case, outcome: &'a mut Outcome) -> Result<Job<'a>> {
    Ok(stream!({
        let windows = source(case.input()?)
            .pipe(|events| by_key(events, case))
            .window(case.tumbling()?);
        if let Some(lateness) = case.lateness()? {
            windows
                .allowed_lateness(lateness)
                .reduce(Event::plus)
                .every_firing()
                .window_all(tumbling(case.span("outer_size")?))
                .apply(outer_row)
                .record(outcome);
        } else {
            windows
                .reduce(Event::plus)
                .window_all(tumbling(case.span("outer_size")?))
                .apply(outer_row)
                .record(outcome);
        }
    }))
}
