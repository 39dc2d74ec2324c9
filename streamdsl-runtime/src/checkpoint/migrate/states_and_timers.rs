//! Migrates version 1 of the layout "states and timers". Its values are
//! `[key, State[state, optional [expiry, its timer]]]` and `[key, Timer[domain, time]]`.

use super::Migration;
use crate::base::Result;
use crate::checkpoint::value::Value;
use crate::checkpoint::{Label, refusal};

/// Moves the time domain of a time to live from the label's parameters into each expiry, so that a later
/// job may use the other domain.
pub(super) const OF_PROCESS_FUNCTIONS: Migration = Migration {
    from: ("states and timers", 1),
    to: ("states and timers", 2),
    relabel: |label| label.parameters.clear(),
    convert: with_domain,
};

/// In the old layout, `distinct_by` had one state for each key: the last time at which a record is a
/// duplicate. That time is kept, and the timers are dropped.
pub(super) const OF_DISTINCT_BY: Migration = Migration {
    from: ("states and timers", 1),
    to: ("the times of passed records", 1),
    relabel: |_| {},
    convert: without_timers,
};

fn with_domain(label: &Label, mut entry: Value) -> Result<Vec<Value>> {
    if let Some([_, Value::Option(Some(expiry))]) = state_and_expiry(saved(&mut entry)?)
        && let Value::List(times) = &**expiry
        && let [at, _timer] = &times[..]
    {
        let domain = if label.parameters == "expiry by the clock" { "Processing" } else { "Event" };
        **expiry = Value::Struct(vec![
            ("domain".into(), Value::Variant(domain.into(), None)),
            ("at".into(), at.clone()),
            ("span".into(), Value::Option(None)),
        ]);
    }
    Ok(vec![entry])
}

fn without_timers(_: &Label, mut entry: Value) -> Result<Vec<Value>> {
    let saved = saved(&mut entry)?;
    let Some([until, _]) = state_and_expiry(saved) else { return Ok(Vec::new()) };
    *saved = Value::Variant("Until".into(), Some(until.clone().into()));
    Ok(vec![entry])
}

/// The second half of an entry `[key, saved]`.
fn saved(entry: &mut Value) -> Result<&mut Value> {
    match entry {
        Value::List(pair) if pair.len() == 2 => Ok(&mut pair[1]),
        _ => Err(refusal("an entry is not a key and a value")),
    }
}

/// The two fields of a `State`. `None` for a `Timer`.
fn state_and_expiry(saved: &mut Value) -> Option<&mut [Value]> {
    match saved {
        Value::Variant(name, Some(content)) if name == "State" => match &mut **content {
            Value::List(fields) => Some(fields),
            _ => None,
        },
        _ => None,
    }
}
