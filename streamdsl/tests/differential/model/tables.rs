//! Updating tables.

use std::collections::BTreeMap;

use streamdsl::table::ChangeKind::{self, Delete, Insert, UpdateAfter, UpdateBefore};

use super::{Event, Events, flat_map, functions};
use crate::case::{Changes, Function, Grouping};
use crate::functions::{changed, second_group, table_row};
use crate::record::{Name, Rec};

type Changelog = Events<(ChangeKind, Rec)>;

pub fn table(input: Events, first: Grouping, second: Option<Grouping>, output: Changes) -> Events {
    // Directly before `net`, an input that changes nothing emits nothing. That can show in the
    // timestamps, since a net change has the time of its row's first mention.
    let is_netted = second.is_none() && output == Changes::Net;
    let mut changes =
        grouped(flat_map(input, |record| [(Insert, record)]), Rec::key, first, is_netted);
    if let Some(second) = second {
        changes = grouped(changes, second_group, second, false);
    }
    if output != Changes::All {
        let by_cause = changes.chunk_by(|a, b| a.cause == b.cause);
        changes = by_cause
            .flat_map(|changes| net(changes, output == Changes::Upserts))
            .collect();
    }
    flat_map(changes, |(kind, row)| [changed(kind, &row)])
}

/// Rows with a NaN are not equal to themselves, so they are known by what they were made from.
fn is_same(a: &Rec, b: &Rec) -> bool {
    (&a.key, &a.facts) == (&b.key, &b.facts)
}

fn grouped(
    input: Changelog,
    key: fn(&Rec) -> Name,
    grouping: Grouping,
    is_netted: bool,
) -> Changelog {
    let function = match grouping {
        Grouping::Totals => Function::Totals,
        Grouping::Extremes => Function::Extremes,
        Grouping::Podium => Function::Podium,
    };
    let mut groups = BTreeMap::<Name, Vec<Rec>>::new();
    flat_map(input, |(kind, record)| {
        let key = key(&record);
        let rows = |inputs: &[Rec]| functions::rows(function, inputs, |row| table_row(&key, row));
        let inputs = groups.entry(key.clone()).or_default();
        let before = rows(inputs);
        if kind.is_add() {
            inputs.push(record);
        } else {
            inputs.remove(inputs.iter().position(|input| is_same(input, &record)).unwrap());
        }
        let after = rows(inputs);
        let is_unchanged =
            before.len() == after.len() && before.iter().zip(&after).all(|(a, b)| is_same(a, b));
        let (old, new) = match (&before[..], &after[..]) {
            _ if is_unchanged && (is_netted || grouping != Grouping::Podium) => return Vec::new(),
            _ if grouping == Grouping::Podium => (Delete, Insert),
            ([_], [_]) => (UpdateBefore, UpdateAfter),
            _ => (Delete, Insert),
        };
        let old = before.into_iter().map(|row| (old, row));
        old.chain(after.into_iter().map(|row| (new, row))).collect()
    })
}

/// The net effect of one source record: its deletions, its insertions, and then its last watermark.
fn net(events: &[Event<(ChangeKind, Rec)>], as_upserts: bool) -> Changelog {
    let mut balances = Vec::<(i64, &Rec, i32)>::new();
    for event in events {
        let Some((kind, row)) = &event.record else { continue };
        let sign = if kind.is_add() { 1 } else { -1 };
        match balances.iter_mut().find(|known| is_same(known.1, row)) {
            Some(known) => known.2 += sign,
            None => balances.push((event.time, row, sign)),
        }
    }
    balances.sort_by_key(|&(_, _, balance)| balance > 0);

    let mut output = Vec::new();
    for &(time, row, balance) in &balances {
        let is_update = as_upserts
            && balances
                .iter()
                .any(|other| other.1.key == row.key && other.2 * balance < 0);
        let kind = match (balance > 0, is_update) {
            (false, true) => continue,
            (false, false) => Delete,
            (true, true) => UpdateAfter,
            (true, false) => Insert,
        };
        let change = Event { cause: events[0].cause, time, record: Some((kind, row.clone())) };
        output.extend(vec![change; balance.unsigned_abs() as usize]);
    }
    output.extend(events.iter().rfind(|event| event.record.is_none()).cloned());
    output
}
