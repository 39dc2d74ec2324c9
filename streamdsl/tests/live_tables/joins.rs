//! Joins against their models, and what a model does not show.

use std::collections::BTreeMap;

use fastrand::Rng;
use streamdsl::ErrorKind;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};

use crate::checkpoints::{Gate, assert_says};
use crate::model::{self, Counts, ExpiringJoin, Input, Kind, Row, are_partners, changelog};
use crate::support::{Changes, Join, in_every_way, shown};

use ChangeKind::{Delete, Insert, UpdateAfter, UpdateBefore};

const EXPIRING: [Join; 3] = [
    Join(Kind::Full, [Some(6), Some(25)]),
    Join(Kind::Full, [Some(40), Some(3)]),
    Join(Kind::Semi, [None, Some(8)]),
];

fn input(side: usize, kind: ChangeKind, key: Option<u32>, value: u32) -> Input {
    Input { second: 0, side, change: Change { kind, row: Row { key, value } } }
}

#[test]
fn after_each_change_the_result_is_the_join_of_the_tables() {
    for (kind, seed) in Kind::ALL.into_iter().cycle().zip(0..36) {
        let inputs = changelog(&mut Rng::with_seed(seed), 120);
        let (source, out, mut result) = (TestSource::new(), TestSink::new(), Counts::of([]));
        let mut harness = Harness::new(Join(kind, [None; 2]).for_harness(&source, &out)).unwrap();
        for (at, &input) in inputs.iter().enumerate() {
            harness.push(&source, [input]).unwrap();
            result.apply(out.take());
            let expected = model::join(kind, &model::tables(&inputs[..=at]));
            assert_eq!(result, expected, "{kind:?}, seed {seed}, at {at}");
        }
    }
}

#[test]
fn rows_expire_as_in_the_model() {
    for (join, seed) in EXPIRING.into_iter().cycle().zip(0..24) {
        let (source, out, mut result) = (TestSource::new(), TestSink::new(), Counts::of([]));
        let mut harness = Harness::new(join.for_harness(&source, &out)).unwrap();
        let mut model = ExpiringJoin::new(join.0, join.1);
        for input in changelog(&mut Rng::with_seed(seed), 250) {
            harness.push(&source, [input]).unwrap();
            result.apply(out.take());
            model.apply(input);
            assert_eq!(result, model.result, "{join:?}, seed {seed}, at {input:?}");
        }
        let report = harness.finish().unwrap();
        assert!(model.ignored > 0);
        assert_eq!(report.ignored_retractions, model.ignored);
        assert_says(report.warnings().concat(), "of rows that had expired");
    }
}

#[test]
fn the_changes_are_the_same_however_the_job_is_run() {
    let lasting = Kind::ALL.map(|kind| Join(kind, [None; 2]));
    for (join, seed) in lasting.into_iter().chain(EXPIRING).zip(100..) {
        let random = &mut Rng::with_seed(seed);
        let inputs = changelog(random, 150);
        let mut result = Counts::of([]);
        result.apply(in_every_way(random, 60, |gate, out| join.of(&inputs, gate, out)));
        let mut model = ExpiringJoin::new(join.0, join.1);
        inputs.iter().for_each(|&input| model.apply(input));
        assert_eq!(result, model.result, "{join:?}");
    }
}

#[test]
fn a_row_is_retracted_before_the_one_that_replaces_it_is_added() {
    let inputs = [
        input(0, Insert, Some(1), 10),
        input(1, Insert, Some(1), 20),
        input(1, UpdateBefore, Some(1), 20),
        input(1, UpdateAfter, Some(1), 30),
    ];
    let changes = |kind| {
        let out = TestSink::new();
        Join(kind, [None; 2]).of(&inputs, Gate::never(), &out).run().unwrap();
        let right = |change: Change<model::Joined>| change.row[1].map_or(0, |row| row.value);
        let all = out.take().into_iter();
        Vec::from_iter(all.map(|change| format!("{} {}", change.kind, right(change))))
    };
    assert_eq!(changes(Kind::Inner), ["+I 20", "-U 20", "+U 30"]);
    assert_eq!(changes(Kind::Left), ["+I 0", "-D 0", "+I 20", "-D 20", "+I 0", "-D 0", "+I 30"]);
}

#[test]
fn the_retraction_of_a_row_that_is_not_there_stops_the_job() {
    let inputs = [input(1, Insert, Some(1), 10), input(1, Delete, Some(1), 11)];
    let job = Join(Kind::Inner, [None; 2]).of(&inputs, Gate::never(), &TestSink::new());
    let error = job.run().unwrap_err();
    assert_eq!((error.kind(), error.position().unwrap().line()), (ErrorKind::Record, 2));
    assert_says(error, "its right input retracts a row that it has not added");
}

fn keys_held(harness: &Harness<'_>) -> u64 {
    harness
        .status()
        .operators
        .iter()
        .filter_map(|operator| operator.keys)
        .sum()
}

