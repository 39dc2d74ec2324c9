//! Which changes to a job restore, and what is said of the others.

use streamdsl::aggregate::Aggregator;
use streamdsl::builder::{KeyedStream, Pipeline, Stream};
use streamdsl::prelude::*;
use streamdsl::testing::TestSink;
use streamdsl::time::Timed;
use streamdsl::{Error, ErrorKind};

use crate::support::{Folder, Gate, assert_says, at, ms};

type Numbers = Stream<'static, i64, Timed>;
type Version = fn(Numbers) -> Numbers;

fn job(version: Version, gate: Gate, rows: &TestSink<i64>) -> Job<'static> {
    let pipeline = Pipeline::new();
    let numbers = pipeline.source(replayable(1..=4i64)).inspect(move |_| gate.pass());
    version(numbers.event_time(|n| at(*n), ascending()).boxed()).sink(rows.clone());
    pipeline.build()
}

/// Runs `old` on 1 and 2, and `new` on 3 and 4. Gives the rows and warnings of `new`, and holds
/// `check_restore` to what happens.
#[track_caller]
fn upgrade(old: Version, new: Version, dropped: &[&str]) -> Result<(Vec<i64>, String), Error> {
    let (folder, rows) = (Folder::new(), TestSink::new());
    folder.stop_after(2, |gate| job(old, gate, &TestSink::new()));
    let new = || {
        dropped
            .iter()
            .fold(folder.keep(job(new, Gate::never(), &rows)), |job, name| job.drop_state(*name))
    };
    let before = folder.files("state");
    let check = new().check_restore().unwrap();
    assert_eq!(folder.files("state"), before);

    let outcome = new().threads(2).run();
    assert_eq!(check.refusal().is_some(), outcome.is_err(), "{check}");
    if let Err(error) = &outcome {
        assert_eq!(error.kind(), ErrorKind::Checkpoint);
        assert_says(error, &check.refusal().unwrap().to_string());
        assert_eq!((folder.files("state"), rows.take()), (before, vec![]));
    }
    outcome.map(|report| (rows.take(), report.warnings().concat()))
}

#[track_caller]
fn restores(old: Version, new: Version, rows: &[i64]) {
    assert_eq!(upgrade(old, new, &[]).unwrap(), (rows.into(), String::new()));
}

#[track_caller]
fn is_refused(old: Version, new: Version, why: &str) {
    assert_says(upgrade(old, new, &[]).unwrap_err(), why);
}

fn all(numbers: Numbers) -> KeyedStream<'static, (), i64, Timed> {
    numbers.key_by(|_| ()).boxed()
}

fn sum(numbers: Numbers) -> Numbers {
    all(numbers).sum(|n| n).boxed()
}

fn windowed(numbers: Numbers, size: i64) -> Numbers {
    all(numbers).window(tumbling(ms(size))).sum(|n| n).id("sums").boxed()
}

#[test]
fn a_stateless_operator_can_be_added() {
    restores(sum, |s| sum(s.map(|n| n * 10).boxed()).filter(|n| *n > 0).boxed(), &[33, 73]);
}

#[test]
fn a_new_operator_with_an_id_starts_empty() {
    restores(sum, |s| sum(sum(s).id("new")), &[6, 13]);
}

#[test]
fn a_new_operator_needs_an_id() {
    is_refused(
        sum,
        |s| sum(sum(s)),
        "up to \"operator-2\" (`sum`); give the new one an `.id(\"..\")`",
    );
}

#[test]
fn state_follows_its_id() {
    restores(|s| sum(sum(s).id("a")).id("b"), |s| sum(sum(s).id("b")).id("a"), &[10, 21]);
}

#[test]
fn an_operator_can_take_its_ordinal_as_its_id() {
    restores(|s| sum(sum(s)), |s| sum(sum(s).id("operator-1")), &[10, 20]);
}

#[test]
fn state_with_no_owner_is_refused_until_it_is_dropped() {
    let (old, new): (Version, Version) = (|s| sum(s).id("old"), |s| sum(s).id("new"));
    is_refused(
        old,
        new,
        "the state of \"old\" (`sum`) does not fit, since nothing in the job has that name. \
         Undo the change, or go on without that state with `--drop-state \"old\"`",
    );
    assert!(upgrade(old, new, &["other"]).is_err());
    let (rows, warning) = upgrade(old, new, &["old"]).unwrap();
    assert_eq!(rows, [3, 7]);
    assert_says(warning, "the state of \"old\" (`sum`) is dropped");
}

