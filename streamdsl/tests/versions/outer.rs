//! Right and full interval joins.

use std::ops::RangeInclusive;

use streamdsl::prelude::*;
use streamdsl::table::ChangeKind::Insert;

use crate::checkpoints::ms;
use crate::support::{Ends, Event, Subject, events, fixed_events, side, with_watermarks};

fn row(left: Option<&Event>, right: Option<&Event>) -> String {
    format!("{:?}", [left, right].map(|event| event.map(|event| event.id)))
}

fn join(is_full: bool, range: &RangeInclusive<i64>, ends: Ends) -> Job<'static> {
    let (Ends { events, gate, rows, .. }, range) = (ends, ms(*range.start())..=ms(*range.end()));
    stream!({
        let all = source(replayable(events)).inspect(move |_| gate.pass());
        let right = all.pipe(|all| side(all, true)).key_by(key);
        let left = all.pipe(|all| side(all, false)).key_by(key);
        if is_full {
            left.full_interval_join(right, range, row).sink(rows);
        } else {
            left.right_interval_join(right, range, |left, right| row(left, Some(right)))
                .sink(rows);
        }
    })
}

/// The rows in sorted order, and the number of late events.
fn model(is_full: bool, range: &RangeInclusive<i64>, events: &[Event]) -> (Vec<String>, u64) {
    let on_time = with_watermarks(events).filter(|(event, watermark)| event.time >= *watermark);
    let (rights, lefts): (Vec<_>, Vec<_>) = on_time
        .map(|(event, _)| event)
        .partition(|event| event.kind.is_some());
    let fits = |l: &Event, r: &Event| l.key == r.key && range.contains(&(r.time - l.time));
    let mut rows = Vec::new();
    for right in &rights {
        let partners = Vec::from_iter(lefts.iter().filter(|left| fits(left, right)));
        rows.extend(partners.is_empty().then(|| row(None, Some(right))));
        rows.extend(partners.into_iter().map(|left| row(Some(left), Some(right))));
    }
    let is_alone = |left: &&Event| is_full && !rights.iter().any(|right| fits(left, right));
    rows.extend(lefts.iter().filter(is_alone).map(|left| row(Some(left), None)));
    rows.sort();
    (rows, (events.len() - lefts.len() - rights.len()) as u64)
}

#[track_caller]
fn check(is_full: bool, range: RangeInclusive<i64>, events: &[Event], every_way: bool) {
    let job = |ends| join(is_full, &range, ends);
    let subject = Subject::new(events, &job);
    let (mut written, report) = if every_way { subject.run_every_way() } else { subject.run() };
    written.rows.sort();
    assert_eq!((written.rows, report.late), model(is_full, &range, events), "{range:?}");
}

#[test]
fn records_without_a_partner_come_once() {
    for seed in 0..30 {
        let range = [-2..=3, 0..=0, 3..=7, -9..=-4, -20..=1][seed as usize % 5].clone();
        check(seed % 2 == 0, range, &events(seed, 20), seed < 5);
    }
}

#[test]
fn a_right_record_on_disk_remembers_its_partner() {
    let event = |id: u32| match id {
        0..300 => Event { id, key: 0, time: id.into(), kind: Some(Insert) },
        _ => Event { id, key: 0, time: i64::from(id - 300) * 9, kind: None },
    };
    check(true, 0..=2, &Vec::from_iter((0..340).map(event)), true);
}

#[test]
fn a_stored_checkpoint_opens() {
    Subject::new(&fixed_events(), &|ends| join(true, &(-1..=1), ends))
        .assert_goes_on_from("full-interval-join");
}
