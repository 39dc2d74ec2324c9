//! A failure ends the job, and the earliest is reported with its operator and its record.

use streamdsl::prelude::*;
use streamdsl::{Error, ErrorKind};

use crate::support::{Event, Setting, events, guarded};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Iterator,
    Map,
    TryMap,
    Time,
    Key,
    Aggregate,
    Window,
    Sink,
}

/// Each place fails on the record of that number, and on all that follow.
#[derive(Clone, Copy)]
struct Faults(&'static [(Place, u64)]);

impl Faults {
    fn hit(self, place: Place, number: u64) -> bool {
        self.0.iter().any(|&(at, from)| at == place && number >= from)
    }

    fn pass(self, place: Place, event: Event) -> Event {
        assert!(!self.hit(place, event.number), "{place:?} broke on {}", event.number);
        event
    }
}

/// Record `n` is at `n` ms and has one of 5 keys. So each window of 10 ms gives 5 rows, and is
/// closed by the record whose number is its end. A row is its key's last record.
fn input() -> Vec<Event> {
    events((1..=95).map(|n| (n as u32 % 5, n)))
}

fn windowed(faults: Faults, setting: Setting) -> (Vec<u64>, Option<Error>) {
    let mut rows = Vec::new();
    let input = input().into_iter().map(move |e| faults.pass(Place::Iterator, e));
    let refuse = |e: Event| match faults.hit(Place::TryMap, e.number) {
        true => Err(std::io::Error::other(format!("refused {}", e.number))),
        false => Ok(e),
    };
    let add = |_, e| faults.pass(Place::Aggregate, e);
    let job = stream!({
        source(input)
            .map(|e| faults.pass(Place::Map, e))
            .try_map(refuse)
            .event_time(|e| faults.pass(Place::Time, e.clone()).at(), ascending())
            .key_by(|e| faults.pass(Place::Key, e.clone()).key)
            .window(tumbling(10ms))
            .reduce(add, |_, _, e| faults.pass(Place::Window, e))
            .for_each(|e| rows.push(faults.pass(Place::Sink, e).number));
    });
    let error = setting.run(job).err();
    (rows, error)
}

/// How a message names the operator on the first line of this file that starts with `code`.
fn site(code: &str) -> String {
    let mut lines = include_str!("failures.rs").lines();
    let line = 1 + lines.position(|line| line.trim_start().starts_with(code)).unwrap();
    let name = code.trim_start_matches('.').split('(').next().unwrap();
    format!("`{name}` at {}:{line}", file!())
}

/// Expects the first `rows` rows of a whole run, and then this failure.
#[track_caller]
fn check(faults: &'static [(Place, u64)], rows: usize, record: Option<u64>, code: &str, why: &str) {
    let (whole, _) = windowed(Faults(&[]), Setting::USUAL);
    let position = record
        .map(|n| format!("the iterator, record {n}: "))
        .unwrap_or_default();
    for setting in Setting::all() {
        let (output, error) = guarded(move || windowed(Faults(faults), setting));
        assert_eq!(output, whole[..rows], "{setting:?}");
        let expected = format!("{position}{}: {why}", site(code));
        assert_eq!(error.unwrap().to_string(), expected, "{setting:?}");
    }
}

#[test]
fn a_panic_in_map() {
    check(&[(Place::Map, 40)], 15, Some(40), ".map(", "panicked: Map broke on 40");
}

#[test]
fn an_error_in_try_map() {
    check(&[(Place::TryMap, 41)], 20, Some(41), ".try_map(", "refused 41");
}

#[test]
fn a_panic_in_the_timestamp() {
    check(&[(Place::Time, 1)], 0, Some(1), ".event_time(", "panicked: Time broke on 1");
}

#[test]
fn a_panic_in_the_key() {
    check(&[(Place::Key, 33)], 15, Some(33), ".key_by(", "panicked: Key broke on 33");
}

#[test]
fn a_panic_in_the_aggregate() {
    check(&[(Place::Aggregate, 47)], 20, Some(47), ".reduce(", "panicked: Aggregate broke on 47");
}

#[test]
fn a_panic_in_the_window_function_follows_the_rows_of_smaller_keys() {
    check(&[(Place::Window, 47)], 22, Some(50), ".reduce(", "panicked: Window broke on 47");
}

#[test]
fn a_panic_at_the_end_of_the_input_has_no_position() {
    check(&[(Place::Window, 90)], 45, None, ".reduce(", "panicked: Window broke on 95");
}

#[test]
fn a_panic_in_the_sink() {
    check(&[(Place::Sink, 28)], 13, Some(30), ".for_each(", "panicked: Sink broke on 28");
}

#[test]
fn the_earliest_record_wins_whichever_stage_it_fails_in() {
    let faults = &[(Place::Iterator, 33), (Place::Map, 32), (Place::Key, 31), (Place::Sink, 28)];
    check(faults, 13, Some(30), ".for_each(", "panicked: Sink broke on 28");
    let faults = &[(Place::Window, 29), (Place::Sink, 28)];
    check(faults, 13, Some(30), ".for_each(", "panicked: Sink broke on 28");
    let faults = &[(Place::Map, 30), (Place::Window, 25)];
    check(faults, 10, Some(30), ".map(", "panicked: Map broke on 30");
}

#[test]
fn a_panic_in_the_iterator_follows_the_records_before_it() {
    for setting in Setting::all() {
        let (rows, error) = guarded(move || windowed(Faults(&[(Place::Iterator, 41)]), setting));
        let error = error.unwrap();
        assert_eq!((rows.len(), error.kind()), (20, ErrorKind::Panic));
        assert_eq!(error.position().unwrap().line(), 41);
    }
}

#[test]
fn a_panic_in_the_iterator_names_the_source() {
    check(&[(Place::Iterator, 41)], 20, Some(41), "source(", "panicked: Iterator broke on 41");
}

#[test]
fn an_error_keeps_its_cause() {
    let error = windowed(Faults(&[(Place::TryMap, 2)]), Setting::USUAL).1.unwrap();
    assert_eq!(error.kind(), ErrorKind::Function);
    assert!(error.cause().unwrap().is::<std::io::Error>());
}

/// A branch that does not fail may get further than the failure, but never less far.
#[test]
fn a_failure_in_one_branch_of_a_fork() {
    for (limits, failing) in [([40, 60], 0), ([60, 40], 1)] {
        for setting in Setting::all() {
            let (rows, error) = guarded(move || {
                let mut rows = [Vec::new(), Vec::new()];
                let job = stream!({
                    let numbers = source(1..=99u32);
                    for (limit, rows) in limits.into_iter().zip(&mut rows) {
                        numbers.inspect(move |n| assert!(*n < limit, "at {n}")).collect(rows);
                    }
                });
                let error = setting.run(job).unwrap_err();
                (rows, error)
            });
            let (before, message) = (Vec::from_iter(1..40), error.to_string());
            assert!(message.starts_with("the iterator, record 40: `inspect` at "), "{message}");
            assert_eq!(rows[failing], before, "{setting:?}");
            assert!(rows[1 - failing].starts_with(&before), "{setting:?}");
        }
    }
}

fn folded(fails_in_window: bool, setting: Setting) -> String {
    let mut total = 0u64;
    let job = stream!({
        source(events((0..50).map(|key| (key, 0))))
            .event_time(Event::at, ascending())
            .key_by(|e| e.key)
            .window(tumbling(10ms))
            .apply(|key, _, _| assert!(!fails_in_window, "key {key}"))
            .fold(&mut total, |_, ()| {}, |_, _| panic!("no merge"));
    });
    setting.run(job).unwrap_err().to_string()
}

#[test]
fn of_windows_that_fail_together_before_a_fold_one_is_reported() {
    for setting in Setting::all() {
        // They fail on one input record, and a fold gives their firings no order.
        let error = guarded(move || folded(true, setting));
        let key = error.strip_prefix(&format!("{}: panicked: key ", site(".apply(")));
        assert!(key.is_some_and(|key| key.parse::<u64>().is_ok()), "{setting:?}: {error}");
    }
}

#[test]
fn a_panic_in_the_merge_of_a_fold_names_it() {
    assert_eq!(folded(false, Setting::USUAL), format!("{}: panicked: no merge", site(".fold(")));
}

#[test]
fn settings_out_of_range_are_refused_before_any_record_is_read() {
    let refusals = [
        (0, 1, "the number of threads must be from 1 to 256, but is 0"),
        (257, 1, "the number of threads must be from 1 to 256, but is 257"),
        (1, 0, "the batch size must be from 1 to 1048576, but is 0"),
        (1, 1_048_577, "the batch size must be from 1 to 1048576, but is 1048577"),
    ];
    for (threads, batch, expected) in refusals {
        let (rows, error) = windowed(Faults(&[(Place::Iterator, 1)]), Setting { threads, batch });
        let error = error.unwrap();
        assert_eq!((rows.len(), error.kind()), (0, ErrorKind::Invalid));
        assert_eq!(error.to_string(), expected);
    }
}

/// Keys go to workers at random, so this tries enough of them for the failing one to be alone on the first.
#[test]
fn a_firing_s_rows_keep_their_record_beside_a_worker_that_fails_at_once() {
    for failing in 1..=60u32 {
        let error = guarded(move || {
            let job = stream!({
                source(events([(0, 1), (failing, 2), (0, 3), (0, 10)]))
                    .event_time(Event::at, ascending())
                    .key_by(key)
                    .window(tumbling(10ms))
                    .apply(|&key, _, _| assert_eq!(key, 0))
                    .for_each(|()| panic!("the sink"));
            });
            Setting { threads: 2 + failing as usize % 6, batch: 64 }
                .run(job)
                .unwrap_err()
        });
        assert_eq!(error.position().unwrap().line(), 4, "{error}");
    }
}

#[test]
fn of_branches_that_fail_on_one_record_the_first_is_reported_whichever_takes_more() {
    for setting in Setting::all() {
        let (mut most, mut few) = (Vec::new(), Vec::new());
        let job = stream!({
            let numbers = source(0..2000);
            numbers
                .try_map(|n| if n < 1500 { Ok(n) } else { Err("the first branch") })
                .collect(&mut most);
            numbers
                .filter(|n| n % 100 == 0)
                .try_map(|n| if n < 1500 { Ok(n) } else { Err("the second branch") })
                .collect(&mut few);
        });
        let error = setting.run(job).unwrap_err().to_string();
        assert!(error.contains("the first branch"), "{setting:?}: {error}");
        assert_eq!(most, Vec::from_iter(0..1500), "{setting:?}");
        assert_eq!(few, Vec::from_iter((0..1500).step_by(100)), "{setting:?}");
    }
}
