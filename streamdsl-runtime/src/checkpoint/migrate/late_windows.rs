//! Migrates tumbling and sliding windows with allowed lateness. Version 1 kept them in the layout "windows
//! with triggers": `[key, [{start, end}, {held, trigger, timers, unfired, last}]]`.

use super::Migration;
use crate::base::Result;
use crate::checkpoint::value::Value;
use crate::checkpoint::{Label, refusal};
use crate::time::Span;

pub(super) const TO_WHOLE_WINDOWS: Migration = to("whole windows with lateness");
pub(super) const TO_SHARED_PANES: Migration = to("shared panes with lateness");
pub(super) const TO_RUNNING_TOTALS: Migration = to("running totals with lateness");

const fn to(layout: &'static str) -> Migration {
    Migration { from: ("windows with triggers", 1), to: (layout, 1), relabel: |_| {}, convert }
}

fn convert(label: &Label, entry: Value) -> Result<Vec<Value>> {
    // Leave other kinds of windows alone. The restore will refuse them for their parameters, with a better
    // message than this function could give.
    let Some(size) = window_size(&label.parameters) else { return Ok(vec![entry]) };
    entries(size, entry).ok_or_else(|| refusal("an entry is not a key and a window"))
}

/// The size in parameters such as `sliding(1h, every = 5min), allowed_lateness(1min)`.
fn window_size(parameters: &str) -> Option<Span> {
    let (kind, arguments) = parameters.split_once('(')?;
    let size = arguments.split([',', ')']).next()?;
    matches!(kind, "tumbling" | "sliding").then(|| size.parse().ok())?
}

/// The new entries for one old entry. `None` if the old entry is malformed.
fn entries(size: Span, entry: Value) -> Option<Vec<Value>> {
    let [key, saved] = pair(entry)?;
    let [mut window, mut state] = pair(saved)?;
    // The stored end of a window was capped at the end of time, so work the true end out from the start.
    let end = match integer(take(&mut window, "end")?)? {
        end if end < i64::MAX.into() => end,
        _ => integer(take(&mut window, "start")?)? + i128::from(size.as_millis()),
    };
    let end = || u128::try_from(end).map_or(Value::Negative(end), Value::Natural);

    let mut saved = Vec::new();
    // The trigger's timer is set until the window fires. An unfired window becomes a pane of its own.
    let has_fired = take(&mut state, "timers")? == Value::List(Vec::new());
    saved.extend(some(take(&mut state, "held")?).map(|acc| {
        if has_fired {
            variant("Fired", Value::List(vec![end(), acc]))
        } else {
            variant("Unfired", variant("Open", Value::List(vec![end(), end(), acc])))
        }
    }));
    if let Some(mut last) = take(&mut state, "last").and_then(some) {
        saved.push(variant("Held", Value::List(vec![end(), take(&mut last, "rows")?])));
    }
    Some(
        saved
            .into_iter()
            .map(|saved| Value::List(vec![key.clone(), saved]))
            .collect(),
    )
}

fn variant(name: &str, content: Value) -> Value {
    Value::Variant(name.into(), Some(content.into()))
}

fn pair(value: Value) -> Option<[Value; 2]> {
    let Value::List(items) = value else { return None };
    items.try_into().ok()
}

fn some(value: Value) -> Option<Value> {
    let Value::Option(content) = value else { return None };
    content.map(|content| *content)
}

fn integer(value: Value) -> Option<i128> {
    match value {
        Value::Natural(number) => number.try_into().ok(),
        Value::Negative(number) => Some(number),
        _ => None,
    }
}

/// Takes a field out of a struct.
fn take(value: &mut Value, name: &str) -> Option<Value> {
    let Value::Struct(fields) = value else { return None };
    let at = fields.iter().position(|(own, _)| own == name)?;
    Some(fields.remove(at).1)
}
