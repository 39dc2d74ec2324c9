//! Stored checkpoints go on, and a restore keeps a join in step with its tables and its followers.

use std::fmt::Debug;

use fastrand::Rng;
use streamdsl::Error;
use streamdsl::prelude::*;
use streamdsl::testing::{Harness, TestSink, TestSource};

use crate::checkpoints::{Gate, assert_says, stopped_job};
use crate::hot_keys::swelling;
use crate::inputs::{latest, records, upserted, upserts};
use crate::model::{Kind, changelog};
use crate::support::{Changes, Join};

/// Checks that the fixture, which was stopped after so many records, gives the rest of the job's changes.
#[track_caller]
fn goes_on<R: PartialEq + Debug>(
    name: &str,
    records: u64,
    job: impl Fn(Gate, &Changes<R>) -> Job<'static>,
) {
    let out = TestSink::new();
    let folder = stopped_job(name, |folder| {
        folder.stop_after(records, |gate| job(gate, &out));
    });
    let report = folder
        .keep(job(Gate::never(), &out))
        .threads(2)
        .batch_size(64)
        .run()
        .unwrap();
    let rest = out.take();
    let whole = job(Gate::never(), &out).run().unwrap();
    assert!(report.resumed && !rest.is_empty());
    assert_eq!(report.records_in + records, whole.records_in);
    assert!(out.take().ends_with(&rest));
}

#[test]
fn a_stored_join_goes_on() {
    let inputs = changelog(&mut Rng::with_seed(7), 150);
    goes_on("table_join", 80, |gate, out| Join(Kind::Full, [None; 2]).of(&inputs, gate, out));
}

#[test]
fn a_stored_join_with_a_hot_key_goes_on() {
    let inputs = swelling(&mut Rng::with_seed(7), 1100);
    goes_on("table_join_hot_key", 1400, |gate, out| {
        Join(Kind::Full, [None; 2]).of(&inputs, gate, out)
    });
}

#[test]
fn a_stored_join_with_a_time_to_live_goes_on() {
    let (join, inputs) =
        (Join(Kind::Full, [Some(6), Some(25)]), changelog(&mut Rng::with_seed(7), 150));
    goes_on("table_join_expiring", 80, |gate, out| join.of(&inputs, gate, out));
}

#[test]
fn stored_latest_records_go_on() {
    let records = records(&mut Rng::with_seed(7));
    goes_on("latest_by", 70, |gate, out| latest(&records, gate, out));
}

#[test]
fn stored_upserts_go_on() {
    let upserts = upserts(&mut Rng::with_seed(7));
    goes_on("to_table_by", 70, |gate, out| upserted(&upserts, gate, out));
}

/// An id, and a number that is a key of the other table.
type Row = (u8, u8);

#[derive(Default)]
struct Ends {
    rows: TestSource<Row>,
    view: View<u8, Row>,
}

type Version = fn(&Ends) -> Job<'static>;

fn first(row: &Row) -> u8 {
    row.0
}

fn second(row: &Row) -> u8 {
    row.1
}

fn sum(left: &Row, right: &Row) -> Row {
    (left.0, left.1 + right.1)
}

fn product(left: &Row, right: &Row) -> Row {
    (left.0, left.1 * right.1)
}

macro_rules! job {
    ($right_id:literal, $right_key:ident, $row:ident) => {
        |ends| {
            stream!({
                let all = source(ends.rows.clone());
                let right = all.latest_by(0).id($right_id);
                all.latest_by(0)
                    .id("left")
                    .key_by(1)
                    .join(right.key_by(|row| $right_key(row)), $row)
                    .id("join")
                    .materialize(&ends.view, 0);
            })
        }
    };
}

const FIRST: Version = job!("right", first, sum);

fn upgrade(old: Version, new: Version, dropped: &[&str]) -> Result<Vec<Row>, Error> {
    let ends = Ends::default();
    let mut before = Harness::new(old(&ends)).unwrap();
    before.push(&ends.rows, [(1, 2), (2, 3)]).unwrap();
    let job = dropped.iter().fold(new(&ends), |job, name| job.drop_state(*name));
    let mut after = Harness::restore(job, &before.snapshot().unwrap())?;
    after.push(&ends.rows, [(3, 3)]).unwrap();
    Ok(ends.view.snapshot().into_values().collect())
}

const FAMILY: [&str; 4] = ["right", "left", "join", "sink-1"];

#[test]
fn an_unchanged_job_keeps_its_whole_family() {
    assert_eq!(upgrade(FIRST, FIRST, &FAMILY).unwrap(), [(1, 5), (2, 6), (3, 6)]);
}

#[test]
fn a_join_does_not_outlive_either_of_its_tables() {
    let renamed: Version = job!("other", first, sum);
    let error = upgrade(FIRST, renamed, &["right"]).unwrap_err();
    assert_says(&error, "its table was `left and right`, and is now `left and other`");
    assert_says(&error, r#"--drop-state "left" --drop-state "join" --drop-state "sink-1""#);
    assert_eq!(upgrade(FIRST, renamed, &FAMILY).unwrap(), [(3, 6)]);
}

#[test]
fn a_changed_key_or_closure_is_noticed() {
    let by_second: Version = job!("right", second, sum);
    let error = upgrade(FIRST, by_second, &[]).unwrap_err();
    assert_says(error, "its code since the table of input 2 was");

    let multiplied: Version = job!("right", first, product);
    let error = upgrade(FIRST, multiplied, &[]).unwrap_err();
    assert_says(&error, r#""sink-1" (`materialize`)"#);
    assert_says(&error, "its code since the table was");
    let error = upgrade(FIRST, multiplied, &["sink-1"]).unwrap_err();
    assert_says(error, "would start empty");
    assert_eq!(upgrade(FIRST, multiplied, &FAMILY).unwrap(), [(3, 9)]);
}

#[test]
fn a_changed_closure_after_to_table_is_noticed() {
    macro_rules! mapped {
        ($column:ident) => {
            |ends| {
                stream!({
                    source(ends.rows.clone())
                        .map(|row| Change { kind: ChangeKind::Insert, row })
                        .to_table()
                        .map(|row| (row.0, $column(&row)))
                        .materialize(&ends.view, 0);
                })
            }
        };
    }
    let old: Version = mapped!(second);
    assert_eq!(upgrade(old, old, &[]).unwrap(), [(1, 2), (2, 3), (3, 3)]);
    assert_says(upgrade(old, mapped!(first), &[]).unwrap_err(), "its code since the table was");
}
