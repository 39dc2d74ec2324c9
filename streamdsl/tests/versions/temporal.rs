//! Temporal joins.

use streamdsl::prelude::*;
use streamdsl::table::Change;
use streamdsl::table::ChangeKind::{self, Delete, Insert, UpdateAfter, UpdateBefore};

use crate::checkpoints::{Gate, assert_says, at, wait_until};
use crate::support::{Ends, Event, Subject, Written, events, fixed_events, side, with_watermarks};

fn row(record: &Event, version: Option<&Event>) -> String {
    format!("{} meets {:?}", record.id, version.map(|version| version.id))
}

fn change(event: Event) -> Change<Event> {
    Change { kind: event.kind.unwrap(), row: event }
}

/// A left join with a table. What is late is set aside.
fn left_join(Ends { events, gate, rows, aside }: Ends) -> Job<'static> {
    stream!({
        let all = source(replayable(events)).inspect(move |_| gate.pass());
        let versions = all.pipe(|all| side(all, true)).map(change).to_table().key_by(key);
        let (joined, late) = all
            .pipe(|all| side(all, false))
            .key_by(key)
            .left_temporal_join(versions, row)
            .id("rates")
            .with_late();
        joined.sink(rows);
        late.map(|late| match late {
            Either::Left(record) => record.id.to_string(),
            Either::Right(change) => change.row.id.to_string(),
        })
        .sink(aside);
    })
}

/// An inner join with a stream of versions. Misses are set aside.
fn inner_join(Ends { events, gate, rows, aside }: Ends) -> Job<'static> {
    stream!({
        let all = source(replayable(events)).inspect(move |_| gate.pass());
        let versions = all.pipe(|all| side(all, true)).key_by(key);
        let (joined, missed) = all
            .pipe(|all| side(all, false))
            .key_by(key)
            .temporal_join(versions, |record, version| row(record, Some(version)))
            .with_misses();
        joined.sink(rows);
        missed.map(|record| record.id.to_string()).sink(aside);
    })
}

/// Each record that is on time, in the order of the output, with its version. Also the late events' ids.
fn model(events: &[Event]) -> (Vec<(Event, Option<Event>)>, Vec<String>) {
    let arrivals = Vec::from_iter(with_watermarks(events));
    let (late, on_time): (Vec<_>, Vec<_>) = arrivals
        .iter()
        .partition(|(event, watermark)| event.time <= *watermark);
    let mut records = Vec::from_iter(on_time.into_iter().map(|&(event, _)| event));
    records.retain(|event: &Event| event.kind.is_none());
    records.sort_by_key(|record| (record.time, record.key));
    let version_of = |record: Event| {
        let known = arrivals.iter().filter(|(version, watermark)| {
            let is_candidate = version.kind.is_some() && version.key == record.key;
            is_candidate && version.time <= record.time && *watermark < record.time
        });
        // A late version takes effect after all that the watermark has passed by then.
        let mut known = Vec::from_iter(known);
        known.sort_by_key(|&&(version, watermark)| (version.time.max(watermark), version.id));
        known
            .into_iter()
            .fold(None, |current: Option<Event>, &(version, _)| match current {
                Some(current) if current.time > version.time => Some(current),
                _ => Some(version).filter(|version| version.kind != Some(Delete)),
            })
    };
    let late = late
        .into_iter()
        .map(|&(event, _): &(Event, i64)| event.id.to_string());
    (
        records
            .into_iter()
            .map(|record| (record, version_of(record)))
            .collect(),
        late.collect(),
    )
}

fn left_model(events: &[Event]) -> Written {
    let (pairs, aside) = model(events);
    let rows = pairs.iter().map(|(record, version)| row(record, version.as_ref()));
    Written { rows: rows.collect(), aside }
}

#[test]
fn each_record_meets_the_version_of_its_time() {
    for seed in 0..40 {
        let events = events(seed, [4, 20][seed as usize % 2]);
        let subject = Subject::new(&events, &left_join);
        let (written, report) = if seed < 4 { subject.run_every_way() } else { subject.run() };
        assert_eq!(written, left_model(&events), "seed {seed}");
        assert_eq!((report.late, report.misses), (written.aside.len() as u64, 0));
    }
}