#[test]
fn null_keys_emptied_keys_and_expired_rows_leave_no_state() {
    for join in [Join(Kind::Full, [None; 2]), EXPIRING[0]] {
        let (source, out) = (TestSource::new(), TestSink::new());
        let mut harness = Harness::new(join.for_harness(&source, &out)).unwrap();
        let inputs = [(0, None), (1, None), (0, Some(1)), (1, Some(2))];
        harness
            .push(&source, inputs.map(|(side, key)| input(side, Insert, key, 0)))
            .unwrap();
        assert_eq!((out.take().len(), keys_held(&harness)), (4, 2));
        harness.push(&source, [input(0, Delete, Some(1), 0)]).unwrap();
        assert_eq!((out.take().len(), keys_held(&harness)), (1, 1));
        harness.advance_watermark(Timestamp::from_secs(25)).unwrap();
        assert_eq!((out.take().len(), keys_held(&harness)), (0, u64::from(join.1[1].is_none())));
    }
}

#[aggregate(input = u32)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Total {
    #[count]
    rows: u32,
    #[sum]
    sum: u32,
}

/// The second join takes the right table again, by a key that is never null.
fn chain(inputs: &[Input], gate: Gate, out: &Changes<(u32, u32, u32)>) -> Job<'static> {
    stream!({
        let all = source(replayable(inputs.to_vec())).inspect(move |_| gate.pass());
        let right = all
            .filter(|input| input.side == 1)
            .map(|input| input.change)
            .to_table();
        all.filter(|input| input.side == 0)
            .map(|input| input.change)
            .to_table()
            .key_by(key)
            .left_join(right.key_by(key), |left, right| (left.value, right.map(|row| row.value)))
            .key_by(1)
            .join(right.key_by(value), |pair, right| (pair.0, right.key.unwrap_or(9)))
            .group_by(0 as group)
            .aggregate(Total(1))
            .map(|row| (row.group, row.rows, row.sum))
            .to_upsert_stream(0)
            .sink(out.clone());
    })
}

#[test]
fn a_join_feeds_another_and_an_aggregate() {
    for seed in 0..2 {
        let random = &mut Rng::with_seed(seed);
        let inputs = changelog(random, 150);
        let mut result = BTreeMap::new();
        for change in in_every_way(random, 60, |gate, out| chain(&inputs, gate, out)) {
            let (group, rows, sum) = change.row;
            result.insert(group, (rows, sum));
            result.retain(|&other, _| other != group || change.kind != Delete);
        }

        let ([lefts, rights], mut expected) = (model::tables(&inputs), BTreeMap::new());
        for &left in &lefts {
            for right in rights.iter().filter(|&&right| are_partners(left, right)) {
                for third in rights.iter().filter(|third| third.value == right.value) {
                    let (rows, sum) = expected.entry(left.value).or_insert((0, 0));
                    (*rows, *sum) = (*rows + 1, *sum + third.key.unwrap_or(9));
                }
            }
        }
        assert!(!expected.is_empty());
        assert_eq!(result, expected);
    }
}

#[test]
fn the_closures_of_all_outer_joins_need_no_types_and_a_side_needs_no_timestamps() {
    let (right, full) = (View::new(), View::new());
    let job = stream!({
        let life = TimeToLive::processing_time(Span::from_mins(60));
        let names = source([(Some(1), 'a'), (Some(3), 'c')])
            .latest_by(1)
            .key_by(0)
            .time_to_live(life);
        let numbers = source([1, 2])
            .event_time(|n| Timestamp::from_secs(*n), ascending())
            .key_by(|n| *n);
        numbers
            .right_join(names, |n, name| (n.copied(), name.1))
            .materialize(&right, 1);
        numbers
            .full_join(names, |n, name| (n.copied(), name.map(|name| name.1)))
            .materialize(&full, 0, 1);
    });
    job.run().unwrap();
    assert_eq!(Vec::from_iter(right.snapshot().into_values()), [(Some(1), 'a'), (None, 'c')]);
    let rows = Vec::from_iter(full.snapshot().into_values());
    assert_eq!(rows, [(None, Some('c')), (Some(1), Some('a')), (Some(2), None)]);
}

#[test]
fn streams_join_by_a_tuple_and_expire_by_the_clock() {
    type Record = (char, Option<u8>, u8);
    let (left, right) = (TestSource::<Record>::new(), TestSource::<Record>::new());
    let out = TestSink::new();
    let job = || {
        stream!({
            source(left.clone())
                .key_by(0, 1)
                .time_to_live(TimeToLive::processing_time(10s))
                .left_join(source(right.clone()).key_by(0, 1), |l, r| (l.2, r.map(|r| r.2)))
                .to_upsert_stream(0)
                .sink(out.clone());
        })
    };
    let mut harness = Harness::new(job()).unwrap();
    // Neither side waits for the other.
    harness.push(&left, [('a', Some(1), 1), ('a', None, 2)]).unwrap();
    assert_eq!(shown(&out), ["+I (1, None)", "+I (2, None)"]);
    harness.advance_clock(Timestamp::from_millis(9_999)).unwrap();
    harness.push(&right, [('a', None, 8), ('a', Some(1), 9)]).unwrap();
    assert_eq!(shown(&out), ["+U (1, Some(9))"]);

    let mut harness = Harness::restore(job(), &harness.snapshot().unwrap()).unwrap();
    harness.advance_clock(Timestamp::from_secs(10)).unwrap();
    harness.push(&right, [('a', Some(1), 9)]).unwrap();
    assert_eq!(shown(&out), [""; 0]);
    // The expired row's result has stayed, and is no second row of its key.
    harness.push(&right, [('b', Some(1), 7)]).unwrap();
    harness.push(&left, [('b', Some(1), 1)]).unwrap();
    assert_eq!(shown(&out), ["+I (1, Some(7))"]);
}
