//! Tables that come from streams.

use std::collections::BTreeMap;

use fastrand::Rng;
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;

use crate::checkpoints::{Gate, assert_says};
use crate::support::{Changes, in_every_way, shown};

use ChangeKind::{Delete, Insert, UpdateAfter, UpdateBefore};

/// A key, a time in seconds and a value.
pub type Record = (u8, i64, u8);

pub fn records(random: &mut Rng) -> Vec<Record> {
    (0..150)
        .map(|at| (random.u8(..6), at / 20 + random.i64(0..3), random.u8(..2)))
        .collect()
}

/// The changes by which a key's row goes from `old` to `new`.
fn replacing(old: Option<Record>, new: Option<Record>) -> impl Iterator<Item = Change<Record>> {
    let kinds =
        if old.is_some() && new.is_some() { [UpdateBefore, UpdateAfter] } else { [Delete, Insert] };
    let both = kinds.into_iter().zip([old, new]);
    both.filter_map(|(kind, row)| Some(Change { kind, row: row? }))
}

pub fn latest(records: &[Record], gate: Gate, out: &Changes<Record>) -> Job<'static> {
    stream!({
        source(replayable(records.to_vec()))
            .inspect(move |_| gate.pass())
            .event_time(|record| Timestamp::from_secs(record.1), ascending())
            .latest_by(0)
            .to_changelog_stream()
            .sink(out.clone());
    })
}

#[test]
fn latest_by_keeps_the_greatest_timestamp_and_of_equal_ones_the_last() {
    let random = &mut Rng::with_seed(1);
    let (records, mut rows, mut expected) = (records(random), BTreeMap::new(), Vec::new());
    for &record in &records {
        if rows.get(&record.0).is_none_or(|old: &Record| old.1 <= record.1) {
            expected.extend(replacing(rows.insert(record.0, record), Some(record)));
        }
    }
    assert_eq!(in_every_way(random, 60, |gate, out| latest(&records, gate, out)), expected);
}

#[test]
fn without_timestamps_the_latest_is_the_last_to_arrive() {
    let out = TestSink::new();
    let job = stream!({
        source([(1u8, 5i64, 0u8), (1, 5, 0), (1, 3, 0)])
            .latest_by(0)
            .to_changelog_stream()
            .sink(out.clone());
    });
    job.run().unwrap();
    assert_eq!(shown(&out), ["+I (1, 5, 0)", "-U (1, 5, 0)", "+U (1, 3, 0)"]);
}

pub fn upserts(random: &mut Rng) -> Vec<Change<Record>> {
    let kinds = [Insert, UpdateAfter, UpdateAfter, UpdateBefore, Delete];
    let rows = records(random).into_iter();
    rows.map(|row| Change { kind: kinds[random.usize(..kinds.len())], row })
        .collect()
}

pub fn upserted(upserts: &[Change<Record>], gate: Gate, out: &Changes<Record>) -> Job<'static> {
    stream!({
        source(replayable(upserts.to_vec()))
            .inspect(move |_| gate.pass())
            .to_table_by(0)
            .to_changelog_stream()
            .sink(out.clone());
    })
}

#[test]
fn upserts_become_a_full_changelog() {
    let random = &mut Rng::with_seed(2);
    let (upserts, mut rows, mut expected) = (upserts(random), BTreeMap::new(), Vec::new());
    for &Change { kind, row } in &upserts {
        let (old, new) = (rows.remove(&row.0), kind.is_add().then_some(row));
        rows.extend(new.map(|row| (row.0, row)));
        expected.extend(replacing(old, new).filter(|_| old != new));
    }
    assert_eq!(in_every_way(random, 60, |gate, out| upserted(&upserts, gate, out)), expected);
}

#[aggregate(input = ())]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Tally {
    #[count]
    n: u64,
}

#[test]
fn a_retraction_that_finds_no_group_is_counted() {
    let out = TestSink::new();
    let job = stream!({
        source([(Delete, 'a'), (Insert, 'a'), (UpdateBefore, 'b')])
            .map(|(kind, row)| Change { kind, row })
            .to_table()
            .group_by(letter = |row| *row)
            .aggregate(Tally())
            .map(|row| (row.letter, row.n))
            .to_changelog_stream()
            .sink(out.clone());
    });
    let report = job.run().unwrap();
    assert_eq!((shown(&out), report.ignored_retractions), (vec!["+I ('a', 1)".into()], 2));
    assert_says(report.warnings().concat(), "ignored 2 retractions");
}