#[test]
fn a_stream_of_versions_has_no_deletes_and_misses_are_routed() {
    let mut events = events(1, 20);
    events
        .iter_mut()
        .for_each(|event| event.kind = event.kind.and(Some(Insert)));
    events.retain(|event| event.key != 0 || event.kind.is_none() || event.id > 80);
    let (pairs, late) = model(&events);
    let (found, missed): (Vec<_>, Vec<_>) = pairs.iter().partition(|pair| pair.1.is_some());
    let expected = Written {
        rows: found
            .iter()
            .map(|(record, version)| row(record, version.as_ref()))
            .collect(),
        aside: missed.iter().map(|(record, _)| record.id.to_string()).collect(),
    };
    let subject = Subject::new(&events, &inner_join);
    let (written, report) = subject.run_every_way();
    assert!(!late.is_empty() && !missed.is_empty());
    assert_eq!(written, expected);
    assert_eq!((report.late, report.misses), (late.len() as u64, missed.len() as u64));

    // Routing the misses does not hide what is late.
    assert_says(subject.job(Gate::never()).run().unwrap_err(), "late");
}

#[test]
fn a_key_with_many_waiting_records_and_versions_can_be_on_disk() {
    let event = |id: u32| {
        let kind = id.is_multiple_of(2).then_some(Insert);
        Event { id, key: 0, time: i64::from(id * 7 % 5 + id / 300 * 10), kind }
    };
    let events = Vec::from_iter((0..600).map(event));
    assert_eq!(Subject::new(&events, &left_join).run_every_way().0, left_model(&events));
}

/// Runs events, each a key, a time and a kind, whose ids are their places.
fn run(events: &[(u8, i64, Option<ChangeKind>)]) -> Written {
    let event = |(id, &(key, time, kind))| Event { id, key, time, kind };
    Subject::new(&Vec::from_iter((0..).zip(events).map(event)), &left_join)
        .run()
        .0
}

#[test]
fn an_update_is_one_version_whichever_time_its_retraction_has() {
    // The events of key 9 move the watermark past the first version, or leave it before that.
    for (retracted_at, now) in [(20, 0), (20, 19), (10, 0), (10, 19)] {
        let written = run(&[
            (0, 10, Some(Insert)),
            (9, now, Some(Insert)),
            (0, 19, None),
            (0, retracted_at, Some(UpdateBefore)),
            (0, 20, Some(UpdateAfter)),
            (0, 20, None),
        ]);
        assert_eq!(written.rows, ["2 meets Some(0)", "5 meets Some(4)"], "{retracted_at} {now}");
        assert!(written.aside.is_empty());
    }
}

#[test]
fn a_row_that_moves_to_another_key_leaves_its_old_one() {
    for moved_at in [10, 12] {
        let written = run(&[
            (0, 10, Some(Insert)),
            (0, moved_at, Some(UpdateBefore)),
            (1, moved_at, Some(UpdateAfter)),
            (0, 12, None),
            (1, 12, None),
        ]);
        assert_eq!(written.rows, ["3 meets None", "4 meets Some(2)"]);
    }
}

#[test]
fn a_version_can_hold_from_the_start_of_time() {
    let written = run(&[(0, i64::MIN, Some(Insert)), (0, 5, None), (0, i64::MAX, None)]);
    assert_eq!(written.rows, ["1 meets Some(0)", "2 meets Some(0)"]);
    assert!(written.aside.is_empty());
}

#[test]
fn only_the_keys_that_have_a_version_stay() {
    let (sender, events) = std::sync::mpsc::channel::<Event>();
    let job = stream!({
        let all = source(events).event_time(|event| at(event.time), ascending());
        let versions = all
            .filter(|event| event.kind.is_some())
            .map(change)
            .to_table()
            .key_by(key);
        all.filter(|event| event.kind.is_none())
            .key_by(key)
            .temporal_join(versions, |record, _| record.id)
            .for_each(drop);
    });
    let job = job.threads(2).pin(false).spawn().unwrap();
    let send = |key, time, kind| sender.send(Event { id: 0, key, time, kind }).unwrap();
    let keys = || {
        let operators = job.status().operators;
        operators
            .iter()
            .find(|operator| operator.name == "temporal_join")?
            .keys
    };
    (0..50).for_each(|key| send(key, 1, Some(Insert)));
    (40..100).for_each(|key| send(key, 1, None));
    wait_until(|| keys() == Some(100));
    (3..50).for_each(|key| send(key, 2, Some(Delete)));
    send(0, 3, None);
    wait_until(|| keys() == Some(3));
    drop(sender);
    assert_eq!(job.wait().unwrap().misses, 50);
}

#[test]
fn a_stored_checkpoint_opens() {
    Subject::new(&fixed_events(), &left_join).assert_goes_on_from("temporal-join");
}