#[test]
fn state_that_fits_is_not_dropped() {
    assert_eq!(
        upgrade(sum, sum, &["operator-1", "source-1"]).unwrap(),
        (vec![6, 10], String::new())
    );
}

#[test]
fn another_operator_is_refused() {
    is_refused(sum, |s| all(s).max(|n| n).boxed(), "that name now belongs to `max`");
}

#[test]
fn other_window_parameters_are_refused() {
    let old: Version = |s| windowed(s, 10);
    restores(old, old, &[10]);
    is_refused(
        old,
        |s| windowed(s, 20),
        "\"sums\" (`sum`, tumbling(10ms)) does not fit, since it now has tumbling(20ms)",
    );
    is_refused(
        old,
        |s| {
            all(s)
                .window(tumbling(ms(10)))
                .allowed_lateness(ms(1))
                .sum(|n| n)
                .every_firing()
                .id("sums")
                .boxed()
        },
        "it now has tumbling(10ms), allowed_lateness(1ms)",
    );
    is_refused(
        |s| {
            all(s)
                .count_window(3)
                .sum(|n| n)
                .event_time(|n| at(*n), ascending())
                .boxed()
        },
        |s| {
            all(s)
                .count_window(4)
                .sum(|n| n)
                .event_time(|n| at(*n), ascending())
                .boxed()
        },
        "it now has global(), purging(count(4))",
    );
    assert_eq!(upgrade(old, |s| windowed(s, 20), &["sums"]).unwrap().0, [7]);
}

#[test]
fn another_key_type_is_refused_until_it_is_dropped() {
    let new: Version = |s| s.key_by(|_| true).sum(|n| n).boxed();
    is_refused(sum, new, "its type has changed: it was `()`, and is now a boolean");
    assert_eq!(upgrade(sum, new, &["operator-1"]).unwrap().0, [3, 7]);
}

#[test]
fn an_aggregate_field_is_known_by_its_name_and_function() {
    macro_rules! version {
        ($name:ident, $function:ident) => {
            |numbers| {
                #[aggregate(input = i64)]
                struct $name {
                    #[$function]
                    r#final: i64,
                }
                let windows = all(numbers).window(sliding(ms(20), ms(10)));
                windows
                    .aggregate_apply(Aggregator::<$name>::new(), |_, _, row| row.r#final)
                    .boxed()
            }
        };
    }
    let old: Version = version!(Least, min);
    restores(old, version!(Renamed, min), &[1, 1]);
    is_refused(
        old,
        version!(Least, max),
        "`final:min`: that field is stored, and the type no longer has it",
    );
    is_refused(
        old,
        version!(Least, sum),
        "it was kept as shared panes, and is now kept as running totals",
    );
}

#[test]
fn the_check_lists_each_state_with_its_keys_and_bytes() {
    let (folder, rows) = (Folder::new(), TestSink::new());
    let old: Version = |s| windowed(s.key_by(|n| n % 2).sum(|n| n).boxed(), 10);
    let check = |version| {
        folder
            .keep(job(version, Gate::never(), &rows))
            .check_restore()
            .unwrap()
            .to_string()
    };
    assert_says(check(old), "has no state: the job would start from the beginning");
    assert!(!folder.path("state").exists());

    folder.stop_after(3, |gate| job(old, gate, &rows));
    assert_says(check(old), "restored\nthe job would go on from there\n");
    let listing = check(|s| sum(windowed(s.key_by(|n| n % 2).sum(|n| n).boxed(), 20)).id("more"));
    let lines = Vec::from_iter(listing.lines());
    assert_says(lines[0], "checkpoint-0000000001, taken at 2");
    assert_eq!(
        lines[1..5],
        [
            "  \"source-1\" (`source`): 2 bytes: restored",
            "  \"operator-1\" (`sum`): 2 keys, 14 bytes: restored",
            "  \"sums\" (`sum`, tumbling(10ms)): 1 keys, 14 bytes: refused, since it now has tumbling(20ms)",
            "  \"more\" (`sum`): new, and starts empty",
        ]
    );
    assert_says(lines[5], "the job would refuse to start: the state of \"sums\"");
}
